"""A variable's first value: exactly if it was loaded or constant, by distribution if drawn."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from tfbridge._base.types import Array
from tfbridge._verify import arrays

_SAMPLED = 100_000
# An average of numbers that cancel is rounding alone, and about this large.
NOISE = 1e-7


class Difference(NamedTuple):
    kind: str  # Those of one kind are usually one mistake.
    gap: float
    detail: str


def compare_start(
    old: Array, was_drawn: bool, new: Array, is_drawn: bool, rtol: float
) -> Difference | None:
    distance = arrays.distance(old, new)
    gap = arrays.share(distance, max(arrays.norm(old), arrays.norm(new)))
    if gap <= rtol or distance <= NOISE * math.sqrt(old.size):
        return None
    samples = arrays.sample(old, _SAMPLED), arrays.sample(new, _SAMPLED)
    recorded, here = map(_described, samples)
    if not was_drawn:
        here = f"a random draw, with {here}" if is_drawn else here
        if np.ptp(samples[0]) == 0:
            detail = f"It starts from {recorded} in the recording, and here from {here}."
            return Difference("constant", gap, detail)
        detail = (
            f"It was recorded with fixed values, as from a file ({recorded}). Here it has others "
            f"({here}). Check that the script loads the same ones."
        )
        return Difference("loaded", gap, detail)
    is_constant = not is_drawn and np.ptp(samples[1]) == 0
    if is_constant or arrays.differ_in_distribution(*samples):
        sizes = [math.sqrt(np.square(sample).mean()) for sample in samples]
        gap = arrays.share(abs(sizes[0] - sizes[1]), max(sizes))
        detail = (
            f"It was drawn with {recorded}, and here it starts from another distribution, with "
            f"{here}. Check its initializer."
        )
        return Difference("drawn", gap, detail)
    return None


def _described(sample: Array) -> str:
    if np.ptp(sample) == 0:
        return f"{sample[0]:.6g} everywhere" if sample.size > 1 else f"the value {sample[0]:.6g}"
    return (
        f"mean {sample.mean():.2g}, standard deviation {sample.std():.2g} and largest size "
        f"{np.abs(sample).max():.2g}"
    )
