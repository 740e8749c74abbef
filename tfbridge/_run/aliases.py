"""Names that NumPy and Python have removed since 1.15's day, brought back for one run."""

from __future__ import annotations

import collections
import collections.abc
import functools
import importlib
import sys
import time
from types import ModuleType
from typing import Any, Callable, Iterable, Mapping

from tfbridge._base.user_code import is_project_file
from tfbridge._run.lifetimes import RUNNING
from tfbridge._tf.patches import Patch
from tfbridge._v1.numpy_names import NUMPY_ALIASES

_ALIASES = Patch(
    "The `__getattr__` of `numpy`, `collections` and `time`; `np.array`, `asarray`, `reshape`",
    RUNNING,
    "To give 1.x code the names and arguments that have been removed since",
)


def restore_aliases(legacy_packages: tuple[str, ...] = ()) -> None:
    numpy = importlib.import_module("numpy")

    def resolve(expression: str) -> Any:
        if expression.startswith("-"):
            return -resolve(expression[1:])
        owner = numpy if expression.startswith("np.") else sys.modules["builtins"]
        return getattr(owner, expression.rpartition(".")[2], None)

    @functools.lru_cache(maxsize=None)
    def is_legacy(name: str | None, file: str | None) -> bool:
        package = str(name).partition(".")[0]
        return package in legacy_packages or is_project_file(file or "<frozen>")

    in_numpy = {name: resolve(expression) for name, expression in NUMPY_ALIASES.items()}
    in_numpy["math"] = importlib.import_module("math")
    in_numpy["asscalar"] = lambda array: array.item()
    in_numpy["asfarray"] = lambda values, dtype=float: numpy.asarray(values, dtype)
    in_numpy["in1d"] = lambda values, *more, **named: numpy.isin(values, *more, **named).ravel()
    replaced = importlib.import_module("tfbridge._run.old_numpy").replacements()
    _offer(numpy, {**in_numpy, **replaced}, is_legacy, hiding=replaced)
    abstract = {name: getattr(collections.abc, name, None) for name in collections.abc.__all__}
    _offer(collections, abstract, is_legacy)
    _offer(time, {"clock": time.process_time}, is_legacy)


def _offer(
    module: ModuleType,
    names: Mapping[str, object],
    is_legacy: Callable[[str | None, str | None], bool],
    hiding: Iterable[str] = (),
) -> None:
    """Only to the user's code: libraries tell versions apart by the names that are missing.

    The names in `hiding` still exist. Libraries keep those, since they dispatch on their identity.
    """
    original = vars(module).get("__getattr__")
    current = {name: vars(module).pop(name) for name in hiding}
    _ALIASES.on_undo(lambda: vars(module).update(current))

    def look_up(name: str) -> object:
        if name in names:
            caller = sys._getframe(1).f_globals
            if is_legacy(caller.get("__name__"), caller.get("__file__")):
                return names[name]
        if name in current:
            return current[name]
        if original is None:
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
        return original(name)

    _ALIASES.set(module, "__getattr__", look_up)
