"""The loop's own model and optimizer, as far as `train` needs to know of them."""

from __future__ import annotations

from typing import NamedTuple

from tfbridge._base.types import AnyOptimizer, Model
from tfbridge._steps.assignment import LearningRate
from tfbridge._tf.keras.layers import trainable_variables
from tfbridge._tracing.executor import Executor
from tfbridge._training.cursor import checksum


class Parts(NamedTuple):
    """A loop of custom steps has none of the three."""

    model: Model
    optimizer: AnyOptimizer
    rate: LearningRate | None

    def get_rate(self) -> float | None:
        """None unless it is a rate that can be set."""
        return self.rate.get() if self.rate and self.rate.can_be_set() else None

    def set_rate(self, value: float) -> None:
        if self.rate and self.rate.can_be_set():
            self.rate.set(value)

    def count_trainable(self) -> int:
        return len(trainable_variables(self.model))

    def weights_checksum(self, executor: Executor) -> int:
        """Of the last two weights, which is enough to notice that others have been loaded."""
        weights = trainable_variables(self.model)[-2:]
        return checksum(executor.run(weights)) if weights else 0
