"""`tf.contrib.nn`."""

from __future__ import annotations

from typing import Any

from tfbridge._v1.overlay import module_at
from tfbridge.errors import ConfigurationError

__all__ = [
    "alpha_dropout",
    "deprecated_flipped_sigmoid_cross_entropy_with_logits",
    "deprecated_flipped_softmax_cross_entropy_with_logits",
    "deprecated_flipped_sparse_softmax_cross_entropy_with_logits",
    "scaled_softplus",
]

tf = module_at("")
_SELU_AT_MINUS_INFINITY = -1.7580993408473766


def alpha_dropout(
    x: Any,
    keep_prob: Any,
    noise_shape: Any = None,
    seed: int | None = None,
    name: str | None = None,
) -> Any:
    """The dropout of Klambauer et al. (2017), which keeps a mean of 0 and a variance of 1."""
    known = tf.get_static_value(keep_prob)
    if known is not None and not 0 < known <= 1:
        raise ConfigurationError(f"keep_prob must be above 0 and at most 1, but it is {known}.")
    with tf.name_scope(name, "alpha_dropout", [x]):
        x = tf.convert_to_tensor(x)
        if known == 1:
            return x
        keep, floor = tf.cast(keep_prob, x.dtype), _SELU_AT_MINUS_INFINITY
        shape = tf.shape(x) if noise_shape is None else noise_shape
        kept = tf.cast(tf.random_uniform(shape, dtype=x.dtype, seed=seed) >= 1 - keep, x.dtype)
        mean, variance = floor * (1 - keep), keep * (1 + (1 - keep) * floor**2)
        return (kept * x + (1 - kept) * floor - mean) * tf.rsqrt(variance)


def scaled_softplus(x: Any, alpha: Any, clip: Any = None, name: str | None = None) -> Any:
    with tf.name_scope(name, "scaled_softplus", [x]):
        smooth = alpha * tf.nn.softplus(tf.convert_to_tensor(x) / alpha)
        return smooth if clip is None else tf.minimum(smooth, clip)


def deprecated_flipped_sigmoid_cross_entropy_with_logits(
    logits: Any, targets: Any, name: str | None = None
) -> Any:
    return tf.nn.sigmoid_cross_entropy_with_logits(labels=targets, logits=logits, name=name)


def deprecated_flipped_softmax_cross_entropy_with_logits(
    logits: Any, labels: Any, dim: int = -1, name: str | None = None
) -> Any:
    return tf.nn.softmax_cross_entropy_with_logits(labels=labels, logits=logits, dim=dim, name=name)


def deprecated_flipped_sparse_softmax_cross_entropy_with_logits(
    logits: Any, labels: Any, name: str | None = None
) -> Any:
    return tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits, name=name)
