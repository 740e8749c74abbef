"""The source module of the wrappers, from which hand-written cells import `_linear`."""

from __future__ import annotations

from typing import Any

from tfbridge._v1.supplied.contrib.rnn._base import Affine, RNNCell, tf, width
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
    "_Linear",
    "_linear",
]


class _Linear:
    """Makes its variables at once, in the current scope, to fit tensors like `args`."""

    def __init__(
        self,
        args: Any,
        output_size: int,
        build_bias: bool,
        bias_initializer: Any = None,
        kernel_initializer: Any = None,
    ) -> None:
        parts, self._units = tf.nest.flatten(args), output_size
        self._affine = Affine(build_bias, bias_initializer, kernel_initializer)
        self._affine.build(sum(width(part.shape) for part in parts), output_size, parts[0].dtype)

    def __call__(self, args: Any) -> Any:
        return self._affine(args, self._units)


def _linear(
    args: Any,
    output_size: int,
    bias: bool,
    bias_initializer: Any = None,
    kernel_initializer: Any = None,
) -> Any:
    return Affine(bias, bias_initializer, kernel_initializer)(args, output_size)
