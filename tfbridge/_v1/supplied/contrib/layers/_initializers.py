"""Initializers scaled by a weight's fan-in and fan-out."""

from __future__ import annotations

import math
from typing import Any, Callable

import numpy as np

from tfbridge._v1.overlay import module_at
from tfbridge.errors import ConfigurationError

tf = module_at("")

_SHARE_OF_FAN_IN = {"FAN_IN": 1.0, "FAN_AVG": 0.5, "FAN_OUT": 0.0}
# 1.15's rough allowance for the variance that truncation removes. tf.initializers uses another.
_TRUNCATION_ALLOWANCE = 1.3


def _floating(dtype: Any) -> Any:
    if not tf.as_dtype(dtype).is_floating:
        raise ConfigurationError(f"This initializer draws floats, so dtype cannot be {dtype!r}.")
    return tf.as_dtype(dtype)


def variance_scaling_initializer(
    factor: float = 2.0,
    mode: str = "FAN_IN",
    uniform: bool = False,
    seed: int | None = None,
    dtype: Any = tf.float32,
) -> Callable[..., Any]:
    """Draws weights of variance `factor / fan`."""
    if mode not in _SHARE_OF_FAN_IN:
        raise ConfigurationError(f"mode must be one of {list(_SHARE_OF_FAN_IN)}, not {mode!r}.")
    share, default_dtype = _SHARE_OF_FAN_IN[mode], _floating(dtype)

    def initializer(shape: Any, dtype: Any = None, partition_info: Any = None) -> Any:
        # As on 1.15, each part of a partitioned variable is scaled by its own shape.
        sizes = [int(size) for size in shape]
        *window, inputs, outputs = sizes if len(sizes) > 1 else (sizes or [1]) * 2
        fan = float(np.prod(window)) * (share * inputs + (1 - share) * outputs)
        dtype = _floating(dtype or default_dtype)
        if uniform:
            bound = math.sqrt(3 * factor / fan)
            return tf.random_uniform(sizes, -bound, bound, dtype, seed)
        spread = math.sqrt(_TRUNCATION_ALLOWANCE * factor / fan)
        return tf.truncated_normal(sizes, 0.0, spread, dtype, seed)

    return initializer


def xavier_initializer(
    uniform: bool = True, seed: int | None = None, dtype: Any = tf.float32
) -> Callable[..., Any]:
    return variance_scaling_initializer(1.0, "FAN_AVG", uniform, seed, dtype)


xavier_initializer_conv2d = xavier_initializer
XAVIER = xavier_initializer()
ZEROS = tf.zeros_initializer()
ONES = tf.ones_initializer()
