"""TB107: a script's own test that refuses every TensorFlow after 1.x."""

from __future__ import annotations

from typing import Iterator

import libcst as cst

from tfbridge._source import guards
from tfbridge._source.conditions import NEWEST, ON_1_15, truth
from tfbridge._source.findings import Diagnostic, Stops
from tfbridge._source.tree import Tree

_MESSAGE = (
    "This test refuses TensorFlow 2. `tf.__version__` is the installed version, under "
    "`tfbridge run` and `tfbridge.v1` too. Delete the test."
)


def diagnostics(tree: Tree) -> Iterator[Diagnostic]:
    """Each test is listed with the value at which the script ends."""
    tests = [(node.test, False) for node in tree.all(cst.Assert)]
    for node in tree.all(cst.If):
        if guards.gives_up(node.body):
            tests.append((node.test, True))
        if isinstance(node.orelse, cst.Else) and guards.gives_up(node.orelse.body):
            tests.append((node.test, False))
    for test, ends in tests:
        # With Python's version left open, only TensorFlow's can decide.
        is_refused = truth(tree, test, NEWEST._replace(python=None)) is ends
        if is_refused and truth(tree, test, ON_1_15) is (not ends):
            is_tried = any(isinstance(outer, cst.Try) for outer in tree.around(test))
            if not is_tried and not guards.is_skipped(tree, test):
                yield Diagnostic(test, "TB107", _MESSAGE, Stops.ALWAYS)
