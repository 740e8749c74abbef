"""Turns what a run has measured into findings. A link is blamed only if its inputs were the same."""

from __future__ import annotations

import collections
import dataclasses
import math
import statistics
from typing import Any, Iterable, Iterator, Mapping, Sequence

from tfbridge._base.pairing import listing
from tfbridge._verify import findings as links
from tfbridge._verify.findings import Finding, counted
from tfbridge._verify.follower import Follower
from tfbridge._verify.links import randomness, schedule
from tfbridge._verify.links.data import NEAR
from tfbridge._verify.links.update import gap_without_gradient
from tfbridge._verify.measurements import LossPair, StepReport
from tfbridge._verify.probes.probe import SHUFFLE
from tfbridge._verify.trace import EVALUATION, STEP
from tfbridge.errors import ComparisonError

# A ReLU or a pooling that rounds to its other side changes a gradient, now and then, by up to this.
_KINK = 0.1


@dataclasses.dataclass
class Outcome:
    """What one run of the script has shown. It goes from the script's process to the command's."""

    steps: int
    evaluations: int
    environment: dict[str, str]
    differences: list[str]
    own_names: list[str]
    pairs: dict[str, str]
    losses: list[LossPair]
    largest_gap: tuple[float, int, str]
    # All but those of the data, which depend on whether its order is left to chance.
    findings: list[Finding]
    data_if_ordered: list[Finding]
    data_if_by_chance: list[Finding]
    chance: list[str]
    data_digest: str
    has_other_data: bool
    has_ended_early: bool
    needs_replay: bool  # Whether other data may have hidden a fault in the model.
    worst_gradients: dict[str, str]  # By the step's number.
    compared: list[str]
    not_compared: list[str]

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Outcome:
        lists = ("findings", "data_if_ordered", "data_if_by_chance")
        found = {name: [Finding(**each) for each in fields[name]] for name in lists}
        return cls(**{**fields, **found, "losses": [LossPair(*row) for row in fields["losses"]]})


class Judge:
    def __init__(self, follower: Follower) -> None:
        self._follower, self._recorded = follower, follower.recorded
        self._rtol = follower.settings.rtol
        end = follower.other_steps.step if follower.other_steps else follower.compared_steps + 1
        self._reports = [report for report in follower.reports if report.number < end]
        self._rates = [check for check in follower.rates.values() if check is not None]
        self._largest = follower.evaluations.largest_gap
        self._not_compared: list[str] = []

    def outcome(self) -> Outcome:
        follower, evaluations = self._follower, self._follower.evaluations
        evaluations.go_on(follower.compared_steps, ())
        self._largest = evaluations.largest_gap
        unpaired = follower.states.unpaired(follower.updates)
        found = [
            *self._start(),
            *self._forward(),
            *self._frozen_draws(),
            *self._gradients(),
            *self._updates(),
            *evaluations.findings.values(),
            *self._steps(),
        ]
        self._refuse_two_nans(found)
        blocked = [report for report in self._reports if self._is_blocked_by_data(report)]
        ordered = self._data_if_ordered()
        own, recorded = follower.trace.variables, self._recorded.variables
        partners = sorted(follower.states.partners.recorded_of.items(), key=lambda item: item[1])
        return Outcome(
            steps=min(follower.compared_steps, (follower.other_steps or _NO_END).step - 1),
            evaluations=evaluations.compared + len(evaluations.findings),
            environment=follower.trace.environment,
            differences=follower.trace.differences,
            own_names=[variable.name for variable in own],
            pairs={recorded[old].name: own[new].name for new, old in partners},
            losses=[loss for report in self._reports for loss in report.losses],
            largest_gap=max([self._largest, *((f.gap, f.step, f.name or "") for f in found)]),
            findings=found,
            data_if_ordered=ordered,
            data_if_by_chance=self._data_if_by_chance(ordered),
            chance=follower.trace.chance,
            data_digest=follower.data_digest.hexdigest(),
            has_other_data=bool(ordered),
            has_ended_early=follower.other_steps is None,
            needs_replay=bool(blocked) or evaluations.needs_replay,
            worst_gradients={
                str(r.number): self._name(max(r.gradients, key=lambda n: r.gradients[n][0]))
                for r in self._reports
                if r.gradients
            },
            compared=self._compared(),
            not_compared=[*self._limits(unpaired), *self._not_compared],
        )

    def _name(self, number: int) -> str:
        return self._recorded.variables[number].name

    def _note_gap(self, gap: float, step: int, name: str) -> None:
        self._largest = max(self._largest, (gap, step, name))

    def _loss_agrees(self, report: StepReport) -> bool:
        return all(loss.gap <= self._rtol for loss in report.losses)

    def _results_agree(self, report: StepReport) -> bool:
        gaps = [gap for gap, _ in report.gradients.values()] or [0]
        return self._loss_agrees(report) and statistics.median(gaps) <= 10 * self._rtol

    def _is_blocked_by_data(self, report: StepReport) -> bool:
        """Inputs that differ while the results agree are the same data in another form."""
        return report.data_in_use is not None and not self._results_agree(report)

    def _has_the_same_inputs(self, report: StepReport) -> bool:
        """Whether the backward pass, and the statistics, start from the same forward pass."""
        return self._loss_agrees(report) and not self._is_blocked_by_data(report)

    def _start(self) -> Iterator[Finding]:
        found = list(self._follower.states.start_findings.values())
        # Those of one kind are usually one mistake.
        for kind in dict.fromkeys(finding.detail.split()[:4][-1] for finding in found):
            first, *others = (f for f in found if f.detail.split()[:4][-1] == kind)
            more = f" Likewise: {listing([f.name for f in others], 6)}." if others else ""
            yield dataclasses.replace(first, detail=first.detail + more)

    def _data_if_ordered(self) -> list[Finding]:
        found = []
        for report in self._reports:
            is_harmless = report.data == report.data_in_use and self._results_agree(report)
            if report.data is not None and not (is_harmless and report.data.gap > NEAR):
                found.append(report.data)
        firsts = [
            _with_count(
                next(f for f in found if f.name == name), sum(f.name == name for f in found)
            )
            for name in dict.fromkeys(finding.name for finding in found)
        ]
        return [*firsts[:3], *self._follower.evaluations.data_findings.values()]

    def _data_if_by_chance(self, ordered: list[Finding]) -> list[Finding]:
        follower, recorded = self._follower, self._recorded
        if not ordered:
            return []
        if not follower.has_other_samples and {*recorded.chance, *follower.trace.chance} == {
            SHUFFLE
        }:
            return (
                ordered  # The order came out the same, so the samples can be compared as they are.
            )
        found = list(follower.batches.findings())
        is_one_sided = recorded.shuffles != follower.trace.shuffles
        if (
            follower.has_other_samples
            and is_one_sided
            and SHUFFLE in (*recorded.chance, *follower.trace.chance)
        ):
            where = "in the recording, and not here" if recorded.shuffles else "here, and not there"
            detail = f"The samples come in another order. A Dataset shuffles them {where}."
            found.append(dataclasses.replace(ordered[0], detail=detail))
        return found

    def _forward(self) -> Iterator[Finding]:
        by_draws, by_label = [], {}
        for report in (r for r in self._reports if not self._is_blocked_by_data(r)):
            worst = max(report.losses, key=lambda loss: loss.gap, default=None)
            agrees = self._results_agree(report)
            draws = randomness.difference(report.recorded_draws, report.own_draws, agrees)
            if draws and (self._loss_agrees(report) == agrees):
                gap = 1.0 if agrees or worst is None else worst.gap
                by_draws.append(Finding(links.RANDOMNESS, report.number, None, gap, draws))
                continue
            for loss in report.losses:
                self._note_gap(loss.gap, loss.step, "the loss")
                if loss.gap > self._rtol:
                    by_label.setdefault(loss.label, []).append((loss, report))
        if by_draws:
            yield _with_count(by_draws[0], len(by_draws))
        for label, ((loss, report), *later) in by_label.items():
            detail = (
                f"From the same weights, batch and random draws, the loss is {loss.own:.7g} here "
                f"and {loss.recorded:.7g} in the recording."
            )
            if math.isclose(loss.own, -loss.recorded, rel_tol=self._rtol):
                detail += " Its sign is flipped, as cosine_similarity's is between 1.15 and TF2."
            if report.unseen_inputs:
                detail += (
                    f" Nothing here was seen to stand for {listing(report.unseen_inputs, 4)}, so "
                    "the data may be the cause too."
                )
            yield _with_count(
                Finding(links.FORWARD, loss.step, label, loss.gap, detail), 1 + len(later)
            )

    def _frozen_draws(self) -> Iterable[Finding]:
        by_loss = collections.defaultdict(list)
        for report in self._reports:
            labels = tuple(loss.label for loss in report.losses)
            by_loss[labels].append((report.number, report.recorded_draws, report.own_draws))
        found = [each for steps in by_loss.values() for each in randomness.frozen_draws(steps)]
        return {each.name: each for each in reversed(found)}.values()

    def _gradients(self) -> Iterator[Finding]:
        histories: dict[int, list[tuple[float, int, float]]] = {}
        missing: dict[int, int] = {}
        for report in filter(self._has_the_same_inputs, self._reports):
            for number, (gap, ratio) in report.gradients.items():
                histories.setdefault(number, []).append((gap, report.number, ratio))
            for number in self._without_a_gradient(report):
                missing.setdefault(number, report.number)
        wrong, kinks = [], []
        for number, history in histories.items():
            over = [item for item in history if item[0] > 10 * self._rtol]
            is_steady = 2 * len(over) > len(history) and (
                len(history) > 2 or over[0][0] > _KINK / 10
            )
            if is_steady or any(gap > max(_KINK, 10 * self._rtol) for gap, *_ in over):
                wrong.append((-over[0][1], over[0][0], number, over[0][2]))
            elif over:
                kinks += [(gap, step) for gap, step, _ in over]
        if wrong:
            step, gap, number, ratio = max(wrong)
            others = [self._name(n) for _, _, n, _ in sorted(wrong, reverse=True)[1:]]
            detail = (
                f"The loss agrees, and this gradient does not: its norm is {ratio:.4g} times the "
                "recorded one. Check stop_gradient, values that pass through NumPy or leave the "
                "tape, and whether the loss is summed or averaged."
            ) + (f" These differ too: {listing(others, 6)}." if others else "")
            yield Finding(links.GRADIENTS, -step, self._name(number), gap, detail)
        if missing:
            names = list(map(self._name, missing))
            detail = (
                f"The recording trains {listing(names, 6)}, for which the script takes no gradient."
            )
            yield Finding(links.GRADIENTS, min(missing.values()), names[0], 1.0, detail)
        if kinks and not wrong:
            steps = sorted({step for _, step in kinks})
            self._not_compared.append(
                f"A gap of up to {max(kinks)[0]:.0e} in gradients, at {counted(len(steps), 'step')} "
                f"({listing(steps, 4)}). It was put down to a ReLU or the like that rounds to its "
                "other side, because the other steps agree."
            )

    def _without_a_gradient(self, report: StepReport) -> list[int]:
        """Those that the recording trains, and that stay as they are here."""
        absent = report.recorded_gradients - set(report.gradients) - report.not_replayed
        moves = ((number, report.updates.get(number)) for number in sorted(absent))
        return [
            n
            for n, moved in moves
            if moved
            and moved.move
            and abs(moved.excess / moved.move - 1) < 0.05
            and report.gradients
        ]

    def _updates(self) -> Iterator[Finding]:
        """Also the rates, since a wrong rate explains a wrong update."""
        trained: dict[int, tuple[int, float]] = {}
        untrained: dict[int, tuple[int, float]] = {}
        unreplayed: set[int] = set()
        loose: list[tuple[float, int, int]] = []
        for report in self._reports:
            is_comparable = self._has_the_same_inputs(report)
            frozen = self._without_a_gradient(report)
            taken = {*report.gradients, *report.not_replayed, *report.recorded_gradients}
            others = [moved for number, moved in report.updates.items() if number not in taken]
            unreplayed |= report.not_replayed & report.recorded_gradients
            gaps = []
            for number, moved in report.updates.items():
                is_trainable = self._recorded.variables[number].is_trainable
                if number in unreplayed or number in frozen:
                    continue
                if number in report.gradients:
                    self._note_gap(moved.gap(), report.number, self._name(number))
                    if moved.gap() > self._rtol:
                        trained.setdefault(number, (report.number, moved.gap()))
                elif (
                    is_trainable
                    and moved.move
                    and not (report.gradients and report.recorded_gradients)
                ):
                    gaps.append((moved.gap(), report.number, number))
                elif is_comparable:
                    gap = gap_without_gradient(moved, others)
                    if gap > 10 * self._rtol:
                        (trained if number in taken else untrained).setdefault(
                            number, (report.number, gap)
                        )
            if gaps and is_comparable:
                loose.append(sorted(gaps)[len(gaps) // 2])
        if loose:
            self._not_compared.append(
                "The gradients, which one side does not take in a way that can be seen. So each "
                f"update was compared only roughly: half of the variables within {100 * self._rtol:g}."
            )
            gap, step, number = next(
                (item for item in loose if item[0] > 100 * self._rtol), loose[0]
            )
            if gap > 100 * self._rtol:
                trained.setdefault(number, (step, gap))
        yield from self._rates_and_updates(trained)
        if untrained:
            yield self._update_finding(
                untrained,
                "This state has no gradient, and changes in another way than in the recording. "
                "Check that statistics, averages and counters are updated, and by the same rule.",
            )

    def _rates_and_updates(self, trained: dict[int, tuple[int, float]]) -> Iterator[Finding]:
        hint = ""
        for check in list(self._rates):
            used = check.first_used_difference()
            if used is not None:
                step, old, new = used
                steps = [trained[n][0] for n in check.recorded.variables if n in trained]
                if step == check.recorded.used[0][0] and not steps:
                    self._rates.remove(check)  # The updates agree, so the two mean other things.
                    continue
                if check.is_constant():
                    hint = f" The learning rate is {new:.6g} here, and {old:.6g} in the recording."
                    continue
                for number in check.recorded.variables:
                    if number in trained and trained[number][0] >= step:
                        del trained[number]
            yield from check.findings()
        if trained:
            yield self._update_finding(
                trained,
                "From the same weights and gradients, the weights afterwards differ by that share "
                "of the update."
                + (hint or " Check the optimizer and its settings, weight decay and clipping."),
            )

    def _update_finding(self, found: Mapping[int, tuple[int, float]], detail: str) -> Finding:
        first, *others = sorted(found, key=lambda number: (found[number][0], -found[number][1]))
        if found[first][1] == math.inf:
            detail = f"One side is not a number there. {detail}"
        if others:
            detail += f" These differ too: {listing(list(map(self._name, others)), 6)}."
        return Finding(links.UPDATE, found[first][0], self._name(first), found[first][1], detail)

    def _steps(self) -> Iterator[Finding]:
        follower, recorded = self._follower, len(self._recorded.events_of(STEP))
        if follower.other_steps is not None:
            yield follower.other_steps
        elif follower.compared_steps < recorded:
            detail = f"The script ended there, and the recording has {recorded} steps."
            yield Finding(links.STEPS, follower.compared_steps + 1, None, 1.0, detail)

    def _refuse_two_nans(self, found: Sequence[Finding]) -> None:
        for loss in (loss for report in self._reports for loss in report.losses):
            is_broken = not (math.isfinite(loss.recorded) or math.isfinite(loss.own))
            if is_broken and not any(finding.step < loss.step for finding in found):
                raise ComparisonError(
                    f"Both runs stop being numbers at step {loss.step}, which shows nothing. Make "
                    "the training stable, or record fewer steps."
                )

    def _compared(self) -> list[str]:
        follower, reports = self._follower, self._reports
        paired, drawn = len(follower.states.partners.recorded_of), len(follower.states.drawn)
        parts = [f"the start of {counted(paired, 'variable')}"] if paired else []
        if drawn:
            parts[0] += f" ({drawn} by distribution)"
        links_seen = {
            "inputs": any(len(r.unseen_inputs) < len(self._inputs_of(r)) for r in reports),
            "random draws": any(report.own_draws for report in reports),
            "losses": any(report.losses for report in reports),
            "gradients": any(report.gradients for report in reports),
            "updates": any(report.updates for report in reports),
        }
        seen = [name for name, is_seen in links_seen.items() if is_seen]
        if seen:
            names = " and ".join(filter(None, [", ".join(seen[:-1]), seen[-1]]))
            parts.append(f"the {names} of {counted(follower.compared_steps, 'step')}")
            parts += schedule.summary(self._rates)[0]
        if follower.evaluations.compared:
            parts.append(counted(follower.evaluations.compared, "evaluation"))
        return parts

    def _inputs_of(self, report: StepReport) -> Sequence[object]:
        return self._recorded.events_of(STEP)[report.number - 1].inputs

    def _limits(self, unpaired: Sequence[str]) -> Iterator[str]:
        follower, recorded = self._follower, self._recorded
        steps, evaluations = recorded.events_of(STEP), recorded.events_of(EVALUATION)
        if recorded.stopped_by:
            why = " to keep to its size limit" if recorded.stopped_by == "size" else ""
            yield f"Anything after step {len(steps)}, where the recording was stopped{why}."
        elif follower.has_refused_a_step:
            yield f"The script's steps after step {len(steps)}, where the recorded one ended."
        if steps:
            yield from schedule.summary(self._rates)[1]
        norms = [entry.global_norm for step in steps for entry in step.gradients]
        if norms:
            yield (
                f"Clipping at a norm above {max(norms):.3g}, the largest that the gradients "
                "reached: it never acted."
            )
        own = follower.trace.variables
        spare = [v.name for n, v in enumerate(own) if n not in follower.states.partners.recorded_of]
        for names, side in ((unpaired, "the recording"), (spare, "the script")):
            if names:
                yield f"Variables that only {side} has: {listing(names, 6)}."
        unseen = list(dict.fromkeys(name for r in self._reports for name in r.unseen_inputs))
        if unseen:
            yield f"Recorded inputs for which none was seen here: {listing(unseen, 6)}."
        if self._reports and not any(step.inputs for step in steps):
            yield "The batches: no input of the recorded steps was seen."
        if self._reports and not any(report.losses for report in self._reports):
            yield "The loss, which one side does not compute in its steps."
        if follower.evaluations.compared < len(evaluations) and not follower.evaluations.findings:
            yield (
                f"{len(evaluations) - follower.evaluations.compared} of the "
                f"{counted(len(evaluations), 'recorded evaluation')}: the script makes none with "
                "the same inputs and a like result after the same step."
            )
        elif steps and not evaluations:
            yield "Evaluation: the recording has none."
        elif follower.evaluations.left_out:
            names = sorted(follower.evaluations.left_out)
            yield f"Recorded results that the script does not give: {listing(names, 6)}."
        yield from dict.fromkeys([*recorded.not_recorded, *follower.trace.not_recorded])


_NO_END = Finding(links.STEPS, 1 << 62, None, 0.0, "")


def _with_count(finding: Finding, count: int) -> Finding:
    more = f" It differs at {counted(count - 1, 'later step')} too." if count > 1 else ""
    return dataclasses.replace(finding, detail=finding.detail + more)
