"""Keras 2.2 draws each seed from NumPy, so `np.random.seed` alone makes a script repeatable."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from tfbridge._base.user_code import is_user_defined
from tfbridge._tf.environment import tf
from tfbridge._tf.patches import OBJECT, Patch
from tfbridge._v1.supplied.keras._numpy_seed import numpy_seed

INITIALIZER_CLASS = Patch(
    "The class of an unseeded initializer in a standalone Keras layer",
    OBJECT,
    "Keras 2.2 draws its seed from NumPy. It is not undone, because the layer may be built at any"
    " time.",
)


def _orthogonal(shape: Any) -> Any:
    sizes = [int(size) for size in shape]
    matrix = np.random.normal(size=(int(np.prod(sizes[:-1])), sizes[-1]))
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    return (left if left.shape == matrix.shape else right).reshape(sizes)


@functools.lru_cache(maxsize=None)
def _seeded_initializer(real: Any) -> type:
    def call(self: Any, shape: Any, dtype: Any = None, **kwargs: Any) -> Any:
        if real.__name__ == "Orthogonal":
            return tf.constant(self.gain * _orthogonal(shape), dtype or self.dtype)
        self.seed = numpy_seed()
        try:
            return real.__call__(self, shape, dtype, **kwargs)
        finally:
            self.seed = None

    return type(real.__name__, (real,), {"__call__": call, "__module__": __name__})


def seed_initializers(layer: Any) -> None:
    for holder in (layer, getattr(layer, "cell", layer)):
        for name, initializer in vars(holder).items():
            kind: Any = type(initializer)
            is_unseeded = name.endswith("_initializer") and getattr(initializer, "seed", 0) is None
            if is_unseeded and kind.__module__ != __name__ and not is_user_defined(kind):
                initializer.__class__ = _seeded_initializer(kind)


@functools.lru_cache(maxsize=None)
def seeded_dropout(real: Any) -> Any:
    def call(self: Any, inputs: Any, training: Any = None) -> Any:
        if self.seed is not None or not self.rate:
            return real.call(self, inputs, training)
        self.seed = numpy_seed()
        if hasattr(self, "_random_generator"):
            self._random_generator._seed = self.seed
        try:
            return real.call(self, inputs, training)
        finally:
            self.seed = None

    return type(real.__name__, (real,), {"call": call, "__module__": __name__})
