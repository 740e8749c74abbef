"""Finds the assignments that a run of the graph leaves out.

A session ran only what its fetches needed. A step runs every assignment in the code that it calls.
"""

from __future__ import annotations

import contextlib
import dataclasses
import threading
from typing import Any, Iterator, NamedTuple, Sequence

from tfbridge._base.types import Graph, Operation
from tfbridge._graph.walk import op_of, walk_up
from tfbridge._port.watching.describing import Describer, writes_a_variable
from tfbridge._tf.environment import tf

# Two calls that share a variable also share these.
_SHARED = ("Variable", "VariableV2", "VarHandleOp", "Identity", "ReadVariableOp", "Const")


def is_name_of_an_assignment(name: str) -> bool:
    """Of a function of TensorFlow's, or of a variable's method."""
    return name.startswith(("assign", "scatter_")) and name != "scatter_nd"


@dataclasses.dataclass
class _Call:
    """A call in the source, and the places in its graph's list of the ops that it made."""

    node: int
    start: int
    end: int | None = None


class _Assignment(NamedTuple):
    op: Operation
    calls: Sequence[_Call]  # From the outermost to its own.


class Assignments:
    def __init__(self, describer: Describer) -> None:
        self._describer, self._local = describer, threading.local()
        self._made: list[_Assignment] = []
        self._known_runs: set[tuple[int, frozenset[Operation]]] = set()
        # For each run: an assignment that it left out, with a call that made it.
        self.skipped: dict[int, list[tuple[int, int]]] = {}

    @contextlib.contextmanager
    def during(self, node: int, graph: Graph | None, is_assignment: bool) -> Iterator[None]:
        calls = vars(self._local).setdefault("calls", [])
        call = _Call(node, graph.version if graph else 0)
        calls.append(call)
        try:
            yield
            if graph and is_assignment:
                ops = filter(writes_a_variable, self._describer.ops_of(graph)[call.start :])
                self._made += [_Assignment(op, calls[:]) for op in ops]
        finally:
            call.end = graph.version if graph else 0
            calls.pop()

    def note_run(self, node: int, fetches: Any) -> None:
        if not self._made:
            return
        leaves = map(op_of, tf.nest.flatten(fetches))
        roots = frozenset(leaf for leaf in leaves if isinstance(leaf, tf.Operation))
        if not roots or (node, roots) in self._known_runs:
            return
        self._known_runs.add((node, roots))
        graph, run = next(iter(roots)).graph, set(walk_up(roots))
        ops = self._describer.ops_of(graph)
        made = [each for each in self._made if each.op.graph is graph]
        run_somewhere = {each.calls[-1].node for each in made if each.op in run}
        for op, (*outer, own) in made:
            if op not in run:
                used = [
                    call.node
                    for call in outer
                    if any(o in run and o.type not in _SHARED for o in ops[call.start : call.end])
                ]
                used += [own.node] * (own.node not in run_somewhere)
                self.skipped.setdefault(node, []).extend((own.node, call) for call in used)
