"""Reads an optimizer's settings, and works out the counters that one kind keeps and another not."""

from __future__ import annotations

import math
from typing import Mapping

from tfbridge._checkpoints.contents import Stored, StoredOptimizer, constant
from tfbridge._optimizers.adapters import OptimizerAdapter
from tfbridge._tf.variables import is_variable, unwrap
from tfbridge._tracing.executor import Executor

# `tf.train`'s Adam keeps beta ** (updates + 1) where others count their updates.
POWERS = {"beta1_power": "beta_1", "beta2_power": "beta_2"}
LOSS_SCALING = ("loss_scale", "finite_steps")
_SMALLEST_EXACT = 1e-37


def read_settings(executor: Executor, adapter: OptimizerAdapter) -> dict[str, float]:
    return {
        name: float(str(executor.run(unwrap(value)))) if is_variable(value) else float(value)
        for name, value in adapter.settings().items()
    }


def all_counters(
    stored: StoredOptimizer, settings: Mapping[str, float], steps: int
) -> dict[str, Stored]:
    """The stored counters, and those that follow from them."""
    found = dict(stored.counters)
    if "iterations" not in found:
        found["iterations"] = constant("the step", _updates(stored, settings, steps))
    if found["iterations"].shape or found["iterations"].dtype.kind not in "iu":
        return found
    updates = int(found["iterations"].read())
    for power, beta in POWERS.items():
        if beta in settings:
            value = settings[beta] ** (max(updates, 0) + 1)
            found.setdefault(power, constant(found["iterations"].name, value))
    if not updates:
        found.setdefault("momentum_product", constant("the start", 1.0))
    return found


def _updates(stored: StoredOptimizer, settings: Mapping[str, float], steps: int) -> int:
    power = stored.counters.get("beta2_power")
    beta = stored.settings.get("beta_2", settings.get("beta_2", 0))
    if power is None or power.shape or power.dtype.kind != "f" or not 0 < beta < 1:
        return 0 if stored.rule == "adam" and not stored.slots else steps
    value = float(power.read())
    if not value > _SMALLEST_EXACT:  # It has run out of digits, and no longer matters.
        return max(steps, round(math.log(_SMALLEST_EXACT, beta)))
    return max(0, round(math.log(min(value, 1), float(power.dtype.type(beta)))) - 1)
