"""Splits a result into tensors, and puts their values back in the same nesting."""

from __future__ import annotations

import collections
import dataclasses
from typing import Any, Callable, Iterable, Iterator, Mapping, Sequence

import numpy as np

from tfbridge._base.types import Array, Data, Tensor
from tfbridge._tf.environment import tf
from tfbridge._tf.variables import is_variable, unwrap
from tfbridge.errors import StepError

Packer = Callable[[Iterator[Any]], Any]


def flatten(result: Data) -> tuple[list[Any], Callable[[Sequence[Any]], Any]]:
    """The tensors in `result`, and a function that makes the host's result from their values."""
    tensors: list[Any] = []
    pack = _split(result, tensors)
    if type(result) is dict and all(isinstance(item, tf.Tensor) for item in result.values()):
        keys = list(result)  # What a step usually returns, and so worth a fast path.
        if keys == ["loss"]:
            return tensors, lambda arrays: {"loss": arrays[0]}
        return tensors, lambda arrays: dict(zip(keys, arrays))
    return tensors, lambda arrays: pack(iter(arrays))


def to_numpy(tensor: Tensor) -> Array:
    array = tensor.numpy()
    # On 1.15 the array can be a view of a buffer that a variable still uses.
    return array.copy() if isinstance(array, np.ndarray) and array.base is not None else array


def _split(value: Data, tensors: list[Tensor]) -> Packer:
    if value is None or isinstance(value, (bool, str, bytes)):
        return lambda arrays: value
    if isinstance(value, tf.Operation):
        return lambda arrays: None
    if isinstance(value, Mapping):
        kind = collections.OrderedDict if isinstance(value, collections.OrderedDict) else dict
        named = [(key, _split(item, tensors)) for key, item in value.items()]
        return lambda arrays: kind((key, pack(arrays)) for key, pack in named)
    if isinstance(value, tf.SparseTensor):
        return _group(
            tf.compat.v1.SparseTensorValue,
            [value.indices, value.values, value.dense_shape],
            tensors,
        )
    if isinstance(value, tf.RaggedTensor):
        return _group(
            tf.compat.v1.ragged.RaggedTensorValue, [value.values, value.row_splits], tensors
        )
    if hasattr(value, "_fields") and not isinstance(value, tf.IndexedSlices):
        return _group(type(value), value, tensors)
    if isinstance(value, (list, tuple)):
        sequence = list if isinstance(value, list) else tuple
        return _group(lambda *items: sequence(items), value, tensors)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        record = type(value)
        fields = {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init}
        return _group(lambda items: record(**items), [fields], tensors)
    if isinstance(value, tf.TensorArray):
        value = value.stack()
    try:
        tensors.append(tf.convert_to_tensor(unwrap(value) if is_variable(value) else value))
    except (TypeError, ValueError) as error:
        raise StepError(
            f"A {type(value).__name__} cannot be turned into NumPy. Give tensors, variables and "
            "numbers, alone or in lists, tuples and dicts."
        ) from error
    return next


def _group(make: Callable[..., Any], items: Iterable[Data], tensors: list[Tensor]) -> Packer:
    packers = [_split(item, tensors) for item in items]
    return lambda arrays: make(*[pack(arrays) for pack in packers])
