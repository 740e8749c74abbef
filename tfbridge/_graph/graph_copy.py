"""Copies the part of a graph that some results need, with the functions that it calls."""

from __future__ import annotations

import copy
import uuid
from typing import Any, Callable, ContextManager, Iterator, Sequence

from tfbridge._base.types import ConcreteFunction, Element, Fetches, Graph, Operation, Proto, Tensor
from tfbridge._tf import private
from tfbridge._tf.environment import tf
from tfbridge._tf.patches import Patch

# Edits a node in place. It is given the node's path through function calls, and the copy.
Rewrite = Callable[[Any, str, "GraphCopy"], None]


_UNFINALIZED = Patch(
    "A finalized graph accepts new ops",
    "While `loop.run` orders an update, or asks whether a table is filled",
    "These few ops are added once, and not at every step",
)


def fetch_mapper(graph: Graph, fetches: Fetches) -> Any:
    """`Session`'s own reader of fetches, with `unique_fetches` and `build_results`."""
    with graph.as_default():
        return private.FetchMapper.for_fetch(fetches)


def holds_a_resource(op_type: str) -> bool:
    registry = private.op_def_registry
    lookup = getattr(registry, "get", None) or registry.get_registered_ops().get
    definition = lookup(op_type)
    return {"container", "shared_name"} <= {a.name for a in getattr(definition, "attr", ())}


def unfinalized(graph: Graph) -> ContextManager[None]:
    """`finalize` guards against growth at every step. This allows an addition that happens once."""
    return _UNFINALIZED.scoped(graph, "_finalized", False)


def definition_of(function: ConcreteFunction) -> Proto:
    for name in ("function_def", "cached_definition", "definition"):
        if hasattr(function, name):
            return copy.deepcopy(getattr(function, name))
    raise AttributeError(f"{function!r} has no definition.")


def functions_named_by(node: Proto) -> Iterator[Proto]:
    for _, value in sorted(node.attr.items()):
        if value.HasField("func"):
            yield value.func
        elif value.HasField("list"):
            yield from value.list.func


def _mark_int32_references(op: Operation, node: Proto) -> None:
    """A function needs its int32 outputs marked as the host's, and misses those of references."""
    dtypes = [tensor.dtype for tensor in op.outputs]
    if tf.int32._as_ref in dtypes and hasattr(node, "experimental_type"):
        types = private.full_types
        if hasattr(types, "TFT_SHAPE_TENSOR"):
            node.experimental_type.Clear()
            node.experimental_type.type_id = types.TFT_PRODUCT
            for dtype in dtypes:
                output = node.experimental_type.args.add()
                if dtype.base_dtype == tf.int32:
                    output.type_id = types.TFT_SHAPE_TENSOR
                    output.args.add(type_id=types.TFT_INT32)


class GraphCopy:
    """A `GraphDef` of `ops`, in which a placeholder stands for each tensor in `fed`."""

    def __init__(
        self, graph: Graph, ops: Sequence[Operation], fed: Sequence[Tensor], rewrite: Rewrite
    ):
        self._graph, self._rewrite = graph, rewrite
        self.definition = tf.compat.v1.GraphDef(versions=graph.graph_def_versions)
        self._stand_ins = {t.name: self._add_placeholder(t, i) for i, t in enumerate(fed)}
        self._fed, kept = fed, set(ops)
        for op in ops:
            node = self.definition.node.add()
            node.CopyFrom(op.node_def)
            node.input[:] = [
                *(self.name_of(tensor) for tensor in op.inputs),
                *(f"^{before.name}" for before in op.control_inputs if before in kept),
            ]
            if "_class" in node.attr:  # It may ask to be placed with an op that is left out.
                del node.attr["_class"]
            _mark_int32_references(op, node)
            self._visit(node, op.name)

    def name_of(self, element: Element) -> str:
        return str(self._stand_ins.get(element.name, element.name))

    def add_function(self, definition: Proto) -> str:
        """Add a function under a name of its own: eager execution has one namespace for all."""
        definition.signature.name = name = f"tfbridge_{uuid.uuid4().hex}"
        self.definition.library.function.append(definition)
        return name

    def build(
        self, values: Sequence[Tensor], results: Sequence[Element], scope: str = ""
    ) -> list[Element]:
        """Add the copy to the default graph, with `values` for what is fed. Gives its `results`."""
        found = tf.compat.v1.import_graph_def(
            self.definition,
            input_map={self.name_of(t): value for t, value in zip(self._fed, values)},
            return_elements=[self.name_of(result) for result in results],
            name=scope,
        )
        return list(found or ())

    def _add_placeholder(self, tensor: Tensor, index: int) -> str:
        node = self.definition.node.add(name=f"tfbridge_fed_{index}", op="Placeholder")
        node.attr["dtype"].type = tensor.dtype.base_dtype.as_datatype_enum
        return f"{node.name}:0"

    def _visit(self, node: Proto, path: str) -> None:
        for position, function in enumerate(functions_named_by(node)):
            if self._graph._is_function(function.name):
                function.name = self._copy_function(function.name, f"{path}>{node.op}:{position}")
        if self._graph._is_function(node.op):
            node.op = self._copy_function(node.op, path)
        else:
            self._rewrite(node, path, self)

    def _copy_function(self, name: str, caller: str) -> str:
        definition = definition_of(self._graph._get_function(name))
        for node in definition.node_def:
            self._visit(node, f"{caller}>{node.name}")
        return self.add_function(definition)
