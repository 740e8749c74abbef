"""Weight penalties. A regularizer that is switched off gives None."""

from __future__ import annotations

import numbers
from typing import Any, Callable

from tfbridge._v1.overlay import module_at
from tfbridge.errors import ConfigurationError

tf = module_at("")

Regularizer = Callable[..., Any]


def _scaled(size_of: Callable[[Any], Any], scale: Any, scope: Any, default: str) -> Regularizer:
    is_number = isinstance(scale, numbers.Real)
    if isinstance(scale, numbers.Integral) or (is_number and scale < 0):
        raise ConfigurationError(f"{default} needs a float scale of 0.0 or more, not {scale!r}.")

    def regularizer(weights: Any) -> Any:
        if is_number and scale == 0:
            return None
        with tf.name_scope(scope, default, [weights]) as name:
            factor = tf.convert_to_tensor(scale, weights.dtype.base_dtype, name="scale")
            return tf.multiply(factor, size_of(weights), name=name)

    return regularizer


def l1_regularizer(scale: Any, scope: Any = None) -> Regularizer:
    return _scaled(lambda weights: tf.reduce_sum(tf.abs(weights)), scale, scope, "l1_regularizer")


def l2_regularizer(scale: Any, scope: Any = None) -> Regularizer:
    """`scale` times half the sum of squares; Keras's `l2` does not halve."""
    return _scaled(tf.nn.l2_loss, scale, scope, "l2_regularizer")


def l1_l2_regularizer(scale_l1: Any = 1.0, scale_l2: Any = 1.0, scope: Any = None) -> Any:
    parts = [l1_regularizer(scale_l1), l2_regularizer(scale_l2)]
    return sum_regularizer(parts, scope or "l1_l2_regularizer")


def sum_regularizer(regularizer_list: Any, scope: Any = None) -> Regularizer | None:
    parts = [part for part in regularizer_list if part is not None]

    def regularizer(weights: Any) -> Any:
        with tf.name_scope(scope, "sum_regularizer", [weights]) as name:
            terms = [term for term in (part(weights) for part in parts) if term is not None]
            return tf.add_n(terms, name=name) if terms else None

    return regularizer if parts else None


def apply_regularization(regularizer: Regularizer, weights_list: Any = None) -> Any:
    """The total penalty, which also joins the graph's regularization losses."""
    weights = weights_list or tf.get_collection(tf.GraphKeys.WEIGHTS)
    if not weights:
        raise ConfigurationError(
            "apply_regularization has no weights: pass weights_list, or add them to "
            "GraphKeys.WEIGHTS."
        )
    with tf.name_scope("get_regularization_penalty", values=weights) as name:
        terms = [tf.constant(0.0) if term is None else term for term in map(regularizer, weights)]
        shapes = [term.shape for term in terms if term.shape.ndims != 0]
        if shapes:
            raise ConfigurationError(
                f"The regularizer gave shape {shapes[0]}. Reduce its result to a scalar."
            )
        total = tf.add_n(terms, name=name)
    tf.add_to_collection(tf.GraphKeys.REGULARIZATION_LOSSES, total)
    return total
