"""Moves variables' values in portions: small ones together, a large one a few rows at a time."""

from __future__ import annotations

from typing import Iterator, Sequence

from tfbridge._base.types import Array, Graph, Proto, Tensor, Variable
from tfbridge._executors import eager_values
from tfbridge._graph.graph_copy import definition_of, functions_named_by
from tfbridge._tf.environment import tf
from tfbridge._tf.patches import BUILD_LOCK
from tfbridge._tf.variables import is_reference_variable
from tfbridge._tracing.executor import Executor

ELEMENTS_AT_ONCE = 4 << 20
_ROW_OPS = ("ResourceGather", "ResourceScatter", "ResourceSparseApply")


def batches(sizes: Sequence[int]) -> Iterator[slice]:
    """Runs of variables that are small enough together. A large one is alone in its run."""
    start = total = 0
    for index, size in enumerate(sizes):
        if index > start and total + size > ELEMENTS_AT_ONCE:
            yield slice(start, index)
            start, total = index, 0
        total += size
    if sizes:
        yield slice(start, len(sizes))


def is_read_in_pieces(executor: Executor, variable: Variable) -> bool:
    is_large = (variable.shape.num_elements() or 0) > ELEMENTS_AT_ONCE
    if not is_large or variable.dtype.base_dtype == tf.string or executor.replicas is not None:
        return False
    graph = eager_values.graph_of(variable)
    return graph is None or not graph.finalized


def pieces(executor: Executor, variable: Variable, is_table: bool) -> Iterator[Array]:
    """The variable's rows. `is_table` says that a layer is known to gather from it.

    Once rows of a variable have been gathered, TensorFlow copies it at every plain read. So such
    a variable is best gathered from, and any other must not be.
    """
    rows = variable.shape.as_list()[0]
    count = max(1, ELEMENTS_AT_ONCE * rows // variable.shape.num_elements())
    limits = [(start, min(start + count, rows)) for start in range(0, rows, count)]
    if eager_values.graph_of(variable) is None:
        return _eager_pieces(variable, limits, is_table)
    tensor, fed = _rows_in_graph(variable)
    return (executor.run(tensor, {fed: list(pair)}) for pair in limits)


def _eager_pieces(
    variable: Variable, limits: Sequence[tuple[int, int]], is_table: bool
) -> Iterator[Array]:
    with eager_values.eagerly():
        if not is_table and hasattr(tf.raw_ops, "DisableCopyOnRead"):
            tf.raw_ops.DisableCopyOnRead(resource=variable.handle)  # Until the next gather.
        source = variable if is_table else variable.read_value()
    for start, stop in limits:
        with eager_values.eagerly():
            piece = tf.gather(source, tf.range(start, stop)).numpy()
        yield piece


def _rows_in_graph(variable: Variable) -> tuple[Tensor, Tensor]:
    """A tensor of some rows, and the placeholder for their start and end."""
    gathers = is_gathered_from(variable)
    made = variable.__dict__.setdefault("_tfbridge_rows", {})
    if gathers not in made:
        with BUILD_LOCK, variable.graph.as_default(), tf.control_dependencies(None):
            fed = tf.compat.v1.placeholder(tf.int64, [2])
            start, stop = fed[0], fed[1]
            rows = tf.gather(variable, tf.range(start, stop)) if gathers else variable[start:stop]
        made[gathers] = rows, fed
    return made[gathers]


def is_gathered_from(variable: Variable) -> bool:
    """Whether an op of the variable's graph, or of a function in it, works on single rows."""
    if is_reference_variable(variable):  # Reading one never copies it.
        return False
    handle = variable.handle
    return any(
        _takes_rows(variable.graph, op.node_def, len(op.inputs) - position)
        for op in handle.consumers()
        for position, tensor in enumerate(op.inputs)
        if tensor is handle
    )


def _takes_rows(graph: Graph, node: Proto, from_end: int) -> bool:
    """Inputs are counted from the end, since a branch lacks the first input of its `If`."""
    if node.op.startswith(_ROW_OPS):
        return True
    names = [node.op, *(function.name for function in functions_named_by(node))]
    for name in filter(graph._is_function, names):
        definition = definition_of(graph._get_function(name))
        arguments = definition.signature.input_arg
        for inner in definition.node_def if from_end <= len(arguments) else ():
            inputs = [given for given in inner.input if not given.startswith("^")]
            for position, given in enumerate(inputs):
                is_ours = given == arguments[-from_end].name
                if is_ours and _takes_rows(graph, inner, len(inputs) - position):
                    return True
    return False
