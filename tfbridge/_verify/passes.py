"""Runs a script beside a recording as often as the verdict needs, and gives that verdict."""

from __future__ import annotations

import contextlib
import dataclasses
from typing import Mapping, Sequence

from tfbridge._run.launch import Launch
from tfbridge._verify import findings as links
from tfbridge._verify.findings import CAUSES, Finding
from tfbridge._verify.judging.outcome import Outcome
from tfbridge._verify.measurements import Gap, LossPair
from tfbridge._verify.partners import check_names
from tfbridge._verify.processes import run_child
from tfbridge._verify.trace import STEP, Trace
from tfbridge._verify.verdict import Verdict
from tfbridge.errors import ComparisonError, ScriptError

_ORDER = list(CAUSES)
_VERSION = "a known version difference"
_REPLAYED = (
    "\nIt was being given the recorded batches in place of its own. If it runs by itself, they may "
    "have been paired wrongly: pass the inputs in the original's order, or under its names."
)
_OF_THE_MODEL = (links.RANDOMNESS, links.FORWARD, links.GRADIENTS, links.UPDATE, links.EVALUATION)


def compare(
    recorded: Trace,
    path: str,
    launch: Launch,
    rtol: float,
    names: Mapping[str, str],
    wants_curve: bool,
) -> tuple[Verdict, Sequence[LossPair]]:
    """The verdict, and the losses of a run that is left to itself if `wants_curve`."""

    def follow(**settings: bool) -> Outcome:
        job = {"path": path, "rtol": rtol, "names": names, **settings}
        try:
            return Outcome.from_json(run_child("follow", launch, job))
        except ScriptError as error:
            raise ScriptError(
                f"{error}{_REPLAYED}" if settings["replays"] else str(error)
            ) from None

    # A port may take the same data in another form, which a replay would spoil. So its own batches
    # come first, unless the recorded ones have an order that it cannot be expected to repeat.
    first = last = follow(replays=bool(recorded.chance))
    check_names(names.values(), first.own_names, "script")
    trouble = ""
    if first.needs_replay and not recorded.chance:
        try:
            last = follow(replays=True)
        except (ComparisonError, ScriptError) as error:
            trouble = f" A second run, on the recorded batches, failed: {error}"
    if last.may_draw_in_another_order:
        with contextlib.suppress(ComparisonError, ScriptError):  # Then the finding stands.
            replays = last is not first or bool(recorded.chance)
            reversed_run = follow(replays=replays, reverses_draws=True)
            last = last if reversed_run.may_draw_in_another_order else reversed_run
    causes = list(dict.fromkeys([*recorded.chance, *first.chance]))
    if not causes and last.data_digest != first.data_digest:
        causes = ["two runs of the script give other ones"]
    old, new = set(recorded.shuffles_by), set(first.shuffles_by)
    if not causes and first.needs_replay and old - new and new - old:
        causes = [f"one script shuffles with {min(old - new)} and the other with {min(new - old)}"]
    by_chance = bool(causes and first.data_if_ordered)
    if by_chance and last.needs_replay:
        raise ComparisonError(
            f"The batches are not the recorded ones, because {' and '.join(causes)}, and those "
            f"could not be replayed. {first.data_if_ordered[0]} Give both scripts one fixed order, "
            f"and inputs of the same form.{trouble}"
        )
    not_compared = list(last.not_compared)
    if by_chance:
        data = last.data_if_by_chance
        not_compared.insert(
            0,
            f"The batches themselves, because {' and '.join(causes)}. The recorded ones were "
            "replayed, and the script's own compared with them by distribution only.",
        )
    else:
        remark = _on_recorded_batches(last) + trouble
        if first.needs_replay and recorded.shuffles != first.shuffles:
            side = "the recording" if recorded.shuffles else "the script"
            remark = f" Only {side} was seen to shuffle its samples.{remark}"
        data = [dataclasses.replace(f, detail=f.detail + remark) for f in first.data_if_ordered]
    verdict = _verdict(recorded, last, [*data, *last.findings], not_compared, rtol)
    if not wants_curve:
        return verdict, ()
    losses = follow(replays=by_chance, runs_freely=True).losses
    return _with_the_free_run(verdict, losses), losses


def _on_recorded_batches(outcome: Outcome) -> str:
    if outcome.needs_replay:
        return " The recorded batches could not be replayed, so the model was not compared there."
    if any(finding.link in _OF_THE_MODEL for finding in outcome.findings):
        return " On the recorded batches the model differs too."
    return " On the recorded batches the model is the same."


def _verdict(
    recorded: Trace, outcome: Outcome, found: list[Finding], not_compared: list[str], rtol: float
) -> Verdict:
    if not (found or outcome.steps or outcome.evaluations):
        raise ComparisonError(_why_nothing_was_compared(recorded))
    found = sorted(found, key=lambda finding: (_ORDER.index(finding.link), finding.step))
    environments = recorded.environment, outcome.environment
    sized = [Gap(f.gap, f.step, f.name or "") for f in found if f.link != links.STEPS]
    gap, step, name = max([outcome.largest_gap, *sized])
    devices = [environment.get("device", "?") for environment in environments]
    where = [] if devices == ["CPU", "CPU"] else [f"recorded on {devices[0]}, run on {devices[1]}"]
    verdict = Verdict(
        same=not found,
        steps=outcome.steps,
        rtol=rtol,
        largest_gap=gap,
        largest_gap_step=step or min(outcome.steps, 1),
        largest_gap_in=name or "the loss",
        recorded_on=environments[0].get("tensorflow", "?"),
        verified_on=environments[1].get("tensorflow", "?"),
        pairs=outcome.pairs,
        set_by_rounding=[],
        findings=found,
        compared=[*outcome.compared, *where],
        not_compared=not_compared,
        evaluations=outcome.evaluations,
    )
    if not found:
        return verdict
    first = min(found, key=lambda finding: finding.step)
    cause, detail = CAUSES[first.link], first.detail
    if first.link == links.STEPS and outcome.has_ended_early:
        cause = links.FEWER_STEPS
    differences = outcome.differences + recorded.differences
    if differences and first.link in _OF_THE_MODEL and verdict.recorded_on != verdict.verified_on:
        cause, detail = (
            _VERSION,
            f"{detail} A known version difference may be why. {differences[0]}",
        )
        found[found.index(first)] = dataclasses.replace(first, detail=detail)
    variable = (
        first.name if first.name in outcome.pairs else outcome.worst_gradients.get(str(first.step))
    )
    return dataclasses.replace(
        verdict, first_step=first.step, variable=variable, cause=cause, detail=detail
    )


def _why_nothing_was_compared(recorded: Trace) -> str:
    if recorded.events_of(STEP):
        return "The two runs never have the same number of updates behind them. Record more steps."
    return (
        "The recording has only evaluations, and the script made none with the same inputs and a "
        "result of the same size. Give it the same inputs, in batches of the same size, through a "
        "Session, a LoopSession, a Keras model or a tf.function."
    )


def _with_the_free_run(verdict: Verdict, losses: Sequence[LossPair]) -> Verdict:
    """Training amplifies rounding, so this check informs and does not decide."""
    parted = next((loss.step for loss in losses if loss.gap > verdict.rtol), None)
    how = "stay within the tolerance" if parted is None else f"part at step {parted}"
    if parted is not None and verdict.same:
        how += ", as rounding builds up"
    return dataclasses.replace(
        verdict, compared=[*verdict.compared, f"a free run, whose losses {how}"]
    )
