"""Makes the copies of the original and of the port that are run. Lines keep their numbers."""

from __future__ import annotations

import builtins
import os
from typing import Any, Callable, Collection, Sequence

import libcst as cst

from tfbridge._port.source import Source
from tfbridge._port.text import Rewriter
from tfbridge._port.watching import cuts
from tfbridge._port.watching.facts import Facts
from tfbridge._port.watching.watcher import NAME
from tfbridge._source.tree import Tree, dotted

_CUTS = f"__import__('importlib').import_module('{cuts.__name__}')"


def watched_original(source: Source, sources: Sequence[Source]) -> bytes:
    tree, out = source.tree, Rewriter(source.tree)

    def note(node: cst.CSTNode) -> None:
        out.wrap(node, lambda text: f"{NAME}.note({source.number(node)}, ({text}))")

    def watch(call: cst.Call) -> None:
        flag = ", True" * bool(tree.tf_name(call))
        out.wrap(call.func, lambda text: f"{NAME}.call({source.number(call)}, {text}{flag})")

    def mark(line: Any) -> None:
        out.wrap(line.body[0], lambda text: f"{NAME}.at({source.number(line)}); {text}")

    own_modules = {part for each in sources for part in each.path.with_suffix("").parts}
    attributes = {name for each in sources for name in _attributes_of_graphs(each.tree)}
    for node in tree.all(cst.Attribute):
        if node.attr.value in attributes and not tree.full_name(node):
            note(node.value)
    for call in tree.calls:
        if _is_worth_watching(tree, call, own_modules):
            watch(call)
        elif makes_an_array(tree, call) and not isinstance(tree.parent[call], cst.Assign):
            note(call)
    for node in tree.all(cst.Assign, cst.AnnAssign, cst.AugAssign):
        if node.value is not None:
            note(node.value)
    for node in tree.all(cst.DictElement):
        if not isinstance(node.key, (cst.BaseString, cst.BaseNumber)):  # It may be a placeholder.
            note(node.value)
    for line in tree.all(cst.SimpleStatementLine, cst.SimpleStatementSuite):
        if not must_come_first(line):
            mark(line)
    for loop in tree.all(cst.For, cst.While):
        # To end a generator would leave its reader without a batch.
        if not tree.within(loop, cst.Yield):
            _count_rounds(out, loop, f"{NAME}.rounds({source.number(loop)}, {{}})".format)
    return out.rendered()


def shorten_port(source: Source, facts: Facts, root: str) -> None:
    """Edit the port so that it ends where the original was ended."""
    tree, out = source.tree, source.out
    for loop in tree.all(cst.For, cst.While):
        number = source.number(loop)
        if number in facts.cuts:
            call = f"{_CUTS}.rounds({number}, %s, {facts.cuts[number]})"
            _count_rounds(out, loop, call.__mod__, source.new_loops.get(loop))
    if facts.failure and os.path.join(root, source.path) == facts.failure[0]:
        line = facts.failure[1]
        statements = [s for block in tree.all(cst.Module, cst.IndentedBlock) for s in block.body]
        around = [s for s in statements if tree.span(s)[0][0] <= line <= tree.span(s)[1][0]]
        innermost = max(around, key=tree.order.__getitem__)
        out.edits_of(innermost).before.append(f"{_CUTS}.stop_after({len(facts.cuts)})\n")


def makes_an_array(tree: Tree, call: cst.Call) -> bool:
    """Whether NumPy is left to find its dtype, which for rows of unequal length was `object`."""
    is_plain = len(call.args) == 1 and not call.args[0].star
    return is_plain and tree.full_name(call.func) in ("numpy.array", "numpy.asarray")


def must_come_first(line: Any) -> bool:
    """Whether it is a docstring or a `__future__` import."""
    first = line.body[0]
    if isinstance(first, cst.ImportFrom):
        return dotted(first.module) == "__future__"
    return isinstance(first, cst.Expr) and isinstance(first.value, cst.BaseString)


def _count_rounds(
    out: Rewriter, loop: Any, counted: Callable[..., str], items: cst.CSTNode | None = None
) -> None:
    """`items` is the node that stands for them in a `while` that has become a `for`."""
    if items or isinstance(loop, cst.For):
        out.wrap(items or loop.iter, lambda text: counted(f"({text})"))
        return
    out.wrap(loop.test, lambda text: counted(f"iter(lambda: bool(({text})), False)"))
    out.edits_of(loop).code = lambda code: code.replace("while", f"for {NAME}_round in ", 1)


def _is_worth_watching(tree: Tree, call: cst.Call, own_modules: Collection[str]) -> bool:
    if any(isinstance(node, cst.Decorator) for node in tree.around(call)):
        return False
    name = dotted(call.func)
    if tree.tf_name(call) == "enable_eager_execution":  # No graph may be asked for before it.
        return False
    if hasattr(builtins, name) and not tree.bindings(name, call):
        return False
    package = tree.full_name(call.func).partition(".")[0]
    return not package or package in own_modules or bool(tree.tf_name(call))


def _attributes_of_graphs(tree: Tree) -> set[str]:
    """The attributes that the methods of a class with TensorFlow's calls set."""
    classes = [c for c in tree.all(cst.ClassDef) if any(map(tree.tf_name, tree.within(c)))]
    found = (node for each in classes for node in tree.within(each, cst.Attribute))
    return {n.attr.value for n in found if n in tree.targets and dotted(n.value) == "self"}
