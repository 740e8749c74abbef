"""One difference between a recording and the run that followed it."""

from __future__ import annotations

import dataclasses
from typing import Sequence

START, DATA, RANDOMNESS, FORWARD = "start", "data", "randomness", "forward"
GRADIENTS, UPDATE, SCHEDULE = "gradients", "update", "schedule"
EVALUATION, STEPS = "evaluation", "steps"
# Each link, in the order of the verdict, with the words for it as a cause.
CAUSES = {
    START: "the starting values",
    DATA: "different batches",
    RANDOMNESS: "different randomness",
    FORWARD: "the forward pass",
    GRADIENTS: "the gradients",
    UPDATE: "the update",
    SCHEDULE: "the learning rate's schedule",
    EVALUATION: "the evaluation",
    STEPS: "other steps",
}
FEWER_STEPS = "fewer steps"


@dataclasses.dataclass(frozen=True)
class Finding:
    """One link that differs, although both runs gave it the same inputs.

    Attributes:
        link: "start", "data", "randomness", "forward", "gradients", "update", "schedule",
            "evaluation" or "steps".
        step: The first recorded step at which it differs, counted from 1. For an evaluation it is
            the number of steps before it.
        name: The recorded name of the input, variable, loss or result that differs most, if any.
        gap: The size of the difference, relative to what was compared. 1 stands for any that is
            as large as the value itself.
        detail: The evidence, and what to check.

    Example:
        for finding in verify("train.trace", "port.py").findings:
            print(finding.link, finding.step, finding.name, finding.gap)
    """

    link: str
    step: int
    name: str | None
    gap: float
    detail: str

    def __str__(self) -> str:
        where = f"{'after' if self.link == EVALUATION else 'at'} step {self.step}"
        name = f", {self.name}" if self.name else ""
        size = f", gap {self.gap:.1e}" if self.link != STEPS else ""
        return f"{self.link.capitalize()}, {where}{name}{size}. {self.detail}"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def first_of(found: Sequence[Finding]) -> Finding:
    """The first of one kind of difference, which says how many more steps have it."""
    more = f" It differs at {counted(len(found) - 1, 'later step')} too." if found[1:] else ""
    return dataclasses.replace(found[0], detail=found[0].detail + more)
