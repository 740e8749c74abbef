"""Goes through a data set with no update: `loop.evaluate`, and each epoch's validation."""

from __future__ import annotations

import itertools
from typing import NamedTuple, Sequence

import numpy as np

from tfbridge._base.types import Data
from tfbridge._steps.events import Listener, overriding
from tfbridge._steps.runner import StepRunner
from tfbridge._training.sources import Source, check_count, rows_in
from tfbridge.errors import BatchError, ConfigurationError


def count_rows(runner: StepRunner, batch: Data) -> int:
    """How many samples a batch has. One that holds no array counts as one."""
    first = batch[0] if type(batch) is tuple and batch else batch
    if type(first) is np.ndarray and first.ndim:
        return len(first)
    args = runner.arguments_of(batch)
    # Only the model knows whether a list holds rows or several inputs.
    rows = None if args and isinstance(args[0], (list, tuple)) else rows_in(args)
    return rows or rows_in(runner.as_arrays(args)) or 1


class Evaluation(NamedTuple):
    source: Source
    steps: int | None

    def check(self, argument: str) -> Evaluation:
        check_count(argument, self.steps, optional=True)
        if self.steps is None and self.source.is_infinite:
            raise ConfigurationError(
                f"The dataset repeats for ever, so evaluating it would never end. Give {argument}=."
            )
        return self

    def run(self, runner: StepRunner, listeners: Sequence[Listener] = ()) -> dict[str, Data]:
        """The loss and each metric over the whole set."""
        begins, ends = (overriding(listeners, f"on_test_batch_{e}") for e in ("begin", "end"))
        totals, is_empty = runner.new_totals(False), True
        for index, batch in enumerate(itertools.islice(self.source.open(0, 0), self.steps)):
            for tell in begins:
                tell(index)
            result, is_empty = runner.run(False, runner.arguments_of(batch), {}), False
            totals.add(result, count_rows(runner, batch))
            for tell in ends:
                tell(index, result)
        if is_empty:
            raise BatchError(
                "There is no batch to evaluate: the data is empty, or a generator that is spent. "
                "To go through it again, give a function that makes the generator."
            )
        return totals.values()
