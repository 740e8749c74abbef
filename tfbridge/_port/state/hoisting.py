"""Moves the making of a layer, a variable or an optimizer out of the code that each step runs."""

from __future__ import annotations

import functools
import re
from typing import Any, Callable, Sequence

import libcst as cst

from tfbridge._port.graph.naming import subject_of
from tfbridge._port.porting import Porting
from tfbridge._port.state.creators import LAYER, OBJECT, OPTIMIZER, Creator, Use
from tfbridge._port.state.holders import Holder, Holders
from tfbridge._port.state.places import Place, Places
from tfbridge._port.text import DEFINITION_GAP
from tfbridge._port.watching import facts

_KINDS = {OPTIMIZER: facts.OPTIMIZER, LAYER: facts.LAYER, OBJECT: facts.LAYER}


class Hoisting:
    """It plans first, since one creator that cannot move sends all of them to the store."""

    def __init__(self, porting: Porting, holders: Holders) -> None:
        self._porting, self._flow, self._holders = porting, porting.flow, holders
        self._statements: set[cst.Assign] = set()
        self._places = Places(porting, self._statements)
        self._moves: list[tuple[int, Callable[[], None]]] = []
        self._sharers: list[Creator] = []
        # The names of the objects that have each set of variables.
        self._names: dict[frozenset[str], list[str]] = {}

    def plan(self, creator: Creator) -> bool:
        """False if it has to be looked up in the store."""
        uses = [use for use in creator.uses if use.is_in_graph and not self._moves_whole(use)]
        if creator.uses and not uses:
            return all(unit.source.is_reached(unit.node) for unit in creator.units())
        unit = self._flow.unit_of(creator.call)
        if not creator.uses and creator.kind == OPTIMIZER and unit:
            uses = [Use(0, "", unit, [creator.call], frozenset())]
        elif not uses or len(uses) != len(creator.uses) or not _is_one_object(uses):
            return False
        known = [*self._names, *(own for each in self._holders.all for own in each.variables)]
        if uses[0].variables and uses[0].variables in known:
            self._sharers.append(creator)
            return True
        overlaps = any(own & use.variables for own in known for use in uses)
        if overlaps or (creator.kind == OPTIMIZER and len({tuple(u.calls) for u in uses}) > 1):
            return False
        is_free_if_unused = creator.kind in (OPTIMIZER, LAYER)
        place = self._places.find(creator.call, creator.settings(), uses, is_free_if_unused)
        if place:
            self._names[uses[0].variables] = []
            move = functools.partial(self._move_call, creator, place, uses)
            self._moves.append((place.unit.position, move))
        return place is not None

    def carry_out(self) -> None:
        for _, move in sorted(self._moves, key=lambda pair: pair[0]):
            move()
        for creator in self._sharers:
            with self._porting.leaving(creator.call):
                self._share(creator)

    def _moves_whole(self, use: Use) -> bool:
        """Whether it is within a helper's `name = ...` that makes only state, and can move."""
        for depth, call in enumerate(use.calls[1:], start=2):
            line = self._porting.program.of(call).tree.statement(call)
            seen = self._state_made_by(line)
            if seen is None:
                continue
            if line.body[0] in self._statements:
                return True
            own = use._replace(calls=use.calls[:depth], variables=frozenset(seen.variables()))
            is_new = not any(own.variables & other for other in self._names)
            place = self._places.find(line, [line.body[0].value], [own], False) if is_new else None
            if place:
                self._statements.add(line.body[0])
                self._names[own.variables] = []
                move = functools.partial(self._move_statement, line, place, seen)
                self._moves.append((place.unit.position, move))
                return True
        return False

    def _state_made_by(self, line: Any) -> facts.Seen | None:
        """If it gives one name the same variables each time, and takes nothing from a step."""
        source = self._porting.program.of(line)
        is_line = isinstance(line, cst.SimpleStatementLine) and len(line.body) == 1
        if not (is_line and isinstance(line.body[0], cst.Assign)):
            return None
        target = line.body[0].targets[0].target
        seen = source.facts.values.get(source.number(line.body[0].value), [])
        is_state = all(each.is_all(facts.VARIABLE, facts.LAYER) for each in seen)
        is_same = len({frozenset(each.variables()) for each in seen}) == 1
        is_single = isinstance(target, cst.Name) and len(source.tree.values(target)) == 1
        is_plain = is_state and is_same and is_single and not self._porting.needs_of(line)
        return seen[0] if is_plain else None

    def _put(self, place: Place, lines: Callable[[], str]) -> None:
        source = place.unit.source
        for name, given in place.substitutes.items():
            source.out.replace(name, functools.partial(source.out.text, given))
            source.dropped.add(name)
        edits = source.out.edits_of(place.statement)
        edits.before.append(lines)
        if place.statement is not place.unit.node:
            edits.comments = lambda comments: DEFINITION_GAP + comments

    def _hold(self, name: str, place: Place, variables: list[frozenset[str]], kind: str) -> None:
        holder = Holder(lambda: name, place.unit, place.home, variables, kind, kind == facts.LAYER)
        self._holders.all.append(holder)

    def _move_statement(self, line: Any, place: Place, seen: facts.Seen) -> None:
        source, tree = place.unit.source, place.unit.source.tree
        old, function = line.body[0].targets[0].target.value, tree.scope[line]
        homes = {tree.home(old, node) for node in tree.all(cst.Name) if node.value == old}
        is_taken = bool(homes & {place.home, tree.module} or tree.bindings(old, tree.module))
        is_taken = is_taken or any(place.prefix + old in names for names in self._names.values())
        name = place.prefix + (source.fresh(f"{function.name.value}_{old}") if is_taken else old)
        for node in tree.within(function, cst.Name):
            if node.value == old:
                source.out.replace(node, name)
        source.out.edits_of(line).is_removed = True
        self._flow.hoisted.add(line)
        self._put(place, lambda: source.out.lines(line).lstrip("\n"))
        variables = frozenset(seen.variables())
        self._names[variables] = [name]
        has_layers = any(leaf.kind == facts.LAYER for leaf in seen.leaves())
        self._hold(name, place, [variables], facts.LAYER if has_layers else seen.kind)

    def _move_call(self, creator: Creator, place: Place, uses: Sequence[Use]) -> None:
        source, first = creator.source, self._name_for(creator, place)
        normalizers = creator.layer.parts[1:] if creator.layer else ()
        names = [first, *(source.fresh(f"{first}_norm") for _ in normalizers)]
        self._put(place, functools.partial(_made, creator, place, names))
        self._flow.hoisted.update(creator.settings())
        whole = self._names[uses[0].variables] = [place.prefix + name for name in names]
        source.out.replace(creator.call, lambda: creator.used_as(*whole))
        for number, name in enumerate(whole):
            variables = [_part_of(use.variables, number, len(whole)) for use in _by_owner(uses)]
            self._hold(name, place, variables, _KINDS.get(creator.kind, facts.VARIABLE))

    def _share(self, creator: Creator) -> None:
        source, variables = creator.source, creator.uses[0].variables
        names = self._names.get(variables)
        names = names or [each.name() for each in self._holders.covering(creator.call, variables)]
        source.out.replace(creator.call, functools.partial(creator.used_as, *names))
        source.dropped.update(n for n in creator.settings() if source.tree.holds(creator.call, n))

    def _name_for(self, creator: Creator, place: Place) -> str:
        fresh = functools.partial(creator.source.fresh, within=place.home)
        results = place.unit.values if self._flow.unit_of(creator.call) else []
        result = results[0].key[1] if results else ""
        if creator.kind == OPTIMIZER:
            kinds = [conversion.row.kind for conversion in self._porting.conversions.values()]
            subject = subject_of(result) if kinds.count(OPTIMIZER) > 1 else ""
            wanted = f"{subject}_optimizer".lstrip("_")
            return (
                wanted
                if result == wanted and self._flow.is_only_fetched(results[0])
                else fresh(wanted)
            )
        if "metrics" in creator.source.tree.tf_name(creator.call):
            return fresh(f"{result}_metric")
        return fresh(
            creator.old_name().lower().replace("rnn/", ""), "layer" * (creator.kind == LAYER)
        )


def _made(creator: Creator, place: Place, names: Sequence[str]) -> str:
    source, lines = creator.source, []
    indent = len(source.out.indent_of(place.statement))
    if not creator.layer:
        start = f"{place.prefix}{names[0]} = "
        return f"{start}{creator.made('', indent + len(start))}\n"
    for part, name in zip(creator.layer.parts, names):
        arguments = part.arguments()
        # An old checkpoint's variables are found by their names.
        is_automatic = re.fullmatch(rf"{_automatic_name(part.new_name())}(_\d+)?", name)
        if not is_automatic and "metrics" not in part.name:
            arguments.append(f"name={source.literal(name)}")
        start = f"{place.prefix}{name} = {part.new_name()}("
        lines.append(source.out.bracketed(start, arguments, ")", "", indent))
    return "".join(f"{line}\n" for line in lines)


def _automatic_name(kind: str) -> str:
    """What Keras calls a layer of this class."""
    return re.sub(r"(?<=[a-zD])(?=[A-Z])", "_", kind.rpartition(".")[2]).lower()


def _part_of(variables: frozenset[str], number: int, parts: int) -> frozenset[str]:
    """A normalizer's variables are in a scope within its layer's."""
    depth = min((key.count("/") for key in variables), default=0)
    return frozenset(k for k in variables if parts == 1 or (k.count("/") > depth) == bool(number))


def _by_owner(uses: Sequence[Use]) -> list[Use]:
    return list({use.owner: use for use in uses}.values())


def _is_one_object(uses: Sequence[Use]) -> bool:
    """Whether it always gave the same variables, and other ones to each object of its class."""
    pairs = {(use.owner, use.variables) for use in uses}
    sets = [variables for _, variables in pairs if variables]
    return len(pairs) == len(_by_owner(uses)) and len(sets) == len(set(sets))
