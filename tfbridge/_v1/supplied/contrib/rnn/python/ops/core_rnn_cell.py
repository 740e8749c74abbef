"""The source module of the wrappers, from which hand-written cells import `_linear`."""

from __future__ import annotations

from typing import Any

from tfbridge._v1.supplied.contrib.rnn._base import Affine, RNNCell
from tfbridge._v1.supplied.contrib.rnn._wrappers import (
    EmbeddingWrapper,
    InputProjectionWrapper,
    OutputProjectionWrapper,
)

__all__ = [
    "EmbeddingWrapper",
    "InputProjectionWrapper",
    "OutputProjectionWrapper",
    "RNNCell",
    "_linear",
]


def _linear(
    args: Any,
    output_size: int,
    bias: bool,
    bias_initializer: Any = None,
    kernel_initializer: Any = None,
) -> Any:
    return Affine(bias, bias_initializer, kernel_initializer)(args, output_size)
