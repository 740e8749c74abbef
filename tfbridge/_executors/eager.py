"""Runs each function op by op, for debugging, with the results that a trace would give."""

from __future__ import annotations

import contextlib
from typing import Any, Callable, Iterator, Sequence

from tfbridge._base.types import Array, Data, FeedDict, Fetches, Gradient, Tensor, Variable
from tfbridge._executors import eager_values
from tfbridge._tf import private
from tfbridge._tf.environment import tf
from tfbridge._tf.extensions import observing_ops, record_on_tapes
from tfbridge._tf.logits import note_origin
from tfbridge._tf.variables import is_variable, unwrap
from tfbridge._tracing import outputs
from tfbridge._tracing.arguments import Arguments, Shape
from tfbridge._tracing.diagnostics import runs_steps
from tfbridge._tracing.executor import Body, Executor, ExecutorScope, Prepared, Stats
from tfbridge._tracing.guards.survey import Survey
from tfbridge._tracing.hooks import equality_by_value, learning_phase_from_calls
from tfbridge._tracing.trace_checks import new_variables_error


def _is_differentiable(value: Any) -> bool:
    return isinstance(value, (tf.Tensor, tf.Variable)) and (
        value.dtype.is_floating or value.dtype.is_complex
    )


class _Recorder:
    """A tape that follows every float tensor, so that any can be a source, as in a graph."""

    def __init__(self) -> None:
        self._tape = tf.GradientTape(persistent=True)
        self._paused = False

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        with self._tape, observing_ops(self._observe):
            yield

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        self._paused = True
        try:
            with self._tape.stop_recording():
                yield
        finally:
            self._paused = False

    def watch(self, value: Tensor) -> None:
        if not self._paused and _is_differentiable(value):
            self._tape.watch(value)

    def _observe(
        self, kind: str, inputs: Sequence[Tensor], attributes: object, results: Sequence[Tensor]
    ) -> None:
        if self._paused or not tf.executing_eagerly():
            return
        note_origin(kind, inputs, results)
        sources = [tensor for tensor in inputs if _is_differentiable(tensor)]
        tensors = [tensor for tensor in inputs if isinstance(tensor, tf.Tensor)]
        missed = sources and len(tensors) == len(inputs) and not private.should_record(tensors)
        for tensor in sources:
            if isinstance(tensor, tf.Tensor):
                self._tape.watch(tensor)
        if missed:  # It had only constants for inputs, so the tape let it pass.
            record_on_tapes(kind, inputs, attributes, results)

    def gradients(self, y: Tensor, sources: Sequence[Tensor]) -> list[Gradient]:
        # A tape that believes it has stopped goes on recording, and so nests without a log line.
        recording, self._tape._recording = self._tape._recording, False
        try:
            found = self._tape.gradient(y, list(sources))
        finally:
            self._tape._recording = recording
        # A tape has no answer for the derivative of a tensor by itself, unless it follows it.
        return [tf.ones_like(y) if source is y else g for source, g in zip(sources, found)]


class _EagerScope(ExecutorScope):
    def __init__(self, executor: Executor, survey: Survey) -> None:
        super().__init__(executor, survey)
        self.recorder = _Recorder()
        self.made_variables = False
        self._saved: dict[int, tuple[Any, Any]] = {}

    def save(self, variables: Sequence[Variable]) -> None:
        for variable in map(unwrap, variables):
            if id(variable) not in self._saved:
                self._saved[id(variable)] = variable, variable.read_value()

    def roll_back(self) -> None:
        for variable, value in self._saved.values():
            variable.assign(value, read_value=False)

    def create(self, create: Callable[..., Any], **options: Any) -> Variable:
        variable = create(**options)
        self.made_variables = True
        self.recorder.watch(variable)
        self.save([variable])
        return variable

    def call(self, __function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        return __function(*args, **kwargs)

    def gradients(self, y: Tensor, sources: Sequence[Tensor]) -> list[Gradient]:
        return self.recorder.gradients(y, [unwrap(source) for source in sources])

    @contextlib.contextmanager
    def updating(self, variables: Sequence[Variable], needs: Sequence[Tensor]) -> Iterator[None]:
        with self.recorder.paused():
            self.save(variables)
            yield

    def host_number(self, owner: object, read: Callable[[], float]) -> Tensor:
        return tf.constant(read(), tf.float64)

    def before_each_call(self, action: Callable[[], None]) -> None:
        action()


class EagerExecutor(Executor):
    mode = "eager"
    makes_traces = False

    def prepare(self, body: Body, arguments: Arguments, shapes: Sequence[Shape]) -> Prepared:
        layout = arguments.without_data()
        # How things stood after the last call, if it made variables.
        settled: list[Survey] = []

        def run(parts: Sequence[Array]) -> Data:
            with eager_values.eagerly(), _EagerScope(self, body.survey()) as scope:
                variables = list(filter(is_variable, scope.survey.reached()))
                scope.save(variables)
                may_make_variables = not (settled and settled[0].guards.are_valid())
                try:
                    result = self._run(scope, body, layout, parts, variables)
                    if scope.made_variables and not may_make_variables:
                        raise new_variables_error(body.name)
                except BaseException:
                    scope.roll_back()
                    raise
                settled[:] = [body.survey()] if scope.made_variables else []
                return result

        return Prepared(run, Survey([]))  # Nothing is built, so nothing can go stale.

    @runs_steps
    def _run(
        self,
        scope: _EagerScope,
        body: Body,
        layout: Arguments,
        parts: Sequence[Array],
        variables: list[Variable],
    ) -> Data:
        shapes = [(None,) * len(shape) for shape in layout.shapes]
        pairs = zip(parts, layout.specs(shapes))
        tensors = [tf.convert_to_tensor(part, spec.dtype) for part, spec in pairs]
        scope.note_batch(tensors, tensors)
        creating, recording = tf.variable_creator_scope(scope.create), scope.recorder.recording()
        with equality_by_value(), learning_phase_from_calls(), creating, recording:
            for value in (*tensors, *map(unwrap, variables)):
                scope.recorder.watch(value)
            result = body.run(scope, *layout.build(tensors, shapes))
        results, pack = outputs.flatten(result)
        return pack([outputs.to_numpy(tensor) for tensor in results])

    def run(self, fetches: Fetches, feed_dict: FeedDict = None, **options: Any) -> Data:
        return eager_values.read(self.mode, fetches, feed_dict)

    def assign(self, variable: Variable, value: Array) -> None:
        eager_values.assign(variable, value)

    def stats(self) -> Stats:
        return Stats(traces=0, graph_ops=0, initializations=0)
