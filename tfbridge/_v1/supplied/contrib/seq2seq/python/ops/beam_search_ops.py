"""`gather_tree`, which was a kernel of its own in 1.15, from ordinary ops."""

from __future__ import annotations

from tfbridge._base.types import Tensor
from tfbridge._v1.supplied.contrib._backtrack import backtrack, tf

__all__ = ["gather_tree"]


def own_beams(parent_ids: Tensor) -> Tensor:
    """Each beam's own number, as (batch, beams)."""
    _, batch, beams = tf.unstack(tf.shape(parent_ids), 3)
    return tf.tile(tf.range(beams)[None], [batch, 1])


def gather_tree(
    step_ids: Tensor,
    parent_ids: Tensor,
    max_sequence_lengths: Tensor,
    end_token: Tensor,
    name: str | None = None,
) -> Tensor:
    """The whole sequence of each final beam, as (time, batch, beams), padded with `end_token`."""
    with tf.name_scope(name, "GatherTree") as scope:
        tokens = tf.ensure_shape(tf.convert_to_tensor(step_ids, tf.int32), [None] * 3)
        parents = tf.ensure_shape(tf.convert_to_tensor(parent_ids, tf.int32), tokens.shape)
        lengths = tf.ensure_shape(tf.convert_to_tensor(max_sequence_lengths, tf.int32), [None])
        end = tf.convert_to_tensor(end_token, tf.int32)
        paths = tf.gather(tokens, backtrack(parents, lengths, own_beams(parents)), batch_dims=2)
        has_ended = tf.cumsum(tf.cast(tf.equal(paths, end), tf.int32)) > 0
        is_beyond = tf.range(tf.shape(tokens)[0])[:, None, None] >= lengths[:, None]
        return tf.ensure_shape(tf.where_v2(has_ended | is_beyond, end, paths), parents.shape, scope)
