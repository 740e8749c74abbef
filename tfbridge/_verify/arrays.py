"""Measures arrays piece by piece, so that a large one needs little more memory than it has."""

from __future__ import annotations

import hashlib
import math
import zlib
from typing import Iterator

import numpy as np

from tfbridge._base.types import Array

# A variable's changes are found, and stored, in blocks of this many elements.
BLOCK = 4096
_PIECE = 1 << 19


def pieces(*arrays: Array) -> Iterator[tuple[Array, ...]]:
    """The same stretch of each of these equally large arrays, in float64."""
    flats = [np.ravel(array) for array in arrays]
    for start in range(0, flats[0].size, _PIECE):
        yield tuple(flat[start : start + _PIECE].astype(np.float64) for flat in flats)


def norm(array: Array) -> float:
    """Of the finite elements."""
    with np.errstate(all="ignore"):
        return math.sqrt(sum(np.square(p[np.isfinite(p)]).sum() for (p,) in pieces(array)))


def distance(old: Array, new: Array, ulps: int = 0) -> float:
    """The norm of what the two differ by beyond `ulps`. Infinite if only one is a number."""
    kind = np.asarray(new).dtype
    precision = ulps * float(np.finfo(kind).eps) if kind.kind == "f" else 0.0
    total = 0.0
    with np.errstate(all="ignore"):
        for a, b in pieces(old, new):
            unequal = (a != b) & ~(np.isnan(a) & np.isnan(b))
            a, b = a[unequal], b[unequal]
            excess = np.abs(a - b) - precision * np.maximum(np.abs(a), np.abs(b))
            total += float(np.square(np.maximum(excess, 0)).sum())
    return math.sqrt(total) if math.isfinite(total) else math.inf


def share(part: float, whole: float) -> float:
    """`part` over `whole`: 0 if there is no part, and at most 1 unless the part is infinite."""
    return part if part in (0, math.inf) else part / max(whole, part)


def gap(old: Array, new: Array) -> float:
    """The relative distance of two equally large arrays. For text, the share that differs."""
    if not (is_numeric(old) and is_numeric(new)):
        return float(np.mean([a != b for a, b in zip(old.flat, new.flat)] or [0]))
    return share(distance(old, new), max(norm(old), norm(new)))


def is_numeric(array: Array) -> bool:
    return array.dtype.kind in "biuf"


def sample(array: Array, most: int) -> Array:
    """At most so many of its elements, from the same places in every array of its size."""
    flat = np.ravel(array)
    if flat.size > most:
        flat = flat[np.random.RandomState(0).randint(flat.size, size=most)]
    return flat.astype(np.float64)


def checksums(array: Array) -> Array:
    """One for each block."""
    flat = np.ravel(array)
    starts = range(0, flat.size, BLOCK)
    return np.array([zlib.crc32(flat[start : start + BLOCK].data) for start in starts], np.uint32)


def in_blocks(blocks: Array, size: int) -> Array:
    """The places of these blocks' elements, in an array of this size."""
    places = (blocks[:, None] * BLOCK + np.arange(BLOCK)).ravel()
    return places[places < size]


def digest(array: Array) -> str:
    """A name that equal arrays of one shape and dtype share."""
    found = hashlib.sha256(f"{array.dtype.str}{array.shape}".encode())
    found.update(np.ravel(array).view(np.uint8).data)
    return found.hexdigest()[:24]


def differ_in_distribution(old: Array, new: Array) -> bool:
    """Whether two samples of independent numbers are too unlike to come from one distribution.

    Samples from the same one fail the two tests about once in 100,000 times.
    """
    sizes = 1 / old.size + 1 / new.size
    both = np.concatenate([old, new])
    below = [np.searchsorted(np.sort(side), both, "right") / side.size for side in (old, new)]
    if np.abs(below[0] - below[1]).max() > math.sqrt(7.5 * sizes):  # Kolmogorov and Smirnov's.
        return True
    squares = np.square(both - both.mean())
    sides = squares[: old.size], squares[old.size :]
    spreads = [side.mean() for side in sides]
    if min(old.size, new.size) < 8 or not min(spreads) > 0:
        return False
    kurtosis = max(3, *(np.square(side).mean() / side.mean() ** 2 for side in sides))
    return abs(math.log(spreads[0] / spreads[1])) > 5.5 * math.sqrt((kurtosis - 1) * sizes)
