"""Keeps in a store what is made by code that runs several times, with other variables each time."""

from __future__ import annotations

import collections
import functools
import itertools
from typing import Any, Iterator, Sequence

import libcst as cst

from tfbridge._port.graph.units import Unit
from tfbridge._port.porting import Porting
from tfbridge._port.rewrites.calls import Unported, bound, is_none
from tfbridge._port.state.creators import NAMED, VARIABLE, Creator
from tfbridge._port.state.graphs import renew_the_store, store_at
from tfbridge._port.text import indented
from tfbridge._port.watching import facts

_SCOPE = ["name_or_scope", "default_name", "values", "initializer", "regularizer"]
_HARMLESS = (
    "name_or_scope",
    "default_name",
    "values",
    "reuse",
    "use_resource",
    "auxiliary_name_scope",
)


def store(creator: Creator) -> None:
    source = creator.source
    name = store_at(creator.porting, creator.call)

    def call(function: str, arguments: list[str]) -> str:
        column = source.tree.span(creator.call)[0][1]
        indent = source.out.indent_of(creator.call)
        return source.out.bracketed(f"{name}.{function}(", arguments, ")", indent, column)

    def text() -> str:
        if creator.kind == NAMED:
            start = f"lambda: {creator.initial_value()}"
            found = call("variable", [creator.own_name(), start, *creator.trainable()])
            return creator.regularized(found)
        if not creator.layer:
            function = "unshared" if creator.kind == VARIABLE else "keep"
            return creator.used_as(call(function, [f"lambda: {creator.made()}"]))
        objects = []
        for number, part in enumerate(creator.layer.parts):
            own = creator.name() and creator.own_name()
            suffix = source.spelled(' + "_norm"') * number
            named = [f"name={own}{suffix}"] if own else []
            objects.append(call("layer", [part.new_name(), *part.arguments(), *named]))
        return creator.used_as(*objects)

    source.out.replace(creator.call, text)
    _inline_first_value(creator)
    if creator.name() is not None and creator.name() in source.dropped:
        source.dropped.discard(creator.name())
        for unit in creator.units():
            if creator.porting.flow.unit_of(creator.call):
                unit.reads += creator.porting.flow.reads_in(creator.name(), unit)


def _inline_first_value(creator: Creator) -> None:
    """A tensor that a step has computed cannot be a variable's first value."""
    source, tree = creator.source, creator.source.tree
    node: Any = creator.given.get("initial_value", creator.given.get("initializer"))
    value = tree.value(node) if isinstance(node, cst.Name) else node
    if value is node or value not in tree.order or source.seen(value).kind != facts.TENSOR:
        return
    uses = [use for use in tree.uses(node.value) if tree.scope[use] is tree.scope[value]]
    if uses == [node] and creator.porting.flow.unit_of(node) is None:
        source.out.replace(node, functools.partial(source.out.text, value))
        source.out.edits_of(tree.statement(value)).is_removed = True
        source.out.edits_of(tree.statement(node)).first.append(
            source.out.comments(tree.statement(value))
        )


def port_scopes(porting: Porting, stored: Sequence[Creator]) -> None:
    """A variable scope names what the store holds. Without anything stored, it only names ops."""
    program = porting.program
    functions = {program.scope(creator.call) for creator in stored}
    for source, call in program.calls("variable_scope"):
        holder = source.tree.statement(call)
        with porting.leaving(call):
            given = _arguments(porting, call)
            if source.is_dropped(call):
                continue
            below = {program.scope(call), *program.functions_below(holder)}
            function = f"{store_at(porting, call)}.scope" if functions & below else "tf.name_scope"
            source.dropped.update(node for key, node in given.items() if key not in _SCOPE[:2])
            source.out.replace(call, functools.partial(_scope_call, porting, call, function))
    if stored:
        renew_the_store(porting)
    _wrap_units(porting, stored)
    for helper in dict.fromkeys(f for each in stored for f in _called_again(porting, each)):
        source = program.of(helper)
        # No `self` exists where a method is decorated.
        common = store_at(porting, source.tree.statement(program.class_of(helper) or helper))
        decorator = f"@{common}.block({source.literal(helper.name.value)})\n"
        source.out.edits_of(helper).first.append(decorator)


def _called_again(porting: Porting, creator: Creator) -> Iterator[cst.FunctionDef]:
    """The helpers that one unit calls twice for the same unnamed variables, in the same scope."""
    program, uses = porting.program, creator.uses if creator.name() is None else []
    for first, second in itertools.combinations(uses, 2):
        if first.unit is second.unit and first.variables and first.variables == second.variables:
            parted = (a for a, b in zip(first.calls, second.calls) if a is not b)
            call = next(parted, first.calls[max(len(first.calls) - 2, 0)])
            is_same_scope = first.scope in {e.scope for e in program.of(call).executions(call)}
            is_one_object = first.owner == second.owner
            if program.callee(call) and is_same_scope and is_one_object:
                yield program.callee(call)


def _arguments(porting: Porting, call: cst.Call) -> dict[str, Any]:
    source = porting.program.of(call)
    given = bound(source, call, _SCOPE)
    for key, node in given.items():
        if key not in _HARMLESS and not is_none(node):
            raise Unported(f"A scope's `{key}` is not passed on", "it at each variable and layer")
    first = given.get("name_or_scope")
    is_object = call.args and porting.program.seen_argument(call, call.args[0]).kind == facts.SCOPE
    if is_object and not porting.program.is_call_of(first, "get_variable_scope"):
        raise Unported("This enters the object of another scope", "the scope's name")
    return given


def _scope_call(porting: Porting, call: cst.Call, function: str) -> str:
    source, given = porting.program.of(call), _arguments(porting, call)
    texts = [source.out.text(given[key]) for key in _SCOPE[:2] if key in given]
    if function == "tf.name_scope":
        texts = [" or ".join(text for text in texts if text != "None")]
    elif "name_or_scope" not in given:
        texts.insert(0, "None")
    return f"{source.spelled(function)}({', '.join(texts)})"


def _wrap_units(porting: Porting, stored: Sequence[Creator]) -> None:
    """Each unit enters its own scopes, since a step may run it without those around it."""
    variables: dict[Unit, list[frozenset[str]]] = collections.defaultdict(list)
    unnamed: dict[Unit, set[str]] = collections.defaultdict(set)
    for creator in stored:
        for unit in creator.units():
            uses = [use for use in creator.uses if use.unit is unit]
            variables[unit] += [use.variables for use in uses if creator.name() is None]
            if creator.name() is None and not creator.is_global_step:
                unnamed[unit].update([use.scope for use in uses] or [""])
                unnamed[unit].update([""] * (creator.kind == VARIABLE))  # It needs a block.
    # What has no name goes by its order within a block. Units that share it have one block.
    leaders = {
        unit: min(
            (
                other
                for other in variables
                if other is unit or (set(variables[other]) & set(own)) - {frozenset()}
            ),
            key=lambda each: each.position,
        )
        for unit, own in variables.items()
    }
    labels: dict[Unit, str] = {}
    for unit in sorted(variables, key=lambda each: each.position):
        scopes = [c for c in unit.contexts if porting.program.is_call_of(c, "variable_scope")]
        scopes = [
            c
            for c in scopes
            if not porting.program.is_call_of(c.args[0].value, "get_variable_scope")
        ]
        others = {
            s for other, own in unnamed.items() if leaders[other] is not leaders[unit] for s in own
        }
        lexical = {unit.source.executions(c)[0].scope for c in scopes if unit.source.executions(c)}
        is_clear = not scopes and not lexical and unnamed[unit].isdisjoint({"", *others})
        made = [own for own in variables[unit] if own]
        is_each = isinstance(unit.home, cst.ClassDef) and len(made) == len(set(made))
        label = ""
        if unnamed[unit] and not (is_clear and not isinstance(unit.home, cst.ClassDef)):
            label = labels.setdefault(
                leaders[unit], _label(leaders[unit], set(labels.values()), is_each)
            )
        if scopes or label:
            for scope in scopes:
                for key, node in _arguments(porting, scope).items():
                    if key in _SCOPE[:2]:
                        unit.reads += porting.flow.reads_in(node, unit)
            unit.wrap(functools.partial(_within, porting, unit, scopes, label))


def _label(unit: Unit, taken: set[str], is_for_each_object: bool) -> str:
    name = unit.values[0].key[1] if unit.values else "block"
    for number in range(len(taken) + 1):
        label = unit.source.literal(f"{name}_{number + 1}" if number else name)
        label = f"(self, {label})" if is_for_each_object else label
        if label not in taken:
            break
    return label


def _within(porting: Porting, unit: Unit, scopes: list[Any], label: str, code: str) -> str:
    name = store_at(porting, unit.node)
    items = [_scope_call(porting, scope, f"{name}.scope") for scope in scopes]
    items += [f"{name}.block({label})"] * bool(label)
    return f"with {', '.join(items)}:\n{indented(code, unit.source.out.indent)}"
