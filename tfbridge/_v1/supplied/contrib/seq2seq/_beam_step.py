"""One step of beam search, with the penalties of Wu et al. (2016). All is (batch, beams, ...)."""

from __future__ import annotations

from typing import Any, NamedTuple

from tfbridge._base.types import Tensor
from tfbridge._v1.supplied.contrib.seq2seq._attention_state import AttentionWrapperState
from tfbridge._v1.supplied.contrib.seq2seq._shared import size_of, tensor_of_rank, tf
from tfbridge.errors import ConfigurationError


class BeamSearchDecoderState(NamedTuple):
    cell_state: Any
    log_probs: Any
    finished: Any
    lengths: Any
    accumulated_attention_probs: Any


class BeamSearchDecoderOutput(NamedTuple):
    scores: Any
    predicted_ids: Any
    parent_ids: Any


def _is_off(weight: Tensor) -> bool:
    return (tf.get_static_value(weight) if tf.is_tensor(weight) else weight) == 0


def attention_paid(cell_state: Any, coverage_penalty_weight: Tensor) -> Tensor:
    """The alignments in a state, averaged over mechanisms and layers; None if not needed."""
    if _is_off(coverage_penalty_weight):
        return None
    is_stack = isinstance(cell_state, tuple) and not isinstance(cell_state, AttentionWrapperState)
    by_layer = [
        tf.reduce_mean(tf.nest.flatten(layer.alignments), 0)
        for layer in (cell_state if is_stack else [cell_state])
        if isinstance(layer, AttentionWrapperState)
    ]
    if not by_layer:
        raise ConfigurationError(
            "coverage_penalty_weight is set, but the cell has no attention. Pass 0.0, or wrap the "
            "cell in an AttentionWrapper."
        )
    return tf.reduce_mean(by_layer, 0)


def length_penalty(sequence_lengths: Tensor, penalty_factor: Tensor) -> Tensor:
    """What a log-probability is divided by."""
    if _is_off(penalty_factor):
        return 1.0
    exponent = tf.reshape(tf.cast(penalty_factor, tf.float32), [])
    return tf.pow(tf.cast(sequence_lengths, tf.float32) + 5, exponent) / tf.pow(6.0, exponent)


def _coverage_penalty(covered: Tensor) -> Tensor:
    # Entries without any attention are the memory's padding, and cost nothing.
    is_short = (covered < 1) & tf.not_equal(covered, 0)
    return tf.reduce_sum(tf.log(tf.where(is_short, covered, tf.ones_like(covered))), 2)


def _of_parents(value: Any, parents: Tensor) -> Any:
    """A part of the state as the new beams inherit it. Arrays are put in order at the end."""
    if isinstance(value, tf.TensorArray) or value.shape.ndims < 2:
        return value
    return tf.ensure_shape(tf.gather(value, parents, batch_dims=1), value.shape)


def beam_search_step(
    time: Tensor,
    logits: Tensor,
    next_cell_state: Any,
    beam_state: BeamSearchDecoderState,
    batch_size: Tensor,
    beam_width: int,
    end_token: Tensor,
    length_penalty_weight: Tensor,
    coverage_penalty_weight: Tensor,
) -> tuple[BeamSearchDecoderOutput, BeamSearchDecoderState]:
    """Score every beam with every token after it, and keep the best `beam_width` of those."""
    dtype, tokens = logits.dtype, size_of(logits, -1)
    is_end = tf.equal(tf.range(tokens), end_token)
    is_live = ~beam_state.finished[:, :, None]
    # A finished beam can only repeat the end token, which is free.
    repeat = tf.where_v2(is_end, tf.constant(0, dtype), dtype.min)
    gains = tf.where_v2(is_live, tf.nn.log_softmax(logits), repeat)
    log_probs = beam_state.log_probs[:, :, None] + gains
    # For ranking, a new end token adds nothing to the length.
    lengths = beam_state.lengths[:, :, None] + tf.cast(is_live & ~is_end, tf.int64)
    scores = log_probs / tf.cast(length_penalty(lengths, length_penalty_weight), dtype)

    covered, paid = (), attention_paid(next_cell_state, coverage_penalty_weight)
    if paid is not None:
        weight = tensor_of_rank(coverage_penalty_weight, "coverage_penalty_weight", 0)
        covered = beam_state.accumulated_attention_probs + paid * tf.cast(is_live, dtype)
        penalty = _coverage_penalty(covered) * tf.cast(beam_state.finished, dtype)
        scores += penalty[:, :, None] * tf.cast(weight, dtype)

    def by_beam(values: Tensor) -> Tensor:
        return tf.ensure_shape(values, beam_state.log_probs.shape)

    best, choices = map(by_beam, tf.nn.top_k(tf.reshape(scores, [batch_size, -1]), beam_width))
    parents, ids = choices // tokens, choices % tokens
    cell_state, was_finished, length, covered = tf.nest.map_structure(
        lambda value: _of_parents(value, parents),
        (next_cell_state, beam_state.finished, beam_state.lengths, covered),
    )
    chosen = tf.gather(tf.reshape(log_probs, [batch_size, -1]), choices, batch_dims=1)
    return BeamSearchDecoderOutput(best, ids, parents), BeamSearchDecoderState(
        cell_state=cell_state,
        log_probs=by_beam(chosen),
        finished=was_finished | tf.equal(ids, end_token),
        lengths=length + tf.cast(~was_finished, tf.int64),
        accumulated_attention_probs=covered,
    )
