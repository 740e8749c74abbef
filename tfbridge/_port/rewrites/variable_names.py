"""Marks code that picks variables by a part of their names, if they no longer have that part."""

from __future__ import annotations

import functools
import re
from typing import Any

import libcst as cst

from tfbridge._port.porting import Porting
from tfbridge._port.program import Program
from tfbridge._port.state.graphs import store_at
from tfbridge._port.state.holders import Holders
from tfbridge._port.watching import facts
from tfbridge._source.tree import dotted, text_of

_IN_KERAS = {"weights": "kernel", "biases": "bias"}


def port_tests_of_names(porting: Porting, holders: Holders) -> None:
    program = porting.program
    for source in program.sources:
        branches = source.tree.all(cst.If, cst.IfExp, cst.CompIf)
        members = (
            node for each in branches for node in source.tree.within(each.test, cst.Attribute)
        )
        for node in members:
            name = re.fullmatch(r"\w+(\.op)?\.name", dotted(node))
            if not name or source.out.is_replaced(node) or not _is_of_a_variable(program, node):
                continue
            if holders.stored >= program.facts.trainable and not name[1]:
                source.out.replace(node, functools.partial(name_in_the_store, porting, node))
            elif name[1] or not _picks_the_same(porting, holders, node):
                source.leave_if_kept(
                    node,
                    "Variables do not have their scopes and numbers in their names any more",
                    "a list of those that this picks",
                )


def name_in_the_store(porting: Porting, node: cst.Attribute) -> str:
    return f"{store_at(porting, node)}.name_of({porting.program.text(node.value)})"


def _is_of_a_variable(program: Program, node: cst.Attribute) -> bool:
    """Whether it is the name of an item of a loop over variables."""
    tree = program.of(node).tree
    root = tree.within(node, cst.Name)[0].value
    loops: list[Any] = [
        each for each in tree.around(node) if isinstance(each, (cst.For, cst.CompFor))
    ]
    loops += [each.for_in for each in tree.around(node) if hasattr(each, "for_in")]
    return any(
        leaf.kind == facts.VARIABLE
        for loop in loops
        if root in map(dotted, tree.within(loop.target, cst.Name))
        for kind in (cst.Name, cst.Attribute, cst.Call)
        for part in tree.within(loop.iter, kind)
        for leaf in program.seen(part).leaves()
    )


def _picks_the_same(porting: Porting, holders: Holders, node: cst.Attribute) -> bool:
    """It is so for `"bias" in v.name`, if that word is in the same variables' names as before."""
    parent = porting.program.parent(node)
    if not isinstance(getattr(parent, "operator", None), (cst.In, cst.NotIn)):
        return False
    word = text_of(getattr(porting.program.parent(parent), "left", None))
    program = porting.program
    of_layers = {
        key
        for call in porting.layers
        for execution in program.of(call).executions(call)
        for key in execution.variables
    }

    def new_name(key: str) -> str:
        last = re.sub(r"_\d+$", "", facts.name_of(key).rpartition("/")[2])
        return _IN_KERAS.get(last, last) if key in of_layers else last

    return bool(word) and all(
        (word in facts.name_of(key)) == (word in new_name(key)) for key in holders.known
    )
