"""Lets a graph that 1.15 saved be imported, although it holds `GatherTree`, which TF2 lacks."""

from __future__ import annotations

import functools
import importlib
from typing import Any

from tfbridge._base.types import Proto
from tfbridge._tf.environment import tf
from tfbridge._tf.patches import Patch
from tfbridge._v1.lifetimes import WITH_V1
from tfbridge._v1.upstream import upstream

_IMPORT = Patch(
    "The function under `import_graph_def`, `import_meta_graph` and the SavedModel loaders",
    WITH_V1,
    "To replace beam search's `GatherTree` op, which TensorFlow 2 lacks, by a function",
)


@functools.lru_cache(maxsize=None)
def _gather_tree_function() -> tuple[str, Proto]:
    """The name of a function that computes the op, and a library that defines it."""
    source = "tfbridge._v1.supplied.contrib.seq2seq.python.ops.beam_search_ops"
    function = tf.function(importlib.import_module(source).gather_tree, autograph=False)
    with tf.Graph().as_default() as graph:
        specs = [tf.TensorSpec([None] * rank, tf.int32) for rank in (3, 3, 1, 0)]
        traced = function.get_concrete_function(*specs)
        traced.add_to_graph(graph)
    return tf.compat.as_str(traced.name), graph.as_graph_def().library


def _without_gather_tree(graph_def: Proto) -> Proto:
    """The graph itself if it has no such op, and otherwise a copy that calls the function."""
    if not any(node.op == "GatherTree" for node in getattr(graph_def, "node", ())):
        return graph_def
    name, library = _gather_tree_function()
    result = type(graph_def)()
    result.CopyFrom(graph_def)
    result.library.MergeFrom(library)
    for node in result.node:
        if node.op == "GatherTree":
            node.op = name
            del node.attr["T"]  # 1.15 has the op for int32 alone.
    return result


def install() -> None:
    """Make the change to TensorFlow 2."""
    importer = upstream("python.framework.importer")
    original = importer._import_graph_def_internal

    @functools.wraps(original)
    def import_graph(graph_def: Proto, *arguments: Any, **named: Any) -> Any:
        return original(_without_gather_tree(graph_def), *arguments, **named)

    _IMPORT.set(importer, "_import_graph_def_internal", import_graph)
