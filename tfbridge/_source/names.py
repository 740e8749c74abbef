"""TensorFlow's and Keras's names in a file, and which version they say it is written for."""

from __future__ import annotations

import re
from typing import Any, Iterator

import libcst as cst

from tfbridge._source.availability import KERAS, Standing, path_of, standing
from tfbridge._source.findings import Remark
from tfbridge._source.project import Project, is_shadowed
from tfbridge._source.tree import Tree, dotted, method
from tfbridge._v1.catalog import why_missing

_SIGNS_OF_TF2 = re.compile(
    r"tensorflow\.(function|GradientTape|compat\.v[12])\b|keras\.(ops|saving|random|config)\b"
    r"|tfbridge\b(?!\.v1)"
)
_SIGNS_OF_1X = re.compile(r"tfbridge\.v1\b|tensorflow\.compat\.v1$")


def _named(tree: Tree) -> Iterator[tuple[Any, str, Standing]]:
    imported = [(node, name) for _, node, name in tree.imports]
    tops = [top for top in ("keras", "tensorflow") if is_shadowed(top, tree.document.path)]
    assigned = {tree.full_name(node) for node in tree.targets if type(node) is cst.Attribute}
    own = tuple(f"{name}." for name in (*tops, *assigned) if name)  # Such as `tf.model = ...`.
    for node, name in (*imported, *tree.references()):
        path = path_of(name)
        if path is not None and not f"{name}.".startswith(own):
            yield node, name, standing(path)


def written_for(tree: Tree, project: Project) -> str:
    """The version: "1.x", "2.x", or empty if the file shows no sign of either."""
    named = list(_named(tree))
    dated = [(node, found.kind) for node, _, found in named if found.kind != "common"]
    kinds = {kind for node, kind in dated if not _is_guarded(tree, node)}
    imported = [name for _, _, name in tree.imports]
    is_contrib = any(found.path.startswith("contrib") for _, _, found in named)
    if "1.x" in kinds or is_contrib or any(map(_SIGNS_OF_1X.match, imported)):
        return "1.x"
    names = [*imported, *(name for _, name, _ in named)]
    is_eager = any(method(call) == "numpy" for call in tree.calls)
    is_tf2 = "2.x" in kinds or is_eager or any(map(_SIGNS_OF_TF2.match, names))
    return "2.x" if is_tf2 or project.serves_only_tf2(tree.document.path) else ""


def remarks(tree: Tree, for_1x: bool) -> Iterator[Remark]:
    """Each name is reported once in a file, where it first appears."""
    seen = set()
    for node, name, (kind, path) in _named(tree):
        is_migrated = name.startswith("tfbridge.")
        if not for_1x and not path.startswith("estimator"):
            continue
        if path.startswith(KERAS) and not is_migrated and KERAS not in seen:
            seen.add(KERAS)
            yield Remark(
                node,
                "TB103",
                "`import keras` now gives Keras 3, or nothing. `tfbridge run` supplies Keras "
                "2.2.4's names and behaviour, and `tfbridge migrate` imports them.",
            )
        if path in seen or kind == "common" or _is_guarded(tree, node):
            continue
        seen.add(path)
        if kind == "missing":
            # Its advice is filed under the whole name, and under tf.keras.
            whole = str(path_of(name)).replace(KERAS, "keras").replace("compat.v1.", "")
            message = why_missing(whole)
            yield Remark(node, "TB102", message[len("tf.") :] if KERAS in path else message)
        elif kind == "2.x":
            message = f"tf.{path} is TensorFlow 2's, and the rest of this file needs 1.15's names."
            yield Remark(node, "TB102", f"{message} Write tf.compat.v2.{path}.")
        elif not is_migrated:
            yield Remark(
                node,
                "TB101",
                f"tf.{path} is gone from TensorFlow 2, and tfbridge supplies it. Use `tfbridge "
                "run`, or `import tfbridge.v1 as tf`.",
            )


def _is_guarded(tree: Tree, node: Any) -> bool:
    """Whether the code already allows for the name's absence."""
    for outer in tree.around(node):
        if type(outer) is cst.Try and outer.handlers:
            caught = [tree.source(h.type) if h.type else "" for h in outer.handlers]
            is_short = len(outer.body.body) <= 3
            if any(re.search("Import|Attribute|ModuleNot", c) for c in caught) or (
                is_short and not all(caught)
            ):
                return True
        if type(outer) in (cst.If, cst.IfExp):
            tested = [*tree.within(outer.test, cst.Name), *tree.within(outer.test, cst.Attribute)]
            if any(
                re.search(r"^(hasattr|dir)$|__version__$|\.VERSION$", dotted(n)) for n in tested
            ):
                return True
    return False
