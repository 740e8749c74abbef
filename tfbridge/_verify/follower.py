"""Runs beside a recording. It measures each link, and gives the next one the recorded inputs."""

from __future__ import annotations

import hashlib
import math
from typing import Mapping, NamedTuple, Sequence

import numpy as np

from tfbridge._base.pairing import listing
from tfbridge._base.types import Array, Session
from tfbridge._run.watching.observer import LabelledLoss
from tfbridge._verify import arrays
from tfbridge._verify.findings import DATA, STEPS, Finding
from tfbridge._verify.links.data import NEAR, InputPair, StepInputs, ranges_of
from tfbridge._verify.links.evaluation import Evaluations
from tfbridge._verify.links.forward import loss_gap, median_losses
from tfbridge._verify.links.gradients import compare_gradient
from tfbridge._verify.links.matching import Recorded
from tfbridge._verify.links.order import Batches
from tfbridge._verify.links.schedule import RateCheck
from tfbridge._verify.measurements import LossPair, StepReport
from tfbridge._verify.probes.events import Outputs
from tfbridge._verify.probes.gradients import OwnGradient
from tfbridge._verify.probes.inputs import Input
from tfbridge._verify.probes.probe import Probe
from tfbridge._verify.probes.rates import Rate
from tfbridge._verify.probes.variables import Tracked
from tfbridge._verify.states import States
from tfbridge._verify.trace import END, EVALUATION, STEP, Draw, RecordedGradient, Trace, TraceFile

_STEPS_AHEAD = 3


class Settings(NamedTuple):
    rtol: float
    names: Mapping[str, str]
    # Whether a batch that holds other samples is replaced by the recorded one.
    replays: bool = False
    # Whether it keeps its own gradients and weights after the start.
    runs_freely: bool = False
    # Whether its draws of one kind are taken to be the recorded ones in the opposite order.
    reverses_draws: bool = False


class Follower(Probe):
    compares = True

    def __init__(self, trace: Trace, file: TraceFile, settings: Settings) -> None:
        self.recorded = recorded = file.trace()
        trace.seed = recorded.seed
        super().__init__(trace, recorded.op_seeds)
        self.settings, self._get = settings, file.get
        self._steps = [(place, e) for place, e in enumerate(recorded.events) if e.kind == STEP]
        self._starting_at = {event.updates: index for index, (_, event) in enumerate(self._steps)}
        self._all_updates = sum(len(event.losses) for _, event in self._steps)
        self.states = States(self, recorded, file.get, settings.names, settings.rtol)
        self.batches = Batches()
        self.evaluations = Evaluations(file.get, self.batches, settings.replays, settings.rtol)
        self.reports: list[StepReport] = []
        self.rates: dict[Rate, RateCheck | None] = {}
        self.other_steps: Finding | None = None
        self.has_other_samples = self.has_refused_a_step = False
        # Of every batch that the script has made for itself.
        self.data_digest = hashlib.sha256()
        self._parameters = sum(np.prod(v.shape) for v in recorded.variables if v.is_trainable)
        self._ranges = ranges_of([event for _, event in self._steps], file.get)
        # By the step's index and the variable's number.
        self._gradients: dict[tuple[int, int | None], list[RecordedGradient]] = {}
        for index, (_, event) in enumerate(self._steps):
            for entry in event.gradients:
                self._gradients.setdefault((index, entry.variable), []).append(entry)
        self._medians = median_losses(recorded)
        self._index = 0  # Of the recorded step that the script's is, or begins with.
        self._inputs: StepInputs | None = None
        self._losses: list[LabelledLoss] = []
        self._draws: dict[str, Draw] = {}
        self._is_new_step, self.draws.reverses = True, settings.reverses_draws

    @property
    def compared_steps(self) -> int:
        return sum(e.updates + len(e.losses) <= self.updates for _, e in self._steps)

    def on_host_state(self, kind: str, state: Array) -> Array:
        name = self.recorded.host_states.get(kind)
        return state if name is None else self._get(name)

    def wants_a_step(self) -> bool:
        self.has_refused_a_step = self.updates >= self._all_updates or bool(self.other_steps)
        return not self.has_refused_a_step

    def on_step_begin(self) -> None:
        self._is_new_step = self.updates in self._starting_at
        if self._is_new_step:
            self._index = self._starting_at[self.updates]
            self.reports.append(StepReport(self._index + 1, self.settings.rtol))
            self._inputs, self._losses, self._draws = self._inputs_of(self._index), [], {}

    def _inputs_of(self, index: int) -> StepInputs:
        recorded = [(name, self._get(array)) for name, array in self._steps[index][1].inputs]
        return StepInputs(recorded, self.settings.replays, self.settings.rtol, self._ranges)

    def on_upcoming_inputs(self, inputs: Sequence[Input]) -> None:
        if self.updates in self._starting_at:
            self._inputs_of(self._starting_at[self.updates]).offer(inputs)

    def on_inputs(self, inputs: Sequence[Input]) -> None:
        assert self._inputs is not None
        for each in inputs:
            if arrays.is_numeric(each.array) and not each.is_setting:
                self.data_digest.update(arrays.digest(each.array).encode())
        self._inputs.offer(inputs)
        is_far = any(pair.gap > NEAR for pair in self._inputs.pairs.values())
        if (
            inputs
            and (is_far or self._inputs.unseen())
            and self.evaluations.matcher.is_recorded(inputs)
        ):
            self._note_other_steps("The script trains here on what the recording only evaluates.")

    def on_step_state(self, session: Session) -> None:
        if self._is_new_step:
            earlier = self.reports[-2] if self.reports[1:] else None
            self._align(session, self._steps[self._index][0], earlier, is_strict=True)

    def _align(
        self, session: Session, place: int, report: StepReport | None, is_strict: bool = False
    ) -> None:
        self.states.align(session, place, report, is_strict, self.settings.runs_freely)

    def on_late_variable(self, tracked: Tracked) -> None:
        self.states.start_late(tracked)

    def on_own_gradients(self, found: Sequence[OwnGradient]) -> Sequence[Array] | None:
        if self.settings.runs_freely:
            return None
        report, values = self.reports[-1], []
        for own in found:
            number, replacement = self.states.recorded_number(own.variable), None
            recorded, is_ahead = self._gradients_of(number)
            if number is not None and recorded:
                gap, ratio, replacement = compare_gradient(
                    recorded, self._get, own.values, own.rows, own.variable.shape
                )
                if is_ahead and gap > NEAR:
                    replacement = None
                elif number not in report.gradients or self._replaces(report, number, gap):
                    report.gradients[number] = gap, ratio
            if number is not None and replacement is None:
                report.not_replayed.add(number)
            values.append(own.values if replacement is None else replacement)
        return values

    def _replaces(self, report: StepReport, number: int, gap: float) -> bool:
        """Of several recorded gradients each must agree. Beside one, the script may log another."""
        has_several = len(self._gradients_of(number)[0]) > 1
        return (gap > report.gradients[number][0]) == has_several

    def _gradients_of(self, number: int | None) -> tuple[list[RecordedGradient], bool]:
        """Also whether they are of a later step, which the script may make as a part of this."""
        for ahead in range(_STEPS_AHEAD + 1):
            if (self._index + ahead, number) in self._gradients:
                return self._gradients[self._index + ahead, number], ahead > 0
        return [], False

    def note_rate(self, session: Session, rate: Rate) -> None:
        if rate not in self.rates:
            numbers = set(map(self.states.recorded_number, rate.variables))
            taken = [check.recorded for check in self.rates.values() if check]
            free = [log for log in self.recorded.rates if not any(log is each for each in taken)]
            log = next((log for log in free if numbers.intersection(log.variables)), None)
            self.rates[rate] = None
            if log is not None:
                name = f"the rate of {self.recorded.variables[log.variables[0]].name}"
                self.rates[rate] = RateCheck(log, name, self.settings.rtol)
        check = self.rates[rate]
        if check is not None:
            check.note_update(session, rate)

    def on_step_end(self, losses: Sequence[LabelledLoss]) -> None:
        self._losses += losses
        self._draws = _added(self._draws, self.draws.of_step())
        updates = self.updates + len(losses)
        if updates in self._starting_at or updates >= self._all_updates:
            self._close_report(updates)

    def prepare_step(self) -> None:
        self._expect_evaluations()
        if self.updates >= self._all_updates:
            self.draws.restart(self.updates, {})
            return
        # Until the script has made all the updates of a recorded step, it gets that one's draws.
        event = self._steps[self._starting_at.get(self.updates, self._index)][1]
        self.draws.restart(event.updates, event.draws)

    def _close_report(self, updates: int) -> None:
        assert self._inputs is not None
        report, own = self.reports[-1], [value for _, value in self._losses if value is not None]
        events = [event for _, event in self._steps[self._index :] if event.updates < updates]
        slope = max((entry.global_norm for e in events for entry in e.gradients), default=0.0)
        for number, event in enumerate(events, report.number):
            report.recorded_gradients.update(entry.variable for entry in event.gradients)
            report.recorded_draws = _added(report.recorded_draws, event.draws)
            for label, old in event.losses:
                if old is not None and own:
                    # Two optimizers of one step may come in either order.
                    gaps = [loss_gap(old, new, self._medians.get(label, 0), slope) for new in own]
                    new = own.pop(gaps.index(min(gaps)))
                    report.losses.append(LossPair(number, label, old, new, min(gaps)))
        report.own_draws, report.unseen_inputs = self._draws, self._inputs.unseen()
        pairs = list(self._inputs.pairs.values())
        report.has_inputs = bool(pairs)
        report.replayed = [
            f"{p.name} as {p.own.name}"
            for p in pairs
            if p.gap > NEAR and p.name != p.own.name and p.own.replacement is not None
        ]
        report.size = self._inputs.size * math.sqrt(self._parameters)
        self.batches.add(report.number, pairs)
        self.has_other_samples |= any(pair.gap > NEAR for pair in pairs)
        # What the script has computed from the model's own results carries their rounding.
        least = self.settings.rtol * (10 if self.evaluations.matcher.has_begun else 1)
        report.data = _worst(report.number, [pair for pair in pairs if pair.gap > least])
        report.data_in_use = _worst(report.number, self._inputs.left_different())
        trained = {*report.gradients, *report.not_replayed}
        if trained and report.recorded_gradients and not trained & report.recorded_gradients:
            names = [self.recorded.variables[number].name for number in sorted(trained)]
            self._note_other_steps(
                f"The script trains {listing(names, 3)} here, and the recording trains other "
                "variables. Check the order and the number of the optimizers' steps."
            )

    def _note_other_steps(self, detail: str) -> None:
        self.other_steps = self.other_steps or Finding(STEPS, self._index + 1, None, 1.0, detail)

    def _expect_evaluations(self) -> None:
        events = enumerate(self.recorded.events)
        here = [(p, e) for p, e in events if e.kind == EVALUATION and e.updates == self.updates]
        self.evaluations.go_on(self.compared_steps, here)

    def begin_evaluation(
        self, inputs: Sequence[Input], results: Sequence[str]
    ) -> tuple[list[Recorded], bool] | None:
        matches = self.evaluations.matcher.match(inputs, results)
        is_sure = bool(results) or any(not each.is_setting for each in inputs)
        return (matches, is_sure) if matches else None

    def on_evaluation_state(
        self, session: Session, evaluation: tuple[list[Recorded], bool] | None
    ) -> None:
        if self.is_step_open:
            return
        matches, is_sure = evaluation or ([], False)
        places = [each.place for each in matches if each.place >= self.states.position]
        if places and is_sure:
            self._align(session, places[0], self.reports[-1] if self.reports else None)
        elif not self.steps:
            self.states.start_early(session)

    def on_outputs(self, evaluation: tuple[list[Recorded], bool], outputs: Outputs) -> None:
        copies = [(name, array.copy()) for name, array in outputs]
        for each in evaluation[0]:
            each.offer(copies)

    def on_end_state(self, session: Session) -> None:
        for place, event in enumerate(self.recorded.events):
            is_ahead = place >= self.states.position
            if is_ahead and event.kind == END and event.updates == self.updates:
                self._align(session, place, self.reports[-1])
                return


def _worst(step: int, pairs: Sequence[InputPair]) -> Finding | None:
    if not pairs:
        return None
    pair = max(pairs, key=lambda each: each.gap)
    others = [each.name for each in pairs if each is not pair]
    more = f" These differ too: {listing(others, 4)}." if others else ""
    return Finding(DATA, step, pair.name, pair.gap, pair.describe() + more)


def _added(first: Mapping[str, Draw], second: Mapping[str, Draw]) -> dict[str, Draw]:
    total = dict(first)
    for kind, draw in second.items():
        times, checksum, is_used, separate = total.get(kind, Draw(0, 0, True, 1))
        total[kind] = Draw(
            times + draw.times,
            checksum + draw.checksum,
            is_used and draw.is_surely_used,
            max(separate, draw.separate),
        )
    return total
