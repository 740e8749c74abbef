"""Iterates a `tf.data.Dataset` as host values, whether it is eager or belongs to a graph."""

from __future__ import annotations

from typing import Any, Iterator

from tfbridge._executors import eager_values
from tfbridge._tf.environment import tf
from tfbridge._tf.patches import BUILD_LOCK
from tfbridge._tracing.executor import Executor


def is_dataset(value: Any) -> bool:
    return isinstance(value, tf.compat.v2.data.Dataset)


def iterate(executor: Executor, dataset: Any) -> Iterator[Any]:
    graph = eager_values.graph_of(dataset._variant_tensor)
    if graph is None:
        with eager_values.eagerly():
            elements = iter(dataset)
        for element in elements:
            yield eager_values.read(executor.mode, element, None)
        return
    # An iterator for each pass that is under way, and none for each new epoch.
    idle = vars(dataset).setdefault("_tfbridge_iterators", [])
    if not idle:
        with BUILD_LOCK, graph.as_default():
            iterator = tf.compat.v1.data.make_initializable_iterator(dataset)
            idle.append((iterator.initializer, iterator.get_next()))
    start, element = pair = idle.pop()
    try:
        executor.run(start)
        while True:
            try:
                batch = executor.run(element)
            except tf.errors.OutOfRangeError:
                return
            yield batch
    finally:
        idle.append(pair)
