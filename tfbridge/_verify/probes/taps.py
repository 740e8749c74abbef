"""A tap hands tensors to Python while a graph runs, and goes on with what Python gives back."""

from __future__ import annotations

import functools
from typing import Any, Callable, Sequence

import numpy as np

from tfbridge._base.types import Array, Graph, Proto, Tensor
from tfbridge._run.lifetimes import RECORDING
from tfbridge._tf import private
from tfbridge._tf.environment import tf
from tfbridge._tf.patches import Patch
from tfbridge._tracing.executor import active_scope

_NAME = "tfbridge_tap"
_EXPORTS = Patch(
    "`Graph._as_graph_def`",
    RECORDING,
    "So that a graph that the script saves has no op that calls back into this process",
)
# It gives an array of the same dtype and shape for each that it gets.
Callback = Callable[[Sequence[Array]], Sequence[Array]]


def tap(callback: Callback, tensors: Sequence[Tensor]) -> list[Tensor]:
    """The results have no gradient."""
    if tf.executing_eagerly():
        arrays = callback([np.asarray(tensor.numpy()) for tensor in tensors])
        return [tf.constant(array, tensor.dtype) for array, tensor in zip(arrays, tensors)]
    dtypes = [tensor.dtype.base_dtype for tensor in tensors]

    def call(*arrays: Array) -> list[Array]:
        return list(callback(list(map(np.asarray, arrays))))

    results = tf.compat.v1.py_func(call, list(tensors), dtypes, name=_NAME)
    for result, tensor in zip(results, tensors):
        result.set_shape(tensor.shape)
    return list(results)


def can_tap() -> bool:
    """False in a function of the script's own, which may be a dataset's or be compiled by XLA."""
    if tf.executing_eagerly() or active_scope() is not None:
        return True
    graph, kinds = tf.compat.v1.get_default_graph(), private.control_flow_graphs
    branches = kinds.CondBranchFuncGraph, kinds.WhileCondFuncGraph, kinds.WhileBodyFuncGraph
    while isinstance(graph, branches):
        graph = graph.outer_graph
    return not graph.building_function


def keep_taps_out_of_saved_graphs() -> None:
    original = tf.Graph._as_graph_def

    @functools.wraps(original)
    def as_graph_def(graph: Graph, *args: Any, **kwargs: Any) -> Any:
        definition, version = original(graph, *args, **kwargs)
        for nodes in (definition.node, *(each.node_def for each in definition.library.function)):
            for node in nodes:
                if node.op == "PyFunc" and node.name.rpartition("/")[2].startswith(_NAME):
                    _make_identity(node)
        return definition, version

    _EXPORTS.set(tf.Graph, "_as_graph_def", as_graph_def)


def _make_identity(node: Proto) -> None:
    node.op = "IdentityN"
    node.attr["T"].CopyFrom(node.attr["Tin"])
    for name in ("Tin", "Tout", "token"):
        del node.attr[name]
