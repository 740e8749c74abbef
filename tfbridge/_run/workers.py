"""Reaches the workers that `multiprocessing` starts without a fork, as on Windows and macOS.

Such a worker is a new interpreter that imports the script again, and inherits none of our hooks.
"""

from __future__ import annotations

from multiprocessing import spawn
from typing import Any, Callable


def call_in_new_workers(function: Callable[..., None], *arguments: object) -> None:
    """Each such worker makes this call before it imports the script."""
    usual = spawn.get_preparation_data

    class Call:
        def __reduce__(self) -> tuple[Any, ...]:
            return function, arguments

    def with_the_call(name: str) -> dict[str, Any]:
        # This is the first thing that a worker receives, and it ignores keys that it does not know.
        return {**usual(name), "tfbridge": Call()}

    spawn.get_preparation_data = with_the_call
