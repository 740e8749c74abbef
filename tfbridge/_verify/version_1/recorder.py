"""The observer that starts from a recording's weights, and notes how the script goes on."""

from __future__ import annotations

from typing import Collection, Mapping

import numpy as np

from tfbridge._base.pairing import Entry, distinct, listing, pair, unpaired
from tfbridge._base.types import Array, Session, Variable
from tfbridge._run.watching.observer import Observer, TrainingStep
from tfbridge._tf.variables import name_of
from tfbridge._verify import environment
from tfbridge._verify.partners import OPTION
from tfbridge._verify.probes.variables import Variables, read, write
from tfbridge._verify.seeds import OpSeeds
from tfbridge._verify.version_1.digests import digest_batch, summarize
from tfbridge._verify.version_1.trace import RecordedStep, RecordedVariable, Recording
from tfbridge.errors import ComparisonError, PairingError, TfBridgeError


class Recorder(Observer):
    wants_losses = wants_details = True

    def __init__(self, trace: Recording, followed: Recording, names: Mapping[str, str]) -> None:
        self.trace = trace
        self.is_done = False
        # Kept, not raised: the script could catch it and go on.
        self.failure: TfBridgeError | None = None
        self._followed, self._names = followed, names
        self._variables = Variables()
        self._seen: dict[int, RecordedVariable] = {}
        self._started: set[int] = set()
        self._updates = 0

    def on_tensorflow(self) -> None:
        self._variables.install()
        followed = self._followed
        trained = {op.partition(":")[2] for step in followed.steps for op in step.random_ops}
        OpSeeds(self.trace.seed, self.trace.op_seeds, followed.op_seeds, trained).install()
        environment.prepare(self.trace.environment, self.trace.differences)

    def on_fault(self, fault: str) -> None:
        """A recording with a hole in it is worth nothing, so there is no reason to go on."""
        if not self.is_done:
            self.failure = self.failure or ComparisonError(
                f"tfbridge could not watch the script after {len(self.trace.steps)} steps "
                f"({fault}), so nothing was recorded or compared. Please report this."
            )
        self.stop()

    def before_use(self, session: Session) -> None:
        """A prediction before the first step may become a target, so it needs those weights."""
        if self.trace.steps or not self._has_more(self._started):
            return
        found = self._read(session)
        try:
            partners = self._pair(found, whole=False)
        except PairingError:  # It may be clear by the first step, when all of them exist.
            return
        self._start(session, found, {k: p for k, p in partners.items() if k not in self._started})
        self._started.update(partners)

    def before_step(self, session: Session) -> None:
        if self.is_done or self.failure:
            self.stop()
        if not self._has_more(self._seen):
            return
        found = {k: item for k, item in self._read(session).items() if k not in self._seen}
        partners = {}
        if found:
            try:
                partners = self._pair(found, whole=True)
            except PairingError as error:
                self.failure = error
                self.stop()
            self._start(session, found, partners)
            found = {key: item for key, item in self._read(session).items() if key in found}
        for (key, (_, value)), name in zip(found.items(), self._names_of(found)):
            self._seen[key] = RecordedVariable(name, self._updates, value, value)
            self._seen[key].partner = partners.get(key)
            self.trace.variables.append(self._seen[key])

    def after_step(self, session: Session, step: TrainingStep) -> None:
        if self.is_done:  # Another thread made the last step.
            self.stop()
        now = self._read(session)
        for key, recorded in self._seen.items():
            if key in now:
                value = step.fed_weights.get(name_of(now[key][0]), now[key][1])
                recorded.final = np.array(value, recorded.initial.dtype)
            recorded.summaries.append(summarize(recorded.final))
        self.trace.steps.append(
            RecordedStep(list(step.losses), digest_batch(step.batch), list(step.random_ops))
        )
        self._updates += len(step.losses)
        self.is_done = self._updates >= self._followed.count_updates()
        if self.is_done:
            self.stop()

    def _has_more(self, keys: Collection[int]) -> bool:
        return sum(each.is_weight for each in self._variables.made) > len(keys)

    def _read(self, session: Session) -> dict[int, tuple[Variable, Array]]:
        """Each weight that has a value, with it, under a key that is in order of creation."""
        keys = {each: key for key, each in enumerate(self._variables.made)}
        weights = [each for each in self._variables.with_values(session) if each.is_weight]
        return {keys[each]: (each.get(), np.array(v)) for each, v in read(session, weights)}

    def _names_of(self, found: Mapping[int, tuple[Variable, Array]]) -> list[str]:
        earlier = [variable.name.partition("#")[0] for variable in self.trace.variables]
        return distinct([*earlier, *(name_of(v) for v, _ in found.values())])[len(earlier) :]

    def _pair(self, found: Mapping[int, tuple[Variable, Array]], whole: bool) -> dict[int, int]:
        """The index in the followed trace of each one's counterpart."""
        taken = {variable.partner for variable in self.trace.variables}
        old = {
            Entry(variable.name, variable.initial.shape): index
            for index, variable in enumerate(self._followed.variables)
            if index not in taken and variable.since <= self._updates
        }
        entries = zip(self._names_of(found), (value.shape for _, value in found.values()))
        new = {Entry(*entry): key for entry, key in zip(entries, found)}
        pairs = pair(list(old), list(new), self._names, OPTION)
        left_old, left_new = unpaired(list(old), list(new), pairs)
        if whole and left_new:
            raise PairingError(
                f"Variables are left unpaired. In the recording: {listing(left_old)}. In the "
                f"script: {listing(left_new)}. Both need the same variables, of the same shapes."
            )
        return {new[after]: old[before] for before, after in pairs.items()}

    def _start(
        self,
        session: Session,
        found: Mapping[int, tuple[Variable, Array]],
        partners: Mapping[int, int],
    ) -> None:
        recorded = self._followed.variables
        write(session, [(found[k][0], recorded[p].initial) for k, p in partners.items()])
