"""TB104: names that Python and its libraries have removed, and what to write for each."""

from __future__ import annotations

import collections.abc
from typing import Iterator, NamedTuple

import libcst as cst

from tfbridge._source import guards
from tfbridge._source.findings import Diagnostic, Edit, Stops
from tfbridge._source.rules import unrestored
from tfbridge._source.tree import Tree, argument, dotted
from tfbridge._v1.library_names import MOVED, MOVED_MODULES, REWRITTEN
from tfbridge._v1.numpy_names import NUMPY_ALIASES, NUMPY_BY_HAND

_BACK_IN_NUMPY_2 = ("numpy.bool", "numpy.long")
_ABSTRACT = set(collections.abc.__all__) | {"ByteString"}


class Removed(NamedTuple):
    diagnostic: Diagnostic
    edit: Edit | None  # None if it has to be changed by hand.


def _successor(name: str) -> str:
    package, _, member = name.partition(".")
    if name in MOVED or name in REWRITTEN or name in MOVED_MODULES:
        return MOVED.get(name) or REWRITTEN.get(name) or MOVED_MODULES[name]
    module, _, last = name.rpartition(".")
    if module in MOVED_MODULES:
        return f"{MOVED_MODULES[module]}.{last}"
    if package == "numpy":
        return NUMPY_BY_HAND.get(member) or NUMPY_ALIASES.get(member, "")
    if package == "collections" and member in _ABSTRACT:
        return f"collections.abc.{member}"
    return ""


def removed_names(tree: Tree, for_1x: bool) -> Iterator[Removed]:
    how = "`tfbridge run` brings it back; otherwise write" if for_1x else "Write"
    for node, old, new, edit in _restored(tree, for_1x):
        is_guarded = guards.is_guarded(tree, node, lambda _: False)
        stops = Stops.NEVER if is_guarded else Stops.WITHOUT_V1
        yield Removed(
            Diagnostic(node, "TB104", f"{old} has been removed. {how} `{new}`.", stops), edit
        )
    yield from (Removed(diagnostic, None) for diagnostic in unrestored.diagnostics(tree))


def _restored(tree: Tree, for_1x: bool) -> Iterator[tuple[cst.CSTNode, str, str, Edit | None]]:
    """What `run` brings back for a 1.x program, with its old and its new spelling."""
    for alias, statement, name in tree.imports:
        if _successor(name):
            yield alias, name, _successor(name), _import_edit(tree, statement)
    for node in tree.all(cst.Attribute):
        name = tree.full_name(node)
        is_current = name in _BACK_IN_NUMPY_2 and not for_1x
        if _successor(name) and node not in tree.targets and not is_current:
            yield node, dotted(node), _successor(name), _edit(tree, node, name)
    for node, name in tree.maybe_starred():
        if _successor(name) and name.rpartition(".")[0] not in MOVED_MODULES:
            yield node, name, _successor(name), None
    for call in tree.calls:
        name, shape = tree.full_name(call.func), argument(call, "newshape")
        if name == "numpy.fromstring" and len(call.args) <= 3 and argument(call, "sep") is None:
            yield call, "`fromstring` of bytes", "np.frombuffer(...).copy()", None
        if name == "numpy.reshape" and shape is not None:
            given, first = tree.parent[shape], call.args[0]
            is_second = not (first.keyword or first.star) and call.args[1] is given
            edit = Edit(tree.span(given)[0], tree.span(given.equal)[1], "") if is_second else None
            yield given, "`newshape=`", "np.reshape(array, shape)", edit


def _import_edit(tree: Tree, statement: cst.CSTNode) -> Edit | None:
    if not isinstance(statement, cst.ImportFrom) or dotted(statement.module) != "collections":
        return None
    is_abstract = all(dotted(alias.name) in _ABSTRACT for alias in statement.names)  # type: ignore[union-attr]
    return (
        tree.replace(statement.module, "collections.abc")
        if is_abstract and statement.module
        else None
    )


def _edit(tree: Tree, node: cst.Attribute, name: str) -> Edit | None:
    new, owner = _successor(name), dotted(node.value)
    if name.startswith("numpy.") and node.attr.value in NUMPY_BY_HAND:
        return None
    if name in MOVED:  # One that is in another module may need an import.
        is_beside = new.rpartition(".")[0] == name.rpartition(".")[0]
        return tree.replace(node.attr, new.rpartition(".")[2]) if is_beside else None
    if not name.startswith(("numpy.", "collections.")):
        return None
    if "." not in new:  # A built-in, which the file may have hidden.
        is_hidden = tree.bindings(new, node) or {"numpy", "pylab"} & set(tree.starred)
        return None if is_hidden else tree.replace(node, new)
    if new.startswith("-"):
        return tree.replace(node, f"(-{owner}.{new.partition('.')[2]})")
    loaded = {imported.partition(".")[0] for _, _, imported in tree.imports}
    if name.startswith("collections.") and not loaded & {"numpy", "tensorflow", "tfbridge"}:
        return None  # Nothing here is known to import `collections.abc`.
    return tree.replace(node.attr, new.partition(".")[2])
