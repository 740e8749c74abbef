"""The findings about the batches: one by one, or as a whole where chance gives their order."""

from __future__ import annotations

import dataclasses
from typing import Sequence

from tfbridge._verify.findings import Finding, first_of
from tfbridge._verify.follower import Follower
from tfbridge._verify.links.data import NEAR
from tfbridge._verify.measurements import StepReport
from tfbridge._verify.probes.probe import SHUFFLE


def if_ordered(reports: Sequence[StepReport]) -> list[Finding]:
    found = []
    for report in reports:
        # Inputs that are far apart while the results agree are the same data in another form.
        is_harmless = report.data == report.data_in_use and report.results_agree
        if report.data is not None and not (is_harmless and report.data.gap > NEAR):
            found.append(report.data)
    return [first_of(found)] if found else []


def if_by_chance(follower: Follower, ordered: list[Finding]) -> list[Finding]:
    recorded, own = follower.recorded, follower.trace
    causes = {*recorded.chance, *own.chance}
    has_other_samples = follower.has_other_samples or follower.evaluations.has_other_samples
    if not ordered or (causes == {SHUFFLE} and not has_other_samples):
        return ordered  # The order came out the same, so the samples can be compared as they are.
    found = list(follower.batches.findings())
    if follower.has_other_samples and SHUFFLE in causes and recorded.shuffles != own.shuffles:
        where = "in the recording" if recorded.shuffles else "here"
        detail = (
            f"The samples come in another order. A Dataset shuffles them {where}, and no "
            "shuffling was seen on the other side."
        )
        found.append(dataclasses.replace(ordered[0], detail=detail))
    return found
