"""`tf.contrib.losses`, which is also `slim.losses`.

These are not `tf.losses`: predictions come before labels, and weights line up with the leading
axes of the losses.
"""

from __future__ import annotations

from typing import Any, Callable

from tfbridge._v1.overlay import module_at
from tfbridge._v1.supplied.contrib.framework._arg_scope import add_arg_scope
from tfbridge.errors import ConfigurationError, UnsupportedArgumentError

__all__ = [
    "absolute_difference",
    "add_loss",
    "compute_weighted_loss",
    "cosine_distance",
    "get_losses",
    "get_regularization_losses",
    "get_total_loss",
    "hinge_loss",
    "log_loss",
    "mean_pairwise_squared_error",
    "mean_squared_error",
    "sigmoid_cross_entropy",
    "softmax_cross_entropy",
    "sparse_softmax_cross_entropy",
]

tf = module_at("")


@add_arg_scope
def add_loss(loss: Any, loss_collection: str | None = tf.GraphKeys.LOSSES) -> None:
    tf.losses.add_loss(loss, loss_collection)


get_losses = tf.losses.get_losses
get_regularization_losses = tf.losses.get_regularization_losses


def get_total_loss(add_regularization_losses: bool = True, name: str = "total_loss") -> Any:
    return tf.losses.get_total_loss(add_regularization_losses, name)


def _with_rank(value: Any, what: str) -> Any:
    tensor = tf.cast(tf.convert_to_tensor(value), tf.float32)
    if tensor.shape.ndims is None:
        raise ConfigurationError(
            f"The rank of the {what} must be known. Declare it with set_shape."
        )
    return tensor


def _alike(predictions: Any, labels: Any, dtype: Any = tf.float32) -> tuple[Any, Any]:
    if labels is None:
        raise ConfigurationError("The loss needs labels, as its second argument.")
    predictions, labels = tf.cast(predictions, dtype), tf.cast(labels, dtype)
    if not predictions.shape.is_compatible_with(labels.shape):
        raise ConfigurationError(
            f"The labels must have the predictions' shape, {predictions.shape}, not {labels.shape}."
        )
    return predictions, labels


def compute_weighted_loss(losses: Any, weights: Any = 1.0, scope: Any = None) -> Any:
    """The weighted sum, divided by the number of losses whose weight is not zero."""
    with tf.name_scope(scope, "weighted_loss", [losses, weights]):
        dtype = tf.convert_to_tensor(losses).dtype
        losses, weights = _with_rank(losses, "losses"), _with_rank(weights, "weights")
        if weights.shape.ndims > max(losses.shape.ndims, 1):
            weights = tf.squeeze(weights, [-1])
        rank = weights.shape.ndims
        total = tf.reduce_sum(
            weights * tf.reduce_sum(losses, list(range(rank, losses.shape.ndims)))
        )

        # 1.15 counts a weight once for each loss on the axes after its own, and along a last axis
        # of size one. It does not count broadcasting along any other axis.
        sizes = tf.shape(losses)
        losses_per_weight = tf.reduce_prod(sizes[rank:])
        if rank > 1:
            losses_per_weight *= sizes[rank - 1] // tf.maximum(tf.shape(weights)[-1], 1)
        count = tf.count_nonzero(weights, dtype=tf.float32) * tf.cast(losses_per_weight, tf.float32)
        mean = tf.cast(tf.div_no_nan(total, count, name="value"), dtype)
    add_loss(mean)
    return mean


def _elementwise(
    default_name: str,
    measure: Callable[[Any, Any], Any],
    predictions: Any,
    labels: Any,
    weights: Any,
    scope: Any,
    dtype: Any = tf.float32,
) -> Any:
    with tf.name_scope(scope, default_name, [predictions, labels, weights]) as name:
        return compute_weighted_loss(measure(*_alike(predictions, labels, dtype)), weights, name)


def absolute_difference(
    predictions: Any, labels: Any = None, weights: Any = 1.0, scope: Any = None
) -> Any:
    return _elementwise(
        "absolute_difference", lambda p, y: tf.abs(p - y), predictions, labels, weights, scope
    )


def mean_squared_error(
    predictions: Any, labels: Any = None, weights: Any = 1.0, scope: Any = None
) -> Any:
    return _elementwise(
        "mean_squared_error", tf.squared_difference, predictions, labels, weights, scope
    )


def log_loss(
    predictions: Any,
    labels: Any = None,
    weights: Any = 1.0,
    epsilon: float = 1e-7,
    scope: Any = None,
) -> Any:
    def measure(p: Any, y: Any) -> Any:
        return -(y * tf.log(p + epsilon) + (1 - y) * tf.log(1 - p + epsilon))

    return _elementwise("log_loss", measure, predictions, labels, weights, scope)


def cosine_distance(
    predictions: Any,
    labels: Any = None,
    axis: int | None = None,
    weights: Any = 1.0,
    scope: Any = None,
    dim: int | None = None,
) -> Any:
    """Both inputs must already be of unit length."""
    axes = [each for each in (axis, dim) if each is not None]
    if len(axes) != 1:
        raise ConfigurationError(
            f"cosine_distance needs one of axis and dim; got {axis} and {dim}."
        )

    def measure(p: Any, y: Any) -> Any:
        return 1 - tf.reduce_sum(p * y, axes)

    return _elementwise("cosine_distance_loss", measure, predictions, labels, weights, scope)


def sigmoid_cross_entropy(
    logits: Any,
    multi_class_labels: Any,
    weights: Any = 1.0,
    label_smoothing: float = 0,
    scope: Any = None,
) -> Any:
    def measure(z: Any, y: Any) -> Any:
        y = y + label_smoothing * (0.5 - y) if label_smoothing > 0 else y
        return tf.nn.sigmoid_cross_entropy_with_logits(labels=y, logits=z)

    name = "sigmoid_cross_entropy_loss"
    return _elementwise(name, measure, logits, multi_class_labels, weights, scope, logits.dtype)


def softmax_cross_entropy(
    logits: Any,
    onehot_labels: Any,
    weights: Any = 1.0,
    label_smoothing: float = 0,
    scope: Any = None,
) -> Any:
    def measure(z: Any, y: Any) -> Any:
        if label_smoothing > 0:
            # Axis 1, as on 1.15, even where the classes are on a later one.
            y += label_smoothing * (1 / tf.cast(tf.shape(y)[1], y.dtype) - y)
        return tf.nn.softmax_cross_entropy_with_logits_v2(tf.stop_gradient(y), z)

    name = "softmax_cross_entropy_loss"
    return _elementwise(name, measure, logits, onehot_labels, weights, scope, logits.dtype)


def sparse_softmax_cross_entropy(
    logits: Any, labels: Any, weights: Any = 1.0, scope: Any = None
) -> Any:
    with tf.name_scope(
        scope, "sparse_softmax_cross_entropy_loss", [logits, labels, weights]
    ) as name:
        classes = tf.reshape(labels, tf.shape(labels)[:1])
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=classes, logits=logits)
        return compute_weighted_loss(losses, weights, name)


def hinge_loss(logits: Any, labels: Any = None, scope: Any = None) -> Any:
    """One loss for each element. It is neither reduced nor collected."""
    with tf.name_scope(scope, "hinge_loss", [logits, labels]):
        logits, labels = _alike(logits, labels)
        return tf.nn.relu(1 - (2 * labels - 1) * logits)


def mean_pairwise_squared_error(
    predictions: Any, labels: Any = None, weights: Any = 1.0, scope: Any = None
) -> Any:
    """Twice the variance of each example's errors, summed over the batch."""
    with tf.name_scope(scope, "mean_pairwise_squared_error", [predictions, labels, weights]):
        errors = _with_rank(tf.subtract(*_alike(predictions, labels)), "predictions")
        weights = _with_rank(weights, "weights")
        if weights.shape.ndims > 1:
            raise UnsupportedArgumentError(
                f"weights of shape {weights.shape} are not supported here. Give one, or "
                "one for each example."
            )
        _, variances = tf.nn.moments(errors, list(range(1, errors.shape.ndims)))
        total = tf.reduce_sum(2 * variances * weights, name="value")
    add_loss(total)
    return total
