"""The tf-slim package, run on top of `tfbridge.v1`, for the parts of contrib that it has kept.

Its modules are loaded as copies of their own, whose imports lead into the 1.15 namespace. So its
networks are built from the layers that the script has, under the script's `arg_scope`, and the
package stays as it is for anyone who imports it.
"""

from __future__ import annotations

import builtins
import importlib
import importlib.util
from pathlib import Path
from types import ModuleType
from typing import Any, Sequence

from tfbridge.errors import MissingModuleError

PACKAGE = "tf_slim"
# Each part of the package, and the part of contrib that it came from. The first match counts.
_ORIGINS = {
    "tf_slim.layers": "contrib.layers.python.layers",
    "tf_slim.losses.metric_learning": "contrib.losses.python.metric_learning.metric_loss_ops",
    "tf_slim.losses": "contrib.losses.python.losses",
    "tf_slim.metrics.classification": "contrib.metrics.python.metrics.classification",
    "tf_slim.metrics": "contrib.metrics.python.ops",
    "tf_slim.ops.framework_ops": "contrib.framework.python.ops.ops",
    "tf_slim.ops": "contrib.framework.python.ops",
    "tf_slim.training": "contrib.training.python.training",
    "tf_slim": "contrib.slim.python.slim",
}
_loaded: dict[str, ModuleType] = {}


def _translated(path: str, prefixes: dict[str, str]) -> str | None:
    for old, new in prefixes.items():
        if f"{path}.".startswith(f"{old}."):
            return new + path[len(old) :]
    return None


def lender_of(contrib_module: str) -> str | None:
    """The module of tf-slim that would hold what this one of contrib held."""
    name = _translated(contrib_module, {origin: part for part, origin in _ORIGINS.items()})
    return name if name and _source(name) else None


def is_lent(path: str) -> bool:
    return path.startswith(f"{PACKAGE}.")


def is_installed() -> bool:
    return importlib.util.find_spec(PACKAGE) is not None


def _source(name: str) -> Path | None:
    spec = importlib.util.find_spec(PACKAGE)
    if spec is None or spec.origin is None:
        return None
    path = Path(spec.origin).parent.joinpath(*name.split(".")[1:])
    return next(filter(Path.is_file, (path / "__init__.py", path.with_suffix(".py"))), None)


def load(name: str) -> ModuleType | None:
    """Our copy of a module of tf-slim; None if it is not installed."""
    if name not in _loaded:
        source = _source(name)
        spec = source and importlib.util.spec_from_file_location(name, source)
        if not spec or not spec.loader:
            return None
        module = _loaded[name] = importlib.util.module_from_spec(spec)
        vars(module)["__builtins__"] = {**vars(builtins), "__import__": _import}
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del _loaded[name]
            raise
    return _loaded[name]


def _module_at(path: str) -> Any:
    return importlib.import_module("tfbridge._v1.overlay").module_at(path)


class _View(ModuleType):
    """A module of tf-slim as the others see it: contrib's names first, then its own."""

    def __getattr__(self, name: str) -> Any:
        if _source(f"{self.__name__}.{name}"):
            return _View(f"{self.__name__}.{name}")
        try:
            return getattr(_module_at(str(_translated(self.__name__, _ORIGINS))), name)
        except (AttributeError, MissingModuleError):
            return getattr(load(self.__name__), name)


def _import(
    name: str,
    globals: Any = None,
    locals: Any = None,
    fromlist: Sequence[str] | None = (),
    level: int = 0,
) -> ModuleType:
    top, _, path = name.partition(".")
    if top == "tensorflow":
        return _module_at(path if fromlist else "")
    if top == PACKAGE:
        return _View(name if fromlist else top)
    return builtins.__import__(name, globals, locals, fromlist or (), level)
