"""Finds where something that a step would make can be made once, with the same arguments."""

from __future__ import annotations

from typing import Any, Collection, NamedTuple, Sequence

import libcst as cst

from tfbridge._port.graph.units import Unit
from tfbridge._port.porting import Porting
from tfbridge._port.state.creators import Use

_LOOPS = (cst.For, cst.While, cst.ListComp, cst.GeneratorExp, cst.DictComp, cst.SetComp)
_BRANCHES = (cst.If, cst.IfExp, cst.Try)


class Place(NamedTuple):
    """Before `statement`, under a name that starts with `prefix`. `unit` needs it first."""

    unit: Unit
    statement: Any
    home: Any
    prefix: str
    # The parameters in its arguments, each with the expression that its callers give.
    substitutes: dict[Any, Any]


class Places:
    def __init__(self, porting: Porting, moved: Collection[cst.Assign]) -> None:
        """`moved` has the helpers' statements that are going to move, as they are planned."""
        self._program, self._flow, self._moved = porting.program, porting.flow, moved

    def find(
        self, node: Any, settings: Sequence[Any], uses: Sequence[Use], is_free_if_unused: bool
    ) -> Place | None:
        """None if other arguments to the script could make it run more often, or less."""
        units = [use.unit for use in uses if use.unit]
        unit = min(units, key=lambda each: each.position)
        unsure = _LOOPS if is_free_if_unused else (*_LOOPS, *_BRANCHES)
        is_sure = all(self._is_sure(call, use, unsure) for use in uses for call in use.calls)
        is_near = node in unit.source.tree.order and all(each.scope is unit.scope for each in units)
        place = self._visible_from(node, unit) if is_sure and is_near else None
        return (
            place if place and all(self._has(each, place, uses, -1) for each in settings) else None
        )

    def _is_sure(self, call: cst.Call, use: Use, unsure: tuple[type, ...]) -> bool:
        program, tree = self._program, self._program.of(call).tree
        around, scope = list(tree.around(call)), tree.scope[call]
        if use.unit and scope is use.unit.scope:
            return not any(tree.holds(use.unit.node, n) and isinstance(n, unsure) for n in around)
        has_run = all(program.of(caller).executions(caller) for caller in program.callers(scope))
        is_named = not isinstance(scope, cst.Lambda)
        return has_run and is_named and not any(isinstance(node, unsure) for node in around)

    def _visible_from(self, node: Any, unit: Unit) -> Place | None:
        program, tree = self._program, unit.source.tree
        place, scope = Place(unit, unit.node, unit.home, "", {}), tree.scope[node]
        if isinstance(unit.home, cst.ClassDef):
            return place._replace(prefix="self.") if program.class_of(scope) is unit.home else None
        if tree.holds(unit.scope, node):
            return place
        # Beside the helper, it is made on import: before any seed that a function sets.
        seeds = program.calls("set_random_seed")
        is_seeded = any(program.scope(call) is not source.tree.module for source, call in seeds)
        if is_seeded or scope is tree.module or tree.scope[scope] is not tree.module:
            return None
        return place._replace(statement=scope, home=tree.module)

    def _has(self, node: Any, place: Place, uses: Sequence[Use], depth: int) -> bool:
        """Whether the place has the value of an expression in the function of `calls[depth]`."""
        if any(read.value.is_graph for read in self._flow.reads_in(node, place.unit)):
            return False
        names = self._program.of(node).free_names(node)
        return all(self._has_name(name, place, uses, depth) for name in names)

    def _has_name(self, name: cst.Name, place: Place, uses: Sequence[Use], depth: int) -> bool:
        tree = place.unit.source.tree
        home, values = tree.home(name.value, name), tree.values(name)
        if name.value == "self":
            return bool(place.prefix)
        if place.statement is place.unit.node and home in (tree.module, place.unit.scope):
            return True
        if home is tree.module:
            own = [value for value in values if not isinstance(value, str)]
            may_be_a_flag = bool(own) and isinstance(tree.parent[name], cst.Attribute)
            is_set = all(tree.order[value] < tree.order[place.statement] for value in own)
            return is_set and not may_be_a_flag
        if len(values) == 1 and isinstance(values[0], cst.Param):
            return self._substitute(name, values[0], place, uses, depth)
        return len(values) == 1 and tree.parent.get(values[0]) in self._moved

    def _substitute(
        self, name: cst.Name, parameter: cst.Param, place: Place, uses: Sequence[Use], depth: int
    ) -> bool:
        if any(len(use.calls) <= -depth for use in uses):
            return False
        arguments = [self._program.argument(use.calls[depth - 1], parameter) for use in uses]
        given: list[Any] = [each.value if each else parameter.default for each in arguments]
        tree = place.unit.source.tree
        if not all(node in tree.order for node in given) or len(set(map(tree.source, given))) > 1:
            return False
        place.substitutes[name] = given[0]
        return self._has(given[0], place, uses, depth - 1)
