"""`tf.contrib.metrics`. Its streaming metrics come from the tf-slim package."""

from __future__ import annotations

from tfbridge._base.types import Tensor
from tfbridge._v1.overlay import module_at
from tfbridge.errors import ConfigurationError

__all__ = ["accuracy", "confusion_matrix"]

tf = module_at("")
confusion_matrix = tf.confusion_matrix


def accuracy(
    predictions: Tensor, labels: Tensor, weights: Tensor = None, name: str | None = None
) -> Tensor:
    """The share of this batch that is right. Unlike `tf.metrics.accuracy`, it keeps no count."""
    kind = labels.dtype.base_dtype
    is_discrete = kind.is_integer or kind in (tf.bool, tf.string)
    if not is_discrete or predictions.dtype.base_dtype != kind:
        raise ConfigurationError(
            f"accuracy got {predictions.dtype.name} predictions and {kind.name} labels. Cast both "
            "to one type: an integer, bool or string."
        )
    with tf.name_scope(name, "accuracy"):
        hits = tf.cast(tf.equal(predictions, labels), tf.float32)
        if weights is None:
            return tf.reduce_mean(hits)
        return tf.reduce_sum(hits * weights) / tf.reduce_sum(tf.ones_like(hits) * weights)
