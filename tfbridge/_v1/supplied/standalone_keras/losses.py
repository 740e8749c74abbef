"""Keras 2.2's cosine has the sign that 1.15's lacks, and its crossentropies always clip."""

from __future__ import annotations

from typing import Any

from tfbridge._tf.environment import tf
from tfbridge._v1.supplied.keras import _loss_functions as tf_keras
from tfbridge._v1.supplied.standalone_keras import backend
from tfbridge._v1.upstream import upstream

__all__ = [
    "binary_crossentropy",
    "categorical_crossentropy",
    "cosine",
    "cosine_proximity",
    "get",
    "sparse_categorical_crossentropy",
]


def categorical_crossentropy(y_true: Any, y_pred: Any, *args: Any, **kwargs: Any) -> Any:
    return tf_keras.categorical_crossentropy(y_true, tf.identity(y_pred), *args, **kwargs)


def sparse_categorical_crossentropy(y_true: Any, y_pred: Any, *args: Any, **kwargs: Any) -> Any:
    return backend.sparse_categorical_crossentropy(y_true, y_pred, *args, **kwargs)


def binary_crossentropy(
    y_true: Any, y_pred: Any, from_logits: bool = False, label_smoothing: float = 0
) -> Any:
    y_pred = tf.convert_to_tensor(y_pred)
    labels = tf.cast(y_true, y_pred.dtype) * (1 - label_smoothing) + label_smoothing / 2
    return tf.reduce_mean(backend.binary_crossentropy(labels, y_pred, from_logits), axis=-1)


def cosine_proximity(y_true: Any, y_pred: Any) -> Any:
    directions = [tf.math.l2_normalize(values, axis=-1) for values in (y_true, y_pred)]
    return -tf.reduce_sum(tf.multiply(*directions), axis=-1)


cosine = cosine_proximity

BY_NAME: dict[str, Any] = {
    **tf_keras.BY_NAME,
    "binary_crossentropy": binary_crossentropy,
    "categorical_crossentropy": categorical_crossentropy,
    "sparse_categorical_crossentropy": sparse_categorical_crossentropy,
    **dict.fromkeys(("cosine", "cosine_proximity", "cosine_similarity"), cosine_proximity),
}


def get(identifier: Any) -> Any:
    if isinstance(identifier, str) and identifier in BY_NAME:
        return upstream("keras.utils").get_custom_objects().get(identifier, BY_NAME[identifier])
    return upstream("keras.losses").get(identifier)
