"""`tfbridge migrate`: the rewrite as a diff, or applied. What is left goes to standard error."""

from __future__ import annotations

import difflib
import os
import re
import sys
from typing import Sequence

from tfbridge._base.archive import replacing
from tfbridge._source.analysis import Analysis
from tfbridge._source.check import files_under
from tfbridge._source.files.documents import Document
from tfbridge._source.findings import Edit, Finding, UnreadableError, counted
from tfbridge._source.project import Project
from tfbridge._source.rewrites import imports, sessions
from tfbridge._source.rules import version_differences
from tfbridge._source.tree import Tree, parse
from tfbridge._v1.dialect import Dialect
from tfbridge.errors import FileError


def migrate(paths: Sequence[str], write: bool) -> int:
    files = files_under(paths)
    project = Project(files)
    changed = left = failed = 0
    for path in files:
        try:
            old, new, findings = _migrated(path, project)
            if new != old and write:
                _write(path, new)
            elif new != old:
                _print_diff(path, old, new)
            changed += new != old
            left += len(findings)
        except UnreadableError as error:
            findings, failed = [error.finding(path)], failed + 1
        for finding in findings:
            print(finding, file=sys.stderr)
    report = f"{'Changed' if write else 'Would change'} {changed} of {counted(len(files), 'file')}"
    report += f", with {counted(left, 'place')} left to you." if left else "."
    report += f" {counted(failed, 'file')} could not be done (TB001)." if failed else ""
    report += " Add --write to apply this." if changed and not write else ""
    print(report, file=sys.stderr)
    return 2 if failed else 0


def _migrated(path: str, project: Project) -> tuple[bytes, bytes, list[Finding]]:
    analysis = Analysis(path, project)
    tree = analysis.tree
    edits = {found.edit for found in analysis.removed if found.edit} | set(
        version_differences.rate_edits(tree)
    )
    left = [found.diagnostic for found in analysis.removed if not found.edit]
    left += [
        diagnostic for diagnostic in analysis.names if diagnostic.code == "TB102"
    ] + analysis.faults
    if analysis.is_converted:
        left += imports.kept_in_converted_file(tree)
    elif analysis.for_1x:
        left += analysis.doubts
        session_edits, sessions_left = sessions.rewrite(tree, project)
        edits.update(imports.edits(tree), session_edits)
        left += [*imports.diagnostics(tree, analysis.dialect is Dialect.TF1), *sessions_left]
    new = _applied(tree, edits) if edits else tree.document.data
    return tree.document.data, new, analysis.located(left)


def _applied(tree: Tree, edits: set[Edit]) -> bytes:
    document = tree.document
    # Positions come from the text that LibCST would print, which now and then is not the file's.
    printed = tree.module.code.split("\n")
    for line in sorted({point[0] for edit in edits for point in edit[:2] if point[1]}):
        if printed[line - 1 : line] != document.lines[line - 1 : line]:
            error = UnreadableError("LibCST loses this line's layout. Format the file first.")
            error.location = document.location((line, 0))
            raise error
    new = document.edited(edits)
    try:
        parse(Document(document.path, new))
    except UnreadableError as error:
        raise UnreadableError(
            f"The rewrite could not be read back, so it is left. {error}"
        ) from None
    return new


def _write(path: str, data: bytes) -> None:
    if not os.access(path, os.W_OK):
        raise UnreadableError("This file is read-only, and is unchanged. Make it writable.")
    try:
        with replacing(path) as file:
            file.write(data)
    except FileError as error:
        raise UnreadableError(str(error)) from None


def _print_diff(path: str, old: bytes, new: bytes) -> None:
    """In the file's own encoding and line ends, so that `patch -p0` can apply it."""
    path = path.replace(os.sep, "/")
    name = os.fsencode(f"{path}\t" if " " in path else path)  # The tab shows where it ends.
    sides = [re.findall(rb".*\n|.+", data) for data in (old, new)]
    sys.stdout.flush()
    for line in difflib.diff_bytes(difflib.unified_diff, sides[0], sides[1], name, name):
        ending = b"" if line.endswith(b"\n") else b"\n\\ No newline at end of file\n"
        sys.stdout.buffer.write(line + ending)
    sys.stdout.buffer.flush()
