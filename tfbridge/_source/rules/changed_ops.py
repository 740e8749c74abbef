"""TB302 and TB303: calls that may give other results under `tfbridge run` than they used to."""

from __future__ import annotations

import re
from typing import Iterator

import libcst as cst

from tfbridge._source.findings import Diagnostic
from tfbridge._source.tree import Tree, argument, text_of
from tfbridge._v1.behaviour import CHANGES
from tfbridge._v1.plain_names import AMBIGUOUS, doubt, plain_path

_LEAST_EPSILON = 1.001e-5
_NUMBERS = (cst.Integer, cst.Float)


def diagnostics(tree: Tree) -> Iterator[Diagnostic]:
    """Each change once in a file, and only if the source shows that it can matter."""
    calls = [(re.sub(r"^math\.", "", tree.tf_name(call)), call) for call in tree.calls]
    for key, change in CHANGES.items():
        names = {re.sub(r"^math\.", "", name) for name in change.names.split()}
        for name, call in calls:
            if name in names and _can_matter(tree, call, name, change.reported):
                yield Diagnostic(
                    call, "TB302", f"[{key}] tf.{tree.tf_name(call)}: {change.differs}"
                )
                break


def doubts(tree: Tree) -> Iterator[Diagnostic]:
    """For a file that may be written for either version."""
    for call in tree.calls:
        path = plain_path(tree.full_name(call.func))
        keywords = [arg.keyword.value for arg in call.args if arg.keyword]
        if path in AMBIGUOUS and AMBIGUOUS[path].applies(len(call.args) - len(keywords), keywords):
            yield Diagnostic(call, "TB303", doubt(path))


def _can_matter(tree: Tree, call: cst.Call, name: str, sign: str | None) -> bool:
    given = [tree.value(arg.value) for arg in call.args]
    first = tree.source(given[0]) if given and isinstance(given[0], cst.CSTNode) else ""
    if sign == "non-finite":
        return bool(re.search(r"(?i)\bnan\b", first)) or tree.mentions("is_nan")
    if sign == "bytes":
        return "float" not in first and bool(re.search(r"uint8|decode_(jpeg|png|image)", first))
    if sign == "epsilon":
        epsilon = argument(call, "epsilon", 5)
        return isinstance(epsilon, _NUMBERS) and epsilon.evaluated_value < _LEAST_EPSILON
    if sign == "numbers":
        return len(given) > 1 and all(isinstance(value, _NUMBERS) for value in given[:2])
    if sign == "names":
        scope = text_of(argument(call, "name")) or name.rpartition(".")[2]
        inner = re.compile(rf"(?i)(.*/)?{re.escape(scope).replace('_', '_?')}(_\d+)?/\w+:\d+")
        return any(inner.fullmatch(text_of(node)) for node in tree.all(cst.SimpleString))
    if sign == "given name":
        return argument(call, "name") is not None
    return sign == "call"
