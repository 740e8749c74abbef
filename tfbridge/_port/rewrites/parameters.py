"""Gives the user's functions what they took from the graph, and takes away what they need no more."""

from __future__ import annotations

import collections
import functools
import re
from typing import Any, Callable

import libcst as cst

from tfbridge._port.graph.units import Role, Value
from tfbridge._port.porting import STEP, Porting
from tfbridge._port.watching import facts
from tfbridge._source.tree import dotted


def port_parameters(porting: Porting) -> None:
    program = porting.program
    removed = _needless(porting)
    for source in program.sources:
        for function in source.tree.all(cst.FunctionDef):
            extras = _extras(porting, function)
            if extras or removed[function]:
                text = functools.partial(_parameters, porting, function, removed[function], list(extras))
                source.out.replace(function.params, text)
            for call in program.callers(function) if extras else ():
                arguments = functools.partial(_arguments, porting, call, extras)
                program.of(call).out.wrap(call, functools.partial(_with_more, call, arguments))
            uses = source.tree.uses(function.name.value)
            if extras and (not program.callers(function) or len(uses) > len(program.callers(function))):
                if program.of(function).is_reached(function.body):
                    source.leave(function, f"This function now needs {', '.join(extras)}, and is passed on", "a `functools.partial` where it is passed")


def _needless(porting: Porting) -> dict[Any, list[cst.Param]]:
    """Such as a session or `reuse`. One that goes may leave its caller's own without a use."""
    program, removed = porting.program, collections.defaultdict(list)
    parameters = [p for source in program.sources for p in source.tree.all(cst.Param)]
    has_grown = True
    while has_grown:
        has_grown = False
        for parameter in parameters:
            function = program.scope(parameter)
            if parameter not in removed[function] and _is_needless(porting, function, parameter):
                removed[function].append(parameter)
                has_grown = True
                for call in program.callers(function):
                    argument = program.argument(call, parameter)
                    if argument is not None:
                        program.of(call).dropped.add(argument)
                        program.of(call).out.remove_items(call, [argument])
    return removed


def _is_needless(porting: Porting, function: Any, parameter: cst.Param) -> bool:
    program, source = porting.program, porting.program.of(parameter)
    tree, callers, name = source.tree, program.callers(function), parameter.name.value
    if parameter in program.needless_parameters:
        return True
    if not callers or name == "self" or parameter.star or any(a.star for c in callers for a in c.args):
        return False
    if len(tree.uses(function.name.value)) > len(callers):  # It is passed on too.
        return False
    uses = [use for use in tree.uses(name) if tree.home(name, use) is function]
    borrowed = [node for nodes in source.borrowed.values() for node in nodes]
    has_gone = all(source.is_dropped(use) and not any(tree.holds(n, use) for n in borrowed) for use in uses)
    given = (program.argument(call, parameter) for call in callers)
    is_plain = not any(program.of(arg).tree.within(arg) for arg in given if arg)
    is_session = program.seen(parameter).kind == facts.SESSION
    is_helper = function not in porting.flow.builders.scopes
    return has_gone and (is_session or (is_plain and bool(uses) and (is_helper or _is_only_of_scopes(porting, uses))))


def _is_only_of_scopes(porting: Porting, uses: list[cst.Name]) -> bool:
    """Whether it only said if variables were shared."""
    parents = (porting.program.parent(use) for use in uses)
    return all(isinstance(p, cst.If) or dotted(getattr(p, "keyword", None)) == "reuse" for p in parents)


def _extras(porting: Porting, function: cst.FunctionDef) -> dict[str, Any]:
    """Its new parameters: what the step provides by its name, and the graph's values that it reads."""
    flow, source = porting.flow, porting.program.of(function)
    unit = flow.unit_of(function)
    if function in flow.builders.scopes or (unit is not None and unit.role is Role.GRAPH):
        return {}
    extras: dict[str, Any] = {
        source.step() if name == STEP else source.shared_name(name): name for name in porting.needs_of(function)
    }
    for helper in (function, *flow.helpers_below(function)):
        for read in (each for each in flow.hidden[helper] if each.value.is_graph):
            name = read.value.key[1]
            if read.value.is_attribute and source.tree.bindings(name, function.body):
                name = source.shared_name(f"own_{name}")
            extras.setdefault(name, read.value)
            if helper is function and not isinstance(read.node, cst.Name):
                source.out.replace(read.node, name)
    return extras


def _parameters(porting: Porting, function: cst.FunctionDef, removed: list[Any], extras: list[str]) -> str:
    given, out = function.params, porting.program.of(function).out

    def text(parameter: Any) -> str:
        annotation = f": {out.text(parameter.annotation.annotation)}" if parameter.annotation else ""
        equals = " = " if annotation else "="
        default = equals + out.text(parameter.default) if parameter.default else ""
        return f"{parameter.star or ''}{parameter.name.value}{annotation}{default}"

    first = [text(each) for each in given.params if each not in removed]
    star = [text(given.star_arg)] if isinstance(given.star_arg, cst.Param) else []
    named = [text(each) for each in given.kwonly_params if each not in removed]
    has_defaults = any(each.default for each in given.params if each not in removed)
    star = star or ["*"] * bool(named or (extras and has_defaults))
    last = [text(given.star_kwarg)] if given.star_kwarg else []
    return ", ".join([*first, *star, *named, *extras, *last])


def _arguments(porting: Porting, call: cst.Call, extras: dict[str, Any]) -> list[str]:
    source, unit = porting.program.of(call), porting.flow.unit_of(call)
    function = porting.program.scope(call)
    own = {} if unit else {_identity(v): k for k, v in _extras(porting, function).items()} if isinstance(function, cst.FunctionDef) else {}
    arguments = []
    for name, meant in extras.items():
        if not isinstance(meant, Value):
            value = source.step() if meant == STEP else source.shared_name(meant)
        elif unit:
            value = next((r.value for r in unit.reads if r.value.key == meant.key), meant).name
        else:
            value = own.get(meant.key, name)
        arguments.append(f"{name}={value}")
    return arguments


def _identity(meant: Any) -> Any:
    return meant.key if isinstance(meant, Value) else meant


def _with_more(call: cst.Call, arguments: Callable[[], list[str]], text: str) -> str:
    found = re.search(rf"(?s)\A(.*?),?(\s*(?:\)\s*){{{len(call.rpar) + 1}}})\Z", text)
    assert found
    comma = "" if found[1].endswith("(") else ", "
    return f"{found[1]}{comma}{', '.join(arguments())}{found[2]}"
