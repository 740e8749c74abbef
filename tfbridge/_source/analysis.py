"""Runs the rules over one file."""

from __future__ import annotations

import functools
import os
import re
from typing import Iterable

from tfbridge._source.files.documents import Document, read_bytes
from tfbridge._source.findings import Diagnostic, Finding
from tfbridge._source.project import Project
from tfbridge._source.rules import (
    changed_ops,
    graph_mode,
    lost_updates,
    names,
    rebuilding,
    tensor_loops,
    version_checks,
    version_differences,
)
from tfbridge._source.rules.removed import removed_names
from tfbridge._source.tree import Tree
from tfbridge._v1.dialect import Dialect
from tfbridge._v1.plain_names import Meaning

_NOQA = re.compile(r"(?i)#\s*noqa\b(?:\s*:\s*((?:[a-z]+\d+[\s,]*)+))?")


class Analysis:
    def __init__(self, path: str, project: Project) -> None:
        origin = functools.partial(project.modules.origin, os.path.realpath(path))
        self.tree = tree = Tree(Document(path, read_bytes(path)), origin)
        self.dialect = project.dialect(path)
        self.for_1x = self.dialect is not Dialect.TF2
        packages = {name.partition(".")[0] for _, _, name in tree.imports}
        packages.update(name.partition(".")[0] for _, name in tree.references())
        self.uses_tensorflow = bool(packages & {"tensorflow", "keras", "tfbridge"})
        meaning = project.meaning(path) if self.for_1x else None
        self.is_converted = meaning is Meaning.TF2
        self.doubts = list(changed_ops.doubts(tree)) if meaning is Meaning.UNCLEAR else []
        self.names = list(names.diagnostics(tree, self.for_1x, self.is_converted))
        if not any(found.code == "TB101" for found in self.names):  # Else it is plainly 1.x.
            self.names += graph_mode.diagnostics(tree, lambda: _has_graph_mode(path, project))
        self.names += version_checks.diagnostics(tree)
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
        return sorted({self.finding(each) for each in diagnostics if not self.is_excused(each)})

    def finding(self, diagnostic: Diagnostic) -> Finding:
        location = self.tree.document.location(self.tree.span(diagnostic.node)[0])
        return Finding(location, diagnostic.code, diagnostic.message)

    def is_excused(self, diagnostic: Diagnostic) -> bool:
        """Whether `# noqa` turns it off."""
        lines, ends = self.tree.document.lines, self.tree.span(diagnostic.node)
        return any(_is_excused(lines[line - 1], diagnostic.code) for line, _ in ends)


def _has_graph_mode(path: str, project: Project) -> bool:
    """Whether a program that has this file turns eager execution off, or gives it a graph."""
    switches = {*graph_mode.TURNS_EAGER_OFF, "as_default"}
    scripts = [path]
    for script in scripts:
        scripts += [importer for importer in project.importers(script) if importer not in scripts]
    return any(project.reach(script).words & switches for script in scripts)


def _is_excused(line: str, code: str) -> bool:
    return any(
        not codes or code.startswith(tuple(re.findall(r"\w+", codes.upper())))
        for codes in _NOQA.findall(line)
    )
