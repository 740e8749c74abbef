"""A function that builds a part of the graph and returns it now returns the new functions.

A method needs to return nothing in its place, since its new functions are methods too.
"""

from __future__ import annotations

import functools
from typing import Any, Sequence

import libcst as cst

from tfbridge._port.graph.definitions import Definitions, seems_of_graph
from tfbridge._port.graph.units import Read, Unit, Value
from tfbridge._port.program import Program
from tfbridge._port.watching import facts
from tfbridge._port.watching.instrumenting import must_come_first
from tfbridge._source.tree import dotted


class Export:
    """The `return` of such a function, and the statements that take its results."""

    def __init__(self, ending: Unit, callers: Sequence[Unit]) -> None:
        self._ending, self._callers, self.caller = ending, callers, callers[0]
        self._parts = _parts(ending.small.value)
        # The places among them of the graph's values.
        self._graph: list[int] = []
        # What the caller needs of it now.
        self.names: list[str] = []

    def follow(self, definitions: Definitions) -> bool:
        """Make the callers' names stand for the function's own values. False if none does."""
        for number, node in enumerate(self._parts):
            targets = [_targets(caller)[number] for caller in self._callers if caller.assigned]
            values = [v for each in self._callers for v in each.values if v.targets[0] in targets]
            read = definitions.resolve(node, self._ending, True) if dotted(node) else None
            if read is None and len(self._parts) == 1 and values and values[0].seen.has(facts.LIVE):
                read = Read(self._name_the_result(values[0]))
            if read and seems_of_graph(read.value):
                self._graph.append(number)
                self._ending.source.dropped.update([node] if dotted(node) else [])
                for value in values:
                    value.given = Read(read.value)
        return bool(self._graph)

    def add(self, name: str) -> str:
        self.names += [name] * (name not in self.names)
        return name

    def write(self, units: Sequence[Unit]) -> None:
        ending, source = self._ending, self._ending.source
        if len(self._graph) < len(self._parts) or self.names:
            returned = functools.partial(self._joined, ending, self._parts)
            if ending.values:
                source.out.edits_of(ending.node).after.append(lambda: f"return {returned()}\n")
            else:
                source.out.replace(ending.small.value, returned)
            for caller in (each for each in self._callers if each.assigned):
                taken = functools.partial(self._joined, caller, _targets(caller))
                caller.source.out.replace(caller.small.targets[0].target, taken)
            return
        if not ending.values:
            source.remove(ending.node)
        own = [unit for unit in units if unit.scope is ending.scope and not _is_docstring(unit)]
        is_empty = all(unit.node in source.dropped for unit in own)
        if is_empty:
            source.remove(ending.scope, ".")
        for caller in self._callers:
            out = caller.source.out
            if is_empty:
                caller.source.remove(caller.node, ".")
            elif caller.assigned:
                out.replace(caller.small, functools.partial(out.text, caller.assigned))

    def _name_the_result(self, taken: Value) -> Value:
        """`return expression` becomes a statement of the graph, which has the caller's name."""
        ending, out = self._ending, self._ending.source.out
        value = Value(ending, (ending.scope, taken.key[1]), taken.seen)
        ending.values.append(value)
        ending.is_fixed = False
        out.replace(ending.small, lambda: f"{value.name} = {out.text(self._parts[0])}")
        return value

    def _joined(self, unit: Unit, nodes: Sequence[Any]) -> str:
        kept = (node for number, node in enumerate(nodes) if number not in self._graph)
        return ", ".join([*map(unit.source.out.text, kept), *self.names])


def find_exports(
    program: Program, units: Sequence[Unit], definitions: Definitions
) -> dict[Any, Export]:
    """For each method, and each function with one caller, whose only `return` has such values."""
    by_call = {getattr(unit.small, "value", None): unit for unit in units}
    found = {}
    for ending in (
        unit for unit in units if isinstance(unit.small, cst.Return) and unit.small.value
    ):
        function, calls = ending.scope, program.callers(ending.scope)
        callers = [by_call[call] for call in calls if call in by_call]
        is_only = ending.source.tree.within(function, cst.Return) == [ending.small]
        are_known = len(callers) == len(calls) and (len(calls) == 1 or ending.home is not function)
        count = len(_parts(ending.small.value))
        fit = (
            len(_targets(c)) == count if c.assigned else isinstance(c.small, cst.Expr)
            for c in callers
        )
        if callers and is_only and are_known and all(fit):
            export = Export(ending, callers)
            if export.follow(definitions):
                found[function] = export
    return found


def _parts(node: Any) -> list[Any]:
    return [element.value for element in node.elements] if isinstance(node, cst.Tuple) else [node]


def _targets(caller: Unit) -> list[Any]:
    return _parts(caller.small.targets[0].target)


def _is_docstring(unit: Unit) -> bool:
    return unit.small is not None and must_come_first(unit.node)
