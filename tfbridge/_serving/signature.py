"""The inputs and outputs of an exported model: their layouts, and a name for each tensor."""

from __future__ import annotations

import dataclasses
from typing import Callable, Mapping, Sequence

import numpy as np

from tfbridge._base import nest
from tfbridge._base.types import Array, Data, Model, Tensor, TensorSpec
from tfbridge._data import values
from tfbridge._data.batches import BatchReader
from tfbridge._data.given_inputs import GivenInputs, Layout, layouts_of
from tfbridge._tf.environment import tf
from tfbridge._tf.keras import models
from tfbridge.errors import ConfigurationError, UnsupportedError

_REMEDY = (
    "Give an example batch or TensorSpecs, as in export(path, inputs=tf.TensorSpec([None, 8]))."
)


def candidate_layouts(
    model: Model, inputs: Data, given: GivenInputs, read: Callable[[Data], Array]
) -> list[Data]:
    """The nested layouts to try the model on, the best first."""
    declared = None if given.candidates() else models.declared_inputs(model)
    if inputs is not None:
        return [_from_user(model, inputs, declared, read)]
    if declared and all(one.shape is not None for one in declared):
        layouts = [_from_declared(one, models.is_stateful(model)) for one in declared]
        return [_as_the_model_takes(model, layouts)]
    if not given.candidates():
        raise ConfigurationError(
            "export needs the shapes of the model's inputs. The model declares none, and the loop "
            f"has not given it a batch. {_REMEDY}"
        )
    return given.candidates()


def _from_declared(declared: models.Input, keeps_batch_size: bool) -> Layout:
    batch, *sizes = declared.shape or (None,)
    ragged_rank = 0
    if declared.kind == "ragged":
        ragged_rank = max([1, *(axis for axis, size in enumerate(sizes, 1) if size is None)])
    shape = (batch if keeps_batch_size else None, *sizes)
    return Layout(declared.kind, np.dtype(declared.dtype), shape, declared.name, ragged_rank)


def _as_the_model_takes(model: Model, layouts: list[Layout]) -> Data:
    keys = models.input_keys(model)
    if keys:
        return {key: dataclasses.replace(one, name=None) for key, one in zip(keys, layouts)}
    return layouts[0] if len(layouts) == 1 else layouts


def _is_spec(value: object) -> bool:
    return isinstance(value, (tf.TensorSpec, tf.RaggedTensorSpec, tf.SparseTensorSpec))


def _from_spec(spec: TensorSpec) -> Layout:
    # 1.15's specs of ragged tensors have no public attributes.
    shape, dtype = spec._shape, np.dtype(spec._dtype.as_numpy_dtype)
    if shape.ndims is None:
        raise ConfigurationError(f"{spec} has no rank. Give a shape, with None for any length.")
    sizes = tuple(shape.as_list())
    if isinstance(spec, tf.RaggedTensorSpec):
        return Layout("ragged", dtype, sizes, None, spec._ragged_rank)
    kind = "sparse" if isinstance(spec, tf.SparseTensorSpec) else "dense"
    return Layout(kind, dtype, sizes, getattr(spec, "name", None))


def _from_user(
    model: Model, inputs: Data, declared: list[models.Input] | None, read: Callable[[Data], Array]
) -> Data:
    are_specs = list(map(_is_spec, nest.leaves(inputs)))
    if any(are_specs) and not all(are_specs):
        raise ConfigurationError("inputs= mixes TensorSpecs and data. Give all of one kind.")
    if any(are_specs):
        layouts = nest.map_leaves(_from_spec, inputs)
    else:
        layouts = layouts_of(BatchReader(model, read).read(inputs, None, None, {})[0])
    if not declared:
        return layouts
    names = models.input_keys(model) or [one.name for one in declared]
    parts = list(nest.leaves(layouts))
    by_name = layouts if isinstance(layouts, Mapping) else {one.name: one for one in parts}
    if set(by_name) == set(names):
        parts = [by_name[name] for name in names]
    elif len(parts) != len(names) or (
        len(names) > 1 and (isinstance(layouts, Mapping) or not models.has_one_input_order(model))
    ):
        raise ConfigurationError(
            f"inputs= does not match the model's inputs, {names}. Give a dict with those keys."
        )
    named = [dataclasses.replace(one, name=one.name or name) for one, name in zip(parts, names)]
    return _as_the_model_takes(model, named)


def example_of(layout: Layout) -> Array:
    """A small value with this layout."""
    shape = [1 if size is None else size for size in layout.shape]
    fill = b"" if layout.dtype == object else 0
    if layout.kind == "sparse":
        return values.sparse_value([[0] * len(shape)], np.full(1, fill, layout.dtype), shape)
    if layout.kind == "dense":
        return np.full(shape, fill, layout.dtype)
    value = np.full([1, *shape[layout.ragged_rank + 1 :]], fill, layout.dtype)
    for _ in range(layout.ragged_rank):
        value = tf.compat.v1.ragged.RaggedTensorValue(value, np.array([0, 1], np.int64))
    return value


def traced_shape(layout: Layout) -> tuple[int | None, ...]:
    """A trace knows a ragged input by the shape of its flat values."""
    if layout.kind == "ragged":
        return (None, *layout.shape[layout.ragged_rank + 1 :])
    return layout.shape


def _by_path(value: Data, path: tuple[object, ...] = ()) -> list[tuple[tuple[object, ...], Data]]:
    if dataclasses.is_dataclass(value) and not isinstance(value, Layout):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    elif hasattr(value, "_fields"):
        value = value._asdict()
    if not isinstance(value, (Mapping, tuple, list)):
        return [] if value is None else [(path, value)]
    items = value.items() if isinstance(value, Mapping) else enumerate(value)
    return [pair for key, item in items for pair in _by_path(item, (*path, key))]


def _name(path: Sequence[object], stem: str) -> str:
    return "_".join(map(str, path if isinstance(path[0], str) else (stem, *path)))


def _part_names(name: str, kind: str, ragged_rank: int) -> list[str]:
    """A signature holds dense tensors only, so any other kind is split into its parts."""
    if kind == "sparse":
        return [f"{name}_values", f"{name}_indices", f"{name}_dense_shape"]
    if kind == "ragged":
        levels = ["", *(f"_{level}" for level in range(1, ragged_rank))]
        return [f"{name}_values", *(f"{name}_row_splits{level}" for level in levels)]
    return [name]


def _checked(names: list[str], what: str) -> list[str]:
    if len(set(names)) < len(names):
        raise ConfigurationError(f"The {what} would be named {names}. Give each a name of its own.")
    return names


def input_names(layouts: Data) -> list[str]:
    names = []
    for path, layout in _by_path(layouts):
        name = layout.name or (_name(path, "input") if path else "inputs")
        names += _part_names(name, layout.kind, layout.ragged_rank)
    return _checked(names, "inputs")


def named_outputs(model: Model, result: Data) -> dict[str, Tensor]:
    pairs = _by_path(result)
    names = [_name(path or (0,), "output") for path, _ in pairs]
    declared = models.output_names(model) or []
    has_keys = any(isinstance(key, str) for path, _ in pairs for key in path)
    if not has_keys and len(declared) == len(set(declared)) == len(pairs):
        names = declared
    keys, tensors = [], []
    for name, (_, value) in zip(names, pairs):
        if isinstance(value, tf.SparseTensor):
            keys += _part_names(name, "sparse", 0)
            tensors += [value.values, value.indices, value.dense_shape]
        elif isinstance(value, tf.RaggedTensor):
            keys += _part_names(name, "ragged", value.ragged_rank)
            tensors += [value.flat_values, *value.nested_row_splits]
        else:
            keys.append(name)
            tensors.append(tf.constant(value) if isinstance(value, (bool, str, bytes)) else value)
    if not tensors:
        raise UnsupportedError("The model returns no tensor, so there is nothing to export.")
    return dict(zip(_checked(keys, "outputs"), tensors))
