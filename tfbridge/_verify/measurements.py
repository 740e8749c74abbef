"""What a run that follows a recording has measured at each step."""

from __future__ import annotations

import dataclasses
import statistics
from typing import NamedTuple

from tfbridge._verify.findings import Finding
from tfbridge._verify.links.randomness import StepDraws
from tfbridge._verify.links.update import Moved


class Gap(NamedTuple):
    size: float
    step: int
    name: str


class LossPair(NamedTuple):
    step: int
    label: str
    recorded: float
    own: float
    gap: float


@dataclasses.dataclass
class StepReport:
    """Of one recorded step, or of several if the script makes their updates in one."""

    number: int
    rtol: float
    losses: list[LossPair] = dataclasses.field(default_factory=list)
    # The input that differs most, and the same among those that could not be replayed.
    data: Finding | None = None
    data_in_use: Finding | None = None
    has_inputs: bool = False
    replayed: list[str] = dataclasses.field(default_factory=list)  # Those that go by other names.
    # The inputs' size times the root of the weights', which stands for the number of activations.
    size: float = 0.0
    unseen_inputs: list[str] = dataclasses.field(default_factory=list)
    recorded_draws: StepDraws = dataclasses.field(default_factory=dict)
    own_draws: StepDraws = dataclasses.field(default_factory=dict)
    # The rest is by the recorded variable's number. A gradient has its gap, and the ratio of its
    # norm to the recorded one's.
    gradients: dict[int, tuple[float, float]] = dataclasses.field(default_factory=dict)
    recorded_gradients: set[int] = dataclasses.field(default_factory=set)
    # Those whose update was made from a gradient of the script's own.
    not_replayed: set[int] = dataclasses.field(default_factory=set)
    updates: dict[int, Moved] = dataclasses.field(default_factory=dict)
    # Those that differ most only after an evaluation, which followed the step.
    changed_by_evaluation: set[int] = dataclasses.field(default_factory=set)

    @property
    def loss_agrees(self) -> bool:
        return all(loss.gap <= self.rtol for loss in self.losses)

    @property
    def results_agree(self) -> bool:
        gaps = [gap for gap, _ in self.gradients.values()] or [0]
        return self.loss_agrees and statistics.median(gaps) <= 10 * self.rtol

    @property
    def is_blocked_by_data(self) -> bool:
        """Whether the step ran on other inputs, and so gave other results."""
        return self.data_in_use is not None and not self.results_agree

    @property
    def has_the_same_forward_pass(self) -> bool:
        return self.loss_agrees and not self.is_blocked_by_data

    @property
    def has_separate_draws(self) -> bool:
        """Whether the draws of one size had values of their own, so that their order mattered."""
        return any(draw.separate > 1 for draw in self.recorded_draws.values())

    @property
    def has_matching_draws(self) -> bool:
        return all(
            kind in self.own_draws
            and self.own_draws[kind].separate == draw.separate
            and self.own_draws[kind].times == draw.times
            for kind, draw in self.recorded_draws.items()
            if draw.separate > 1
        )

    def trained_only_here(self) -> list[int]:
        absent = self.not_replayed - self.recorded_gradients if self.recorded_gradients else set()
        moved = [(number, self.updates[number]) for number in sorted(absent & set(self.updates))]
        return [number for number, each in moved if each.excess and not each.move]

    def left_untrained(self) -> list[int]:
        """Those that the recorded step trains, and that have no gradient here and stay behind."""
        absent = self.recorded_gradients - set(self.gradients) - self.not_replayed
        moved = [(number, self.updates[number]) for number in sorted(absent & set(self.updates))]
        return [n for n, each in moved if each.move and abs(each.excess / each.move - 1) < 0.05]
