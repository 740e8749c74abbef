"""Keeps the host's values within reach of the statements that have moved away from them.

A step reads a name when it is traced, by which time the name may mean something else; and a method
cannot read the local names of the method that its statements came from.
"""

from __future__ import annotations

from typing import Any

import libcst as cst

from tfbridge._port.graph.flow import Flow
from tfbridge._port.graph.units import Role, Unit, Value
from tfbridge._port.watching.instrumenting import must_come_first
from tfbridge._source.tree import Tree, dotted

_MEMBERS = (cst.Attribute, cst.Subscript)


def keep_in_reach(flow: Flow, value: Value) -> None:
    unit, name = value.unit, value.key[1]
    namesakes = flow.definitions.values_of(value.key)
    later = [other for other in namesakes if other.unit.position > unit.position]
    stores = (node for other in later if not other.is_graph for node in other.targets)
    is_rebound = any(node in unit.source.tree.targets for node in stores)
    is_of_a_method = isinstance(unit.home, cst.ClassDef) and value.key[0] is unit.scope
    if value.name != name or value.is_attribute or not (is_of_a_method or is_rebound):
        return
    attributes = flow.definitions.values_of((unit.home, name)) if is_of_a_method else []
    is_stored = len(attributes) == 1 and dotted(attributes[0].unit.assigned) == name
    is_free = is_stored or (is_of_a_method and not is_rebound and not attributes)
    value.name = "self." * is_of_a_method + (name if is_free else unit.source.fresh(name))
    is_plain = unit.assigned is not None and not unit.source.tree.loops_around(unit.node)
    if is_plain and not is_stored and not any(other.earlier is value for other in later):
        nodes = [*value.targets, *(read.node for read in flow.reads_of(value))]
    else:
        moved = (read for other in flow.units if other.role is Role.GRAPH for read in other.reads)
        nodes = [read.node for read in moved if read.value is value and read.node]
        if not is_stored:
            _lines_after_definition(flow, value).append(f"{value.name} = {name}\n")
    for node in nodes:
        flow.program.of(node).out.replace(node, value.name)


def _lines_after_definition(flow: Flow, value: Value) -> list[Any]:
    unit, edits_of = value.unit, value.unit.source.out.edits_of
    if value in flow.definitions.parameters:
        own = (other for other in flow.units if other.scope is unit.scope)
        first = next(other for other in own if not (other.small and must_come_first(other.node)))
        return edits_of(first.node).before
    is_header = unit.is_fixed and unit.parts != [unit.node]
    return edits_of(unit.node.body.body[0]).before if is_header else edits_of(unit.node).after


def keep_members(flow: Flow, unit: Unit) -> None:
    """The graph had the value that `args.rate` had when it was built, whatever is set later."""
    source, tree = unit.source, unit.source.tree
    changed = {tree.source(node) for node in tree.targets if _is_set_later(flow, unit, node)}
    own = {read.node for read in unit.graph_reads()} | {t for v in unit.values for t in v.targets}
    for holder in (unit.code, *flow.helpers_below(unit.code)) if changed else ():
        members = (
            n for kind in _MEMBERS for n in flow.program.of(holder).tree.within(holder, kind)
        )
        for node in (n for n in members if n in tree.order and tree.source(n) in changed):
            is_local = tree.home(*_root_of(tree, node)) is holder
            if (
                node in own
                or node in tree.targets
                or (is_local and _root_of(tree, node)[0] != "self")
            ):
                continue
            if holder is not unit.code or unit.small is None:
                reason = f"`{tree.source(node)}` is changed after the graph has read it"
                source.leave(node, reason, "a name of its own for the first value")
                continue
            name = "self." * isinstance(unit.home, cst.ClassDef) + source.fresh(
                f"first_{tree.source(node)}"
            )
            source.out.edits_of(unit.node).before.append(f"{name} = {source.out.original(node)}\n")
            source.out.replace(node, name)


def _root_of(tree: Tree, node: Any) -> tuple[str, cst.Name]:
    root = tree.within(node, cst.Name)[0]
    return root.value, root


def _is_set_later(flow: Flow, unit: Unit, target: Any) -> bool:
    """Whether it is an attribute or an item, which code that stays sets after the unit has run."""
    tree, setter = (
        unit.source.tree,
        flow.unit_of(target) if target in unit.source.tree.order else None,
    )
    if not isinstance(target, _MEMBERS) or setter is None or setter.role is not Role.HOST:
        return False
    if setter.node in unit.source.dropped or not tree.within(target, cst.Name):
        return False
    if setter.scope is unit.scope:
        return setter.position > unit.position
    runs_the_graph = any(
        tree.holds(setter.scope, leaf) for leaf in flow.fetched if leaf in tree.order
    )
    is_second = len(tree.values(target)) > 1
    builds = any(each.role is Role.INPUT and each.scope is setter.scope for each in flow.units)
    return runs_the_graph and is_second and not builds
