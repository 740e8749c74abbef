"""Which attributes of a Keras object its own code reads, such as a dropout rate or a mean."""

from __future__ import annotations

from typing import Iterator, Mapping

import numpy as np

from tfbridge._base.user_code import is_user_defined
from tfbridge._tf.environment import tf
from tfbridge._tf.keras.layers import is_module
from tfbridge._tracing.guards.trace_guards import PLAIN

_LARGEST_FOLLOWED = 1000
# Keras's own code computes nothing from these. They are watched where the user's code names them.
BOOKKEEPING = frozenset(
    (
        *("name", "built", "compiled", "loss", "optimizer", "supports_jit", "steps_per_execution"),
        *("train_function", "test_function", "predict_function", "unrolled_steps_per_execution"),
        *("stop_training", "stop_evaluating", "stop_predicting", "lr"),
    )
)
# The endings of the attributes in which Keras keeps a layer's built-in functions.
_LAYER_FUNCTIONS = ("activation", "regularizer", "constraint")


def _is_users(function: object) -> bool:
    return is_user_defined(function if hasattr(function, "__code__") else type(function))


def _is_fitted_state(name: str, value: object) -> bool:
    """Whether it is what `adapt` or `set_vocabulary` leaves: a constant, a table or a list."""
    if isinstance(value, list):
        return bool(value) and isinstance(value[0], PLAIN) and not name.startswith("_")
    is_constant = isinstance(value, tf.Tensor) and hasattr(value, "numpy")
    return is_constant or hasattr(type(value), "resource_handle")


def settings_in(state: Mapping[str, object]) -> Iterator[tuple[str, bool]]:
    """Each such attribute, and whether its contents need guards. Keras replaces the rest whole."""
    for name, setting in list(state.items()):
        if name in BOOKKEEPING:
            continue
        is_plain = isinstance(setting, (*PLAIN, np.ndarray)) and not name.startswith("_")
        is_code = (
            callable(setting)
            and not is_module(setting)
            and (_is_users(setting) or name.endswith(_LAYER_FUNCTIONS))
        )
        if is_code or (is_plain and getattr(setting, "size", 1) <= _LARGEST_FOLLOWED):
            yield name, True
        elif is_plain or _is_fitted_state(name, setting):
            yield name, False
