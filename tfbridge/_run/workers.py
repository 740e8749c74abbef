"""Reaches the workers that `multiprocessing` starts without a fork, as on Windows and macOS.

Such a worker is a new interpreter that imports the script again, and inherits none of our hooks.
"""

from __future__ import annotations

import sys
from multiprocessing import spawn
from typing import Callable

from tfbridge._run.lifetimes import RUNNING
from tfbridge._tf.patches import Patch

_WORKERS = Patch(
    "`multiprocessing.spawn.get_preparation_data`, and the modules that a fork server preloads",
    RUNNING,
    "A worker that is not forked imports the script again, and needs the same namespace",
)


def call_in_new_workers(function: Callable[..., None], *arguments: object) -> None:
    """Each such worker makes this call before it imports the script."""
    usual = spawn.get_preparation_data

    class Call:
        def __reduce__(self) -> tuple[object, ...]:
            return function, arguments

    def with_the_call(name: str) -> dict[str, object]:
        server = sys.modules.get("multiprocessing.forkserver")
        if server is not None:  # It would import the script, or its modules, without our hooks.
            server.set_forkserver_preload([])
        # This is the first thing that a worker receives, and it ignores keys that it does not know.
        return {**usual(name), "tfbridge": Call()}

    _WORKERS.set(spawn, "get_preparation_data", with_the_call)
