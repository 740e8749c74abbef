"""Compares batches whose order is left to chance, by what any fair order would have in common."""

from __future__ import annotations

import collections
import math
from typing import Iterator, Sequence

import numpy as np

from tfbridge._base.types import Array
from tfbridge._verify import arrays
from tfbridge._verify.findings import DATA, Finding
from tfbridge._verify.links.data import InputPair

_MOST_ROWS, _LEAST_BATCHES, _OTHER_SCALE = 256, 4, 20


class _Side:
    """What one run's batches of one input were like."""

    def __init__(self) -> None:
        self.sizes: set[int] = set()
        self.digests: list[str] = []
        # For each batch, the mean and the standard deviation of each of its rows.
        self.rows: list[Array] = []

    def add(self, array: Array) -> None:
        self.sizes.add(len(array))
        self.digests.append(arrays.digest(array))
        rows = array[:_MOST_ROWS].reshape(min(len(array), _MOST_ROWS), -1)
        self.rows.append(np.stack([rows.mean(1, dtype=float), rows.std(1, dtype=float)], 1))

    def scale(self) -> float:
        return math.sqrt(np.square(np.concatenate(self.rows)).sum(1).mean())


class Batches:
    def __init__(self) -> None:
        self._inputs: dict[str, tuple[int, _Side, _Side]] = {}
        # For each side, by an input and a row of all the others: its own rows that came with that.
        self._companions: list[dict[tuple[bytes, str], list[bytes]]] = [
            collections.defaultdict(list) for _ in range(2)
        ]

    def add(self, step: int, pairs: Sequence[InputPair], purpose: str = "") -> None:
        pairs = [p for p in pairs if arrays.is_numeric(p.recorded) and p.recorded.ndim]
        pairs = [p for p in pairs if p.recorded.size and p.own.array.size]
        for pair in pairs:
            _, old, new = self._inputs.setdefault(pair.name + purpose, (step, _Side(), _Side()))
            old.add(pair.recorded)
            new.add(pair.own.array)
        for pair in pairs if pairs[1:] else ():
            others = [other for other in pairs if other is not pair]
            if sum(other.recorded.size for other in others) >= pair.recorded.size:
                self._note_companions(0, pair.name, pair.recorded, [o.recorded for o in others])
                self._note_companions(1, pair.name, pair.own.array, [o.own.array for o in others])

    def _note_companions(self, side: int, name: str, array: Array, others: Sequence[Array]) -> None:
        if all(len(other) == len(array) for other in others):
            for companion, *rows in zip(array[:_MOST_ROWS], *others):
                self._companions[side][b"".join(map(_key, rows)), name].append(_key(companion))

    def findings(self) -> Iterator[Finding]:
        for name, (step, old, new) in self._inputs.items():
            detail = _difference(old, new)
            if detail:
                yield Finding(DATA, step, name, 1.0, detail)
        yield from self._lost_labels()

    def _lost_labels(self) -> Iterator[Finding]:
        """Where samples recur, the recording shows which inputs follow from the others."""
        old_rows, new_rows = self._companions
        follows, kept = collections.defaultdict(list), collections.defaultdict(list)
        for key, companions in old_rows.items():
            if companions[1:]:
                follows[key[1]].append(len(set(companions)) == 1)
            if key in new_rows:
                kept[key[1]].append(set(new_rows[key]) == set(companions))
        shares = {
            name: float(np.mean(are_kept))
            for name, are_kept in kept.items()
            if min(len(are_kept), len(follows[name])) >= 8 and np.mean(follows[name]) > 0.95
        }
        name = min(shares, key=shares.__getitem__, default=None)
        if name is not None and shares[name] < 0.6:
            detail = (
                "The same samples come with other values of it than in the recording. Check that "
                "the inputs and the labels are shuffled together."
            )
            yield Finding(DATA, 1, name, 1 - shares[name], detail)


def _key(row: Array) -> bytes:
    """It is the same for rows that differ by rounding, with few exceptions."""
    with np.errstate(all="ignore"):
        rounded = np.asarray(row, np.float16).astype(float)
    is_whole = np.array_equal(row, np.round(row.astype(float)))
    return arrays.digest(np.asarray(row, float) if is_whole else rounded).encode()


def _difference(old: _Side, new: _Side) -> str | None:
    if len(old.sizes) == len(new.sizes) == 1 and old.sizes != new.sizes and old.digests[1:]:
        return f"A batch has {min(new.sizes)} rows here, and {min(old.sizes)} in the recording."
    scales = old.scale(), new.scale()
    has_many_values = old.rows[0][:, 1].any() or sum(map(len, old.rows)) >= 32
    is_scaled = has_many_values and max(scales) > _OTHER_SCALE * min(scales) > 0
    if is_scaled or any(_are_apart(old, new, column) for column in range(2)):
        means = [np.concatenate(side.rows)[:, 0].mean() for side in (old, new)]
        return (
            f"Its values have another distribution: their mean is {means[1]:.3g} and their root "
            f"mean square {scales[1]:.3g}, against {means[0]:.3g} and {scales[0]:.3g} in the "
            "recording. Check the preprocessing."
        )
    repeats = [len(side.digests) - len(set(side.digests)) for side in (old, new)]
    is_varied = min(old.sizes) >= _LEAST_BATCHES and old.rows[0][:, 1].any()
    if is_varied and repeats[0] == 0 and repeats[1] >= _LEAST_BATCHES:
        return (
            f"{repeats[1]} of its batches repeat an earlier one, and none does in the recording. "
            "Check that each epoch is shuffled anew."
        )
    return None


def _are_apart(old: _Side, new: _Side, column: int) -> bool:
    """The rows of one batch may be alike, so the batches must differ as wholes too."""
    if len(old.rows) < _LEAST_BATCHES:
        return False
    rows = [np.concatenate(side.rows)[:, column].astype(np.float32) for side in (old, new)]
    wholes = [np.array([batch[:, column].mean() for batch in side.rows]) for side in (old, new)]
    # Rounded, or a value that is the same in every row could differ in its last digit.
    unit = 1e-4 * max(old.scale(), new.scale()) or 1
    rows, wholes = ([np.round(side / unit) for side in sides] for sides in (rows, wholes))
    are_disjoint = wholes[0].max() + 1 < wholes[1].min() or wholes[1].max() + 1 < wholes[0].min()
    return arrays.differ_in_distribution(*rows) and (
        bool(are_disjoint) or arrays.differ_in_distribution(*wholes)
    )
