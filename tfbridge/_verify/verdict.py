"""The outcome of a comparison."""

from __future__ import annotations

import dataclasses
from typing import Any, Sequence

from tfbridge._base.pairing import listing
from tfbridge._verify.findings import Finding, counted
from tfbridge._verify.trace import for_json


@dataclasses.dataclass(frozen=True)
class Verdict:
    """What `verify` found. It is true if the two runs trained the same, and prints as a few lines.

    Attributes:
        same: Whether the script made every recorded step, and no link differs.
        steps: How many recorded steps were compared.
        rtol: The tolerance that was used.
        largest_gap: The largest relative gap in any loss, update or result.
        largest_gap_step: The step at which that gap was, counted from 1.
        largest_gap_in: The recorded name of what has that gap, or "the loss".
        recorded_on: The version of TensorFlow that made the recording.
        verified_on: The version of TensorFlow that ran the script.
        pairs: The script's name for each recorded variable.
        set_by_rounding: Empty, unless the trace has format 1. There, the variables whose gap is
            excused because a change of one ULP in the initial weights opens a gap like it.
        first_step: The first step that differs. This and the next three are None if `same`.
        variable: The variable that differs most there, or None if none was measured.
        cause: The link that differs there, in a few words such as "different batches".
        detail: The evidence for that cause, and what to check.
        findings: A `Finding` for each difference, in the order of the links.
        compared: What was compared, in phrases.
        not_compared: What was not compared, or only in part, in sentences.
        evaluations: How many recorded evaluations were compared.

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
    findings: Sequence[Finding] = ()
    compared: Sequence[str] = ()
    not_compared: Sequence[str] = ()
    evaluations: int = 0

    def __bool__(self) -> bool:
        return self.same

    def __str__(self) -> str:
        seen = (
            counted(self.steps, "step") if self.steps else counted(self.evaluations, "evaluation")
        )
        lines = [
            f"{'Same' if self.same else 'Differs'}: {seen} and "
            f"{counted(len(self.pairs), 'variable')}, recorded on TensorFlow {self.recorded_on}, "
            f"run on {self.verified_on}."
        ]
        if self.findings:
            return "\n".join([*lines, *(f"- {finding}" for finding in self.findings)])
        where = f" in {self.largest_gap_in} at step {self.largest_gap_step}"
        lines.append(
            f"Largest gap: {self.largest_gap:.1e}{where if self.largest_gap else ''} "
            f"(tolerance {self.rtol:g})."
        )
        if self.set_by_rounding:
            lines.append(
                f"Further apart, but no more than rounding alone makes them: "
                f"{listing(self.set_by_rounding, 4)}."
            )
        if self.compared:
            lines.append(f"Compared: {'; '.join(self.compared)}.")
        if self.not_compared:
            lines += ["Not compared:", *(f"- {limit}" for limit in self.not_compared)]
        return "\n".join(lines)

    def __repr__(self) -> str:
        return str(self)  # So that a failed `assert` explains itself.

    def as_json(self) -> dict[str, Any]:
        """The fields as `tfbridge verify --json` prints them.

        Example:
            >>> tfbridge.testing.verify("train.trace", "port.py").as_json()["same"]
            True
        """
        return dict(for_json({"version": 1, **dataclasses.asdict(self)}))
