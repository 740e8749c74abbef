"""Judges two runs that were left to drift from the same weights."""

from __future__ import annotations

import dataclasses
import math
from typing import Any, Sequence

from tfbridge._base.pairing import listing
from tfbridge._verify import findings
from tfbridge._verify.verdict import Verdict
from tfbridge._verify.version_1 import causes
from tfbridge._verify.version_1.compare import Point, losses_of, measure, without_noise
from tfbridge._verify.version_1.trace import RecordedStep, Recording
from tfbridge.errors import ComparisonError, PairingError

_CANNOT_SHOW = (
    "This trace has format 1, so the two runs were only left to drift from the recorded weights. "
    "It cannot show a fault in the starting values, in untrained scalars and integers, in a "
    "schedule's later rates or in evaluation, and it may miss a small steady error such as a "
    "weight decay. Record it again with this release."
)
_LINKS = {
    causes.BATCHES: findings.DATA,
    causes.RANDOMNESS: findings.RANDOMNESS,
    causes.UPDATE: findings.UPDATE,
    findings.FEWER_STEPS: findings.STEPS,
}


def judge(
    recorded: Recording, found: Recording, rtol: float, twin: Recording | None = None
) -> tuple[Verdict, Sequence[Point]]:
    points = measure(recorded, found)
    if not points:
        raise ComparisonError(
            "The two runs never have the same number of updates behind them. Record more steps."
        )
    _refuse_unpaired(recorded, found)
    names = [recorded.variables[variable.partner or 0].name for variable in found.variables]
    points, noisy, parted = without_noise(points, found, twin, rtol) if twin else (points, [], None)
    worst = max(points, key=Point.gap)
    verdict = Verdict(
        same=True,
        steps=points[-1].step,
        rtol=rtol,
        largest_gap=worst.gap(),
        largest_gap_step=worst.step,
        largest_gap_in=_worst_variable(worst, names, worst.gap()) or "the loss",
        recorded_on=recorded.environment.get("tensorflow", "?"),
        verified_on=found.environment["tensorflow"],
        pairs={name: variable.name for name, variable in zip(names, found.variables)},
        set_by_rounding=[names[index] for index in noisy],
        compared=[f"the losses and weights of {findings.counted(points[-1].step, 'step')}"],
        not_compared=[_CANNOT_SHOW],
    )
    failing = next((index for index, point in enumerate(points) if point.gap() > rtol), None)
    if failing is not None:
        _refuse_two_nans(points[failing], recorded, found)
        point, cause, detail = causes.explain(recorded, found, points[: failing + 1], rtol)
        if point.gap() == math.inf:
            detail = f"One side is not a number there. {detail}"
        if parted is not None:
            detail += (
                f" Here rounding alone also parts the losses, at step {parted}: two runs of this "
                "script do so from weights one ULP apart."
            )
        step, variable = _first_step(point, rtol), _worst_variable(point, names, rtol / 10)
    elif found.count_updates() < recorded.count_updates():
        step, variable, cause = points[-1].step + 1, None, findings.FEWER_STEPS
        detail = f"The script ended there, and the recording has {len(recorded.steps)} steps."
    else:
        return verdict, points
    changes: Any = {"first_step": step, "variable": variable, "cause": cause, "detail": detail}
    link = _LINKS.get(cause, findings.FORWARD if variable is None else findings.UPDATE)
    link = findings.FORWARD if cause == causes.FORWARD else link
    finding = findings.Finding(
        link, step, variable, worst.gap(), f"Likely cause: {cause}. {detail}"
    )
    return dataclasses.replace(verdict, same=False, findings=[finding], **changes), points


def _worst_variable(point: Point, names: Sequence[str], least: float) -> str | None:
    gap = max(point.variable_gaps)
    return names[point.variable_gaps.index(gap)] if gap >= least else None


def _first_step(point: Point, rtol: float) -> int:
    """A point can span several recorded steps, of which only the losses are known apart."""
    gaps = iter(point.loss_gaps)
    for index, step in enumerate(point.recorded):
        if max(next(gaps) for _ in step.losses) > rtol:
            return point.step - len(point.recorded) + index + 1
    return point.step


def _refuse_unpaired(recorded: Recording, found: Recording) -> None:
    partners = {variable.partner for variable in found.variables}
    left = [
        f"{variable.name} {list(variable.initial.shape)}"
        for index, variable in enumerate(recorded.variables)
        if index not in partners and variable.since < found.count_updates()
    ]
    if left:
        raise PairingError(
            f"Variables are left unpaired: the script has none for {listing(left)}. Both must "
            "have the same variables, of the same shapes."
        )


def _refuse_two_nans(point: Point, recorded: Recording, found: Recording) -> None:
    def is_broken(trace: Recording, last: RecordedStep) -> bool:
        row = 1 + next(index for index, step in enumerate(trace.steps) if step is last)
        numbers = [value or 0.0 for _, value in losses_of(trace.steps[:row])]
        numbers += [variable.history(len(trace.steps))[row, 0] for variable in trace.variables]
        return not all(map(math.isfinite, numbers))

    if is_broken(recorded, point.recorded[-1]) and is_broken(found, point.found[-1]):
        raise ComparisonError(
            f"Both runs stop being numbers at step {point.step}, which shows nothing. Make the "
            "training stable, or record fewer steps."
        )
