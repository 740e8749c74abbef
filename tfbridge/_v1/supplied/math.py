"""Arithmetic whose results or names have changed since 1.15."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np

from tfbridge._base.types import Tensor
from tfbridge._tf.environment import tf

__all__ = ["maximum", "minimum", "multiply"]

_v1 = tf.compat.v1


def _is_dense(value: Any) -> bool:
    """Whether the plain kernels take it. Ragged tensors and their kin go by dispatch."""
    return isinstance(value, (tf.Tensor, tf.Variable, np.ndarray, np.generic, int, float, list))


def _is_never_nan(value: Any) -> bool:
    if tf.is_tensor(value):
        return not value.dtype.is_floating
    return isinstance(value, (int, float, np.number)) and value == value


def _extreme(op: Callable[..., Tensor], beats: Any, worst: float, x: Any, y: Any, name: str) -> Any:
    """A NaN in `y` becomes the value that beats nothing, so a floor in first place holds."""
    if _is_never_nan(y) or not (_is_dense(x) and _is_dense(y)):
        return op(x, y, name=name)
    with _v1.name_scope(name, values=[x, y]) as scope:
        dtype = next((v.dtype.base_dtype for v in (x, y) if tf.is_tensor(v)), None)
        x = tf.convert_to_tensor(x, dtype, name="x")
        y = tf.convert_to_tensor(y, x.dtype.base_dtype, name="y")
        if y.dtype.is_floating:
            limit = tf.constant(worst, y.dtype.base_dtype)
            y = _v1.where_v2(beats(y, limit), y, limit)
        return op(x, y, name=scope)


def maximum(x: Any, y: Any, name: str | None = None) -> Tensor:
    """The greater of `x` and `y`; `x` if either is NaN."""
    return _extreme(_v1.maximum, _v1.greater, -np.inf, x, y, name or "Maximum")


def minimum(x: Any, y: Any, name: str | None = None) -> Tensor:
    """The lesser of `x` and `y`; `x` if either is NaN."""
    return _extreme(_v1.minimum, _v1.less, np.inf, x, y, name or "Minimum")


def multiply(x: Any, y: Any, name: str | None = None) -> Tensor:
    """`x * y`. A constant factor is named below the product, and so takes no name of the user's."""
    if tf.executing_eagerly() or not (_is_dense(x) and _is_dense(y)):
        return _v1.multiply(x, y, name)
    if tf.is_tensor(x) == tf.is_tensor(y):
        return _v1.multiply(x, y, name)
    with _v1.name_scope(name, "Mul", [x, y]) as scope:
        return _v1.multiply(x, y, scope) if tf.is_tensor(x) else _scaled(x, y, scope)


def _scaled(factor: Any, y: Tensor, name: str) -> Tensor:
    return _v1.multiply(tf.convert_to_tensor(factor, y.dtype.base_dtype, name="x"), y, name)
