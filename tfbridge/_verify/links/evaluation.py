"""Matches the script's evaluations with the recorded ones by their inputs, and compares results."""

from __future__ import annotations

import functools
import math
from typing import Callable, Iterator, Sequence

import numpy as np

from tfbridge._base.types import Array
from tfbridge._verify import arrays
from tfbridge._verify.findings import DATA, EVALUATION, Finding
from tfbridge._verify.links.data import NEAR, InputPair, Named, pair_inputs
from tfbridge._verify.links.order import Batches
from tfbridge._verify.probes.eager import MODEL_OUTPUT
from tfbridge._verify.probes.inputs import Input
from tfbridge._verify.trace import Event

# A result that is a difference of nearly equal numbers, such as a KL divergence, is rounding alone.
_NOISE = 1e-6
_MOST_OFFERS = 32


class Recorded:
    """One recorded evaluation, with the results that the script has given for the same inputs."""

    def __init__(self, place: int, event: Event, get: Callable[[str], Array]) -> None:
        self.place, self._event, self._get = place, event, get
        self.result_names = {name for name, _ in event.outputs}
        self.offers: list[tuple[str, Array]] = []
        # If it was matched by its turn and size alone: the inputs, and whether they were replayed.
        self.pairs: Sequence[InputPair] = ()
        self.is_replayed = False

    def inputs(self) -> Named:
        return [(name, self._get(array)) for name, array in self._event.inputs]

    def outputs(self) -> Named:
        return [(name, self._get(array)) for name, array in self._event.outputs]


class Evaluations:
    """Only evaluations that come after the same number of updates are matched."""

    def __init__(
        self, get: Callable[[str], Array], batches: Batches, replays: bool, rtol: float
    ) -> None:
        self._get, self._batches, self._replays, self._rtol = get, batches, replays, rtol
        self._recorded: list[Recorded] = []
        self._step = 0
        self.compared = 0
        self.largest_gap = 0.0, 0, ""
        self.findings: dict[str, Finding] = {}
        self.data_findings: dict[str, Finding] = {}
        self.left_out: set[str] = set()
        # The last says whether the script has evaluated anything since its last step.
        self.has_other_samples = self.needs_replay = self.has_begun = False

    def go_on(self, step: int, events: Sequence[tuple[int, Event]]) -> None:
        """Judge the evaluations so far. The next come after this step, and are among these."""
        self._judge()
        get = functools.lru_cache(maxsize=16)(self._get)
        self._recorded = [Recorded(place, event, get) for place, event in events]
        self._step, self.has_begun = step, False

    def is_recorded(self, inputs: Sequence[Input]) -> bool:
        return bool(_data(inputs)) and bool(self._with_the_same(inputs))

    def match(self, inputs: Sequence[Input], results: Sequence[str]) -> list[Recorded]:
        """The recorded evaluations that this one stands for. It may replay their inputs."""
        own, self.has_begun = _data(inputs), True
        if not own:
            empty = [each for each in self._recorded if not each.inputs()]
            return [e for e in empty if not results or e.result_names.intersection(results)]
        size = max(each.array.size for each in own)
        named = [each.name for each in own]
        same = self._with_the_same(own)
        if same:
            for pair in same[0][1]:
                pair.replay()
            for each, _ in same:
                if each.pairs:  # An earlier call was taken for it by mistake.
                    each.pairs, each.offers = (), []
            return [each for each, _ in same]
        for each in self._recorded:
            recorded = each.inputs()
            is_alike = recorded and max(array.size for _, array in recorded) == size
            is_namesake = self._replays and [name for name, _ in recorded] == named
            if not (each.offers or each.pairs) and (is_alike or is_namesake):
                each.pairs = pair_inputs(recorded, own, self._rtol)
                if each.pairs:
                    wanted = self._replays or all(pair.gap <= NEAR for pair in each.pairs)
                    each.is_replayed = wanted and all([pair.replay() for pair in each.pairs])
                    return [each]
        return []

    def _with_the_same(self, own: Sequence[Input]) -> list[tuple[Recorded, list[InputPair]]]:
        """One side may have more inputs, such as the labels that a prediction does without."""
        found, own = [], _data(own)
        sizes = {each.array.size for each in own}
        for each in self._recorded:
            recorded = each.inputs()
            if any(array.size in sizes for _, array in recorded):
                pairs = pair_inputs(recorded, own, self._rtol)
                is_whole = len(pairs) == min(len(recorded), len(own))
                if is_whole and all(pair.gap <= 10 * self._rtol for pair in pairs):
                    found.append((each, pairs))
        return found

    def offer(self, matches: Sequence[Recorded], outputs: Named) -> None:
        copies = [(name, np.array(array)) for name, array in outputs]
        for each in matches:
            if len(each.offers) < _MOST_OFFERS * max(len(copies), 1):
                each.offers += copies

    def _judge(self) -> None:
        # A result that agrees with one recorded result is no evidence against another.
        explained, unexplained = set(), []
        for each in (each for each in self._recorded if each.offers):
            is_compared = False
            for name, old in each.outputs():
                gaps = sorted(self._gaps(each, name, old), key=lambda item: item[0])
                agreeing = [own for gap, _, own in gaps if gap <= self._rtol]
                explained.update(map(id, agreeing))
                if agreeing:
                    is_compared = True
                    self.largest_gap = max(self.largest_gap, (gaps[0][0], self._step, name))
                else:
                    unexplained.append((each, name, old, gaps))
            self.compared += is_compared
        differing = set()
        for each, name, old, gaps in unexplained:
            rivals = [item for item in gaps if item[1] == name or id(item[2]) not in explained]
            if not rivals:
                self.left_out.add(name)
            elif each.is_replayed or not each.pairs:
                self._note_result(name, old, *rivals[0])
            else:
                differing.add(each.place)
        for each in self._recorded:
            if each.pairs and (each.is_replayed or each.place in differing):
                self._note_inputs(each)

    def _gaps(self, each: Recorded, name: str, old: Array) -> Iterator[tuple[float, str, Array]]:
        namesakes = [offer for offer in each.offers if offer[0] == name]
        for own_name, own in namesakes or each.offers:
            # Without inputs, nothing says that two lone numbers are meant to be the same.
            if own_name != name and old.size == 1 and not each.inputs():
                continue
            forms = _forms_of(own) if own_name == MODEL_OUTPUT != name else [own]
            gaps = [_result_gap(old, form) for form in forms if form.size == old.size]
            if gaps or namesakes:
                yield min(gaps, default=1.0), own_name, own

    def _note_result(self, name: str, old: Array, gap: float, own_name: str, own: Array) -> None:
        alias = f" ({own_name})" if own_name != name else ""
        values = [
            f"{float(side.flat[0]):.7g}"
            if side.size == 1
            else f"{side.size} values from {float(side.min()):.4g} to {float(side.max()):.4g}"
            for side in (old, own)
            if side.size
        ]
        detail = (
            f"From the same weights and inputs, the recording has {values[0]}, and the script "
            f"gives {values[-1]}{alias}. Check training=, dropout, and which weights and "
            "statistics the evaluation uses."
        )
        self.largest_gap = max(self.largest_gap, (gap, self._step, name))
        self.findings.setdefault(name, Finding(EVALUATION, self._step, name, gap, detail))

    def _note_inputs(self, each: Recorded) -> None:
        self._batches.add(self._step, each.pairs, " of an evaluation")
        worst = max(each.pairs, key=lambda pair: pair.gap)
        self.has_other_samples |= worst.gap > NEAR
        self.needs_replay |= not each.is_replayed
        if worst.gap > self._rtol:
            detail = f"This is an evaluation, after that step. {worst.describe()}"
            finding = Finding(DATA, self._step, worst.name, worst.gap, detail)
            self.data_findings.setdefault(worst.name, finding)


def _data(inputs: Sequence[Input]) -> list[Input]:
    return [each for each in inputs if not each.is_setting]


def _result_gap(old: Array, new: Array) -> float:
    if old.dtype.kind != "f" and new.dtype.kind != "f":
        # Of many predicted classes, rounding may turn one that was a near tie.
        return float(np.mean(old.ravel() != new.ravel())) / 10 if old.size else 0.0
    distance = arrays.distance(old, new)
    is_noise = distance <= _NOISE * math.sqrt(min(old.size, 16))
    return 0.0 if is_noise else arrays.share(distance, max(arrays.norm(old), arrays.norm(new)))


def _forms_of(output: Array) -> list[Array]:
    """What eager code often makes of a model's output, after the call that is seen."""
    if output.dtype.kind != "f" or not output.ndim or not output.size:
        return [output]
    shifted = output - output.max(-1, keepdims=True)
    logs = shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))
    return [output, np.exp(logs), logs, 0.5 + 0.5 * np.tanh(output / 2), output.argmax(-1)]
