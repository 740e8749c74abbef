"""What one run of the script has shown. It goes from the script's process to the command's."""

from __future__ import annotations

import dataclasses
from typing import Any, Mapping

from tfbridge._verify.findings import Finding
from tfbridge._verify.measurements import Gap, LossPair


@dataclasses.dataclass
class Outcome:
    steps: int
    evaluations: int
    has_ended_early: bool
    environment: dict[str, str]
    differences: list[str]
    own_names: list[str]
    pairs: dict[str, str]
    losses: list[LossPair]
    largest_gap: Gap
    worst_gradients: dict[str, str]  # The variable's name, by the step's number.
    # All but those of the data, which depend on whether its order is left to chance.
    findings: list[Finding]
    data_if_ordered: list[Finding]
    data_if_by_chance: list[Finding]
    chance: list[str]
    data_digest: str
    needs_replay: bool  # Whether other data may have hidden a fault in the model.
    may_draw_in_another_order: bool
    shuffles: bool
    shuffles_by: list[str]
    compared: list[str]
    not_compared: list[str]

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Outcome:
        rebuilt: dict[str, Any] = {
            name: [Finding(**each) for each in fields[name]]
            for name in ("findings", "data_if_ordered", "data_if_by_chance")
        }
        rebuilt["losses"] = [LossPair(*row) for row in fields["losses"]]
        rebuilt["largest_gap"] = Gap(*fields["largest_gap"])
        return cls(**{**fields, **rebuilt})
