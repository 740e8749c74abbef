"""Interpreters and tools for the scripts here, from the standard library alone."""

from __future__ import annotations

import functools
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Iterator

ROOT = Path(__file__).resolve().parent.parent
ENVS = ROOT / ".envs"
TOOLS = ENVS / "tools"
TOOL_REQUIREMENTS = ["tox>=4.23,<5", "tox-uv>=1.16,<2", "uv"]
MODERN_PYTHONS = ["3.13", "3.12", "3.11", "3.10"]


class ProvisionError(Exception):
    """An interpreter or a tool could not be had."""


def is_x86_64() -> bool:
    """Whether TensorFlow 1.15 and 2.4 have wheels for this machine."""
    return platform.machine().lower() in ("x86_64", "amd64")


def program_in(venv: Path, name: str) -> Path:
    """Where a virtualenv keeps this program."""
    return venv / "Scripts" / f"{name}.exe" if os.name == "nt" else venv / "bin" / name


def _run(*command: object) -> subprocess.CompletedProcess:
    words = [str(word) for word in command]
    try:
        return subprocess.run(
            words, capture_output=True, errors="replace", stdin=subprocess.DEVNULL
        )
    except OSError as error:
        return subprocess.CompletedProcess(words, 127, "", str(error))


def _uv() -> str | None:
    own = program_in(TOOLS, "uv")
    return str(own) if own.exists() else shutil.which("uv")


def _candidates(version: str) -> Iterator[object]:
    name = f"python{version}"
    yield sys.executable
    yield from (Path(folder) / name for folder in os.get_exec_path())
    program = "python.exe" if os.name == "nt" else f"bin/{name}"
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    yield from sorted(pyenv.glob(f"versions/{version}*/{program}"), reverse=True)
    yield ENVS / name / program
    yield from sorted(ENVS.glob(f"uv-pythons/cpython-{version}*/{program}"), reverse=True)
    if _uv():
        yield from _run(_uv(), "python", "find", "--no-project", version).stdout.splitlines()


def _executable_if(version: str, candidate: object) -> str | None:
    # Run it, since a pyenv shim exists even for a version that it will not start.
    probe = "import sys; print('%d.%d' % sys.version_info[:2]); print(sys.executable)"
    lines = _run(candidate, "-c", probe).stdout.splitlines()
    return os.path.realpath(lines[1]) if lines[:1] == [version] else None


def find_python(version: str) -> str | None:
    """An installed interpreter of a version such as "3.7", or None."""
    found = (_executable_if(version, candidate) for candidate in _candidates(version))
    return next(filter(None, found), None)


def _installers(version: str) -> Iterator[list]:
    if _uv():
        yield [_uv(), "python", "install", "--no-bin", "-i", ENVS / "uv-pythons", version]
    for conda in filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))):
        channel = ["--override-channels", "-c", "conda-forge"]
        prefix = ENVS / f"python{version}"
        yield [conda, "create", "-y", "-q", "-p", prefix, *channel, f"python={version}"]


@functools.lru_cache(maxsize=None)
def python(version: str) -> str:
    """An interpreter of that version: the one chosen, one installed, or a new one in .envs/."""
    variable = "TFBRIDGE_PYTHON_" + version.replace(".", "")
    chosen = os.environ.get(variable)
    if chosen:
        found = _executable_if(version, chosen)
        if not found:
            raise ProvisionError(f"{variable} is {chosen}, which is not a Python {version}.")
        return found

    found = find_python(version)
    if found:
        return found

    failures = ""
    for command in _installers(version):
        installer = Path(command[0]).name
        print(f"Installing Python {version} with {installer}", flush=True)
        attempt = _run(*command)
        found = find_python(version)
        if found:
            return found
        failures += f"\n{installer} said: {(attempt.stderr or attempt.stdout).strip()[-500:]}"
    raise ProvisionError(
        f"Python {version} was not found and could not be installed. Install it with pyenv or "
        f"conda, put micromamba on PATH, or set {variable} to its path.{failures}"
    )


def modern_python() -> str:
    """Any interpreter that tox and the newest TensorFlow run on, preferably this one."""
    if "{}.{}".format(*sys.version_info) in MODERN_PYTHONS:
        return sys.executable
    return next(filter(None, map(find_python, MODERN_PYTHONS)), None) or python(MODERN_PYTHONS[0])


def tool(name: str) -> str:
    """The path of tox or uv, installed into .envs/tools on first use."""
    stamp, wanted = TOOLS / "requirements.txt", "\n".join(TOOL_REQUIREMENTS)
    interpreter = program_in(TOOLS, "python")
    if not (interpreter.exists() and stamp.exists() and stamp.read_text() == wanted):
        print(f"Installing tox and uv into {TOOLS.relative_to(ROOT)}", flush=True)
        base = sys.executable if sys.version_info >= (3, 10) else modern_python()
        for command in (
            [base, "-m", "venv", "--clear", TOOLS],
            [interpreter, "-m", "pip", "install", *TOOL_REQUIREMENTS],
        ):
            done = _run(*command)
            if done.returncode:
                raise ProvisionError(f"{' '.join(done.args)} failed:\n{done.stdout}{done.stderr}")
        stamp.write_text(wanted)
    return str(program_in(TOOLS, name))
