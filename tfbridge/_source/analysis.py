"""Runs the rules over one file."""

from __future__ import annotations

import re
from typing import Iterable

from tfbridge._source import names
from tfbridge._source.files.documents import Document, read_bytes
from tfbridge._source.findings import Finding, Remark
from tfbridge._source.project import Project
from tfbridge._source.rules import lost_updates, rebuilding, tensor_loops, version_differences
from tfbridge._source.rules.removed import removed_names
from tfbridge._source.tree import Tree

_NOQA = re.compile(r"(?i)#\s*noqa\b(?:\s*:\s*((?:[a-z]+\d+[\s,]*)+))?")


class Analysis:
    def __init__(self, path: str, project: Project) -> None:
        self.tree = tree = Tree(Document(path, read_bytes(path)))
        self.version = names.written_for(tree, project)
        self.for_1x = self.version != "2.x"  # As for `tfbridge run`, 1.x unless shown otherwise.
        packages = {name.partition(".")[0] for _, _, name in tree.imports}
        self.uses_tensorflow = bool(packages & {"tensorflow", "keras", "tfbridge"})
        self.names = list(names.remarks(tree, self.for_1x))
        self.removed = list(removed_names(tree, self.for_1x))
        self.faults: list[Remark] = []
        self.differences: list[Remark] = []
        if self.uses_tensorflow:
            self.faults += rebuilding.remarks(tree)
            self.faults += lost_updates.remarks(tree, bool(project.importers(path)))
            self.faults += tensor_loops.remarks(tree)
            self.differences += version_differences.remarks(tree)

    def located(self, remarks: Iterable[Remark]) -> list[Finding]:
        """In the file's order, without those that `# noqa` turns off."""
        document, found = self.tree.document, set()
        for node, code, message in remarks:
            start, end = self.tree.span(node)
            if not any(_is_excused(document.lines[line - 1], code) for line in (start[0], end[0])):
                found.add(Finding(document.place(start), code, message))
        return sorted(found)


def _is_excused(line: str, code: str) -> bool:
    return any(
        not codes or code.startswith(tuple(re.findall(r"\w+", codes.upper())))
        for codes in _NOQA.findall(line)
    )
