"""`tfbridge migrate`: the rewrite as a diff, or applied. What is left goes to standard error."""

from __future__ import annotations

import difflib
import os
import re
import sys
from typing import Iterator, NamedTuple, Sequence

from tfbridge._source.analysis import Analysis
from tfbridge._source.check import files_under
from tfbridge._source.files.documents import Document, read_bytes, write_bytes
from tfbridge._source.findings import (
    LEFT,
    Diagnostic,
    Edit,
    Finding,
    Location,
    UnreadableError,
    counted,
)
from tfbridge._source.project import Project
from tfbridge._source.rewrites import sessions
from tfbridge._source.rewrites.imports import Imports
from tfbridge._source.rewrites.old_calls import Doubt, OldCalls
from tfbridge._source.rewrites.renames import renames
from tfbridge._source.rewrites.surroundings import Surroundings
from tfbridge._source.rules import version_differences
from tfbridge._source.tree import Tree, parse
from tfbridge._v1.dialect import Dialect


class _Plan(NamedTuple):
    old: bytes
    new: bytes
    left: list[Finding]
    undecided: list[tuple[Location, Doubt]]


def migrate(paths: Sequence[str], write: bool) -> int:
    files = files_under(paths)
    planner = _Planner(paths, files)
    # Every file is judged by the others as they were, so none is written before all are planned.
    plans = {path: planner.plan(path) for path in files}
    changed = left = failed = 0
    undecided = []
    for path, plan in plans.items():
        try:
            if isinstance(plan, UnreadableError):
                raise plan
            if plan.new != plan.old and write:
                _write(path, plan)
            elif plan.new != plan.old:
                _print_diff(path, plan.old, plan.new)
            findings = plan.left
            changed += plan.new != plan.old
            left += len(findings)
            undecided += plan.undecided
        except UnreadableError as error:
            findings, failed = [error.finding(path)], failed + 1
        for finding in findings:
            print(finding, file=sys.stderr)
    _print_undecided(undecided)
    report = f"{'Changed' if write else 'Would change'} {changed} of {counted(len(files), 'file')}"
    report += f", with {counted(left, 'place')} left to you." if left else "."
    report += f" {counted(failed, 'file')} could not be done (TB001)." if failed else ""
    report += " Add --write to apply this." if changed and not write else ""
    print(report, file=sys.stderr)
    return 2 if failed else 0


class _Planner:
    def __init__(self, paths: Sequence[str], files: Sequence[str]) -> None:
        self._project, self._surroundings = Project(files), Surroundings(paths)
        self._given = set(map(os.path.realpath, files))
        self._outside: dict[str, bool] = {}

    def plan(self, path: str) -> _Plan | UnreadableError:
        try:
            return self._plan(Analysis(path, self._project))
        except UnreadableError as error:
            return error.with_traceback(None)

    def _plan(self, analysis: Analysis) -> _Plan:
        tree, surroundings = analysis.tree, self._surroundings
        removed = list(renames(tree, surroundings, analysis.removed, analysis.for_1x))
        edits = {found.edit for found in removed if found.edit}
        edits.update(version_differences.rate_edits(tree))
        left = [found.diagnostic for found in removed if not found.edit]
        left += [*analysis.faults, *self._about_imported_files(analysis)]
        is_mended = analysis.for_1x and not analysis.is_converted  # By the new imports.
        lasting = ("TB102", "TB105", "TB107", *(() if is_mended else ("TB104", "TB106")))
        left += [diagnostic for diagnostic in analysis.names if diagnostic.code in lasting]
        imports, undecided = Imports(tree, surroundings), []
        if analysis.for_1x:
            calls = OldCalls(tree, surroundings)
            named = {found.diagnostic.node for found in removed}
            for diagnostic in calls.diagnostics:
                if named.isdisjoint([diagnostic.node, *getattr(diagnostic.node, "args", ())]):
                    left.append(diagnostic)
            for node, doubt in calls.undecided:
                undecided.append((tree.document.location(tree.span(node)[0]), doubt))
        if is_mended:
            session_edits, sessions_left = sessions.rewrite(tree, surroundings)
            edits.update(imports.edits(), session_edits)
            left += [*analysis.doubts, *sessions_left]
            left += imports.diagnostics(analysis.dialect is Dialect.TF1)
        elif analysis.is_converted:
            left += imports.kept_in_converted_file()
        new = _applied(tree, edits) if edits else tree.document.data
        return _Plan(tree.document.data, new, analysis.located(left), undecided)

    def _about_imported_files(self, analysis: Analysis) -> Iterator[Diagnostic]:
        """`run` gives one namespace to a whole program, and `migrate` changes file by file."""
        tree, told = analysis.tree, {os.path.realpath(analysis.tree.document.path)}
        for node, _, name in tree.imports:
            for path in self._surroundings.imported(tree, name):
                message = "" if path in told else self._about_imported(analysis, path)
                told.add(path)
                if message:
                    yield Diagnostic(node, LEFT, f"This imports {_shown(path)}, {message}")

    def _about_imported(self, analysis: Analysis, path: str) -> str:
        tree, dialect = self._surroundings.tree(path), self._project.dialect(path)
        if tree is None:
            return "" if path in self._given else "which cannot be read and was not migrated."
        if analysis.dialect is Dialect.TF2 and dialect is Dialect.TF1 and analysis.uses_tensorflow:
            return (
                "which turns on 1.15's behaviour, while this file is for TensorFlow 2 and keeps "
                "its imports. `tfbridge run` gives both 1.15's namespace; plain `python` does not."
            )
        if analysis.for_1x and dialect is Dialect.TF2 and Imports(tree, self._surroundings).moved():
            return (
                "which is for TensorFlow 2 and keeps its imports. `tfbridge run` gives it 1.15's "
                "namespace. If it needs that, write `import tfbridge.v1 as tf` there."
            )
        if analysis.for_1x and path not in self._given and self._needs_run(path):
            return "which needs `tfbridge run` and is not among the paths. Migrate it too."
        return ""

    def _needs_run(self, path: str) -> bool:
        if path not in self._outside:
            analysis, surroundings = Analysis(path, self._project), self._surroundings
            self._outside[path] = bool(
                Imports(analysis.tree, surroundings).moved()
                or list(renames(analysis.tree, surroundings, analysis.removed, True))
                or OldCalls(analysis.tree, surroundings).diagnostics
            )
        return self._outside[path]


def _shown(path: str) -> str:
    return path[len(os.getcwd()) + 1 :] if path.startswith(os.getcwd() + os.sep) else path


def _print_undecided(doubts: Sequence[tuple[Location, Doubt]]) -> None:
    """One line for each question, since nearly all such places are right as they are."""
    for question, fix in {doubt.question: doubt.fix for _, doubt in doubts}.items():
        found = [(location, doubt.name) for location, doubt in doubts if doubt.question == question]
        names = " or ".join(dict.fromkeys(name for _, name in found))
        print(
            f"Not checked, in {counted(len(found), 'place')} from {found[0][0]}: whether "
            f"{question.format(names)}. That may work only under `tfbridge run`. {fix} if so.",
            file=sys.stderr,
        )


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


def _write(path: str, plan: _Plan) -> None:
    present = read_bytes(path)
    if present == plan.old:
        write_bytes(path, plan.new, present)
    elif present != plan.new:  # A hard link to it may have been done already.
        raise UnreadableError("This file has changed since it was read. Migrate it again.")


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
