"""Compares how many random numbers each step draws, and whether they are new at every step."""

from __future__ import annotations

from typing import Iterator, Mapping, Sequence

from tfbridge._verify.findings import RANDOMNESS, Finding, counted
from tfbridge._verify.probes.draws import is_continuous
from tfbridge._verify.trace import Draw

StepDraws = Mapping[str, Draw]
# From this many on, draws are taken to be a loop's, which padding can make longer.
_LOOP = 3


def difference(old: StepDraws, new: StepDraws, results_agree: bool) -> str | None:
    """How two steps' draws differ, if they do.

    Where the results agree, a draw that only one side makes has no effect, as with a dropout rate
    of 0. But a draw that one side shares and the other repeats has one, which equal values hide.
    """
    for kind in sorted({*old, *new}):
        times = [side[kind].times if kind in side else 0 for side in (old, new)]
        is_sure = all(side[kind].is_surely_used for side in (old, new) if kind in side)
        is_one_sided = not min(times) and not results_agree
        if is_one_sided or (is_sure and 0 < min(times) < _LOOP and times[0] != times[1]):
            return (
                f"The recorded step draws {_listed(old)}, and this one {_listed(new)}. Check that "
                "dropout and noise are on, are as many, and have the same shapes."
            )
    return None


def _listed(draws: StepDraws) -> str:
    def described(kind: str) -> str:
        name, _, size = kind.rpartition(" of ")
        return f"{counted(draws[kind].times, 'array')} of {size} {name} values"

    return " and ".join(map(described, sorted(draws))) or "nothing"


def frozen_draws(steps: Sequence[tuple[int, StepDraws, StepDraws]]) -> Iterator[Finding]:
    """The steps are those of one loss. Each has its number, its recorded draws and its own."""
    for kind in sorted({kind for _, old, _ in steps for kind in old if is_continuous(kind)}):
        both = [step for step in steps if kind in step[1] and kind in step[2]]
        was_frozen = len({old[kind].checksum for _, old, _ in both}) == 1
        is_frozen = len({new[kind].checksum for _, _, new in both}) == 1
        if was_frozen != is_frozen:
            frozen, fresh = ("here", "in the recording")[:: 1 if is_frozen else -1]
            detail = (
                f"Its numbers are the same at every step {frozen}, and new ones {fresh}. A "
                "stateless op, or Keras 3 with an integer seed, repeats its draw."
            )
            yield Finding(RANDOMNESS, both[1][0], f"the draw {kind}", 1.0, detail)
