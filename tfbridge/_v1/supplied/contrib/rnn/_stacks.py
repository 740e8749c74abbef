"""Bidirectional layers in a stack, each reading both directions of the one below."""

from __future__ import annotations

from typing import Any, Callable

from tfbridge._v1.supplied.contrib.rnn._base import tf
from tfbridge.errors import ConfigurationError


def stack_bidirectional_rnn(
    cells_fw: list[Any],
    cells_bw: list[Any],
    inputs: Any,
    initial_states_fw: list[Any] | None = None,
    initial_states_bw: list[Any] | None = None,
    dtype: Any = None,
    sequence_length: Any = None,
    scope: Any = None,
) -> tuple[Any, Any, Any]:
    def layer(**arguments: Any) -> Any:
        return tf.nn.static_bidirectional_rnn(
            dtype=dtype, sequence_length=sequence_length, scope=tf.get_variable_scope(), **arguments
        )

    return _stack(layer, inputs, scope, cells_fw, cells_bw, initial_states_fw, initial_states_bw)


def stack_bidirectional_dynamic_rnn(
    cells_fw: list[Any],
    cells_bw: list[Any],
    inputs: Any,
    initial_states_fw: list[Any] | None = None,
    initial_states_bw: list[Any] | None = None,
    dtype: Any = None,
    sequence_length: Any = None,
    parallel_iterations: int | None = None,
    time_major: bool = False,
    scope: Any = None,
    swap_memory: bool = False,
) -> tuple[Any, Any, Any]:
    def layer(**arguments: Any) -> Any:
        outputs, states = tf.nn.bidirectional_dynamic_rnn(
            dtype=dtype,
            sequence_length=sequence_length,
            parallel_iterations=parallel_iterations,
            time_major=time_major,
            swap_memory=swap_memory,
            **arguments,
        )
        return (tf.concat(outputs, 2), *states)

    return _stack(layer, inputs, scope, cells_fw, cells_bw, initial_states_fw, initial_states_bw)


def _stack(
    layer: Callable[..., Any], values: Any, scope: Any, *per_layer: Any
) -> tuple[Any, Any, Any]:
    names = ("cells_fw", "cells_bw", "initial_states_fw", "initial_states_bw")
    depth = len(per_layer[0]) if isinstance(per_layer[0], list) else 0
    columns = {}
    for name, given in zip(names, per_layer):
        if given is None and name.startswith("initial"):
            given = [None] * depth
        if not (depth and isinstance(given, list) and len(given) == depth):
            raise ConfigurationError(
                f"{name} is {given!r}. It must be a list with one item for each layer."
            )
        columns[name.replace("s_", "_")] = given
    final_states = []
    with tf.variable_scope(scope or "stack_bidirectional_rnn"):
        for level in range(depth):
            with tf.variable_scope(f"cell_{level}"):
                own = {name: column[level] for name, column in columns.items()}
                values, *states = layer(inputs=values, **own)
            final_states.append(states)
    forward, backward = zip(*final_states)
    return values, forward, backward
