"""Turns `class_weight` into each batch's sample weights, as Keras's `fit` does."""

from __future__ import annotations

import math
import numbers
from typing import Callable, Mapping

import numpy as np

from tfbridge._base import nest
from tfbridge._base.types import Array, Data
from tfbridge._data import values
from tfbridge.errors import BatchError, ConfigurationError


class ClassWeights:
    def __init__(self, given: Mapping[int, float], read: Callable[[Data], Array]) -> None:
        is_valid = isinstance(given, Mapping) and all(
            isinstance(key, numbers.Real)
            and key == int(key)
            and isinstance(weight, numbers.Real)
            and 0 <= float(weight) < math.inf
            for key, weight in given.items()
        )
        if not (is_valid and given):
            raise ConfigurationError(
                "class_weight is a dict from class numbers to weights, such as {0: 1.0, 1: 5.0}; "
                f"got {given!r}."
            )
        self._classes = np.array(sorted(given), np.int64)
        self._weights = np.array([given[key] for key in sorted(given)], np.float32)
        self._read = read

    def applied_to(self, batch: Data) -> tuple[Data, Data, Array]:
        """The batch with its weights. A class that is not named weighs 1."""
        if not (isinstance(batch, (tuple, list)) and len(batch) in (2, 3) and batch[1] is not None):
            raise BatchError("class_weight needs batches of (x, y) or (x, y, sample_weight).")
        x, y, own = (*batch, None)[:3]
        ids = self._class_ids(y)
        places = np.searchsorted(self._classes, ids).clip(max=len(self._classes) - 1)
        weights = np.where(self._classes[places] == ids, self._weights[places], np.float32(1))
        if own is not None:
            own = self._array(own, "sample_weight")
            if own.size != weights.size:
                raise BatchError(
                    f"sample_weight has shape {own.shape}, and class_weight gives {weights.shape}. "
                    "Give one weight for each label."
                )
            weights = weights * own.reshape(weights.shape)
        return x, y, weights

    def _array(self, given: Data, label: str) -> Array:
        parts = list(nest.leaves(given, lambda v: values.is_plain_list(v) or values.is_sparse(v)))
        if len(parts) != 1:
            raise BatchError(
                f"class_weight is for a model with one output, and {label} has {len(parts)} parts. "
                "Give each output's weights as sample_weight."
            )
        array = values.to_host(parts[0], label, self._read)
        return values.to_dense(array) if values.is_sparse(array) else array

    def _class_ids(self, y: Data) -> Array:
        labels = self._array(y, "y")
        if not isinstance(labels, np.ndarray) or labels.dtype == object:
            raise BatchError("class_weight needs labels that are class numbers or one-hot rows.")
        if labels.ndim < 2 or labels.shape[-1] == 1:
            return np.rint(labels[..., 0] if labels.ndim > 1 else labels)
        if not np.allclose(labels.sum(-1), 1, atol=1e-2):
            raise BatchError(
                f"class_weight reads y of shape {labels.shape} as one-hot rows, but they do not "
                "add up to 1. For a class number at each position, give y[..., None]."
            )
        return labels.argmax(-1)
