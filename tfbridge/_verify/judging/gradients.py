"""The findings about the gradients, in the steps whose forward pass agrees."""

from __future__ import annotations

import collections
from typing import Iterator, NamedTuple, Sequence

from tfbridge._base.pairing import listing
from tfbridge._verify.findings import GRADIENTS, Finding, counted
from tfbridge._verify.measurements import StepReport

# A ReLU or a pooling that rounds to its other side changes a gradient, now and then, by up to this.
_KINK = 0.1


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
    for report in (report for report in reports if report.has_the_same_forward_pass):
        counts.update(report.gradients.keys())
        for number, (gap, ratio) in report.gradients.items():
            if gap > 10 * report.rtol:
                excesses[number].append(_Excess(report.number, gap, ratio))
        for number in report.left_untrained():
            missing.setdefault(number, report.number)
    wrong = [number for number, found in excesses.items() if _is_a_fault(found, counts[number])]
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
            "the like that rounds to its other side, because the other steps agree."
        )
    if missing:
        untrained = [names[number] for number in missing]
        detail = f"The recording trains {listing(untrained, 6)}, and the script does not."
        yield Finding(GRADIENTS, min(missing.values()), untrained[0], 1.0, detail)


def _is_a_fault(found: Sequence[_Excess], steps: int) -> bool:
    """It is one if it is large, or if it is there at most steps."""
    largest = max(excess.gap for excess in found)
    return largest > _KINK or (2 * len(found) > steps and (steps > 2 or largest > _KINK / 10))
