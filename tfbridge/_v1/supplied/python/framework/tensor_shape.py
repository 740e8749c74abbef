"""The shorthands for shapes that TensorFlow 2 dropped."""

from __future__ import annotations

from typing import Any

from tfbridge._tf.environment import tf

__all__ = ["matrix", "scalar", "vector"]


def scalar() -> Any:
    return tf.TensorShape(())


def vector(length: Any) -> Any:
    return tf.TensorShape((length,))


def matrix(rows: Any, cols: Any) -> Any:
    return tf.TensorShape((rows, cols))
