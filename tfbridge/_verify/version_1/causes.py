"""Says where two runs parted, and what most likely parted them."""

from __future__ import annotations

import math
from typing import NamedTuple, Sequence

from tfbridge._verify.version_1.compare import Point, losses_of
from tfbridge._verify.version_1.trace import RecordedStep, Recording

BATCHES = "different batches"
RANDOMNESS = "different randomness"
FORWARD = "the forward pass"
UPDATE = "the update"
VERSION = "a known version difference"
ROUNDING = "rounding"

_JUMP = 20  # Rounding grows by far less than this in one step.
_STEPS_FOR_ROUNDING = 3


class Break(NamedTuple):
    point: Point
    cause: str
    detail: str


def explain(recorded: Recording, found: Recording, points: Sequence[Point], rtol: float) -> Break:
    """`points` ends with the first whose gap is over `rtol`."""
    *earlier, point = points
    if _batches_differ(points, rtol):
        detail = (
            "The data that was fed is not the same. Check the order of the samples, the "
            "preprocessing, and anything that depends on the order of a set or of files."
        )
        return Break(point, BATCHES, detail)
    ops = _random_ops(point.recorded), _random_ops(point.found)
    if ops[0] != ops[1]:
        old, new = ("+".join(op.partition(":")[0] for op in side) or "none" for side in ops)
        detail = (
            f"The random ops could not be aligned (recorded: {old}; here: {new}). Turn dropout "
            "and noise off on both sides, or draw them with NumPy and feed them."
        )
        return Break(point, RANDOMNESS, detail)
    located = _sudden_break(earlier, point, rtol)
    if located is None:
        detail = (
            f"The gap grew slowly, and was within the tolerance for {earlier[-1].step} steps. "
            "Training amplifies rounding like this, and so it does a small steady error. Record "
            "the trace again with this release, which tells the two apart."
        )
        return Break(point, ROUNDING, detail)
    if located.cause == FORWARD and ops[0]:
        hint = " Its random ops have the same seeds, but may be run more often on one side."
        located = located._replace(detail=located.detail + hint)
    differences = list(dict.fromkeys(found.differences + recorded.differences))
    if differences and recorded.environment["tensorflow"] != found.environment["tensorflow"]:
        return Break(located.point, VERSION, f"It shows in {located.cause}. {differences[0]}")
    return located


def _sudden_break(earlier: Sequence[Point], point: Point, rtol: float) -> Break | None:
    first = [*earlier, point][0]
    before = max((p.gap() for p in earlier), default=0.0)
    is_early = len(earlier) < _STEPS_FOR_ROUNDING
    # Only the first loss is from weights that are known to agree.
    if point.loss_gaps[0] > max(rtol, _JUMP * before):
        (_, old), (_, new) = losses_of(point.recorded)[0], losses_of(point.found)[0]
        detail = "From the same weights and batch, the loss is another."
        if old is not None and new is not None and math.isclose(old, -new, rel_tol=rtol):
            detail += " Its sign is flipped, as cosine_similarity's is between 1.15 and TF2."
        return Break(point, FORWARD, detail)
    detail = (
        "The loss agrees, and the weights after it do not. Check the optimizer and its settings, "
        "which variables are trained, and whether BatchNorm's statistics are updated."
    )
    if _update_differs(first, rtol) and first.gap() > rtol / 10:
        return Break(first, UPDATE, detail)  # Small, but there from the start.
    is_new = not any(_update_differs(p, rtol) for p in earlier[-2:])
    if is_early or (is_new and _update_differs(point, rtol)) or point.gap() == math.inf:
        return Break(point, UPDATE, detail)
    return None


def _update_differs(point: Point, rtol: float) -> bool:
    """A ReLU that rounds to its other side changes some updates a little, and never all."""
    gaps = [gap for gap in point.update_gaps if not math.isnan(gap)]
    return bool(gaps) and (min(gaps) > 10 * rtol or max(gaps) > 0.3)


def _random_ops(steps: Sequence[RecordedStep]) -> list[str]:
    return sorted({op for step in steps for op in step.random_ops})


def _unmatched(point: Point, rtol: float) -> tuple[int, bool]:
    """How many arrays of the batch have no match, and whether any of those has a look-alike."""
    old, new = (
        [digest for step in side for digest in step.batch] for side in (point.recorded, point.found)
    )
    # A rate or a flag is often fed on one side only.
    arrays = [digest for digest in old if digest.size > 1] or old
    missing = [a for a in arrays if not any(a.matches(b, rtol) for b in new)]
    spare = {b.size for b in new if not any(a.matches(b, rtol) for a in old)}
    none_match = bool(new) and len(missing) == len(arrays) > 0
    return len(missing), none_match or any(digest.size in spare for digest in missing)


def _batches_differ(points: Sequence[Point], rtol: float) -> bool:
    """A port may feed the same data in another form, so only a change from its norm counts."""
    count, is_telling = _unmatched(points[-1], rtol)
    if len(points) == 1:
        return is_telling
    return count > max(_unmatched(point, rtol)[0] for point in points[:-1])
