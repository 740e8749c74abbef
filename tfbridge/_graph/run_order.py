"""Makes the values that `loop.run` fetches come from before the updates that it runs with them.

A session runs each op as soon as its inputs exist. An update needs only the gradients, so it can
overtake a part of the loss that they do not depend on, such as a regularizer. Ops that a session
has seen cannot be changed, so such updates are copied, with an edge that makes them wait.
"""

from __future__ import annotations

from typing import Any, Callable, Hashable, Sequence

from tfbridge._base.cache import BoundedDict
from tfbridge._base.types import Element, Graph, Operation, Tensor
from tfbridge._graph.graph_copy import unfinalized
from tfbridge._graph.walk import op_of, ops_needed, predecessors
from tfbridge._tf.environment import tf
from tfbridge._tf.patches import BUILD_LOCK

_HOLDERS = ("Variable", "VariableV2", "VarHandleOp")
_PASS_ON = frozenset({"Identity", "RefIdentity", "Switch", "RefSwitch", "Enter", "RefEnter"})
# The output of these can share memory with a reference variable, and so changes with it.
_VIEWS = _PASS_ON | {
    *("Reshape", "Squeeze", "ExpandDims", "StopGradient", "Merge", "RefMerge", "Transpose"),
    *("StridedSlice", "Slice", "Split", "Unpack", "CheckNumerics", "Cast", "EnsureShape"),
}
_READ_NO_VALUE = frozenset({"Shape", "ShapeN", "Size", "Rank", "VariableShape", "ZerosLike"})
_WRITE_PREFIXES = (
    *("Apply", "SparseApply", "Assign", "Scatter", "StridedSliceAssign", "ResourceApply"),
    *("ResourceSparseApply", "ResourceScatter", "ResourceStridedSliceAssign"),
)
_MOST_REMEMBERED = 1024


class _Races:
    """Which of some ops read and write each trainable variable, and in what order."""

    def __init__(self, graph: Graph, ops: Sequence[Operation], fed: set[str]) -> None:
        self._fed = fed
        trained = {v.name for v in graph.get_collection(tf.compat.v1.GraphKeys.TRAINABLE_VARIABLES)}
        # For each tensor that is a variable or a view of one, the op that holds the variable.
        self.holders: dict[str, Any] = {}
        self.written: dict[Any, Any] = {}
        # Sets of ops, as bits: each variable's readers, and the uses that come before each op.
        self._bits: dict[Any, int] = {}
        self._readers: dict[Any, int] = {}
        self._before: dict[Any, int] = {}
        for op in ops:
            if op.type in _HOLDERS and op.outputs[0].name in trained:
                self.holders[op.outputs[0].name] = op
            self._note(op)

    def _note(self, op: Operation) -> None:
        before = 0
        for earlier in predecessors(op, self._fed):
            before |= self._before.get(earlier, 0)
        used = [self.holders.get(t.name) if t.name not in self._fed else None for t in op.inputs]
        if any(used) and op.type not in _READ_NO_VALUE:
            if op.type in _VIEWS and used[0]:
                self.holders.update((tensor.name, used[0]) for tensor in op.outputs)
            else:
                bit = self._bits[op] = 1 << len(self._bits)
                before |= bit
                if used[0] and op.type.startswith(_WRITE_PREFIXES):
                    self.written[op] = used[0]
                else:
                    for holder in filter(None, used):
                        self._readers[holder] = self._readers.get(holder, 0) | bit
        self._before[op] = before

    def follows(self, op: Operation, use: Operation) -> bool:
        return bool(self._before[op] & self._bits[use])

    def overtaking(self, result: Operation) -> list[Operation]:
        """The writes that can run before a read from which this op's value is computed."""
        return [
            write
            for write, holder in self.written.items()
            if self._before[result] & self._readers.get(holder, 0) & ~self._before[write]
            and not self.follows(result, write)
        ]


def _value_behind(tensor: Tensor, fed: set[str]) -> Tensor:
    """A train op can be an `Identity` of the loss that waits for the updates."""
    while tensor.op.type in ("Identity", "CheckNumerics") and tensor.name not in fed:
        tensor = tensor.op.inputs[0]
    return tensor


def _waits(races: _Races, fetches: Sequence[Element], fed: set[str]) -> dict[Any, list[Any]]:
    """For each write that must wait, the ops to wait for. They form no cycle."""
    waits: dict[Any, list[Any]] = {}
    results: list[Any] = []
    for fetch in fetches:
        value = None if isinstance(fetch, tf.Operation) else _value_behind(fetch, fed)
        # A variable that is fetched itself keeps the meaning that a session gives it.
        if value is None or value.name in fed or value.name in races.holders:
            continue
        if value.op.type != "ReadVariableOp" and not any(races.follows(value.op, w) for w in waits):
            results.append(value.op)
            for write in races.overtaking(value.op):
                if not any(races.follows(result, write) for result in results):
                    waits.setdefault(write, []).append(value.op)
    return waits


def _copy(
    op: Operation, copies: dict[Any, Any], controls: Sequence[Operation], fed: set[str]
) -> Operation:
    inputs = [
        copies[t.op].outputs[t.value_index] if t.op in copies and t.name not in fed else t
        for t in op.inputs
    ]
    with op.graph.device(op.device), op.graph.name_scope(None):
        copy = op.graph._create_op_internal(
            op.type,
            inputs,
            [tensor.dtype for tensor in op.outputs],
            op._input_types,
            f"{op.name}_after_fetches",
            dict(op.node_def.attr),
            op.op_def,
        )
    copy._add_control_inputs([copies.get(before, before) for before in controls])
    return copy


class RunOrder:
    def __init__(self, graph: Graph, warn: Callable[[str], None]) -> None:
        self._graph, self._warn = graph, warn
        # A copy is never forgotten, for making it again would grow the graph.
        self._copied: dict[Hashable, list[Element]] = {}
        self._in_order: dict[Hashable, None] = BoundedDict(_MOST_REMEMBERED)

    def ordered(self, fetches: Sequence[Element], feeds: Sequence[Tensor]) -> list[Element] | None:
        """What to run in place of these tensors and ops; None if they are in order already."""
        key = tuple(fetch.name for fetch in fetches), frozenset(feed.name for feed in feeds)
        if key not in self._copied and key not in self._in_order:
            with BUILD_LOCK:
                copies = self._order(fetches, feeds)
                if copies is None:
                    self._in_order[key] = None
                else:
                    self._copied[key] = copies
        return self._copied.get(key)

    def _order(self, fetches: Sequence[Element], feeds: Sequence[Tensor]) -> list[Element] | None:
        if all(isinstance(fetch, tf.Operation) for fetch in fetches):
            return None
        ops, fed = ops_needed(fetches, feeds), {feed.name for feed in feeds}
        races = _Races(self._graph, ops, fed)
        waits = _waits(races, fetches, fed) if races.written else {}
        delayed: dict[Any, None] = {}
        for op in ops if waits else ():
            if op in waits or any(before in delayed for before in predecessors(op, fed)):
                delayed[op] = None
        if any(op.type in ("Exit", "RefExit") for op in delayed):
            self._warn(
                f"The update {next(iter(waits)).name} is in or before a while_loop, so loop.run "
                "cannot make it wait for the fetched values, which may come from after it. Build "
                "the update under `with tf.control_dependencies([loss]):`."
            )
            return None
        if not delayed:
            return None
        copies = self._copies(list(delayed), waits, fed)
        return [
            fetch
            if op_of(fetch) not in copies or fetch.name in fed
            else self._counterpart(fetch, copies[op_of(fetch)])
            for fetch in fetches
        ]

    @staticmethod
    def _counterpart(fetch: Element, copy: Operation) -> Element:
        return copy if isinstance(fetch, tf.Operation) else copy.outputs[fetch.value_index]

    def _copies(
        self, ops: list[Operation], waits: dict[Any, list[Any]], fed: set[str]
    ) -> dict[Any, Any]:
        graph = self._graph
        copies: dict[Any, Any] = {}
        with unfinalized(graph), graph.as_default(), tf.control_dependencies(None):
            for op in ops:
                copies[op] = _copy(op, copies, [*op.control_inputs, *waits.get(op, ())], fed)
        return copies
