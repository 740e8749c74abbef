"""The arithmetic of convolutions, for layers that the user writes."""

from __future__ import annotations

import numpy as np

from tfbridge._base.types import Array
from tfbridge._v1.upstream import keras_source

__all__ = [
    "conv_input_length",
    "conv_output_length",
    "convert_kernel",
    "deconv_length",
    "normalize_data_format",
    "normalize_padding",
    "normalize_tuple",
]

_real = keras_source("utils.conv_utils")
conv_input_length, conv_output_length = _real.conv_input_length, _real.conv_output_length
normalize_data_format, normalize_padding = _real.normalize_data_format, _real.normalize_padding
normalize_tuple = _real.normalize_tuple


def convert_kernel(kernel: Array) -> Array:
    """Mirrored along every axis but the two of the channels."""
    return np.flip(kernel, tuple(range(np.ndim(kernel) - 2))).copy()


def deconv_length(
    dim_size: int | None,
    stride_size: int,
    kernel_size: int,
    padding: str,
    output_padding: int | None,
    dilation: int = 1,
) -> int | None:
    length: int | None = _real.deconv_output_length(
        dim_size, kernel_size, padding, output_padding, stride_size, dilation
    )
    return length
