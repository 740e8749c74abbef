"""The loss of a batch of sequences."""

from __future__ import annotations

from typing import Any

from tfbridge._v1.overlay import module_at
from tfbridge.errors import ConfigurationError

__all__ = ["sequence_loss"]

tf = module_at("")


def sequence_loss(
    logits: Any,
    targets: Any,
    weights: Any,
    average_across_timesteps: bool = True,
    average_across_batch: bool = True,
    sum_over_timesteps: bool = False,
    sum_over_batch: bool = False,
    softmax_loss_function: Any = None,
    name: str | None = None,
) -> Any:
    """Weighted cross-entropy. An average divides by the weights, a sum by how many are not 0."""
    for label, tensor, rank in (
        ("logits", logits, 3),
        ("targets", targets, 2),
        ("weights", weights, 2),
    ):
        if tensor.shape.ndims != rank:
            axes = ", ".join(("batch", "time", "classes")[:rank])
            raise ConfigurationError(f"{label} has the shape {tensor.shape}. It must be ({axes}).")
    averaged = _axes(average_across_batch, average_across_timesteps)
    summed = _axes(sum_over_batch, sum_over_timesteps)
    for axis in set(averaged) & set(summed):
        over = ("batch", "timesteps")[axis]
        raise ConfigurationError(
            f"sum_over_{over} is set. Pass average_across_{over}=False with it."
        )
    cross_entropy = softmax_loss_function or tf.nn.sparse_softmax_cross_entropy_with_logits
    with tf.name_scope(name, "sequence_loss", [logits, targets, weights]):
        shape = tf.shape(logits)
        losses = cross_entropy(
            labels=tf.reshape(targets, [-1]), logits=tf.reshape(logits, [-1, shape[2]])
        )
        losses = tf.reshape(losses * tf.reshape(weights, [-1]), shape[:2])
        # As in 1.15, an average over one axis leaves a sum over the other undone.
        if averaged:
            return tf.div_no_nan(tf.reduce_sum(losses, averaged), tf.reduce_sum(weights, averaged))
        if summed:
            count = tf.cast(tf.math.count_nonzero(weights, summed), losses.dtype)
            return tf.div_no_nan(tf.reduce_sum(losses, summed), count)
        return losses


def _axes(batch: bool, time: bool) -> list[int]:
    return [axis for axis, chosen in enumerate((batch, time)) if chosen]
