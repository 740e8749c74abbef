"""Decoders and models whose inputs are symbols, which they embed.

With `feed_previous`, each step but the first reads the likeliest symbol of the step before. In a
whole model it may be a boolean tensor.
"""

from __future__ import annotations

import copy
import functools
from typing import Any, Callable

from tfbridge._base.types import DType, Tensor
from tfbridge._v1.supplied.contrib.legacy_seq2seq._attention import attention_decoder
from tfbridge._v1.supplied.contrib.legacy_seq2seq._plain import rnn_decoder, tf, tied_rnn_seq2seq
from tfbridge.errors import ConfigurationError

# The outputs of the steps, and the last state.
Decoded = Any


def greedy_feedback(
    embedding: Tensor, output_projection: Any = None, update_embedding: bool = True
) -> Callable[[Tensor, int], Tensor]:
    """A loop function that embeds the likeliest symbol of an output."""

    def likeliest(output: Tensor, step: int) -> Tensor:
        logits = tf.nn.xw_plus_b(output, *output_projection) if output_projection else output
        vectors = tf.nn.embedding_lookup(embedding, tf.argmax(logits, 1))
        return vectors if update_embedding else tf.stop_gradient(vectors)

    return likeliest


def _table(symbols: int, size: int, projection: Any) -> Tensor:
    for part, shape in zip(projection or (), ([None, symbols], [symbols])):
        tf.convert_to_tensor(part).shape.assert_is_compatible_with(shape)
    return tf.get_variable("embedding", [symbols, size])


def _embedded(table: Tensor, steps: list[Tensor]) -> list[Tensor]:
    return [tf.nn.embedding_lookup(table, symbols) for symbols in steps]


def _encode(cell: Any, steps: list[Tensor], symbols: int, size: int) -> Decoded:
    reader = tf.contrib.rnn.EmbeddingWrapper(cell, symbols, size)
    return tf.nn.static_rnn(reader, steps, dtype=tf.get_variable_scope().dtype)


def _giving_logits(cell: Any, symbols: int, projection: Any) -> Any:
    """The cell with a last layer, unless the caller has a projection of their own."""
    return tf.contrib.rnn.OutputProjectionWrapper(cell, symbols) if projection is None else cell


def _either_way(feed_previous: Any, decode: Callable[[bool, bool], Decoded]) -> Decoded:
    """Call `decode(feeds previous, trains the embedding through that)`, in a branch if need be."""
    if isinstance(feed_previous, bool):
        return decode(feed_previous, True)

    def branch(feeds: bool) -> Decoded:
        # The branch that feeds is built first, and makes the variables.
        with tf.variable_scope(tf.get_variable_scope(), reuse=None if feeds else True):
            return decode(feeds, False)

    return tf.cond(feed_previous, lambda: branch(True), lambda: branch(False), strict=True)


def embedding_rnn_decoder(
    decoder_inputs: list[Tensor],
    initial_state: Any,
    cell: Any,
    num_symbols: int,
    embedding_size: int,
    output_projection: Any = None,
    feed_previous: bool = False,
    update_embedding_for_previous: bool = True,
    scope: Any = None,
) -> Decoded:
    """`rnn_decoder` for symbols."""
    with tf.variable_scope(scope or "embedding_rnn_decoder"):
        table = _table(num_symbols, embedding_size, output_projection)
        feedback = greedy_feedback(table, output_projection, update_embedding_for_previous)
        given = _embedded(table, decoder_inputs)
        return rnn_decoder(given, initial_state, cell, feedback if feed_previous else None)


def embedding_attention_decoder(
    decoder_inputs: list[Tensor],
    initial_state: Any,
    attention_states: Tensor,
    cell: Any,
    num_symbols: int,
    embedding_size: int,
    num_heads: int = 1,
    output_size: int | None = None,
    output_projection: Any = None,
    feed_previous: bool = False,
    update_embedding_for_previous: bool = True,
    dtype: DType = None,
    scope: Any = None,
    initial_state_attention: bool = False,
) -> Decoded:
    """`attention_decoder` for symbols."""
    with tf.variable_scope(scope or "embedding_attention_decoder", dtype=dtype):
        table = _table(num_symbols, embedding_size, output_projection)
        feedback = greedy_feedback(table, output_projection, update_embedding_for_previous)
        return attention_decoder(
            _embedded(table, decoder_inputs),
            initial_state,
            attention_states,
            cell,
            output_size,
            num_heads,
            feedback if feed_previous else None,
            initial_state_attention=initial_state_attention,
        )


def embedding_rnn_seq2seq(
    encoder_inputs: list[Tensor],
    decoder_inputs: list[Tensor],
    cell: Any,
    num_encoder_symbols: int,
    num_decoder_symbols: int,
    embedding_size: int,
    output_projection: Any = None,
    feed_previous: Any = False,
    dtype: DType = None,
    scope: Any = None,
) -> Decoded:
    """Encode with a copy of `cell`, and decode with `cell` from the copy's last state."""
    with tf.variable_scope(scope or "embedding_rnn_seq2seq", dtype=dtype):
        _, state = _encode(copy.deepcopy(cell), encoder_inputs, num_encoder_symbols, embedding_size)
        decode = functools.partial(
            embedding_rnn_decoder,
            decoder_inputs,
            state,
            _giving_logits(cell, num_decoder_symbols, output_projection),
            num_decoder_symbols,
            embedding_size,
            output_projection,
        )
        return _either_way(feed_previous, decode)


def embedding_attention_seq2seq(
    encoder_inputs: list[Tensor],
    decoder_inputs: list[Tensor],
    cell: Any,
    num_encoder_symbols: int,
    num_decoder_symbols: int,
    embedding_size: int,
    num_heads: int = 1,
    output_projection: Any = None,
    feed_previous: Any = False,
    dtype: DType = None,
    scope: Any = None,
    initial_state_attention: bool = False,
) -> Decoded:
    """`embedding_rnn_seq2seq` with attention to the encoder's outputs."""
    with tf.variable_scope(scope or "embedding_attention_seq2seq", dtype=dtype):
        encoder = copy.deepcopy(cell)
        encoded, state = _encode(encoder, encoder_inputs, num_encoder_symbols, embedding_size)
        decode = functools.partial(
            embedding_attention_decoder,
            decoder_inputs,
            state,
            tf.stack(encoded, 1),
            _giving_logits(cell, num_decoder_symbols, output_projection),
            num_decoder_symbols,
            embedding_size,
            num_heads,
            None,
            output_projection,
            initial_state_attention=initial_state_attention,
        )
        return _either_way(feed_previous, decode)


def embedding_tied_rnn_seq2seq(
    encoder_inputs: list[Tensor],
    decoder_inputs: list[Tensor],
    cell: Any,
    num_symbols: int,
    embedding_size: int,
    num_decoder_symbols: int | None = None,
    output_projection: Any = None,
    feed_previous: Any = False,
    dtype: DType = None,
    scope: Any = None,
) -> Decoded:
    """Encode and decode with one embedding and one cell."""
    with tf.variable_scope(scope or "embedding_tied_rnn_seq2seq", dtype=dtype) as variables:
        table = _table(num_symbols, embedding_size, output_projection)
        sources, targets = _embedded(table, encoder_inputs), _embedded(table, decoder_inputs)
        shared = _giving_logits(cell, num_decoder_symbols or num_symbols, output_projection)

        def decode(feeds: bool, trains: bool) -> Decoded:
            feedback = greedy_feedback(table, output_projection, trains) if feeds else None
            return tied_rnn_seq2seq(sources, targets, shared, feedback, variables.dtype)

        return _either_way(feed_previous, decode)


def one2many_rnn_seq2seq(
    encoder_inputs: list[Tensor],
    decoder_inputs_dict: dict[Any, list[Tensor]],
    enc_cell: Any,
    dec_cells_dict: dict[Any, Any],
    num_encoder_symbols: int,
    num_decoder_symbols_dict: dict[Any, int],
    embedding_size: int,
    feed_previous: Any = False,
    dtype: DType = None,
    scope: Any = None,
) -> tuple[dict[Any, list[Tensor]], dict[Any, Any]]:
    """One encoder, and a decoder for each task. Gives the outputs and the states, by task."""
    if dec_cells_dict.keys() != decoder_inputs_dict.keys():
        raise ConfigurationError(
            f"dec_cells_dict has the tasks {list(dec_cells_dict)}, and decoder_inputs_dict has "
            f"{list(decoder_inputs_dict)}. Give both the same keys."
        )
    outputs, states = {}, {}
    with tf.variable_scope(scope or "one2many_rnn_seq2seq", dtype=dtype):
        _, summary = _encode(enc_cell, encoder_inputs, num_encoder_symbols, embedding_size)

        def decode_task(task: Any) -> Decoded:
            symbols = num_decoder_symbols_dict[task]
            cell = _giving_logits(dec_cells_dict[task], symbols, None)
            given = decoder_inputs_dict[task], summary, cell, symbols, embedding_size, None
            # Unlike the other models, this one always trains the embedding through what it feeds.
            return _either_way(feed_previous, lambda feeds, _: embedding_rnn_decoder(*given, feeds))

        for task in decoder_inputs_dict:
            with tf.variable_scope(f"one2many_decoder_{task}"):
                outputs[task], states[task] = decode_task(task)
    return outputs, states
