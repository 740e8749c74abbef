"""Whether code allows for a name's absence, and whether a line is sure to run."""

from __future__ import annotations

import re
from typing import Any, Callable, Iterator

import libcst as cst

from tfbridge._source import idioms
from tfbridge._source.modules import AS_SCRIPT, ON_IMPORT
from tfbridge._source.tree import Tree, dotted, method, text_of
from tfbridge._v1.usage import ABSENCE_ERRORS

_VERSION = re.compile(r".*\.(__version__|VERSION|version|version_info|PY[23])(\..*)?")
_CATCH_ALL = re.compile(r"\b(Base)?Exception\b|\bNameError\b")
_EXITS = ("exit", "quit", "sys.exit", "os._exit")
_BRANCHES = (cst.If, cst.IfExp, cst.Try, cst.BooleanOperation, cst.For, cst.While, cst.CompFor)


def _ancestors(tree: Tree, node: cst.CSTNode) -> Iterator[tuple[Any, Any]]:
    """Each node that holds this one, with its child on the way here."""
    while tree.parent[node] is not None:
        yield tree.parent[node], node
        node = tree.parent[node]


def is_guarded(tree: Tree, node: cst.CSTNode, fails: Callable[[cst.CSTNode], bool]) -> bool:
    """`fails` says whether the body of a `try` may fail, so that its handler runs."""
    return any(_shields(tree, outer, child, fails) for outer, child in _ancestors(tree, node))


def _shields(tree: Tree, outer: Any, child: Any, fails: Callable[[cst.CSTNode], bool]) -> bool:
    if isinstance(outer, cst.Try) and _allows_for_absence(tree, outer):
        if isinstance(child, cst.ExceptHandler):
            return not fails(outer.body)
        return child is outer.body or (isinstance(child, cst.Else) and fails(outer.body))
    if isinstance(outer, (cst.If, cst.IfExp)):
        return _tests_a_version(tree, outer.test)
    if isinstance(outer, cst.BooleanOperation):
        return _tests_a_version(tree, outer.left)
    if isinstance(outer, cst.With):
        return any(_suppresses(tree, item.item) for item in outer.items)
    return isinstance(outer, cst.IndentedBlock) and _first_exit(tree, outer) < tree.order[child]


def _suppresses(tree: Tree, item: cst.CSTNode) -> bool:
    is_suppress = isinstance(item, cst.Call) and tree.full_name(item.func) == "contextlib.suppress"
    return is_suppress and any(p.search(tree.source(item)) for p in (ABSENCE_ERRORS, _CATCH_ALL))


@idioms.remembered
def _allows_for_absence(tree: Tree, node: cst.Try) -> bool:
    """Not if the handler gives up, nor if it catches everything around the training itself."""
    calls = tree.within(node.body)
    trains = any(idioms.is_run(tree, c) or method(c) in ("fit", "fit_generator") for c in calls)
    for handler in node.handlers:
        caught = tree.source(handler.type) if handler.type else "Exception"
        if ABSENCE_ERRORS.search(caught) or (_CATCH_ALL.search(caught) and not trains):
            last = _last_statement(handler.body)
            is_exit = dotted(getattr(getattr(last, "value", None), "func", None)) in _EXITS
            return not (is_exit or isinstance(last, cst.Raise))
    return False


def _last_statement(block: Any) -> Any:
    last = block.body[-1]
    return last.body[-1] if isinstance(last, cst.SimpleStatementLine) else last


@idioms.remembered
def _first_exit(tree: Tree, block: cst.IndentedBlock) -> int:
    """The place of the first version test that returns, after which the rest is its `else`."""
    tests = (line for line in block.body if isinstance(line, cst.If))
    returning = (line for line in tests if isinstance(_last_statement(line.body), cst.Return))
    places = (tree.order[line] for line in returning if _tests_a_version(tree, line.test))
    return next(places, len(tree.order))


@idioms.remembered
def _tests_a_version(tree: Tree, test: cst.CSTNode, hops: int = 0) -> bool:
    for call in tree.within(test):
        is_probe = dotted(call.func) in ("hasattr", "dir", "getattr", "vars")
        if is_probe and call.args and tree.full_name(call.args[0].value):
            return True
    names = [*tree.within(test, cst.Name), *tree.within(test, cst.Attribute)]
    if any(_VERSION.fullmatch(tree.full_name(name)) for name in names):
        return True
    # Such as `IS_OLD = tf.__version__ < "1"`, or a function that says so.
    values = [value for name in names if hops < 2 for value in tree.values(name)[:3]]
    return any(
        _tests_a_version(tree, value, hops + 1)
        for value in values
        if isinstance(value, (cst.BaseExpression, cst.Element))
        or (isinstance(value, cst.FunctionDef) and len(value.body.body) <= 3)
    )


def _is_main_block(outer: cst.CSTNode, child: cst.CSTNode) -> bool:
    if not (isinstance(outer, cst.If) and child is outer.body):
        return False
    if not isinstance(outer.test, cst.Comparison):
        return False
    right = outer.test.comparisons[0]
    sides = {dotted(side) or text_of(side) for side in (outer.test.left, right.comparator)}
    return isinstance(right.operator, cst.Equal) and sides == {"__name__", "__main__"}


def part_of(tree: Tree, node: cst.CSTNode) -> str:
    """The part of the file's `Outline` that holds it."""
    owner = ""
    for outer, child in reversed(list(_ancestors(tree, node))):
        if not owner and _is_main_block(outer, child):
            return AS_SCRIPT
        if isinstance(outer, (cst.FunctionDef, cst.ClassDef)):
            owner = owner or outer.name.value
            if isinstance(outer, cst.FunctionDef) and child is outer.body:
                return owner
    return ON_IMPORT


def is_in_a_branch(tree: Tree, node: cst.CSTNode) -> bool:
    return any(
        isinstance(outer, (cst.If, cst.IfExp)) and not _is_main_block(outer, child)
        for outer, child in _ancestors(tree, node)
        if child is not getattr(outer, "test", None)
    )


def always_runs(tree: Tree, node: cst.CSTNode) -> bool:
    """Whether it is in no function, branch, loop or `try`."""
    return not any(
        isinstance(outer, (*_BRANCHES, cst.FunctionDef, cst.Lambda))
        and not _is_main_block(outer, child)
        for outer, child in _ancestors(tree, node)
    )
