"""Pairs a call's inputs with the recorded ones, measures their gaps, and replays them."""

from __future__ import annotations

import math
from typing import Callable, Mapping, NamedTuple, Sequence

import numpy as np

from tfbridge._base.types import Array
from tfbridge._verify import arrays
from tfbridge._verify.probes.inputs import Input
from tfbridge._verify.trace import Event

# Inputs that are closer than this are the same samples, however they were changed on the way.
NEAR = 0.1
_USUAL_SIZE = 1000  # For a step whose inputs are not seen.
_SMALL = 100_000
Ranges = Mapping[str, "tuple[float, float]"]
Named = Sequence["tuple[str, Array]"]


class InputPair(NamedTuple):
    place: int  # Among the recorded inputs.
    name: str
    recorded: Array  # In the form of the script's own input.
    own: Input
    gap: float

    def replay(self) -> bool:
        """Have the script go on with the recorded values. False if that cannot be done."""
        own, recorded = self.own, self.recorded
        if self.gap == 0:
            return True
        if not own.can_be_replaced or not own.takes(recorded.shape):
            return False
        with np.errstate(all="ignore"):
            fitted = recorded.astype(own.array.dtype)
        if own.array.dtype.kind in "biu" and not np.array_equal(fitted, recorded):
            return False
        own.replacement = fitted
        return True

    def describe(self) -> str:
        old, new = self.recorded, self.own.array
        alias = f" (here {self.own.name})" if self.own.name != self.name else ""
        if old.shape != new.shape:
            return f"The input{alias} has the shape {list(new.shape)}, not {list(old.shape)}."
        unequal = ~np.isclose(old, new, 1e-5, 0, True) if arrays.is_numeric(old) else old != new
        text = f"The input{alias} differs in {unequal.sum()} of its {old.size} values"
        if not arrays.is_numeric(old):
            return f"{text}."
        largest = np.abs(old.astype(np.float64) - new).max()
        ranges = [f"from {float(a.min()):.4g} to {float(a.max()):.4g}" for a in (old, new)]
        return (
            f"{text}, by up to {largest:.3g}. They are {ranges[0]} in the recording, and "
            f"{ranges[1]} here."
        )


def ranges_of(steps: Sequence[Event], get: Callable[[str], Array]) -> Ranges:
    """Of the small inputs, such as ids and labels, whose one batch says little about them."""
    found: dict[str, tuple[float, float]] = {}
    large: set[str] = set()
    for name, stored in (each for step in steps for each in step.inputs if each[0] not in large):
        array = get(stored)
        if array.size > _SMALL or not arrays.is_numeric(array):
            large.add(name)
        elif array.size:
            low, high = found.get(name, (math.inf, -math.inf))
            found[name] = min(low, float(array.min())), max(high, float(array.max()))
    return found


def pair_inputs(
    recorded: Named, inputs: Sequence[Input], rtol: float, ranges: Ranges | None = None
) -> list[InputPair]:
    """By name, then by value, and then by what is alike in size, range, scale and order."""
    own = [each for each in inputs if not each.is_setting]
    ranked = []
    for place, (name, array) in enumerate(recorded):
        for position, each in enumerate(own):
            fitted = _in_form_of(array, each, name == each.name)
            if fitted is None:
                continue
            is_like = fitted.shape == each.array.shape
            gap = arrays.gap(fitted, each.array) if is_like else 1.0
            rank: tuple[object, ...] = (name != each.name, gap > 10 * rtol, gap > NEAR, not is_like)
            if gap > NEAR and arrays.is_numeric(fitted) and each.array.size:
                bounds = (ranges or {}).get(name) if fitted.ndim == array.ndim else None
                rank += (
                    _is_whole(fitted) != _is_whole(each.array),
                    bounds is not None and _is_outside(each.array, *bounds),
                    _differ_in_scale(fitted, each.array),
                )
            ranked.append(((rank, place, position), InputPair(place, name, fitted, each, gap)))
    pairs: list[InputPair] = []
    for _, pair in sorted(ranked, key=lambda item: item[0]):
        if not any(pair.place == other.place or pair.own is other.own for other in pairs):
            pairs.append(pair)
    return sorted(pairs, key=lambda pair: pair.place)


def _is_whole(array: Array) -> bool:
    """Keras 2 feeds class numbers as floats."""
    values = arrays.sample(array, 256)
    return bool((values == np.round(values)).all())


def _is_outside(array: Array, low: float, high: float) -> bool:
    margin = 0.1 * (high - low)
    return bool(array.min() < low - margin or array.max() > high + margin)


def _differ_in_scale(old: Array, new: Array) -> bool:
    sizes = [arrays.norm(array) / math.sqrt(array.size or 1) for array in (old, new)]
    return max(sizes) > 3 * min(sizes)


def _in_form_of(recorded: Array, own: Input, has_its_name: bool) -> Array | None:
    """None if it cannot be the same input. A port may flatten one, or number its one-hot rows."""
    array = own.array
    if arrays.is_numeric(recorded) != arrays.is_numeric(array):
        return None
    has_its_rank = recorded.ndim == array.ndim
    if recorded.size == array.size and not (has_its_rank and has_its_name):
        return recorded.reshape(array.shape)
    if _is_one_hot(recorded) and recorded[..., 0].size == array.size:
        return recorded.argmax(-1).reshape(array.shape)
    if _is_one_hot(array) and array[..., 0].size == recorded.size:
        return (recorded.reshape(*array.shape[:-1], 1) == np.arange(array.shape[-1])).astype(float)
    is_alike = (recorded.dtype.kind == "f") == (array.dtype.kind == "f") and own.takes(
        recorded.shape
    )
    unequal_axes = sum(a != b for a, b in zip(recorded.shape, array.shape))
    if has_its_rank and (has_its_name or (is_alike and unequal_axes == 1)):
        return recorded
    return None


def _is_one_hot(array: Array) -> bool:
    if array.ndim < 2 or array.shape[-1] < 2 or not array.size or not arrays.is_numeric(array):
        return False
    return bool(np.count_nonzero(array) == array[..., 0].size and (array.max(-1) == 1).all())


class StepInputs:
    """The recorded inputs of one step, and how the script's own compare with them."""

    def __init__(
        self, recorded: Named, replays: bool, rtol: float, ranges: Ranges | None = None
    ) -> None:
        self._recorded, self._replays, self._rtol = recorded, replays, rtol
        self._ranges = ranges
        self.size = max(sum(array.size for _, array in recorded), _USUAL_SIZE * (not recorded))
        self.pairs: dict[int, InputPair] = {}
        self._replayed: set[int] = set()

    def offer(self, inputs: Sequence[Input]) -> None:
        # In a step of several calls, the next call takes the next batch.
        places = [p for p in range(len(self._recorded)) if p not in self._replayed]
        for pair in pair_inputs(
            [self._recorded[p] for p in places], inputs, self._rtol, self._ranges
        ):
            pair = pair._replace(place=places[pair.place])
            is_replayed = (self._replays or pair.gap <= NEAR) and pair.replay()
            if is_replayed:
                self._replayed.add(pair.place)
            best = self.pairs.get(pair.place)
            if best is None or is_replayed or pair.gap < best.gap:
                self.pairs[pair.place] = pair

    def unseen(self) -> list[str]:
        return [name for place, (name, _) in enumerate(self._recorded) if place not in self.pairs]

    def left_different(self) -> list[InputPair]:
        """Those that the step really ran on, although they differ."""
        pairs = self.pairs.values()
        return [p for p in pairs if p.place not in self._replayed and p.gap > self._rtol]
