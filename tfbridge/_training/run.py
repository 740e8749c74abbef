"""One call of `loop.train`: its epochs and batches, and the events that it tells of."""

from __future__ import annotations

import collections
import contextlib
import itertools
import sys
from typing import Callable, Generator, Iterable, Iterator, NamedTuple, Sequence

from tfbridge._base.types import Data
from tfbridge._data.class_weights import ClassWeights
from tfbridge._steps.events import Listener, Outline, overriding
from tfbridge._steps.grouping import copied, train_in_groups
from tfbridge._steps.loop_state import LoopState
from tfbridge._steps.result import StepResult
from tfbridge._steps.runner import StepRunner
from tfbridge._training.evaluation import Evaluation, count_rows
from tfbridge._training.journal import Epoch, Journal, Place
from tfbridge._training.resuming.interruptions import raises_keyboard_interrupt
from tfbridge._training.signals import DeferredSignals
from tfbridge.errors import BatchError


class Schedule(NamedTuple):
    """What a call is to train."""

    epochs: int | None
    until_step: int | None
    steps_per_epoch: int | None
    steps_per_call: int
    accumulate: int
    class_weights: ClassWeights | None
    validation: Evaluation | None


class Run:
    def __init__(
        self,
        runner: Callable[[], StepRunner],
        state: LoopState,
        journal: Journal,
        place: Place,
        schedule: Schedule,
        listeners: Sequence[Listener],
    ) -> None:
        self._runner, self._state, self._journal = runner, state, journal
        self.place, self._schedule, self._listeners = place, schedule, list(listeners)
        self._signals = DeferredSignals()
        self._is_under_way = False
        # The sizes of the batches that have been read and not yet trained on.
        self._rows: collections.deque[int] = collections.deque()
        self._stops = overriding(listeners, "wants_to_stop")
        self._batch_begins = overriding(listeners, "on_batch_begin")
        # Whether it was left between two steps, so that its iterator can be read on.
        self.is_intact = True

    @property
    def was_interrupted(self) -> bool:
        return self._signals.has_interrupted

    def note_listeners(self) -> None:
        """Put the callbacks' state where a checkpoint finds it."""
        for state in overriding(self._listeners, "state") if self._is_under_way else ():
            self.place.call.callbacks = state()

    def results(self, on_close: Callable[[Run], None]) -> Generator[StepResult, None, None]:
        with contextlib.ExitStack() as stack:
            stack.enter_context(self._signals.installed())
            stack.callback(self._release)
            for listener in self._listeners:
                stack.callback(listener.close)
            stack.callback(on_close, self)
            try:
                yield from self._epochs()
            except KeyboardInterrupt:
                self._signals.has_interrupted = True
                raise
            except GeneratorExit:
                self._signals.has_interrupted |= raises_keyboard_interrupt(sys._getframe().f_back)
                raise

    def _release(self) -> None:
        self._is_under_way = False
        self._listeners, self._stops, self._batch_begins = [], [], []
        self._schedule = self._schedule._replace(validation=None)

    def tell(self, event: str, *args: object) -> None:
        for handler in overriding(self._listeners, event):
            handler(*args)

    def _epochs(self) -> Iterator[StepResult]:
        call, signals = self.place.call, self._signals
        if call.is_finished and self._is_over():
            if call.callbacks is not None:
                self.tell("on_passed_over", call.callbacks)
            return
        call.is_finished, signals.is_holding = False, True
        self.tell("on_train_begin", self._outline(), call.callbacks)
        self._is_under_way = True
        while not self._is_over():
            epoch = self.place.epoch
            number, batch = (
                call.first_epoch + call.epochs,
                epoch.batches if epoch.has_begun else None,
            )
            self.tell("on_epoch_begin", number, batch)
            epoch.has_begun = True
            yield from self._batches(epoch)
            if epoch.is_whole:
                self._end_epoch(epoch, number)
        self.tell("on_train_end", call.history[-1] if call.history else {})
        call.is_finished = True
        self.tell("after_train")

    def _outline(self) -> Outline:
        schedule, call = self._schedule, self.place.call
        validation = schedule.validation
        return Outline(
            None if schedule.epochs is None else call.first_epoch + self._epochs_in_all(),
            schedule.steps_per_epoch or self.place.cursor.source.length,
            None if validation is None else validation.steps or validation.source.length,
            self._steps_left(),
            self._journal.epochs + 1 - call.first_epoch - call.epochs,
        )

    def _epochs_in_all(self) -> int:
        return (self._schedule.epochs or 0) + self.place.call.inherited_epochs

    def _steps_left(self) -> int | None:
        last = self._schedule.until_step
        return None if last is None else max(last - self._state.steps, 0)

    def _is_over(self) -> bool:
        call = self.place.call
        if self.place.epoch.is_whole:
            return False
        has_all_epochs = self._schedule.epochs is not None and call.epochs >= self._epochs_in_all()
        return call.is_stopped or has_all_epochs or self._steps_left() == 0

    def _batches(self, epoch: Epoch) -> Iterator[StepResult]:
        cursor, signals, wanted = self.place.cursor, self._signals, self._schedule.steps_per_epoch
        batch_ends = overriding(self._listeners, "on_batch_end")
        pauses = overriding(self._listeners, "on_pause")
        while not epoch.is_whole:
            limits = [self._steps_left(), None if wanted is None else wanted - epoch.batches]
            limit = min((max(n, 0) for n in limits if n is not None), default=None)
            if limit != 0 and not cursor.is_open:
                self._start_pass()
            self._rows.clear()
            self.is_intact = False
            for results in self._train(self._read(limit)) if limit != 0 else ():
                self._count(epoch, results, batch_ends)
                self.is_intact, signals.is_holding = True, False
                yield from results
                signals.is_holding = True
                if signals.pending:
                    signals.deliver()
                for pause in pauses:
                    pause()
                if self.place.call.is_stopped:
                    break
                self.is_intact = False
            self.is_intact = True
            if cursor.is_open and cursor.is_at_the_end():
                self._end_pass(epoch)
            if self.place.call.is_stopped or (wanted is not None and epoch.batches >= wanted):
                epoch.is_whole = True
            elif self._steps_left() == 0:
                return

    def _start_pass(self) -> None:
        journal, call = self._journal, self.place.call
        self.place.cursor.start_pass(call.passes if journal.restarts_orders else journal.passes)
        call.passes += 1
        journal.passes += 1

    def _end_pass(self, epoch: Epoch) -> None:
        if not self.place.cursor.batch:
            raise BatchError(
                f"Epoch {self.place.call.epochs + 1} has no batch left: the data is empty, or is a "
                "generator that is spent. To go through it again, give a function that makes the "
                "generator."
            )
        self.place.cursor.end_pass()
        epoch.is_whole = self._schedule.steps_per_epoch is None

    def _read(self, limit: int | None) -> Iterator[Data]:
        weights, epoch, runner = self._schedule.class_weights, self.place.epoch, self._runner()
        for batch in self.place.cursor.read(limit):
            for begin in self._batch_begins:
                begin(epoch.batches + len(self._rows))
            self._rows.append(count_rows(runner, batch))
            yield batch if weights is None else weights.applied_to(batch)

    def _train(self, batches: Iterator[Data]) -> Iterable[list[StepResult]]:
        if self._schedule.accumulate > 1:
            return self._accumulating(batches)
        return train_in_groups(self._runner, batches, self._schedule.steps_per_call)

    def _accumulating(self, batches: Iterator[Data]) -> Iterator[list[StepResult]]:
        while True:
            runner = self._runner()
            group = itertools.islice(batches, self._schedule.accumulate)
            calls = [copied(runner.as_arrays(runner.arguments_of(batch))) for batch in group]
            if not calls:
                return
            yield runner.train_accumulated(calls, list(self._rows))

    def _count(
        self, epoch: Epoch, results: Sequence[StepResult], batch_ends: Sequence[Callable[..., None]]
    ) -> None:
        place, first = self.place, epoch.batches
        for result in results:
            result._epoch, rows = self._journal.epochs + 1, self._rows.popleft()
            place.cursor.advance()
            if not result.skipped:
                epoch.totals.add(result, rows)
        epoch.batches += len(results)
        place.call.batches += len(results)
        for tell in batch_ends:
            for batch, result in enumerate(results, first):
                tell(batch, result)
        for wants_to_stop in self._stops:
            place.call.is_stopped |= wants_to_stop()

    def _end_epoch(self, epoch: Epoch, number: int) -> None:
        call, journal, validation = self.place.call, self._journal, self._schedule.validation
        entry = {key: value for key, value in epoch.totals.values().items() if key != "epoch"}
        if validation is not None:
            # Validation changes nothing, so Ctrl-C need not wait for it.
            self._signals.is_holding = False
            self._signals.deliver()
            self.tell("on_test_begin")
            values = validation.run(self._runner(), self._listeners)
            self._signals.is_holding = True
            self.tell("on_test_end", values)
            entry.update((f"val_{key}", value) for key, value in values.items())
        self.tell("on_epoch_end", number, entry)
        call.epochs += 1
        journal.epochs += 1
        call.history.append({"epoch": journal.epochs, **_as_python(entry)})
        journal.history.append(dict(call.history[-1]))
        self.place.epoch = Epoch(self._runner().new_totals(True))
        for wants_to_stop in self._stops:
            call.is_stopped |= wants_to_stop()
        self.tell("after_epoch", self._is_over())
        if not self._is_over():
            self._signals.deliver()


def _as_python(entry: dict[str, Data]) -> dict[str, Data]:
    """Callbacks add NumPy's numbers and eager tensors to the logs."""
    arrays = {k: v.numpy() if hasattr(v, "numpy") else v for k, v in entry.items() if k != "epoch"}
    return {k: v.item() if getattr(v, "shape", None) == () else v for k, v in arrays.items()}
