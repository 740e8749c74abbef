"""Finds what a run reads and writes in no fixed order, so that it may not repeat itself."""

from __future__ import annotations

import collections
from typing import Collection, Mapping, NamedTuple, Sequence

from tfbridge._base.types import Operation, Tensor
from tfbridge._graph.walk import predecessors
from tfbridge._run.watching.graphs import variable_behind

_WRITERS = ("Assign", "Apply", "ResourceApply", "SparseApply", "ResourceSparseApply")
_Links = Mapping[Operation, Sequence[Operation]]


class Races(NamedTuple):
    # The readings that may come before or after a write. Fed, they all come before it.
    readings: list[Tensor]
    # The names of the variables that are written several times.
    overwritten: set[str]


def find_races(ops: Collection[Operation], has_several_losses: bool) -> Races:
    """With one loss, the tap on its gradients already keeps every update waiting."""
    writers = collections.defaultdict(list)
    for op in (op for op in ops if op.type.startswith(_WRITERS)):
        writers[variable_behind(op.inputs[0])].append(op)
    writers.pop(None, None)
    counters = {
        v for v in writers if v.get_attr("dtype").is_integer and not v.get_attr("shape").dim
    }
    suspects = {v: w for v, w in writers.items() if w[1:] or v in counters or has_several_losses}
    races = Races([], set())
    if not suspects:
        return races
    order = _Order(ops, [op for own in suspects.values() for op in own])
    for variable, (writer, *others) in suspects.items():
        if not all(order.is_fixed(writer, other) for other in others):
            races.overwritten.add(variable.name)
        if not others and (variable in counters or "Apply" in writer.type):
            races.readings.extend(_racing_readings(variable, writer, ops, order))
    return races


def _racing_readings(
    variable: Operation, writer: Operation, ops: Collection[Operation], order: _Order
) -> list[Tensor]:
    found = []
    for reader in variable.outputs[0].consumers():
        if reader in ops and reader.type in ("Identity", "ReadVariableOp"):
            # A reference is read by the ops that use it, and a resource by the reading op.
            users = reader.outputs[0].consumers() if reader.type == "Identity" else [reader]
            users = [op for op in users if op in ops]
            is_free = not all(order.is_fixed(writer, op) for op in users)
            if is_free and not any(order.precedes(writer, op) for op in users):
                found.append(reader.outputs[0])
    return found


class _Order:
    """Which of some writers each op of a run waits for, and which of them wait for it."""

    def __init__(self, ops: Collection[Operation], writers: Sequence[Operation]) -> None:
        self._bits = {writer: 1 << place for place, writer in enumerate(writers)}
        earlier = {op: [other for other in predecessors(op) if other in ops] for op in ops}
        later: dict[Operation, list[Operation]] = {op: [] for op in ops}
        for op, others in earlier.items():
            for other in others:
                later[other].append(op)
        in_order = sorted(ops, key=lambda op: op._id)
        self._before = self._spread(in_order, earlier)
        self._after = self._spread(in_order[::-1], later)

    def _spread(self, ops: Sequence[Operation], sources: _Links) -> dict[Operation, int]:
        """Each op's bits, with those of all that lead to it. A loop takes more than one round."""
        bits = {op: self._bits.get(op, 0) for op in ops}
        has_changed = True
        while has_changed:
            has_changed = False
            for op in ops:
                before = bits[op]
                for source in sources[op]:
                    bits[op] |= bits[source]
                has_changed |= bits[op] != before
        return bits

    def precedes(self, writer: Operation, op: Operation) -> bool:
        return bool(self._bits[writer] & self._before[op])

    def is_fixed(self, writer: Operation, op: Operation) -> bool:
        return bool(self._bits[writer] & (self._before[op] | self._after[op]))
