"""Gathers the findings of every link into the outcome of one run."""

from __future__ import annotations

import math
from typing import Iterator, Sequence

from tfbridge._verify.findings import STEPS, Finding
from tfbridge._verify.follower import Follower
from tfbridge._verify.judging import coverage, data, forward
from tfbridge._verify.judging.gradients import judge_gradients
from tfbridge._verify.judging.outcome import Outcome
from tfbridge._verify.judging.updates import judge_updates
from tfbridge._verify.measurements import Gap, StepReport
from tfbridge._verify.trace import STEP
from tfbridge.errors import ComparisonError


def judge(follower: Follower) -> Outcome:
    recorded, states, evaluations = follower.recorded, follower.states, follower.evaluations
    steps = follower.compared_steps
    if follower.other_steps is not None:  # From there on, the two are out of step.
        steps = min(steps, follower.other_steps.step - 1)
    evaluations.go_on(steps, ())
    reports = [report for report in follower.reports if report.number <= steps]
    names = [variable.name for variable in recorded.variables]
    unpaired = states.unpaired(follower.updates)
    rates = [check for check in follower.rates.values() if check is not None]
    limits: list[str] = []
    doubtful = {report.number for report in forward.in_doubt(reports)}
    clear = [report for report in reports if report.number not in doubtful]
    of_losses = list(forward.judge_forward(clear))
    of_separate_draws = list(forward.judge_separate_draws(reports, not of_losses, limits))
    found = [
        *states.findings(),
        *of_losses,
        *of_separate_draws,
        *forward.judge_frozen_draws(reports),
        *judge_gradients(clear, names, limits),
        *judge_updates(reports, recorded, rates, limits),
        *evaluations.findings.values(),
        *_judge_steps(follower),
    ]
    _refuse_two_nans(reports, found)
    ordered = [*data.if_ordered(reports), *evaluations.data_findings.values()]
    own = [variable.name for variable in follower.trace.variables]
    partners = sorted((old, new) for new, old in states.partners.recorded_of.items())
    return Outcome(
        steps=steps,
        evaluations=len(evaluations.compared),
        has_ended_early=follower.other_steps is None,
        environment=follower.trace.environment,
        differences=follower.trace.differences,
        own_names=own,
        pairs={names[old]: own[new] for old, new in partners},
        losses=[loss for report in reports for loss in report.losses],
        largest_gap=max([evaluations.largest_gap, *_gaps(clear, names)]),
        worst_gradients={
            str(report.number): names[max(report.gradients, key=report.gradients.__getitem__)]
            for report in reports
            if report.gradients
        },
        findings=found,
        data_if_ordered=ordered,
        data_if_by_chance=data.if_by_chance(follower, ordered),
        chance=follower.trace.chance,
        data_digest=follower.data_digest.hexdigest(),
        needs_replay=evaluations.needs_replay or any(r.is_blocked_by_data for r in reports),
        may_draw_in_another_order=bool(of_separate_draws),
        shuffles=follower.trace.shuffles,
        shuffles_by=sorted(follower.host.shuffles_by),
        compared=coverage.compared(follower, reports, rates),
        not_compared=[*coverage.not_compared(follower, reports, rates, unpaired), *limits],
    )


def _gaps(reports: Sequence[StepReport], names: Sequence[str]) -> Iterator[Gap]:
    for report in (report for report in reports if not report.is_blocked_by_data):
        yield from (Gap(loss.gap, loss.step, "the loss") for loss in report.losses)
        for number in set(report.gradients).intersection(report.updates) - report.not_replayed:
            yield Gap(report.updates[number].gap(), report.number, names[number])


def _judge_steps(follower: Follower) -> Iterator[Finding]:
    recorded = len(follower.recorded.events_of(STEP))
    if follower.other_steps is not None:
        yield follower.other_steps
    elif follower.compared_steps < recorded:
        detail = f"The script ended there, and the recording has {recorded} steps."
        yield Finding(STEPS, follower.compared_steps + 1, None, 1.0, detail)


def _refuse_two_nans(reports: Sequence[StepReport], found: Sequence[Finding]) -> None:
    for loss in (loss for report in reports for loss in report.losses):
        is_broken = not (math.isfinite(loss.recorded) or math.isfinite(loss.own))
        if is_broken and not any(finding.step < loss.step for finding in found):
            raise ComparisonError(
                f"Both runs stop being numbers at step {loss.step}, which shows nothing. Make the "
                "training stable, or record fewer steps."
            )
