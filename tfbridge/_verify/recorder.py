"""Writes each link of a script's steps, and its evaluations, to a trace."""

from __future__ import annotations

import math
from typing import Sequence

import numpy as np

from tfbridge._base.types import Array, Session
from tfbridge._run.watching.observer import LabelledLoss
from tfbridge._verify import arrays
from tfbridge._verify.probes import rates
from tfbridge._verify.probes.events import Outputs
from tfbridge._verify.probes.gradients import OwnGradient
from tfbridge._verify.probes.inputs import Input
from tfbridge._verify.probes.probe import Probe
from tfbridge._verify.probes.variables import Tracked, read
from tfbridge._verify.slots import Slots
from tfbridge._verify.trace import (
    END,
    EVALUATION,
    STEP,
    Change,
    Event,
    Rates,
    RecordedGradient,
    Trace,
    TraceWriter,
)

# Before the first step, as many evaluations are kept as steps are asked for.
MOST_EVALUATIONS_BETWEEN_STEPS = 8


class Recorder(Probe):
    def __init__(self, trace: Trace, writer: TraceWriter, steps: int, most_bytes: int) -> None:
        super().__init__(trace)
        self._writer, self._most_steps, self._most_bytes = writer, steps, most_bytes
        self._slots = Slots(trace.variables, self.training_graphs)
        self._checksums: dict[int, Array] = {}
        self._step = Event(STEP, 0)
        self._latest = self._step  # The event that gains a variable which is made during it.
        self._evaluations = self._evaluated_bytes = self._size_before_step = 0
        self._logs: dict[rates.Rate, Rates] = {}
        self.host_states: dict[str, Array] = {}

    def on_host_state(self, kind: str, state: Array) -> Array:
        self.host_states[kind] = state
        return state

    def prepare_step(self) -> None:
        self.draws.restart(self.updates, {}, separates=self.steps % 3 == 2)

    def wants_a_step(self) -> bool:
        size = self._writer.size
        last_step, self._size_before_step = size - self._size_before_step, size
        if self.steps >= self._most_steps:
            self.trace.stopped_by = "steps"
        # There must be room for a step like the last, and for the weights that it leaves.
        elif self.steps and size + 3 * last_step > self._most_bytes:
            self.trace.stopped_by = "size"
        return not self.trace.stopped_by

    def on_step_begin(self) -> None:
        self._step = self._latest = Event(STEP, self.updates)
        self.trace.events.append(self._step)

    def on_inputs(self, inputs: Sequence[Input]) -> None:
        self._step.inputs += self._stored(inputs)

    def on_step_state(self, session: Session) -> None:
        before = self._writer.size
        self._take_state(self._step, session)
        if not self.steps:  # Only the first step stores every variable.
            self._size_before_step += self._writer.size - before

    def on_late_variable(self, tracked: Tracked) -> None:
        self._take_state(self._latest, None, [tracked])

    def on_own_gradients(self, found: Sequence[OwnGradient]) -> None:
        size = math.sqrt(sum(arrays.norm(each.values) ** 2 for each in found))
        for variable, values, rows in found:
            names = self._writer.put(values), None if rows is None else self._writer.put(rows)
            number = self._slots.number(variable)
            self._step.gradients.append(RecordedGradient(number, *names, size))

    def note_rate(self, session: Session, rate: rates.Rate) -> None:
        if rate not in self._logs:
            self._logs[rate] = Rates(list(map(self._slots.number, rate.variables)))
            self.trace.rates.append(self._logs[rate])
        log = self._logs[rate]
        log.used.append((self.steps + 1, rate.now(session)))
        if len(log.used) == 2 and not rate.is_a_setting:
            with rate.schedule(session) as rate_at:
                log.planned = rates.survey(rate_at) if rate_at else {}

    def on_step_end(self, losses: Sequence[LabelledLoss]) -> None:
        self._step.losses, self._step.draws = list(losses), self.draws.of_step()
        self._evaluations = 0

    def begin_evaluation(self, inputs: Sequence[Input], results: Sequence[str]) -> Event | None:
        most = MOST_EVALUATIONS_BETWEEN_STEPS if self.steps else self._most_steps
        size = sum(each.array.nbytes for each in inputs)
        # Half of the room is kept for the steps.
        if self._evaluations >= most or 2 * (self._evaluated_bytes + size) > self._most_bytes:
            self.note(
                f"Evaluations were recorded up to the first {self._most_steps} before the first "
                f"step, {MOST_EVALUATIONS_BETWEEN_STEPS} after each step, and half of the trace's "
                "size limit. The script made more."
            )
            return None
        before = self._writer.size
        self._latest = Event(EVALUATION, self.updates, inputs=self._stored(inputs))
        self.trace.events.append(self._latest)
        self._evaluations += 1
        self._evaluated_bytes += self._writer.size - before
        return self._latest

    def on_evaluation_state(self, session: Session, evaluation: Event | None) -> None:
        if evaluation is not None and not self.is_step_open:
            self._take_state(evaluation, session)

    def on_outputs(self, evaluation: Event, outputs: Outputs) -> None:
        if not evaluation.inputs and all(a.dtype.kind == "i" and not a.ndim for _, a in outputs):
            return  # It has read a step counter, as an Estimator's hooks do.
        before = self._writer.size
        evaluation.outputs = [(name, self._writer.put(array)) for name, array in outputs]
        self._evaluated_bytes += self._writer.size - before

    def on_end_state(self, session: Session) -> None:
        self.trace.events.append(Event(END, self.updates))
        self._take_state(self.trace.events[-1], session)

    def save(self) -> None:
        for event in self.trace.events:
            if event.kind == STEP and not event.losses:  # Its gradient was never applied.
                event.kind, event.inputs, event.gradients = END, [], []
        self.trace.host_states = {k: self._writer.put(s) for k, s in self.host_states.items()}
        self._writer.finish(self.trace)

    def _stored(self, inputs: Sequence[Input]) -> list[tuple[str, str]]:
        return [(each.name, self._writer.put(each.array)) for each in inputs if not each.is_setting]

    def _take_state(
        self, event: Event, session: Session, only: Sequence[Tracked] | None = None
    ) -> None:
        for tracked, value in read(session, only or self.variables.with_values(session)):
            number, checksums = self._slots.number(tracked), arrays.checksums(value)
            is_start = self.starts.take_freshness(tracked, session) or not self.steps
            before, self._checksums[number] = self._checksums.get(number), checksums
            changed = np.flatnonzero(checksums != before) if before is not None else checksums
            if not changed.size and before is not None:
                continue
            is_drawn, blocks = is_start and self.starts.is_drawn(value), None
            if before is not None and 4 * changed.size < checksums.size and not is_drawn:
                blocks = self._writer.put(changed)
                value = np.ravel(value)[arrays.in_blocks(changed, value.size)]
            event.changes.append(Change(number, self._writer.put(value), blocks, is_drawn))
