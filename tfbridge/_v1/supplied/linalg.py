"""`matmul`, before whose `name` recent versions have put other arguments."""

from __future__ import annotations

import functools
from typing import Any

from tfbridge._base.types import Tensor
from tfbridge._tf.environment import tf

__all__ = ["matmul"]

_PLACE_OF_NAME = 8


@functools.wraps(tf.matmul, assigned=["__doc__"], updated=[])
def matmul(*arguments: Any, **named: Any) -> Tensor:
    if len(arguments) == _PLACE_OF_NAME + 1:
        return tf.matmul(*arguments[:-1], name=arguments[-1], **named)
    return tf.matmul(*arguments, **named)
