"""Finds the updates that Python code chooses among, as in `train_op if training else loss`.

A session ran only the op that was chosen. A step would make each update where its op was made.
"""

from __future__ import annotations

from typing import Any, Sequence

import libcst as cst

from tfbridge._port.graph.entries import Entry
from tfbridge._port.graph.units import Read, Unit
from tfbridge._port.porting import Porting
from tfbridge._port.rewrites.calls import Unported
from tfbridge._port.watching import facts
from tfbridge._port.watching.assignments import is_name_of_an_assignment
from tfbridge._source.tree import method, receiver

A_RUN_FOR_EACH = "a run for each choice in the original, under an `if`, and port again"
_BRANCHING = (cst.If, cst.IfExp)
_REMOVING = ("pop", "remove", "clear")


def check_no_update_is_chosen(porting: Porting, entry: Entry, fetches: cst.CSTNode) -> None:
    sure = _SureUnits(porting, entry).behind(entry.roots, fetches)
    for unit in sorted(set(entry.units) - sure, key=lambda each: each.position):
        if not unit.is_definition and _changes_variables(porting, unit):
            raise Unported(
                "Python code chooses whether this run makes the update of "
                f"{unit.source.place(unit.node)}, and a step would always make it",
                A_RUN_FOR_EACH,
            )


def _changes_variables(porting: Porting, unit: Unit) -> bool:
    calls = porting.calls_from(unit.code)
    return any(call in porting.updates or is_name_of_an_assignment(method(call)) for call in calls)


def _kept_reads(unit: Unit) -> list[Read]:
    """All but the value that a name had before, where the unit may discard that."""
    tree, read_by_name = unit.source.tree, {read.value for read in unit.reads if read.node}
    removes = any(method(call) in _REMOVING for call in unit.calls())
    discarded = [
        value.earlier
        for value in unit.values
        if removes
        or (value.earlier not in read_by_name and not tree.targets.isdisjoint(value.targets))
    ]
    return [read for read in unit.reads if read.node or read.value not in discarded]


class _SureUnits:
    """The units that a run needs whichever way its Python code goes."""

    def __init__(self, porting: Porting, entry: Entry) -> None:
        self._program, self._units = porting.program, set(entry.units)
        self._known: dict[Unit, set[Unit]] = {}
        for unit in sorted(entry.units, key=lambda each: each.position):
            self._of_unit(unit)  # In this order, a long chain of statements needs no deep stack.

    def behind(self, reads: Sequence[Read], within: Any) -> set[Unit]:
        """Through these reads. A choice counts only if it is made in the node `within`."""
        found: set[Unit] = set()
        choices: dict[Any, list[Read]] = {}
        for read in (each for each in reads if each.value.unit in self._units):
            choice = self._outermost_choice(read, within)
            if choice is None:
                found |= self._of_unit(read.value.unit)
            else:
                choices.setdefault(choice, []).append(read)
        for choice, own in choices.items():
            if isinstance(choice, _BRANCHING) and choice.orelse:
                holds = self._program.of(choice).tree.holds
                first, second = (
                    self.behind([read for read in own if holds(branch, read.node)], branch)
                    for branch in (choice.body, choice.orelse)
                )
                found |= first & second
        return found

    def _of_unit(self, unit: Unit) -> set[Unit]:
        if unit not in self._known:
            self._known[unit] = {unit}
            self._known[unit] |= self.behind([*_kept_reads(unit), *unit.after], unit.node)
        return self._known[unit]

    def _outermost_choice(self, read: Read, within: Any) -> Any:
        if read.node is None:
            return None
        tree = self._program.of(read.node).tree
        if within not in tree.order or not tree.holds(within, read.node):
            within = tree.statement(read.node)
        around = (node for node in tree.around(read.node) if tree.holds(within, node))
        return next((node for node in reversed(list(around)) if self._chooses(node, read)), None)

    def _chooses(self, node: Any, read: Read) -> bool:
        """Whether this node, which holds the read, may give a result that does not need it."""
        tree, seen = self._program.of(node).tree, read.value.seen
        if isinstance(node, _BRANCHING):
            return not tree.holds(node.test, read.node)
        if isinstance(node, cst.BooleanOperation):
            return tree.holds(node.right, read.node)
        # What is only computed after an assignment is indexed and passed on as any tensor is.
        is_updates = seen.has(facts.TRAINS) or any(leaf.kind == facts.OP for leaf in seen.leaves())
        if isinstance(node, cst.Subscript):
            index = getattr(node.slice[0].slice, "value", None)
            return is_updates and not isinstance(index, (cst.Integer, cst.SimpleString))
        if isinstance(node, cst.BinaryOperation):  # As in `[train_op] * is_training`.
            is_repeated = isinstance(node.left, cst.List) and tree.holds(node.left, read.node)
            return is_updates and is_repeated and isinstance(node.operator, cst.Multiply)
        if isinstance(node, (cst.ListComp, cst.GeneratorExp, cst.DictComp)):
            return is_updates and bool(node.for_in.ifs)
        return is_updates and isinstance(node, cst.Call) and self._may_pick(node, read)

    def _may_pick(self, call: cst.Call, read: Read) -> bool:
        tree, function = self._program.of(call).tree, self._program.callee(call)
        if function is not None:
            inner = self._program.of(function).tree
            return any(inner.within(function, kind) for kind in (*_BRANCHING, cst.Subscript))
        is_lookup = method(call) in ("get", *_REMOVING) and receiver(call) is read.node
        is_a_librarys = tree.full_name(call.func) not in ("", "itertools.chain")
        return is_lookup or (is_a_librarys and not tree.tf_name(call))
