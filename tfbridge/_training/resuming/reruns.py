"""Recognizes a cell that was interrupted and is run again on the same loop, and takes it up."""

from __future__ import annotations

import math
import time
import weakref
from typing import Callable, Generator, NamedTuple

from tfbridge._base.types import AnyOptimizer
from tfbridge._steps.result import StepResult
from tfbridge._tracing.executor import Executor
from tfbridge._training.cursor import Cursor, checksum
from tfbridge._training.journal import Journal, Place
from tfbridge._training.parts import Parts
from tfbridge._training.resuming.interruptions import Moment
from tfbridge._training.resuming.resumption import SECONDS_OF_REPLAY
from tfbridge._training.run import Run
from tfbridge._training.sources import Source

_Results = Generator[StepResult, None, None]


class Rerun(NamedTuple):
    number: int  # Of the call that is being made again.
    # Whether the loop is just as that call left it, so that no checkpoint is needed.
    is_exact: bool
    is_in_a_notebook: bool


class Reruns:
    def __init__(self, executor: Executor, journal: Journal, parts: Callable[[], Parts]) -> None:
        self._executor, self._journal, self._parts = executor, journal, parts
        # When each call that has a folder was made. Only those are ever taken up.
        self.moments: dict[int, Moment] = {}
        # Of the latest call: its results, its optimizer, and the weights that it left.
        self._results: Callable[[], _Results | None] = lambda: None
        self._optimizer: AnyOptimizer = None
        self._weights: tuple[int, int] | None = None

    def note_start(self, results: _Results) -> None:
        self._results = weakref.ref(results)
        self._optimizer, self._weights = self._parts().optimizer, None

    def note_unfinished(self) -> None:
        self._weights = self._model_mark()

    def release(self) -> None:
        self._optimizer = None

    def recognize(self, run: Run, signature: str, source: Source) -> Rerun | None:
        """If `run` was interrupted, is the call that is being made one of its cell's, made again?

        It may as well be the next phase, which the user has gone on to. So where anything has
        changed in between, it must also come from the same line.
        """
        latest, now = run.place.call, Moment.now()
        then = self.moments.get(latest.number)
        if then is None or now.is_same_cell(then):
            return None
        if not (run.was_interrupted or (not latest.is_finished and now.has_failed_since(then))):
            return None
        alike = [
            number
            for number, moment in self.moments.items()
            if moment.cell == then.cell and self._journal.calls[number].signature == signature
            if moment.site == now.site or number == latest.number
        ]
        if not alike:
            return None
        results = self._results()
        if results is not None:
            results.close()
        if alike[0] != latest.number:
            return Rerun(alike[0], is_exact=False, is_in_a_notebook=now.cell is not None)
        if not _has_same_data(run.place.cursor, source):
            return None
        is_same_line = then.site == now.site
        if not self._finds_model_as_it_was_left():
            return Rerun(alike[0], False, now.cell is not None) if is_same_line else None
        has_own_rate = self._has_new_rate(run.place)
        if has_own_rate and not (is_same_line and now.cell is not None):
            return None
        return Rerun(alike[0], is_exact=True, is_in_a_notebook=now.cell is not None)

    def _finds_model_as_it_was_left(self) -> bool:
        is_same_optimizer = self._optimizer is self._parts().optimizer
        return is_same_optimizer and self._weights in (None, self._model_mark())

    def _model_mark(self) -> tuple[int, int]:
        parts = self._parts()
        return parts.count_trainable(), parts.weights_checksum(self._executor)

    def taken_up(self, run: Run, source: Source) -> Place:
        """The interrupted call's place, with nothing lost and nothing trained twice."""
        place, call = run.place, run.place.call
        is_same = place.cursor.source.is_same_as(source)
        if not (is_same and (run.is_intact or source.is_iterator)):
            stored, place.cursor = place.cursor.state(), Cursor(source)
            if call.passes:
                passes = 0 if is_same else call.passes - 1
                earlier = passes, call.inherited_batches, time.monotonic() + SECONDS_OF_REPLAY
                place.cursor.go_back_to(stored, call.batches, earlier)
        left = (call.end or {}).get("rate")
        if left is not None and not self._has_new_rate(place):
            self._parts().set_rate(left)
        return place

    def _has_new_rate(self, place: Place) -> bool:
        """False too if the cell has only set or scaled it as it did before the call began."""
        call, earlier = place.call, self._journal.calls.get(place.call.number - 1)
        rate, left = self._parts().get_rate(), (call.end or {}).get("rate")
        if rate is None or left is None or call.start_rate is None:
            return False
        before = (earlier.end or {}).get("rate") if earlier else None
        known = [left, call.start_rate, *([left * call.start_rate / before] if before else [])]
        return not any(math.isclose(rate, value, rel_tol=1e-5) for value in known)


def _has_same_data(cursor: Cursor, source: Source) -> bool:
    if cursor.source.is_same_as(source) or cursor.first_checksum is None:
        return True
    # A new stream may come in another order. Taking it up then gives a warning.
    return not source.is_indexed or checksum(source.peek(cursor.order)) == cursor.first_checksum
