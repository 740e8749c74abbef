"""A function with a `train` and an `eval` form."""

from __future__ import annotations

import contextlib
import functools
from typing import Any, Callable, Iterator, Mapping, NoReturn, Sequence, Tuple

from tfbridge._steps.direct_updates import intercepting_optimizers
from tfbridge._steps.grouping import Trainable
from tfbridge._steps.keras_calls import checking_keras_calls
from tfbridge._steps.loop_state import LoopState
from tfbridge._steps.result import SkippedResult, StepResult
from tfbridge._steps.step import Step
from tfbridge._steps.step_checks import BroadcastCheck, TrainingFlagCheck
from tfbridge._steps.update import NOT_FINITE, Updater
from tfbridge._tf import differences
from tfbridge._tf.environment import tf
from tfbridge._tracing.compiled import Compiled
from tfbridge._tracing.executor import Executor, ExecutorScope, active_scope
from tfbridge._tracing.methods import Methods
from tfbridge._tracing.watch import watchers
from tfbridge.errors import NonFiniteError, StepError, TfBridgeWarning, step_error

_FOR_WATCHERS = "tfbridge: watched"
_MOST_SKIPS_IN_A_ROW = 100

_Form = Tuple[Step, Compiled]


def refuse_inside_a_step(call: str, instead: str) -> None:
    if active_scope() is not None:
        raise StepError(f"{call} cannot be called inside a step or a compiled function. {instead}")


@contextlib.contextmanager
def _checking(updater: Updater, scope: ExecutorScope) -> Iterator[None]:
    """The context of a step's own code."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(checking_keras_calls(scope))
        stack.enter_context(intercepting_optimizers(scope, updater))
        stack.enter_context(BroadcastCheck(scope).watching())
        if updater.is_training:
            stack.enter_context(TrainingFlagCheck(scope).watching())
        yield


def _finish(step: Step, scope: ExecutorScope, result: Any) -> Mapping[str, Any]:
    differences.check_reached(scope)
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
        self, executor: Executor, progress: LoopState, function: Callable[..., Any], **options: Any
    ) -> None:
        self._executor, self._progress, self._options = executor, progress, options
        self._methods = Methods(function)

        def form(training: bool, **how: bool) -> _Form:
            updater = Updater(progress, training, **how)
            step = Step(updater)
            return step, Compiled(
                executor,
                function,
                around=functools.partial(_checking, updater),
                finish=functools.partial(_finish, step),
                takes_batches=True,
                trains=training,
                **options,
            )

        self._forms = {training: form(training) for training in (True, False)}
        self._accumulating = {
            last: form(True, accumulates=True, applies=last) for last in (False, True)
        }
        self.__name__ = self._forms[True][1].__name__
        self.__doc__ = getattr(function, "__doc__", None)

    def __get__(self, instance: object, owner: type | None = None) -> StepFunction:
        make = functools.partial(StepFunction, self._executor, self._progress, **self._options)
        return self._methods.bind(instance, make) or self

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

    def train_multi_step(
        self, calls: Sequence[tuple[Any, ...]], data: Sequence[Any]
    ) -> list[StepResult] | None:
        # Watchers need the weights after every step, and a failed call loses its results.
        if watchers or self._progress.nonfinite != "allow":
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

    def shortcut(self, args: tuple[Any, ...]) -> Any:
        """The trace for training on such arrays, if running it is all that a step involves."""
        step, compiled = self._forms[True]
        is_plain = not watchers and self._progress.nonfinite == "allow"
        return compiled.shortcut((step, *args)) if is_plain else None

    def fail(self, error: Exception, args: tuple[Any, ...]) -> NoReturn:
        step, compiled = self._forms[True]
        compiled.fail(error, (step, *args), {})

    def train_accumulated(
        self, calls: Sequence[tuple[Any, ...]], rows: Sequence[int]
    ) -> list[StepResult]:
        progress, results = self._progress, []
        with self._executor.lock:
            first = progress.steps
            try:
                for index, (args, count) in enumerate(zip(calls, rows)):
                    progress.share, progress.carry = count / sum(rows), float(index > 0)
                    form = self._accumulating[index + 1 == len(calls)]
                    results.append(self.run_locked(True, args, {}, form))
                    if results[-1].skipped:
                        progress.steps = first
                        return [SkippedResult(first) for _ in calls]
            except BaseException:  # No update was made.
                progress.steps = first
                raise
        return results

    def run_locked(
        self, training: bool, args: Any, kwargs: Any, form: _Form | None = None
    ) -> StepResult:
        (step, compiled), progress = form or self._forms[training], self._progress
        try:
            values = compiled.call((step, *args), kwargs)
        except StepError as error:
            if NOT_FINITE not in str(error):
                raise
            return self._skip()
        progress.steps += training
        if progress.skips_in_a_row and training and step._updater.applies:
            progress.skips_in_a_row = 0
        if watchers:
            for watcher, extra in zip(watchers, values.pop(_FOR_WATCHERS, ())):
                watcher.after_step(self._executor.session, self, (args, kwargs), extra)
        return StepResult(values, progress.steps)

    def _skip(self) -> StepResult:
        progress = self._progress
        progress.skips_in_a_row += 1
        problem = f"The loss or a gradient of step {progress.steps + 1} is not finite"
        if progress.nonfinite == "skip" and progress.skips_in_a_row <= _MOST_SKIPS_IN_A_ROW:
            message = f"{problem}, so its batch is skipped. `result.skipped` tells of any others."
            self._executor.warn_once(NOT_FINITE, message, TfBridgeWarning)
            return SkippedResult(progress.steps)
        if progress.nonfinite == "skip":
            problem += f", after {_MOST_SKIPS_IN_A_ROW} skips in a row"
        raise NonFiniteError(
            f"{problem}, and the update was not made. Check the batch, lower the learning rate, or "
            "give clip_norm=."
        ) from None
