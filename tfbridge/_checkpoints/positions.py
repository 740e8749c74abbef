"""Stores the state of `loop.train` in a checkpoint: JSON, with arrays and NaNs marked."""

from __future__ import annotations

import math
from typing import Any, Callable

import numpy as np

from tfbridge._base import nest
from tfbridge._base.types import Array

_ARRAY, _FLOAT = "$array", "$float"


def packed(position: dict[str, Any] | None) -> tuple[Any, dict[str, Array]]:
    """The position as JSON's values, and the arrays that it refers to by name."""
    arrays: dict[str, Array] = {}

    def pack(value: Any) -> Any:
        value = value.item() if isinstance(value, np.generic) else value
        if isinstance(value, np.ndarray):
            name = f"position/{len(arrays)}"
            arrays[name] = value.astype("float32") if value.dtype.name == "bfloat16" else value
            return {_ARRAY: name}
        is_finite = not isinstance(value, float) or math.isfinite(value)
        return value if is_finite else {_FLOAT: repr(value)}

    return nest.map_leaves(pack, position), arrays


def _is_marked(value: object) -> bool:
    return isinstance(value, dict) and list(value) in ([_ARRAY], [_FLOAT])


def unpacked(position: Any, read: Callable[[str], Array]) -> Any:
    def unpack(value: Any) -> Any:
        if not _is_marked(value):
            return value
        return read(value[_ARRAY]) if _ARRAY in value else float(value[_FLOAT])

    return nest.map_leaves(unpack, position, _is_marked)
