"""Trains on a stream of batches, several to a call where they are alike."""

from __future__ import annotations

from typing import Callable, Iterable, Iterator, Sequence

import numpy as np

from tfbridge._base import nest
from tfbridge._base.types import Array, Data
from tfbridge._data import values
from tfbridge._steps.result import StepResult
from tfbridge._steps.runner import StepRunner
from tfbridge._tracing.arguments import quick_signature


def copied(args: Data) -> Data:
    """A generator may fill one buffer again and again."""
    return nest.map_leaves(_copy, args, values.is_plain_list)


def _copy(value: Data) -> Data:
    return value.copy() if isinstance(value, (np.ndarray, list)) else value


def train_in_groups(
    current: Callable[[], StepRunner], batches: Iterable[Data], most: int
) -> Iterator[list[StepResult]]:
    """The results of each call. A batch that fails does so after those before it have trained."""
    if most == 1:
        for batch in batches:
            step = current()  # The model may have been compiled again.
            yield [step.run(True, step.arguments_of(batch), {})]
        return
    for calls, arrays in _groups(current(), batches, most):
        step = current()
        results = step.train_multi_step(calls[0], arrays) if len(calls) > 1 else None
        if results is None:
            yield from ([step.run(True, args, {})] for args in calls)
        else:
            yield results


def _are_arrays(args: Data) -> bool:
    """Whether the call's own route can check them, so that they need not be read here too."""
    return all(leaf is None or type(leaf) is np.ndarray for leaf in nest.leaves(args))


def _groups(
    step: StepRunner, batches: Iterable[Data], most: int
) -> Iterator[tuple[Sequence[Data], Sequence[Sequence[Array]]]]:
    calls: list[Data] = []
    arrays: list[list[Array]] = []
    last = None
    try:
        for batch in batches:
            args = step.arguments_of(batch)
            if all(type(value) is np.ndarray or value is None for value in args):
                args = tuple([value if value is None else value.copy() for value in args])
            else:
                args = copied(args if _are_arrays(args) else step.as_arrays(args))
            parts: list[Array] = []
            others: list[object] = []
            signature = quick_signature(args, parts, others)
            if calls and (others or signature != last):
                yield calls, arrays
                calls, arrays = [], []
            last = signature
            calls.append(args)
            arrays.append(parts)
            if others or len(calls) == most:
                yield calls, arrays
                calls, arrays = [], []
    except Exception:
        if calls:
            yield calls, arrays
        raise
    if calls:
        yield calls, arrays
