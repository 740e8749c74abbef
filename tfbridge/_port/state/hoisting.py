"""Moves the making of a layer, a variable or an optimizer out of the code that each step runs."""

from __future__ import annotations

import functools
import re
from typing import Any, Callable, NamedTuple, Sequence

import libcst as cst

from tfbridge._port.graph.flow import STATE
from tfbridge._port.graph.units import Unit
from tfbridge._port.porting import Porting
from tfbridge._port.state.creators import LAYER, OPTIMIZER, Creator, Use
from tfbridge._port.state.holders import Holder, Holders
from tfbridge._port.text import DEFINITION_GAP
from tfbridge._port.watching import facts
from tfbridge._source.tree import dotted

SEEDING = "set_random_seed"
_LOOPS = (cst.For, cst.While, cst.CompFor, cst.ListComp, cst.GeneratorExp, cst.DictComp, cst.SetComp)
_BRANCHES = (cst.If, cst.IfExp, cst.Try)


class Place(NamedTuple):
    """Where something is made: before `statement`, under a name that starts with `prefix`."""

    unit: Unit
    statement: Any
    home: Any
    prefix: str
    # The parameters in its expression, with what their callers give.
    substitutes: dict[Any, Any]


class Hoisting:
    """It plans first, since one creator that cannot move sends all of them to the store."""

    def __init__(self, porting: Porting, holders: Holders) -> None:
        self._porting, self._program, self._flow = porting, porting.program, porting.flow
        self._holders = holders
        self._statements: dict[cst.Assign, tuple[Place, list[Use]]] = {}
        self._actions: list[tuple[tuple[int, int], Callable[[], None]]] = []
        self._names: dict[frozenset[str], list[str]] = {}

    def plan(self, creator: Creator) -> bool:
        """False if it has to be looked up in the store."""
        uses = [use for use in creator.uses if use.is_in_graph and not self._moves_whole(use)]
        if creator.uses and not uses:
            return True
        if len(uses) != len(creator.uses) or not (uses or creator.kind == OPTIMIZER):
            return False
        unit = self._flow.unit_of(creator.call)
        if not uses and unit is None:
            return False
        uses = uses or [Use(None, unit, [creator.call], frozenset())]  # type: ignore[arg-type]
        known = [*self._names, *(own for each in self._holders.all for own in each.variables)]
        if uses[0].variables in known and uses[0].variables and _is_one_object(uses):
            self._actions.append(((10**12, 0), functools.partial(self._share, creator)))
            return True
        if any(own & use.variables for own in known for use in uses):
            return False
        is_single = _is_one_object(uses) and (creator.kind != OPTIMIZER or _runs_once(uses))
        place = is_single and self._place(creator.call, creator.settings(), uses, creator.kind)
        if place:
            self._names[uses[0].variables] = []
            self._later(place, creator.call, functools.partial(self._hoist, creator, place, uses))
        return bool(place)

    def carry_out(self) -> None:
        for _, action in sorted(self._actions, key=lambda pair: pair[0]):
            action()

    def _later(self, place: Place, node: Any, action: Callable[[], None]) -> None:
        self._actions.append(((place.unit.position, len(self._actions)), action))

    def _moves_whole(self, use: Use) -> bool:
        """Whether it is within a helper's `name = ...` that makes only state, and can move."""
        for depth, call in enumerate(use.calls[1:], start=1):
            source = self._program.of(call)
            line = source.tree.statement(call)
            node = line.body[0] if isinstance(line, cst.SimpleStatementLine) else None
            if node in self._statements:
                return True
            target = node.targets[0].target if isinstance(node, cst.Assign) else None
            if not isinstance(target, cst.Name) or len(line.body) > 1 or len(source.tree.values(target)) > 1:
                continue
            seen = source.facts.values.get(source.number(node.value), [])
            is_state = seen and all(each.is_all(facts.VARIABLE, facts.LAYER) for each in seen)
            if not is_state or self._porting.needs_of(line) or len({frozenset(s.variables()) for s in seen}) > 1:
                continue
            own = Use(use.execution, use.unit, use.calls[: depth + 1], frozenset(seen[0].variables()))
            is_known = any(own.variables & other for other in self._names)
            reads_graph = any(self._reads_graph(helper) for helper in self._flow.helpers_below(line))
            place = not (is_known or reads_graph) and self._place(line, [node.value], [own], "")
            if place:
                self._statements[node], self._names[own.variables] = (place, [own]), []
                self._later(place, line, functools.partial(self._move, line, place, seen[0]))
                return True
        return False

    def _reads_graph(self, helper: Any) -> bool:
        return any(read.value.is_graph for read in self._flow.hidden[helper])

    def _place(self, node: Any, settings: Sequence[Any], uses: Sequence[Use], kind: str) -> Place | None:
        program, units = self._program, [use.unit for use in uses if use.unit]
        unit, scope = min(units, key=lambda each: each.position), program.scope(node)
        unsure = (*_LOOPS, *_BRANCHES) if kind not in (OPTIMIZER, LAYER) else _LOOPS
        for use in uses:
            for call in use.calls:
                tree, helper = program.of(call).tree, program.scope(call)
                around = [n for n in tree.around(call) if helper is not unit.scope or tree.holds(use.unit.node, n)]  # type: ignore[union-attr]
                callers = program.callers(helper) if helper is not unit.scope else []
                is_repeated = any(isinstance(each, unsure) for each in around) or isinstance(helper, cst.Lambda)
                if is_repeated or not all(program.of(c).executions(c) for c in callers):
                    return None
        if any(each.scope is not unit.scope for each in units) or program.of(node) is not unit.source:
            return None
        place = Place(unit, unit.node, unit.home, "", {})
        if isinstance(unit.home, cst.ClassDef):
            if program.class_of(scope) is not unit.home:
                return None
            place = place._replace(prefix="self.")
        elif not unit.source.tree.holds(unit.scope, node):
            is_seeded = any(program.scope(c) is not s.tree.module for s, c in program.calls(SEEDING))
            if is_seeded or program.scope(scope) is not unit.source.tree.module:
                return None
            place = place._replace(statement=scope, home=program.scope(scope))
        is_known = all(self._can_be_had(each, place, uses, -1) for each in settings)
        return place if is_known else None

    def _can_be_had(self, node: Any, place: Place, uses: Sequence[Use], depth: int) -> bool:
        """Whether this expression, which is in the function of `calls[depth]`, has its value there."""
        source = self._program.of(node)
        tree = source.tree
        if any(read.value.is_graph for read in self._flow.reads_in(node, place.unit)):
            return False
        for name in source.free_names(node):
            home, values = tree.home(name.value, name), tree.values(name)
            if name.value == "self":
                if not place.prefix:
                    return False
            elif home is tree.module or home is place.unit.scope and place.statement is place.unit.node:
                if place.statement is not place.unit.node and not self._is_set_before(name, place):
                    return False
            elif len(values) == 1 and isinstance(values[0], cst.Param):
                if not self._substitute(name, values[0], place, uses, depth):
                    return False
            elif not (len(values) == 1 and tree.parent.get(values[0]) in self._statements):
                return False
        return True

    def _is_set_before(self, name: cst.Name, place: Place) -> bool:
        tree = place.unit.source.tree
        values = [value for value in tree.values(name) if not isinstance(value, str)]
        is_flag = values and isinstance(tree.parent[name], cst.Attribute)
        return not is_flag and all(tree.order[value] < tree.order[place.statement] for value in values)

    def _substitute(self, name: cst.Name, parameter: cst.Param, place: Place, uses: Sequence[Use], depth: int) -> bool:
        if any(len(use.calls) <= -depth for use in uses):
            return False
        arguments = [self._program.argument(use.calls[depth - 1], parameter) for use in uses]
        given = [argument.value if argument else parameter.default for argument in arguments]
        tree = place.unit.source.tree
        if not all(node is not None and node in tree.order for node in given):
            return False
        place.substitutes[name] = given[0]
        is_same = len({tree.source(node) for node in given}) == 1
        return is_same and self._can_be_had(given[0], place, uses, depth - 1)

    def _put(self, place: Place, lines: Callable[[], str]) -> None:
        source = place.unit.source
        for name, given in place.substitutes.items():
            source.out.replace(name, functools.partial(source.out.text, given))
            source.dropped.add(name)
        before = source.out.edits_of(place.statement).before
        if place.statement is not place.unit.node and not before:
            source.out.edits_of(place.statement).first.append("")
            source.out.edits_of(place.statement).comments = lambda comments: DEFINITION_GAP + comments
        before.append(lines)

    def _move(self, line: Any, place: Place, seen: facts.Seen) -> None:
        source, target = place.unit.source, line.body[0].targets[0].target
        tree, old = source.tree, target.value
        others = [n for n in tree.all(cst.Name) if n.value == old and tree.home(old, n) is not tree.scope[line]]
        is_taken = any(tree.home(old, n) in (place.home, tree.module) for n in others) or old in self._taken()
        name = place.prefix + (source.fresh(f"{tree.scope[line].name.value}_{old}") if is_taken or tree.bindings(old, tree.module) else old)
        for node in tree.within(tree.scope[line], cst.Name):
            if node.value == old and name != old:
                source.out.replace(node, name)
        source.out.edits_of(line).is_removed = True
        self._put(place, lambda: source.out.lines(line).lstrip("\n"))
        variables = frozenset(seen.variables())
        self._names[variables] = [name]
        is_lazy = any(leaf.kind == facts.LAYER for leaf in seen.leaves())
        self._holders.all.append(Holder(lambda: name, place.unit, place.home, [variables], seen.kind, is_lazy))

    def _taken(self) -> set[str]:
        return {name.rpartition(".")[2] for names in self._names.values() for name in names}

    def _hoist(self, creator: Creator, place: Place, uses: Sequence[Use]) -> None:
        source, out = creator.source, creator.source.out
        name = self._name_for(creator, place)
        names = [name, *(source.fresh(f"{name}_norm") for _ in creator.layer.parts[1:])] if creator.layer else [name]
        room = len(out.indent_of(place.statement)) + len(place.prefix) + len(" = ")

        def lines() -> str:
            if not creator.layer:
                return f"{place.prefix}{name} = {creator.made('', room + len(name))}\n"
            made = []
            for part, own in zip(creator.layer.parts, names):
                is_default = re.fullmatch(rf"{_snake(part.new_name())}(_\d+)?", own) or "metrics" in part.name
                arguments = [*part.arguments(), *[f"name={source.literal(own)}"] * (not is_default)]
                call = out.bracketed(f"{part.new_name()}(", arguments, ")", "", room + len(own))
                made.append(f"{place.prefix}{own} = {call}\n")
            return "".join(made)

        self._put(place, lines)
        full = self._names[uses[0].variables] = [place.prefix + each for each in names]
        out.replace(creator.call, lambda: creator.used_as(*full))
        kind = facts.OPTIMIZER if creator.kind == OPTIMIZER else facts.VARIABLE
        is_lazy = not creator.uses or not creator.uses[0].execution.result.is_all(facts.VARIABLE, facts.OPTIMIZER)
        kind = facts.LAYER if is_lazy and kind != facts.OPTIMIZER else kind
        for number, own in enumerate(full):
            variables = [_part_of(use.variables, number, len(full)) for use in _by_owner(uses)]
            self._holders.all.append(Holder(lambda own=own: own, place.unit, place.home, variables, kind, kind == facts.LAYER))  # type: ignore[misc]

    def _share(self, creator: Creator) -> None:
        variables = creator.uses[0].variables
        names = self._names.get(variables)
        with self._porting.leaving(creator.call):
            found = names or [h.name() for h in self._holders.covering(creator.call, variables)]
            creator.source.out.replace(creator.call, lambda: creator.used_as(*found))
            creator.source.dropped.update(n for n in creator.settings() if creator.source.tree.holds(creator.call, n))

    def _name_for(self, creator: Creator, place: Place) -> str:
        source = creator.source
        target = dotted(getattr(getattr(place.unit.small, "targets", [None])[0], "target", None))
        target = target.rpartition(".")[2] if self._flow.unit_of(creator.call) else ""
        if creator.kind == OPTIMIZER:
            several = sum(c.row.kind == OPTIMIZER for c in self._porting.conversions.values()) > 1
            stem = re.sub(r"(?i)_?(train(er|ing)?|optimi[sz]er?|optim|solver|opt|op|step)(?![a-z])", "", target)
            wanted = f"{stem}_optimizer" if several else "optimizer"
            is_free = target == wanted and all(value.is_op for value in place.unit.values)
            is_free = is_free and all(use in self._flow.fetched_names for use in source.tree.uses(target))
            return wanted if is_free and len(source.tree.values(place.unit.values[0].targets[0])) == 1 else source.fresh(wanted, within=place.home)
        old = creator.old_name()
        if not old or "metrics" in source.tree.tf_name(creator.call):
            return source.fresh(f"{target}_metric" if target else "metric")
        if creator.kind == LAYER:
            return source.fresh(old.lower(), "layer", place.home)
        return source.fresh(old.lower().replace("rnn/", ""), within=place.home)


def _snake(name: str) -> str:
    """What Keras calls a layer of this class."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=D)(?=T)", "_", name.rpartition(".")[2]).lower()


def _part_of(variables: frozenset[str], number: int, parts: int) -> frozenset[str]:
    """A normalizer's variables are in a scope within its layer's."""
    depth = min((key.count("/") for key in variables), default=0)
    return frozenset(k for k in variables if parts == 1 or (k.count("/") > depth) == bool(number))


def _by_owner(uses: Sequence[Use]) -> list[Use]:
    return list({use.execution and use.execution.owner: use for use in uses}.values())


def _is_one_object(uses: Sequence[Use]) -> bool:
    """Whether it always gave the same variables, and other ones to each object of its class."""
    pairs = {(use.execution and use.execution.owner, use.variables) for use in uses}
    sets = [variables for _, variables in pairs if variables]
    return len(pairs) == len(_by_owner(uses)) and len(sets) == len(set(sets))


def _runs_once(uses: Sequence[Use]) -> bool:
    return len({tuple(use.calls) for use in uses}) == 1
