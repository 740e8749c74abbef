"""What the files around a file say about it: who imports it, and what its own imports do.

Modules are matched by their last name and read as text, which errs towards changing less.
"""

from __future__ import annotations

import contextlib
import glob
import os
import re
from collections import defaultdict
from pathlib import Path
from typing import Sequence

from tfbridge._source.files.documents import Document, read_bytes
from tfbridge._source.findings import UnreadableError

_IMPORT = re.compile(
    r"^[ \t]*(?:from|import)[ \t]+"
    r"(?!(?:tensorflow|keras|tfbridge|numpy|sklearn)\b[^,\n]*(?: import|$))"
    r"((?:[^\n(#\\]|\\\n|\([\w\s,]*\))*)",
    re.MULTILINE,
)
_SESSIONS = re.compile(r"Session\b|Supervisor|keras|[Ee]stimator|\blearning\.train|enable_eager")
_TF2 = re.compile(r"@tf\.function|GradientTape|\.numpy\(\)|\btfbridge\b")
_TF1 = re.compile(r"tfbridge\.v1|\btf\.(placeholder|Session|contrib|enable_eager_execution)")


def _module_name(path: str) -> str:
    whole = Path(os.path.abspath(path))
    return whole.parent.name if whole.stem == "__init__" else whole.stem


class Project:
    def __init__(self, paths: Sequence[str]) -> None:
        """It reads these files and the modules beside them, and then those that they import."""
        self._importers: dict[str, list[str]] = defaultdict(list)
        self._imports: dict[str, set[str]] = {}
        self._written_for_tf2: set[str] = set()
        self._open_sessions: set[str] = set()
        folders = {os.path.dirname(os.path.abspath(path)) for path in paths}
        pending = [*map(os.path.abspath, paths), *(f for d in folders for f in _modules_in(d))]
        while pending:
            path = pending.pop()
            if path not in self._imports:
                self._read(path)
                for name in self._imports[path]:
                    pending.extend(_modules_in(os.path.join(os.path.dirname(path), name)))
        pending = list(self._open_sessions)
        while pending:
            importers = set(self._importers[_module_name(pending.pop())]) - self._open_sessions
            self._open_sessions |= importers
            pending.extend(importers)
        self._with_sessions = {_module_name(path) for path in self._open_sessions}

    def _read(self, path: str) -> None:
        code = ""
        with contextlib.suppress(UnreadableError):
            code = Document(path, read_bytes(path)).code
        names = set(re.findall(r"\w+", " ".join(_IMPORT.findall(code)))) - {_module_name(path)}
        self._imports[path] = names
        for name in names:
            self._importers[name].append(path)
        if _SESSIONS.search(code) and path.endswith(".py"):
            self._open_sessions.add(path)
        if _TF2.search(code) and not _TF1.search(code):
            self._written_for_tf2.add(path)

    def importers(self, path: str) -> list[str]:
        return self._importers[_module_name(path)] if path.endswith(".py") else []

    def serves_only_tf2(self, path: str) -> bool:
        importers = self.importers(path)
        return bool(importers) and self._written_for_tf2.issuperset(importers)

    def imported_with_sessions(self, path: str) -> list[str]:
        """The project's modules that this file imports, and that may open a session."""
        return sorted(self._imports[os.path.abspath(path)] & self._with_sessions)


def _modules_in(folder: str) -> list[str]:
    return glob.glob(os.path.join(glob.escape(folder), "*.py")) if os.path.isdir(folder) else []


def is_shadowed(package: str, path: str) -> bool:
    """Whether a module of the user's, beside this file, has the package's name."""
    base = os.path.join(os.path.dirname(path), package)
    return os.path.isfile(f"{base}.py") or os.path.isfile(os.path.join(base, "__init__.py"))
