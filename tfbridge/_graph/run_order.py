"""Makes the values that `loop.run` fetches come from before the updates that it runs with them.

A session runs each op as soon as its inputs exist. An update needs only the gradients, so it can
overtake a part of the loss that they do not depend on, such as a regularizer. Ops that a session
has seen cannot be changed, so such updates are copied, with an edge that makes them wait.
"""

from __future__ import annotations

from typing import Any, Callable, Hashable, Iterator, Sequence

from tfbridge._graph.graph_copy import ops_needed
from tfbridge._tf.environment import tf
from tfbridge._tracing.hooks import BUILD_LOCK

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


def _op_of(element: Any) -> Any:
    return element if isinstance(element, tf.Operation) else element.op


class _Races:
    """Which of some ops read and write each trainable variable, and in what order."""

    def __init__(self, graph: Any, ops: Sequence[Any], fed: set[str]) -> None:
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

    def predecessors(self, op: Any) -> Iterator[Any]:
        yield from (tensor.op for tensor in op.inputs if tensor.name not in self._fed)
        yield from op.control_inputs

    def _note(self, op: Any) -> None:
        before = 0
        for earlier in self.predecessors(op):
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

    def follows(self, op: Any, use: Any) -> bool:
        return bool(self._before[op] & self._bits[use])

    def overtaking(self, result: Any) -> list[Any]:
        """The writes that can run before a read from which this op's value is computed."""
        return [
            write
            for write, holder in self.written.items()
            if self._before[result] & self._readers.get(holder, 0) & ~self._before[write]
            and not self.follows(result, write)
        ]


def _value_behind(tensor: Any, fed: set[str]) -> Any:
    """A train op can be an `Identity` of the loss that waits for the updates."""
    while tensor.op.type in ("Identity", "CheckNumerics") and tensor.name not in fed:
        tensor = tensor.op.inputs[0]
    return tensor


def _waits(races: _Races, fetches: Sequence[Any], fed: set[str]) -> dict[Any, list[Any]]:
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


def _copy(op: Any, copies: dict[Any, Any], controls: Sequence[Any], fed: set[str]) -> Any:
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
    def __init__(self, graph: Any, warn: Callable[[str], None]) -> None:
        self._graph, self._warn = graph, warn
        self._known: dict[Hashable, list[Any] | None] = {}

    def ordered(self, fetches: Sequence[Any], feeds: Sequence[Any]) -> list[Any] | None:
        """What to run in place of these tensors and ops; None if they are in order already."""
        key = tuple(fetch.name for fetch in fetches), frozenset(feed.name for feed in feeds)
        if key not in self._known:
            with BUILD_LOCK:
                if len(self._known) >= _MOST_REMEMBERED:
                    self._known = {k: copies for k, copies in self._known.items() if copies}
                self._known[key] = self._order(fetches, feeds)
        return self._known[key]

    def _order(self, fetches: Sequence[Any], feeds: Sequence[Any]) -> list[Any] | None:
        if all(isinstance(fetch, tf.Operation) for fetch in fetches):
            return None
        ops, fed = ops_needed(fetches, feeds), {feed.name for feed in feeds}
        races = _Races(self._graph, ops, fed)
        waits = _waits(races, fetches, fed) if races.written else {}
        delayed: dict[Any, None] = {}
        for op in ops if waits else ():
            if op in waits or any(before in delayed for before in races.predecessors(op)):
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
            if _op_of(fetch) not in copies or fetch.name in fed
            else self._counterpart(fetch, copies[_op_of(fetch)])
            for fetch in fetches
        ]

    @staticmethod
    def _counterpart(fetch: Any, copy: Any) -> Any:
        return copy if isinstance(fetch, tf.Operation) else copy.outputs[fetch.value_index]

    def _copies(self, ops: list[Any], waits: dict[Any, list[Any]], fed: set[str]) -> dict[Any, Any]:
        graph = self._graph
        copies: dict[Any, Any] = {}
        # `finalize` guards against growth at every step, and this happens once.
        was_final, graph._finalized = graph.finalized, False
        try:
            with graph.as_default(), tf.control_dependencies(None):
                for op in ops:
                    copies[op] = _copy(op, copies, [*op.control_inputs, *waits.get(op, ())], fed)
        finally:
            graph._finalized = was_final
        return copies
