"""The findings about the gradients, in the steps whose forward pass agrees."""

from __future__ import annotations

import collections
import statistics
from typing import Iterator, NamedTuple, Sequence

from tfbridge._base.pairing import listing
from tfbridge._verify.findings import GRADIENTS, Finding, counted
from tfbridge._verify.measurements import StepReport

# A ReLU or a pooling that rounds to its other side changes a gradient, now and then, by up to this.
_KINK = 0.1
_STEADY_KINKS, _LARGE_MODEL = 0.03, 1e6


class _Excess(NamedTuple):
    step: int
    gap: float
    ratio: float


def judge_gradients(
    reports: Sequence[StepReport], names: Sequence[str], limits: list[str]
) -> Iterator[Finding]:
    """`limits` gains what was excused."""
    counts: collections.Counter[int] = collections.Counter()
    excesses = collections.defaultdict(list)
    missing: dict[int, int] = {}
    spare: dict[int, int] = {}
    for report in (report for report in reports if report.has_the_same_forward_pass):
        counts.update(report.gradients.keys())
        for number, (gap, ratio) in report.gradients.items():
            if gap > 10 * report.rtol:
                excesses[number].append(_Excess(report.number, gap, ratio))
        for number in report.left_untrained():
            missing.setdefault(number, report.number)
        for number in report.trained_only_here():
            spare.setdefault(number, report.number)
    is_large = any(report.size > _LARGE_MODEL for report in reports)
    wrong = [n for n, found in excesses.items() if _is_a_fault(found, counts[n], is_large)]
    if wrong:
        first, *others = sorted(wrong, key=lambda n: (excesses[n][0].step, -excesses[n][0].gap))
        step, gap, ratio = excesses[first][0]
        detail = (
            f"The loss agrees, and this gradient does not: its norm is {ratio:.4g} times the "
            "recorded one. Check stop_gradient, values that pass through NumPy or leave the tape, "
            "and whether the loss is summed or averaged."
        )
        if others:
            detail += f" These differ too: {listing([names[n] for n in others], 6)}."
        yield Finding(GRADIENTS, step, names[first], gap, detail)
    elif excesses:
        kinks = [excess for found in excesses.values() for excess in found]
        steps = sorted({kink.step for kink in kinks})
        limits.append(
            f"A gap of up to {max(kink.gap for kink in kinks):.0e} in gradients, at "
            f"{counted(len(steps), 'step')} ({listing(steps, 4)}). It was put down to a ReLU or "
            "the like that rounds to its other side."
        )
    for found, one, other in ((missing, "recording", "script"), (spare, "script", "recording")):
        if found:
            trained = [names[number] for number in found]
            detail = f"The {one} trains {listing(trained, 6)}, and the {other} does not."
            yield Finding(GRADIENTS, min(found.values()), trained[0], 1.0, detail)


def _is_a_fault(found: Sequence[_Excess], steps: int, is_large_model: bool) -> bool:
    """It is one if it is large, or if it is there at most steps and is not what kinks give.

    With millions of activations, a few round to their other side at every step. That changes a
    gradient by a share near the root of float32's precision, and in no steady direction.
    """
    gaps = [excess.gap for excess in found]
    if max(gaps) > _KINK or 2 * len(found) <= steps:
        return max(gaps) > _KINK
    if statistics.median(gaps) > _STEADY_KINKS or (steps > 2 and not is_large_model):
        return True
    scales = [excess.ratio - 1 for excess in found]
    is_one_way = min(scales) > 0 or max(scales) < 0
    sizes = sorted(map(abs, scales))
    return steps > 2 and is_one_way and sizes[-1] < 1.5 * sizes[0] and sizes[0] > 0.7 * min(gaps)
