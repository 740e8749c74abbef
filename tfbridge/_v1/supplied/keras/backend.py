"""Keras 2 tags its activations' outputs with their logits, and 1.15 looks only at the op."""

from __future__ import annotations

from typing import Any

from tfbridge._tf.environment import tf
from tfbridge._v1.upstream import upstream

__all__ = [
    "binary_crossentropy",
    "categorical_crossentropy",
    "sigmoid",
    "softmax",
    "sparse_categorical_crossentropy",
]

_backend = upstream("keras.backend")


def softmax(x: Any, axis: int = -1) -> Any:
    return tf.nn.softmax(x, axis=axis)


def sigmoid(x: Any) -> Any:
    return tf.nn.sigmoid(x)


def _is_softmax_activation_of_a_sequence(output: Any) -> bool:
    """1.15 builds that from exp and sum, so its logits are lost. A `Softmax` layer keeps them."""
    is_tagged = hasattr(output, "_keras_logits") and output.op.type == "Softmax"
    return is_tagged and (output.shape.rank or 0) > 2


def _as_1_15_sees(output: Any, from_logits: bool, op_type: str) -> Any:
    """`output`, behind an identity wherever 1.15 would not look for its logits."""
    output = tf.convert_to_tensor(output)
    op = getattr(output, "op", None)  # An eager tensor has none.
    hidden = from_logits or op is None or op.type != op_type
    return tf.identity(output) if hidden or _is_softmax_activation_of_a_sequence(output) else output


def categorical_crossentropy(
    target: Any, output: Any, from_logits: bool = False, axis: int = -1
) -> Any:
    output = _as_1_15_sees(output, from_logits, "Softmax")
    return _backend.categorical_crossentropy(target, output, from_logits, axis)


def sparse_categorical_crossentropy(
    target: Any, output: Any, from_logits: bool = False, axis: int = -1
) -> Any:
    output = _as_1_15_sees(output, from_logits, "Softmax")
    return _backend.sparse_categorical_crossentropy(target, output, from_logits, axis)


def binary_crossentropy(target: Any, output: Any, from_logits: bool = False) -> Any:
    output = _as_1_15_sees(output, from_logits, "Sigmoid")
    return _backend.binary_crossentropy(target, output, from_logits)
