"""Reading paths out of a table of back pointers, for Viterbi decoding and beam search."""

from __future__ import annotations

from tfbridge._base.types import Tensor
from tfbridge._v1.overlay import module_at

tf = module_at("")


def backtrack(pointers: Tensor, lengths: Tensor, ends: Tensor) -> Tensor:
    """The node that each path visits at each step, as (time, batch, paths).

    Args:
        pointers: (time, batch, nodes): from which node of the step before each node was reached.
        lengths: (batch,): the number of steps that count. Paths stand still after that.
        ends: (batch, paths): the node at which each path ends.
    """
    steps, batch, nodes = tf.unstack(tf.shape(pointers), 3)
    stay = tf.tile(tf.range(nodes)[None, None], [1, batch, 1])
    counts = tf.range(steps)[:, None, None] < tf.cast(lengths, tf.int32)[:, None]
    moves = tf.concat([tf.where_v2(counts, pointers, stay)[1:], stay], 0)

    def step_back(later: Tensor, move: Tensor) -> Tensor:
        return tf.ensure_shape(tf.gather(move, later, batch_dims=1), later.shape)

    return tf.scan(step_back, moves, ends, reverse=True)[:steps]
