"""Says what a run has compared, and what it has not."""

from __future__ import annotations

from typing import Iterator, Sequence

from tfbridge._base.pairing import listing
from tfbridge._verify.findings import counted
from tfbridge._verify.follower import Follower
from tfbridge._verify.links.schedule import RateCheck
from tfbridge._verify.measurements import StepReport
from tfbridge._verify.probes.rates import LAST_UPDATE
from tfbridge._verify.trace import EVALUATION, STEP


def compared(
    follower: Follower, reports: Sequence[StepReport], rates: Sequence[RateCheck]
) -> list[str]:
    paired, drawn = len(follower.states.partners.recorded_of), len(follower.states.drawn)
    how = f" ({drawn} by distribution)" if drawn else ""
    parts = [f"the start of {counted(paired, 'variable')}{how}"] if paired else []
    links = {
        "inputs": any(report.has_inputs for report in reports),
        "random draws": any(report.own_draws for report in reports),
        "losses": any(report.losses for report in reports),
        "gradients": any(report.gradients for report in reports),
        "updates": any(report.updates for report in reports),
    }
    seen = [name for name, is_seen in links.items() if is_seen]
    if seen:
        names = " and ".join(filter(None, [", ".join(seen[:-1]), seen[-1]]))
        parts.append(f"the {names} of {counted(follower.compared_steps, 'step')}")
    if rates and not any(check.why_not_ahead() for check in rates):
        parts.append(f"the learning rate up to update {LAST_UPDATE:,}")
    if follower.evaluations.compared:
        parts.append(counted(len(follower.evaluations.compared), "evaluation"))
    return parts


def not_compared(
    follower: Follower,
    reports: Sequence[StepReport],
    rates: Sequence[RateCheck],
    unpaired: Sequence[str],
) -> Iterator[str]:
    if reports:
        yield from _of_training(follower, reports, rates)
    partnered = follower.states.partners.recorded_of
    spare = [v.name for number, v in enumerate(follower.trace.variables) if number not in partnered]
    for names, side in ((unpaired, "the recording"), (spare, "the script")):
        if names:
            yield f"Variables that only {side} has: {listing(names, 6)}."
    yield from _of_evaluations(follower)
    yield from dict.fromkeys([*follower.recorded.not_recorded, *follower.trace.not_recorded])


def _of_training(
    follower: Follower, reports: Sequence[StepReport], rates: Sequence[RateCheck]
) -> Iterator[str]:
    steps, stopped_by = follower.recorded.events_of(STEP), follower.recorded.stopped_by
    if stopped_by:
        why = " to keep to its size limit" if stopped_by == "size" else ""
        yield f"Anything after step {len(steps)}, where the recording was stopped{why}."
    elif follower.has_refused_a_step:
        yield f"The script's steps after step {len(steps)}, where the recorded one ended."
    if reports[0].updates and not reports[-1].updates:
        yield f"The update of step {reports[-1].number}, the script's last."
    reasons = sorted(filter(None, {check.why_not_ahead() for check in rates}))
    if reasons or not rates:
        why = "; ".join(reasons) or "the rate that an update uses could not be read on both sides"
        yield f"The learning rate after the recorded steps: {why}."
    norms = [entry.global_norm for step in steps for entry in step.gradients]
    if norms:
        yield (
            f"Any clipping at a norm above {max(norms):.3g}, the largest that the gradients "
            "reached: it never acted."
        )
    unseen = list(dict.fromkeys(name for report in reports for name in report.unseen_inputs))
    if unseen:
        yield f"Recorded inputs for which none was seen here: {listing(unseen, 6)}."
    if not any(step.inputs for step in steps):
        yield "The batches: no input of the recorded steps was seen."
    if not any(report.losses for report in reports):
        yield "The loss, which one side does not compute in its steps."


def _of_evaluations(follower: Follower) -> Iterator[str]:
    evaluations = follower.evaluations
    recorded = sum(bool(event.outputs) for event in follower.recorded.events_of(EVALUATION))
    if not recorded:
        yield "Evaluation: the recording has none."
    elif len(evaluations.compared) < recorded:
        yield (
            f"{recorded - len(evaluations.compared)} of {recorded} recorded evaluations: after the "
            "same step, the script makes none with the same inputs and a like result."
        )
    if evaluations.left_out:
        names = sorted(evaluations.left_out)
        yield f"Recorded results that the script does not give: {listing(names, 6)}."
