"""What the files around a file say about it: who imports it, and what its own imports do.

Modules are matched by their last name and read as text, which errs towards changing less.
"""

from __future__ import annotations

import contextlib
import functools
import glob
import os
import re
from collections import defaultdict
from pathlib import Path
from typing import Sequence

from tfbridge._source.files.documents import Document, is_notebook, read_bytes
from tfbridge._source.files.lexing import VERSION_MAGIC, refuse_deep_nesting
from tfbridge._source.findings import UnreadableError
from tfbridge._source.modules import Modules
from tfbridge._source.reach import Reach
from tfbridge._v1.dialect import Classifier, Dialect
from tfbridge._v1.plain_names import Meaning

_IMPORT = re.compile(
    r"^[ \t]*(?:from|import)[ \t]+"
    r"(?!(?:tensorflow|keras|tfbridge|numpy|sklearn)\b[^,\n]*(?: import|$))"
    r"((?:[^\n(#\\]|\\\n|\([\w\s,]*\))*)",
    re.MULTILINE,
)


def _module_name(path: str) -> str:
    whole = Path(os.path.abspath(path))
    return whole.parent.name if whole.stem == "__init__" else whole.stem


class Project:
    def __init__(self, paths: Sequence[str]) -> None:
        """It reads these files and the modules beside them, and then those that they import."""
        self._importers: dict[str, list[str]] = defaultdict(list)
        self._imports: dict[str, set[str]] = {}
        self._code = functools.lru_cache(maxsize=None)(_parsable_code)
        self._classifier = Classifier(self._code)
        self._reaches: dict[str, Reach] = {}
        self.modules = Modules(self._code, _top_folder(paths))
        folders = {os.path.dirname(os.path.abspath(path)) for path in paths}
        pending = [*map(os.path.abspath, paths), *(f for d in folders for f in _modules_in(d))]
        while pending:
            path = pending.pop()
            if path not in self._imports:
                self._read(path)
                for name in self._imports[path]:
                    pending.extend(_modules_in(os.path.join(os.path.dirname(path), name)))

    def _read(self, path: str) -> None:
        code = ""
        with contextlib.suppress(UnreadableError):
            code = Document(path, read_bytes(path)).code
        names = set(re.findall(r"\w+", " ".join(_IMPORT.findall(code)))) - {_module_name(path)}
        self._imports[path] = names
        for name in names:
            self._importers[name].append(path)

    def importers(self, path: str) -> list[str]:
        return self._importers[_module_name(path)] if path.endswith(".py") else []

    def dialect(self, path: str) -> Dialect:
        return self._as_asked(path, self._classifier.of_file(path, self.importers(path)))

    def program_dialect(self, script: str) -> Dialect:
        """What `tfbridge run` takes this script for, or `run -m` if it is part of a package."""
        roots = self.modules.roots(os.path.realpath(script))
        found = [self._classifier.of_program(script, root) for root in dict.fromkeys(roots)]
        return self._as_asked(script, Dialect.TF1 if Dialect.TF1 in found else found[0])

    def _as_asked(self, path: str, shown: Dialect) -> Dialect:
        """A notebook's `%tensorflow_version` counts as it does for `run`."""
        code = self._code(os.path.realpath(path)) if is_notebook(path) else ""
        asked = re.findall(rf"(?m)^[ \t]*pass  # {VERSION_MAGIC.pattern}", code)
        if "1" in asked:
            return Dialect.TF1
        return Dialect.TF2 if "2" in asked and shown is Dialect.UNKNOWN else shown

    def reach(self, script: str) -> Reach:
        script = os.path.realpath(script)
        if script not in self._reaches:
            self._reaches[script] = Reach(script, self.modules)
        return self._reaches[script]

    def meaning(self, path: str) -> Meaning:
        return self._classifier.meaning_of(path, self.importers(path))


def _top_folder(paths: Sequence[str]) -> str:
    """The working folder if it holds all these files, and otherwise the deepest one that does."""
    here = os.path.realpath(os.curdir)
    folders = [Path(os.path.realpath(path)).parent for path in paths]
    shared = set.intersection(*({str(f) for f in (folder, *folder.parents)} for folder in folders))
    return here if here in shared else max(shared, key=len, default=here)


def _parsable_code(path: str) -> str:
    try:
        code = Document(path, read_bytes(path)).code
        refuse_deep_nesting(code)
    except UnreadableError:
        return ""
    return code


def _modules_in(folder: str) -> list[str]:
    return glob.glob(os.path.join(glob.escape(folder), "*.py")) if os.path.isdir(folder) else []
