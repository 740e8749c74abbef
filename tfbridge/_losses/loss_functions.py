"""The one definition of each loss that has a name. Each gives one value per sample."""

from __future__ import annotations

import math
from typing import Callable

from tfbridge._base.types import Tensor
from tfbridge._tf.environment import tf
from tfbridge._tf.logits import logits_of

_EPSILON = 1e-7


def _mean(values: Tensor) -> Tensor:
    means = tf.reduce_mean(values, axis=-1)
    if isinstance(values, tf.Tensor):
        means.tfbridge_terms = values
    return means


def mean_of_all(values: Tensor) -> Tensor:
    """In one mean rather than two where it can, as each has a dozen ops in its gradient."""
    return tf.reduce_mean(getattr(values, "tfbridge_terms", values))


def _squared_error(y: Tensor, p: Tensor) -> Tensor:
    return _mean(tf.math.squared_difference(p, y))


def _percentage_error(y: Tensor, p: Tensor) -> Tensor:
    return 100.0 * _mean(tf.abs(y - p) / tf.maximum(tf.abs(y), _EPSILON))


def _squared_log_error(y: Tensor, p: Tensor) -> Tensor:
    return _squared_error(*(tf.math.log1p(tf.maximum(v, _EPSILON)) for v in (y, p)))


def _huber(y: Tensor, p: Tensor) -> Tensor:
    gap = tf.abs(p - y)
    capped = tf.minimum(gap, 1.0)
    return _mean(capped * (gap - 0.5 * capped))


def _log_cosh(y: Tensor, p: Tensor) -> Tensor:
    gap = p - y
    return _mean(gap + tf.nn.softplus(-2.0 * gap) - math.log(2.0))


def _margin(y: Tensor, p: Tensor) -> Tensor:
    # Labels that are all 0 or 1 stand for -1 and 1.
    binary = tf.cast(tf.reduce_all(tf.equal(y, 0) | tf.equal(y, 1)), y.dtype)
    return tf.maximum(1.0 - (y + binary * (y - 1.0)) * p, 0.0)


def _categorical_hinge(y: Tensor, p: Tensor) -> Tensor:
    best_wrong = tf.reduce_max((1.0 - y) * p, axis=-1)
    return tf.maximum(best_wrong - tf.reduce_sum(y * p, axis=-1) + 1.0, 0.0)


def _kl_divergence(y: Tensor, p: Tensor) -> Tensor:
    y, p = (tf.clip_by_value(v, _EPSILON, 1.0) for v in (y, p))
    return tf.reduce_sum(y * tf.math.log(y / p), axis=-1)


def cosine(y: Tensor, p: Tensor) -> Tensor:
    return tf.reduce_sum(tf.math.l2_normalize(y, -1) * tf.math.l2_normalize(p, -1), axis=-1)


def _clip(probabilities: Tensor) -> Tensor:
    return tf.clip_by_value(probabilities, _EPSILON, 1.0 - _EPSILON)


def _binary_crossentropy(y: Tensor, p: Tensor) -> Tensor:
    logits = logits_of(p, "Sigmoid")
    if logits is not None:
        # This form, unlike TensorFlow's own, has the right gradient where a logit is exactly 0.
        return _mean(y * tf.nn.softplus(-logits) + (1.0 - y) * tf.nn.softplus(logits))
    p = _clip(p)
    # A graph's optimizer adds these two constants first. So must we, or eager mode would round
    # differently where p is 1.
    return -_mean(y * tf.math.log(p + _EPSILON) + (1.0 - y) * tf.math.log((1.0 + _EPSILON) - p))


def _categorical_crossentropy(y: Tensor, p: Tensor) -> Tensor:
    logits = logits_of(p, "Softmax")
    if logits is not None:
        return -tf.reduce_sum(y * tf.nn.log_softmax(logits), axis=-1)
    p = _clip(p / tf.reduce_sum(p, axis=-1, keepdims=True))
    return -tf.reduce_sum(y * tf.math.log(p), axis=-1)


def _sparse_categorical_crossentropy(y: Tensor, p: Tensor) -> Tensor:
    logits = logits_of(p, "Softmax")
    if logits is None:
        logits = tf.math.log(_clip(p))
    return tf.nn.sparse_softmax_cross_entropy_with_logits(labels=y, logits=logits)


LOSSES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "mean_squared_error": _squared_error,
    "mean_absolute_error": lambda y, p: _mean(tf.abs(p - y)),
    "mean_absolute_percentage_error": _percentage_error,
    "mean_squared_logarithmic_error": _squared_log_error,
    "huber": _huber,
    "log_cosh": _log_cosh,
    "hinge": lambda y, p: _mean(_margin(y, p)),
    "squared_hinge": lambda y, p: _mean(tf.square(_margin(y, p))),
    "categorical_hinge": _categorical_hinge,
    "kl_divergence": _kl_divergence,
    "poisson": lambda y, p: _mean(p - y * tf.math.log(p + _EPSILON)),
    "cosine_similarity": lambda y, p: -cosine(y, p),
    "binary_crossentropy": _binary_crossentropy,
    "categorical_crossentropy": _categorical_crossentropy,
    "sparse_categorical_crossentropy": _sparse_categorical_crossentropy,
}

LOSS_ALIASES = {
    "mse": "mean_squared_error",
    "mae": "mean_absolute_error",
    "mape": "mean_absolute_percentage_error",
    "msle": "mean_squared_logarithmic_error",
    "huber_loss": "huber",
    "kld": "kl_divergence",
    "kullback_leibler_divergence": "kl_divergence",
    "cosine": "cosine_similarity",
    "cosine_proximity": "cosine_similarity",
    "bce": "binary_crossentropy",
}
