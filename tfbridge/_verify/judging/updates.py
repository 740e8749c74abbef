"""The findings about the state after each step, and about the rates, which may explain them."""

from __future__ import annotations

import dataclasses
import math
from typing import Iterator, Mapping, Sequence

from tfbridge._base.pairing import listing
from tfbridge._verify.findings import EVALUATION, UPDATE, Finding
from tfbridge._verify.links.schedule import RateCheck
from tfbridge._verify.links.update import gap_without_gradient
from tfbridge._verify.measurements import Gap, StepReport
from tfbridge._verify.trace import Trace

_OF_A_RACE = 0.5
_OF_WEIGHTS = "From the same weights and gradients, it differs by that share of its update."
_WHAT_TO_CHECK = "Check the optimizer and its settings, weight decay and clipping."
_IN_AN_EVALUATION = (
    "It agrees after the step, and then changes in or after an evaluation, which the recorded one "
    "does not. Check that the evaluation has training=False."
)
_OF_OTHER_STATE = (
    "This state has no gradient, and changes in another way than in the recording. Check that "
    "statistics, averages and counters are updated, and by the same rule."
)


def judge_updates(
    reports: Sequence[StepReport],
    recorded: Trace,
    rates: list[RateCheck],
    limits: list[str],
) -> Iterator[Finding]:
    """`rates` loses those that cannot be compared, and `limits` gains what was not."""
    trained, untrained = _first_differences(reports, recorded, limits)
    advice = _WHAT_TO_CHECK
    for check in list(rates):
        used = check.first_used_difference()
        if used is not None:
            step, old, new = used
            affected = [number for number in check.recorded.variables if number in trained]
            if step == check.recorded.used[0][0] and not affected:
                rates.remove(check)  # The updates agree, so the two rates mean other things.
                continue
            if check.is_constant():
                advice = f"The learning rate is {new:.6g} here, and {old:.6g} in the recording."
                continue
            trained = {n: gap for n, gap in trained.items() if n not in affected or gap.step < step}
        yield from check.findings()
    if trained:
        yield _finding(trained, f"{_OF_WEIGHTS} {advice}")
    late = {
        number: gap
        for number, gap in untrained.items()
        if any(r.number == gap.step and number in r.changed_by_evaluation for r in reports)
    }
    if late:
        yield dataclasses.replace(_finding(late, _IN_AN_EVALUATION), link=EVALUATION)
    if len(late) < len(untrained):
        yield _finding({n: gap for n, gap in untrained.items() if n not in late}, _OF_OTHER_STATE)


def _first_differences(
    reports: Sequence[StepReport], recorded: Trace, limits: list[str]
) -> tuple[dict[int, Gap], dict[int, Gap]]:
    """Of each variable that has a gradient, and of each that has none."""
    trained: dict[int, Gap] = {}
    untrained: dict[int, Gap] = {}
    # Their optimizer's state has had a gradient that was not the recorded one.
    spoilt: set[int] = set()
    racing: dict[str, Gap] = {}
    for report in reports:
        spoilt |= report.not_replayed & report.recorded_gradients
        with_gradients = {*report.gradients, *report.not_replayed, *report.recorded_gradients}
        others = [moved for number, moved in report.updates.items() if number not in with_gradients]
        unseen, one_sided = [], {*report.left_untrained(), *report.trained_only_here()}
        for number in sorted(set(report.updates) - spoilt - one_sided):
            moved, variable = report.updates[number], recorded.variables[number]
            gap = Gap(moved.gap(), report.number, variable.name)
            has_unseen_gradient = (
                number in report.recorded_gradients or not report.recorded_gradients
            )
            if number in report.gradients:
                if gap.size > report.rtol:
                    trained.setdefault(number, gap)
            elif not report.has_the_same_forward_pass:
                continue
            elif variable.is_trainable and moved.move and has_unseen_gradient:
                unseen.append((gap, number))
            else:
                gap = gap._replace(size=gap_without_gradient(moved, others))
                if gap.size > 10 * report.rtol and variable.name in recorded.racing:
                    racing[variable.name] = gap
                if gap.size > (_OF_A_RACE if variable.name in racing else 10 * report.rtol):
                    (trained if number in with_gradients else untrained).setdefault(number, gap)
        if unseen:
            # Adam makes whole steps out of a gradient's rounding, so a few may be far apart.
            median, number = sorted(unseen)[len(unseen) // 2]
            if median.size > 100 * report.rtol:
                trained.setdefault(number, median)
            limit = (
                "Gradients that one side takes where they cannot be seen, as in an imported graph. "
                f"Their updates were compared roughly: half of them within {100 * report.rtol:g}."
            )
            limits += [limit] if limit not in limits else []
    if racing:
        limits.append(
            "State that the original writes several times in one run, in no fixed order, was "
            f"compared only to {_OF_A_RACE} of its change: {listing(list(racing), 4)}."
        )
    return trained, untrained


def _finding(found: Mapping[int, Gap], detail: str) -> Finding:
    first, *others = sorted(found.values(), key=lambda gap: (gap.step, -gap.size))
    if first.size == math.inf:
        detail = f"One side is not a number there. {detail}"
    if others:
        detail += f" These differ too: {listing([f'{g.name} ({g.size:.0e})' for g in others], 6)}."
    return Finding(UPDATE, first.step, first.name, first.size, detail)
