"""Trains on a stream of batches, several to a call where they are alike."""

from __future__ import annotations

import abc
from typing import Any, Callable, Iterable, Iterator, Sequence

import numpy as np

from tfbridge._steps.result import StepResult
from tfbridge._tracing.arguments import quick_signature
from tfbridge.errors import BatchError


class Trainable(abc.ABC):
    """A step that `loop.train` can drive: the model's, or a custom one."""

    @abc.abstractmethod
    def arguments_of(self, batch: Any) -> tuple[Any, ...]:
        """The step's arguments for one item of the data, checked as far as they can be."""

    @abc.abstractmethod
    def run_one(self, training: bool, args: tuple[Any, ...]) -> StepResult:
        """One step."""

    @abc.abstractmethod
    def train_multi_step(
        self, calls: Sequence[tuple[Any, ...]], data: Sequence[Any]
    ) -> list[StepResult] | None:
        """A step for each of `calls`, whose arrays are `data`, in one call; None if it cannot."""

    @abc.abstractmethod
    def train_accumulated(
        self, calls: Sequence[tuple[Any, ...]], rows: Sequence[int]
    ) -> list[StepResult]:
        """One update, from the gradients of all of `calls`, weighted by their `rows`."""


def copied(value: Any) -> Any:
    kind = type(value)
    if kind is np.ndarray:
        return value.copy()
    if kind is tuple or kind is list:
        return kind(map(copied, value))
    return {key: copied(item) for key, item in value.items()} if kind is dict else value


def train_in_groups(
    current: Callable[[], Trainable], batches: Iterable[Any], most: int
) -> Iterator[list[StepResult]]:
    """The results of each call. A batch that fails does so after those before it have trained."""
    if most == 1:
        for batch in batches:
            step = current()  # The model may have been compiled again.
            yield [step.run_one(True, step.arguments_of(batch))]
        return
    for calls, data in _groups(current(), batches, most):
        step = current()
        try:
            results = step.train_multi_step(calls, data) if len(calls) > 1 else None
        except BatchError:  # Nothing has run. One at a time, it is raised at its own batch.
            results = None
        if results is None:
            yield from ([step.run_one(True, args)] for args in calls)
        else:
            yield results


def _groups(step: Trainable, batches: Iterable[Any], most: int) -> Iterator[tuple[Any, Any]]:
    calls: list[tuple[Any, ...]] = []
    data: list[list[Any]] = []
    last = None
    try:
        for batch in batches:
            # A generator may fill one buffer again and again.
            args = copied(step.arguments_of(batch))
            parts: list[Any] = []
            others: list[Any] = []
            signature = quick_signature(args, parts, others)
            if calls and (others or signature != last):
                yield calls, data
                calls, data = [], []
            last = signature
            calls.append(args)
            data.append(parts)
            if others or len(calls) == most:
                yield calls, data
                calls, data = [], []
    except Exception:
        if calls:
            yield calls, data
        raise
    if calls:
        yield calls, data
