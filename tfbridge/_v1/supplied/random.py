"""Random ops whose shape may hold NumPy's narrow integers.

`labels.max() + 1` was an int64 in 1.15's day. From NumPy 2 on it keeps the labels' dtype, such as
MNIST's uint8, which TensorFlow refuses as a shape.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from tfbridge._tf.environment import tf

__all__ = ["normal", "truncated_normal", "uniform"]


def _widening(op: Any) -> Any:
    @functools.wraps(op)
    def widened(shape: Any, *arguments: Any, **named: Any) -> Any:
        if isinstance(shape, (list, tuple)):
            shape = [int(size) if _is_narrow(size) else size for size in shape]
        return op(shape, *arguments, **named)

    return widened


def _is_narrow(size: Any) -> bool:
    return isinstance(size, np.integer) and size.dtype not in (np.int32, np.int64)


normal = _widening(tf.compat.v1.random.normal)
truncated_normal = _widening(tf.compat.v1.random.truncated_normal)
uniform = _widening(tf.compat.v1.random.uniform)
