"""`predict` over many batches: finds the input in each, and joins the outputs."""

from __future__ import annotations

import dataclasses
import itertools
from typing import Mapping, Sequence

import numpy as np

from tfbridge._base import nest
from tfbridge._base.types import Array, Data, Model
from tfbridge._data import values
from tfbridge._steps.model_steps import ModelSteps
from tfbridge._tf.environment import tf
from tfbridge._tf.keras import models
from tfbridge._tf.keras.layers import keras_class_names
from tfbridge._training.sources import check_count, is_stream, make_source, rows_in
from tfbridge.errors import BatchError, ConfigurationError

_ONE_BATCH = (np.ndarray, tuple, list, dict)
_REMEDY = "Call loop.predict on each batch, and combine the results yourself."


def predict(
    runner: ModelSteps, model: Model, x: Data, batch_size: int | None, steps: int | None
) -> Data:
    if batch_size is None and (type(x) in _ONE_BATCH or not is_stream(x)):
        if steps is not None:
            raise ConfigurationError(
                "steps= counts batches. Give batch_size= too, or a dataset or generator."
            )
        return runner.predict(x)
    check_count("steps", steps, optional=True)
    inputs = _count_inputs(runner, model)
    # A list with an item for each input could be taken for the rows of one array.
    is_group = type(x) is list and len(x) == inputs > 1
    is_group = is_group or (type(x) is list and not inputs and _is_list_of_arrays(x, model))
    data = x if is_stream(x) else (tuple(x) if is_group else x,)
    source = make_source(runner.executor, data, batch_size)
    if steps is None and source.is_infinite:
        raise ConfigurationError(
            "This dataset is infinite, so predict would never end. Give steps=, or leave out "
            "its repeat()."
        )
    outputs, rows = [], []
    for element in itertools.islice(source.open(0, 0), steps):
        batch = _input_in(element, inputs) if data is x else element[0]
        outputs.append(runner.predict(list(batch) if is_group else batch))
        rows.append(rows_in((batch,)))
    if not outputs:
        raise BatchError(
            "The data gave no batch to predict. A generator that has been read is empty."
        )
    return _joined(outputs, rows, "output")


def _is_list_of_arrays(x: list[Data], model: Model) -> bool:
    """Only a `Sequential` is known to take one input, of which these would be the rows."""
    is_stack = "Sequential" in keras_class_names(model)
    return bool(x) and not is_stack and all(hasattr(item, "shape") and item.shape for item in x)


def _count_inputs(runner: ModelSteps, model: Model) -> int:
    """How many inputs the model takes side by side; 0 if that is not known."""
    for layouts in runner.state.given_inputs.candidates():
        return len(layouts) if isinstance(layouts, (tuple, list)) else 1
    return len(models.declared_inputs(model) or ())


def _is_group(value: Data) -> bool:
    is_one_value = values.is_sparse(value) or values.is_plain_list(value)
    return isinstance(value, (tuple, list, Mapping)) and not is_one_value


def _input_in(element: Data, inputs: int) -> Data:
    if isinstance(element, Mapping) or not _is_group(element):
        return element
    is_all_inputs = len(element) == inputs > 1 and not _is_group(element[0])
    return element[0] if 1 <= len(element) <= 3 and not is_all_inputs else element


def _structure(value: Data) -> object:
    """What must be the same in every batch, one level deep."""
    if isinstance(value, Mapping):
        return set(value)
    if value is None or isinstance(value, (bool, str)):
        return value
    return type(value), isinstance(value, (tuple, list)) and len(value)


def _joined(parts: Sequence[Data], rows: Sequence[int | None], label: str) -> Data:
    first = parts[0]
    if any(_structure(part) != _structure(first) for part in parts):
        raise BatchError(f"The model's {label} is not nested alike in every batch. {_REMEDY}")
    if first is None or isinstance(first, (bool, str)):
        return first
    if dataclasses.is_dataclass(first) and not isinstance(first, type):
        names = [field.name for field in dataclasses.fields(first) if field.init]
        fields = [{name: getattr(part, name) for name in names} for part in parts]
        return type(first)(**_joined(fields, rows, label))
    if isinstance(first, (Mapping, tuple, list)) and not values.is_sparse(first):
        keys = list(first) if isinstance(first, Mapping) else range(len(first))
        items = [_joined([part[key] for part in parts], rows, f"{label}[{key!r}]") for key in keys]
        return nest.with_leaves(first, items, lambda value: value is not first)
    _check_shapes(parts, rows, label)
    return _concatenated(parts)


def _check_shapes(parts: Sequence[Array], rows: Sequence[int | None], label: str) -> None:
    shapes = [() if isinstance(part, bytes) else values.shape_of(part) for part in parts]
    for shape, count in zip(shapes, rows):
        if not shape or count not in (None, shape[0]):
            raise BatchError(
                f"The model's {label} has shape {shape} for a batch of {count}, so it has no row "
                f"for each sample, and the batches cannot be joined. {_REMEDY}"
            )
        may_differ = values.is_sparse(parts[0]) and len(shape) == len(shapes[0])
        if shape[1:] != shapes[0][1:] and not may_differ:
            raise BatchError(
                f"The model's {label} has shape {shapes[0]} in one batch and {shape} in another, "
                f"so they cannot be joined. Pad the batches to one length, or call loop.predict on "
                "each one."
            )


def _concatenated(parts: Sequence[Array]) -> Array:
    if values.is_ragged(parts[0]):
        lengths = np.concatenate([[0], *(np.diff(part.row_splits) for part in parts)])
        splits = np.cumsum(lengths).astype(parts[0].row_splits.dtype)
        inner = _concatenated([part.values for part in parts])
        return tf.compat.v1.ragged.RaggedTensorValue(inner, splits)
    if values.is_sparse(parts[0]):
        shapes = np.array([part.dense_shape for part in parts])
        offsets = np.zeros_like(shapes)
        offsets[1:, 0] = np.cumsum(shapes[:-1, 0])
        indices = np.concatenate([part.indices + offset for part, offset in zip(parts, offsets)])
        entries = np.concatenate([part.values for part in parts])
        return values.sparse_value(indices, entries, [shapes[:, 0].sum(), *shapes.max(0)[1:]])
    return np.concatenate(parts)
