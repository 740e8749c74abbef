"""The values that each unit defines, and which of them a name means where it is read."""

from __future__ import annotations

import collections
from typing import Any, Tuple

import libcst as cst

from tfbridge._port.graph.builders import Builders
from tfbridge._port.graph.units import Read, Role, Unit, Value, is_variable, stores_in
from tfbridge._port.program import Program
from tfbridge._port.watching import facts
from tfbridge._source.tree import Tree, dotted, method, receiver

# A scope or a class, and a name in it.
Key = Tuple[Any, str]
_CONTAINERS = (cst.List, cst.ListComp, cst.Dict, cst.DictComp)


class Definitions:
    def __init__(self, program: Program, builders: Builders) -> None:
        self._program, self._builders = program, builders
        self._values: dict[Key, list[Value]] = collections.defaultdict(list)
        self.parameters: list[Value] = []
        # What each `graph["loss"]` stands for, where a function has returned such a dict.
        self.items: dict[Any, Value] = {}
        for scope in builders.scopes:
            if isinstance(scope, cst.FunctionDef):
                self._define_parameters(scope)
        for unit in builders.units:
            self._define(unit)

    def values_of(self, key: Key) -> list[Value]:
        return self._values.get(key, [])

    def resolve(self, node: Any, unit: Unit, is_of_graph: bool) -> Read | None:
        """What a name or attribute means in a unit. What a run fetches or feeds `is_of_graph`."""
        if node in self.items:
            return Read(self.items[node], node)
        owner = node.value if isinstance(node, cst.Attribute) else None
        key = self._key(node) if is_variable(node) else self._key_of_object(node, is_of_graph)
        value = self._latest(key, unit, is_variable(node)) if key else None
        if value is not None and value.given is not None:
            return Read(value.given.value, node, owner or value.given.owner)
        return Read(value, node, owner) if value else None

    def has_alternatives(self, read: Read, unit: Unit) -> bool:
        """Whether a branch or a loop that stays outside the steps may give it another value."""
        setter, tree = read.value.unit, unit.source.tree
        units = (other.unit for other in self.values_of(read.value.key) if other is not read.value)
        rivals = [other for other in units if other.source is setter.source is unit.source]
        return any(
            (setter.role is Role.GRAPH and _may_stand_in(tree, other, setter, unit))
            or (Role.GRAPH in (setter.role, other.role) and _comes_round(tree, other, setter, unit))
            for other in rivals
        )

    def _define_parameters(self, function: cst.FunctionDef) -> None:
        source = self._program.of(function)
        unit = Unit(source, function, function, self._builders.home_of(function), parts=[])
        for parameter in source.tree.within(function.params, cst.Param):
            if parameter.name.value != "self":
                value = Value(unit, (function, parameter.name.value), self._program.seen(parameter))
                value.targets.append(parameter)
                self._values[value.key].append(value)
                self.parameters.append(value)

    def _define(self, unit: Unit) -> None:
        own: dict[Key, Value] = {}
        if isinstance(unit.node, (cst.FunctionDef, cst.ClassDef)):
            own[unit.scope, unit.node.name.value] = Value(unit, (unit.scope, unit.node.name.value))
        for node, seen, changes in [] if own else self._stores(unit):
            key = self._key(node)
            if key is None:
                continue
            if key not in own:
                own[key] = Value(unit, key, seen)
                if changes or not _replaces(unit, node):
                    own[key].earlier = self._latest(key, unit)
            own[key].targets.append(node)
            own[key].seen = seen if seen.kind else own[key].seen
        unit.values += own.values()
        for key, value in own.items():
            self._values[key].append(value)

    def _stores(self, unit: Unit) -> list[tuple[Any, facts.Seen, bool]]:
        source = unit.source
        stores = [store for part in unit.parts for store in stores_in(source, part)]
        for call in filter(source.is_statement, unit.calls()):
            is_container = self._is_on_a_container(call)
            if is_variable(receiver(call)) and (is_container or method(call) == "set_shape"):
                stores.append((receiver(call), facts.UNKNOWN, True))
        return sorted(stores, key=lambda store: source.tree.order[store[0]])

    def _is_on_a_container(self, call: cst.Call) -> bool:
        """Where the run did not show what the method's object is, the source may."""
        kind = self._program.receiver_of(call).kind
        values = () if kind else self._program.values_of(receiver(call))
        return kind == facts.NEST or any(isinstance(each, _CONTAINERS) for each in values)

    def _key(self, node: Any) -> Key | None:
        if isinstance(node, cst.Name):
            return self._program.of(node).tree.home(node.value, node), node.value
        home = self._program.class_of(self._program.scope(node))
        return (home, node.attr.value) if home in self._builders.classes else None

    def _key_of_object(self, node: Any, is_of_graph: bool) -> Key | None:
        """Of `model.loss`. Where the run did not show the object's class, the name may."""
        if not isinstance(node, cst.Attribute):
            return None
        seen, name = self._program.seen(node.value), node.attr.value
        classes = [
            each
            for each in self._builders.classes
            if (each, name) in self._values
            if each.name.value == seen.name or (is_of_graph and not seen.kind)
        ]
        return (classes[0], name) if len(classes) == 1 else None

    def _latest(self, key: Key, unit: Unit, is_own: bool = True) -> Value | None:
        values = self.values_of(key)
        here = [value for value in values if is_own and value.unit.scope is unit.scope]
        earlier = [
            value
            for value in here
            if value.unit.position < unit.position
            if not are_alternatives(unit.source.tree, value.unit.node, unit.node)
        ]
        if earlier or key[0] is unit.scope:
            return earlier[-1] if earlier else None
        # From another scope, it is the graph's: the host often takes its name for a result.
        others = [value for value in values if value not in here]
        of_graph = [value for value in others if seems_of_graph(value)]
        return max(of_graph or others, key=lambda value: value.unit.position, default=None)


def seems_of_graph(value: Value) -> bool:
    if value.unit.role is Role.INPUT or value.seen.has(facts.LIVE) or value.is_op:
        return True
    earlier = value.earlier
    return earlier is not None and (earlier.seen.kind == facts.NEST or seems_of_graph(earlier))


def _replaces(unit: Unit, target: Any) -> bool:
    """Whether the unit has no use for the value that this name had before it."""
    tree, statement = unit.source.tree, unit.source.tree.statement(target)
    if statement is unit.node and (unit.small or unit.is_fixed):
        return True
    around = (node for node in tree.around(target) if tree.holds(unit.node, node))
    if any(isinstance(node, cst.If) and not node.orelse for node in around):
        return False
    uses = (node for node in tree.within(unit.node, type(target)) if node not in tree.targets)
    first = next((node for node in uses if dotted(node) == dotted(target)), None)
    if first is None or isinstance(statement, cst.For):
        return True
    return tree.order[first] > tree.order[target] and not tree.holds(statement, first)


def _may_stand_in(tree: Tree, rival: Unit, setter: Unit, reader: Unit) -> bool:
    """Whether the reader gets the rival's value when the setter's branch is not taken."""
    if are_alternatives(tree, rival.node, setter.node):
        return not are_alternatives(tree, rival.node, reader.node)
    branches = (node for node in tree.around(setter.node) if isinstance(node, cst.If))
    is_earlier = rival.scope is setter.scope and rival.position < setter.position
    return is_earlier and any(
        not (tree.holds(node, rival.node) or tree.holds(node, reader.node)) for node in branches
    )


def _comes_round(tree: Tree, rival: Unit, setter: Unit, reader: Unit) -> bool:
    """Whether the reader gets the rival's value in the next round of a loop."""
    loops = tree.loops_around(reader.node) if rival.position > reader.position else []
    return any(tree.holds(loop, rival.node) and not tree.holds(loop, setter.node) for loop in loops)


def are_alternatives(tree: Tree, first: Any, second: Any) -> bool:
    """Whether they are in the two branches of one `if`."""
    branching: list[Any] = [n for n in tree.around(first) if isinstance(n, cst.If) and n.orelse]
    return any(tree.holds(n.body, first) and tree.holds(n.orelse, second) for n in branching)
