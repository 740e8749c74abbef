"""Runs a script in this process, under an observer."""

from __future__ import annotations

import functools
import warnings
from typing import Callable, NamedTuple, Sequence

from tfbridge._run import script, watching
from tfbridge._run.aliases import restore_aliases
from tfbridge._run.imports import ImportHook
from tfbridge._run.lifetimes import RUNNING
from tfbridge._run.watching.observer import Observer
from tfbridge._run.workers import call_in_new_workers
from tfbridge._tf.environment import load_tensorflow
from tfbridge._tf.patches import Patch
from tfbridge._tf.quiet_logs import quiet_logs
from tfbridge._v1.dialect import needs_v1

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

    def uses_v1(self) -> bool:
        """Whether `import tensorflow` gives the script the 1.15 namespace."""
        return needs_v1(self.script) if self.namespace == "auto" else self.namespace == "v1"

    def flags(self) -> list[str]:
        """The end of a command line that means the same."""
        return [
            f"--namespace={self.namespace}",
            *(f"--legacy={package}" for package in self.legacy),
            *(f"--native={package}" for package in self.native),
            *(["--tensorflow-logs"] if self.tensorflow_logs else []),
            self.script,
            *self.arguments,
        ]


def run_observed(launch: Launch, observer: Observer, conclude: Callable[[int], int]) -> int:
    """Run the script. `conclude` turns its exit status into the command's."""
    source = script.read_script(launch.script)
    redirect = launch.uses_v1()
    stops = 0

    def stop() -> None:
        nonlocal stops
        stops += 1
        if stops > _MOST_STOPS_SWALLOWED:
            script.end_now(conclude(0))  # A bare `except` in the script's loop keeps it going.
        raise script.Stop(0)

    observer.stop = stop
    _prepare(launch, redirect, functools.partial(watching.install, observer))

    status = script.execute(launch.script, source, launch.arguments)
    if status == script.INTERRUPTED:
        script.end_now(status)
    script.close_pools()
    while not script.wait_for_threads(1.0):
        if stops:  # A thread that prepares batches may wait for ever for the next to be taken.
            script.end_now(conclude(status))
    return conclude(status)


def _remove_filter(added: object) -> None:
    vars(warnings)["filters"][:] = [entry for entry in warnings.filters if entry is not added]


def _prepare(launch: Launch, redirect: bool, watch: Callable[[], None] = lambda: None) -> None:
    """Give this process the imports that the script expects."""
    if redirect:
        restore_aliases(tuple(launch.legacy))
    if not launch.tensorflow_logs:
        warnings.filterwarnings("ignore", r"`(tf|layer)\.[\w.]+` is deprecated", UserWarning)
        added = warnings.filters[0]
        _FILTER.on_undo(lambda: _remove_filter(added))
    # TensorFlow is imported only when the script asks, after any variable that it sets.
    load = functools.lru_cache()(load_tensorflow if launch.tensorflow_logs else quiet_logs)
    ImportHook(redirect, launch.legacy, launch.native, load, watch).install()
    call_in_new_workers(_prepare, launch, redirect)
