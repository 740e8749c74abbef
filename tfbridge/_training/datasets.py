"""Iterates a `tf.data.Dataset` as host values, whether it is eager or belongs to a graph."""

from __future__ import annotations

from typing import Any, Iterator

from tfbridge._base.types import Data, Graph, Operation, Tensor
from tfbridge._executors import eager_values
from tfbridge._graph.walk import ops_needed
from tfbridge._tf import capabilities, patches
from tfbridge._tf.environment import tf
from tfbridge._tf.patches import BUILD_LOCK, Patch
from tfbridge._tracing.executor import Executor

Dataset = Any
INFINITE = -1

_KEPT = Patch(
    "A graph's dataset gains its iterators and its length as attributes",
    patches.OBJECT,
    "So that an epoch adds no op",
)
# In each of these ops, the two seeds are the third and the fourth input.
_SHUFFLES = ("ShuffleDataset", "ShuffleDatasetV3", "ShuffleAndRepeatDataset")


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


def _shuffles_in(dataset: Dataset) -> Iterator[Dataset]:
    if "_seed2" in vars(dataset) and "_buffer_size" in vars(dataset):
        yield dataset
    inner = vars(dataset).get("_dataset")  # The 1.x class wraps another.
    for source in [inner] if is_dataset(inner) else dataset._inputs():
        yield from _shuffles_in(source)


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
    if graph is None:
        with eager_values.eagerly():
            elements = iter(dataset)
        for element in elements:
            yield eager_values.read(executor.mode, element, None)
        return
    # An iterator for each pass that is under way, and none for each new epoch.
    if "_tfbridge_iterators" not in vars(dataset):
        _KEPT.mark(dataset, "_tfbridge_iterators", [])
    idle = vars(dataset)["_tfbridge_iterators"]
    if not idle:
        with BUILD_LOCK, graph.as_default():
            iterator = tf.compat.v1.data.make_initializable_iterator(dataset)
            start, element = iterator.initializer, iterator.get_next()
        idle.append((start, element, _seeds_to_vary(executor, start)))
    start, element, seeds = taken = idle.pop()
    try:
        executor.run(start, {tensor: seed + (order << 32) for tensor, seed in seeds})
        while True:
            try:
                batch = executor.run(element)
            except tf.errors.OutOfRangeError:
                return
            yield batch
    finally:
        idle.append(taken)
