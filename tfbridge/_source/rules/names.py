"""TB101 to TB103 and TB105: names of TensorFlow and Keras that TF2 lacks, or has changed.

A private name that has only moved is a TB104.
"""

from __future__ import annotations

import re
from typing import Iterator

import libcst as cst

from tfbridge._source import guards, idioms
from tfbridge._source.conditions import NEWEST, NEWEST_WITH_V1, ON_1_15
from tfbridge._source.findings import Diagnostic, Stops
from tfbridge._source.tree import Tree
from tfbridge._v1 import inventory
from tfbridge._v1.availability import KERAS, Availability, Kind, availability, path_of
from tfbridge._v1.catalog import homes, is_supplied, why_missing
from tfbridge._v1.dialect import is_shadowed
from tfbridge._v1.name_table import PACKAGES

_V2 = "compat.v2."
_ONLY_FOR_1X = "This file looks written for TF2, so `run` would need `--namespace v1`."
_ESTIMATOR = re.compile(r"(compat\.v1\.|python\.)?estimator\b")


def _prefixes(path: str) -> list[str]:
    words = path.split(".")
    return [".".join(words[:count]) for count in range(1, len(words) + 1)]


def _has_left_its_place(path: str) -> bool:
    found = inventory.entry(path)
    return found is not None and not found.is_kept


def _judged(path: str) -> Availability:
    """As `availability`, which gives some modules the benefit of the doubt."""
    if path.startswith(_V2) and not path.startswith(f"{_V2}keras"):
        kind, known = availability(path[len(_V2) :])
        is_there = kind in (Kind.COMMON, Kind.ONLY_TF2) and not _ESTIMATOR.match(known)
        return Availability(Kind.COMMON if is_there else Kind.MISSING, _V2 + known)
    for prefix in _prefixes(path):
        package, _, name = prefix.replace("compat.v1.", "").rpartition(".")
        is_unlisted = package in PACKAGES and name not in PACKAGES[package].split()
        is_removed_op = package == "raw_ops" and _has_left_its_place(f"raw_ops.{name}")
        if (is_unlisted or is_removed_op) and not name.startswith("__"):
            return Availability(Kind.MISSING, prefix)
    return availability(path)


@idioms.remembered
def _named(tree: Tree) -> list[tuple[cst.CSTNode, str, Availability]]:
    imported = [(node, name) for _, node, name in tree.imports]
    tops = [top for top in ("keras", "tensorflow") if is_shadowed(top, tree.document.path)]
    assigned = {tree.full_name(node) for node in tree.targets if isinstance(node, cst.Attribute)}
    own = tuple(f"{name}." for name in (*tops, *assigned) if name)  # Such as `tf.model = ...`.
    return [
        (node, name, _judged(str(path_of(name))))
        for node, name in (*imported, *tree.references())
        if path_of(name) is not None and not f"{name}.".startswith(own)
    ]


@idioms.remembered
def _may_fail(tree: Tree, block: cst.CSTNode) -> bool:
    """One that has no name of TensorFlow tries something else, such as another package."""
    kinds = {found.kind for node, _, found in _named(tree) if tree.holds(block, node)}
    return not kinds or Kind.MISSING in kinds


def _is_guarded(tree: Tree, node: cst.CSTNode, has_1x_names: bool) -> bool:
    setting = NEWEST_WITH_V1 if has_1x_names else NEWEST
    return guards.is_guarded(tree, node, lambda block: _may_fail(tree, block), setting)


def _fails_at_its_binding(tree: Tree, node: cst.CSTNode) -> bool:
    """Whether it is reached through an alias of the missing name, and so is judged there."""
    while isinstance(node, cst.Attribute):
        node = node.value
    path = path_of(tree.full_name(node)) if tree.values(node) else None
    return path is not None and _judged(path).kind is Kind.MISSING


def diagnostics(tree: Tree, for_1x: bool, is_converted: bool) -> Iterator[Diagnostic]:
    """A name is reported once in a file, or if it blocks, once in each definition at its top."""
    seen: set[object] = set()
    for node, name, (kind, path) in _named(tree):
        is_migrated = name.startswith("tfbridge.")
        if for_1x and path.startswith(KERAS) and not is_migrated and KERAS not in seen:
            seen.add(KERAS)
            yield Diagnostic(
                node,
                "TB103",
                "`import keras` now gives Keras 3, or nothing. `tfbridge run` supplies Keras "
                "2.2.4's names and behaviour, and `tfbridge migrate` imports them.",
            )
        found = None
        if kind is Kind.MISSING:
            if (for_1x or _is_listed_for_tf2(path)) and not _fails_at_its_binding(tree, node):
                found = _not_supplied(tree, node, str(path_of(name)), path)
        elif kind is Kind.ONLY_TF2:
            if for_1x and not is_converted:
                message = f"tf.{path} is TensorFlow 2's, and the rest of this file needs 1.15's "
                found = _not_in_1_15(tree, node, f"{message}names. Write tf.compat.v2.{path}.")
        elif not is_migrated:
            path, found = _supplied(node, kind, path)
            if found is not None and not for_1x and kind is Kind.COMMON:
                found = found._replace(message=f"{found.message} {_ONLY_FOR_1X}")
        if found is not None:
            key = path, found.code, found.code == "TB102" and guards.part_of(tree, node)
            if key not in seen and not _is_guarded(tree, node, for_1x and not is_converted):
                seen.add(key)
                yield found


def _is_listed_for_tf2(path: str) -> bool:
    """The tables have only the modules of 1.15, and know nothing of Keras 3."""
    return "keras" not in path and (path.startswith("compat.") or not inventory.lacks(path))


def _not_supplied(tree: Tree, node: cst.CSTNode, whole: str, path: str) -> Diagnostic:
    if path.startswith(_V2):
        message = f"tf.{path} is not in TensorFlow 2. If it is 1.15's, write tf.compat.v1 there."
        return Diagnostic(node, "TB102", message, Stops.ALWAYS)
    # Its advice is filed under the whole name, and under tf.keras.
    whole = whole.replace(KERAS, "keras").replace("compat.v1.", "")
    message = why_missing(whole)
    if KERAS in path:  # There is no list of what Keras 2.2.4 had.
        if inventory.lacks(whole):
            message = f"tf.{whole} is not among the names of Keras 2.2.4 that tfbridge supplies."
        return Diagnostic(node, "TB102", message[len("tf.") :], Stops.ALWAYS)
    if inventory.lacks(whole):
        return _not_in_1_15(tree, node, message)
    return Diagnostic(node, "TB102", message, Stops.ALWAYS)


def _not_in_1_15(tree: Tree, node: cst.CSTNode, message: str) -> Diagnostic:
    """A program that works on 1.15 never comes to such a name, unless it tests the version."""
    if guards.is_skipped(tree, node, ON_1_15):
        message += " This branch is taken, since `tf.__version__` is the installed version."
        return Diagnostic(node, "TB102", message, Stops.ALWAYS)
    if guards.always_runs(tree, node):
        return Diagnostic(node, "TB102", message, Stops.ALWAYS)
    return Diagnostic(node, "TB105", message)


def _supplied(node: cst.CSTNode, kind: Kind, path: str) -> tuple[str, Diagnostic | None]:
    """With the path by which it counts as seen."""
    if kind is Kind.ONLY_TF1 or _ESTIMATOR.match(path):
        message = (
            f"tf.{path} is gone from TensorFlow 2, and tfbridge supplies it. Use `tfbridge run`, "
            "or `import tfbridge.v1 as tf`."
        )
        return path, Diagnostic(node, "TB101", message, Stops.WITHOUT_V1, _package_for(path))
    # What is known of `python.keras` is of tf-keras, and not of TensorFlow's stale copy.
    is_judged = inventory.is_private(path) and not path.startswith("python.keras")
    moved = next(filter(_has_left_its_place, _prefixes(path)), None) if is_judged else None
    if moved is None:
        return path, None
    public = next((home for home in homes(path) if not inventory.is_inner(home)), None)
    other = f"write `tf.compat.v1.{public}`" if public else "import it from `tfbridge.v1`"
    message = f"tf.{path} has been removed. `tfbridge run` brings it back; otherwise {other}."
    return path, Diagnostic(node, "TB104", message, Stops.WITHOUT_V1)


def _package_for(path: str) -> str:
    """What tfbridge takes this name from, if the legacy extra does not install it."""
    if path.startswith("contrib.distributions.") and is_supplied(path):
        return "tensorflow-probability"
    return "tensorboard" if path.startswith("contrib.tensorboard.") else ""
