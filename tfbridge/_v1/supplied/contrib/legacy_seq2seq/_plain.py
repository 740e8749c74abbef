"""Decoders and models whose inputs are vectors."""

from __future__ import annotations

import copy
from typing import Any

from tfbridge._v1.overlay import module_at

tf = module_at("")


def rnn_decoder(
    decoder_inputs: Any, initial_state: Any, cell: Any, loop_function: Any = None, scope: Any = None
) -> tuple[list[Any], Any]:
    """Unroll `cell`. `loop_function(last_output, step)` replaces every input but the first."""
    outputs: list[Any] = []
    state = initial_state
    with tf.variable_scope(scope or "rnn_decoder") as decoder_scope:
        for step, value in enumerate(decoder_inputs):
            if outputs:
                decoder_scope.reuse_variables()
                if loop_function is not None:
                    with tf.variable_scope("loop_function"):
                        value = loop_function(outputs[-1], step)
            output, state = cell(value, state)
            outputs.append(output)
    return outputs, state


def basic_rnn_seq2seq(
    encoder_inputs: Any, decoder_inputs: Any, cell: Any, dtype: Any = tf.float32, scope: Any = None
) -> tuple[list[Any], Any]:
    """Encode with a copy of `cell` that has its own variables, and decode with `cell`."""
    with tf.variable_scope(scope or "basic_rnn_seq2seq"):
        summary = tf.nn.static_rnn(copy.deepcopy(cell), encoder_inputs, dtype=dtype)[1]
        return rnn_decoder(decoder_inputs, summary, cell)


def tied_rnn_seq2seq(
    encoder_inputs: Any,
    decoder_inputs: Any,
    cell: Any,
    loop_function: Any = None,
    dtype: Any = tf.float32,
    scope: Any = None,
) -> tuple[list[Any], Any]:
    """Encode and decode with the same variables."""
    shared = scope or "tied_rnn_seq2seq"
    with tf.variable_scope("combined_tied_rnn_seq2seq") as outer:
        summary = tf.nn.static_rnn(cell, encoder_inputs, dtype=dtype, scope=shared)[1]
        outer.reuse_variables()
        return rnn_decoder(decoder_inputs, summary, cell, loop_function, shared)
