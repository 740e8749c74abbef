"""Traces a function into a graph. The session and function executors both run the result."""

from __future__ import annotations

import abc
import contextlib
import functools
import inspect
import itertools
from typing import Any, Callable, Iterator, Mapping, Sequence

import numpy as np

from tfbridge._base.types import (
    Array,
    ConcreteFunction,
    Data,
    Gradient,
    Operation,
    Tensor,
    TensorSpec,
    Variable,
)
from tfbridge._base.user_code import is_user_defined
from tfbridge._executors import inline_policy
from tfbridge._executors.eager_call import Call
from tfbridge._executors.multi_step import MultiStep
from tfbridge._graph.write_order import hold_back_writes
from tfbridge._optimizers.update_rules import as_dense
from tfbridge._tf import capabilities, patches, private
from tfbridge._tf.environment import tf
from tfbridge._tf.extensions import observing_ops
from tfbridge._tf.keras.generations import keras_of
from tfbridge._tf.keras.layers import is_layer
from tfbridge._tf.patches import Patch
from tfbridge._tf.variables import new_variable, unwrap
from tfbridge._tracing import outputs, trace_checks
from tfbridge._tracing.arguments import Arguments, Shape
from tfbridge._tracing.diagnostics import locate_failed_op, runs_steps
from tfbridge._tracing.executor import Body, Executor, ExecutorScope, Prepared
from tfbridge._tracing.graph_keras import leaving_no_tensors_on
from tfbridge._tracing.guards.survey import Survey
from tfbridge._tracing.hooks import equality_by_value, learning_phase_from_calls
from tfbridge.errors import TfBridgeWarning

_CONVERSION_RULES = Patch(
    "AutoGraph's list of packages to leave alone",
    "From the first trace on",
    "It follows calls, and would convert tfbridge itself",
)
_LAYER_CALLS = Patch(
    "`call` of the user's Keras 3 layers",
    patches.TRACE,
    "Keras 3 does not run AutoGraph on it",
)


def _invoke(function, args, kwargs):  # type: ignore[no-untyped-def]
    # AutoGraph rewrites this function, and would evaluate its annotations.
    return function(*args, **kwargs)


@functools.lru_cache(maxsize=None)
def _converting_invoke() -> Any:
    config = private.autograph_config
    # The libraries handle no tensors, and converting them can take a minute.
    left_alone = ("tfbridge", "pandas", "scipy", "configparser")
    rules = (*config.CONVERSION_RULES, *map(config.DoNotConvert, left_alone))
    _CONVERSION_RULES.set(config, "CONVERSION_RULES", rules)
    _CONVERSION_RULES.on_undo(_converting_invoke.cache_clear)
    return tf.autograph.to_graph(_invoke, recursive=True)


class TracingExecutor(Executor):
    def __init__(self) -> None:
        super().__init__()
        self._host_numbers: dict[int, _HostNumber] = {}

    options: Mapping[str, Any] = {}  # For `tf.function`.

    @abc.abstractmethod
    def link(
        self, concrete: ConcreteFunction, specs: Sequence[TensorSpec], trace: TracedFunction
    ) -> Call:
        """What calls `concrete`, which is the trace's or a loop over it, on host values."""

    def tracing(self, name: str) -> contextlib.AbstractContextManager[Any]:
        """The context in which to trace and link."""
        return self.building()

    def prepare(self, body: Body, arguments: Arguments, shapes: Sequence[Shape]) -> Prepared:
        with self.tracing(body.name):
            trace = TracedFunction(self, body, arguments, shapes, **self.options)
            call = self.link(trace.concrete, trace.specs, trace)
        actions, pack = [*self.before_calls(), *trace.actions], trace.pack
        loops: list[tuple[MultiStep, Call]] = []

        def run(parts: Sequence[Array]) -> Data:
            for action in actions:
                action()
            try:
                return pack(call(parts))
            except tf.errors.OpError as error:
                locate_failed_op(error, trace.concrete.graph)
                raise

        def repeat(stacks: Sequence[Array], results: list[Any]) -> None:
            if not loops:
                with self.tracing(body.name):
                    made = MultiStep(trace.concrete, trace.specs, **self.options)
                    loops.append((made, self.link(made.concrete, made.specs, trace)))
                self.traces += 1
            ((repeated, call_all),) = loops
            for action in actions:
                action()
            try:
                results.extend(map(pack, repeated.split(call_all(stacks))))
            except tf.errors.OpError as error:
                results.extend([None] * int(self.run(repeated.done)))
                if results:
                    self.keep_updates(repeated.concrete)
                locate_failed_op(error, trace.concrete.graph)
                raise

        return Prepared(run, trace.survey, None if self.replicas else repeat)

    def keep_updates(self, concrete: ConcreteFunction) -> None:
        """`concrete` has failed after some whole steps, whose updates must stand."""

    def before_calls(self) -> list[Callable[[], None]]:
        return []

    def host_number(self, owner: object) -> _HostNumber:
        if id(owner) not in self._host_numbers:
            self._host_numbers[id(owner)] = _HostNumber(self, owner)
        return self._host_numbers[id(owner)]

    def while_tracing(self, survey: Survey) -> contextlib.AbstractContextManager[Any]:
        """The context around one pass over the user's code."""
        return contextlib.nullcontext()

    def count_variables(self) -> int:
        """How many variables exist that a variable creator in the trace would not hear of."""
        return 0

    def close(self) -> None:
        super().close()
        self._host_numbers.clear()


class _HostNumber:
    def __init__(self, executor: Executor, owner: object) -> None:
        self.variable = new_variable(lambda: tf.zeros((), tf.float64), "host_number", local=True)
        self._executor, self._owner = executor, owner
        self._value: float | None = None

    def follow(self, read: Callable[[], float]) -> None:
        value = read()
        if value != self._value:
            self._executor.assign(self.variable, np.array(value, np.float64))
            self._value = value


class _TraceScope(ExecutorScope):
    executor: TracingExecutor

    def __init__(self, executor: TracingExecutor, survey: Survey) -> None:
        super().__init__(executor, survey)
        self.graph = tf.compat.v1.get_default_graph()
        self.actions: list[Callable[[], None]] = []
        self.gates: list[Operation] = []
        self._numbers: set[int] = set()

    def call(self, __function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        return _converting_invoke()(__function, args, kwargs)

    def gradients(self, y: Tensor, sources: Sequence[Tensor]) -> list[Gradient]:
        # Not a tape: on 1.15 nested tapes through a loop give wrong derivatives.
        views = [self._views(unwrap(source)) for source in sources]
        found = iter(tf.gradients(y, [view for group in views for view in group]))
        parts = [[g for g in itertools.islice(found, len(v)) if g is not None] for v in views]
        return [tf.add_n(list(map(as_dense, p))) if p[1:] else p[0] if p else None for p in parts]

    def _views(self, source: Tensor) -> list[Tensor]:
        """The tensors through which an eager source is used: one for each enclosing branch."""
        tensor = source.handle if isinstance(source, tf.Variable) else source
        graph = tf.compat.v1.get_default_graph()
        if graph is self.graph or not hasattr(tensor, "numpy"):
            return [source]
        views = [graph.capture(tensor)]
        while graph is not self.graph:
            graph = graph.outer_graph
            with graph.as_default():
                views.append(graph.capture(tensor))
        return views

    @contextlib.contextmanager
    def updating(self, variables: Sequence[Variable], needs: Sequence[Tensor]) -> Iterator[None]:
        # An update inside a branch or loop is held back as a part of it, by the last gate.
        gate = tf.group(*needs) if tf.compat.v1.get_default_graph() is self.graph else None
        yield
        if gate is not None:
            self.gates.append(gate)

    def host_number(self, owner: object, read: Callable[[], float]) -> Tensor:
        number = self.executor.host_number(owner)
        if id(owner) not in self._numbers:
            self._numbers.add(id(owner))
            self.actions.append(functools.partial(number.follow, read))
        return number.variable.read_value()

    def before_each_call(self, action: Callable[[], None]) -> None:
        self.actions.append(action)


@contextlib.contextmanager
def _converting_keras_3_layers(scope: _TraceScope) -> Iterator[None]:
    """Keras 3, unlike the others, does not run AutoGraph on the `call` of a user's layer."""
    layers = [
        layer
        for layer in scope.survey.reached()
        if not keras_of(layer).converts_call_with_autograph and is_layer(layer)
        if is_user_defined(layer.call) and "call" not in vars(layer)
    ]
    with contextlib.ExitStack() as stack:
        for layer in layers:
            state = vars(layer)  # Keras's `__setattr__` would track the value.
            state["call"] = functools.partial(scope.call, layer.call)
            stack.enter_context(_LAYER_CALLS.until_exit(functools.partial(state.pop, "call")))
        yield


class TracedFunction:
    """A concrete function of flat tensors, and what is needed to call it."""

    pack: Callable[[Sequence[Any]], Any]
    actions: list[Callable[[], None]]
    survey: Survey

    def __init__(
        self,
        executor: TracingExecutor,
        body: Body,
        arguments: Arguments,
        shapes: Sequence[Shape],
        **options: Any,
    ) -> None:
        self.specs = arguments.specs(shapes)
        self._made_variables = False
        self.name, self._passes = body.name, 0
        # In a list that is emptied afterwards, or the function would keep the first batch alive.
        work = [functools.partial(self._trace, executor, body, arguments, shapes)]

        def traced(*tensors: Tensor) -> list[Tensor]:
            return work[0](tensors)

        # Making variables is allowed once; only a pass that makes none can stand for every call.
        while self._passes == 0 or self._made_variables:
            # The concrete function refers to the variables weakly; this one keeps them.
            self._function = tf.function(traced, self.specs, autograph=False, **options)
            self.concrete = self._function.get_concrete_function()
        work.clear()
        self.is_small = inline_policy.is_small(
            self.concrete.graph.get_operations(), arguments.parts()
        )
        executor.traces += 1

    def _note_new_variables(self) -> None:
        self._made_variables = True
        if self._passes > 1:
            raise trace_checks.new_variables_error(self.name)

    def _create(self, create: Callable[..., Any], **options: Any) -> Variable:
        self._note_new_variables()
        if getattr(
            getattr(options.get("initial_value"), "graph", None), "building_function", False
        ):
            return create(**options)
        # `tf.function` would put off its initialization, and forget that if the trace then failed.
        accepted = inspect.signature(private.ResourceVariable.__init__).parameters
        with tf.init_scope():
            return private.ResourceVariable(**{k: v for k, v in options.items() if k in accepted})

    @runs_steps
    def _trace(
        self,
        executor: TracingExecutor,
        body: Body,
        arguments: Arguments,
        shapes: Sequence[Shape],
        tensors: Sequence[Tensor],
    ) -> list[Tensor]:
        self._passes += 1
        self._made_variables = False
        known_variables = executor.count_variables()
        before = body.survey()
        generators = trace_checks.random_states(before)
        control_flow = trace_checks.ControlFlowCheck()
        with contextlib.ExitStack() as stack:
            scope = stack.enter_context(_TraceScope(executor, before))
            scope.note_batch(tensors, arguments.parts())
            if capabilities.keras_keeps_traced_tensors():
                stack.enter_context(leaving_no_tensors_on(before.reached()))
            stack.enter_context(executor.while_tracing(before))
            stack.enter_context(_converting_keras_3_layers(scope))
            stack.enter_context(equality_by_value())
            stack.enter_context(learning_phase_from_calls())
            scope.watching = functools.partial(observing_ops, control_flow.observe)
            stack.enter_context(scope.watching())
            stack.enter_context(tf.variable_creator_scope(self._create))
            try:
                result = body.run(scope, *arguments.build(tensors, shapes))
                results, self.pack = outputs.flatten(result)
            finally:
                control_flow.check()  # It names the cause of what TensorFlow may have raised.
        if executor.count_variables() > known_variables:
            self._note_new_variables()
        # The last gate keeps the step's other results from failing after the update.
        gates = [*scope.gates, tf.group(*results)]
        hold_back_writes(scope.graph, gates)
        self.actions, self.survey = scope.actions, body.survey()
        rewritten = self.survey.guards.forget_own_writes(before.guards)
        if not self._made_variables:
            trace_checks.refuse_frozen_randomness(body.name, generators, before)
            if self.survey.unwatched:
                message = trace_checks.unwatched_message(body.name, self.survey.unwatched)
                executor.warn_once((body.name, "unwatched"), message, TfBridgeWarning)
            for label in rewritten:
                executor.warn_once(
                    (body.name, label),
                    f"{body.name} changes the Python number {label}. That happens when it is "
                    "traced, not at every call. Keep a counter in a loop.variable.",
                    TfBridgeWarning,
                )
        # In a graph, a call without results would leave nothing to fetch.
        return results or [tf.constant(0)]
