"""What a run that follows a recording has measured at each step."""

from __future__ import annotations

import dataclasses
from typing import NamedTuple

from tfbridge._verify.findings import Finding
from tfbridge._verify.links.randomness import StepDraws
from tfbridge._verify.links.update import Moved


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
    losses: list[LossPair] = dataclasses.field(default_factory=list)
    # The input that differs most, and the same among those that could not be replayed.
    data: Finding | None = None
    data_in_use: Finding | None = None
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
