"""Compares the results of the evaluations that both runs make from the same inputs."""

from __future__ import annotations

import functools
from typing import Callable, Iterator, NamedTuple, Sequence

import numpy as np

from tfbridge._base.types import Array
from tfbridge._verify import arrays
from tfbridge._verify.findings import DATA, EVALUATION, Finding
from tfbridge._verify.links.data import NEAR, Named
from tfbridge._verify.links.matching import Matcher, Recorded
from tfbridge._verify.links.order import Batches
from tfbridge._verify.measurements import Gap
from tfbridge._verify.probes.eager import FURTHER_RESULT, MODEL_OUTPUT
from tfbridge._verify.trace import Event

# A number that is a difference of nearly equal numbers, such as a KL divergence, is rounding alone.
_NOISE = 1e-6


class _Candidate(NamedTuple):
    """One of the script's results, beside a recorded one."""

    gap: float
    name: str
    array: Array


class Evaluations:
    """Only evaluations that come after the same number of updates are matched."""

    def __init__(
        self, get: Callable[[str], Array], batches: Batches, replays: bool, rtol: float
    ) -> None:
        self._get, self._batches, self._replays, self._rtol = get, batches, replays, rtol
        self.matcher, self._step = Matcher([], replays, rtol), 0
        self.compared: set[int] = set()  # The places of their events.
        self.largest_gap = Gap(0.0, 0, "")
        self.findings: dict[str, Finding] = {}
        self.data_findings: dict[str, Finding] = {}
        self.left_out: set[str] = set()
        self.has_other_samples = self.needs_replay = False

    def go_on(self, step: int, events: Sequence[tuple[int, Event]]) -> None:
        """Judge the evaluations so far. The next come after this step, and are among these."""
        self._judge([each for each in self.matcher.all() if each.offers or each.pairs])
        get = functools.lru_cache(maxsize=256)(self._get)
        recorded = [Recorded(place, event, get) for place, event in events]
        self.matcher, self._step = Matcher(recorded, self._replays, self._rtol), step

    def _judge(self, matched: Sequence[Recorded]) -> None:
        # A result that agrees with one recorded result is no evidence against another.
        explained: set[int] = set()
        unexplained = []
        for each in matched:
            for name, old in each.outputs():
                candidates = sorted(_candidates(each, name, old), key=lambda found: found.gap)
                agreeing = [found for found in candidates if found.gap <= self._rtol]
                explained.update(id(found.array) for found in agreeing)
                if agreeing:
                    self.compared.add(each.place)
                    self.largest_gap = max(self.largest_gap, Gap(agreeing[0].gap, self._step, name))
                else:
                    unexplained.append((each, name, old, candidates))
        differing = []
        for each, name, old, candidates in unexplained:
            rivals = [c for c in candidates if c.name == name or id(c.array) not in explained]
            rivals = [rival for rival in rivals if rival.name != FURTHER_RESULT]
            if not rivals:
                self.left_out.add(name)
            elif each.is_replayed or not each.pairs:
                self.compared.add(each.place)
                self._note_result(name, old, rivals[0])
            else:
                differing.append(each)
        for each in matched:
            if each.pairs and (each.is_replayed or each in differing):
                self._note_inputs(each)

    def _note_result(self, name: str, old: Array, own: _Candidate) -> None:
        alias = f" ({own.name})" if own.name != name else ""
        detail = (
            f"From the same weights and inputs, the recording has {_described(old)}, and the "
            f"script gives {_described(own.array)}{alias}. Check training=, dropout, and which "
            "weights and statistics the evaluation uses."
        )
        if own.name == MODEL_OUTPUT:
            detail += " What NumPy makes of the output afterwards, such as a softmax, is not seen."
        self.findings.setdefault(name, Finding(EVALUATION, self._step, name, own.gap, detail))

    def _note_inputs(self, each: Recorded) -> None:
        self._batches.add(self._step, each.pairs, " of an evaluation")
        worst = max(each.pairs, key=lambda pair: pair.gap)
        self.has_other_samples |= worst.gap > NEAR
        self.needs_replay |= not each.is_replayed
        if worst.gap > self._rtol:
            detail = f"This is an evaluation, after that step. {worst.describe()}"
            finding = Finding(DATA, self._step, worst.name, worst.gap, detail)
            self.data_findings.setdefault(worst.name, finding)


def _candidates(each: Recorded, name: str, old: Array) -> Iterator[_Candidate]:
    namesakes: Named = [offer for offer in each.offers if offer[0] == name]
    for own_name, own in namesakes or each.offers:
        # Without inputs, nothing says that two lone numbers are meant to be the same.
        if own_name != name and old.size == 1 and not each.inputs():
            continue
        gaps = [_result_gap(old, own)] if old.size == own.size else []
        # The script may take the classes from a model's scores with NumPy, which is not seen.
        if own_name == MODEL_OUTPUT and old.dtype.kind in "iu" and own.ndim and own.size:
            gaps += [_result_gap(old, own.argmax(-1))] if own[..., 0].size == old.size else []
        if gaps or namesakes:
            yield _Candidate(min(gaps, default=1.0), own_name, own)


def _described(array: Array) -> str:
    if array.size <= 1:
        return f"{float(array.flat[0]):.7g}" if array.size else "no values"
    return f"{array.size} values from {float(array.min()):.4g} to {float(array.max()):.4g}"


def _result_gap(old: Array, new: Array) -> float:
    if old.dtype.kind != "f" and new.dtype.kind != "f":
        # Of many predicted classes, rounding may turn one that was a near tie.
        unequal = float(np.mean(old.ravel() != new.ravel())) if old.size else 0.0
        return unequal if unequal > 1e-3 else 0.0
    distance = arrays.distance(old, new)
    is_noise = old.size == 1 and distance <= _NOISE
    return 0.0 if is_noise else arrays.share(distance, max(arrays.norm(old), arrays.norm(new)))
