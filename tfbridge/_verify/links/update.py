"""Compares the state that a step leaves, which both runs reached from the same gradients."""

from __future__ import annotations

import math
from typing import Callable, NamedTuple, Sequence

import numpy as np

from tfbridge._base.types import Array
from tfbridge._verify import arrays
from tfbridge._verify.links.start import NOISE
from tfbridge._verify.trace import Event

_ULPS = 2
# An update whose terms cancel is measured against this share of the variable's largest so far.
_SHARE_OF_LARGEST_MOVE = 0.1
_SHARE_OF_LIKE_VARIABLES = 0.05


class RecordedState:
    """The recorded value of every variable, at one event after another."""

    def __init__(self, events: Sequence[Event], get: Callable[[str], Array]) -> None:
        self._events, self._get = events, get
        self.position = 0  # How many events have been applied.
        self.values: dict[int, Array] = {}
        self.drawn: set[int] = set()
        # The name of each whole value in the trace, which copies share.
        self.names: dict[int, str] = {}
        # How far each has moved since it was last compared, and the farthest that it ever has.
        self._moves: dict[int, float] = {}
        self._largest_moves: dict[int, float] = {}

    def advance_through(self, place: int) -> None:
        for event in self._events[self.position : place + 1]:
            for number, name, blocks, is_drawn in event.changes:
                new, old = self._get(name), self.values.get(number)
                (self.drawn.add if is_drawn else self.drawn.discard)(number)
                if blocks is None:
                    self.values[number], self.names[number] = new, name
                else:
                    flat = self.values[number].reshape(-1)
                    places = arrays.in_blocks(self._get(blocks), flat.size)
                    old, flat[places] = flat[places], new
                    self.names.pop(number, None)
                if old is not None:
                    self._moves[number] = self._moves.get(number, 0) + arrays.distance(old, new)
        self.position = max(self.position, place + 1)

    def take_move(self, number: int, is_no_update: bool) -> tuple[float, float]:
        """How far it has moved, and the size that a difference in its update is measured by."""
        move = self._moves.pop(number, 0.0)
        move = move if math.isfinite(move) and not is_no_update else 0.0
        largest = self._largest_moves[number] = max(move, self._largest_moves.get(number, 0))
        return move, max(move, _SHARE_OF_LARGEST_MOVE * largest) if move else largest


class Moved(NamedTuple):
    """One variable after a step."""

    excess: float  # The distance from its recorded value, beyond rounding.
    move: float
    scale: float
    shape: tuple[int, ...]
    is_float: bool

    def gap(self) -> float:
        return arrays.share(self.excess, self.scale)


def measure(old: Array, new: Array, move: float, scale: float) -> Moved:
    excess = arrays.distance(old, new, _ULPS)
    return Moved(excess, move, scale, np.shape(old), new.dtype.kind == "f")


def gap_without_gradient(moved: Moved, others: Sequence[Moved]) -> float:
    """For statistics and averages, which carry the rounding of the forward pass.

    A mean of numbers that cancel is rounding alone, which goes with the variance kept beside it.
    """
    if not moved.is_float:
        return moved.gap()
    excess = max(moved.excess - NOISE * math.sqrt(np.prod(moved.shape)), 0)
    alike = [each.scale for each in others if moved.shape and each.shape == moved.shape]
    return arrays.share(excess, max(moved.scale, _SHARE_OF_LIKE_VARIABLES * max(alike, default=0)))
