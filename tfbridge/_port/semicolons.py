"""Gives each statement about the graph a line of its own, since `port` moves whole lines."""

from __future__ import annotations

import libcst as cst

from tfbridge._source.files.documents import Document
from tfbridge._source.findings import Edit
from tfbridge._source.tree import Tree, method


def with_lines_split(tree: Tree) -> tuple[Tree, list[int]]:
    """The new tree, and for each of its lines the number of that line in the user's file."""
    edits = []
    for line in tree.all(cst.SimpleStatementLine):
        if len(line.body) > 1 and any(_is_about_the_graph(tree, c) for c in tree.within(line)):
            row, column = tree.span(line)[0]
            new_line = "\n" + tree.document.lines[row - 1][:column]
            pairs = zip(line.body, line.body[1:])
            edits += [Edit(tree.span(a)[1], tree.span(b)[0], new_line) for a, b in pairs]
    numbers = list(range(1, len(tree.document.lines) + 1))
    for (first, _), (last, _), _ in reversed(edits):
        numbers[first - 1 : last] = first, last
    if edits:
        tree = Tree(Document(tree.document.path, tree.document.edited(edits)), tree.origin)
    return tree, numbers


def _is_about_the_graph(tree: Tree, call: cst.Call) -> bool:
    functions = (each for each in tree.values(call.func) if isinstance(each, cst.FunctionDef))
    calls = [call, *(inner for function in functions for inner in tree.within(function))]
    return method(call) in ("run", "eval") or any(map(tree.tf_name, calls))
