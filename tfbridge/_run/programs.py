"""What can be run: a Python file, or a module as `python -m` finds it."""

from __future__ import annotations

import importlib.machinery
import importlib.util
import os
import runpy
import sys
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any, Sequence

from tfbridge._base.user_code import is_user_file
from tfbridge._v1.dialect import Classifier, Dialect
from tfbridge.errors import ScriptError


class Program:
    """Making one runs none of it, and raises `ScriptError` if it cannot be found or read."""

    path: str
    # Installed packages that are part of it, and so get the same namespace.
    packages: Sequence[str] = ()

    def classifier(self) -> Classifier:
        """One that can read its file."""
        return Classifier()

    def dialect(self) -> Dialect:
        return self.classifier().of_program(self.path)

    def run(self, main: ModuleType) -> None:
        """Run in this empty `__main__`."""
        raise NotImplementedError

    def show_error(self, error: BaseException) -> None:
        sys.excepthook(type(error), error, error.__traceback__)


def read_file(path: str, kind: str, remedy: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise ScriptError(f"Cannot read the {kind} {path}: {error.strerror}. {remedy}") from None


def classifier_with(path: str, source: str) -> Classifier:
    """One that finds this Python at this real path, and reads every other file from the disk."""

    def read(wanted: str) -> str | bytes:
        try:
            return source if wanted == path else Path(wanted).read_bytes()
        except OSError:  # Importing it will say what is wrong.
            return b""

    return Classifier(read)


def _is_path_guarded() -> bool:
    """Whether `python` was told to keep the program's folder out of `sys.path`."""
    return bool(getattr(sys.flags, "safe_path", sys.flags.isolated))


def import_first_from(*folders: str) -> None:
    """Put these where `python` put the folder of tfbridge's own command."""
    if not _is_path_guarded():
        sys.path[:1] = folders


class Script(Program):
    def __init__(self, path: str) -> None:
        self.path = path
        remedy = "Give a Python file, a notebook, or -m and the name of a module."
        self._source = read_file(path, "script", remedy)

    def run(self, main: ModuleType) -> None:
        location = os.path.abspath(self.path)
        loader = importlib.machinery.SourceFileLoader("__main__", location)
        vars(main).update(__file__=location, __cached__=None, __loader__=loader)
        import_first_from(os.path.dirname(os.path.realpath(self.path)))
        exec(compile(self._source, location, "exec", dont_inherit=True), vars(main))


class Module(Program):
    """It is found without importing its packages, which need the namespace chosen first."""

    def __init__(self, name: str) -> None:
        self._name = name
        chain = _specs_down_to(name)
        if chain[-1].submodule_search_locations is not None:
            chain.append(_spec_within(chain[-1], "__main__"))
        if chain[-1] is None:
            raise ScriptError(
                f"{name} is a package with no __main__.py. Give one of its modules, as {name}.NAME."
            )
        self.path = chain[-1].origin or name
        self._root = Path(os.path.abspath(self.path)).parents[len(chain) - 1]
        if chain[-1].has_location and is_user_file(self.path):
            self.packages = [name.partition(".")[0]]

    def dialect(self) -> Dialect:
        """Its absolute imports start above its package, as those of a script there would."""
        launcher = os.path.realpath(self._root / "<launcher>")
        source = f"import {self._name}.__main__"
        whole = classifier_with(launcher, source).of_program(launcher)
        own = super().dialect()
        return whole if whole is Dialect.TF1 or own is Dialect.UNKNOWN else own

    def run(self, main: ModuleType) -> None:
        sys.argv[0] = "-m"
        import_first_from(os.getcwd())
        # This is what `python -m` calls. The public `run_module` empties `__main__` on its return.
        vars(runpy)["_run_module_as_main"](self._name)


def _specs_down_to(name: str) -> list[Any]:
    """The spec of each package above a module, and its own."""
    top, *rest = parts = name.split(".")
    chain = [_top_spec(top) if all(parts) else None]
    for part in rest:
        chain.append(chain[-1] and _spec_within(chain[-1], part))
    if chain[-1] is None:
        raise ScriptError(
            f"No module named {name} is found from {os.getcwd()}. Give a dotted name such as "
            "package.train, without .py, from the folder that holds the package."
        )
    return chain


def _top_spec(name: str) -> ModuleSpec | None:
    usual = sys.path[:]
    import_first_from(os.getcwd())
    try:
        spec = importlib.util.find_spec(name)
        if spec and spec.submodule_search_locations is not None:
            # A package without `__init__.py` works its folders out again whenever the path changes.
            spec.submodule_search_locations = list(spec.submodule_search_locations)
        return spec
    except ValueError:  # It is loaded and has no spec, as `__main__` may be.
        return None
    finally:
        sys.path[:] = usual


def _spec_within(package: ModuleSpec, name: str) -> ModuleSpec | None:
    folders = list(package.submodule_search_locations or ())
    return importlib.machinery.PathFinder.find_spec(name, folders)
