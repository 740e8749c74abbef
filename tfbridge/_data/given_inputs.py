"""Remembers the inputs of a model that declares none, so that it can be exported."""

from __future__ import annotations

import collections
import dataclasses

import numpy as np

from tfbridge._base import nest
from tfbridge._base.types import Data, DType
from tfbridge._data import values

_MOST_REMEMBERED = 32


@dataclasses.dataclass(frozen=True)
class Layout:
    """What one input holds. Its shape has None for a length that can be any."""

    kind: str  # "dense", "sparse" or "ragged".
    dtype: DType  # NumPy's.
    shape: tuple[int | None, ...]
    name: str | None = None
    ragged_rank: int = 0


def layouts_of(batch: Data) -> Data:
    """The nesting of a batch of host values, with an open batch axis in each `Layout`."""

    def describe(value: Data) -> Layout:
        kind = (
            "ragged"
            if values.is_ragged(value)
            else "sparse"
            if values.is_sparse(value)
            else "dense"
        )
        shape = (None, *values.shape_of(value)[1:])
        dtype = np.dtype(values.entries_of(value).dtype)
        return Layout(kind, dtype, shape, None, getattr(value, "ragged_rank", 0))

    return nest.map_leaves(lambda v: v if v is None else describe(v), batch, values.is_sparse)


class GivenInputs:
    def __init__(self) -> None:
        self._newest_first: collections.deque[Data] = collections.deque(maxlen=_MOST_REMEMBERED)

    def note(self, batch: Data) -> None:
        layouts = layouts_of(batch)
        if layouts not in self._newest_first:
            self._newest_first.appendleft(layouts)

    def candidates(self) -> list[Data]:
        """Layouts that the model may take, the likeliest first. It may have refused some batches.

        An axis whose length has varied is open.
        """
        given = list(self._newest_first)
        found: list[Data] = []
        for layouts in given:
            alike = [other for other in given if _without_sizes(other) == _without_sizes(layouts)]
            merged = nest.with_leaves(layouts, map(_merged, zip(*map(nest.leaves, alike))))
            found += [option for option in (merged,) if option not in found]
        return found + [layouts for layouts in given if layouts not in found]


def _without_sizes(layouts: Data) -> Data:
    return nest.map_leaves(
        lambda one: one and (one.kind, one.dtype, len(one.shape), one.ragged_rank), layouts
    )


def _merged(alike: tuple[Layout, ...]) -> Layout | None:
    if alike[0] is None:
        return None
    axes = zip(*(layout.shape for layout in alike))
    shape = tuple(sizes[0] if len(set(sizes)) == 1 else None for sizes in axes)
    return dataclasses.replace(alike[0], shape=shape)
