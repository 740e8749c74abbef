"""Whether code allows for a name's absence, and whether a line is sure to run."""

from __future__ import annotations

import re
from typing import Any, Callable, Iterator

import libcst as cst

from tfbridge._source import idioms
from tfbridge._source.conditions import NEWEST, Setting, truth
from tfbridge._source.modules import AS_SCRIPT, ON_IMPORT
from tfbridge._source.tree import Tree, dotted, method, text_of
from tfbridge._v1.usage import ABSENCE_ERRORS

_VERSION = re.compile(r".*\.(__version__|VERSION|version|version_info|PY[23])(\..*)?")
_CATCH_ALL = re.compile(r"\b(Base)?Exception\b|\bNameError\b")
_IMPORT_ERRORS = re.compile("Import|ModuleNot")
_EXITS = ("exit", "quit", "sys.exit", "os._exit")
_BRANCHES = (cst.If, cst.IfExp, cst.Try, cst.BooleanOperation, cst.For, cst.While, cst.CompFor)


def _ancestors(tree: Tree, node: cst.CSTNode) -> Iterator[tuple[Any, Any]]:
    """Each node that holds this one, with its child on the way here."""
    while tree.parent[node] is not None:
        yield tree.parent[node], node
        node = tree.parent[node]


def is_guarded(
    tree: Tree, node: cst.CSTNode, fails: Callable[[cst.CSTNode], bool], setting: Setting = NEWEST
) -> bool:
    """`fails` says whether the body of a `try` may fail, so that its handler runs."""
    for outer, child in _ancestors(tree, node):
        if isinstance(outer, cst.Try) and _allows_for_absence(tree, outer):
            if isinstance(child, cst.ExceptHandler):
                is_shielded = not fails(outer.body)
            elif child is outer.body:
                is_shielded = _catches(tree, outer, node)
            else:
                is_shielded = isinstance(child, cst.Else) and fails(outer.body)
        elif isinstance(outer, cst.With):
            is_shielded = any(_suppresses(tree, item.item) for item in outer.items)
        else:
            is_shielded = any(
                truth(tree, test, setting) is not needed
                for test, needed in _version_tests(tree, outer, child)
            )
        if is_shielded:
            return True
    return False


def _version_tests(tree: Tree, outer: Any, child: Any) -> Iterator[tuple[cst.CSTNode, bool]]:
    """The tests that decide whether `child` runs, each with the value at which it does."""
    if isinstance(outer, (cst.If, cst.IfExp)) and _tests_a_version(tree, outer.test):
        if child is not outer.test:
            yield outer.test, child is outer.body
    elif isinstance(outer, cst.BooleanOperation) and _tests_a_version(tree, outer.left):
        if child is not outer.left:
            yield outer.left, isinstance(outer.operator, cst.And)
    elif isinstance(outer, cst.IndentedBlock):
        exits = _early_exits(tree, outer)
        yield from ((line.test, False) for line in exits if tree.order[line] < tree.order[child])


def is_skipped(tree: Tree, node: cst.CSTNode, setting: Setting = NEWEST) -> bool:
    """Whether a test of a version surely keeps the program from it."""
    return any(
        truth(tree, test, setting) is (not needed)
        for outer, child in _ancestors(tree, node)
        for test, needed in _version_tests(tree, outer, child)
    )


def _catches(tree: Tree, attempt: cst.Try, node: cst.CSTNode) -> bool:
    """A missing name is an `ImportError` in an import, and an `AttributeError` anywhere else."""
    caught = " ".join(tree.source(h.type) if h.type else "Exception" for h in attempt.handlers)
    if _CATCH_ALL.search(caught):
        return True
    # It is an import's statement, one of the names in that, or an expression.
    lines = [line for alias, line, _ in tree.imports if node in (alias, line)]
    if lines:
        return bool(_IMPORT_ERRORS.search(caught))
    # An import before it may fail first.
    earlier = (line for _, line, _ in tree.imports if tree.order[line] < tree.order[node])
    follows_an_import = any(tree.holds(attempt.body, line) for line in earlier)
    return "Attribute" in caught or (follows_an_import and bool(_IMPORT_ERRORS.search(caught)))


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
            return not gives_up(handler.body)
    return False


def gives_up(block: cst.BaseSuite) -> bool:
    """Whether it ends by raising or exiting."""
    last = _last_statement(block)
    is_exit = dotted(getattr(getattr(last, "value", None), "func", None)) in _EXITS
    return is_exit or isinstance(last, cst.Raise)


def _last_statement(block: Any) -> Any:
    last = block.body[-1]
    return last.body[-1] if isinstance(last, cst.SimpleStatementLine) else last


@idioms.remembered
def _early_exits(tree: Tree, block: cst.IndentedBlock) -> list[cst.If]:
    """The version tests that return, after which the rest of the block is their `else`."""
    tests = (line for line in block.body if isinstance(line, cst.If))
    returning = (line for line in tests if isinstance(_last_statement(line.body), cst.Return))
    return [line for line in returning if _tests_a_version(tree, line.test)]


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
