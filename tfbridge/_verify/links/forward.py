"""The gap between two losses."""

from __future__ import annotations

import math
import statistics

from tfbridge._verify import arrays
from tfbridge._verify.trace import Trace

_NOUGHT = 1e-5  # Of the norm of the gradients.


def median_losses(trace: Trace) -> dict[str, float]:
    sizes: dict[str, list[float]] = {}
    for label, value in (loss for event in trace.events for loss in event.losses):
        if value is not None and math.isfinite(value):
            sizes.setdefault(label, []).append(abs(value))
    return {label: statistics.median(values) for label, values in sizes.items()}


def loss_gap(old: float, new: float, median: float, slope: float) -> float:
    """Relative to the loss, or to its median where it passes near zero."""
    if not (math.isfinite(old) and math.isfinite(new)):
        return math.inf
    # A loss whose terms cancel, such as a mean of centred advantages, is rounding alone.
    if max(abs(old), abs(new)) < _NOUGHT * slope:
        return 0.0
    return arrays.share(abs(old - new), max(abs(old), abs(new), median))
