"""What layers written for Keras 2.2 expect of their base class and of tensors."""

from __future__ import annotations

import functools
from typing import Any, Sequence

from tfbridge._base.types import Layer, Tensor, Variable
from tfbridge._tf.environment import tf
from tfbridge._tf.patches import Patch
from tfbridge._v1.supplied.standalone_keras.legacy.interfaces import legacy_add_weight_support
from tfbridge._v1.upstream import keras_source, upstream

_EXTENSIONS = Patch(
    "`add_weight`, `trainable_weights` and `non_trainable_weights` of Keras 2's `Layer`; "
    "`Tensor._keras_shape`",
    "From the first use of standalone Keras's layers",
    "To accept what Keras 2.2 did and `tf.keras` refuses. No call that worked changes.",
)
_backend = upstream("keras.backend")


def _assignable(weights: property, own: str, other: str) -> property:
    def assign(layer: Layer, given: Sequence[Variable]) -> None:
        chosen = {id(weight) for weight in given}
        _EXTENSIONS.mark(layer, other, [w for w in getattr(layer, other) if id(w) not in chosen])
        _EXTENSIONS.mark(layer, own, list(given))

    return weights.setter(assign)


def extend_layers() -> None:
    if _EXTENSIONS.is_applied:
        return
    modules = filter(None, map(keras_source, ("engine.base_layer", "engine.base_layer_v1")))
    for layer in (module.Layer for module in modules):
        _EXTENSIONS.set(layer, "add_weight", legacy_add_weight_support(layer.add_weight))
        names = ("trainable_weights", "non_trainable_weights")
        for name, other in (names, names[::-1]):
            _EXTENSIONS.set(layer, name, _assignable(getattr(layer, name), f"_{name}", f"_{other}"))
    _EXTENSIONS.set(tf.Tensor, "_keras_shape", _KerasShape())


class _KerasShape:
    """It has no setter, so that a layer can still give a tensor a shape of its own."""

    def __get__(self, tensor: Tensor, kind: type) -> Any:
        return self if tensor is None else _backend.int_shape(tensor)


@functools.lru_cache(maxsize=None)
def tolerant_lambda(real: Any) -> Any:
    def call(self: Layer, inputs: Any, mask: Any = None, training: Any = None) -> Any:
        outputs = real.call(self, inputs, mask=mask, training=training)
        declared = self._output_shape
        is_scalar = tf.is_tensor(outputs) and outputs.shape.ndims == 0
        # A loss that is computed in the model. `compile` needs an output with a batch axis.
        if is_scalar and isinstance(declared, tuple) and declared == (1,):
            return tf.reshape(outputs, (1, 1))
        return outputs

    def check_variables(self: Layer, created: Sequence[Variable], accessed: object) -> None:
        """A variable that the function makes is initialized, and is not a weight."""
        for variable in created:
            keras_source("backend").track_variable(variable)

    def create_variable(self: Layer, next_creator: Any, **named: Any) -> Variable:
        """The same on 1.15, which would train it."""
        variable = next_creator(**named)
        check_variables(self, [variable], None)
        return variable

    members = {
        "call": call,
        "_check_variables": check_variables,
        "_variable_creator": create_variable,
        "__module__": __name__,
    }
    return type(real.__name__, (real,), members)
