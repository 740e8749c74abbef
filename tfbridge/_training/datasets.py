"""Iterates a `tf.data.Dataset` as host values, whether it is eager or belongs to a graph."""

from __future__ import annotations

from typing import Iterator

import numpy as np

from tfbridge._base import nest
from tfbridge._base.types import Data, Graph, Operation, Tensor
from tfbridge._base.user_code import is_user_defined
from tfbridge._executors import dataset_reads, eager_values
from tfbridge._executors.dataset_reads import Dataset
from tfbridge._graph.walk import ops_needed
from tfbridge._tf import capabilities, patches
from tfbridge._tf.environment import tf
from tfbridge._tf.patches import BUILD_LOCK, Patch
from tfbridge._tracing.executor import Executor

INFINITE = -1

_KEPT = Patch(
    "A graph's dataset gains its iterators and its length as attributes",
    patches.OBJECT,
    "So that an epoch adds no op",
)
# In each of these ops, the two seeds are the third and the fourth input.
_SHUFFLES = ("ShuffleDataset", "ShuffleDatasetV3", "ShuffleAndRepeatDataset")
_REARRANGING = {
    f"{stage}Dataset"
    for stage in (
        *("Tensor", "TensorSlice", "Range", "Batch", "Shuffle", "Repeat", "Take", "Skip", "Zip"),
        *("Concatenate", "Prefetch", "Options"),
    )
}
_BATCHES_IN_A_BURST = 32
_BYTES_IN_A_BURST = 1 << 18


def is_dataset(value: object) -> bool:
    return isinstance(value, tf.compat.v2.data.Dataset)


def _graph_of(dataset: Dataset) -> Graph:
    return eager_values.graph_of(dataset._variant_tensor)


def cardinality(executor: Executor, dataset: Dataset) -> int:
    """How many elements it has; `INFINITE`; or another negative number if that is not known."""
    graph = _graph_of(dataset)
    if graph is None:
        with eager_values.eagerly():
            return int(tf.data.experimental.cardinality(dataset))
    if "_tfbridge_length" not in vars(dataset):
        with BUILD_LOCK, graph.as_default():
            _KEPT.mark(dataset, "_tfbridge_length", tf.data.experimental.cardinality(dataset))
    return int(executor.run(vars(dataset)["_tfbridge_length"]))


def _stages_of(dataset: Dataset) -> Iterator[Dataset]:
    inner = vars(dataset).get("_dataset")  # The 1.x class wraps another.
    if is_dataset(inner):
        yield from _stages_of(inner)
        return
    yield dataset
    for source in dataset._inputs():
        yield from _stages_of(source)


def _shuffles_in(dataset: Dataset) -> list[Dataset]:
    return [each for each in _stages_of(dataset) if {"_seed2", "_buffer_size"} <= set(vars(each))]


def _can_read_ahead(dataset: Dataset) -> bool:
    """Whether it only rearranges arrays, so that nothing can tell when a batch was read."""
    kinds = [type(stage) for stage in _stages_of(dataset)]
    names = {kind.__name__.lstrip("_") for kind in kinds}
    # Reading into another repetition or part would change the order of the passes that come later.
    may_reshuffle = "ShuffleDataset" in names and names & {"RepeatDataset", "ConcatenateDataset"}
    return names <= _REARRANGING and not may_reshuffle and not any(map(is_user_defined, kinds))


def _is_seeded(executor: Executor, shuffle: Dataset) -> bool:
    return any(executor.run([shuffle._seed, shuffle._seed2]))


def has_unseeded_shuffle(executor: Executor, dataset: Dataset) -> bool:
    return not all(_is_seeded(executor, shuffle) for shuffle in _shuffles_in(dataset))


def repeats_its_order(executor: Executor, dataset: Dataset) -> bool:
    """Whether it should have a new order in each epoch, and this TensorFlow gives it none."""
    if _graph_of(dataset) is not None or capabilities.eager_datasets_reshuffle():
        return False
    shuffles = [each for each in _shuffles_in(dataset) if each._reshuffle_each_iteration]
    return any(_is_seeded(executor, shuffle) for shuffle in shuffles)


def _seeds_to_vary(executor: Executor, initializer: Operation) -> list[tuple[Tensor, int]]:
    """Each new start of a graph's iterator gives a seeded shuffle its first order again."""
    seeds = []
    for op in ops_needed([initializer]):
        if op.type in _SHUFFLES and op.get_attr("reshuffle_each_iteration"):
            first, second = executor.run(list(op.inputs)[2:4])
            if (first or second) and op.graph.is_feedable(op.inputs[3]):
                seeds.append((op.inputs[3], int(second)))
    return seeds


def iterate(executor: Executor, dataset: Dataset, order: int) -> Iterator[Data]:
    """In a graph, `order` picks the order of a seeded shuffle. An eager dataset counts its own."""
    graph = _graph_of(dataset)
    read_all = _in_bursts if _can_read_ahead(dataset) else _one_by_one
    if graph is None:
        yield from read_all(dataset_reads.eager_reader(dataset, executor.mode))
        return
    # An iterator for each pass that is under way, and none for each new epoch.
    if "_tfbridge_iterators" not in vars(dataset):
        _KEPT.mark(dataset, "_tfbridge_iterators", [])
    idle = vars(dataset)["_tfbridge_iterators"]
    if not idle:
        with BUILD_LOCK, graph.as_default():
            iterator = dataset_reads.GraphIterator(dataset)
        idle.append((iterator, _seeds_to_vary(executor, iterator.start)))
    iterator, seeds = taken = idle.pop()
    try:
        executor.run(iterator.start, {tensor: seed + (order << 32) for tensor, seed in seeds})
        yield from read_all(iterator.reader(executor))
    finally:
        idle.append(taken)


def _one_by_one(read: dataset_reads.Reader) -> Iterator[Data]:
    while True:
        try:
            batch = read()
        except tf.errors.OutOfRangeError:
            return
        yield batch


def _in_bursts(read: dataset_reads.Reader) -> Iterator[Data]:
    """Small batches cost less when several are read in a row than when a step comes between."""
    burst: list[Data] = []
    size = 0
    try:
        for batch in _one_by_one(read):
            burst.append(batch)
            size += sum(map(_bytes_in, nest.leaves(batch)))
            if len(burst) >= _BATCHES_IN_A_BURST or size >= _BYTES_IN_A_BURST:
                yield from burst
                burst, size = [], 0
    except tf.errors.OpError:  # It is raised in its turn.
        yield from burst
        raise
    yield from burst


def _bytes_in(leaf: Data) -> int:
    """Text, and sparse and ragged values, count as too large to read ahead."""
    is_plain = isinstance(leaf, (np.ndarray, np.number, np.bool_)) and not leaf.dtype.hasobject
    return leaf.nbytes if is_plain else _BYTES_IN_A_BURST
