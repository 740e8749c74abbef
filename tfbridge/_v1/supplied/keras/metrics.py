"""The metric functions that are losses too, under 1.15's names."""

from __future__ import annotations

from typing import Any

from tfbridge._v1.supplied.keras._loss_functions import (
    BY_NAME,
    binary_crossentropy,
    categorical_crossentropy,
    cosine_proximity,
    kullback_leibler_divergence,
    sparse_categorical_crossentropy,
)
from tfbridge._v1.upstream import upstream

__all__ = [
    "KLD",
    "binary_crossentropy",
    "categorical_crossentropy",
    "cosine",
    "cosine_proximity",
    "get",
    "kld",
    "kullback_leibler_divergence",
    "sparse_categorical_crossentropy",
]

cosine = cosine_proximity
kld = KLD = kullback_leibler_divergence


def get(identifier: Any) -> Any:
    if isinstance(identifier, str) and identifier in BY_NAME:
        return upstream("keras.utils").get_custom_objects().get(identifier, BY_NAME[identifier])
    return upstream("keras.metrics").get(identifier)
