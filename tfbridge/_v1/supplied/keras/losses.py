"""1.15's losses: no aligning of ranks, no masks of their own, and its signs and reductions."""

from __future__ import annotations

import functools
from typing import Any

from tfbridge._tf.environment import tf
from tfbridge._v1.supplied.keras._loss_functions import (
    BY_NAME,
    binary_crossentropy,
    categorical_crossentropy,
    cosine_proximity,
    huber_loss,
    kullback_leibler_divergence,
    logcosh,
    sparse_categorical_crossentropy,
)
from tfbridge._v1.upstream import keras_source, upstream
from tfbridge.errors import UnsupportedArgumentError

__all__ = [  # noqa: F822
    "KLD", "BinaryCrossentropy", "CategoricalCrossentropy", "CategoricalHinge", "CosineSimilarity",
    "Hinge", "Huber", "KLDivergence", "LogCosh", "Loss", "MeanAbsoluteError",
    "MeanAbsolutePercentageError", "MeanSquaredError", "MeanSquaredLogarithmicError", "Poisson",
    "SparseCategoricalCrossentropy", "SquaredHinge", "binary_crossentropy",
    "categorical_crossentropy", "cosine", "cosine_proximity", "cosine_similarity", "deserialize",
    "get", "huber_loss", "kld", "kullback_leibler_divergence", "logcosh",
    "sparse_categorical_crossentropy",
]  # fmt: skip

_losses = keras_source("losses")
_weighted = keras_source("utils.losses_utils").compute_weighted_loss
_RESTORED = {getattr(_losses, name): own for name, own in BY_NAME.items() if hasattr(_losses, name)}
# Keras 2's classes pass these on to functions that did not take them on 1.15.
_LATER_OPTIONS: dict[Any, dict[str, Any]] = {
    binary_crossentropy: {"axis": -1},
    categorical_crossentropy: {"axis": -1},
    sparse_categorical_crossentropy: {"ignore_class": None},
}

cosine = cosine_similarity = cosine_proximity
kld = KLD = kullback_leibler_divergence


class Loss(_losses.Loss):  # type: ignore[name-defined]
    def __call__(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> Any:
        with tf.name_scope(self._name_scope):
            values = self.call(y_true, y_pred)
            return _weighted(values, sample_weight, reduction=self._get_reduction())


class LossFunctionWrapper(_losses.LossFunctionWrapper, Loss):  # type: ignore[name-defined]
    """`fn` stays Keras's function, by which `compile` picks the accuracy and the labels' shape."""

    # What `compile` was given, where that is not `fn`.
    given: Any = None

    def call(self, y_true: Any, y_pred: Any) -> Any:
        function: Any = self.given or _RESTORED.get(self.fn, self.fn)
        options = dict(self._fn_kwargs)
        for name, default in _LATER_OPTIONS.get(function, {}).items():
            if options.pop(name, default) != default:
                raise UnsupportedArgumentError(
                    f"1.15's {type(self).__name__} has no `{name}`. Leave it out, or take the "
                    "loss from `tensorflow` itself."
                )
        return function(y_true, y_pred, **options)


@functools.lru_cache(maxsize=None)
def _restored_class(name: str) -> Any:
    return type(name, (getattr(_losses, name), LossFunctionWrapper), {"__module__": __name__})


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(name)
    return _restored_class(name)


def restored(loss: Any) -> Any:
    """1.15's counterpart of a function or object that Keras 2 made from a name."""
    name = type(loss).__name__
    if name in __all__ and type(loss) is getattr(_losses, name, None):
        return _restored_class(name).from_config(loss.get_config())
    return next((own for real, own in _RESTORED.items() if real is loss), loss)


def deserialize(name: Any, custom_objects: Any = None) -> Any:
    custom = {**upstream("keras.utils").get_custom_objects(), **(custom_objects or {})}
    if isinstance(name, str) and name in BY_NAME:
        return custom.get(name, BY_NAME[name])
    return restored(_losses.deserialize(name, custom_objects))


def get(identifier: Any) -> Any:
    is_config = isinstance(identifier, (str, dict))
    return deserialize(identifier) if is_config else _losses.get(identifier)
