"""Adds the results of many batches up to the values of the whole set."""

from __future__ import annotations

import numpy as np

from tfbridge._base.types import Data
from tfbridge._steps.events import State
from tfbridge._steps.result import StepResult


class Totals:
    """The loss and each other single number, as means over the samples."""

    def __init__(self, state: State | None = None) -> None:
        self._sums: dict[str, list[float]] = {}
        for key, (total, rows) in (state or {}).items():
            self._sums[key] = [float(total), float(rows)]

    def add(self, result: StepResult, rows: int) -> None:
        """Take in one batch. This runs at every step."""
        for key, value in result._values.items():
            if key == "loss":
                value = result.loss
            elif not isinstance(value, (np.number, np.bool_, int, float)):
                continue
            sums = self._sums.get(key) or self._sums.setdefault(key, [0.0, 0.0])
            sums[0] += rows * float(value)
            sums[1] += rows

    def values(self) -> dict[str, Data]:
        return {key: total / rows for key, (total, rows) in self._sums.items()}

    def state(self) -> State:
        return {str(key): list(sums) for key, sums in self._sums.items()}
