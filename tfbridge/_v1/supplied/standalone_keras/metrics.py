"""Keras 2.2's metrics share their functions with its losses."""

from tfbridge._v1.supplied.standalone_keras.losses import (
    binary_crossentropy,
    categorical_crossentropy,
    cosine,
    cosine_proximity,
    sparse_categorical_crossentropy,
)

__all__ = [
    "binary_crossentropy",
    "categorical_crossentropy",
    "cosine",
    "cosine_proximity",
    "sparse_categorical_crossentropy",
]
