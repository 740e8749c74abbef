"""A function that builds a part of the graph and returns it now returns the new functions.

A method needs to return nothing in its place, since its new functions are methods too.
"""

from __future__ import annotations

import functools
import re
from typing import Any, Sequence

import libcst as cst

from tfbridge._port.graph.definitions import Definitions, seems_of_graph
from tfbridge._port.graph.units import Read, Unit, Value
from tfbridge._port.program import Program
from tfbridge._port.watching import facts
from tfbridge._port.watching.instrumenting import must_come_first
from tfbridge._source.tree import dotted, text_of


class Export:
    """The `return` of such a function, and the statements that take its results."""

    def __init__(self, ending: Unit, callers: Sequence[Unit]) -> None:
        self._ending, self._callers, self.caller = ending, callers, callers[0]
        self._parts = _parts(ending.small.value)
        # The places among them of the graph's values.
        self._graph: list[int] = []
        # Each of those that is an expression becomes a statement of the graph.
        self.statements: list[Unit] = []
        # What the caller needs of it now.
        self.names: list[str] = []

    def follow(self, definitions: Definitions) -> bool:
        """Make the callers' names stand for the function's own values. False if none does."""
        if isinstance(self._ending.small.value, cst.Dict):
            return self._follow_items(definitions)
        for number, node in enumerate(self._parts):
            targets = [_targets(caller)[number] for caller in self._callers if caller.assigned]
            values = [v for each in self._callers for v in each.values if v.targets[0] in targets]
            read = definitions.resolve(node, self._ending, True) if dotted(node) else None
            if read is None and values and values[0].seen.has(facts.LIVE):
                read = Read(self._name_the_result(node, values[0].key[1], values[0].seen))
            if read and seems_of_graph(read.value):
                self._graph.append(number)
                self._ending.source.dropped.add(node)
                for value in values:
                    value.given = Read(read.value)
        return bool(self._graph)

    def _follow_items(self, definitions: Definitions) -> bool:
        """For a dict of the graph's values, which its one caller only indexes with strings."""
        caller, returned = self.caller, self._ending.small.value
        seen = caller.source.seen(caller.assigned)
        keys = [text_of(getattr(element, "key", None)) for element in returned.elements]
        uses = _items_taken(caller) if len(self._callers) == 1 and caller.assigned else {}
        are_live = len(seen.items) == len(keys) and all(i.has(facts.LIVE) for i in seen.items)
        if not (uses and are_live and set(uses.values()).issubset(filter(None, keys))):
            return False
        for number, (key, node) in enumerate(zip(keys, self._parts)):
            read = definitions.resolve(node, self._ending, True) if dotted(node) else None
            value = read.value if read else self._name_the_result(node, key, seen.items[number])
            definitions.items.update((use, value) for use in uses if uses[use] == key)
            self._graph.append(number)
            self._ending.source.dropped.add(node)
        return True

    def add(self, name: str) -> str:
        self.names += [name] * (name not in self.names)
        return name

    def write(self, units: Sequence[Unit]) -> None:
        ending, source = self._ending, self._ending.source
        if len(self._graph) < len(self._parts) or self.names:
            returned = functools.partial(self._joined, ending, self._parts)
            if self.statements:
                source.out.edits_of(ending.node).after.append(lambda: f"return {returned()}\n")
            else:
                source.out.replace(ending.small.value, returned)
            for caller in (each for each in self._callers if each.assigned):
                taken = functools.partial(self._joined, caller, _targets(caller))
                caller.source.out.replace(caller.small.targets[0].target, taken)
            return
        if not self.statements:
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

    def _name_the_result(self, node: Any, name: str, seen: facts.Seen) -> Value:
        ending = self._ending
        unit = Unit(ending.source, ending.node, ending.scope, ending.home, ending.contexts, [node])
        unit.code, unit.is_fixed = node, False
        value = Value(unit, (ending.scope, re.sub(r"\W|^(?=\d)", "_", name)), seen)
        unit.values.append(value)
        unit.wrap(lambda code: f"{value.name} = {code}")
        self.statements.append(unit)
        ending.source.moved.add(node)
        return value

    def _joined(self, unit: Unit, nodes: Sequence[Any]) -> str:
        kept = (node for number, node in enumerate(nodes) if number not in self._graph)
        return ", ".join([*map(unit.source.out.text, kept), *self.names])


def find_exports(
    program: Program, units: list[Unit], definitions: Definitions
) -> dict[Any, Export]:
    """For each method, and each function with one caller, whose only `return` has such values."""
    by_call = {getattr(unit.small, "value", None): unit for unit in units}
    found = {}
    endings = [unit for unit in units if isinstance(unit.small, cst.Return) and unit.small.value]
    for ending in endings:
        function, calls = ending.scope, program.callers(ending.scope)
        callers = [by_call[call] for call in calls if call in by_call]
        is_only = ending.source.tree.within(function, cst.Return) == [ending.small]
        are_known = len(callers) == len(calls) and (len(calls) == 1 or ending.home is not function)
        count = 1 if isinstance(ending.small.value, cst.Dict) else len(_parts(ending.small.value))
        fit = (
            len(_targets(c)) == count if c.assigned else isinstance(c.small, cst.Expr)
            for c in callers
        )
        if callers and is_only and are_known and all(fit):
            export = Export(ending, callers)
            if export.follow(definitions):
                found[function] = export
                units[units.index(ending) : units.index(ending)] = export.statements
    return found


def _parts(node: Any) -> list[Any]:
    is_several = isinstance(node, (cst.Tuple, cst.Dict))
    return [element.value for element in node.elements] if is_several else [node]


def _items_taken(caller: Unit) -> dict[Any, str]:
    """Each `name["key"]` for the name that it assigns; none, if that has any other use."""
    tree, (target,) = caller.source.tree, _targets(caller)
    if not isinstance(target, cst.Name) or len(tree.values(target)) > 1:
        return {}
    name = target.value
    uses = (tree.parent[use] for use in tree.uses(name) if tree.home(name, use) is caller.scope)
    found = {}
    for use in uses:
        if not isinstance(use, cst.Subscript) or use in tree.targets:
            return {}
        found[use] = text_of(getattr(use.slice[0].slice, "value", None))
    return found


def _targets(caller: Unit) -> list[Any]:
    return _parts(caller.small.targets[0].target)


def _is_docstring(unit: Unit) -> bool:
    return unit.small is not None and must_come_first(unit.node)
