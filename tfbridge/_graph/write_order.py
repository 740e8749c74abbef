"""Orders a traced step so that a failing batch changes nothing."""

from __future__ import annotations

from typing import Any, Sequence

from tfbridge._base.types import Graph, Operation
from tfbridge._graph.walk import predecessors, walk_up
from tfbridge._tf.environment import tf

_NO_WRITES = ("ReadVariableOp", "Collective")


def _resources(op: Operation) -> list[int]:
    return [id(tensor) for tensor in op.inputs if tensor.dtype == tf.resource]


def hold_back_writes(graph: Graph, gates: Sequence[Operation]) -> None:
    """Make the ops that use variables wait for each gate that does not itself wait for them.

    A gate is an op that has run once a loss and its gradients exist. It holds back BatchNorm's
    updates too, which TensorFlow would start during the forward pass, and those of metrics.
    """
    # No edge may lead into one of 1.15's own loops, and those are used only where they just read.
    ops = [op for op in graph.get_operations() if op._get_control_flow_context() is None]
    # `tf.function` will also chain, in program order, the users of each variable and the stateful
    # ops that use none. Those edges count here, or one of ours could close a cycle.
    chained: dict[Any, list[Any]] = {}
    last: dict[int | None, Any] = {}
    for op in ops:
        uses: Sequence[int | None] = _resources(op) or ([None] if op.op_def.is_stateful else [])
        chained[op] = [last[resource] for resource in uses if resource in last]
        last.update(dict.fromkeys(uses, op))
    # The replicas' parts of one reduction wait for each other, with no edge to show it.
    by_device: dict[str, list[Any]] = {}
    for op in ops:
        if op.type.startswith("Collective"):
            by_device.setdefault(op.device, []).append(op)
    for parts in zip(*by_device.values()):
        for op in parts:
            chained[op].extend(parts)
    for gate in gates:
        needed = set(walk_up([gate], lambda op: (*predecessors(op), *chained.get(op, ()))))
        for op in ops:
            if op not in needed and _resources(op) and not op.type.startswith(_NO_WRITES):
                op._add_control_input(gate)
