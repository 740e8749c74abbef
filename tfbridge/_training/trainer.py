"""Decides where a call of `loop.train` starts: afresh, where the last stopped, or resumed."""

from __future__ import annotations

import functools
import os
import sys
from typing import Callable, Iterator, NamedTuple, Sequence

from tfbridge._base import nest
from tfbridge._base.random_state import random_state
from tfbridge._base.types import Data
from tfbridge._base.user_code import warn
from tfbridge._checkpoints.folder import CheckpointFolder, location
from tfbridge._checkpoints.tracker import Tracker
from tfbridge._steps.events import Listener, overriding
from tfbridge._steps.loop_state import LoopState
from tfbridge._steps.result import StepResult
from tfbridge._steps.runner import StepRunner
from tfbridge._tracing.executor import Executor
from tfbridge._training.cursor import Cursor, checksum
from tfbridge._training.journal import Call, Epoch, Journal, Place
from tfbridge._training.listeners import Saves
from tfbridge._training.parts import Parts
from tfbridge._training.resuming.interruptions import Moment
from tfbridge._training.resuming.reruns import Reruns
from tfbridge._training.resuming.resumption import (
    Resumption,
    reading_position,
    warn_of_another_call,
)
from tfbridge._training.resuming.unsaved import UnsavedState
from tfbridge._training.run import Run, Schedule
from tfbridge._training.sources import Source
from tfbridge.errors import TfBridgeWarning

# Of the calls before the latest, callbacks' state is kept only up to this size.
_MOST_BYTES_KEPT = 1 << 20
_CALLS_WITH_RANDOM_STATE = 5
_MOST_EVALUATIONS_KEPT = 16


class Saving(NamedTuple):
    folder: str
    every: int | None
    keep: int | None
    on_sigterm: bool


class Trainer:
    def __init__(
        self, executor: Executor, state: LoopState, tracker: Tracker, parts: Callable[[], Parts]
    ) -> None:
        self._executor, self._state, self._tracker, self._parts = executor, state, tracker, parts
        self.journal = Journal()
        self._number = 0  # Of the latest call.
        self._folders: dict[str, CheckpointFolder] = {}
        self._resumption: Resumption | None = None
        self._restored_path: str | None = None
        # The latest run, and those that are under way by the id of their place.
        self._run: Run | None = None
        self._runs: dict[int, Run] = {}
        self._reruns = Reruns(executor, self.journal, parts)

    def release(self) -> None:
        self._reruns.release()
        self._run = self._resumption = self.journal.place = None
        self._runs.clear()

    @property
    def is_replaying(self) -> bool:
        """Whether the script has yet to get back to the call that saved its checkpoint."""
        return self._resumption is not None

    @property
    def has_later_weights(self) -> bool:
        """Whether it is on that way, with weights that are not those which it had here before."""
        return self._resumption is not None and self._resumption.has_later_weights

    def evaluated(self, evaluate: Callable[[], dict[str, Data]]) -> dict[str, Data]:
        """The script may decide by an evaluation between calls, so a replay gets the old values."""
        call = self.journal.calls.get(self._number)
        if self._resumption is not None:
            stored = self._resumption.next_evaluation(call)
            return stored if stored is not None and self.has_later_weights else evaluate()
        values = evaluate()
        is_between_calls = call is not None and not self._runs and self._reruns.moments
        if call and is_between_calls and len(call.evaluations) < _MOST_EVALUATIONS_KEPT:
            call.evaluations.append(dict(values))
        return values

    def note_position(self) -> None:
        """Bring what a checkpoint will hold up to date."""
        if self._run is not None:
            self._describe(self._run)

    def _describe(self, run: Run) -> None:
        run.tell("before_save")
        run.note_listeners()
        if not run.place.call.is_finished or run.place.call.end is None:
            self._note_end(run.place.call)
        self._state.position = self.journal.position(run.place)

    def note_restore(self, path: str) -> None:
        """The user has restored a checkpoint, and the history goes back with it."""
        self._run = self.journal.place = None
        self._restored_path, position = path, self._state.position
        self.journal.needed.add(os.path.basename(path))
        if position and "history" in position:
            with reading_position(path):
                self.journal.adopt_counts(position)

    def train(
        self,
        runner: Callable[[], StepRunner],
        source: Source,
        schedule: Schedule,
        listeners: Sequence[Listener],
        saving: Saving | None,
        resume: bool,
    ) -> Iterator[StepResult]:
        counts = schedule.epochs, schedule.until_step, schedule.steps_per_epoch, schedule.accumulate
        signature = repr((runner().name, source.layout, counts, saving and location(saving.folder)))
        place = self._interrupted_place(signature, source, saving) if saving else None
        if place is None:
            place = self._find_place(
                runner(), source, schedule, listeners, saving, resume, signature
            )
        self._number += 1
        if saving is not None:
            self._reruns.moments[self._number] = Moment.now()
        if place is None:
            return Results(iter(()))
        place.call.signature = signature
        self.journal.calls[self._number], self.journal.place = place.call, place
        self._restored_path = None
        if saving is not None:
            validation = schedule.validation and schedule.validation.source
            unsaved = UnsavedState(runner, self._tracker, place.call, source, validation)
            folder = self._folders[location(saving.folder)]
            save = functools.partial(self._save, folder, saving.keep, place)
            # It comes first, so that a folder in use is refused before anything is written.
            listeners = [
                Saves(folder, save, self._state, saving.every, saving.on_sigterm),
                *listeners,
                unsaved,
            ]
        self._run = Run(runner, self._state, self.journal, place, schedule, listeners)
        self._runs[id(place)] = self._run
        generator = self._run.results(self._close)
        self._reruns.note_start(generator)
        return Results(generator)

    def _find_place(
        self,
        runner: StepRunner,
        source: Source,
        schedule: Schedule,
        listeners: Sequence[Listener],
        saving: Saving | None,
        resume: bool,
        signature: str,
    ) -> Place | None:
        """None if an earlier run of the script has made this call, and gone on to a later one."""
        number, parts = self._number + 1, (self._tracker, self._state, self.journal)
        folder = None if saving is None else self._new_folder(saving.folder)
        files = folder.files() if folder else []
        if files:
            self._resumption = Resumption(*parts, files)
        elif resume and self._restored_path and self._resumption is None:
            self._resumption = Resumption(*parts, [self._restored_path], is_restored=True)
        resumption, place = self._resumption, None
        if resumption is not None and (resumption.number or 0) > number:
            call = self.journal.calls[number] = resumption.pass_over(
                number, runner, source, self._parts().set_rate
            )
            call.signature, self._run = signature, None
            self.journal.place = None
            for tell in overriding(listeners, "on_passed_over") if call.callbacks else ():
                tell(call.callbacks)
        elif resumption is not None:
            rate = self._parts().get_rate()
            resumption.restore(runner, source)
            self.journal.place = None
            is_taken_up = not (files or resumption.is_finished or resumption.number is None)
            if resumption.number == number or is_taken_up:
                place = resumption.place(number, runner, source)
                if files:
                    warn_of_another_call(place.call, rate, self._parts(), resumption.path)
            self._resumption = None
        # Only now: a call that has failed to resume must try again when it is made again.
        if folder is not None:
            self._folders[folder.path] = folder
        if self._resumption is not None:
            return None
        return place or self._new_place(Call(number), runner, source, schedule, saving)

    def _new_folder(self, path: str) -> CheckpointFolder | None:
        is_new = location(path) not in self._folders
        return CheckpointFolder(path, self._state.is_chief) if is_new else None

    def _new_place(
        self,
        call: Call,
        runner: StepRunner,
        source: Source,
        schedule: Schedule,
        saving: Saving | None,
    ) -> Place:
        place = Place(call, Cursor(source), Epoch(runner.new_totals(True)))
        call.has_until_step = schedule.until_step is not None
        if saving is not None:
            parts = self._parts()
            call.start_rate, call.start_trainable = parts.get_rate(), parts.count_trainable()
        last = self.journal.place
        if last is None:
            return place
        size = sum(getattr(value, "nbytes", 0) for value in nest.leaves(last.call.callbacks))
        if size > _MOST_BYTES_KEPT:
            last.call.callbacks = None
        if last.cursor.source.is_same_as(source):
            last.cursor.catch_up()
        if call.has_until_step and last.call.has_until_step:
            call.first_epoch = last.call.first_epoch + last.call.epochs
        # A call with a limit on its steps takes up the data where the last such call stopped.
        has_limit = call.has_until_step or schedule.steps_per_epoch is not None
        may_go_on = has_limit and last.call.is_finished and last.cursor.is_open
        goes_on = may_go_on and not self.journal.restarts_orders and _take_up_pass(last, place)
        if goes_on and call.has_until_step and last.epoch.has_begun:
            place.epoch, call.inherited_epochs = last.epoch, 1
        return place

    def _interrupted_place(self, signature: str, source: Source, saving: Saving) -> Place | None:
        """If a cell that was interrupted is being run again, go back to where it was."""
        run = self._run
        rerun = None if run is None else self._reruns.recognize(run, signature, source)
        if run is None or rerun is None:
            return None
        number = rerun.number
        if rerun.is_exact:
            self._number -= 1
            return self._reruns.taken_up(run, source)
        # The cell has made earlier calls, or has changed the loop. It resumes as a script would.
        files = self._folders[location(saving.folder)].files()
        resumption = Resumption(self._tracker, self._state, self.journal, files) if files else None
        if resumption and (resumption.number or 0) >= number:
            self._resumption, self._number = resumption, number - 1
            self.journal.forget_history_from(number)
            if not rerun.is_in_a_notebook:
                warn(
                    "This call of loop.train is taken for one that Ctrl-C interrupted, made again, "
                    f"so it resumes from {resumption.path}. If it is a new phase, give it another "
                    "folder.",
                    TfBridgeWarning,
                )
        else:
            warn(
                "This call of loop.train was interrupted before its first checkpoint, and the "
                "weights or the optimizer have been replaced since. It starts over.",
                TfBridgeWarning,
            )
        return None

    def _close(self, run: Run) -> None:
        place = run.place
        self._runs.pop(id(place), None)
        if self._executor.closed or sys.is_finalizing():
            return
        self._note_end(place.call)
        may_be_run_again = place.call.number in self._reruns.moments and not place.call.is_finished
        if may_be_run_again or run.was_interrupted:
            run.note_listeners()
            self._reruns.note_unfinished()
        has_more = place.call.is_finished and place.cursor.is_open
        if not (may_be_run_again or has_more or place.cursor.has_to_catch_up):
            place.cursor.release()

    def _note_end(self, call: Call) -> None:
        rate = self._parts().get_rate() if self._reruns.moments else None
        journal = self.journal
        call.end = {
            "steps": self._state.steps,
            "epochs": journal.epochs,
            "passes": journal.passes,
            "rate": rate,
            "random": random_state() if self._reruns.moments else None,
        }
        # A script may make thousands of calls. The first ones and the latest keep this.
        old = self.journal.calls.get(call.number - _CALLS_WITH_RANDOM_STATE)
        if old is not None and old.end and old.number > _CALLS_WITH_RANDOM_STATE:
            old.end["random"] = None

    def _save(self, folder: CheckpointFolder, keep: int | None, place: Place) -> None:
        def write(path: str, serial: int) -> None:
            self._note_end(place.call)
            self._describe(self._runs[id(place)])
            self._state.position = {**(self._state.position or {}), "serial": serial}
            self._tracker.save(path)

        folder.save(self._state.steps, write, keep, self.journal.needed)


def _take_up_pass(last: Place, place: Place) -> bool:
    """Go on with the last call's pass, if this call has the same data or a new copy of it."""
    old, source = last.cursor, place.cursor.source
    if old.source.is_same_as(source):
        place.cursor = old
    elif old.source.layout == source.layout and (
        old.first_checksum and checksum(source.peek(old.order)) == old.first_checksum
    ):
        place.cursor.go_back_to(old.state(), old.batch)
        place.call.batches = old.batch
    else:
        return False
    last.call.passes -= 1
    place.call.passes += 1
    place.call.inherited_batches = old.batch
    return True


class Results(Iterator[StepResult]):
    """It warns if it is dropped unread, since nothing has been trained then."""

    def __init__(self, results: Iterator[StepResult]) -> None:
        self._results, self._is_read = results, False

    def __iter__(self) -> Iterator[StepResult]:
        self._is_read = True
        return self._results

    def __next__(self) -> StepResult:
        return next(iter(self))

    def __del__(self) -> None:
        if not self._is_read:
            warn(
                "loop.train trains as its results are read, and none was. Write "
                "`for result in loop.train(...):`.",
                TfBridgeWarning,
            )
