"""The loss functions whose value or name has changed since 1.15."""

from __future__ import annotations

from typing import Any

from tfbridge._tf.environment import tf
from tfbridge._v1.supplied.keras import backend
from tfbridge._v1.upstream import upstream

_losses = upstream("keras.losses")


def _tensors(y_true: Any, y_pred: Any) -> tuple[Any, Any]:
    y_pred = tf.convert_to_tensor(y_pred)
    return tf.cast(y_true, y_pred.dtype), y_pred


def _smoothed(labels: Any, amount: Any, classes: Any) -> Any:
    if isinstance(amount, (int, float)) and not amount:
        return labels
    amount = tf.cast(amount, labels.dtype)
    return labels + amount * (1 / tf.cast(classes(), labels.dtype) - labels)


def categorical_crossentropy(
    y_true: Any, y_pred: Any, from_logits: bool = False, label_smoothing: Any = 0
) -> Any:
    y_true, y_pred = _tensors(y_true, y_pred)
    # 1.15 counts the classes along axis 1, whatever the rank.
    labels = _smoothed(y_true, label_smoothing, lambda: tf.shape(y_true)[1])
    return backend.categorical_crossentropy(labels, y_pred, from_logits)


def sparse_categorical_crossentropy(
    y_true: Any, y_pred: Any, from_logits: bool = False, axis: int = -1
) -> Any:
    return backend.sparse_categorical_crossentropy(y_true, y_pred, from_logits, axis)


def binary_crossentropy(
    y_true: Any, y_pred: Any, from_logits: bool = False, label_smoothing: Any = 0
) -> Any:
    y_true, y_pred = _tensors(y_true, y_pred)
    labels = _smoothed(y_true, label_smoothing, lambda: 2)
    return tf.reduce_mean(backend.binary_crossentropy(labels, y_pred, from_logits), axis=-1)


def cosine_proximity(y_true: Any, y_pred: Any, axis: int = -1) -> Any:
    return -_losses.cosine_similarity(y_true, y_pred, axis=axis)


def huber_loss(y_true: Any, y_pred: Any, delta: float = 1.0) -> Any:
    """One value for each element; Keras 2 averages the last axis."""
    dtype = upstream("keras.backend").floatx()
    gap = tf.abs(tf.cast(y_pred, dtype) - tf.cast(y_true, dtype))
    capped = tf.minimum(gap, delta)
    return capped * (gap - 0.5 * capped)


# A function's name is its key in `fit`'s history and in saved files.
def kullback_leibler_divergence(y_true: Any, y_pred: Any) -> Any:
    return _losses.kld(y_true, y_pred)


def logcosh(y_true: Any, y_pred: Any) -> Any:
    return _losses.logcosh(y_true, y_pred)


BY_NAME: dict[str, Any] = {
    "binary_crossentropy": binary_crossentropy,
    "categorical_crossentropy": categorical_crossentropy,
    "huber_loss": huber_loss,
    "logcosh": logcosh,
    "sparse_categorical_crossentropy": sparse_categorical_crossentropy,
    **dict.fromkeys(("cosine", "cosine_proximity", "cosine_similarity"), cosine_proximity),
    **dict.fromkeys(("kld", "KLD", "kullback_leibler_divergence"), kullback_leibler_divergence),
}
