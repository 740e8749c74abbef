"""Keras 2's legacy optimizers have 1.15's update rules. These also clip where 1.15 does."""

from __future__ import annotations

from typing import Any

from tfbridge._tf.environment import tf
from tfbridge._v1.supplied.keras._optimizer_names import OptimizerNames
from tfbridge._v1.upstream import upstream

__all__ = [
    "SGD",
    "Adadelta",
    "Adagrad",
    "Adam",
    "Adamax",
    "Ftrl",
    "Nadam",
    "Optimizer",
    "RMSprop",
    "deserialize",
    "get",
]

_optimizers = upstream("keras.optimizers")


class Optimizer(_optimizers.Optimizer):  # type: ignore[name-defined]
    """It clips when it computes gradients, by norm and then by value, not when it applies them."""

    clips_in_apply_gradients = False
    # Plain attributes, in place of the properties that make `apply_gradients` clip.
    clipnorm = clipvalue = _clipnorm = _clipvalue = None

    def __init__(self, name: str, **kwargs: Any) -> None:
        if isinstance(kwargs.get("lr"), float) and kwargs["lr"] >= 0:
            del kwargs["lr"]  # The subclass reads its own copy; this one only sets off a warning.
        super().__init__(name, **kwargs)

    def _clipped(self, gradient: Any) -> Any:
        if gradient is not None and self.clipnorm is not None:
            gradient = tf.clip_by_norm(gradient, self.clipnorm)
        if gradient is not None and self.clipvalue is not None:
            gradient = tf.clip_by_value(gradient, -self.clipvalue, self.clipvalue)
        return gradient

    def get_gradients(self, loss: Any, params: Any) -> Any:
        return [self._clipped(gradient) for gradient in super().get_gradients(loss, params)]

    def _compute_gradients(self, *args: Any, **kwargs: Any) -> Any:
        pairs = super()._compute_gradients(*args, **kwargs)
        return [(self._clipped(gradient), variable) for gradient, variable in pairs]


def _restored(name: str) -> Any:
    return type(name, (getattr(_optimizers, name), Optimizer), {"__module__": __name__})


SGD, Adadelta, Adam, Adamax, Ftrl, Nadam, RMSprop = map(
    _restored, ("SGD", "Adadelta", "Adam", "Adamax", "Ftrl", "Nadam", "RMSprop")
)


class Adagrad(_optimizers.Adagrad, Optimizer):  # type: ignore[name-defined]
    @classmethod
    def from_config(cls, config: Any, custom_objects: Any = None) -> Any:
        # So on 1.15 "adagrad" starts its accumulators at 0, and `Adagrad()` at 0.1.
        return super().from_config({"initial_accumulator_value": 0.0, **config}, custom_objects)


NAMES = OptimizerNames(SGD, Adadelta, Adagrad, Adam, Adamax, Ftrl, Nadam, RMSprop)
deserialize, get = NAMES.deserialize, NAMES.get
