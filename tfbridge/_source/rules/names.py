"""TB101 to TB103: names of TensorFlow and Keras that TF2 lacks, or has changed."""

from __future__ import annotations

from typing import Iterator

import libcst as cst

from tfbridge._source.findings import Diagnostic
from tfbridge._source.tree import Tree, dotted
from tfbridge._v1.availability import KERAS, Availability, Kind, availability, path_of
from tfbridge._v1.catalog import why_missing
from tfbridge._v1.dialect import is_shadowed
from tfbridge._v1.usage import ABSENCE_ERRORS, LONGEST_GUARDED_BLOCK, VERSION_TESTS


def _named(tree: Tree) -> Iterator[tuple[cst.CSTNode, str, Availability]]:
    imported = [(node, name) for _, node, name in tree.imports]
    tops = [top for top in ("keras", "tensorflow") if is_shadowed(top, tree.document.path)]
    assigned = {tree.full_name(node) for node in tree.targets if isinstance(node, cst.Attribute)}
    own = tuple(f"{name}." for name in (*tops, *assigned) if name)  # Such as `tf.model = ...`.
    for node, name in (*imported, *tree.references()):
        path = path_of(name)
        if path is not None and not f"{name}.".startswith(own):
            yield node, name, availability(path)


def diagnostics(tree: Tree, for_1x: bool, is_converted: bool) -> Iterator[Diagnostic]:
    """Each name is reported once in a file, where it first appears."""
    seen = set()
    for node, name, (kind, path) in _named(tree):
        is_migrated = name.startswith("tfbridge.")
        if not for_1x and kind is not Kind.ONLY_TF1 and not path.startswith("estimator"):
            continue
        if for_1x and path.startswith(KERAS) and not is_migrated and KERAS not in seen:
            seen.add(KERAS)
            yield Diagnostic(
                node,
                "TB103",
                "`import keras` now gives Keras 3, or nothing. `tfbridge run` supplies Keras "
                "2.2.4's names and behaviour, and `tfbridge migrate` imports them.",
            )
        if is_converted and kind is Kind.ONLY_TF2:
            continue
        if path in seen or kind is Kind.COMMON or _is_guarded(tree, node):
            continue
        seen.add(path)
        if kind is Kind.MISSING:
            # Its advice is filed under the whole name, and under tf.keras.
            whole = str(path_of(name)).replace(KERAS, "keras").replace("compat.v1.", "")
            message = why_missing(whole)
            yield Diagnostic(node, "TB102", message[len("tf.") :] if KERAS in path else message)
        elif kind is Kind.ONLY_TF2:
            message = f"tf.{path} is TensorFlow 2's, and the rest of this file needs 1.15's names."
            yield Diagnostic(node, "TB102", f"{message} Write tf.compat.v2.{path}.")
        elif not is_migrated:
            yield Diagnostic(
                node,
                "TB101",
                f"tf.{path} is gone from TensorFlow 2, and tfbridge supplies it. Use `tfbridge "
                "run`, or `import tfbridge.v1 as tf`.",
            )


def _is_guarded(tree: Tree, node: cst.CSTNode) -> bool:
    """Whether the code already allows for the name's absence."""
    for outer in tree.around(node):
        if isinstance(outer, cst.Try) and outer.handlers:
            caught = [tree.source(h.type) if h.type else "" for h in outer.handlers]
            is_short = len(outer.body.body) <= LONGEST_GUARDED_BLOCK
            if any(ABSENCE_ERRORS.search(c) for c in caught) or (is_short and not all(caught)):
                return True
        if isinstance(outer, (cst.If, cst.IfExp)):
            tested = [*tree.within(outer.test, cst.Name), *tree.within(outer.test, cst.Attribute)]
            if any(VERSION_TESTS.search(dotted(n)) for n in tested):
                return True
    return False
