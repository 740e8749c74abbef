"""The findings of many files, and which of them stop which script under `tfbridge run`."""

from __future__ import annotations

import os
from typing import NamedTuple, Sequence

from tfbridge._source import guards
from tfbridge._source.analysis import Analysis
from tfbridge._source.files.documents import is_notebook
from tfbridge._source.findings import Finding, Location, Stops, UnreadableError
from tfbridge._source.modules import AS_SCRIPT
from tfbridge._source.project import Project
from tfbridge._v1.dialect import Dialect


class _Found(NamedTuple):
    finding: Finding
    part: str
    stops: Stops
    needs: str


class _File(NamedTuple):
    found: list[_Found]
    error: Finding | None = None
    for_1x: bool | None = None  # None if it does not use TensorFlow.
    excused: Sequence[_Found] = ()  # Those that a comment turns off.


class Script(NamedTuple):
    path: str
    for_1x: bool | None  # None if it does not use TensorFlow.
    reached: list[Finding]
    blockers: list[Finding]
    errors: list[Finding]
    needs: set[str]
    computes_imports: list[str]
    excused: list[Location]  # The blockers that a comment turns off.

    @property
    def runs(self) -> bool | None:
        return False if self.blockers else None if self.errors else True


class Survey:
    """With `entries` it covers what they can import, and otherwise all of `paths`."""

    def __init__(self, paths: Sequence[str], entries: Sequence[str]) -> None:
        self.has_entries = bool(entries)
        self._project = Project(paths)
        self._names = {os.path.realpath(path): path for path in paths}
        self._files: dict[str, _File] = {}
        given = list(self._names)
        starts = list(dict.fromkeys(map(os.path.realpath, entries))) or self._scripts_in(given)
        self.scripts = [self._judged(script) for script in starts]
        self.left_out = len([path for path in given if entries and path not in self._files])
        # The modules that a script imports count even if they are outside the paths.
        files = [self._file(path) for path in given if not entries or path in self._files]
        others = [self._files[path] for path in sorted(set(self._files) - set(given))]
        named = set(paths)
        blockers = {finding for script in self.scripts for finding in script.blockers}
        self.findings = [
            found.finding._replace(blocks=found.finding in blockers)
            for file in (*files, *others)
            for found in file.found
            if entries or found.finding.location.path in named or found.finding in blockers
        ]
        files += others if entries else []
        self.errors = [file.error for file in files if file.error]
        self.for_1x = [file.for_1x for file in files]
        self.unreached = sum(
            found.stops is Stops.ALWAYS and found.finding not in blockers
            for file in files
            for found in file.found
        )

    def _scripts_in(self, files: Sequence[str]) -> list[str]:
        """Notebooks, files that test `__name__`, and those that nothing else here imports."""
        project = self._project
        imported = {f for path in files for f in project.reach(path).files if f != path}
        scripts = {
            path
            for path in files
            if is_notebook(path)
            or path not in imported
            or AS_SCRIPT in project.modules.outline(path).parts
        }
        covered = {file for script in scripts for file in project.reach(script).files}
        for path in files:  # What is left imports itself in a ring.
            if path not in covered:
                scripts.add(path)
                covered.update(project.reach(path).files)
        return [path for path in files if path in scripts]

    def _judged(self, script: str) -> Script:
        reach = self._project.reach(script)
        gets_v1 = self._project.program_dialect(script) is not Dialect.TF2
        stopping = {Stops.ALWAYS} if gets_v1 else {Stops.ALWAYS, Stops.WITHOUT_V1}
        files = {path: self._file(path) for path in reach.files}
        reached = [f for p, file in files.items() for f in file.found if f.part in reach.files[p]]
        errors = [file.error for file in files.values() if file.error]
        blockers = [found.finding for found in reached if found.stops in stopping]
        return Script(
            self._name(script),
            gets_v1 if any(file.for_1x is not None for file in files.values()) else None,
            [found.finding for found in reached],
            [*blockers, *(error for error in errors if error.blocks)],
            errors,
            {found.needs for found in reached if found.needs},
            list(map(self._name, reach.computes_imports)),
            [
                found.finding.location
                for path, file in files.items()
                for found in file.excused
                if found.part in reach.files[path] and found.stops in stopping
            ],
        )

    def _name(self, path: str) -> str:
        """As it was given, or else from the working folder if it is below that."""
        below = os.path.join(os.path.realpath(os.curdir), "")
        return self._names.get(path) or (path[len(below) :] if path.startswith(below) else path)

    def _file(self, path: str) -> _File:
        if path not in self._files:
            try:
                self._files[path] = _analysed(Analysis(self._name(path), self._project))
            except UnreadableError as error:
                self._files[path] = _File([], error.finding(self._name(path)))
        return self._files[path]


def _analysed(analysis: Analysis) -> _File:
    removed = [found.diagnostic for found in analysis.removed]
    found, excused = {}, []
    for each in (*analysis.names, *removed, *analysis.faults, *analysis.differences):
        finding = analysis.finding(each)
        entry = _Found(finding, guards.part_of(analysis.tree, each.node), each.stops, each.needs)
        if analysis.is_excused(each):
            excused.append(entry)
        else:
            found[finding] = entry
    for_1x = analysis.for_1x if analysis.uses_tensorflow else None
    return _File([found[finding] for finding in sorted(found)], None, for_1x, excused)
