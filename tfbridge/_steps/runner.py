"""Runs a step's code in each of its forms, and counts the steps."""

from __future__ import annotations

import contextlib
import functools
from typing import Any, Callable, Iterator, Mapping, Sequence

from tfbridge._base.types import Array, Data
from tfbridge._steps import events
from tfbridge._steps.direct_updates import intercepting_optimizers
from tfbridge._steps.events import watchers
from tfbridge._steps.keras_calls import checking_keras_calls
from tfbridge._steps.loop_state import LoopState
from tfbridge._steps.result import SkippedResult, StepResult
from tfbridge._steps.step import Step
from tfbridge._steps.step_checks import BroadcastCheck, RandomOps, TrainingFlagCheck
from tfbridge._steps.totals import StepMetrics, Totals
from tfbridge._steps.update import Updater
from tfbridge._tf import differences
from tfbridge._tf.environment import tf
from tfbridge._tf.scope import active
from tfbridge._tracing.compiled import Compiled, Steps
from tfbridge._tracing.executor import Executor, ExecutorScope, active_scope
from tfbridge._tracing.guards.survey import Survey
from tfbridge.errors import BatchError, NonFiniteError, StepError, TfBridgeWarning

_FOR_WATCHERS = "tfbridge: watched"
_FOR_TOTALS = "tfbridge: parts"
_MOST_SKIPS_IN_A_ROW = 100


def refuse_inside_a_step(call: str, instead: str) -> None:
    if active_scope() is not None:
        raise StepError(f"{call} cannot be called inside a step or a compiled function. {instead}")


@contextlib.contextmanager
def _checking(
    updater: Updater, random_ops: RandomOps, metrics: StepMetrics | None, scope: ExecutorScope
) -> Iterator[None]:
    """The context of a step's own code."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(events.announcing(scope, updater.is_training))
        stack.enter_context(checking_keras_calls(scope))
        stack.enter_context(intercepting_optimizers(scope, updater))
        stack.enter_context(BroadcastCheck(scope).watching())
        if updater.is_training:
            stack.enter_context(TrainingFlagCheck(scope).watching())
            stack.enter_context(random_ops.watching(scope))
        if metrics is not None:
            stack.enter_context(metrics.watching(scope))
        yield


def _finish(
    training: bool, metrics: StepMetrics, scope: ExecutorScope, result: object
) -> Mapping[str, Any]:
    differences.check_reached(scope)
    values, parts = metrics.finish(_as_mapping(result))
    if watchers and training:
        extras = [watcher.extra_results(scope.minimized, values) for watcher in watchers]
        values = {**values, _FOR_WATCHERS: extras}
    return {**values, _FOR_TOTALS: parts} if parts else values


def _as_mapping(result: object) -> Mapping[str, Any]:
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


class StepRunner:
    """The model's step and each custom step are run by one of these."""

    # Whether the step's function sets `self._metrics.find_parts` itself.
    _finds_parts = False

    def __init__(
        self, executor: Executor, state: LoopState, function: Callable[..., Any], **options: Any
    ) -> None:
        """`options` are those of `Compiled`."""
        self.executor, self.state = executor, state
        self.random_ops = RandomOps()
        self._metrics = StepMetrics(executor, state.metrics)
        watched = None if self._finds_parts else self._metrics

        def form(training: bool, **how: bool) -> Compiled:
            updater = Updater(state, training, **how)
            return Compiled(
                executor,
                function,
                first=[Step(updater)],
                around=functools.partial(_checking, updater, self.random_ops, watched),
                finish=functools.partial(_finish, training, self._metrics),
                takes_batches=True,
                trains=training,
                **options,
            )

        self._eval, self._train = form(False), form(True)
        self._accumulate = form(True, accumulates=True, applies=False)
        self._accumulate_and_apply = form(True, accumulates=True)
        self.name = self._train.__name__

    def arguments_of(self, batch: Data) -> tuple[Data, ...]:
        """The step's arguments for one item of the data."""
        return tuple(batch) if isinstance(batch, (tuple, list)) else (batch,)

    def as_arrays(self, args: tuple[Data, ...]) -> tuple[Data, ...]:
        """The same arguments, as NumPy arrays where the step would make them that anyway."""
        return args

    def new_totals(self, training: bool, state: events.State | None = None) -> Totals:
        """What adds this step's results up, from nothing or from an earlier one's `state()`."""
        return Totals(self._metrics, state)

    def survey(self) -> Survey:
        """What the step's code can read now."""
        return Survey(self._train.survey_roots)

    def run(
        self,
        training: bool,
        args: Sequence[Data],
        kwargs: dict[str, Data],
        form: Compiled | None = None,
    ) -> StepResult:
        if active.scope is not None:
            refuse_inside_a_step(self.name, "Share code as a plain function that takes `step`.")
        with self.executor.lock:
            try:
                values = (form or (self._train if training else self._eval)).call(args, kwargs)
            except StepError:
                if not self.state.has_met_nonfinite(self.executor):
                    raise
                return self._skip()
            if training and form is not self._accumulate:
                self.state.skips_in_a_row = 0
            result = self._counted(values, training)
            if watchers:
                for watcher, extra in zip(watchers, values.pop(_FOR_WATCHERS, ())):
                    watcher.after_step(self.executor.session, self, (args, kwargs), extra)
            return result

    def _counted(self, values: dict[str, Any], training: bool) -> StepResult:
        self.state.steps += training
        result = StepResult(values, self.state.steps)
        if values and _FOR_TOTALS in values:
            result._parts = values.pop(_FOR_TOTALS)
        return result

    def train_multi_step(
        self, args: Sequence[Data], arrays: Sequence[Sequence[Array]]
    ) -> list[StepResult] | None:
        """A step for each item of `arrays`, in one call; None if it cannot, and nothing has run."""
        # Watchers need the weights after every step, and a failed call loses its results.
        if watchers or self.state.nonfinite != "allow":
            return None
        values: list[Any] = []
        with self.executor.lock:
            try:
                has_run = self._train.call(args, {}, Steps(arrays, values))
            except BatchError:  # One at a time, it is raised at its own batch.
                has_run = False
            finally:
                results = [self._counted(each, True) for each in values]
        return results if has_run else None

    def train_accumulated(
        self, calls: Sequence[Sequence[Data]], rows: Sequence[int]
    ) -> list[StepResult]:
        """One update, from the gradients of all of `calls`, weighted by their `rows`."""
        state, results = self.state, []
        with self.executor.lock:
            first, is_applied = state.steps, False
            try:
                for index, (args, count) in enumerate(zip(calls, rows)):
                    state.share, state.carry = count / sum(rows), float(index > 0)
                    is_last = index + 1 == len(calls)
                    form = self._accumulate_and_apply if is_last else self._accumulate
                    results.append(self.run(True, args, {}, form))
                    if results[-1].skipped:
                        return [SkippedResult(first) for _ in calls]
                is_applied = True
            finally:
                if not is_applied:
                    state.steps = first
        return results

    def _skip(self) -> StepResult:
        state = self.state
        state.skips_in_a_row += 1
        problem = f"The loss or a gradient of step {state.steps + 1} is not finite"
        if state.nonfinite == "skip" and state.skips_in_a_row <= _MOST_SKIPS_IN_A_ROW:
            message = f"{problem}, so its batch is skipped. `result.skipped` tells of any others."
            self.executor.warn_once("not finite", message, TfBridgeWarning)
            return SkippedResult(state.steps)
        if state.nonfinite == "skip":
            problem += f", after {_MOST_SKIPS_IN_A_ROW} skips in a row"
        raise NonFiniteError(
            f"{problem}, and the update was not made. Check the batch, lower the learning rate, or "
            "give clip_norm=."
        ) from None
