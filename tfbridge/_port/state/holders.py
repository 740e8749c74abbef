"""The names by which the port holds each variable, for code that asked 1.x's graph for them."""

from __future__ import annotations

import functools
from typing import Any, Callable, Collection, Iterator, NamedTuple, Sequence

import libcst as cst

from tfbridge._port.graph.exports import Export
from tfbridge._port.graph.flow import STATE
from tfbridge._port.graph.reach import keep_in_reach
from tfbridge._port.graph.units import Unit, Value
from tfbridge._port.porting import Porting
from tfbridge._port.rewrites.calls import Unported
from tfbridge._port.state.creators import Creator
from tfbridge._port.watching import facts


class Holder(NamedTuple):
    """`variables` has a set for each time that it was made, as for each object of a class."""

    name: Callable[[], str]
    unit: Unit  # It exists once this has run.
    home: Any
    variables: Sequence[frozenset[str]]
    kind: str
    is_lazy: bool = False  # Whether it makes its variables at its first call.
    owner: str = ""  # The object whose attribute it is, outside its class.
    is_shared: bool = False  # Whether the other lists of its statement have some of `variables`.

    def all_variables(self) -> frozenset[str]:
        return frozenset().union(*self.variables)


class Holders:
    def __init__(self, porting: Porting, creators: Sequence[Creator]) -> None:
        self._porting, self._flow = porting, porting.flow
        uses = [use for creator in creators for use in creator.uses]
        self.all: list[Holder] = []
        for unit in dict.fromkeys(use.unit for use in uses if use.unit and not use.is_in_graph):
            made = frozenset().union(*(use.variables for use in uses if use.unit is unit))
            self.all += self._of(unit, made)
        # All the variables that the user's code made, and those of them that are in the store.
        self.known = {key for use in uses for key in use.variables}
        self.stored: set[str] = set()
        # Those that have a regularizer and are no layer's.
        regularized = (use for each in creators if each.has_regularizer() for use in each.uses)
        self.regularized = {key for use in regularized for key in use.variables}
        self.uses_store = False
        # The calls that would make variables with other arguments to the script, outside the store.
        self.unseen: list[Creator] = []

    def visible_from(self, node: Any) -> Iterator[Holder]:
        """With names that mean them there, in the order in which they are made."""
        program = self._porting.program
        scopes = [program.scope(node)]
        while not isinstance(scopes[-1], cst.Module):
            scopes.append(program.scope(scopes[-1]))
        for holder in sorted(self.all, key=lambda each: each.unit.position):
            if holder.home in scopes:
                yield holder
            elif isinstance(holder.home, cst.ClassDef):
                yield from self._through_objects(holder, scopes)
            elif self._flow.is_exported_to(holder.home, node):
                export = self._flow.exports[holder.home]
                name = functools.partial(_exported, export, holder)
                yield holder._replace(name=name, unit=export.caller)

    def covering(self, node: Any, wanted: Collection[str]) -> list[Holder]:
        """Those that together have these variables, but for the stored ones."""
        missing = self.known.intersection(wanted) - self.stored
        found: list[Holder] = []
        for creator in self.unseen[:1]:
            place = creator.source.remark(creator.call, "")
            raise Unported(
                f"The run did not reach {place.path}:{place.line}, which makes variables that "
                "may belong here",
                "a list of the variables and layers that are meant",
            )
        for holder in self.visible_from(node):
            is_beside = holder.is_shared and any(each.unit is holder.unit for each in found)
            if is_beside or any(own & missing for own in holder.variables):
                missing -= holder.all_variables()
                found.append(holder)
        if missing:
            name = facts.name_of(min(missing))
            raise Unported(
                f"No name here holds the variable {name}",
                "a list of the variables and layers that are meant",
            )
        return found

    def by_objects(self, node: Any, found: Sequence[Holder]) -> list[Holder]:
        """If these are all the variables of one object, that object stands for them."""
        owners = {holder.owner for holder in found} - {""}
        own = [each for each in self.visible_from(node) if each.owner in owners]
        weights = [each.variables for each in own if each.kind != facts.OPTIMIZER]
        if len(owners) != 1 or not all(any(each.variables == v for each in found) for v in weights):
            return list(found)
        (owner,) = owners
        whole = own[0]._replace(name=lambda: owner, kind=facts.OBJECT)
        for holder in own:
            holder.name()  # It becomes an attribute.
        return [whole, *(holder for holder in found if not holder.owner)]

    def _through_objects(self, holder: Holder, scopes: list[Any]) -> Iterator[Holder]:
        objects = [
            value
            for unit in self._flow.units
            for value in unit.values
            if value.key[0] in scopes and isinstance(unit.assigned, cst.Call)
            if (value.seen.kind, value.seen.name) == (facts.OBJECT, holder.home.name.value)
        ]
        for number, value in enumerate(objects):
            owner = "self." * value.is_attribute + value.key[1]
            is_own = len(holder.variables) == len(objects)
            yield holder._replace(
                name=lambda owner=owner: owner + holder.name()[len("self") :],  # type: ignore[misc]
                unit=value.unit,
                owner=owner,
                variables=holder.variables[number : number + 1] if is_own else holder.variables,
            )

    def _of(self, unit: Unit, made: frozenset[str]) -> Iterator[Holder]:
        """The names that a statement gives to what it makes, or the lists that it fills."""
        filled = [v for v in unit.values if v.earlier and v.earlier.seen.kind == facts.NEST]
        named = [v for v in unit.values if unit.assigned is not None and v.seen.is_all(*STATE)]
        for value in named:
            seen = [value.seen]
            if len(unit.values) == 1:
                seen = unit.source.facts.values.get(unit.source.number(unit.assigned), seen)
            variables = [frozenset(each.variables()) for each in seen]
            is_lazy = any(leaf.kind == facts.LAYER for leaf in value.seen.leaves())
            yield self._holder(value, variables, value.seen.kind)._replace(is_lazy=is_lazy)
        # Which of several lists has a variable is not known, so each stands for all of them.
        for value in filled if not named else ():
            yield self._holder(value, [made], facts.NEST)._replace(is_shared=len(filled) > 1)

    def _holder(self, value: Value, variables: Sequence[frozenset[str]], kind: str) -> Holder:
        def name() -> str:
            keep_in_reach(self._flow, value)
            return "self." * value.is_attribute + value.name

        home = value.key[0] if value.is_attribute else value.unit.home
        return Holder(name, value.unit, home, variables, kind)


def _exported(export: Export, holder: Holder) -> str:
    return export.add(holder.name())
