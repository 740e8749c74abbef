"""The outcome of a comparison."""

from __future__ import annotations

import dataclasses
import math
from typing import Any, Sequence

from tfbridge._base.pairing import listing
from tfbridge._verify.causes import explain
from tfbridge._verify.compare import Point, losses_of, measure, without_noise
from tfbridge._verify.trace import RecordedStep, Recording, for_json
from tfbridge.errors import ComparisonError, PairingError


@dataclasses.dataclass(frozen=True)
class Verdict:
    """What `verify` found. It is true if the two runs trained the same, and prints as a few lines.

    Attributes:
        same: Whether the script made every recorded step, with every gap within `rtol`.
        steps: How many recorded steps were compared.
        rtol: The tolerance that was used.
        largest_gap: The largest relative gap in any loss or variable.
        largest_gap_step: The step at which that gap was, counted from 1.
        largest_gap_in: The recorded name of the variable with that gap, or "the loss".
        recorded_on: The version of TensorFlow that made the recording.
        verified_on: The version of TensorFlow that ran the script.
        pairs: The script's name for each recorded variable.
        set_by_rounding: The variables whose gap is over `rtol` but is excused, because a change
            of one ULP in the initial weights opens a gap like it.
        first_step: The first step that differs. This and the next three are None if `same`.
        variable: The variable that differs most there, or None if only the loss differs.
        cause: The likely cause in a few words, such as "different batches" or "the update".
        detail: The evidence for that cause, and what to check.

    Example:
        verdict = verify("train.trace", "port.py")
        if not verdict:
            print(verdict.first_step, verdict.cause, verdict.detail)
    """

    same: bool
    steps: int
    rtol: float
    largest_gap: float
    largest_gap_step: int
    largest_gap_in: str
    recorded_on: str
    verified_on: str
    pairs: dict[str, str]
    set_by_rounding: list[str]
    first_step: int | None = None
    variable: str | None = None
    cause: str | None = None
    detail: str | None = None

    def __bool__(self) -> bool:
        return self.same

    def __str__(self) -> str:
        lines = [
            f"{'Same' if self.same else 'Differs'}: {self.steps} steps and {len(self.pairs)} "
            f"variables, recorded on TensorFlow {self.recorded_on}, run on {self.verified_on}.",
            f"Largest gap: {self.largest_gap:.1e} in {self.largest_gap_in} at step "
            f"{self.largest_gap_step} (tolerance {self.rtol:g}).",
        ]
        if self.same and self.set_by_rounding:
            lines.append(
                f"Further apart, but no more than rounding alone makes them: "
                f"{listing(self.set_by_rounding, 4)}."
            )
        if not self.same:
            where = f", variable {self.variable}" if self.variable else ""
            lines.append(f"First difference: step {self.first_step}{where}.")
            lines.append(f"Likely cause: {self.cause}. {self.detail}")
        return "\n".join(lines)

    def __repr__(self) -> str:
        return str(self)  # So that a failed `assert` explains itself.

    def as_json(self) -> dict[str, Any]:
        """The fields as `tfbridge verify --json` prints them.

        Example:
            >>> tfbridge.testing.verify("train.trace", "port.py").as_json()["same"]
            True
        """
        fields = dataclasses.asdict(self)
        return {"version": 1, **fields, "largest_gap": for_json(self.largest_gap)}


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
    )
    failing = next((index for index, point in enumerate(points) if point.gap() > rtol), None)
    if failing is not None:
        _refuse_two_nans(points[failing], recorded, found)
        point, cause, detail = explain(recorded, found, points[: failing + 1], rtol)
        if point.gap() == math.inf:
            detail = f"One side is not a number there. {detail}"
        if parted is not None:
            detail += (
                f" Here rounding alone also parts the losses, at step {parted}: two runs of this "
                "script do so from weights one ULP apart."
            )
        step, variable = _first_step(point, rtol), _worst_variable(point, names, rtol / 10)
    elif found.count_updates() < recorded.count_updates():
        step, variable, cause = points[-1].step + 1, None, "fewer steps"
        detail = f"The script ended there, and the recording has {len(recorded.steps)} steps."
    else:
        return verdict, points
    changes: Any = {"first_step": step, "variable": variable, "cause": cause, "detail": detail}
    return dataclasses.replace(verdict, same=False, **changes), points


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
