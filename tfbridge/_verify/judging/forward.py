"""The findings about the losses, and about the random draws that go into them."""

from __future__ import annotations

import collections
import math
from typing import Iterable, Iterator, Sequence

from tfbridge._base.pairing import listing
from tfbridge._verify.findings import FORWARD, RANDOMNESS, Finding, first_of
from tfbridge._verify.links import randomness
from tfbridge._verify.measurements import LossPair, StepReport


def in_doubt(reports: Sequence[StepReport]) -> list[StepReport]:
    """The steps that may differ only because their separate draws came in another order."""
    return [
        report
        for report in reports
        if report.has_separate_draws and not (report.results_agree or report.is_blocked_by_data)
        if not (report.loss_agrees and report.has_matching_draws)
    ]


def judge_separate_draws(
    reports: Sequence[StepReport], others_agree: bool, limits: list[str]
) -> Iterator[Finding]:
    """`limits` gains what could not be compared."""
    doubtful = [r for r in in_doubt(reports) if r.has_matching_draws] if others_agree else []
    if doubtful:
        loss = max(doubtful[0].losses, key=lambda each: each.gap)
        detail = (
            "The loss agrees while draws of one size share their values, and not when each has its "
            f"own: it is {loss.own:.7g} here and {loss.recorded:.7g} in the recording. Check any "
            "term that compares two noisy passes, and that the draws come in the same order."
        )
        yield Finding(FORWARD, loss.step, loss.label, loss.gap, detail)
    is_shown = any(r.has_separate_draws and r.results_agree for r in reports)
    if not is_shown and any(d.times > 1 for r in reports for d in r.recorded_draws.values()):
        limits.append(
            "Terms that vanish when a step's random draws of one size are equal, as they were "
            "made here. A distance between two dropout passes is one."
        )


def judge_forward(reports: Sequence[StepReport]) -> Iterator[Finding]:
    by_draws, by_label = [], collections.defaultdict(list)
    for report in (report for report in reports if not report.is_blocked_by_data):
        draws = randomness.difference(report.recorded_draws, report.own_draws, report.loss_agrees)
        wrong = [loss for loss in report.losses if loss.gap > report.rtol]
        if draws:
            gap = max((loss.gap for loss in wrong), default=1.0)
            by_draws.append(Finding(RANDOMNESS, report.number, None, gap, draws))
            continue
        for loss in wrong:
            by_label[loss.label].append(_of_a_loss(loss, report))
    yield from (first_of(found) for found in (by_draws, *by_label.values()) if found)


def _of_a_loss(loss: LossPair, report: StepReport) -> Finding:
    detail = (
        f"From the same weights, batch and random draws, the loss is {loss.own:.7g} here and "
        f"{loss.recorded:.7g} in the recording."
    )
    if math.isclose(loss.own, -loss.recorded, rel_tol=report.rtol):
        detail += " Its sign is flipped, as cosine_similarity's is between 1.15 and TF2."
    if report.replayed:
        detail += f" Check that the replay paired the inputs rightly: {listing(report.replayed)}."
    if report.unseen_inputs:
        detail += (
            f" Nothing here was seen to stand for {listing(report.unseen_inputs, 4)}, so the data "
            "may be the cause too."
        )
    return Finding(FORWARD, loss.step, loss.label, loss.gap, detail)


def judge_frozen_draws(reports: Sequence[StepReport]) -> Iterable[Finding]:
    by_loss = collections.defaultdict(list)
    for report in reports:
        labels = tuple(loss.label for loss in report.losses)
        by_loss[labels].append((report.number, report.recorded_draws, report.own_draws))
    found = [each for steps in by_loss.values() for each in randomness.frozen_draws(steps)]
    return {each.name: each for each in reversed(found)}.values()
