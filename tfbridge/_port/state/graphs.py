"""Each graph had its own names for variables, so each needs its own store."""

from __future__ import annotations

from typing import Any

import libcst as cst

from tfbridge._port.porting import Porting

_STORE = "helpers.store"
_NEW_GRAPH = "Graph reset_default_graph"
_FORM = "layers and variables that each model makes for itself"


def store_at(porting: Porting, node: Any) -> str:
    """The expression for the store that this node's graph has."""
    program, source = porting.program, porting.program.of(node)
    classes = {program.class_of(program.scope(call)) for _, call in program.calls(_NEW_GRAPH)}
    if program.class_of(program.scope(node)) in classes - {None}:
        return "self.store"
    if classes - {None}:
        source.leave(node, "Each model has its own graph, and this is outside their class", _FORM)
    return source.spelled(_STORE)


def renew_the_store(porting: Porting) -> None:
    """An object that makes a graph gets a store. Any other new graph empties the common one."""
    program, named = porting.program, []
    for source, call in program.calls(_NEW_GRAPH):
        if program.class_of(program.scope(call)):
            line = f"self.store = {source.spelled('helpers.Store')}()\n"
        else:
            line = f"{source.spelled(_STORE)}.clear()\n"
            named += [call] * isinstance(program.parent(call), cst.Assign)
        source.out.edits_of(source.tree.statement(call)).before.append(line)
    for call in named[1:]:
        program.of(call).leave(call, "Two graphs may have variables of the same name", _FORM)
