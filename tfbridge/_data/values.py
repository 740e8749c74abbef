"""Data as people have it, brought to a NumPy array or a sparse or ragged value."""

from __future__ import annotations

import sys
from typing import Any, Callable

import numpy as np

from tfbridge._base.types import Array, Data, DType
from tfbridge._tf.environment import tf
from tfbridge.errors import BatchError

_PLAIN = (int, float, complex, str, bytes, np.generic)
# Above this many elements BLAS starts threads, which then take the cores from TensorFlow.
_MOST_FOR_BLAS = 8192
_LARGEST_SQUARE = float(np.finfo(np.float32).max) ** 2


def is_sparse(value: object) -> bool:
    return isinstance(value, tf.compat.v1.SparseTensorValue)


def is_ragged(value: object) -> bool:
    return isinstance(value, tf.compat.v1.ragged.RaggedTensorValue)


def is_frame(value: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, pandas.DataFrame)


def is_plain_list(value: object) -> bool:
    """A list that holds only numbers or strings, at any depth."""
    return isinstance(value, list) and _holds_plain_values(value)


def _holds_plain_values(items: Data) -> bool:
    return all(
        isinstance(item, _PLAIN) or (isinstance(item, (list, tuple)) and _holds_plain_values(item))
        for item in items
    )


def _is_scipy_sparse(value: object) -> bool:
    scipy = sys.modules.get("scipy.sparse")
    return scipy is not None and bool(scipy.issparse(value))


def is_data(value: object) -> bool:
    """Whether `to_host` understands it without being told that it is a batch."""
    return (
        isinstance(value, (tf.Tensor, tf.SparseTensor, tf.RaggedTensor, range))
        or is_sparse(value)
        or is_ragged(value)
        or _is_scipy_sparse(value)
        or (hasattr(type(value), "__array__") and not isinstance(value, tf.Module))
    )


def to_host(value: Data, name: str, read: Callable[[Any], Any]) -> Array:
    """`value` as an array, `SparseTensorValue` or `RaggedTensorValue`. `read` evaluates tensors."""
    if isinstance(value, np.ndarray):
        return _array(value, name)
    if isinstance(value, (tf.Tensor, tf.Variable, tf.SparseTensor, tf.RaggedTensor)):
        return to_host(read(value), name, read)
    if is_sparse(value):
        return sparse_value(value.indices, _array(value.values, name), value.dense_shape)
    if is_ragged(value):
        inner = to_host(value.values, name, read)
        return tf.compat.v1.ragged.RaggedTensorValue(inner, value.row_splits)
    if _is_scipy_sparse(value):
        entries = value.tocsr(copy=True)
        entries.sum_duplicates()  # It also sorts them, as TensorFlow's kernels expect.
        entries = entries.tocoo()
        indices = np.stack([entries.row, entries.col][-len(entries.shape) :], axis=1)
        return sparse_value(indices, _array(entries.data, name), entries.shape)
    if isinstance(value, (list, tuple)):
        return _from_rows(value, name, read)
    return _array(value, name)


def sparse_value(indices: Array, values: Array, shape: Data) -> Array:
    indices = np.asarray(indices, np.int64).reshape(-1, len(shape))
    return tf.compat.v1.SparseTensorValue(indices, values, np.asarray(shape, np.int64))


def _from_rows(rows: Data, name: str, read: Callable[[Any], Any]) -> Array:
    if all(isinstance(row, _PLAIN) for row in rows):
        if len({isinstance(row, (str, bytes)) for row in rows}) > 1:
            raise BatchError(f"{name} mixes text and numbers. Give them as separate inputs.")
        return _array(rows, name)
    if not any(isinstance(row, _PLAIN) or row is None for row in rows):
        parts = [to_host(row, name, read) for row in rows]
        even = all(isinstance(part, np.ndarray) and part.shape == parts[0].shape for part in parts)
        if even and len({part.dtype == object for part in parts}) == 1:
            return np.stack(parts)
        if not any(is_sparse(part) or shape_of(part) == () for part in parts):
            splits = np.cumsum([0, *(shape_of(part)[0] for part in parts)], dtype=np.int64)
            items = [item for part in parts for item in _rows_of(part)]
            return tf.compat.v1.ragged.RaggedTensorValue(_from_rows(items, name, read), splits)
    raise BatchError(
        f"{name} is not an array: it holds None, or its rows are nested to different depths. "
        "Fill the gaps, and give every row the same depth."
    )


def _rows_of(value: Data) -> list[Any]:
    return list(value.to_list() if is_ragged(value) else value)


def _array(value: Data, name: str) -> Array:
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        raise BatchError(f"{name} has masked entries. Fill them first, with `.filled(...)`.")
    array = np.asarray(value)
    kind = array.dtype.kind
    if kind in "US":
        return array.astype(object)
    if kind == "O":
        return _from_objects(array, name)
    if kind in "biufc" or array.dtype.name == "bfloat16":
        if array.dtype.itemsize > (16 if kind == "c" else 8):
            return array.astype(np.complex128 if kind == "c" else np.float64)
        return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))
    raise BatchError(f"{name} has dtype {array.dtype}, which TensorFlow lacks. Make it numeric.")


def _from_objects(array: Array, name: str) -> Array:
    items = array.ravel().tolist()
    if all(isinstance(item, (str, bytes)) for item in items):
        return array
    for item in items:
        if not isinstance(item, (*_PLAIN, list, tuple, np.ndarray)):
            raise BatchError(
                f"{name} holds {item!r}, which is neither a number nor text. Fill or drop missing "
                "values, and give a batch as an array, list, tensor or frame."
            )
    rows = _from_rows(items, name, read=np.asarray)
    if is_ragged(rows):
        if array.ndim != 1:
            raise BatchError(f"{name} has rows of different lengths. Give that column alone.")
        return rows
    return rows.reshape(array.shape + rows.shape[1:])


def entries_of(value: Data) -> Array:
    """The dense array or tensor of the values that are stored."""
    if is_ragged(value):
        return value.flat_values
    return value.values if is_sparse(value) else value


def with_entries(value: Data, entries: Array) -> Array:
    if is_ragged(value):
        inner = with_entries(value.values, entries)
        return tf.compat.v1.ragged.RaggedTensorValue(inner, value.row_splits)
    return value._replace(values=entries) if is_sparse(value) else entries


def shape_of(value: Data) -> tuple[Any, ...]:
    """The full shape, with None for a ragged axis."""
    if is_ragged(value):
        return (len(value.row_splits) - 1, None, *shape_of(value.values)[1:])
    return tuple(map(int, value.dense_shape if is_sparse(value) else value.shape))


def to_dense(value: Data) -> Array:
    dense = np.full(
        value.dense_shape, b"" if value.values.dtype == object else 0, value.values.dtype
    )
    dense[tuple(value.indices.T)] = value.values
    return dense


def cast(array: Array, dtype: DType, name: str) -> Array:
    """`array` as `dtype`, unless that loses more than a float's rounding."""
    dtype = np.dtype(dtype)
    if array.dtype == dtype:
        return array
    if "O" in (array.dtype.kind, dtype.kind) or (array.dtype.kind == "c" and dtype.kind != "c"):
        given, wanted = ("text" if d.kind == "O" else d.name for d in (array.dtype, dtype))
        raise BatchError(f"{name} is {given}, but {wanted} is needed. Convert it first.")
    with np.errstate(all="ignore"):
        result = array.astype(dtype)
        if dtype.kind in "biu":
            lost = result != array
        elif np.isfinite(result).all():
            return result
        else:
            lost = np.isfinite(array) & ~np.isfinite(result)
    if lost.any():
        raise BatchError(
            f"{name} holds {array[lost].flat[0]}, which {dtype.name} cannot represent. Round or "
            "scale the data yourself, or change the dtype that is asked for."
        )
    return result


def fits_float32(array: Array) -> bool:
    """A quick proof that no number in it overflows a float32. False proves nothing."""
    return array.size <= _MOST_FOR_BLAS and float(np.vdot(array, array)) < _LARGEST_SQUARE


def narrowed(value: Data) -> Array:
    """A list's numbers in the dtypes that TensorFlow gives Python's."""
    entries = entries_of(value)
    if entries.dtype == np.float64:
        entries = entries.astype(np.float32)
    elif entries.dtype == np.int64 and (entries.astype(np.int32) == entries).all():
        entries = entries.astype(np.int32)
    return with_entries(value, entries)
