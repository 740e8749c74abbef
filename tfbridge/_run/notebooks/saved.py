"""Runs the code cells of a saved notebook in order, and stops at the first error."""

from __future__ import annotations

import ast
import builtins
import importlib.util
import json
import linecache
import os
import re
import sys
import textwrap
import traceback
import warnings
from types import ModuleType
from typing import Any, Callable, NoReturn

from tfbridge._run.lifetimes import RUNNING
from tfbridge._run.notebooks import lines
from tfbridge._run.programs import Program, classifier_with, import_first_from, read_file
from tfbridge._source.files.lexing import without_magics
from tfbridge._source.files.notebooks import code_cells
from tfbridge._source.findings import UnreadableError
from tfbridge._tf.patches import Patch
from tfbridge._v1.dialect import Classifier, Dialect
from tfbridge.errors import ScriptError

_NOTEBOOK = Patch(
    "The working folder, `MPLBACKEND`, and the built-ins `display` and `get_ipython`",
    RUNNING,
    "To run a notebook as Jupyter would. It is not undone, because the notebook's threads and exit"
    " handlers still need them.",
)


class Notebook(Program):
    """It runs on IPython where that is installed. Plain Python cells need none."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._location = os.path.realpath(path)
        self._cells = _read_cells(path)
        self._has_ipython = importlib.util.find_spec("IPython") is not None
        self._to_python: Callable[[str], str] = textwrap.dedent
        for number, code in self._cells.items() if not self._has_ipython else ():
            code = lines.without_needless(code)
            if not lines.is_python(code) and without_magics(code) != code:
                raise ScriptError(f"Cell {number} of {path} has a magic or shell line. {_advice()}")

    def classifier(self) -> Classifier:
        parts = (textwrap.dedent(without_magics(code)) for code in self._cells.values())
        return classifier_with(self._location, "\n".join(filter(lines.is_python, parts)))

    def dialect(self) -> Dialect:
        asked = {major for code in self._cells.values() for major in lines.versions_asked(code)}
        if "1" in asked:
            return Dialect.TF1
        shown = self.classifier().of_program(self._location)
        return Dialect.TF2 if "2" in asked and shown is Dialect.UNKNOWN else shown

    def run(self, main: ModuleType) -> None:
        folder = os.path.dirname(os.path.abspath(self.path))
        os.chdir(folder)
        import_first_from(folder, "")  # The empty entry follows `%cd`.
        os.environ["MPLBACKEND"] = "Agg"  # `plt.show()` must not wait for a window to be closed.
        warnings.filterwarnings("ignore", ".*so cannot show the figure|.*thus cannot be shown")
        if self._has_ipython:
            from tfbridge._run.notebooks.shell import start_shell

            self._to_python = start_shell(main, self._run_cell).transform_cell
        else:
            _NOTEBOOK.set(builtins, "display", _display)
            _NOTEBOOK.set(builtins, "get_ipython", _no_shell)
        for number, code in self._cells.items():
            self._name = f"<{os.path.basename(self.path)}, cell {number}>"
            # An entry without a time is never checked against a file. AutoGraph reads it too.
            linecache.cache[self._name] = len(code), None, code.splitlines(True), self._name
            self._run_cell(code, vars(main), 0)
            if "matplotlib.pyplot" in sys.modules:  # In Jupyter each cell starts a new figure.
                sys.modules["matplotlib.pyplot"].close("all")

    def _run_cell(self, code: str, namespace: dict[str, Any], lines_above: int) -> None:
        """`lines_above` is 1 for the body of a cell magic."""
        body = lines.without_needless(code, announce=True)
        blank = re.match(r"(?:[ \t]*\n)*", body)[0]  # type: ignore[index]
        # IPython drops blank lines at the top, which would shift the numbers of the others.
        python = "\n" * (lines_above + blank.count("\n")) + self._to_python(body[len(blank) :])
        tree = ast.parse(python, self._name)
        # One statement at a time, since a cell may import from `__future__` on any line.
        for statement in tree.body:
            is_last = statement is tree.body[-1] and not python.rstrip().endswith(";")
            if is_last and isinstance(statement, ast.Expr):
                expression = ast.Expression(statement.value)
                value = eval(compile(expression, self._name, "eval", dont_inherit=True), namespace)
                sys.displayhook(value)
            else:
                tree_of_one = ast.parse("")
                tree_of_one.body = [statement]
                exec(compile(tree_of_one, self._name, "exec", dont_inherit=True), namespace)

    def show_error(self, error: BaseException) -> None:
        """Before Python 3.13 the usual hook shows only lines that it can read from a file."""
        traceback.print_exception(type(error), error, error.__traceback__)


def _read_cells(path: str) -> dict[int, str]:
    data = read_file(path, "notebook", "Give the path of an .ipynb file.")
    try:
        cells = code_cells(data.decode(json.detect_encoding(data)))
    except UnicodeDecodeError:
        raise ScriptError(f"The notebook {path} is not UTF-8. Save it from Jupyter.") from None
    except UnreadableError as error:
        raise ScriptError(f"Cannot run {path}. {error}") from None
    if not cells:
        raise ScriptError(f"{path} has no cell of Python code. Give a notebook for Python.")
    return {cell.number or 0: re.sub(r"\r\n?", "\n", cell.code) + "\n" for cell in cells}


def _advice() -> str:
    command = f"{sys.executable} -m pip install ipython"
    return f"That needs IPython, which is not installed. Run: {command}"


def _display(*values: object, **_: object) -> None:
    for value in values:
        print(repr(value))


class _NoShellError(ScriptError, NameError):
    """Code that asks whether it runs under IPython expects a `NameError` if it does not."""


def _no_shell() -> NoReturn:
    raise _NoShellError(f"get_ipython() was called. {_advice()}")
