"""The arithmetic of attention: masks, scores, and the alignments that are made of scores."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfbridge._base.types import Tensor
from tfbridge._v1.supplied.contrib.seq2seq._shared import size_of, tf
from tfbridge.errors import ConfigurationError


def _valid_steps(like: Tensor, lengths: Tensor, mask: Tensor) -> Tensor:
    """Which steps of the memory are real, as (batch, time); None if all are."""
    if lengths is None:
        return mask
    if mask is not None:
        raise ConfigurationError("Both memory_sequence_length and memory_mask are set. Pass one.")
    return tf.sequence_mask(lengths, tf.shape(like)[1])


def prepare_memory(
    memory: Any,
    memory_sequence_length: Tensor = None,
    memory_mask: Tensor = None,
    check_inner_dims_defined: bool = True,
) -> Any:
    """The memory as tensors, with zeros for its padding."""

    def prepare(part: Tensor) -> Tensor:
        part = tf.convert_to_tensor(part, name="memory")
        if check_inner_dims_defined and not part.shape[2:].is_fully_defined():
            raise ConfigurationError(
                f"The memory has the shape {part.shape}. Every size after batch and time must be "
                "known: set it with set_shape."
            )
        valid = _valid_steps(part, memory_sequence_length, memory_mask)
        if valid is None:
            return part
        shape = tf.concat([tf.shape(valid), tf.ones_like(tf.shape(part)[2:])], 0)
        masked = part * tf.reshape(tf.cast(valid, part.dtype), shape)
        masked.set_shape(part.shape)
        return masked

    return tf.nest.map_structure(prepare, memory)


def mask_score(
    score: Tensor,
    memory_sequence_length: Tensor = None,
    memory_mask: Tensor = None,
    score_mask_value: Tensor = None,
) -> Tensor:
    """The scores, with `score_mask_value` for the memory's padding."""
    checks = []
    if memory_sequence_length is not None:
        problem = "memory_sequence_length has an entry below 1. Give each example some memory."
        checks.append(tf.assert_positive(memory_sequence_length, message=problem))
    with tf.control_dependencies(checks):
        valid = _valid_steps(score, memory_sequence_length, memory_mask)
    if valid is None:
        return score
    return tf.where(valid, score, tf.zeros_like(score) + score_mask_value)


def luong_score(query: Tensor, keys: Tensor, scale: Tensor) -> Tensor:
    """The dot product of the query with each key, times `scale` unless that is None."""
    if not query.shape[-1:].is_compatible_with(keys.shape[-1:]):
        raise ConfigurationError(
            f"The query has the shape {query.shape} and the keys {keys.shape}. Luong attention "
            "multiplies them, so set num_units to the cell's output size."
        )
    products = tf.matmul(query[:, None], keys, transpose_b=True)[:, 0]
    return products if scale is None else products * scale


def bahdanau_score(
    processed_query: Tensor,
    keys: Tensor,
    attention_v: Tensor,
    attention_g: Tensor = None,
    attention_b: Tensor = None,
) -> Tensor:
    """The additive score. Given a gain and a bias, `attention_v` is weight-normalized."""
    hidden, direction = keys + processed_query[:, None], attention_v
    if not (attention_g is None or attention_b is None):
        hidden += attention_b
        direction = attention_g * direction * tf.rsqrt(tf.reduce_sum(direction * direction))
    return tf.reduce_sum(tf.tanh(hidden) * direction, 2)


def hardmax(logits: Tensor, name: str | None = None) -> Tensor:
    """1 at the first largest entry of the last axis, and 0 elsewhere."""
    with tf.name_scope(name, "Hardmax"):
        scores = tf.convert_to_tensor(logits)
        return tf.one_hot(tf.argmax(scores, -1), size_of(scores, -1), dtype=scores.dtype)


def safe_cumprod(x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """`tf.cumprod` of probabilities, through logarithms so that its gradient is finite at 0."""
    factors = tf.convert_to_tensor(x)
    smallest = np.finfo(factors.dtype.as_numpy_dtype).tiny
    logarithms = tf.log(tf.clip_by_value(factors, smallest, 1))
    return tf.exp(tf.cumsum(logarithms, *args, **kwargs))


# Each of these gives the chance that the head, which only moves on, gets as far as each entry.
def _reach_by_recursion(stop: Tensor, start: Tensor) -> Tensor:
    passes_on = tf.pad(1 - stop[:, :-1], [[0, 0], [1, 0]], constant_values=1)
    nothing = tf.zeros_like(stop[:, 0])

    def next_entry(reached: Tensor, entry: tuple[Tensor, Tensor]) -> Tensor:
        return tf.ensure_shape(entry[0] * reached + entry[1], nothing.shape)

    entries = tf.transpose(passes_on), tf.transpose(start)
    return tf.transpose(tf.scan(next_entry, entries, nothing))


def _reach_in_closed_form(stop: Tensor, start: Tensor) -> Tensor:
    survival = safe_cumprod(1 - stop, axis=1, exclusive=True)
    return survival * tf.cumsum(start / tf.clip_by_value(survival, 1e-10, 1.0), axis=1)


def _reach_for_certain(stop: Tensor, start: Tensor) -> Tensor:
    has_started = tf.cumsum(start, axis=1)
    return has_started * tf.cumprod(1 - stop * has_started, axis=1, exclusive=True)


_REACH = {
    "recursive": _reach_by_recursion,
    "parallel": _reach_in_closed_form,
    "hard": _reach_for_certain,
}


def monotonic_attention(p_choose_i: Tensor, previous_attention: Tensor, mode: str) -> Tensor:
    """Where a head that starts at the last alignment stops (Raffel et al., 2017)."""
    if mode not in _REACH:
        raise ConfigurationError(f"mode is {mode!r}. It must be one of {list(_REACH)}.")
    stop = tf.convert_to_tensor(p_choose_i)
    return stop * _REACH[mode](stop, tf.convert_to_tensor(previous_attention))


def monotonic_alignments(
    score: Tensor,
    previous_alignments: Tensor,
    sigmoid_noise: float,
    mode: str,
    seed: int | None = None,
) -> Tensor:
    """Monotonic attention from scores. Noise pushes the chances towards 0 and 1 in training."""
    if sigmoid_noise > 0:
        score = score + tf.random_normal(tf.shape(score), 0, sigmoid_noise, score.dtype, seed)
    stop = tf.cast(score > 0, score.dtype) if mode == "hard" else tf.sigmoid(score)
    return monotonic_attention(stop, previous_alignments, mode)
