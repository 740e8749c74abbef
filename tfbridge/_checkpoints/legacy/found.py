"""What a reader finds in a file, before any of it is paired with a loop's state."""

from __future__ import annotations

import re
from typing import Iterable, Mapping, NamedTuple

from tfbridge._checkpoints.contents import Stored, StoredOptimizer
from tfbridge._optimizers.base import SETTINGS, slot_name
from tfbridge._optimizers.update_rules import RULES

RULE_NAMES = "|".join(RULES)
_HYPERPARAMETERS = (*SETTINGS, "learning_rate", "decay", "learning_rate_power")
_COUNTERS = {
    "iter": "iterations",
    "iterations": "iterations",
    "beta1_power": "beta1_power",
    "beta2_power": "beta2_power",
    "momentum_cache": "momentum_product",
    "momentum_product": "momentum_product",
}


class Weight(NamedTuple):
    stored: Stored
    label: str  # The name that the variable had.
    path: str = ""  # The attributes that led to it, with * for a layer's place in a model.
    holder: str | None = None  # The model in whose order of layers it is listed, if any.


class Found(NamedTuple):
    weights: list[Weight]
    optimizers: dict[str, StoredOptimizer]  # Their slots are under the names of `weights`.
    strays: list[str]


def natural(name: str) -> list[tuple[int, str]]:
    """A key that sorts `dense` before `dense_2` before `dense_10`."""
    parts = re.split(r"[_-]?(\d+)|/", name)
    return [(int(p), "") if p.isdigit() else (-1, p) for p in parts if p]


def is_scalar(stored: Stored, kinds: str = "iuf") -> bool:
    return not stored.shape and stored.dtype.kind in kinds


def is_optimizer_scalar(name: str) -> bool:
    return name in _COUNTERS or name in _HYPERPARAMETERS or name.endswith("_strength")


def rule_in(labels: Iterable[str]) -> str:
    """The optimizer that its variables are named after; empty if there is none."""
    for label in labels:
        named = re.findall(rf"(?:^|/)({RULE_NAMES})(?:_\d+)?(?=/|$)", label.lower())
        if named:
            return str(named[-1])
    return ""


def optimizer_of(
    rule: str, scalars: Mapping[str, Stored], slots: Mapping[str, Mapping[str, Stored]]
) -> StoredOptimizer:
    numbers = {
        name: float(str(stored.read()))
        for name, stored in scalars.items()
        if name in _HYPERPARAMETERS and is_scalar(stored)
    }
    return StoredOptimizer(
        rule,
        {name: value for name, value in numbers.items() if name in SETTINGS},
        numbers.get("learning_rate"),
        {_COUNTERS[name]: stored for name, stored in scalars.items() if name in _COUNTERS},
        {owner: {slot_name(rule, n): s for n, s in own.items()} for owner, own in slots.items()},
    )
