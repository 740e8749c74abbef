"""State that the standard library keeps where no attribute shows it."""

from __future__ import annotations

import contextvars
import functools
import gc
import sys
import threading
import types
from typing import Callable

from tfbridge._base.user_code import is_user_defined
from tfbridge._tracing.guards.trace_guards import MISSING

_CACHED_FUNCTION = type(functools.lru_cache()(len))
_NAMESPACES = ("argparse", "types")


def reader_of(value: object) -> Callable[[], object] | None:
    """What reads the one value in a flag, a shared number or a context variable."""
    if isinstance(value, contextvars.ContextVar):
        return functools.partial(value.get, MISSING)
    home = type(value).__module__
    if isinstance(value, threading.Event) or home == "multiprocessing.synchronize":
        return getattr(value, "is_set", None)
    if home in ("multiprocessing.sharedctypes", "ctypes") and hasattr(value, "value"):
        return functools.partial(getattr, value, "value")
    return None


def cached_by(function: object) -> list[object]:
    """The function under an `lru_cache`, and the settings objects that it has returned."""
    if not isinstance(function, _CACHED_FUNCTION):
        return []
    held = gc.get_referents(function)
    held += [item for table in held if type(table) is dict for item in table.values()]
    held += [item for link in held if type(link).__module__ == "functools" for item in _in(link)]
    return [function.__wrapped__, *filter(_holds_settings, held)]


def _in(link: object) -> list[object]:
    return [] if callable(link) else gc.get_referents(link)


def _holds_settings(value: object) -> bool:
    kind = type(value)
    return is_user_defined(kind) or kind.__module__ in _NAMESPACES


def imported_modules(names: tuple[str, ...], package: str | None) -> list[types.ModuleType]:
    """The modules that a function's own `import` statements may stand for."""
    wanted = {*names, *(name.partition(".")[0] for name in names)}
    wanted |= {f"{package}.{name}".rstrip(".") for name in names if package}
    return [sys.modules[name] for name in sorted(wanted) if name in sys.modules]
