"""A function with a `train` and an `eval` form."""

from __future__ import annotations

import functools
from typing import Any, Callable, Mapping, Sequence

from tfbridge._adapters import differences
from tfbridge._environment import tf
from tfbridge._executors.base import Executor, ExecutorScope, active_scope
from tfbridge._executors.compiled import Compiled
from tfbridge._executors.watch import watchers
from tfbridge._steps.grouping import Trainable
from tfbridge._steps.progress import Progress
from tfbridge._steps.result import StepResult
from tfbridge._steps.step import Step
from tfbridge.errors import StepError, step_error

_FOR_WATCHERS = "tfbridge: watched"


def refuse_inside_a_step(call: str, instead: str) -> None:
    if active_scope() is not None:
        raise StepError(f"{call} cannot be called inside a step or a compiled function. {instead}")


def _finish(step: Step, scope: ExecutorScope, result: Any) -> Mapping[str, Any]:
    differences.check_reached(scope, scope.survey.reached(), scope.survey.names, step.training)
    result = _as_mapping(result)
    if watchers and step.training:
        extras = [watcher.extra_results(scope.minimized, result) for watcher in watchers]
        return {**result, _FOR_WATCHERS: extras}
    return result


def _as_mapping(result: Any) -> Mapping[str, Any]:
    if result is None:
        return {}
    if isinstance(result, (list, tuple)):
        raise StepError(
            f"A step returns its loss or a dict, not a {type(result).__name__}. "
            "Name the values: return {'loss': loss, 'other': other}."
        )
    if not isinstance(result, Mapping):
        result = {"loss": result}
    if "loss" in result and (tf.nest.is_nested(result["loss"]) or result["loss"] is None):
        raise StepError(f"A step's 'loss' must be one tensor; got {result['loss']!r}.")
    return result


class StepFunction(Trainable):
    """What `loop.step` returns."""

    def __init__(
        self, executor: Executor, progress: Progress, function: Callable[..., Any], **options: Any
    ) -> None:
        self._executor, self._progress = executor, progress
        self._forms: dict[bool, tuple[Step, Compiled]] = {}
        for training in (True, False):
            step = Step(training, progress)
            finish = functools.partial(_finish, step)
            self._forms[training] = (
                step,
                Compiled(
                    executor,
                    function,
                    finish=finish,
                    takes_batches=True,
                    trains=training,
                    **options,
                ),
            )
        self.__name__ = self._forms[True][1].__name__
        self.__doc__ = getattr(function, "__doc__", None)

    def train(self, *args: Any, **kwargs: Any) -> StepResult:
        """Run the step with its updates."""
        return self._run(True, args, kwargs)

    def eval(self, *args: Any, **kwargs: Any) -> StepResult:
        """Run the same code with `step.training` false, and `minimize` doing nothing."""
        return self._run(False, args, kwargs)

    def __call__(self, *args: Any, **kwargs: Any) -> StepResult:
        name = self.__name__
        raise step_error(f"Call {name}.train(...) or {name}.eval(...), not {name}(...).", TypeError)

    def arguments_of(self, batch: Any) -> tuple[Any, ...]:
        return tuple(batch) if isinstance(batch, (tuple, list)) else (batch,)

    def run_one(self, training: bool, args: tuple[Any, ...]) -> StepResult:
        return self._run(training, args, {})

    def train_together(
        self, calls: Sequence[tuple[Any, ...]], data: Sequence[Any]
    ) -> list[StepResult] | None:
        if watchers:  # They need the weights after every step.
            return None
        (step, compiled), progress = self._forms[True], self._progress
        values: list[Any] = []
        with self._executor.lock:
            first = progress.steps + 1
            try:
                if not compiled.call_each((step, *calls[0]), data, values):
                    return None
            finally:
                progress.steps += len(values)
        return list(map(StepResult, values, range(first, first + len(values))))

    def _run(self, training: bool, args: Any, kwargs: Any) -> StepResult:
        refuse_inside_a_step(self.__name__, "Share code as a plain function that takes `step`.")
        with self._executor.lock:
            return self.run_locked(training, args, kwargs)

    def run_locked(self, training: bool, args: Any, kwargs: Any) -> StepResult:
        step, compiled = self._forms[training]
        values = compiled.call((step, *args), kwargs)
        self._progress.steps += training
        if watchers:
            for watcher, extra in zip(watchers, values.pop(_FOR_WATCHERS, ())):
                watcher.after_step(self._executor.session, self, (args, kwargs), extra)
        return StepResult(values, self._progress.steps)
