"""Starts the process in which a script is recorded or followed, and reads its report."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, Mapping, Sequence

from tfbridge import errors
from tfbridge._run.launch import Launch
from tfbridge._verify import environment

_LINES_SHOWN = 15
# A program that ends with the status `_ABSENT` in an interpreter that has no tfbridge.
_ABSENT = 3
_PROBE = f"""
try:
    import tfbridge
except ImportError as error:
    raise SystemExit({_ABSENT} if getattr(error, "name", "tfbridge") == "tfbridge" else 1)
"""


def run_child(
    task: str,
    launch: Launch,
    settings: Mapping[str, Any],
    quiet: bool = True,
    python: str = sys.executable,
) -> Any:
    """What a function of `child`, or one with a dotted name, gives. It raises what that raises."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "report")
        job = json.dumps([task, launch, str(path), settings])
        done = run_process([python, "-m", "tfbridge._verify.child", job], quiet)
        died = f"{launch.script} ended its process (status {done.returncode}), so nothing was kept."
        kind, result = (
            json.loads(path.read_text("utf-8")) if path.exists() else ("ScriptError", died)
        )
    if kind == "ScriptError":
        result += last_output(done.stdout)
    if kind:
        raise getattr(errors, kind)(result)
    return result


def check_interpreter(python: str) -> str:
    """Its path from any folder, if it starts and has tfbridge."""
    try:
        done = run_process([python, "-c", _PROBE], quiet=True)
    except OSError as error:
        raise errors.ScriptError(
            f"Cannot start {python}: {error.strerror}. Give the path of a Python interpreter."
        ) from None
    if done.returncode == _ABSENT:
        raise errors.ScriptError(
            f"{python} has no tfbridge. In a clone, run: {python} scripts/install"
        )
    return os.path.abspath(python) if os.path.dirname(python) else python


def run_process(command: Sequence[str], quiet: bool) -> subprocess.CompletedProcess[str]:
    variables = environment.variables()
    # Importing TF2 sets this, and a 1.15 that inherits it turns eager execution on.
    if command[0] != sys.executable:
        variables.pop("TF2_BEHAVIOR", None)
    capture: Any = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT} if quiet else {}
    return subprocess.run(command, env=variables, errors="replace", **capture)


def last_output(output: str | None) -> str:
    lines = (output or "").strip().splitlines()[-_LINES_SHOWN:]
    return "".join([" Its last output:", *(f"\n    {line}" for line in lines)]) if lines else ""
