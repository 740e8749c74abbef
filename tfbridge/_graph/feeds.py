"""Takes the feeds that a session would refuse or silently change."""

from __future__ import annotations

from typing import Any, Callable, Iterator, Mapping

import numpy as np

from tfbridge._base.types import Array, Data, DType, FeedDict, Fetches, Graph, Tensor
from tfbridge._data import values
from tfbridge._tf.environment import tf
from tfbridge.errors import BatchError


def changed_by_cast(value: object, dtype: DType) -> object:
    """The first number in `value` that this integer or boolean dtype cannot hold; else None."""
    if np.dtype(dtype).kind not in "biu" or getattr(value, "dtype", None) == dtype:
        return None
    try:
        given = np.asarray(value)
    except (TypeError, ValueError, NotImplementedError):  # The session says what is wrong with it.
        return None
    if given.dtype.kind not in "iuf":
        return None
    with np.errstate(all="ignore"):
        changed = given[given.astype(dtype) != given]
    return changed.flat[0] if changed.size else None


def _pairs(key: Fetches, value: Data) -> Iterator[tuple[Any, Any]]:
    """A tuple of placeholders, such as an RNN's state, is fed a tuple of values."""
    if isinstance(key, tuple) and isinstance(value, (list, tuple)) and len(key) == len(value):
        for inner in zip(key, value):
            yield from _pairs(*inner)
    else:
        yield key, value


def _ragged(key: Tensor, rows: Data) -> Array:
    value = values.to_host(rows, f"The feed for {key.flat_values.name}", lambda t: t.numpy())
    try:
        nested = value.to_list() if values.is_ragged(value) else value.tolist()
        return tf.compat.v1.ragged.constant_value(
            nested, ragged_rank=key.ragged_rank, inner_shape=_inner_shape(key)
        )
    except (TypeError, ValueError) as error:
        raise BatchError(
            f"The feed for {key.flat_values.name} does not fit a ragged tensor of shape "
            f"{key.shape}: {error}. Give one list for each row."
        ) from None


def _inner_shape(key: Tensor) -> tuple[int, ...] | None:
    shape = key.flat_values.shape[1:]
    return tuple(shape.as_list()) if shape.is_fully_defined() else None


def checked_feeds(graph: Graph, feed_dict: FeedDict, warn: Callable[[str, str], None]) -> FeedDict:
    """`feed_dict`, with lists and SciPy matrices made into ragged and sparse values."""
    if not isinstance(feed_dict, Mapping):
        return feed_dict
    converted = {}
    for key, value in feed_dict.items():
        if isinstance(key, tf.RaggedTensor) and isinstance(value, (list, tuple, np.ndarray)):
            value = converted[key] = _ragged(key, value)
        elif isinstance(key, tf.SparseTensor) and hasattr(value, "tocoo"):
            value = converted[key] = values.to_host(value, key.values.name, np.asarray)
        for target, given in _pairs(key, value):
            _check_numbers(graph, target, given, warn)
    return {**feed_dict, **converted} if converted else feed_dict


def _check_numbers(
    graph: Graph, target: Tensor, given: Data, warn: Callable[[str, str], None]
) -> None:
    if isinstance(target, tf.RaggedTensor) and values.is_ragged(given):
        target, given = target.flat_values, given.flat_values
    elif isinstance(target, tf.SparseTensor) and isinstance(given, tuple) and len(given) == 3:
        target, given = target.values, given[1]
    try:
        tensor = graph.as_graph_element(target, allow_operation=False)
    except (TypeError, ValueError, KeyError):  # The session says what is wrong with it.
        return
    dtype = tensor.dtype.base_dtype
    changed = changed_by_cast(given, dtype.as_numpy_dtype) if dtype.is_numpy_compatible else None
    if changed is not None:
        warn(
            tensor.name,
            f"{tensor.name} is {dtype.name} and cannot hold the {changed} that it is fed, so the "
            "graph gets another number. Give the placeholder another dtype, or convert the data.",
        )


def fed_tensors(graph: Graph, feed_dict: FeedDict) -> list[Tensor]:
    keys = tf.nest.flatten(list(feed_dict or ()))
    parts = []
    for key in keys:
        if isinstance(key, tf.SparseTensor):
            parts += [key.indices, key.values, key.dense_shape]
        elif isinstance(key, (tf.RaggedTensor, tf.IndexedSlices)):
            parts += tf.nest.flatten(key, expand_composites=True)
        else:
            parts.append(graph.as_graph_element(key, allow_operation=False))
    return parts
