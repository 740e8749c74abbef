"""Compares the script's variables with the recorded ones, and then gives them those values."""

from __future__ import annotations

import collections
import dataclasses
from typing import Callable, Iterator, Mapping, Sequence

import numpy as np

from tfbridge._base.pairing import listing
from tfbridge._base.types import Array, Session, Variable
from tfbridge._verify import arrays
from tfbridge._verify.findings import START, Finding
from tfbridge._verify.links import update
from tfbridge._verify.links.start import Difference, compare_start
from tfbridge._verify.measurements import StepReport
from tfbridge._verify.partners import Partners
from tfbridge._verify.probes.probe import Probe
from tfbridge._verify.probes.variables import Tracked, read, write
from tfbridge._verify.slots import Slots
from tfbridge._verify.trace import STEP, Change, Trace
from tfbridge.errors import ComparisonError, PairingError

RESUMED = (
    "The script did not start afresh: it resumed from a checkpoint that the recorded run, or an "
    "earlier run of verify, had saved ({name} starts from its value after step {step}). "
    "Remove that checkpoint and verify again. Since verify may run a script more than once, it is "
    "best to have it save to a new temporary folder each time."
)
_ELEMENTS_IN_ONE_WRITE = 1 << 23


class States:
    def __init__(
        self,
        probe: Probe,
        recorded: Trace,
        get: Callable[[str], Array],
        names: Mapping[str, str],
        rtol: float,
    ) -> None:
        self._probe, self._recorded, self._get, self._rtol = probe, recorded, get, rtol
        self._state = update.RecordedState(recorded.events, get)
        self._slots = Slots(probe.trace.variables, probe.training_graphs)
        # Each recorded variable's changes, with the place of the event that has them.
        self._histories: dict[int, list[tuple[int, Change]]] = collections.defaultdict(list)
        for place, event in enumerate(recorded.events):
            for change in event.changes:
                self._histories[change.variable].append((place, change))
        kinds = [event.kind for event in recorded.events]
        self._first_step = kinds.index(STEP) if STEP in kinds else len(kinds)
        counters = [number for number in self._histories if self._counts_steps(number)]
        self.partners = Partners(recorded.variables, probe.trace.variables, names, counters)
        self._found: dict[int, tuple[str, Finding]] = {}
        # The recorded variables whose start was compared by its distribution alone.
        self.drawn: set[int] = set()
        self._started: set[Tracked] = set()
        self._unsettled: set[Tracked] = set()

    @property
    def position(self) -> int:
        return self._state.position

    def recorded_number(self, tracked: Tracked) -> int | None:
        is_known = tracked in self._slots
        return self.partners.recorded_of.get(self._slots.number(tracked)) if is_known else None

    def _counts_steps(self, number: int) -> bool:
        variable, history = self._recorded.variables[number], self._histories[number]
        if variable.shape or variable.is_weight:
            return False
        values = [float(self._get(change.array)) for _, change in history[:4]]
        return set(np.diff(values)) <= {1.0, 2.0} and values[0] == 0

    def _paired(self, tracked: Sequence[Tracked]) -> dict[Tracked, int]:
        numbers = {each: self.recorded_number(each) for each in tracked}
        return {each: number for each, number in numbers.items() if number is not None}

    def align(
        self,
        session: Session,
        place: int,
        report: StepReport | None,
        is_strict: bool,
        only_starts: bool,
    ) -> None:
        """Compare with the state at this event, which the step of `report` led to.

        With `is_strict` every weight needs a partner. With `only_starts` a variable is set once.
        """
        state, probe = self._state, self._probe
        state.advance_through(place)
        present = probe.variables.with_values(session)
        self.partners.pair(state.values, list(map(self._slots.number, present)), is_strict)
        paired = {t: n for t, n in self._paired(present).items() if n in state.values}
        own_names: dict[int, str] = {}
        writes: list[tuple[Variable, Array]] = []
        waiting = 0
        for tracked, own in read(session, list(paired)):
            number = paired[tracked]
            recorded = state.values[number].reshape(own.shape)
            is_fresh = probe.starts.take_freshness(tracked, session)
            is_no_update = report is None or (is_fresh and number in state.drawn)
            moved = update.measure(recorded, own, *state.take_move(number, is_no_update))
            is_equal = np.array_equal(recorded, own)
            if not is_fresh and report is not None:
                if number not in report.updates or moved.gap() > report.updates[number].gap():
                    if number in report.updates and not moved.move:
                        report.changed_by_evaluation.add(number)
                    report.updates[number] = moved
            elif not is_equal:
                self._compare_start(number, recorded, own, number in state.drawn)
                own_names[number] = arrays.digest(own) if number in state.drawn else ""
            if not is_equal and (report is None or not only_starts or tracked not in self._started):
                writes.append((tracked.get(), recorded))
                waiting += tracked.size
            if waiting > _ELEMENTS_IN_ONE_WRITE:
                write(session, writes)
                writes, waiting = [], 0
        write(session, writes)
        self._started.update(paired)
        self._compare_copies(own_names)

    def start_early(self, session: Session) -> None:
        """A prediction before the first step may become a target, so it needs the drawn weights.

        The others stay: this call may only build the model, whose weights are loaded afterwards.
        """
        waiting = self._probe.variables.of_graph(session and session.graph)
        if self._unsettled.issuperset(waiting):
            return
        present = self._probe.variables.with_values(session)
        self.partners.pair(
            self._known_at_the_start(), list(map(self._slots.number, present)), False
        )
        self._start(session, [each for each in present if each not in self._unsettled], False)
        self._unsettled.update(self._paired(present), (e for e in present if not e.is_weight))

    def start_late(self, tracked: Tracked) -> None:
        self.partners.pair_next(self._known_at_the_start(), self._slots.number(tracked))
        self._start(None, [tracked], self._probe.is_step_open)

    def _known_at_the_start(self) -> list[int]:
        last = max(self._first_step, self._state.position - 1)
        return [number for number, history in self._histories.items() if history[0][0] <= last]

    def _start(self, session: Session, tracked: Sequence[Tracked], is_final: bool) -> None:
        last = max(self._first_step, self._state.position - 1)
        paired = self._paired([each for each in tracked if each not in self._started])
        for each, number in paired.items():
            changes = [change for place, change in self._histories[number] if place <= last]
            if len(changes) == 1 and (changes[0].is_drawn or is_final):
                ((_, own),) = read(session, [each])
                recorded = self._get(changes[0].array).reshape(own.shape)
                self._compare_start(number, recorded, own, changes[0].is_drawn)
                write(session, [(each.get(), recorded)])
                if is_final:
                    self._probe.starts.take_freshness(each, session)

    def _compare_start(self, number: int, recorded: Array, own: Array, was_drawn: bool) -> None:
        self._refuse_a_resumed_run(number, own)
        is_drawn = self._probe.starts.is_drawn(own)
        found = compare_start(recorded, was_drawn, own, is_drawn, self._rtol)
        if was_drawn:
            self.drawn.add(number)
        if not self._probe.steps:  # The script has set it anew since an earlier look.
            self._found.pop(number, None)
        if found is not None:
            self._note_start(number, found)

    def _note_start(self, number: int, found: Difference) -> None:
        name = self._recorded.variables[number].name
        finding = Finding(START, self._probe.steps + 1, name, found.gap, found.detail)
        self._found.setdefault(number, (found.kind, finding))

    def findings(self) -> Iterator[Finding]:
        """One for each kind of difference in the starts."""
        for kind in dict.fromkeys(kind for kind, _ in self._found.values()):
            first, *others = (finding for own, finding in self._found.values() if own == kind)
            more = f" Likewise: {listing([each.name for each in others], 6)}." if others else ""
            yield dataclasses.replace(first, detail=first.detail + more)

    def _compare_copies(self, own_names: Mapping[int, str]) -> None:
        """An average or a target network starts as a copy, which its distribution does not show."""
        firsts: dict[str, int] = {}
        for number in (number for number, name in own_names.items() if name):
            first = firsts.setdefault(self._state.names[number], number)
            if own_names[first] != own_names[number]:
                name = self._recorded.variables[first].name
                detail = f"It starts as a copy of {name} in the recording, and not here."
                self._note_start(number, Difference("copied", 1.0, detail))

    def _refuse_a_resumed_run(self, number: int, own: Array) -> None:
        if self._probe.steps or own.dtype.kind != "f" or not own.any():
            return
        variable, events = self._recorded.variables[number], self._recorded.events
        later = [
            (p, c) for p, c in self._histories[number] if p > self._first_step and not c.blocks
        ]
        if not variable.is_trainable or own.size > _ELEMENTS_IN_ONE_WRITE or not later:
            return
        first = self._get(self._histories[number][0][1].array)
        if arrays.gap(first, own) <= self._rtol:
            return
        # A value that is drawn anew is far from all the recorded ones, so the last one tells.
        last = self._get(later[-1][1].array)
        if arrays.distance(last, own) > 1.5 * arrays.distance(first, last):
            return
        for place, change in later:
            value = self._get(change.array)
            if arrays.distance(value, own) <= 1e-3 * arrays.distance(value, first):
                step = sum(event.kind == STEP for event in events[:place])
                raise ComparisonError(RESUMED.format(name=variable.name, step=step))

    def unpaired(self, updates: int) -> list[str]:
        """The recorded variables that have no partner. It raises if a step needed one of them."""
        taken, events = set(self.partners.recorded_of.values()), self._recorded.events
        left = [
            number
            for number, history in self._histories.items()
            if number not in taken and events[history[0][0]].updates < max(updates, 1)
        ]
        variables = self._recorded.variables
        needed = [
            f"{variables[number].name} {list(variables[number].shape)}"
            for number in left
            if variables[number].is_weight
            and any(events[place].kind == STEP for place, _ in self._histories[number])
        ]
        if needed:
            raise PairingError(
                f"Variables are left unpaired: the script has none for {listing(needed)}. Both "
                "must have the same variables, of the same shapes."
            )
        is_drawn = any(self._histories[number][-1][1].is_drawn for number in left)
        if self.partners.doubt is not None and is_drawn:  # Nothing could agree without them.
            raise self.partners.doubt
        return [variables[number].name for number in left if not self._counts_steps(number)]
