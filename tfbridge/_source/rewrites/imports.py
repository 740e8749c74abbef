"""Points a 1.x file's imports of TensorFlow and Keras at `tfbridge.v1`."""

from __future__ import annotations

import re
from typing import Iterator

import libcst as cst

from tfbridge._source.findings import LEFT, Diagnostic, Edit
from tfbridge._source.tree import Tree, dotted, text_of
from tfbridge._v1.availability import path_of
from tfbridge._v1.dialect import is_shadowed


def _new_home(tree: Tree, module: str) -> str:
    """Empty if this module stays what it is."""
    top, path = module.partition(".")[0], path_of(module)
    if path is None or top == "tfbridge" or path.startswith("compat.v2"):
        return ""
    if is_shadowed(top, tree.document.path):
        return ""
    path = re.sub(r"^compat\.v1\b\.?", "", path)
    return f"tfbridge.v1.{path}".rstrip(".")


def edits(tree: Tree) -> Iterator[Edit]:
    for statement in tree.all(cst.ImportFrom):
        home = "" if statement.relative else _new_home(tree, dotted(statement.module))
        if home:
            yield tree.replace(statement.module, home)
    for statement in tree.all(cst.Import):
        for alias in statement.names:
            module = dotted(alias.name)
            top = module.partition(".")[0]
            if alias.asname and _new_home(tree, module):
                yield tree.replace(alias.name, _new_home(tree, module))
            elif not alias.asname and _new_home(tree, top):
                # This binds only the top name, and the namespace loads submodules on first use.
                yield tree.replace(alias.name, f"{_new_home(tree, top)} as {top}")


def diagnostics(tree: Tree, is_surely_1x: bool) -> Iterator[Diagnostic]:
    moved = [node for node, _, name in tree.imports if _new_home(tree, name)]
    if moved and not is_surely_1x:
        yield Diagnostic(
            moved[0],
            LEFT,
            "Nothing here shows which TensorFlow this file is for, so it gets 1.15's behaviour. "
            "If it is for TensorFlow 2, keep its imports as they were.",
        )
    for call in tree.calls:
        name = tree.full_name(call.func) or dotted(call.func)
        if call.args and name in ("importlib.import_module", "__import__"):
            home = _new_home(tree, text_of(call.args[0].value))
            if home:
                fix = f"Write `importlib.import_module({home!r})`."
                yield Diagnostic(call, LEFT, f"An import by a string is left as it is. {fix}")


def kept_in_converted_file(tree: Tree) -> list[Diagnostic]:
    moved = [node for node, _, name in tree.imports if _new_home(tree, name)]
    message = (
        "This file's plain `tf.` names are TensorFlow 2's, so its imports stay. Run it with "
        "`tfbridge run`, which gives it graph mode."
    )
    return [Diagnostic(node, LEFT, message) for node in moved[:1]]
