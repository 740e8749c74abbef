"""`tf.contrib.legacy_seq2seq`: decoders and losses over lists with a tensor for each time step."""

from __future__ import annotations

import copy
from typing import Any

from tfbridge._v1.overlay import module_at
from tfbridge.errors import ConfigurationError

__all__ = [
    "basic_rnn_seq2seq",
    "embedding_rnn_decoder",
    "rnn_decoder",
    "sequence_loss",
    "sequence_loss_by_example",
    "tied_rnn_seq2seq",
]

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


def embedding_rnn_decoder(
    decoder_inputs: Any,
    initial_state: Any,
    cell: Any,
    num_symbols: int,
    embedding_size: int,
    output_projection: Any = None,
    feed_previous: bool = False,
    update_embedding_for_previous: bool = True,
    scope: Any = None,
) -> tuple[list[Any], Any]:
    """Decode symbols. With `feed_previous`, each step reads the likeliest of the step before."""
    with tf.variable_scope(scope or "embedding_rnn_decoder") as own_scope:
        for part, shape in zip(output_projection or (), ([None, num_symbols], [num_symbols])):
            tf.convert_to_tensor(part, own_scope.dtype).shape.assert_is_compatible_with(shape)
        table = tf.get_variable("embedding", [num_symbols, embedding_size])

        def likeliest(output: Any, step: int) -> Any:
            logits = tf.nn.xw_plus_b(output, *output_projection) if output_projection else output
            vectors = tf.nn.embedding_lookup(table, tf.argmax(logits, 1))
            return vectors if update_embedding_for_previous else tf.stop_gradient(vectors)

        given = [tf.nn.embedding_lookup(table, symbols) for symbols in decoder_inputs]
        return rnn_decoder(given, initial_state, cell, likeliest if feed_previous else None)


def sequence_loss_by_example(
    logits: Any,
    targets: Any,
    weights: Any,
    average_across_timesteps: bool = True,
    softmax_loss_function: Any = None,
    name: str | None = None,
) -> Any:
    """The weighted cross-entropy of each sequence in the batch."""
    if not len(logits) == len(targets) == len(weights):
        raise ConfigurationError(
            f"There are {len(logits)} logits, {len(targets)} targets and {len(weights)} weights. "
            "Give lists with one tensor for each time step."
        )
    cross_entropy = softmax_loss_function or _sparse_cross_entropy
    with tf.name_scope(name, "sequence_loss_by_example", [*logits, *targets, *weights]):
        total = tf.add_n(
            [
                cross_entropy(labels=labels, logits=scores) * weight
                for scores, labels, weight in zip(logits, targets, weights)
            ]
        )
        # The small term gives a sequence without any weight the loss 0.
        return total / (tf.add_n(weights) + 1e-12) if average_across_timesteps else total


def _sparse_cross_entropy(labels: Any, logits: Any) -> Any:
    labels = tf.reshape(labels, [-1])
    return tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits)


def sequence_loss(
    logits: Any,
    targets: Any,
    weights: Any,
    average_across_timesteps: bool = True,
    average_across_batch: bool = True,
    softmax_loss_function: Any = None,
    name: str | None = None,
) -> Any:
    """The sum or the mean of `sequence_loss_by_example`."""
    with tf.name_scope(name, "sequence_loss", [*logits, *targets, *weights]):
        losses = sequence_loss_by_example(
            logits, targets, weights, average_across_timesteps, softmax_loss_function
        )
        total = tf.reduce_sum(losses)
        count = tf.shape(targets[0])[0] if average_across_batch else 1
        return total / tf.cast(count, total.dtype)
