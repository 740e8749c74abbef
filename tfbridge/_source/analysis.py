"""Runs the rules over one file."""

from __future__ import annotations

import re
from typing import Iterable

from tfbridge._source.files.documents import Document, read_bytes
from tfbridge._source.findings import Diagnostic, Finding
from tfbridge._source.project import Project
from tfbridge._source.rules import (
    changed_ops,
    lost_updates,
    names,
    rebuilding,
    tensor_loops,
    version_differences,
)
from tfbridge._source.rules.removed import removed_names
from tfbridge._source.tree import Tree
from tfbridge._v1.dialect import Dialect
from tfbridge._v1.plain_names import Meaning

_NOQA = re.compile(r"(?i)#\s*noqa\b(?:\s*:\s*((?:[a-z]+\d+[\s,]*)+))?")


class Analysis:
    def __init__(self, path: str, project: Project) -> None:
        self.tree = tree = Tree(Document(path, read_bytes(path)))
        self.dialect = project.dialect(path)
        self.for_1x = self.dialect is not Dialect.TF2
        packages = {name.partition(".")[0] for _, _, name in tree.imports}
        self.uses_tensorflow = bool(packages & {"tensorflow", "keras", "tfbridge"})
        meaning = project.meaning(path) if self.for_1x else None
        self.is_converted = meaning is Meaning.TF2
        self.doubts = list(changed_ops.doubts(tree)) if meaning is Meaning.UNCLEAR else []
        self.names = list(names.diagnostics(tree, self.for_1x, self.is_converted))
        self.removed = list(removed_names(tree, self.for_1x))
        self.faults: list[Diagnostic] = []
        self.differences: list[Diagnostic] = []
        if self.uses_tensorflow:
            self.faults += rebuilding.diagnostics(tree)
            self.faults += lost_updates.diagnostics(tree, bool(project.importers(path)))
            self.faults += tensor_loops.diagnostics(tree)
            self.differences += version_differences.diagnostics(tree)
        if self.for_1x:
            self.differences += [*changed_ops.diagnostics(tree), *self.doubts]

    def located(self, diagnostics: Iterable[Diagnostic]) -> list[Finding]:
        """In the file's order, without those that `# noqa` turns off."""
        document, found = self.tree.document, set()
        for node, code, message in diagnostics:
            start, end = self.tree.span(node)
            if not any(_is_excused(document.lines[line - 1], code) for line in (start[0], end[0])):
                found.add(Finding(document.location(start), code, message))
        return sorted(found)


def _is_excused(line: str, code: str) -> bool:
    return any(
        not codes or code.startswith(tuple(re.findall(r"\w+", codes.upper())))
        for codes in _NOQA.findall(line)
    )
