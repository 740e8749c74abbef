"""Gives the user's functions what they took from the graph, and takes away what they lost."""

from __future__ import annotations

import collections
import functools
from typing import Any, Callable, Dict, Union

import libcst as cst

from tfbridge._port.graph.units import Role, Value
from tfbridge._port.porting import Porting
from tfbridge._port.source import Source
from tfbridge._port.watching import facts
from tfbridge._source.tree import dotted

# A function's new parameters by name: each is a value of the graph, or something the step provides.
_Extras = Dict[str, Union[Value, str]]


def port_parameters(porting: Porting) -> None:
    program, removed = porting.program, _remove_needless(porting)
    for source in program.sources:
        for function in source.tree.all(cst.FunctionDef):
            extras, callers = _extras(porting, function), program.callers(function)
            is_more_than_names = any(p.default or p.annotation for p in removed[function])
            if removed[function] and not (extras or is_more_than_names):
                source.out.remove_items(function.params, removed[function])
            elif extras or removed[function]:
                text = functools.partial(_parameters, source, function, removed[function], extras)
                source.out.replace(function.params, text)
            for call in callers if extras else ():
                arguments = functools.partial(_arguments, porting, call, extras)
                _add_arguments(program.of(call), call, arguments)
            is_passed_on = not callers or len(_uses_of(source, function)) > len(callers)
            if extras and is_passed_on and source.is_reached(function.body):
                source.leave(
                    function,
                    f"This function now needs {', '.join(extras)}, and is passed on",
                    "a `functools.partial` where it is passed",
                )


def _uses_of(source: Source, function: Any) -> list[cst.Name]:
    """Without those of a local variable that has the same name."""
    tree, name = source.tree, function.name.value
    return [use for use in tree.uses(name) if tree.home(name, use) is tree.scope[function]]


def _remove_needless(porting: Porting) -> dict[Any, list[cst.Param]]:
    """Such as a session or `reuse`. One that goes may leave its caller's own without a use."""
    program = porting.program
    removed: dict[Any, list[cst.Param]] = collections.defaultdict(list)
    parameters = [each for source in program.sources for each in source.tree.all(cst.Param)]
    while True:
        found = [each for each in parameters if _is_needless(porting, each)]
        if not found:
            return removed
        for parameter in found:
            parameters.remove(parameter)
            removed[program.scope(parameter)].append(parameter)
            for call in program.callers(program.scope(parameter)):
                for argument in filter(None, [program.argument(call, parameter)]):
                    program.of(call).dropped.add(argument)
                    program.of(call).out.remove_items(call, [argument])


def _is_needless(porting: Porting, parameter: cst.Param) -> bool:
    program, source = porting.program, porting.program.of(parameter)
    tree, name, function = source.tree, parameter.name.value, program.scope(parameter)
    callers = program.callers(function)
    if parameter in program.needless_parameters:
        return True
    are_all_known = callers and len(_uses_of(source, function)) <= len(callers)
    has_stars = parameter.star or any(arg.star for call in callers for arg in call.args)
    if not are_all_known or has_stars or name == "self":
        return False
    uses = [use for use in tree.uses(name) if tree.home(name, use) is function]
    borrowed = [node for nodes in source.borrowed.values() for node in nodes]
    if any(not source.is_dropped(u) or any(tree.holds(n, u) for n in borrowed) for u in uses):
        return False
    if program.seen(parameter).kind == facts.SESSION:
        return True
    given = filter(None, (program.argument(call, parameter) for call in callers))
    computes = any(program.of(argument).tree.within(argument) for argument in given)
    # A model's sizes stay in its signature, though only its placeholders may have had them.
    is_helper = function not in porting.flow.builders.scopes
    return bool(uses) and not computes and (is_helper or all(_says_reuse(tree, u) for u in uses))


def _says_reuse(tree: Any, use: cst.Name) -> bool:
    parent = tree.parent[use]
    return isinstance(parent, cst.If) or dotted(getattr(parent, "keyword", None)) == "reuse"


def _extras(porting: Porting, function: Any) -> _Extras:
    flow, source = porting.flow, porting.program.of(function)
    unit = flow.unit_of(function)
    is_helper = isinstance(function, cst.FunctionDef) and function not in flow.builders.scopes
    if not is_helper or (unit is not None and unit.role is Role.GRAPH):
        return {}
    extras: _Extras = {source.shared_name(name): name for name in porting.needs_of(function)}
    for helper in (function, *flow.helpers_below(function)):
        for read in (each for each in flow.hidden[helper] if each.value.is_graph):
            name = read.value.key[1]
            if read.value.is_attribute and source.tree.bindings(name, function.body):
                name = source.shared_name(f"own_{name}")
            extras.setdefault(name, read.value)
            if helper is function and not isinstance(read.node, cst.Name):
                source.out.replace(read.node, name)
    return extras


def _parameters(source: Source, function: Any, removed: list[Any], extras: _Extras) -> str:
    def text(parameter: cst.Param) -> str:
        written = f"{parameter.star or ''}{parameter.name.value}"
        if parameter.annotation:
            written += f": {source.out.text(parameter.annotation.annotation)}"
        if parameter.default:
            written += (" = " if parameter.annotation else "=") + source.out.text(parameter.default)
        return written

    given = function.params
    first = [each for each in given.params if each not in removed]
    named = [each for each in given.kwonly_params if each not in removed]
    star = [text(given.star_arg)] if isinstance(given.star_arg, cst.Param) else []
    if not star and (named or (extras and any(each.default for each in first))):
        star = ["*"]
    last = [text(given.star_kwarg)] if given.star_kwarg else []
    return ", ".join([*map(text, first), *star, *map(text, named), *extras, *last])


def _arguments(porting: Porting, call: cst.Call, extras: _Extras) -> list[str]:
    source, unit = porting.program.of(call), porting.flow.unit_of(call)
    if unit:
        names = {read.value.key: read.value.name for read in unit.graph_reads()}
    else:
        own = _extras(porting, source.tree.scope[call])
        names = {meant.key: name for name, meant in own.items() if isinstance(meant, Value)}
    values = (
        names.get(meant.key, meant.name) if isinstance(meant, Value) else source.shared_name(meant)
        for meant in extras.values()
    )
    return [f"{name}={value}" for name, value in zip(extras, values)]


def _add_arguments(source: Source, call: cst.Call, arguments: Callable[[], list[str]]) -> None:
    kept = [arg for arg in call.args if arg not in source.dropped]
    if kept:
        is_bare = isinstance(kept[-1].value, cst.GeneratorExp) and not kept[-1].value.lpar
        form = "({}), {}" if is_bare else "{}, {}"
        source.out.wrap(kept[-1], lambda text: form.format(text, ", ".join(arguments())))
    else:
        function = functools.partial(source.out.text, call.func)
        source.out.replace(call, lambda: f"{function()}({', '.join(arguments())})")
