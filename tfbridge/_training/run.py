"""One call of `loop.train`: its epochs, its position, and whom it tells."""

from __future__ import annotations

import contextlib
import itertools
from typing import Any, Callable, Iterable, Iterator, NamedTuple, Sequence

from tfbridge._base.user_code import warn
from tfbridge._steps.grouping import copied, train_in_groups
from tfbridge._steps.loop_state import LoopState
from tfbridge._steps.result import StepResult
from tfbridge._steps.runner import StepRunner
from tfbridge._training.display import Display
from tfbridge._training.saving import Saver
from tfbridge._training.sources import Source, rows_in
from tfbridge.errors import BatchError, ConfigurationError, TfBridgeWarning


class Plan(NamedTuple):
    epochs: int | None
    until_step: int | None
    steps_per_call: int
    accumulate: int
    shows_progress: bool
    logs: Sequence[Callable[[StepResult], object]]
    saves_on_sigterm: bool


class Run:
    def __init__(
        self,
        step: Callable[[], StepRunner],
        source: Source,
        progress: LoopState,
        plan: Plan,
        saver: Saver | None,
        number: int,
    ) -> None:
        """`number` counts the loop's calls of `train`, so that a later one can be resumed."""
        self._step, self._source, self._progress = step, source, progress
        self._plan, self._saver, self._number = plan, saver, number

    def results(self, resumed: dict[str, Any] | None) -> Iterator[StepResult]:
        first_epoch, start = self._starting_point(resumed)
        for _ in range(first_epoch):
            self._source.pass_over_epoch()
        if resumed and resumed["call"] > self._number:
            warn(
                f"The checkpoint was saved during call {resumed['call']} of loop.train, so the "
                "calls before that one train nothing. To train on from its weights, restore it "
                "yourself and give another folder.",
                TfBridgeWarning,
            )
            return
        with contextlib.ExitStack() as stack:
            tell = self._listeners(stack, first_epoch, start)
            has_trained = False
            for epoch in itertools.count(first_epoch):
                if self._is_finished(epoch):
                    break
                for results in self._calls(epoch, start if epoch == first_epoch else 0):
                    has_trained = True
                    for result in results:
                        if tell:
                            tell(epoch, result)
                        yield result
                    if self._saver:
                        self._saver.save_if_due(False)
                if self._steps_left() != 0:
                    self._source.end_epoch()
                    self._move_to(epoch + 1, 0)
                    if self._saver:
                        self._saver.save_if_due(not self._is_finished(epoch + 1))
            if self._saver and has_trained:
                self._saver.save()

    def _starting_point(self, resumed: dict[str, Any] | None) -> tuple[int, int]:
        if not resumed or resumed["call"] != self._number:
            return 0, 0
        if resumed["batch"] and resumed["data"] != self._source.layout:
            raise ConfigurationError(
                f"The checkpoint stopped in the middle of {resumed['data']}, and this data is "
                f"{self._source.layout}. Give the same data, or restore the checkpoint yourself "
                "and train with another folder."
            )
        return resumed["epoch"], resumed["batch"]

    def _listeners(self, stack: contextlib.ExitStack, epoch: int, batch: int) -> Any:
        plan, length = self._plan, self._source.length
        if self._saver:
            self._saver.start()
            if plan.saves_on_sigterm:
                stack.enter_context(self._saver.catching_sigterm())
        display, logs = None, plan.logs if self._progress.is_chief else ()
        if plan.shows_progress and self._progress.is_chief:
            done, left = epoch * (length or 0) + batch, self._steps_left()
            totals = [length and plan.epochs and length * plan.epochs, left and done + left]
            display = Display(done, min(filter(None, totals), default=None))
            stack.callback(display.close)

        def tell(epoch: int, result: StepResult) -> None:
            for log in logs:
                log(result)
            if display:
                display.show(epoch, result)

        return tell if logs or display else None

    def _steps_left(self) -> int | None:
        last = self._plan.until_step
        return None if last is None else max(last - self._progress.steps, 0)

    def _is_finished(self, epoch: int) -> bool:
        epochs = self._plan.epochs
        return self._steps_left() == 0 or (epochs is not None and epoch >= epochs)

    def _move_to(self, epoch: int, batch: int) -> None:
        data = self._source.layout
        self._progress.position = {
            "call": self._number,
            "epoch": epoch,
            "batch": batch,
            "data": data,
        }

    def _calls(self, epoch: int, start: int) -> Iterator[list[StepResult]]:
        batches, done = self._source.epoch(epoch, start), start
        while self._steps_left() != 0:  # Skipped batches leave steps to be made up.
            before = done
            for results in self._train(itertools.islice(batches, self._steps_left())):
                done += len(results)
                self._move_to(epoch, done)
                yield results
            if done == before:
                break
        if not done:
            raise BatchError(
                f"Epoch {epoch + 1} has no batch: the data is empty, or is a generator that is "
                "spent. For several epochs, give a function that makes the generator."
            )

    def _train(self, batches: Iterator[Any]) -> Iterable[list[StepResult]]:
        if self._plan.accumulate > 1:
            return self._accumulating(batches)
        return train_in_groups(self._step, batches, self._plan.steps_per_call)

    def _accumulating(self, batches: Iterator[Any]) -> Iterator[list[StepResult]]:
        while True:
            step = self._step()
            group = itertools.islice(batches, self._plan.accumulate)
            calls = [copied(step.as_arrays(step.arguments_of(batch))) for batch in group]
            if not calls:
                return
            yield step.train_accumulated(calls, list(map(rows_in, calls)))
