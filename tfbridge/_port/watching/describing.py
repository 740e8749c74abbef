"""Says what a value in the running script is."""

from __future__ import annotations

import sys
import weakref
from typing import Any, Sequence

import numpy as np

from tfbridge._base.types import Graph, Operation
from tfbridge._base.user_code import is_user_defined
from tfbridge._graph.walk import predecessors
from tfbridge._port.watching import facts
from tfbridge._port.watching.facts import Seen
from tfbridge._tf.environment import tf

_MOST_ITEMS, _DEEPEST = 1000, 4
_VARIABLE_OPS = ("Variable", "VariableV2", "VarHandleOp")
_READS = ("Identity", "ReadVariableOp", "Enter", "Switch")
# The names of 1.x's classes, which have moved between modules and packages since.
_KINDS = {
    "BaseSession": facts.SESSION,
    "Graph": facts.GRAPH,
    "Saver": facts.SAVER,
    "FileWriter": facts.WRITER,
    "Iterator": facts.ITERATOR,
    "Optimizer": facts.OPTIMIZER,
    "VariableScope": facts.SCOPE,
    "ConfigProto": facts.CONFIG,
    "GPUOptions": facts.CONFIG,
}


def writes_a_variable(op: Operation) -> bool:
    return bool(op.type.startswith(("Assign", "Scatter", "ResourceScatter")))


class Describer:
    def __init__(self) -> None:
        self._ops: weakref.WeakKeyDictionary[Graph, list[Operation]] = weakref.WeakKeyDictionary()
        self._graphs: list[Graph] = []
        self._flags: dict[Operation, int] = {}
        # A layer makes its variables at its first call, so they are filled in at the end.
        self._layers: list[tuple[Any, list[str]]] = []

    def describe(self, value: Any, depth: int = 0) -> Seen:
        if value is None:
            return Seen(facts.NONE)
        if isinstance(value, (int, float, str, bytes)):
            return Seen(
                facts.OTHER, str(value) if isinstance(value, bool) else type(value).__name__
            )
        if isinstance(value, (np.ndarray, np.generic)):
            return Seen(facts.ARRAY, "", value.dtype.name, value.ndim)
        if isinstance(value, (list, tuple, dict)):
            return self._nest(value, depth)
        if isinstance(value, type):
            return Seen(facts.CLASS, value.__name__)
        return self._of_tensorflow(value) or self._plain(value)

    def ops_of(self, graph: Graph) -> list[Operation]:
        """All of them, in the order in which they were made."""
        ops = self._ops.setdefault(graph, [])
        if len(ops) != graph.version:
            new = graph.get_operations()[len(ops) :]
            ops += new
            for op in (*new, *new):  # A loop's last op is an input of its first.
                self._flags[op] = self._flags_of(op)
        return ops

    def variables_used_by(self, ops: Sequence[Operation]) -> list[str]:
        found = []
        for op in ops:
            for source in (op, *(tensor.op for tensor in op.inputs)):
                while source.type in _READS:
                    source = source.inputs[0].op
                if source.type in _VARIABLE_OPS:
                    found.append(self._key(source))
        return list(dict.fromkeys(found))

    def finish(self) -> list[str]:
        """Fill in each layer's variables, and give all that are trainable."""
        for layer, keys in self._layers:
            if layer.built:
                keys += [self._key(variable.op) for variable in layer.variables]
        collections = (graph.get_collection("trainable_variables") for graph in self._graphs[:])
        return [self._key(variable.op) for variables in collections for variable in variables]

    def _key(self, op: Operation) -> str:
        if op.graph not in self._graphs:
            self._graphs.append(op.graph)
        return f"{self._graphs.index(op.graph)}:{op.name}"

    def _flags_of(self, op: Operation) -> int:
        kind = op.type[len("Resource") :] if op.type.startswith("Resource") else op.type
        is_live = op.op_def.is_stateful or kind.startswith("Placeholder")
        flags = facts.LIVE * is_live | facts.WRITES * writes_a_variable(op)
        flags |= facts.READS * (op.type in _VARIABLE_OPS)
        flags |= facts.TRAINS * kind.startswith(("Apply", "SparseApply"))
        for source in predecessors(op):
            flags |= self._flags.get(source, 0)
        return flags

    def _nest(self, value: Any, depth: int) -> Seen:
        items = value.values() if isinstance(value, dict) else value
        if depth > _DEEPEST or len(items) > _MOST_ITEMS:
            return Seen(facts.OTHER, type(value).__name__)
        seen = []
        for item in items:
            seen.append(self.describe(item, depth + 1))
            is_enough = len(seen) == (8 if isinstance(value, dict) else min(8, len(items)))
            if is_enough and all(each.kind in (facts.ARRAY, facts.OTHER) for each in seen):
                return Seen(facts.OTHER, type(value).__name__)  # It is data.
        name = "dict" if isinstance(value, dict) else "list" if isinstance(value, list) else "tuple"
        return Seen(facts.NEST, name, items=seen)

    def _of_tensorflow(self, value: Any) -> Seen | None:
        if "tensorflow" not in sys.modules or tf.executing_eagerly():
            return None
        if isinstance(value, tf.Variable):
            dtype = value.dtype.base_dtype.name
            return Seen(facts.VARIABLE, self._key(value.op), dtype, value.shape.ndims)
        if isinstance(value, tf.IndexedSlices):
            return self.describe(value.values)._replace(name="rows")
        if isinstance(value, (tf.Tensor, tf.Operation)):
            self.ops_of(value.graph)
            if isinstance(value, tf.Operation):
                return Seen(facts.OP, value.type, flags=self._flags.get(value, 0))
            dtype, flags = value.dtype.base_dtype.name, self._flags.get(value.op, 0)
            return Seen(facts.TENSOR, value.op.type, dtype, value.shape.ndims, flags)
        bases = [base for base in type(value).__mro__ if not is_user_defined(base)]
        for base in bases:
            if base.__name__ in _KINDS and base.__module__.startswith(("tensorflow", "tfbridge")):
                return Seen(_KINDS[base.__name__], type(value).__name__)
        if any(base.__name__ == "Layer" for base in bases):
            self._layers.append((value, []))
            return Seen(facts.LAYER, type(value).__name__, items=self._layers[-1][1])
        return None

    def _plain(self, value: Any) -> Seen:
        kind = type(value)
        if is_user_defined(kind) and kind.__module__ != "builtins":
            return Seen(facts.OBJECT, kind.__name__)
        return Seen(facts.FUNCTION if callable(value) else facts.OTHER)
