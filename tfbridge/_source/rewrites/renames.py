"""Renames what libraries have removed, also where it arrives through the user's own modules."""

from __future__ import annotations

import builtins
import collections.abc
import os
from typing import Iterator, Sequence

import libcst as cst

from tfbridge._source.findings import Diagnostic, Edit
from tfbridge._source.rewrites.surroundings import Surroundings
from tfbridge._source.rules.removed import Removed
from tfbridge._source.tree import Tree, dotted, text_of
from tfbridge._v1.library_names import MOVED, MOVED_MODULES, REWRITTEN
from tfbridge._v1.numpy_names import NUMPY_ALIASES, NUMPY_BY_HAND

_SUCCESSORS = {
    **MOVED,
    **REWRITTEN,
    **MOVED_MODULES,
    **{f"numpy.{old}": new for old, new in {**NUMPY_ALIASES, **NUMPY_BY_HAND}.items()},
    **{f"collections.{name}": f"collections.abc.{name}" for name in collections.abc.__all__},
}
# From NumPy 2 on, `from numpy import *` hides these built-ins. Under `run` it does not.
HIDDEN_BY_NUMPY = ("abs", "bool", "max", "min", "pow", "round")


def renames(
    tree: Tree, surroundings: Surroundings, found: Sequence[Removed], for_1x: bool
) -> Iterator[Removed]:
    """`found` and the names that it lacks, each with its edit only if that is safe."""
    covered = {removed.diagnostic.node for removed in found}
    more = _indirect(tree, surroundings) if for_1x else ()
    for diagnostic, edit in (
        *found,
        *(each for each in more if each.diagnostic.node not in covered),
    ):
        doubt = edit and next(_doubts(tree, surroundings, diagnostic.node, edit), "")
        if doubt:
            message = f"{diagnostic.message} It stays, because {doubt}."
            yield Removed(diagnostic._replace(message=message), None)
        else:
            yield Removed(diagnostic, edit)


def _doubts(tree: Tree, surroundings: Surroundings, node: cst.CSTNode, edit: Edit) -> Iterator[str]:
    if not isinstance(node, cst.Attribute):
        return
    name = surroundings.name_of(tree, node)
    assignment = rf"\.{node.attr.value}\s*(,[^\n=()]*)?=(?!=)"
    for path in {tree.document.path, *surroundings.files_matching(assignment, tree.document.path)}:
        other = tree if path == tree.document.path else surroundings.tree(path)
        targets = [n for n in other.targets if isinstance(n, cst.Attribute)] if other else []
        if other and any(surroundings.name_of(other, target) == name for target in targets):
            yield f"{os.path.basename(path)} assigns to it"
    if edit.start == tree.span(node)[0] and hasattr(builtins, edit.text):
        for home in surroundings.starred(tree):
            if home in ("numpy", "pylab") or (
                os.path.isabs(home) and surroundings.binds(home, edit.text)
            ):
                yield f"`import *` may hide `{edit.text}`"


def _removed(node: cst.CSTNode, name: str, edit: Edit | None = None) -> Removed:
    message = (
        f"{name} has been removed. `tfbridge run` brings it back; otherwise write "
        f"`{_SUCCESSORS[name]}`."
    )
    return Removed(Diagnostic(node, "TB104", message), edit)


def _indirect(tree: Tree, surroundings: Surroundings) -> Iterator[Removed]:
    for node in tree.all(cst.Attribute):
        name = surroundings.name_of(tree, node)
        if name in _SUCCESSORS and name != tree.full_name(node) and node not in tree.targets:
            yield _removed(node, name, _edit(tree, node, name))
    for call in tree.calls:
        if dotted(call.func) == "getattr" and len(call.args) == 2:
            name = f"{surroundings.name_of(tree, call.args[0].value)}.{text_of(call.args[1].value)}"
            if name in _SUCCESSORS:
                yield _removed(call, name)
    stars = surroundings.starred(tree)
    for node in tree.all(cst.Name) if stars else ():
        word = node.value
        is_own = tree.values(node) or any(
            os.path.isabs(h) and surroundings.binds(h, word) for h in stars
        )
        if is_own or node in tree.targets:
            continue
        if word in HIDDEN_BY_NUMPY and "numpy" in stars:
            message = (
                f"From NumPy 2 on, `from numpy import *` replaces Python's `{word}` with its own, "
                f"which gives other results. Add `from builtins import {word}` after it."
            )
            yield Removed(Diagnostic(node, "TB104", message), None)
        for name in (f"{home}.{word}" for home in stars):
            if name in _SUCCESSORS and not hasattr(builtins, word):
                yield _removed(node, name)


def _edit(tree: Tree, node: cst.Attribute, name: str) -> Edit | None:
    """Only a name that has a successor beside it, or a built-in one."""
    new, owner = _SUCCESSORS[name], name.rpartition(".")[0]
    if owner == "numpy" and node.attr.value in NUMPY_BY_HAND:
        return None
    if hasattr(builtins, new):
        return None if tree.bindings(new, node) else tree.replace(node, new)
    home, _, last = new.rpartition(".")
    is_beside = home == ("np" if owner == "numpy" else owner) and name not in REWRITTEN
    return tree.replace(node.attr, last) if is_beside and name not in MOVED_MODULES else None
