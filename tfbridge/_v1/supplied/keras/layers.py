"""The layers whose variable names, random seeds or outputs have changed since 1.15."""

from __future__ import annotations

import functools
from typing import Any

from tfbridge._tf.environment import tf
from tfbridge._tf.patches import OBJECT, Patch
from tfbridge._v1.supplied.keras._numpy_seed import numpy_seed
from tfbridge._v1.upstream import keras_source, upstream

__all__ = [
    "GRU",
    "LSTM",
    "RNN",
    "Dropout",
    "GaussianDropout",
    "GaussianNoise",
    "SimpleRNN",
    "Softmax",
    "_Merge",
]

_SEEDS = Patch(
    "The seed source of a 1.x Keras layer's random generator",
    OBJECT,
    "To draw the seeds of dropout and noise as 1.15 does",
)
_layers = upstream("keras.layers")
_Merge = keras_source("layers.merging.base_merge", "layers.merge")._Merge


def _seed_with(layer: Any, next_seed: Any) -> None:
    """Choose the seeds of a layer's random ops. A Keras with no generators chooses as 1.15 does."""
    if hasattr(layer, "_random_generator"):
        _SEEDS.mark(layer._random_generator, "make_legacy_seed", next_seed)


class Dropout(_layers.Dropout):  # type: ignore[name-defined]
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.seed is not None:  # Keras 2 would count it up at each call.
            _seed_with(self, functools.partial(int, self.seed))


class Softmax(_layers.Softmax):  # type: ignore[name-defined]
    def call(self, inputs: Any, mask: Any = None) -> Any:
        # 1.15 takes no mask, and its losses treat this output as they do `tf.nn.softmax`'s.
        outputs = super().call(inputs)
        if hasattr(outputs, "_keras_logits"):
            del outputs._keras_logits
        return outputs


class _SeededByNumPy(_layers.Layer):  # type: ignore[name-defined]
    def build(self, input_shape: Any) -> None:
        if getattr(self, "seed", None) is None:
            _seed_with(self, numpy_seed)
        super().build(input_shape)


class RNN(_layers.RNN):  # type: ignore[name-defined]
    def build(self, input_shape: Any) -> None:
        cells = [self.cell, *getattr(self.cell, "cells", ())]
        for cell in cells:
            _seed_with(cell, numpy_seed)
        scope = tf.compat.v1.get_default_graph().get_name_scope()
        names = [(cell, cell.name) for cell in cells if scope and isinstance(cell, _layers.Layer)]
        # Keras 2 builds under the cell's name. A name that ends in "/" re-enters that scope, which
        # gives "lstm/kernel" as in 1.15's checkpoints, not "lstm/lstm_cell/kernel".
        try:
            for cell, _ in names:
                cell._name = f"{scope}/"
            super().build(input_shape)
        finally:
            for cell, name in names:
                cell._name = name


def _restored(name: str, base: type) -> Any:
    return type(name, (getattr(_layers, name), base), {"__module__": __name__})


GRU, LSTM, SimpleRNN = (_restored(name, RNN) for name in ("GRU", "LSTM", "SimpleRNN"))
GaussianDropout = _restored("GaussianDropout", _SeededByNumPy)
GaussianNoise = _restored("GaussianNoise", _SeededByNumPy)
