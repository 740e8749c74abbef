"""Keeps the host's values within reach of the statements that have moved away from them.

A step reads a name when it is traced, by which time the name may mean something else; and a method
cannot read the local names of the method that its statements came from.
"""

from __future__ import annotations

from typing import Any

import libcst as cst

from tfbridge._port.graph.flow import Flow
from tfbridge._port.graph.units import Role, Value
from tfbridge._port.watching.instrumenting import must_come_first
from tfbridge._source.tree import dotted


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
