"""What a step gives back."""

from __future__ import annotations

import collections.abc
import math
from typing import TYPE_CHECKING, Any, Iterator, Mapping

import numpy as np

from tfbridge.errors import MissingResultError

if TYPE_CHECKING:
    _Mapping = Mapping[str, Any]
else:  # Before Python 3.9 a generic base makes each instance slower to create.
    _Mapping = collections.abc.Mapping


class StepResult(_Mapping):
    """A read-only mapping of what a step returned, with single values as Python numbers.

    `float(result)` and `f"{result:.4f}"` give the loss. `skipped` is true for a batch that
    `nonfinite="skip"` has left out.

    Args:
        values: What the step returned.
        step: How many training steps the loop had made by then.

    Example:
        >>> result = tfbridge.StepResult({"loss": 0.5, "mae": 0.25}, step=1)
        >>> f"{result.step}: {result:.2f}, {result['mae']}"
        '1: 0.50, 0.25'
    """

    __slots__ = ("_epoch", "_parts", "_step", "_values")
    _epoch: int
    _parts: Mapping[str, Any]  # What `Totals` needs besides the values.
    skipped = False

    def __init__(self, values: Mapping[str, Any], step: int) -> None:
        self._values, self._step = values, step

    def __float__(self) -> float:
        """This batch's loss, from before the update; the mean, if it has several values."""
        loss = self._values.get("loss")
        return float(loss if type(loss) is np.float32 else np.mean(self["loss"]))

    if TYPE_CHECKING:

        @property
        def loss(self) -> float: ...

    else:
        loss = property(__float__)

    @property
    def step(self) -> int:
        """How many training steps the loop has made, this one included."""
        return self._step

    @property
    def epoch(self) -> int | None:
        """The loop's epoch, counted from 1, if `loop.train` gave this result; else None."""
        return getattr(self, "_epoch", None)

    def __getitem__(self, key: str) -> Any:
        if key not in self._values:
            raise MissingResultError(f"The step returned {list(self._values)}, but no {key!r}.")
        value = self._values[key]
        return value.item() if isinstance(value, np.generic) else value

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __format__(self, spec: str) -> str:
        return format(self.loss, spec) if spec or "loss" in self._values else repr(self)

    def __repr__(self) -> str:
        return f"StepResult({dict(self)!r}, step={self._step})"


class SkippedResult(StepResult):
    """Of a batch that `nonfinite="skip"` has left out."""

    __slots__ = ()
    skipped = True

    def __init__(self, step: int) -> None:
        super().__init__({"loss": math.nan}, step)

    def __getitem__(self, key: str) -> Any:
        return math.nan  # So that the line which prints a metric still works.

    def __contains__(self, key: object) -> bool:
        return key == "loss"
