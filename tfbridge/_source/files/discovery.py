"""The scripts and notebooks under the given paths, less environments and what git ignores."""

from __future__ import annotations

import contextlib
import functools
import os
import subprocess
from pathlib import Path
from typing import Callable, Iterator, Sequence

import pathspec

_SUFFIXES = (".py", ".ipynb")
_HERE = ("./", f".{os.sep}")
_NOT_SOURCE = {"__pycache__", "site-packages", "dist-packages", "node_modules"}
_MARKS_OF_AN_ENVIRONMENT = ("pyvenv.cfg", "conda-meta", "bin/activate", "Scripts/activate")


def discover(paths: Sequence[str]) -> list[str]:
    """A path that cannot be listed is kept, so that reading it gives the reason."""
    found: dict[str, str] = {}
    for given in paths:
        for path in _walk(given) if os.path.isdir(given) else [given]:
            found.setdefault(os.path.realpath(path), path[2:] if path[:2] in _HERE else path)
    return list(found.values())


def _walk(root: str) -> Iterator[str]:
    tracked_in = functools.lru_cache(maxsize=None)(_tracked_in)
    pending = [(root, _rules_above(Path(os.path.abspath(root))), False)]
    while pending:
        folder, rules, is_in_ignored = pending.pop()
        rules = [*rules, *_rules_in(Path(os.path.abspath(folder)))]
        try:
            names = sorted(name for name in os.listdir(folder) if not name.startswith("."))
        except OSError:
            yield folder
            continue
        below = []
        for name in names:
            path = os.path.join(folder, name)
            is_folder = os.path.isdir(path)
            if not (_holds_source(path) if is_folder else name.lower().endswith(_SUFFIXES)):
                continue
            is_ignored = is_in_ignored or _is_ignored(path, "/" * is_folder, rules)
            if is_ignored and not _is_tracked(Path(os.path.abspath(path)), tracked_in):
                continue
            if is_folder:
                below.append((path, rules, is_ignored))
            else:
                yield path
        pending.extend(reversed(below))


def _is_tracked(path: Path, tracked_in: Callable[[Path], set[Path]]) -> bool:
    top = next((folder for folder in path.parents if os.path.exists(folder / ".git")), None)
    return top is not None and path.relative_to(top) in tracked_in(top)


def _tracked_in(repository: Path) -> set[Path]:
    """The files that git tracks, and their folders. Without git, none is known."""
    # A repository's settings could otherwise name a program for git to run.
    command = ["git", "-c", "core.fsmonitor=false", "ls-files", "-z"]
    try:
        listed = subprocess.run(command, cwd=repository, capture_output=True).stdout
    except OSError:
        return set()
    files = [Path(name) for name in os.fsdecode(listed).split("\0")]
    sources = (file for file in files if file.suffix.lower() in _SUFFIXES)
    return {path for file in sources for path in (file, *file.parents)}


def _holds_source(folder: str) -> bool:
    marks = (os.path.join(folder, mark) for mark in _MARKS_OF_AN_ENVIRONMENT)
    is_foreign = os.path.basename(folder) in _NOT_SOURCE or os.path.islink(folder)
    return not (is_foreign or any(map(os.path.exists, marks)))


def _rules_in(folder: Path) -> list[tuple[Path, pathspec.Pattern]]:
    try:
        lines = (folder / ".gitignore").read_text("utf-8-sig", "replace").splitlines()
    except OSError:
        return []
    rules: list[tuple[Path, pathspec.Pattern]] = []
    for line in lines:
        with contextlib.suppress(ValueError):  # git passes over a malformed pattern too.
            patterns = pathspec.GitIgnoreSpec.from_lines([line]).patterns
            rules.extend((folder, pattern) for pattern in patterns if pattern.include is not None)
    return rules


def _rules_above(folder: Path) -> list[tuple[Path, pathspec.Pattern]]:
    """Those of the repository around the folder, unless they ignore this very folder."""
    chain = [folder, *folder.parents]
    top = next((n for n, parent in enumerate(chain) if os.path.exists(parent / ".git")), 0)
    rules = [rule for parent in reversed(chain[1 : top + 1]) for rule in _rules_in(parent)]
    return [] if _is_ignored(str(folder), "/", rules) else rules


def _is_ignored(path: str, ending: str, rules: Sequence[tuple[Path, pathspec.Pattern]]) -> bool:
    whole = Path(os.path.abspath(path))
    relative = {home: whole.relative_to(home).as_posix() + ending for home in dict(rules)}
    matches = (rule.include for home, rule in reversed(rules) if rule.match_file(relative[home]))
    return bool(next(matches, False))
