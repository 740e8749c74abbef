"""Acts on a library when the script imports it, so that none is imported in advance."""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Callable, Collection, Sequence

from tfbridge._run.lifetimes import RUNNING
from tfbridge._tf.patches import Patch

FINDER = Patch(
    "A finder of old libraries' modules in `sys.meta_path`",
    RUNNING,
    "To notice the import of a library that has lost names, and to supply modules that have gone",
)


def on_import(
    watched: Collection[str], removed: Collection[str], notify: Callable[[ModuleType], None]
) -> None:
    """Call `notify` with each watched module, at once if it has been imported.

    Those among them that are `removed` are made as empty modules if the library lacks them.
    """
    imported = [sys.modules[name] for name in watched if sys.modules.get(name) is not None]
    FINDER.insert(sys.meta_path, 0, _Finder(watched, removed, notify))
    for module in imported:
        notify(module)


class _Finder:
    def __init__(
        self,
        watched: Collection[str],
        removed: Collection[str],
        notify: Callable[[ModuleType], None],
    ) -> None:
        self._watched, self._removed, self._notify = watched, removed, notify
        self._asking: set[str] = set()

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        # Another finder may ask all the others too, and so ask this one again.
        if name not in self._watched or name in self._asking:
            return None
        self._asking.add(name)
        try:
            finders = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]
            spec = next(filter(None, (f.find_spec(name, path, target) for f in finders)), None)
        finally:
            self._asking.discard(name)
        if spec is None and name in self._removed:
            spec = ModuleSpec(name, _EmptyLoader(), is_package=True)  # type: ignore[arg-type]
        if spec is not None and hasattr(spec.loader, "exec_module"):
            spec.loader = _NotifyingLoader(spec.loader, self._notify)  # type: ignore[assignment]
        return spec


class _EmptyLoader:
    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        parent, _, child = name.rpartition(".")
        FINDER.on_undo(lambda: sys.modules.pop(name, None))
        if parent:
            FINDER.set(sys.modules[parent], child, module)


class _NotifyingLoader:
    def __init__(self, loader: Any, notify: Callable[[ModuleType], None]) -> None:
        self._loader, self._notify = loader, notify

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._notify(module)
