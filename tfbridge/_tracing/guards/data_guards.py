"""How arrays, frames and containers are compared, and what each comparison costs.

Costs are estimates in nanoseconds and not timings, so that every machine watches the same values.
"""

from __future__ import annotations

import array
import collections
import functools
import itertools
import sys
import types
from typing import Any, Callable, NamedTuple

import numpy as np

from tfbridge._base.types import Array, Data
from tfbridge._tracing.guards.trace_guards import PLAIN

BUDGET = 200_000
ITEM_COST = 45
MAPPINGS = (dict, types.MappingProxyType)
CONTAINERS = (*MAPPINGS, list, tuple, collections.deque)

_CALL_COST = 1200
_FRAME_COST = 15_000
_OBJECT_COST = 100
_BYTES_PER_NANOSECOND = 5
_SAMPLE_SIZE = 256


class Snapshot(NamedTuple):
    """`read` gives a value that is equal for as long as the contents are."""

    read: Callable[[], object]
    cost: int


def is_block(value: object) -> bool:
    """Whether it is data that is compared as a whole, rather than item by item."""
    return isinstance(value, (np.ndarray, set, bytearray, array.array)) or _is_pandas(value)


def _is_pandas(value: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, (pandas.DataFrame, pandas.Series))


def is_constant(value: object) -> bool:
    """Whether nothing in it can change: a read-only array, or tuples of plain values."""
    if isinstance(value, np.ndarray):
        base = value.base
        is_fixed = not value.flags.writeable and value.dtype != object
        return is_fixed and (not isinstance(base, np.ndarray) or is_constant(base))
    if type(value) is tuple:
        return all(isinstance(item, PLAIN) or is_constant(item) for item in value)
    return False


def whole(value: Data) -> Snapshot:
    if isinstance(value, np.ndarray):
        cost = value.size * _OBJECT_COST if value.dtype == object else _copy_cost(value.nbytes)
        return Snapshot(functools.partial(_array_contents, value), _CALL_COST + cost)
    if isinstance(value, set):
        return Snapshot(functools.partial(frozenset, value), _CALL_COST + len(value) * ITEM_COST)
    if not _is_pandas(value):
        cost = _copy_cost(memoryview(value).nbytes)
        return Snapshot(functools.partial(bytes, value), _CALL_COST + cost)
    dtypes = set(value.dtypes) if value.ndim == 2 else {value.dtype}
    is_uniform = len(dtypes) == 1 and dtypes.pop().kind in "biuf"
    cost = _copy_cost(value.size * 8) if is_uniform else _FRAME_COST * 3 + value.size * _OBJECT_COST
    return Snapshot(lambda: (*value.axes, _array_contents(value.to_numpy())), _FRAME_COST + cost)


def sample(value: Data) -> Snapshot | None:
    """Evenly spaced elements of an array that is too large to compare whole."""
    if not isinstance(value, np.ndarray):
        return None
    stride = value.size // _SAMPLE_SIZE + 1
    return Snapshot(lambda: value.flat[::stride].tobytes(), _CALL_COST + _SAMPLE_SIZE * ITEM_COST)


def has_shape(value: object) -> bool:
    return isinstance(value, np.ndarray) or _is_pandas(value)


def size(value: Data) -> Callable[[], object]:
    if has_shape(value):
        return functools.partial(getattr, value, "shape")
    return value.__len__


def first_items(container: Any, count: int) -> list[tuple[Any, Any]]:
    """Keys or positions, each with its value."""
    pairs = container.items() if isinstance(container, MAPPINGS) else enumerate(container)
    return list(itertools.islice(pairs, count))


def _copy_cost(size: int) -> int:
    return size // _BYTES_PER_NANOSECOND


def _array_contents(values: Array) -> object:
    return tuple(values.ravel().tolist()) if values.dtype == object else values.tobytes()
