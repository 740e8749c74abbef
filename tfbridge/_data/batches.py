"""Checks a batch against what the model declares, before anything runs."""

from __future__ import annotations

from typing import Callable, Dict, Mapping, NamedTuple, Optional, Tuple

import numpy as np

from tfbridge._base import nest
from tfbridge._base.types import Array, Data, DType, Model
from tfbridge._data import values
from tfbridge._data.given_inputs import GivenInputs
from tfbridge._tf.keras import models
from tfbridge._tf.keras.layers import keras_class_names
from tfbridge.errors import BatchError

# For each array that was cast or reshaped, by its id: the user's array, and the function that does
# the same to another of that shape and dtype.
Origins = Dict[int, Tuple[Array, Optional[Callable[[Array], Array]]]]
_USUAL_CAST = np.dtype(np.float64), np.dtype(np.float32)


class BatchReader:
    def __init__(
        self, model: Model, read: Callable[[Data], Array], given: GivenInputs | None = None
    ) -> None:
        self._read, self._given = read, given
        self._inputs = models.declared_inputs(model)
        self._keys = models.input_keys(model) if self._inputs else None
        self._has_one_order = models.has_one_input_order(model)
        self._is_stateful = models.is_stateful(model)
        self._outputs = models.output_names(model)
        self._float = models.float_dtype(model)
        self._is_stack = "Sequential" in keras_class_names(model)
        self._takes_ids = models.starts_with_embedding(model)

    def read(self, x: Data, y: Data, weights: Data, origins: Origins) -> tuple[Data, Data, Data]:
        """The batch as host values, with `x` in the structure that the model takes."""
        if x is None:
            raise BatchError("x is None. Give the model's input for this batch.")
        x = self._declared(x, origins) if self._inputs else self._undeclared(x, origins)
        y = None if y is None else self._targets(y, "y")
        weights = None if weights is None else self._targets(weights, "sample_weight")
        factors = list(_leaves(weights, "sample_weight"))
        for label, factor in factors:
            if values.entries_of(factor).dtype == object:
                raise BatchError(f"{label} is text. Give one number for each sample.")
        _check_lengths([*_leaves(x, "x"), *_leaves(y, "y"), *factors])
        if self._given is not None and not self._inputs:
            self._given.note(x)
        return x, y, weights

    def _declared(self, x: Data, origins: Origins) -> Data:
        inputs = self._inputs or []
        names = self._keys or [declared.name for declared in inputs]
        if values.is_frame(x) and (len(inputs) > 1 or self._keys):
            x = {name: x[name] for name in names if name in x.columns}
        if isinstance(x, Mapping):
            if not set(names) <= set(x):
                raise BatchError(
                    f"x has the keys {list(x)}, but the model's inputs are named {names}."
                )
            parts = [x[name] for name in names]
        elif len(inputs) == 1:
            parts = [_unwrapped(x, len(inputs[0].shape or ()))]
        elif self._keys and not self._has_one_order:
            raise BatchError(
                f"The model takes a dict of inputs, {names}, so the order of x is unclear. Give a "
                "dict with those keys."
            )
        elif isinstance(x, (list, tuple)) and len(x) == len(inputs):
            parts = list(x)
        else:
            raise BatchError(
                f"The model has {len(inputs)} inputs, {names}, but x does not. Give a tuple in "
                "that order, or a dict by name."
            )
        fitted = [
            self._fit(part, declared, "x" if len(inputs) == 1 else f"x[{name!r}]", origins)
            for part, declared, name in zip(parts, inputs, names)
        ]
        if self._keys:
            return dict(zip(self._keys, fitted))
        return fitted[0] if len(fitted) == 1 else fitted

    def _fit(self, part: Data, declared: models.Input, label: str, origins: Origins) -> Data:
        value = values.to_host(part, label, self._read)
        _refuse_empty(value, label)
        if label == "x":
            label = _label_of(declared)
        if values.is_sparse(value) and declared.kind != "sparse":
            value = values.to_dense(value)
        elif declared.kind == "sparse" and isinstance(value, np.ndarray):
            value = values.sparse_value(np.argwhere(value), value[value != 0], value.shape)
        elif values.is_ragged(value) and declared.kind != "ragged":
            raise BatchError(
                f"{label} has rows of different lengths, but the model takes a dense tensor. "
                "Pad the rows, or declare the input with ragged=True."
            )
        wanted, source = declared.shape, value
        if wanted is not None:
            if isinstance(value, np.ndarray) and value.ndim + 1 == len(wanted) and wanted[-1] == 1:
                value = value[..., None]
            shape = values.shape_of(value)
            if len(shape) != len(wanted) or any(
                size is not None and size != given for size, given in zip(wanted[1:], shape[1:])
            ):
                raise BatchError(
                    f"{label} has shape {shape}, but the model takes {(None, *wanted[1:])}. "
                    "The first axis is the batch; the others must match."
                )
            if self._is_stateful and wanted[0] not in (None, shape[0]):
                raise BatchError(
                    f"{label} has {shape[0]} rows, but the model's stateful RNN keeps a state for "
                    f"{wanted[0]}. Pad the batch, or skip it."
                )
        adds_axis = value is not source
        return _noted(origins, source, _Cast(declared.dtype, declared.holds_ids, label, adds_axis))

    def _undeclared(self, x: Data, origins: Origins) -> Data:
        def convert(part: Data, label: str) -> Data:
            value = values.to_host(part, label, self._read)
            _refuse_empty(value, label)
            dtype = values.entries_of(value).dtype
            if self._takes_ids:
                ids = np.int32 if dtype.kind == "f" else dtype
                return _noted(origins, value, _Cast(ids, True, label))
            if self._is_stack and values.is_sparse(value):
                value = values.to_dense(value)
            # Only the model's own code knows whether its integers are ids or amounts.
            if dtype.kind == "f" or (self._is_stack and dtype.kind in "biu"):
                return _noted(origins, value, _Cast(self._float, False, label))
            return value

        return convert(_unwrapped(x, 2), "x") if self._is_stack else _mapped(convert, x, "x")

    def _targets(self, given: Data, label: str) -> Data:
        def convert(part: Data, label: str) -> Data:
            value = values.to_host(part, label, self._read)
            return values.to_dense(value) if values.is_sparse(value) else value

        names = self._outputs or []
        if len(names) > 1 and values.is_frame(given) and set(given.columns) <= set(names):
            given = {name: given[name] for name in given.columns}
        if names and isinstance(given, Mapping) and set(names) <= set(given):
            given = {name: given[name] for name in names}
        one_each = len(names) > 1 and isinstance(given, (list, tuple)) and len(given) == len(names)
        if one_each and not all(isinstance(part, (int, float)) for part in given):
            return tuple(_mapped(convert, part, f"{label}[{i}]") for i, part in enumerate(given))
        if (len(names) == 1 or self._is_stack) and not isinstance(given, Mapping):
            return convert(_unwrapped(given, 2), label)
        return _mapped(convert, given, label)


def _label_of(only_input: models.Input) -> str:
    return f"x (the input {only_input.name!r})"


def _unwrapped(value: Data, rank: int) -> Data:
    """The array of a one-item list, if it is a whole batch rather than a single row."""
    is_wrapped = isinstance(value, (list, tuple)) and len(value) == 1
    return value[0] if is_wrapped and len(getattr(value[0], "shape", ())) >= rank else value


def _is_one_value(value: Data) -> bool:
    """Whether a list or tuple is one array's rows, and not a group of arrays."""
    if not isinstance(value, (list, tuple)):
        return False
    is_flat = all(isinstance(item, (int, float, str, bytes)) for item in value)
    return is_flat or values.is_sparse(value) or values.is_plain_list(value)


def _mapped(convert: Callable[[Data, str], Array], value: Data, label: str) -> Data:
    parts = nest.labelled_leaves(value, label, _is_one_value)
    converted = [None if part is None else convert(part, path) for path, part in parts]
    return nest.with_leaves(value, converted, _is_one_value)


def _leaves(value: Data, label: str) -> list[tuple[str, Array]]:
    parts = nest.labelled_leaves(value, label, values.is_sparse)
    return [(path, part) for path, part in parts if part is not None]


class _Cast(NamedTuple):
    """Brings a value to the dtype that the model takes, or refuses what that would change."""

    dtype: DType
    holds_ids: bool
    label: str
    adds_axis: bool = False

    def __call__(self, value: Array) -> Array:
        value = value[..., None] if self.adds_axis else value
        entries = value if type(value) is np.ndarray else values.entries_of(value)
        result = values.cast(entries, self.dtype, self.label)
        if self.holds_ids and result.dtype.kind == "f":
            # An embedding would truncate a fraction, and a float cannot hold every large id.
            ids = values.cast(entries, np.int64, self.label)
            if (result != ids).any():
                raise BatchError(
                    f"{self.label} holds ids too large for {result.dtype}. Declare it with "
                    "dtype='int64'."
                )
        return result if entries is value else values.with_entries(value, result)

    def from_float64(self, value: Array) -> Array:
        """The same for NumPy's default dtype and Keras's, which is the commonest cast by far."""
        return value.astype(np.float32) if values.fits_float32(value) else self(value)


def _noted(origins: Origins, value: Array, cast: _Cast) -> Array:
    result = cast(value)
    if result is not value or (cast.holds_ids and np.dtype(cast.dtype).kind == "f"):
        is_usual = type(value) is np.ndarray and (value.dtype, result.dtype) == _USUAL_CAST
        is_all = not (cast.holds_ids or cast.adds_axis)
        origins[id(result)] = value, cast.from_float64 if is_usual and is_all else cast.__call__
    return result


def _refuse_empty(value: Data, label: str) -> None:
    if values.shape_of(value)[:1] == (0,):
        raise BatchError(f"{label} is empty, and an empty batch has no loss. Skip this batch.")


def _check_lengths(leaves: list[tuple[str, Array]]) -> None:
    first = None
    for label, value in leaves:
        shape = values.shape_of(value)
        if not shape:
            if first is None or not label.startswith(("x", "sample_weight")):
                raise BatchError(f"{label} is a single value. Give one row for each sample.")
        elif first is None:
            first = label, shape[0]
        elif shape[0] != first[1]:
            raise BatchError(
                f"{first[0]} has {first[1]} rows but {label} has {shape[0]}: their lengths must "
                "match, with one row for each sample."
            )


def check_class_ids(labels: Array, classes: int | None, label: str) -> None:
    """Refuse labels that the loss would truncate, or turn into NaN on a GPU."""
    ids = values.entries_of(labels)
    if ids.dtype.kind not in "iu":
        ids = values.cast(ids, np.int64, f"{label}, the class numbers,")
    if classes is not None and ids.size and (ids.min() < 0 or ids.max() >= classes):
        worst = ids.min() if ids.min() < 0 else ids.max()
        raise BatchError(
            f"{label} holds the class {worst}, but the model has {classes} outputs. "
            f"Number the classes from 0 to {classes - 1}."
        )
