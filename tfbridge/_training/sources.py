"""Data as people have it, as epochs of batches that can be entered in the middle."""

from __future__ import annotations

import itertools
import numbers
from typing import Any, Callable, Iterator, Mapping

import numpy as np

from tfbridge._data import values
from tfbridge._tf.environment import tf
from tfbridge._tracing.executor import Executor
from tfbridge._training import datasets
from tfbridge.errors import BatchError, ConfigurationError


def check_count(name: str, value: Any, least: int = 1, optional: bool = False) -> None:
    is_whole = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if not (is_whole and value >= least) and not (optional and value is None):
        raise ConfigurationError(f"{name} must be a whole number from {least}; got {value!r}.")


class Source:
    """Any iterable, or a function that gives one for each epoch."""

    def __init__(self, open_epoch: Callable[[], Any], length: int | None = None) -> None:
        self._open, self.length = open_epoch, length
        # What a position depends on, as JSON.
        self.layout: dict[str, Any] = {"batches": length}

    def epoch(self, number: int, start: int) -> Iterator[Any]:
        return itertools.islice(self._open(), start, None)

    def end_epoch(self) -> None:
        """An epoch is over."""

    def pass_over_epoch(self) -> None:
        """An epoch was done in an earlier run."""
        self.end_epoch()


class _Dataset(Source):
    def pass_over_epoch(self) -> None:
        next(self._open(), None)  # Its shuffle depends on how often it has been started.


class _Sequence(Source):
    def __init__(self, sequence: Any) -> None:
        super().__init__(list, len(sequence))
        self._sequence = sequence

    def epoch(self, number: int, start: int) -> Iterator[Any]:
        return map(self._sequence.__getitem__, range(start, len(self._sequence)))

    def end_epoch(self) -> None:
        self._sequence.on_epoch_end()


class _Arrays(Source):
    def __init__(self, executor: Executor, data: Any, size: int, seed: int | None) -> None:
        self._data = _map_arrays(lambda value: _indexable(executor, value), data)
        lengths: list[int] = []
        _map_arrays(lambda array: lengths.append(array.shape[0]), self._data)
        if len(set(lengths)) != 1:
            raise BatchError(f"The arrays have {lengths} rows. Give each one row for each sample.")
        self._rows, self._size, self._seed = lengths[0], size, seed
        super().__init__(list, -(-self._rows // size))
        self.layout.update(rows=self._rows, batch_size=int(size), seed=seed)

    def epoch(self, number: int, start: int) -> Iterator[Any]:
        order = None
        if self._seed is not None:  # NumPy guarantees this generator's output in every version.
            order = np.random.RandomState([self._seed, number]).permutation(self._rows)
        for first in range(start * self._size, self._rows, self._size):
            rows = slice(first, first + self._size)
            yield _rows_of(self._data, rows if order is None else order[rows])


def _rows_of(data: Any, rows: Any) -> Any:
    return _map_arrays(lambda array: getattr(array, "iloc", array)[rows], data)


def _map_arrays(function: Callable[[Any], Any], data: Any) -> Any:
    if isinstance(data, Mapping):
        return {key: _map_arrays(function, item) for key, item in data.items()}
    is_group = isinstance(data, list) and all(getattr(item, "ndim", 0) > 1 for item in data)
    if isinstance(data, tuple) or (is_group and data):
        return tuple(_map_arrays(function, item) for item in data)
    return None if data is None else function(data)


def _indexable(executor: Executor, value: Any) -> Any:
    if hasattr(value, "tocsr"):
        return value.tocsr()
    array = value if hasattr(value, "iloc") else values.to_host(value, "The data", executor.run)
    if values.is_ragged(array) or values.is_sparse(array) or not array.shape:
        raise BatchError(
            "batch_size= cuts arrays, frames and SciPy matrices. Batch anything else yourself, as "
            "with a tf.data.Dataset."
        )
    return array


def make_source(
    executor: Executor, data: Any, batch_size: int | None, shuffle: bool = False, seed: int = 0
) -> Source:
    check_count("batch_size", batch_size, optional=True)
    check_count("seed", seed, least=0)
    is_sequence = hasattr(data, "on_epoch_end") and hasattr(data, "__getitem__")
    is_stream = (
        is_sequence or datasets.is_dataset(data) or callable(data) or hasattr(data, "__next__")
    )
    if (shuffle and batch_size is None) or (is_stream and batch_size is not None):
        raise ConfigurationError(
            "batch_size= and shuffle= are for arrays, as in train((x, y), batch_size=32). Other "
            "data comes in batches already, and in its own order."
        )
    if batch_size is not None:
        arrays = tuple(data) if isinstance(data, list) and _is_whole_data(data) else data
        return _Arrays(executor, arrays, batch_size, int(seed) if shuffle else None)
    if is_sequence:
        return _Sequence(data)
    if datasets.is_dataset(data):
        return _Dataset(lambda: datasets.iterate(executor, data))
    if callable(data):
        return Source(data)
    if (
        isinstance(data, Mapping)
        or hasattr(data, "shape")
        or (isinstance(data, tuple) and _is_whole_data(data))
    ):
        raise ConfigurationError(
            "Arrays need a batch size, as in train((x, y), batch_size=32). For batches that are "
            "cut already, give a list."
        )
    if not hasattr(data, "__iter__") or isinstance(data, (str, bytes)):
        raise ConfigurationError(
            f"A {type(data).__name__} gives no batches. Give arrays, a list of batches, a "
            "generator, a keras.utils.Sequence or a tf.data.Dataset."
        )
    return Source(lambda: data, len(data) if hasattr(data, "__len__") else None)


def _is_whole_data(items: Any) -> bool:
    return any(hasattr(item, "shape") for item in items)


def rows_in(args: Any) -> int:
    """How many samples a step's arguments hold."""
    pending = [args]
    while pending:
        value = pending.pop(0)
        if values.is_sparse(value) or values.is_ragged(value):
            return int(values.shape_of(value)[0])
        if isinstance(value, tf.RaggedTensor):
            return int(value.nrows())
        if len(getattr(value, "shape", ())):
            return int(value.shape[0])
        if values.is_plain_list(value):
            return len(value)
        if isinstance(value, (list, tuple, Mapping)):
            pending[:0] = value.values() if isinstance(value, Mapping) else value
    raise BatchError("A batch has no array, so it cannot be weighted by its samples. Give one.")
