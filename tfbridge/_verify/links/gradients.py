"""Compares each variable's gradient with the recorded one, and gives that back in its place."""

from __future__ import annotations

from typing import Callable, Iterator, NamedTuple, Sequence

import numpy as np

from tfbridge._base.types import Array
from tfbridge._verify import arrays
from tfbridge._verify.trace import RecordedGradient

# A gradient's terms may cancel, as a bias's do before BatchNorm. What is left is their rounding,
# which goes with the size of the other gradients.
_SHARE_OF_GLOBAL_NORM = 0.05


class Comparison(NamedTuple):
    gap: float
    ratio: float  # Of its norm to the recorded one's.
    replacement: Array | None


class _Gradient(NamedTuple):
    values: Array
    rows: Array | None

    def summed(self, rows: Array) -> Array:
        """Its value in these distinct, sorted rows."""
        if self.rows is None:
            return self.values[rows]
        total = np.zeros((len(rows), *self.values.shape[1:]))
        np.add.at(total, np.searchsorted(rows, self.rows), self.values)
        return total

    def dense(self, shape: Sequence[int]) -> Array:
        if self.rows is None:
            return self.values.reshape(shape)
        total = np.zeros(shape, self.values.dtype)
        np.add.at(total, self.rows, self.values.reshape(-1, *shape[1:]))
        return total


def compare_gradient(
    recorded: Sequence[RecordedGradient],
    get: Callable[[str], Array],
    values: Array,
    rows: Array | None,
    shape: Sequence[int],
) -> Comparison:
    """A step may take several gradients by one variable, in any order. The nearest one counts."""
    size = max(entry.global_norm for entry in recorded)
    found = []
    for candidate in _candidates(recorded, get):
        found.append(_compare(candidate, _Gradient(values, rows), shape, size))
        if found[-1].gap == 0:
            break
    return min(found, key=lambda comparison: comparison.gap)


def _candidates(
    recorded: Sequence[RecordedGradient], get: Callable[[str], Array]
) -> Iterator[_Gradient]:
    """A port may take in one piece what the original added up, or averaged, from several."""
    total: Array | None = None
    for entry in recorded:
        gradient = _Gradient(get(entry.array), None if entry.rows is None else get(entry.rows))
        yield gradient
        if recorded[1:] and not any(each.rows for each in recorded):
            total = gradient.values if total is None else total + gradient.values
    if total is not None:
        yield _Gradient(total, None)
        yield _Gradient(total / len(recorded), None)


def _compare(old: _Gradient, new: _Gradient, shape: Sequence[int], size: float) -> Comparison:
    if new.rows is None:
        wanted = old.dense(shape)
        return Comparison(*_measure(wanted, new.values, size), wanted.astype(new.values.dtype))
    if old.rows is None:
        dense = old.values.reshape(shape)
        used = np.flatnonzero(dense.reshape(len(dense), -1).any(1))
        old = _Gradient(dense[used], used)
    old = _Gradient(old.values.reshape(-1, *shape[1:]), old.rows)
    assert old.rows is not None
    rows = np.union1d(old.rows, new.rows)
    wanted, own = old.summed(rows), new.summed(rows)
    gap, ratio = _measure(wanted, own, size)
    sizes = [np.abs(side).reshape(len(rows), -1).sum(1) for side in (wanted, own)]
    # A rare row is small beside the whole, and still must not be left out.
    if (
        rows.size
        and ((np.minimum(*sizes) == 0) & (np.maximum(*sizes) > 1e-3 * sizes[0].mean())).any()
    ):
        gap = 1.0
    if np.array_equal(old.rows, new.rows):
        return Comparison(gap, ratio, old.values.astype(new.values.dtype))
    if sizes[0][~np.isin(rows, new.rows)].any():
        return Comparison(gap, ratio, None)
    # The rows come in another order or number, so the first of each gets what its sum lacks.
    distinct, firsts = np.unique(new.rows, return_index=True)
    corrected = new.values.astype(np.float64)
    corrected[firsts] += (wanted - own)[np.searchsorted(rows, distinct)]
    return Comparison(gap, ratio, corrected.astype(new.values.dtype))


def _measure(old: Array, new: Array, global_norm: float) -> tuple[float, float]:
    norms = arrays.norm(old), arrays.norm(new)
    gap = arrays.share(arrays.distance(old, new), max(*norms, _SHARE_OF_GLOBAL_NORM * global_norm))
    return gap, norms[1] / norms[0] if norms[0] else float("inf")
