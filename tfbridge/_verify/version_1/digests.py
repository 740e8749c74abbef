"""Small stand-ins for arrays, from which the distance between two arrays can be estimated."""

from __future__ import annotations

import functools
import hashlib
from typing import Iterable, NamedTuple

import numpy as np

from tfbridge._base.types import Array, Data
from tfbridge._verify.probes.inputs import arrays_in

BUCKETS = 16
_BATCH_BUCKETS = 4


@functools.lru_cache(maxsize=256)
def _signs(size: int) -> Array:
    # NumPy guarantees this generator's output in every version.
    return np.random.RandomState(0).randint(0, 2, size, dtype=np.int8) * 2 - 1


def summarize(array: Array, buckets: int = BUCKETS) -> Array:
    """The norm, then a count sketch: the distance of two sketches estimates that of the arrays."""
    flat = np.asarray(array).astype(np.float64).ravel()
    with np.errstate(all="ignore"):
        signed = np.pad(flat * _signs(flat.size), (0, -flat.size % buckets), "constant")
        return np.array([np.sqrt(np.square(flat).sum()), *signed.reshape(-1, buckets).sum(0)])


class Digest(NamedTuple):
    """Of one array of a batch. Its shape and the width of its numbers do not count."""

    size: int
    sha256: str
    summary: list[float]

    def matches(self, other: Digest, rtol: float) -> bool:
        """Also where they differ by rounding, as targets that a model has computed do."""
        if self.size != other.size or self.sha256 == other.sha256:
            return self.size == other.size
        if not (self.summary and other.summary):
            return False
        distance = np.linalg.norm(np.subtract(self.summary[1:], other.summary[1:]))
        return bool(distance <= 10 * rtol * self.summary[0])


def digest_batch(values: Iterable[Data]) -> list[Digest]:
    return [_digest(array) for value in values for array in arrays_in(value)]


def _digest(array: Array) -> Digest:
    if array.dtype.kind not in "biuf":
        return Digest(array.size, hashlib.sha256(b"\0".join(array.flat)).hexdigest()[:16], [])
    with np.errstate(all="ignore"):
        narrow = np.ascontiguousarray(array, "<f4")
    summary = summarize(narrow, _BATCH_BUCKETS)
    rounded = [float(f"{number:.8g}") for number in summary] if np.isfinite(summary).all() else []
    return Digest(array.size, hashlib.sha256(narrow.tobytes()).hexdigest()[:16], rounded)
