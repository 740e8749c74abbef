"""Brings a script that is run again back to where its checkpoint was saved.

The script's earlier calls of `train` are passed over, and the code between them runs again. The
checkpoint is restored at the call that saved it, and so replaces whatever that code has changed.
"""

from __future__ import annotations

import collections
import contextlib
import itertools
import math
import time
from typing import Callable, Iterator

from tfbridge._base.random_state import set_random_state
from tfbridge._base.types import Data
from tfbridge._base.user_code import warn
from tfbridge._checkpoints import own_format
from tfbridge._checkpoints.tracker import Tracker
from tfbridge._steps.events import State
from tfbridge._steps.loop_state import LoopState
from tfbridge._steps.runner import StepRunner
from tfbridge._training.cursor import Cursor
from tfbridge._training.journal import Call, Epoch, Journal, Place, upgraded
from tfbridge._training.parts import Parts
from tfbridge._training.sources import Source
from tfbridge.errors import ConfigurationError, TfBridgeError, TfBridgeWarning

# Python's data is read again for this long at most, so that it comes in its old order.
SECONDS_OF_REPLAY = 10.0


@contextlib.contextmanager
def reading_position(path: str) -> Iterator[None]:
    try:
        yield
    except TfBridgeError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise ConfigurationError(
            f"The position in {path} is not one of loop.train ({type(error).__name__}: {error}). "
            "Restore the file yourself, and train without resume= into another folder."
        ) from error


def warn_of_another_call(call: Call, rate: float | None, parts: Parts, path: str) -> None:
    """A new loop counts its calls from 1, so a later phase on one can pass for an earlier phase."""
    differences = []
    if rate and call.start_rate and not math.isclose(rate, call.start_rate, rel_tol=1e-5):
        differences.append(f"a learning rate of {call.start_rate:g} and not {rate:g}")
    if call.start_trainable and call.start_trainable != parts.count_trainable():
        differences.append(f"{call.start_trainable} trainable weights")
    if differences:
        warn(
            f"This call of loop.train resumes from {path}, with its rate and its finished epochs. "
            f"But the call that saved it began with {' and '.join(differences)}. If this is a new "
            "phase or a new experiment, give it another folder.",
            TfBridgeWarning,
        )


class Resumption:
    """The way back to one checkpoint."""

    def __init__(
        self,
        tracker: Tracker,
        state: LoopState,
        journal: Journal,
        files: list[str],
        is_restored: bool = False,
    ) -> None:
        """The last of `files` is that checkpoint. An earlier one may hold a call's last state."""
        self._tracker, self._state, self._journal = tracker, state, journal
        self._files, self.path, self._is_restored = files, files[-1], is_restored
        self.has_later_weights = is_restored
        self._has_warned = False
        self._evaluations = 0  # Since the latest call that was passed over.
        self._deadline = time.monotonic() + SECONDS_OF_REPLAY
        with reading_position(self.path):
            position = state.position if is_restored else own_format.position_in(self.path)
            self.number: int | None = int(position["call"]) if position else None
            self.is_finished = bool(
                position and self._calls(position)[position["call"]].is_finished
            )
        self._records: dict[int, Call] | None = None

    @staticmethod
    def _calls(position: State) -> dict[int, Call]:
        return {fields["number"]: Call(**fields) for fields in upgraded(position)["calls"]}

    def _build(self, runner: StepRunner, source: Source) -> None:
        """A model that has not been called yet has no variables to restore."""
        if not self._tracker.is_built():
            for batch in source.peek(0):
                with contextlib.suppress(TfBridgeError):  # `restore` says what is missing.
                    runner.run(False, runner.arguments_of(batch), {})

    def pass_over(
        self, number: int, runner: StepRunner, source: Source, set_rate: Callable[[float], None]
    ) -> Call:
        """Leave the loop and the data as the earlier call did, as far as that is still known."""
        self._build(runner, source)
        own = self._file_at_the_end_of(number)
        history = list(self._journal.history)
        if own is not None:
            self._tracker.restore(own)
            self.has_later_weights = False
        elif not self.has_later_weights:
            self._tracker.restore_weights(self.path)
            self.has_later_weights = True
        if own is None and not self._has_warned:
            self._has_warned = True
            warn(
                f"The checkpoint was saved during call {self.number} of loop.train, so the calls "
                "before that one train nothing. Between them, loop.evaluate gives what it gave "
                "before, but other code sees that checkpoint's weights. If that matters, train "
                "with keep=None, or give each phase a folder of its own.",
                TfBridgeWarning,
            )
        self._is_restored, self._evaluations = False, 0
        with reading_position(self.path):
            if self._records is None:
                with own_format.opened(self.path) as contents:
                    self._records = self._calls(contents.position or {})
            call = self._records.get(number) or Call(number)
            self._journal.history[:] = [*history, *map(dict, call.history)]
            if call.end is not None:
                self._state.steps = int(call.end["steps"])
                self._journal.epochs = int(call.end["epochs"])
                self._journal.passes = int(call.end["passes"])
                if call.end["rate"] is not None:
                    set_rate(call.end["rate"])
        if source.is_iterator:
            collections.deque(itertools.islice(source.open(0, 0), call.batches), maxlen=0)
        else:
            source.pass_over(call.passes, call.inherited_batches, self._deadline)
        with reading_position(self.path):
            set_random_state((call.end or {}).get("random"))
        return call

    def next_evaluation(self, call: Call | None) -> dict[str, Data] | None:
        """What the script's next `evaluate` after this call gave in the earlier run, if known."""
        index, self._evaluations = self._evaluations, self._evaluations + 1
        return dict(call.evaluations[index]) if call and index < len(call.evaluations) else None

    def _file_at_the_end_of(self, number: int) -> str | None:
        for path in reversed(self._files[:-1]):
            with contextlib.suppress(TfBridgeError), reading_position(path):
                position = own_format.position_in(path)
                if position["call"] <= number:
                    is_end = (
                        position["call"] == number and self._calls(position)[number].is_finished
                    )
                    return path if is_end else None
        return None

    def restore(self, runner: StepRunner, source: Source) -> None:
        if not self._is_restored:
            self._build(runner, source)
            self._tracker.restore(self.path)
        if self._state.position:
            with reading_position(self.path):
                position = upgraded(self._state.position)
                self._journal.adopt_counts(position)
                self._journal.needed.update(position["needed"])
                self._journal.restarts_orders = bool(position["restarts_orders"])

    def place(self, number: int, runner: StepRunner, source: Source) -> Place:
        """After `restore`, the place of the call that saved the checkpoint, now call `number`."""
        with reading_position(self.path):
            position = upgraded(self._state.position or {})
            calls = self._calls(position)
            call = calls.pop(position["call"])
            call.number, call.evaluations = number, []
            self._journal.calls.update((n, old) for n, old in calls.items() if n < number)
            cursor, stored = Cursor(source), position["cursor"]
            if position["data"] == source.layout and call.passes:
                deadline = time.monotonic() + SECONDS_OF_REPLAY
                earlier = call.passes - 1, call.inherited_batches, deadline
                cursor.go_back_to(stored, call.batches, earlier)
            elif stored["is_open"] and stored["batch"] and not call.is_finished:
                raise ConfigurationError(
                    f"The checkpoint stopped in the middle of {position['data']}, and this data is "
                    f"{source.layout}. Give the same data, or restore the checkpoint yourself and "
                    "train with another folder."
                )
            fields = position["epoch_so_far"]
            epoch = Epoch(**{**fields, "totals": runner.new_totals(True, fields["totals"])})
            set_random_state(position["random"])
        return Place(call, cursor, epoch)
