"""Runs each function as one op of a graph, in one lasting session."""

from __future__ import annotations

import contextlib
import functools
import weakref
from typing import Any, Callable, Container, ContextManager, Iterator, Sequence

from tfbridge._base.types import (
    Array,
    ConcreteFunction,
    Data,
    FeedDict,
    Fetches,
    Graph,
    Mode,
    PathLike,
    Proto,
    Session,
    Tensor,
    TensorSpec,
    Variable,
)
from tfbridge._executors import eager_values
from tfbridge._executors.distribute import first_copies
from tfbridge._executors.eager_call import Call
from tfbridge._executors.graph_as_functions.graph_functions import GraphFunctions
from tfbridge._executors.session import callables
from tfbridge._executors.session.cached_runs import NOT_RUN, CachedRuns
from tfbridge._executors.session.graph_loops import GraphLoops
from tfbridge._executors.session.shared_session import Lease, route_keras
from tfbridge._executors.traced import TracedFunction, TracingExecutor
from tfbridge._graph import feeds, graph_variables, ref_variables
from tfbridge._graph.export import write_saved_model
from tfbridge._graph.graph_copy import fetch_mapper
from tfbridge._graph.run_order import RunOrder
from tfbridge._tf import capabilities, private
from tfbridge._tf.environment import tf
from tfbridge._tf.keras.generations import keras_of
from tfbridge._tf.keras.layers import is_layer
from tfbridge._tf.patches import BUILD_LOCK, Patch
from tfbridge._tf.variables import copies_of, is_variable, name_of, unwrap
from tfbridge._tracing.arguments import Arguments, Shape
from tfbridge._tracing.executor import Body, Prepared, Stats
from tfbridge._tracing.graph_keras import keras_as_in_tf2
from tfbridge._tracing.guards.survey import Survey
from tfbridge.errors import ConfigurationError, StepError, TfBridgeWarning, UnsupportedError

_GRADIENT_REGISTRY = Patch(
    "The gradient registry loses the entries that a loop's own functions add",
    "They are removed after each trace in a session",
    "1.15 lists each called function there, which keeps its graph alive for good",
)


def refuse_keras_3(values: Sequence[Any]) -> None:
    if any(not keras_of(value).works_in_sessions and is_layer(value) for value in values):
        raise UnsupportedError(
            "Keras 3 knows no sessions: in a graph, its set_weights does nothing. Leave eager "
            "execution on, or install tf-keras and set TF_USE_LEGACY_KERAS=1."
        )


class SessionExecutor(TracingExecutor):
    mode: Mode = "session"
    _last_stats: Stats

    def __init__(self, graph: Graph, session: Session, config: Proto) -> None:
        super().__init__()
        self._graph = graph
        self._weak_graph = weakref.ref(graph)
        self._linked: weakref.WeakSet[Graph] = weakref.WeakSet()
        self._lease = self._take_lease(session, config)
        self._runner = self._lease.session
        self._initializer = graph_variables.Initializer(self._runner)
        self._order = RunOrder(graph, functools.partial(self._warn, "order"))
        is_local = callables.takes_callables(self._runner)
        self._cached_runs = CachedRuns(self._runner, self._order) if is_local else None
        self._graph_loops: GraphLoops | None = None  # While a function is traced with them.

    def _warn(self, key: str, message: str) -> None:
        self.warn_once(("run", key), message, TfBridgeWarning)

    def _take_lease(self, session: Session, config: Proto) -> Lease:
        lease = Lease(self._graph, session, config)
        self.session = lease.session
        return lease

    def _open_runner(self, graph: Graph) -> Session:
        return tf.compat.v1.Session(graph=graph, config=self._runner._config)

    @property
    def graph(self) -> Graph:
        return self._weak_graph()

    def graph_runner(self, initialized: bool = False) -> Session:
        with self.lock:
            self.check_open()
            if initialized:
                self._initializer.catch_up()
            return self._runner

    def export(self, path: PathLike, inputs: Fetches, outputs: Fetches) -> None:
        with self.lock:
            source = self.graph_runner(initialized=True)
            write_saved_model(source, self._open_runner, path, inputs, outputs)

    @contextlib.contextmanager
    def building(self) -> Iterator[None]:
        with BUILD_LOCK, self._graph.as_default(), tf.control_dependencies(None):
            yield

    @contextlib.contextmanager
    def as_default(self, loop: Session) -> Iterator[None]:
        with self._graph.as_default(), loop.as_default():
            yield

    def prepare(self, body: Body, arguments: Arguments, shapes: Sequence[Shape]) -> Prepared:
        if capabilities.has_slow_loops_in_functions() and not self.replicas:
            loops = self._graph_loops = GraphLoops()
            try:
                return super().prepare(body, arguments, shapes)
            except Exception as error:  # If the loops were not at fault, it fails again below.
                if isinstance(error, Warning) or not loops.are_used:
                    raise
            finally:
                self._graph_loops = None
        return super().prepare(body, arguments, shapes)

    @contextlib.contextmanager
    def while_tracing(self, survey: Survey) -> Iterator[None]:
        refuse_keras_3(survey.reached())
        route_keras()  # It may have been imported since the loop was made.
        for variable in filter(is_variable, survey.reached()):
            self._check_graph(unwrap(variable))
        loops = self._graph_loops.tracing() if self._graph_loops else contextlib.nullcontext()
        with ref_variables.standing_in(self._graph), keras_as_in_tf2(), loops:
            yield

    def count_variables(self) -> int:
        return len(graph_variables.variables_of(self._graph))

    def _check_graph(self, variable: Variable) -> None:
        if getattr(copies_of(variable)[0].initializer, "graph", None) is not self._graph:
            raise ConfigurationError(
                f"The variable {name_of(variable)} is not in this loop's graph. Make it inside "
                "`with loop:` or `with graph.as_default():`, or give its graph as graph=."
            )

    @contextlib.contextmanager
    def tracing(self, name: str) -> Iterator[None]:
        if self._graph.finalized:
            raise UnsupportedError(
                f"{name} must be traced for these arguments, but the graph is finalized. "
                "Call it once with each kind of arguments before graph.finalize()."
            )
        with self.building(), _without_registered_gradients(self._linked):
            ref_variables.prepare_stand_ins(self._graph)
            yield

    def link(
        self, concrete: ConcreteFunction, specs: Sequence[TensorSpec], trace: TracedFunction
    ) -> Call:
        self._linked.add(concrete.graph)
        _refuse_placeholders(trace.name, concrete.captured_inputs)
        inputs = [tf.compat.v1.placeholder(spec.dtype, spec.shape) for spec in specs]
        fetches = ref_variables.call_with_copies(
            self._graph, concrete.captured_inputs, lambda: concrete(*inputs)
        )
        used = [*concrete.graph.variables, *filter(is_variable, trace.survey.reached())]
        self._initializer.include(
            c for v in used for c in copies_of(v) if not ref_variables.is_stand_in(c)
        )
        if self._cached_runs is None:
            publicly = self._runner.make_callable(fetches, inputs)
            return lambda parts: publicly(*parts)
        return callables.call_on_parts(self._runner, fetches, inputs, trace.is_small)

    def keep_updates(self, concrete: ConcreteFunction) -> None:
        with self.building():
            self._runner.run(ref_variables.copies_back(self._graph, concrete.captured_inputs))

    def before_calls(self) -> list[Callable[[], None]]:
        return [self._initializer.catch_up]

    def run(self, fetches: Fetches, feed_dict: FeedDict = None, **options: Any) -> Data:
        cached = None if options else self._cached_runs
        known = cached and cached.find(fetches, feed_dict, False)
        if not known or self._initializer.is_behind():
            if isinstance(fetches, tf.Tensor) and hasattr(fetches, "numpy"):
                return fetches.numpy()
            fetches = first_copies(fetches) if self.replicas else fetches
            with self.lock:
                self._initialize_for(fetches)
                known = cached and cached.find(fetches, feed_dict, True)
        # Outside the lock: one thread may wait here for a queue that another one fills.
        result = known.run(feed_dict) if known else NOT_RUN
        if result is not NOT_RUN:
            return result
        runner = self.graph_runner()
        feed_dict = feeds.checked_feeds(self._graph, feed_dict, self._warn)
        try:
            mapper = fetch_mapper(self._graph, fetches)
            fed = feeds.fed_tensors(self._graph, feed_dict)
        except (TypeError, ValueError, KeyError):  # The session says what is wrong with them.
            return runner.run(fetches, feed_dict, **options)
        ordered = self._order.ordered(mapper.unique_fetches(), fed)
        if ordered is None:
            return runner.run(fetches, feed_dict, **options)
        return mapper.build_results(runner.run(ordered, feed_dict, **options))

    def _initialize_for(self, fetches: Fetches) -> None:
        self.check_open()
        self._initializer.include(
            leaf
            for leaf in eager_values.leaves(fetches)
            if isinstance(leaf, tf.Variable) and eager_values.graph_of(leaf) is self._graph
        )
        self._initializer.catch_up_for(fetches)

    def assign(self, variable: Variable, value: Array) -> None:
        self.assign_all([(variable, value)])

    def assign_all(self, values: Sequence[tuple[Any, Any]]) -> None:
        for variable, _ in values:
            self._check_graph(variable)
        copies = [(copy, value) for variable, value in values for copy in copies_of(variable)]
        graph_variables.write_values(self._runner, copies)

    def adopt_variable(self, variable: Variable) -> None:
        graph_variables.setter(variable)

    def stats(self) -> Stats:
        if self.closed:
            return self._last_stats
        return Stats(self.traces, len(self._graph.get_operations()), self._initializer.count)

    def close(self) -> None:
        if not self.closed:
            self._last_stats = self.stats()
            super().close()
            self._cached_runs = None
            self._lease.release()
            # A closed loop that is still referred to must not keep the graph alive.
            del self._graph, self._lease, self._initializer, self._runner, self._order
            self.session = None


class GraphFunctionExecutor(SessionExecutor):
    """The same, with concrete functions in the session's place."""

    mode = "function"

    def __init__(self, graph: Graph) -> None:
        super().__init__(graph, None, None)

    def _take_lease(self, session: Session, config: Proto) -> Lease:
        return Lease(self._graph, None, None, as_functions=True)

    def _open_runner(self, graph: Graph) -> Session:
        return GraphFunctions(graph)

    def stats(self) -> Stats:
        stats = super().stats()
        return stats if self.closed else stats._replace(traces=self.traces + self._runner.traces)


def _without_registered_gradients(own: Container[Graph]) -> ContextManager[None]:
    before = set(private.gradient_registry)
    unregister = functools.partial(_unregister, private.gradient_registry, before, own)
    return _GRADIENT_REGISTRY.until_exit(unregister)


def _unregister(registry: dict[str, Any], before: set[str], own: Container[Graph]) -> None:
    for name in set(registry) - before:
        if name.startswith("PartitionedCall-"):
            called = registry[name]["type"].__closure__[0].cell_contents._func_graph
            # The user's functions may be differentiated later, unless they return nothing.
            if called in own or not called.outputs:
                del registry[name]


def _refuse_placeholders(name: str, captured: Sequence[Tensor]) -> None:
    for tensor in captured:
        if tensor.dtype != tf.resource and graph_variables.depends_on_a_feed(tensor):
            raise StepError(
                f"{name} uses {tensor.name}, which needs a placeholder to be fed. Give the value "
                "as an argument, or run the placeholder graph with loop.run."
            )
