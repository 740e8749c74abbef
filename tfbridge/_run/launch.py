"""Runs a script in this process, under an observer."""

from __future__ import annotations

import functools
import os
import warnings
from types import ModuleType
from typing import Any, Callable, Mapping, NamedTuple, Sequence

from tfbridge._run import script, watching
from tfbridge._run.aliases import restore_aliases
from tfbridge._run.imports import MAIN_MODULES, ImportHook, ModuleAt
from tfbridge._run.lifetimes import RUNNING
from tfbridge._run.programs import Module, Program, Script
from tfbridge._run.watching.observer import Observer
from tfbridge._run.watching.queues import QueueThreads
from tfbridge._run.workers import call_in_new_workers
from tfbridge._tf.capabilities import has_native_v1_api
from tfbridge._tf.environment import load_tensorflow
from tfbridge._tf.patches import Patch
from tfbridge._tf.quiet_logs import quiet_logs
from tfbridge._v1 import overlay
from tfbridge._v1.converted import Namespaces
from tfbridge._v1.dialect import Dialect

_FILTER = Patch(
    "A warning filter",
    RUNNING,
    "Keras 2 warns of deprecation at each line that makes a 1.x layer or cell",
)
_MOST_STOPS_SWALLOWED = 100


class Launch(NamedTuple):
    """A script, and how to run it."""

    script: str
    arguments: Sequence[str] = ()
    namespace: str = "auto"
    legacy: Sequence[str] = ()
    native: Sequence[str] = ()
    tensorflow_logs: bool = False
    module: bool = False  # Whether `script` is the name of a module.

    def program(self) -> Program:
        """It raises `ScriptError` if the script cannot be found or read."""
        if self.module:
            return Module(self.script)
        if self.script.lower().endswith(".ipynb"):
            from tfbridge._run.notebooks.saved import Notebook

            return Notebook(self.script)
        return Script(self.script)

    def uses_v1(self) -> bool:
        """Whether `import tensorflow` gives the script the 1.15 namespace."""
        if self.namespace == "auto":
            return self.program().dialect() is not Dialect.TF2
        return self.namespace == "v1"

    def flags(self) -> list[str]:
        """The end of a command line that means the same."""
        return [
            f"--namespace={self.namespace}",
            *(f"--legacy={package}" for package in self.legacy),
            *(f"--native={package}" for package in self.native),
            *(["--tensorflow-logs"] if self.tensorflow_logs else []),
            *(["-m"] if self.module else []),
            self.script,
            *self.arguments,
        ]


def run_observed(launch: Launch, observer: Observer, conclude: Callable[[int], int]) -> int:
    """Run the script. `conclude` turns its exit status into the command's."""
    program = launch.program()
    redirect = launch.uses_v1()
    launch = launch._replace(legacy=[*launch.legacy, *program.packages])
    queues, stops = QueueThreads(), 0

    def stop() -> None:
        nonlocal stops
        stops += 1
        if stops > _MOST_STOPS_SWALLOWED:
            script.end_now(conclude(0))  # A bare `except` in the script's loop keeps it going.
        queues.on_stop()
        # Its `with` and `finally` blocks still run. A thread would print a subclass's traceback.
        raise SystemExit(0)

    observer.stop = stop
    prepare(launch, redirect, functools.partial(watching.install, observer, queues), program)

    status = script.execute(program, [launch.script, *launch.arguments])
    if status == script.INTERRUPTED:
        script.end_now(status)
    queues.wind_down()
    script.close_pools()
    while not script.wait_for_threads(1.0):
        if stops:  # A thread that prepares batches may wait for ever for the next to be taken.
            script.end_now(conclude(status))
    return conclude(status)


def _remove_filter(added: object) -> None:
    vars(warnings)["filters"][:] = [entry for entry in warnings.filters if entry is not added]


def _namespaces(launch: Launch, program: Program | None) -> ModuleAt:
    """Unless a namespace was asked for, a file that `tf_upgrade_v2` converted keeps TF2's names."""
    namespaces = Namespaces(program.classifier() if program else None)
    main = {"__file__": os.path.realpath(program.path)} if program else {}

    def module_at(path: str, importer: Mapping[str, Any]) -> ModuleType:
        if launch.namespace != "auto" or has_native_v1_api():
            return overlay.module_at(path)
        is_notebook = importer.get("__name__") == "__main__" and "__file__" not in importer
        return namespaces.module_at(path, main if is_notebook else importer)

    return module_at


def prepare(
    launch: Launch,
    redirect: bool,
    watch: Callable[[], None] = lambda: None,
    program: Program | None = None,
) -> None:
    """Give this process the imports that the script expects."""
    if redirect:
        restore_aliases((*launch.legacy, *MAIN_MODULES))
    if not launch.tensorflow_logs:
        warnings.filterwarnings("ignore", r"`(tf|layer)\.[\w.]+` is deprecated", UserWarning)
        added = warnings.filters[0]
        _FILTER.on_undo(lambda: _remove_filter(added))
    # TensorFlow is imported only when the script asks, after any variable that it sets.
    load = functools.lru_cache()(load_tensorflow if launch.tensorflow_logs else quiet_logs)
    ImportHook(
        redirect, launch.legacy, launch.native, load, watch, _namespaces(launch, program)
    ).install()
    call_in_new_workers(prepare, launch, redirect)
