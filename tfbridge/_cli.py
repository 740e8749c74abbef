"""The `tfbridge` command."""

from __future__ import annotations

import argparse
import os
import platform
import sys
from typing import Sequence

from tfbridge import _environment as environment
from tfbridge._executors import MODES, why_unavailable
from tfbridge._logs import quiet_logs
from tfbridge.errors import TfBridgeError


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="tfbridge", description="One training loop for TensorFlow 1.15 and TensorFlow 2."
    )
    parser.add_argument("--version", action="version", version=_own_version())
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    commands.add_parser(
        "env", help="show versions, the Keras flavour, the modes available and known bad pairings"
    )
    parser.parse_args(argv)
    try:
        return _report_environment()
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1


def _own_version() -> str:
    return str(sys.modules["tfbridge"].__version__)


def _report_environment() -> int:
    def show(label: str, value: object) -> None:
        print(f"{label:<12}{value}", flush=True)

    versions = environment.installed_versions()
    show("tfbridge", _own_version())
    show("Python", f"{platform.python_version()} ({platform.machine()})")
    show("NumPy", versions.get("numpy"))
    # These come first because some of them crash the import of TensorFlow.
    problems = environment.bad_pairings(versions, environment.legacy_keras_requested())
    for problem in problems:
        show("problem", problem)
    try:
        quiet_logs()
        show("TensorFlow", environment.tensorflow_version())
        show("Keras", environment.keras_flavour())
    except (TfBridgeError, ImportError) as error:
        show("problem", error)
        return 1
    eager = environment.eager_is_on()
    for mode in MODES:
        reason = why_unavailable(mode, eager)
        show(mode, f"not by default. {reason}" if reason else "available")
    return 1 if problems else 0
