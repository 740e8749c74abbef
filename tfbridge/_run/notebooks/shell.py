"""IPython as a saved notebook needs it: magics and shell lines, with no error swallowed."""

from __future__ import annotations

import atexit
import shutil
import sys
import tempfile
from types import ModuleType
from typing import Any, Callable, Dict

from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from tfbridge._run.notebooks import lines

RunCell = Callable[[str, Dict[str, Any], int], None]
_SHELL_CELLS = ("bash", "sh", "shell", "script", "sx", "system", "!")


class _Shell(InteractiveShell):
    run_body: RunCell

    def run_cell(self, raw_cell: str, *_: object, **__: object) -> None:
        """Magics such as `%%capture` run their bodies through this."""
        self.run_body(raw_cell, self.user_ns, 1)

    def showtraceback(self, *_: object, **__: object) -> None:
        """`%time` and `%run` show an error and go on, where a run has to stop."""
        error = sys.exc_info()[1]
        if error is not None:
            raise error

    showsyntaxerror = showtraceback

    def system(self, cmd: str) -> None:
        sys.stdout.flush()
        self.system_piped(lines.without_installs(self.var_expand(cmd, depth=1)))

    def getoutput(self, cmd: str, split: bool = True, depth: int = 0) -> Any:
        return super().getoutput(lines.without_installs(cmd), split, depth + 1)

    def run_cell_magic(self, magic_name: str, line: str, cell: str) -> Any:
        if magic_name in _SHELL_CELLS:
            cell = lines.without_installs(cell)
        elif magic_name == "time":
            cell = lines.without_needless(cell, announce=True)
        return super().run_cell_magic("bash" if magic_name == "shell" else magic_name, line, cell)

    def enable_matplotlib(self, gui: str | None = None) -> tuple[None, str]:
        """For `%pylab`. Figures are drawn off screen."""
        return None, "Agg"

    def init_virtualenv(self) -> None:
        """The interpreter's own packages are the ones that count."""


def start_shell(main: ModuleType, run_cell: RunCell) -> InteractiveShell:
    """It reads none of the user's IPython settings, and keeps no history."""
    home = tempfile.mkdtemp(prefix="tfbridge-ipython-")
    atexit.register(shutil.rmtree, home, ignore_errors=True)
    config = Config({"HistoryManager": {"enabled": False}})
    shell = _Shell.instance(config=config, ipython_dir=home, user_module=main)
    shell.run_body = run_cell
    for name in lines.FOR_A_LIVE_KERNEL:  # A notebook may call these through `get_ipython()`.
        shell.register_magic_function(lambda line: None, magic_name=name)
    shell.builtin_trap.activate()
    return shell
