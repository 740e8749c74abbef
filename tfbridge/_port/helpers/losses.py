"""The losses of `tf.losses` and `tf.contrib.seq2seq`, and ops whose rules have changed."""

from __future__ import annotations

from typing import Any, Sequence

import tensorflow as tf


def _weighted_mean(losses: tf.Tensor, weights: Any) -> tf.Tensor:
    """The sum of the weighted losses, over the number of those whose weight is not zero."""
    losses = tf.cast(losses, tf.float32)
    weights = tf.cast(weights, tf.float32) * tf.ones_like(losses)
    count = tf.math.count_nonzero(weights, dtype=tf.float32)
    return tf.math.divide_no_nan(tf.reduce_sum(losses * weights), count)


def _errors(labels: Any, predictions: Any) -> tf.Tensor:
    labels, predictions = tf.cast(labels, tf.float32), tf.cast(predictions, tf.float32)
    predictions.shape.assert_is_compatible_with(labels.shape)
    return predictions - labels


def mean_squared_error(labels: Any, predictions: Any, weights: Any = 1.0) -> tf.Tensor:
    return _weighted_mean(tf.square(_errors(labels, predictions)), weights)


def absolute_difference(labels: Any, predictions: Any, weights: Any = 1.0) -> tf.Tensor:
    return _weighted_mean(tf.abs(_errors(labels, predictions)), weights)


def huber_loss(labels: Any, predictions: Any, weights: Any = 1.0, delta: float = 1.0) -> tf.Tensor:
    size = tf.abs(_errors(labels, predictions))
    near = tf.minimum(size, delta)
    return _weighted_mean(near**2 / 2 + delta * (size - near), weights)


def log_loss(labels: Any, predictions: Any, weights: Any = 1.0, epsilon: float = 1e-7) -> tf.Tensor:
    labels, predictions = tf.cast(labels, tf.float32), tf.cast(predictions, tf.float32)
    yes, no = tf.math.log(predictions + epsilon), tf.math.log(1 - predictions + epsilon)
    return _weighted_mean(-labels * yes - (1 - labels) * no, weights)


def softmax_cross_entropy(
    onehot_labels: Any, logits: tf.Tensor, weights: Any = 1.0, label_smoothing: float = 0.0
) -> tf.Tensor:
    labels = tf.stop_gradient(tf.cast(onehot_labels, logits.dtype))
    if label_smoothing:
        classes = tf.cast(tf.shape(labels)[-1], logits.dtype)
        labels = labels * (1 - label_smoothing) + label_smoothing / classes
    return _weighted_mean(tf.nn.softmax_cross_entropy_with_logits(labels, logits), weights)


def sigmoid_cross_entropy(
    multi_class_labels: Any, logits: tf.Tensor, weights: Any = 1.0, label_smoothing: float = 0.0
) -> tf.Tensor:
    labels = tf.cast(multi_class_labels, logits.dtype) * (1 - label_smoothing) + label_smoothing / 2
    return _weighted_mean(tf.nn.sigmoid_cross_entropy_with_logits(labels, logits), weights)


def sparse_softmax_cross_entropy(labels: Any, logits: tf.Tensor, weights: Any = 1.0) -> tf.Tensor:
    labels = tf.reshape(labels, tf.shape(logits)[:-1])
    return _weighted_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits), weights)


def sequence_loss(logits: tf.Tensor, targets: Any, weights: tf.Tensor) -> tf.Tensor:
    losses = tf.nn.sparse_softmax_cross_entropy_with_logits(targets, logits)
    return tf.math.divide_no_nan(tf.reduce_sum(losses * weights), tf.reduce_sum(weights))


def sequence_loss_by_example(
    logits: Sequence[tf.Tensor],
    targets: Sequence[Any],
    weights: Sequence[tf.Tensor],
    average_across_timesteps: bool = True,
) -> tf.Tensor:
    """Each argument is a list with a batch for each time step."""
    total = sum(
        weight * tf.nn.sparse_softmax_cross_entropy_with_logits(tf.reshape(target, [-1]), scores)
        for scores, target, weight in zip(logits, targets, weights)
    )
    return total / (sum(weights) + 1e-12) if average_across_timesteps else total


def hinge_loss(labels: Any, logits: tf.Tensor, weights: Any = 1.0) -> tf.Tensor:
    """The labels are 0 and 1."""
    signs = 2 * tf.cast(labels, logits.dtype) - 1
    return _weighted_mean(tf.nn.relu(1 - signs * logits), weights)


def where_by_rows(condition: Any, x: Any = None, y: Any = None) -> tf.Tensor:
    """A vector chooses whole rows, where `tf.where` would choose columns."""
    if x is not None and tf.convert_to_tensor(condition).shape.rank == 1:
        condition = tf.reshape(condition, [-1] + [1] * (tf.convert_to_tensor(x).shape.rank - 1))
    return tf.where(condition, x, y)


def to_float64(value: Any) -> tf.Tensor:
    """`tf.cast` would round a Python number to 32 bits on the way."""
    return tf.cast(tf.convert_to_tensor(value, dtype_hint=tf.float64), tf.float64)


def divide(x: Any, y: Any) -> tf.Tensor:
    """Whole numbers give a whole number."""
    is_whole = tf.convert_to_tensor(x if tf.is_tensor(x) else y).dtype.is_integer
    return tf.math.floordiv(x, y) if is_whole else tf.divide(x, y)
