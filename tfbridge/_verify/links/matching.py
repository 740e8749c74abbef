"""Finds the recorded evaluations that one of the script's stands for, by their inputs."""

from __future__ import annotations

from typing import Callable, NamedTuple, Sequence

import numpy as np

from tfbridge._base.types import Array
from tfbridge._verify import arrays
from tfbridge._verify.links.data import NEAR, InputPair, Named, pair_inputs
from tfbridge._verify.probes.inputs import Input
from tfbridge._verify.trace import Event

_MOST_OFFERS, _MOST_PARTS = 64, 64


class _Rows(NamedTuple):
    """Some of the rows of one side's batch."""

    start: int
    length: int
    total: int

    def of(self, named: Named) -> Named:
        """What is not given for each row, such as a mean loss, is left out."""
        rows = slice(self.start, self.start + self.length)
        return [(name, array[rows]) for name, array in named if array.shape[:1] == (self.total,)]


class Recorded:
    """One recorded evaluation, with the results that the script has given for the same inputs."""

    def __init__(
        self,
        place: int,
        event: Event,
        get: Callable[[str], Array],
        rows: tuple[_Rows, _Rows] | None = None,
    ) -> None:
        """With `rows`, it stands for the part that two batches of other sizes have in common."""
        self.place, self._event, self._get, self._rows = place, event, get, rows
        self.result_names = {name for name, _ in event.outputs}
        self.offers: list[tuple[str, Array]] = []
        # If its inputs differ from the script's: their pairs, and whether they were replayed.
        self.pairs: Sequence[InputPair] = ()
        self.is_replayed = False

    def inputs(self) -> Named:
        return self._loaded(self._event.inputs)

    def outputs(self) -> Named:
        return self._loaded(self._event.outputs)

    def _loaded(self, names: Sequence[tuple[str, str]]) -> Named:
        named = [(name, self._get(array)) for name, array in names]
        return self._rows[0].of(named) if self._rows else named

    def part(self, recorded: _Rows, own: _Rows) -> Recorded:
        return Recorded(self.place, self._event, self._get, (recorded, own))

    def offer(self, outputs: Named) -> None:
        if len(self.offers) < _MOST_OFFERS + len(self.result_names):
            self.offers += self._rows[1].of(outputs) if self._rows else outputs


class Matcher:
    """Holds the evaluations that were recorded between two steps."""

    def __init__(self, recorded: Sequence[Recorded], replays: bool, rtol: float) -> None:
        self._recorded, self._replays, self._rtol = recorded, replays, rtol
        self._parts: list[Recorded] = []
        self.has_begun = False  # Whether the script has evaluated anything since its last step.

    def all(self) -> list[Recorded]:
        return [*self._recorded, *self._parts]

    def is_recorded(self, inputs: Sequence[Input]) -> bool:
        return bool(self._with_the_same(_data(inputs)))

    def match(self, inputs: Sequence[Input], results: Sequence[str]) -> list[Recorded]:
        """It may give the inputs replacements. `results` has the names that are known by now."""
        own, self.has_begun = _data(inputs), True
        if not own:
            empty = [each for each in self._recorded if not each.inputs()]
            return [e for e in empty if not results or e.result_names.intersection(results)]
        same = self._with_the_same(own)
        if not same:
            return self._with_rows_in_common(own) or self._next_alike(own)
        for pair in same[0][1]:
            pair.replay()
        for each in (each for each, _ in same if each.pairs):  # An earlier call was taken for it.
            each.pairs, each.offers = (), []
        return [each for each, _ in same]

    def _with_the_same(self, own: Sequence[Input]) -> list[tuple[Recorded, list[InputPair]]]:
        sizes = {each.array.size for each in own}
        alike = [e for e in self._recorded if any(a.size in sizes for _, a in e.inputs())]
        paired = [(each, pair_inputs(each.inputs(), own, self._rtol)) for each in alike]
        return [(each, pairs) for each, pairs in paired if self._agree(each, own, pairs)]

    def _agree(self, each: Recorded, own: Sequence[Input], pairs: Sequence[InputPair]) -> bool:
        """One side may have more inputs, such as the labels that a prediction does without."""
        is_whole = 0 < len(pairs) == min(len(each.inputs()), len(own))
        return is_whole and all(pair.gap <= 10 * self._rtol for pair in pairs)

    def _next_alike(self, own: Sequence[Input]) -> list[Recorded]:
        """The first that is still free and has inputs of this size, whose values then differ."""
        size, names = max(each.array.size for each in own), [each.name for each in own]
        for each in self._recorded:
            recorded = each.inputs()
            is_alike = recorded and max(array.size for _, array in recorded) == size
            is_namesake = self._replays and [name for name, _ in recorded] == names
            if not (each.offers or each.pairs) and (is_alike or is_namesake):
                each.pairs = pair_inputs(recorded, own, self._rtol)
                if each.pairs:
                    is_wanted = self._replays or all(pair.gap <= NEAR for pair in each.pairs)
                    replayed = [pair.replay() for pair in each.pairs if is_wanted]
                    each.is_replayed = is_wanted and all(replayed)
                    return [each]
        return []

    def _with_rows_in_common(self, own: Sequence[Input]) -> list[Recorded]:
        """One side may take in batches what the other takes at once."""
        found, main = [], max((each.array for each in own), key=np.size)
        for each in self._recorded if len(self._parts) < _MOST_PARTS else ():
            recorded = [array for _, array in each.inputs()]
            rows = recorded and _overlap(max(recorded, key=np.size), main)
            if rows:
                part = each.part(*rows)
                named = rows[1].of([(given.name, given.array) for given in own])
                cut = [Input(name, array, can_be_replaced=False) for name, array in named]
                pairs = pair_inputs(part.inputs(), cut, self._rtol)
                part.pairs = () if self._agree(part, cut, pairs) else pairs
                found.append(part)
        self._parts += found
        return found


def _data(inputs: Sequence[Input]) -> list[Input]:
    return [each for each in inputs if not each.is_setting]


def _overlap(old: Array, new: Array) -> tuple[_Rows, _Rows] | None:
    """Where the smaller batch lies in the larger, also if its samples have been scaled."""
    if not all(arrays.is_numeric(side) and side.ndim > 1 and side.size for side in (old, new)):
        return None
    if len(old) == len(new) or old[0].size != new[0].size:
        return None
    small, large = sorted((old, new), key=len)
    columns = np.unique(np.linspace(0, small[0].size - 1, 64).astype(int))
    first, rows = (side.reshape(len(side), -1)[:, columns].astype(float) for side in (small, large))
    nearest = int(np.abs(rows[: len(large) - len(small) + 1] - first[0]).sum(1).argmin())
    for start in dict.fromkeys([nearest, 0]):
        there = large[start : start + len(small)]
        samples = [arrays.sample(side, 4096) for side in (small, there)]
        is_scaled = small.size >= 64 and all(side.std() > 0 for side in samples)
        is_scaled = is_scaled and np.corrcoef(*samples)[0, 1] > 0.9999
        if is_scaled or arrays.gap(small, there) <= 1e-5:
            whole, part = _Rows(0, len(small), len(small)), _Rows(start, len(small), len(large))
            return (whole, part) if small is old else (part, whole)
    return None
