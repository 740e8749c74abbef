"""Recognizes a cell that was interrupted and is run again on the same loop, and takes it up."""

from __future__ import annotations

import math
import time
import weakref
from typing import Callable, Generator

from tfbridge._base.types import AnyOptimizer
from tfbridge._steps.result import StepResult
from tfbridge._tracing.executor import Executor
from tfbridge._training.cursor import Cursor
from tfbridge._training.journal import Journal, Place
from tfbridge._training.parts import Parts
from tfbridge._training.resuming.interruptions import Moment
from tfbridge._training.resuming.resumption import SECONDS_OF_REPLAY
from tfbridge._training.run import Run
from tfbridge._training.sources import Source

_Results = Generator[StepResult, None, None]


class Reruns:
    def __init__(self, executor: Executor, journal: Journal, parts: Callable[[], Parts]) -> None:
        self._executor, self._journal, self._parts = executor, journal, parts
        # When each call that has a folder was made. Only those are ever taken up.
        self.moments: dict[int, Moment] = {}
        # Of the latest call: its results, its optimizer, and the weights that it left.
        self._results: Callable[[], _Results | None] = lambda: None
        self._optimizer: AnyOptimizer = None
        self._weights: int | None = None

    def note_start(self, results: _Results) -> None:
        self._results = weakref.ref(results)
        self._optimizer, self._weights = self._parts().optimizer, None

    def note_unfinished(self) -> None:
        self._weights = self._parts().weights_checksum(self._executor)

    def release(self) -> None:
        self._optimizer = None

    def call_made_again(self, run: Run, signature: str) -> int | None:
        """If `run` was interrupted, the number of the first call of its cell that is like this."""
        now, then = Moment.now(), self.moments.get(run.place.call.number)
        if then is None or now.is_same_cell(then):
            return None
        has_failed = not run.place.call.is_finished and now.has_failed_since(then)
        if not (run.was_interrupted or has_failed):
            return None
        for number, moment in self.moments.items():
            call = self._journal.calls.get(number)
            if moment.cell == then.cell and call and call.signature == signature:
                results = self._results()
                if results is not None:
                    results.close()
                return number
        return None

    def finds_loop_as_it_was_left(self) -> bool:
        parts = self._parts()
        is_same_optimizer = self._optimizer is parts.optimizer
        return is_same_optimizer and self._weights in (None, parts.weights_checksum(self._executor))

    def taken_up(self, run: Run, source: Source) -> Place:
        """The interrupted call's place, with nothing lost and nothing trained twice."""
        place, call = run.place, run.place.call
        is_same = place.cursor.source.is_same_as(source)
        if not (is_same and (run.is_intact or source.is_iterator)):
            stored, place.cursor = place.cursor.state(), Cursor(source)
            if call.passes:
                passes, deadline = 0 if is_same else call.passes - 1, time.monotonic()
                place.cursor.go_back_to(stored, passes, call.batches, deadline + SECONDS_OF_REPLAY)
        self._undo_repeated_change_of_rate(place)
        return place

    def _undo_repeated_change_of_rate(self, place: Place) -> None:
        """The cell may have set or scaled the rate again, as it did before the call first began."""
        call, earlier = place.call, self._journal.calls.get(place.call.number - 1)
        rate, left = self._parts().get_rate(), (call.end or {}).get("rate")
        before = (earlier.end or {}).get("rate") if earlier else None
        if rate and left and call.start_rate:
            repeated = [call.start_rate, *([left * call.start_rate / before] if before else [])]
            if any(math.isclose(rate, value, rel_tol=1e-5) for value in repeated):
                self._parts().set_rate(left)
