"""Makes the graph's values local names of the new functions, so that none hides another."""

from __future__ import annotations

import functools
from typing import Any, Iterator, NamedTuple, Sequence

import libcst as cst

from tfbridge._port.graph.blocks import Block, Item, Layout, units_of
from tfbridge._port.graph.reach import keep_in_reach
from tfbridge._port.graph.settings import keep_settings, settings_to_keep
from tfbridge._port.graph.units import Unit, Value
from tfbridge._port.porting import Porting
from tfbridge._port.watching import facts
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
    kept = settings_to_keep(flow, layout.order)
    copied = {node for each in kept.values() for node, copying in each.items() if copying}
    for read in reads:
        # A function within a method still sees that method's names.
        is_seen = read.node is None and isinstance(read.value.unit.home, cst.ClassDef)
        if not (read.value.is_graph or is_seen or read.node in copied):
            keep_in_reach(flow, read.value)
    for unit, settings in kept.items():
        keep_settings(unit, settings)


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
    for _ in range(2 * sum(len(line.sets) for line in lines)):
        clash = _first_clash(lines, outer)
        if clash is None:
            return
        if _split_from_successor(values, clash):
            continue
        # A statement that changes a value, as `append` does, has one name for the old and the new.
        family, name = [clash], clash.unit.source.fresh(clash.key[1])
        for value in family:
            relatives = (each for each in values if each.earlier is value or value.earlier is each)
            family += [each for each in relatives if each not in family]
            value.name = name
    clash = _first_clash(lines, outer)
    if clash is not None:
        reason = f"`{clash.key[1]}` is needed both before and after it changes"
        clash.unit.source.leave(clash.unit.node, reason, "a name for each in the original")


def _split_from_successor(values: Sequence[Value], clash: Value) -> bool:
    """A statement that rebinds a name which is still needed works on a copy under another."""
    for value in values:
        if value.earlier is clash and value.name == clash.name and _rebinds(value):
            family, name = [value], value.unit.source.fresh(value.key[1])
            for member in family:
                family += [each for each in values if each.earlier is member]
                member.name = name
            value.unit.wrap(functools.partial(_after_copying, value, clash))
            return True
    return False


def _after_copying(value: Value, earlier: Value, code: str) -> str:
    return f"{value.name} = {earlier.name}\n{code}"


def _rebinds(value: Value) -> bool:
    """Whether it leaves the earlier object as it was, which `append` does not."""
    targets, earlier = value.unit.source.tree.targets, value.earlier
    is_list = earlier is not None and earlier.seen.kind == facts.NEST
    return not is_list and all(node in targets for node in value.targets[:1])


def _first_clash(lines: Sequence[_Line], outer: set[str]) -> Value | None:
    meanings: dict[str, Value] = {}
    for reads, sets in lines:
        for value in reads:
            meant = meanings.get(value.name, value)
            if meant.earlier is value and _rebinds(meant):
                return value
            if meant is not value and meant.earlier is not value:
                return meant
        for number, value in enumerate(sets):
            twin = next((other for other in sets[:number] if other.name == value.name), None)
            if twin or value.name in outer:
                return twin if twin and value.earlier is twin else value
            meanings[value.name] = value
    return None
