"""Reads a large variable a few rows at a time, so that it is never in memory twice."""

from __future__ import annotations

from typing import Any, Iterator

from tfbridge._adapters.variables import name_of
from tfbridge._environment import tf
from tfbridge._executors import eager_values
from tfbridge._executors.base import Executor
from tfbridge._executors.hooks import BUILD_LOCK

ELEMENTS_AT_ONCE = 4 << 20


def is_read_in_pieces(executor: Executor, variable: Any) -> bool:
    is_large = (variable.shape.num_elements() or 0) > ELEMENTS_AT_ONCE
    if not is_large or variable.dtype.base_dtype == tf.string or executor.replicas is not None:
        return False
    graph = eager_values.graph_of(variable)
    return graph is None or not graph.finalized


def pieces(executor: Executor, variable: Any) -> Iterator[Any]:
    rows = variable.shape.as_list()[0]
    count = max(1, ELEMENTS_AT_ONCE * rows // variable.shape.num_elements())
    graph = eager_values.graph_of(variable)
    if graph is not None and not hasattr(variable, "_tfbridge_rows"):
        with BUILD_LOCK, graph.as_default(), tf.control_dependencies(None):
            fed = tf.compat.v1.placeholder(tf.int64, [2])
            variable._tfbridge_rows = _rows(variable, fed[0], fed[1]), fed
    for start in range(0, rows, count):
        limits = [start, min(start + count, rows)]
        if graph is None:
            with eager_values.eagerly():
                piece = _rows(variable, *limits).numpy()
        else:
            tensor, fed = variable._tfbridge_rows
            piece = executor.run(tensor, {fed: limits})
        yield piece


def _rows(variable: Any, start: Any, stop: Any) -> Any:
    # Once rows of a variable have been gathered, TensorFlow copies it at every plain read. So a
    # table must be gathered from, and any other variable must not.
    if "embedding" in name_of(variable).lower():
        return tf.gather(variable, tf.range(start, stop))
    return variable[start:stop]
