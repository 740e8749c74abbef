"""Runs a script from a recording's weights, and once more where rounding may be the cause."""

from __future__ import annotations

import os
import tempfile
from typing import Mapping, Sequence

from tfbridge._run.launch import Launch
from tfbridge._verify.measurements import LossPair
from tfbridge._verify.partners import check_names
from tfbridge._verify.processes import run_child
from tfbridge._verify.verdict import Verdict
from tfbridge._verify.version_1.compare import losses_of
from tfbridge._verify.version_1.judge import judge
from tfbridge._verify.version_1.trace import Recording, load_trace


def compare_by_drift(
    recorded: Recording, path: str, launch: Launch, rtol: float, names: Mapping[str, str]
) -> tuple[Verdict, Sequence[LossPair]]:
    def follow(is_nudged: bool) -> Recording:
        with tempfile.TemporaryDirectory() as folder:
            output = os.path.join(folder, "trace")
            job = {"path": path, "output": output, "names": names, "is_nudged": is_nudged}
            run_child("drift", launch, job)
            return load_trace(output)

    found = follow(is_nudged=False)
    check_names(names.values(), [variable.name for variable in found.variables], "script")
    verdict, points = judge(recorded, found, rtol)
    # Weights that part while the losses go on agreeing may be ones that only rounding moves.
    first = verdict.first_step or 0
    if verdict.variable and all(max(p.loss_gaps) <= rtol for p in points if p.step <= first + 1):
        verdict, points = judge(recorded, found, rtol, twin=follow(is_nudged=True))
    return verdict, [
        LossPair(point.step, label, old, new, gap)
        for point in points
        for (label, old), (_, new), gap in zip(
            losses_of(point.recorded), losses_of(point.found), point.loss_gaps
        )
        if old is not None and new is not None
    ]
