"""Keras 2.2's optimizers. `tf.keras` keeps their update rules and default rates privately."""

from __future__ import annotations

from typing import Any

from tfbridge._tf.environment import tf
from tfbridge._v1.supplied.keras._optimizer_names import OptimizerNames
from tfbridge._v1.supplied.standalone_keras._spellings import respelled
from tfbridge._v1.supplied.standalone_keras.legacy.interfaces import legacy_get_updates_support
from tfbridge._v1.upstream import keras_source

__all__ = [
    "SGD", "Adadelta", "Adagrad", "Adam", "Adamax", "Nadam", "Optimizer", "RMSprop", "TFOptimizer",
    "adadelta", "adagrad", "adam", "adamax", "deserialize", "get", "nadam", "rmsprop", "sgd",
]  # fmt: skip

_optimizers = keras_source("optimizer_v1", "optimizers.optimizer_v1", "optimizers")
TFOptimizer = _optimizers.TFOptimizer


class Optimizer(_optimizers.Optimizer):  # type: ignore[name-defined]
    def get_gradients(self, loss: Any, params: Any) -> Any:
        """`clipnorm` limits the norm of all gradients together, not of each as in `tf.keras`."""
        state: Any = vars(self)
        limits = {name: state.pop(name, None) for name in ("clipnorm", "clipvalue")}
        try:
            gradients = super().get_gradients(loss, params)
        finally:
            state.update((name, limit) for name, limit in limits.items() if limit is not None)
        norm, value = limits["clipnorm"], limits["clipvalue"]
        # The rules are written for dense gradients.
        gradients = [tf.convert_to_tensor(gradient) for gradient in gradients]
        if norm:
            gradients, _ = tf.clip_by_global_norm(gradients, norm)
        return [tf.clip_by_value(g, -value, value) for g in gradients] if value else gradients


class _KeepsLoadedSlots:
    """Keras 2 makes slots to load a saved state into, and would then train with fresh ones."""

    _newest: Any = None
    _loaded: Any = None

    def _create_all_weights(self, params: Any) -> Any:
        key = [id(param) for param in params]
        loaded, self._loaded = self._loaded, None
        if loaded is not None and loaded[0] == key:
            return loaded[1]
        self._newest = key, super()._create_all_weights(params)  # type: ignore[misc]
        return self._newest[1]

    def set_weights(self, weights: Any) -> None:
        super().set_weights(weights)  # type: ignore[misc]
        self._loaded = self._newest


def _restored(name: str) -> Any:
    real = getattr(_optimizers, name)

    def initialize(self: Any, *args: Any, **kwargs: Any) -> None:
        real.__init__(self, *args, **respelled(kwargs, {"learning_rate": "lr"}))

    rate = property(lambda self: self.lr, lambda self, value: setattr(self, "lr", value))
    members = {"__init__": initialize, "learning_rate": rate, "__module__": __name__}
    members["get_updates"] = legacy_get_updates_support(real.get_updates)
    return type(name, (_KeepsLoadedSlots, real, Optimizer), members)


SGD = sgd = _restored("SGD")
RMSprop = rmsprop = _restored("RMSprop")
Adagrad = adagrad = _restored("Adagrad")
Adadelta = adadelta = _restored("Adadelta")
Adam = adam = _restored("Adam")
Adamax = adamax = _restored("Adamax")
Nadam = nadam = _restored("Nadam")

NAMES = OptimizerNames(SGD, RMSprop, Adagrad, Adadelta, Adam, Adamax, Nadam)
deserialize, get = NAMES.deserialize, NAMES.get
