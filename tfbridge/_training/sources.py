"""Data as people have it, as passes of batches that can be entered in the middle."""

from __future__ import annotations

import itertools
import numbers
import operator
import time
from typing import Any, Iterator, Mapping

import numpy as np

from tfbridge._base import nest
from tfbridge._base.random_state import keeping_random_state
from tfbridge._base.types import Array, Data
from tfbridge._data import values
from tfbridge._executors.dataset_reads import Dataset
from tfbridge._tf.environment import tf
from tfbridge._tracing.executor import Executor
from tfbridge._training import datasets
from tfbridge.errors import BatchError, ConfigurationError, TfBridgeWarning


def check_count(name: str, value: Any, least: int = 1, optional: bool = False) -> None:
    is_whole = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if not (is_whole and value >= least) and not (optional and value is None):
        raise ConfigurationError(f"{name} must be a whole number from {least}; got {value!r}.")


class Source:
    """Any iterable, or a function that gives one for each pass."""

    # Whether it can start at any batch without reading those before it.
    is_indexed = False
    is_infinite = False

    def __init__(self, data: Data, length: int | None = None) -> None:
        self._data, self._length = data, length
        # An iterator has only one pass, which each reader takes up where the last one left it.
        self.is_iterator = hasattr(data, "__next__")
        # What a position depends on, as JSON.
        self.layout: dict[str, Any] = {"batches": length}
        self._peeked: Iterator[Data] | None = None

    @property
    def length(self) -> int | None:
        return self._length

    def is_same_as(self, other: Source) -> bool:
        return self._data is other._data and self.layout == other.layout

    def _start(self, order: int) -> Iterator[Data]:
        return iter(self._data() if callable(self._data) else self._data)

    def open(self, order: int, start: int) -> Iterator[Data]:
        """One pass from the batch `start` on. `order` tells the passes of a shuffle apart."""
        batches, self._peeked = self._peeked or self._start(order), None
        return itertools.islice(batches, start, None)

    def peek(self, order: int) -> list[Data]:
        """The first batch, if there is one. The next pass still begins with it."""
        batches = self.open(order, 0)
        first = list(itertools.islice(batches, 1))
        self._peeked = itertools.chain(first, batches)
        return first

    def end_pass(self) -> None:
        """A pass has been read to its end."""

    def finish(self, batches: Iterator[Data], deadline: float) -> None:
        """Leave the data as it is after a pass, as far as there is time to read it."""
        if callable(self._data):  # It may draw its order from a generator of its own.
            for _ in batches:
                if time.monotonic() > deadline:
                    break

    def pass_over(self, passes: int, inherited_batches: int, deadline: float) -> None:
        """A call made these passes in an earlier run, and took up the first of them part way."""
        for number in range(passes):
            batches = self.open(0, 0)
            if number == 0 and inherited_batches:
                with keeping_random_state():  # The generators have had those batches' draws.
                    self.finish(itertools.islice(batches, inherited_batches), deadline)
            self.finish(batches, deadline)
            self.end_pass()

    def why_not_repeatable(self) -> str | None:
        """Why another run would get other batches, where that can be told beforehand."""
        return None


class _Dataset(Source):
    def __init__(self, executor: Executor, dataset: Dataset) -> None:
        super().__init__(dataset)
        self._executor = executor
        count = datasets.cardinality(executor, dataset)
        self._length, self.is_infinite = count if count > 0 else None, count == datasets.INFINITE

    def _start(self, order: int) -> Iterator[Data]:
        if order and datasets.repeats_its_order(self._executor, self._data):
            message = (
                "With eager execution on, this TensorFlow gives a seeded Dataset.shuffle the same "
                "order in every epoch. Shuffle and then repeat(), and give steps_per_epoch=."
            )
            self._executor.warn_once(message, message, TfBridgeWarning)
        return datasets.iterate(self._executor, self._data, order)

    def peek(self, order: int) -> list[Data]:
        first = super().peek(order)
        if self._executor.session is not None:  # There each pass is told its own order.
            self._peeked = None
        return first

    def finish(self, batches: Iterator[Data], deadline: float) -> None:
        next(batches, None)  # Its shuffle depends on how often it has been started.

    def why_not_repeatable(self) -> str | None:
        if datasets.has_unseeded_shuffle(self._executor, self._data):
            return "its Dataset.shuffle has no seed; give one"
        return None


class _Sequence(Source):
    is_indexed = True

    def __init__(self, sequence: Any) -> None:
        super().__init__(sequence, len(sequence))
        self.is_iterator = False

    @property
    def length(self) -> int:
        return len(self._data)

    def open(self, order: int, start: int) -> Iterator[Data]:
        return map(self._data.__getitem__, range(start, len(self._data)))

    def peek(self, order: int) -> list[Data]:
        with keeping_random_state():  # The pass reads this batch again.
            return super().peek(order)

    def end_pass(self) -> None:
        self._data.on_epoch_end()

    def finish(self, batches: Iterator[Data], deadline: float) -> None:
        for _ in batches:  # Reading a batch may draw random numbers.
            if time.monotonic() > deadline:
                break


class _Arrays(Source):
    is_indexed = True

    def __init__(self, executor: Executor, data: Data, size: int, seed: int | None) -> None:
        self._given = list(nest.leaves(data, _is_one_array))
        self._arrays = [None if v is None else _indexable(executor, v) for v in self._given]
        lengths = [array.shape[0] for array in self._arrays if array is not None]
        if len(set(lengths)) != 1:
            raise BatchError(f"The arrays have {lengths} rows. Give each one row for each sample.")
        self._rows, self._size, self._seed = lengths[0], size, seed
        self._is_flat = type(data) is tuple and all(map(operator.is_, data, self._given))
        super().__init__(data, -(-self._rows // size))
        self.layout.update(rows=self._rows, batch_size=int(size), seed=seed)

    def is_same_as(self, other: Source) -> bool:
        is_alike = isinstance(other, _Arrays) and self.layout == other.layout
        return is_alike and list(map(id, self._given)) == list(map(id, vars(other)["_given"]))

    def open(self, order: int, start: int) -> Iterator[Data]:
        shuffled = None
        if self._seed is not None:  # NumPy guarantees this generator's output in every version.
            shuffled = np.random.RandomState([self._seed, order]).permutation(self._rows)
        indexers = [getattr(array, "iloc", array) for array in self._arrays]
        for first in range(start * self._size, self._rows, self._size):
            span = slice(first, first + self._size)
            rows = span if shuffled is None else shuffled[span]
            parts = [None if indexer is None else indexer[rows] for indexer in indexers]
            yield tuple(parts) if self._is_flat else _nested_like(self._data, parts)


def _is_one_array(value: Data) -> bool:
    """A list is the rows of one array, unless each of its items is a whole array."""
    return isinstance(value, list) and not (
        value and all(getattr(item, "ndim", 0) > 1 for item in value)
    )


def _nested_like(data: Data, parts: list[Array]) -> Data:
    return nest.with_leaves(data, parts, _is_one_array)


def _indexable(executor: Executor, value: Data) -> Array:
    if hasattr(value, "tocsr"):
        return value.tocsr()
    array = value if hasattr(value, "iloc") else values.to_host(value, "The data", executor.run)
    if values.is_ragged(array) or values.is_sparse(array) or not array.shape:
        raise BatchError(
            "batch_size= cuts arrays, frames and SciPy matrices. Batch anything else yourself, as "
            "with a tf.data.Dataset."
        )
    return array


def _is_sequence(data: Data) -> bool:
    return hasattr(data, "on_epoch_end") and hasattr(data, "__getitem__")


def is_stream(data: Data) -> bool:
    """Whether it is a dataset, a `Sequence`, a generator or a function, and so has its batches."""
    is_made = callable(data) or hasattr(data, "__next__")
    return is_made or _is_sequence(data) or datasets.is_dataset(data)


def is_uncut(data: Data) -> bool:
    """Whether it is whole arrays, which need a batch size."""
    if is_stream(data):
        return False
    is_group = isinstance(data, tuple) and _is_whole_data(data)
    return is_group or isinstance(data, Mapping) or hasattr(data, "shape")


def make_source(
    executor: Executor, data: Data, batch_size: int | None, shuffle: bool = False, seed: int = 0
) -> Source:
    check_count("batch_size", batch_size, optional=True)
    check_count("seed", seed, least=0)
    if (shuffle and batch_size is None) or (is_stream(data) and batch_size is not None):
        raise ConfigurationError(
            "batch_size= and shuffle= are for arrays, as in train((x, y), batch_size=32). Other "
            "data comes in batches already, and in its own order."
        )
    if batch_size is not None:
        arrays = tuple(data) if isinstance(data, list) and _is_whole_data(data) else data
        return _Arrays(executor, arrays, batch_size, int(seed) if shuffle else None)
    if _is_sequence(data):
        return _Sequence(data)
    if datasets.is_dataset(data):
        return _Dataset(executor, data)
    if callable(data):
        return Source(data)
    if is_uncut(data):
        raise ConfigurationError(
            "Arrays need a batch size, as in train((x, y), batch_size=32). For batches that are "
            "cut already, give a list."
        )
    if not hasattr(data, "__iter__") or isinstance(data, (str, bytes)):
        raise ConfigurationError(
            f"A {type(data).__name__} gives no batches. Give arrays, a list of batches, a "
            "generator, a keras.utils.Sequence or a tf.data.Dataset."
        )
    return Source(data, len(data) if hasattr(data, "__len__") else None)


def _is_whole_data(items: Data) -> bool:
    return any(hasattr(item, "shape") for item in items)


def rows_in(args: Data) -> int | None:
    """How many samples a step's arguments hold; None if there is no array among them."""
    for value in nest.leaves(args, lambda v: values.is_sparse(v) or values.is_plain_list(v)):
        if values.is_sparse(value) or values.is_ragged(value):
            return int(values.shape_of(value)[0])
        if isinstance(value, tf.RaggedTensor):
            return int(value.nrows())
        if len(getattr(value, "shape", ())):
            return tf.compat.dimension_value(value.shape[0])
        if isinstance(value, list):
            return len(value)
    return None
