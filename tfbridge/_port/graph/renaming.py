"""Makes the graph's values local names of the new functions, so that none hides another."""

from __future__ import annotations

import functools
from typing import Any, Iterator, NamedTuple, Sequence

import libcst as cst

from tfbridge._port.graph.blocks import Block, Item, Layout, units_of
from tfbridge._port.graph.reach import keep_in_reach, keep_members
from tfbridge._port.graph.units import Unit, Value
from tfbridge._port.porting import Porting
from tfbridge._source.tree import dotted


class _Line(NamedTuple):
    reads: Sequence[Value]
    sets: Sequence[Value]


def name_values(porting: Porting, layout: Layout) -> None:
    flow, program = porting.flow, porting.program
    reads = [read for unit in layout.order for read in unit.reads]
    roots = [read for entry in layout.entries for read in entry.roots]
    nodes = {r.node: r.value for r in (*reads, *roots) if r.value.is_graph and r.node is not None}
    nodes.update((n, v) for unit in layout.order for v in unit.values for n in _settings(unit, v))
    for block in layout.functions:
        lines = _lines(layout, block.parameters, block.units, block.results)
        _keep_apart(porting, lines, _outer_names(porting, block.units, [], nodes))
    for entry, body in layout.bodies.items():
        lines = _lines(layout, [*entry.parameters(), *entry.flags], body, layout.results_of(entry))
        _keep_apart(porting, lines, _outer_names(porting, body, entry.expressions(), nodes))
    for node, value in nodes.items():
        program.of(node).out.replace(node, functools.partial(getattr, value, "name"))
    for unit in layout.order:
        keep_members(flow, unit)
    for read in reads:
        # A function within a method still sees that method's names.
        is_seen = read.node is None and isinstance(read.value.unit.home, cst.ClassDef)
        if not (read.value.is_graph or is_seen):
            keep_in_reach(flow, read.value)


def _settings(unit: Unit, value: Value) -> Iterator[cst.CSTNode]:
    """Where a unit means the value that it sets itself."""
    yield from value.targets
    if value.targets and unit.small is None:
        tree, first = unit.source.tree, value.targets[0]
        alike = (
            node for node in tree.within(unit.node, type(first)) if dotted(node) == dotted(first)
        )
        yield from (node for node in alike if tree.scope[node] is unit.scope)


def _lines(
    layout: Layout, given: Sequence[Value], body: Sequence[Item], results: Sequence[Value]
) -> list[_Line]:
    lines = [_Line([], given)]
    for item in body:
        if isinstance(item, Block):
            lines.append(_Line(item.parameters, item.results))
        else:
            lines.append(_Line(layout.inputs(item), list(filter(layout.is_passed, item.values))))
    return [*lines, _Line(results, [])]


def _outer_names(
    porting: Porting, body: Sequence[Item], expressions: Sequence[Any], local: dict[Any, Value]
) -> set[str]:
    """The names that a function takes from outside, which none of its own may hide."""
    nodes = (*(unit.code for unit in units_of(body)), *expressions)
    names = (name for node in nodes for name in porting.program.of(node).free_names(node))
    defined = {unit.values[0].name for unit in units_of(body) if unit.is_definition}
    return {name.value for name in names if name not in local} - defined


def _keep_apart(porting: Porting, lines: Sequence[_Line], outer: set[str]) -> None:
    """Rename values until each read finds the one that it means."""
    values = [value for unit in porting.flow.units for value in unit.values]
    for _ in range(sum(len(line.sets) for line in lines)):
        clash = _first_clash(lines, outer)
        if clash is None:
            return
        # A statement that changes a value, as `append` does, has one name for the old and the new.
        family, name = [clash], clash.unit.source.fresh(clash.key[1])
        for value in family:
            relatives = (each for each in values if each.earlier is value or value.earlier is each)
            family += [each for each in relatives if each not in family]
            value.name = name


def _first_clash(lines: Sequence[_Line], outer: set[str]) -> Value | None:
    meanings: dict[str, Value] = {}
    for reads, sets in lines:
        for value in reads:
            meant = meanings.get(value.name, value)
            if meant is not value and meant.earlier is not value:
                return meant
        for number, value in enumerate(sets):
            if value.name in outer or any(value.name == other.name for other in sets[:number]):
                return value
            meanings[value.name] = value
    return None
