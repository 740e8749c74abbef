"""What a checkpoint holds, whichever format it has. Arrays are read only when asked for."""

from __future__ import annotations

from typing import Any, Callable, NamedTuple, Sequence

import numpy as np

from tfbridge._base.types import Array


class Stored(NamedTuple):
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[], Array]

    def __str__(self) -> str:
        return f"{self.name} {list(self.shape)}"


def constant(name: str, value: Array) -> Stored:
    array = np.asarray(value)
    return Stored(name, array.shape, array.dtype, lambda: array)


class StoredOptimizer(NamedTuple):
    rule: str
    settings: dict[str, float]
    learning_rate: float | None
    counters: dict[str, Stored]
    slots: dict[str, dict[str, Stored]]  # By the variable's key, then the slot's name.
    # For one that was given to `minimize` by name: that name, and the keys of its targets.
    name: str | None = None
    targets: Sequence[str] = ()


class Contents(NamedTuple):
    steps: int
    position: dict[str, Any] | None
    variables: dict[str, Stored]
    seeds: dict[str, Stored]
    optimizers: dict[str, StoredOptimizer]
    # What belongs to nothing in the loop.
    strays: Sequence[str] = ()
    # A file of weights alone says nothing about optimizers.
    has_optimizers: bool = True
    # Format 1 of our own file left some variables out.
    is_format_1: bool = False
    # Why the model may not compute what the saved one did. Each becomes a warning.
    cautions: Sequence[str] = ()
