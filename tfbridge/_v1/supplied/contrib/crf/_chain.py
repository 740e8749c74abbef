"""Scores, the partition function and the best path of a linear chain.

Potentials are (batch, time, tags), and `transition_params[i, j]` scores tag `j` after tag `i`.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from tfbridge._base.types import Array, Tensor
from tfbridge._v1.overlay import module_at
from tfbridge._v1.supplied.contrib._backtrack import backtrack
from tfbridge.errors import ConfigurationError

tf = module_at("")


def sum_step(scores: Tensor, potentials: Tensor, transitions: Tensor) -> Tensor:
    """One step of the forward algorithm, in log space."""
    return potentials + tf.reduce_logsumexp(scores[:, :, None] + transitions, 1)


def max_step(scores: Tensor, potentials: Tensor, transitions: Tensor) -> tuple[Tensor, Tensor]:
    """One step of the Viterbi algorithm: each tag's best predecessor, and its score."""
    pairs = scores[:, :, None] + transitions
    return tf.argmax(pairs, 1, output_type=tf.int32), potentials + tf.reduce_max(pairs, 1)


def _with_rank(value: Tensor, rank: int) -> Tensor:
    return tf.ensure_shape(tf.convert_to_tensor(value), [None] * rank)


def _by_step(potentials: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
    """Time-major potentials, and whether a transition leads into each of them."""
    time = tf.range(tf.shape(potentials)[1])[:, None]
    is_entered = (time > 0) & (time < tf.cast(_with_rank(lengths, 1), tf.int32))
    return tf.transpose(potentials, [1, 0, 2]), is_entered


def _keep(is_kept: Tensor, values: Tensor) -> Tensor:
    return tf.where(is_kept, values, tf.zeros_like(values))


def _without_padding(tags: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
    """The tags with 0 for whatever pads them, and the mask of the real ones."""
    tags = _with_rank(tags, 2)
    is_real = tf.sequence_mask(lengths, tf.shape(tags)[1])
    return _keep(is_real, tags), is_real


def crf_unary_score(tag_indices: Tensor, sequence_lengths: Tensor, inputs: Tensor) -> Tensor:
    """The sum of the potentials of each sequence's tags."""
    tags, is_real = _without_padding(tag_indices, sequence_lengths)
    chosen = tf.gather(_with_rank(inputs, 3), tags[:, :, None], batch_dims=2)[:, :, 0]
    return tf.reduce_sum(_keep(is_real, chosen), 1)


def crf_binary_score(
    tag_indices: Tensor, sequence_lengths: Tensor, transition_params: Tensor
) -> Tensor:
    """The sum of the scores of each sequence's transitions."""
    tags, is_real = _without_padding(tag_indices, sequence_lengths)
    pairs = tf.stack([tags[:, :-1], tags[:, 1:]], 2)
    chosen = tf.gather_nd(tf.convert_to_tensor(transition_params), pairs)
    return tf.reduce_sum(_keep(is_real[:, 1:], chosen), 1)


def crf_sequence_score(
    inputs: Tensor, tag_indices: Tensor, sequence_lengths: Tensor, transition_params: Tensor
) -> Tensor:
    """The score of each sequence of tags, before it is normalized."""
    unary = crf_unary_score(tag_indices, sequence_lengths, inputs)
    return unary + crf_binary_score(tag_indices, sequence_lengths, transition_params)


def crf_log_norm(inputs: Tensor, sequence_lengths: Tensor, transition_params: Tensor) -> Tensor:
    """The logarithm of the partition function; 0 for an empty sequence."""
    inputs, lengths = _with_rank(inputs, 3), _with_rank(sequence_lengths, 1)
    transitions = tf.convert_to_tensor(transition_params, inputs.dtype)

    def advance(scores: Tensor, step: tuple[Tensor, Tensor]) -> Tensor:
        potentials, is_entered = step
        advanced = tf.where(is_entered, sum_step(scores, potentials, transitions), scores)
        return tf.ensure_shape(advanced, scores.shape)

    last = tf.foldl(advance, _by_step(inputs, lengths), inputs[:, 0])
    return _keep(lengths > 0, tf.reduce_logsumexp(last, 1))


def crf_multitag_sequence_score(
    inputs: Tensor, tag_bitmap: Tensor, sequence_lengths: Tensor, transition_params: Tensor
) -> Tensor:
    """The log of the summed weights of all sequences that use only the allowed tags."""
    inputs, lengths = _with_rank(inputs, 3), _with_rank(sequence_lengths, 1)
    allowed = tf.where_v2(tag_bitmap, inputs, tf.constant(-np.inf, inputs.dtype))
    # In a batch of one step, 1.15 scores the empty sequences too.
    shortest = tf.cast(tf.equal(tf.shape(inputs)[1], 1), lengths.dtype)
    return crf_log_norm(allowed, tf.maximum(lengths, shortest), transition_params)


def crf_log_likelihood(
    inputs: Tensor, tag_indices: Tensor, sequence_lengths: Tensor, transition_params: Tensor = None
) -> tuple[Tensor, Tensor]:
    """Each sequence's log-likelihood, and the transitions: a new variable, unless given."""
    inputs = _with_rank(inputs, 3)
    if transition_params is None:
        tags = inputs.shape.as_list()[2]
        if tags is None:
            raise ConfigurationError(
                f"inputs has the shape {inputs.shape}, so the number of tags is unknown. Set it "
                "with set_shape, or pass transition_params."
            )
        transition_params = tf.get_variable("transitions", [tags, tags])
    score = crf_sequence_score(inputs, tag_indices, sequence_lengths, transition_params)
    return score - crf_log_norm(inputs, sequence_lengths, transition_params), transition_params


def crf_decode(
    potentials: Tensor, transition_params: Tensor, sequence_length: Tensor
) -> tuple[Tensor, Tensor]:
    """The best tags, padded with 0, and their score. An empty sequence counts as one step."""
    potentials = _with_rank(potentials, 3)
    transitions = tf.convert_to_tensor(transition_params, potentials.dtype)
    lengths = tf.maximum(_with_rank(sequence_length, 1), 1)

    def advance(before: tuple[Tensor, Tensor], step: tuple[Tensor, Tensor]) -> Any:
        scores, shape = before[1], before[1].shape
        pointers, advanced = max_step(scores, step[0], transitions)
        advanced = tf.where(step[1], advanced, scores)
        return tf.ensure_shape(pointers, shape), tf.ensure_shape(advanced, shape)

    first = potentials[:, 0]
    start = tf.zeros_like(first, tf.int32), first
    pointers, scores = tf.scan(advance, _by_step(potentials, lengths), start)
    last = scores[-1]
    path = backtrack(pointers, lengths, tf.argmax(last, 1, output_type=tf.int32)[:, None])
    tags, _ = _without_padding(tf.transpose(path[:, :, 0]), lengths)
    return tf.ensure_shape(tags, potentials.shape[:2]), tf.reduce_max(last, 1)


def viterbi_decode(score: Array, transition_params: Array) -> tuple[list[int], float]:
    """The best tags of one sequence of the shape (time, tags), and their score, in NumPy."""
    score = np.asarray(score)
    best, history = score[0], []
    for potentials in score[1:]:
        pairs = best[:, None] + transition_params
        history.append(pairs.argmax(0).astype(np.int32))
        best = (potentials + pairs.max(0)).astype(score.dtype)
    backwards = [best.argmax()]
    while history:
        backwards.append(history.pop()[backwards[-1]])
    return backwards[::-1], best.max()
