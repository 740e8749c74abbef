"""Keeps the first value of a setting that changes later: an attribute, an item or a global.

The graph had the value that `args.rate` had when it was built. A step would follow each change.
An array or a list that is changed in place is copied.
"""

from __future__ import annotations

import itertools
from typing import Any, Iterable, Iterator, NamedTuple

import libcst as cst

from tfbridge._port.graph.contents import Changes, changed_in
from tfbridge._port.graph.flow import STATE, Flow
from tfbridge._port.graph.units import Role, Unit
from tfbridge._port.program import Program
from tfbridge._port.source import Source
from tfbridge._port.watching import facts
from tfbridge._source.tree import Tree, dotted, method, receiver, text_of

_MEMBERS = (cst.Attribute, cst.Subscript)
_ANY_KEY = "*"
# What keeps a first value, and how the two that `port` can write are written.
_NAME, _COPY, _DEEP_COPY = "a name", "a copy", "a deep copy"
_ENDINGS = {_NAME: "", _COPY: ".copy()"}


class _Setting(NamedTuple):
    """`owners` are the classes and expressions that its object may come from; None if unknown."""

    key: str
    owners: frozenset[Any] | None

    def changes(self, other: _Setting) -> bool:
        if self.owners is None or other.owners is None:
            return self.key == other.key != _ANY_KEY
        return self.key in (other.key, _ANY_KEY) and not self.owners.isdisjoint(other.owners)


def settings_to_keep(flow: Flow, units: Iterable[Unit]) -> dict[Unit, dict[Any, str]]:
    """The reads that need their first values, each with its ending. Others are marked."""
    kept = {}
    # Most of the graph's statements are followed by the same code, which is read only once.
    for following, group in itertools.groupby(units, lambda unit: _units_after(flow, unit)):
        code = _code_run_later(flow, following)
        settings = set(_set_in(flow, code))
        changed = (node for each in code for node in changed_in(flow.program, each))
        of_the_host = (node for node in changed if _is_of_the_host(flow, node))
        changes = Changes(flow.program, flow.origins, of_the_host)
        kept.update({unit: _kept_by(flow, unit, settings, changes) for unit in group})
    return kept


def _kept_by(flow: Flow, unit: Unit, later: set[_Setting], changes: Changes) -> dict[Any, str]:
    kept = {}
    for holder, node, form in _changed_reads(flow, unit, later, changes):
        if holder is unit.code and _can_be_read_before(unit, node) and form in _ENDINGS:
            kept[node] = _ENDINGS[form]
            continue
        source = flow.program.of(node)
        reason = f"`{source.tree.source(node)}` is changed after the graph has read it"
        source.leave(node, reason, f"{form} of its own for the first value")
    return kept


def keep_settings(unit: Unit, kept: dict[Any, str]) -> None:
    """Give each a name of its own, at the place where the graph read it."""
    source = unit.source
    names: dict[str, str] = {}
    for node, copying in kept.items():
        value = source.out.text(node) + copying
        if value not in names:
            name = source.fresh(f"first_{source.tree.source(node).replace('self.', '')}")
            names[value] = "self." * isinstance(unit.home, cst.ClassDef) + name
            source.out.edits_of(unit.node).before.append(f"{names[value]} = {value}\n")
        source.out.replace(node, names[value])


def _changed_reads(
    flow: Flow, unit: Unit, later: set[_Setting], changes: Changes
) -> Iterator[tuple[Any, Any, str]]:
    """Each with the code that holds it, and what would keep its first value."""
    tree, program = unit.source.tree, flow.program
    texts = {tree.source(node) for node in tree.targets if _is_set_later(flow, unit, node)}
    copied: set[Any] = set()
    for holder in _code_run_by(flow, unit) if texts or later or changes else ():
        own = program.of(holder)
        for node in _reads_from_outside(flow, unit, holder):
            wholes = (n for n in _owners_in(node) if n in copied or _is_given(n, own, unit))
            covered = {origin for whole in wholes for origin in changes.of(whole)}
            is_same_text = own is unit.source and tree.source(node) in texts
            is_set = is_same_text or any(each.changes(_setting_at(program, node)) for each in later)
            if changes.are_in_an_item_of(node) or changes.of(node) & changes.doubtful:
                yield holder, node, _DEEP_COPY
            elif not changes.of(node) <= covered:
                copied.add(node)
                yield holder, node, _COPY
            elif is_set and not covered:
                yield holder, node, _NAME


def _owners_in(node: Any) -> Iterator[Any]:
    """For `a.b[0]`, these are `a.b` and `a`."""
    while isinstance(node, _MEMBERS):
        node = node.value
        yield node


def _is_given(node: Any, source: Source, unit: Unit) -> bool:
    """Whether it is a helper's parameter, whose argument has been copied where that is needed."""
    values = source.tree.values(node) if source.tree.scope[node] is not unit.scope else ()
    return len(values) == 1 and isinstance(values[0], cst.Param) and not values[0].default


def _can_be_read_before(unit: Unit, node: Any) -> bool:
    """An item cannot if it is only read under a condition, or by an index that the unit makes."""
    tree, guards = unit.source.tree, (cst.IfExp, cst.BooleanOperation)
    is_guarded = any(isinstance(each, guards) for each in tree.around(node))
    outer = set(unit.source.free_names(unit.code)) - {read.node for read in unit.graph_reads()}
    is_sure = not is_guarded and outer.issuperset(tree.within(node, cst.Name))
    return unit.small is not None and (is_sure or not isinstance(node, cst.Subscript))


def _code_run_by(flow: Flow, unit: Unit) -> list[Any]:
    """Its own code and its helpers, with the properties and the `__call__`s that those use."""
    program, found = flow.program, [unit.code]
    callables = [f for f in program.methods if f.name.value == "__call__"]
    for holder in found:
        tree = program.of(holder).tree
        read = {node.attr.value for node in tree.within(holder, cst.Attribute)}
        called = [program.seen(call.func) for call in tree.within(holder)] if callables else []
        classes = {seen.name for seen in called if seen.kind == facts.OBJECT}
        more = list(flow.helpers_below(holder))
        more += [f for f in program.properties if f.name.value in read]
        more += [f for f in callables if program.class_of(f).name.value in classes]
        found += [function for function in dict.fromkeys(more) if function not in found]
    return found


def _reads_from_outside(flow: Flow, unit: Unit, holder: Any) -> Iterator[Any]:
    """The host's names that it reads, and then their attributes and items, the shortest first."""
    source = flow.program.of(holder)
    tree, free = source.tree, dict.fromkeys(source.free_names(holder))
    reads = (*unit.reads, *flow.hidden.get(holder, ()))
    of_the_graph = {read.node for read in reads if read.value.is_graph}
    of_the_graph.update(target for value in unit.values for target in value.targets)
    members = _members_in(tree, holder)
    set_here = {tree.source(node) for node in members if node in tree.targets}
    members.sort(key=lambda member: len(list(_owners_in(member))))
    for node in (*free, *members):
        roots = tree.within(node, cst.Name)
        if not roots or node in tree.targets or not of_the_graph.isdisjoint([node, node.value]):
            continue
        values = () if holder is unit.code else tree.values(roots[0])
        is_outer = roots[0] in free or any(isinstance(value, cst.Param) for value in values)
        is_hoisted = not flow.hoisted.isdisjoint([node, *tree.around(node)])
        is_its_own = holder is not unit.code and tree.source(node) in set_here
        parent = tree.parent[node]
        is_called = method(parent) and parent.func is node
        is_gone = source.is_dropped(node, holder) or is_hoisted
        is_live = _is_in_a_py_func(flow.program, node)
        if is_outer and not (is_gone or is_its_own or is_called or is_live):
            yield node


def _is_in_a_py_func(program: Program, node: Any) -> bool:
    """Its function is Python that each run calls again, so it did follow every change."""
    tree = program.of(node).tree
    scope = tree.scope[node]
    around = tree.around(scope) if isinstance(scope, cst.Lambda) else ()
    return any(program.is_call_of(each, "py_func py_function numpy_function") for each in around)


def _members_in(tree: Tree, holder: Any) -> list[Any]:
    return [node for kind in _MEMBERS for node in tree.within(holder, kind)]


def _code_run_later(flow: Flow, following: list[Unit]) -> list[Any]:
    program = flow.program
    later = [part for unit in following for part in unit.parts]
    for code in later:
        callees = (f for c in program.of(code).tree.within(code) for f in flow.origins.callees(c))
        later += [function for function in dict.fromkeys(callees) if function not in later]
    return [code for code in later if dotted(getattr(code, "name", None)) != "__init__"]


def _is_of_the_host(flow: Flow, node: Any) -> bool:
    unit = flow.unit_of(node)
    return unit is None or (unit.role is Role.HOST and not _makes_a_part(unit))


def _set_in(flow: Flow, code: list[Any]) -> Iterator[_Setting]:
    program = flow.program
    for holder in code:
        tree = program.of(holder).tree
        statements = [*tree.within(holder, cst.Global), *tree.within(holder, cst.Nonlocal)]
        declared = {item.name.value for statement in statements for item in statement.names}
        names = [name for name in tree.within(holder, cst.Name) if name.value in declared]
        for target in tree.targets.intersection([*names, *_members_in(tree, holder)]):
            if _is_of_the_host(flow, target):
                yield _setting_at(program, target)
        for call in tree.within(holder):
            if method(call) == "update":
                yield _Setting(_ANY_KEY, _owners(program, receiver(call), are_dicts=True))
            elif dotted(call.func) == "setattr" and len(call.args) == 3:
                key = text_of(call.args[1].value) or _ANY_KEY
                yield _Setting(key, _owners(program, call.args[0].value))


def _setting_at(program: Program, node: Any) -> _Setting:
    """A global of any of the user's modules has the program as its owner."""
    if isinstance(node, cst.Name):
        return _Setting(node.value, frozenset([program]))
    if isinstance(node, cst.Subscript):
        key = text_of(getattr(node.slice[0].slice, "value", None))
        return _Setting(key or _ANY_KEY, _owners(program, node.value, are_dicts=True))
    home = program.of(node).tree.full_name(node.value)
    if home.rpartition(".")[2] in (source.path.stem for source in program.sources):
        return _Setting(node.attr.value, frozenset([program]))
    if home:
        return _Setting(f"{home}.{node.attr.value}", frozenset([home]))
    return _Setting(node.attr.value, _owners(program, node.value))


def _owners(program: Program, node: Any, are_dicts: bool = False) -> frozenset[Any] | None:
    """The classes of the user's, or else the expressions, from which its object may come."""
    found, owners = [node], set()
    for each in found:
        owner = _class_of(program, each)
        if owner is not None:
            if are_dicts or any(dotted(base.value) != "object" for base in owner.bases):
                return None
            owners.add(owner)
            continue
        if _makes_a_dict(each) if are_dicts else _makes_a_librarys_object(program, each):
            owners.add(each)
            continue
        values = program.values_of(each)
        if isinstance(each, cst.Param):
            given = [program.argument(call, each) for call in program.callers(program.scope(each))]
            values = [argument.value for argument in given] if all(given) else []
        if not values:
            return None
        found += [value for value in values if value not in found]
    return frozenset(owners)


def _class_of(program: Program, node: Any) -> Any:
    """The class of `self`, or the user's class that this call made an object of; else None."""
    if dotted(node) == "self":
        return program.class_of(program.scope(node))
    seen = program.seen(node) if isinstance(node, cst.Call) else facts.UNKNOWN
    classes = (each for source in program.sources for each in source.tree.all(cst.ClassDef))
    found = [each for each in classes if (facts.OBJECT, each.name.value) == (seen.kind, seen.name)]
    return found[0] if len(found) == 1 else None


def _makes_a_dict(node: Any) -> bool:
    is_call = isinstance(node, cst.Call) and dotted(node.func) == "dict"
    return is_call or isinstance(node, (cst.Dict, cst.DictComp))


def _makes_a_librarys_object(program: Program, node: Any) -> bool:
    is_call = isinstance(node, cst.Call) and program.callee(node) is None
    return is_call and program.seen(node).kind != facts.OBJECT


def _makes_a_part(unit: Unit) -> bool:
    """Whether it makes a variable, a layer or an optimizer, or is not in the port."""
    is_state = any(value.seen.is_all(*STATE) for value in unit.values)
    return is_state or unit.node in unit.source.dropped


def _units_after(flow: Flow, unit: Unit) -> list[Unit]:
    """The host's statements that follow it, or follow a call or an import that led to it."""
    starts = [unit]
    for start in starts:
        callers = map(flow.unit_of, flow.program.callers(start.scope))
        starts += [each for each in dict.fromkeys(callers) if each and each not in starts]
    script = flow.program.sources[0].tree.module
    is_imported = any(isinstance(s.scope, cst.Module) and s.scope is not script for s in starts)
    return [
        other
        for other in flow.units
        if other.role is Role.HOST and not other.is_definition
        if any(other.scope is s.scope and other.position > s.position for s in starts)
        or (is_imported and other.scope is script)
    ]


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
