"""Attributes that only 1.x code can see.

Current libraries must not: they tell versions apart by the names that are missing, and dispatch on
the identity of functions.
"""

from __future__ import annotations

import builtins
import functools
import inspect
import sys
from types import FrameType, ModuleType
from typing import Any, Callable, Mapping

from tfbridge._base.user_code import is_project_file, is_user_file
from tfbridge._run.lifetimes import RUNNING
from tfbridge._tf.patches import Patch

OFFERS = Patch(
    "Attributes of the modules and classes in [Old libraries](../reference/old-libraries.md)",
    RUNNING,
    "To give 1.x code the names and arguments that have been removed since",
)
Source = Callable[[], object]
_ABSENT = object()


class Audience:
    """The user's modules and the packages named as legacy. `wide` adds all but the frameworks."""

    def __init__(self, legacy_packages: tuple[str, ...], wide: bool = False) -> None:
        is_member = is_user_file if wide else is_project_file
        prefixes = tuple(f"{package}." for package in legacy_packages)

        @functools.lru_cache(maxsize=None)
        def includes(name: str | None, file: str | None) -> bool:
            if name == "__main__" and file is None:  # A notebook.
                return True
            return f"{name}.".startswith(prefixes) or is_member(file or "<frozen>")

        self._includes = includes

    def includes(self, frame: FrameType) -> bool:
        return self._includes(frame.f_globals.get("__name__"), frame.f_globals.get("__file__"))

    def offer_names(
        self,
        module: ModuleType,
        missing: Mapping[str, Source],
        replaced: Mapping[str, object],
        otherwise: Callable[[str], object] | None = None,
    ) -> None:
        """`missing` are made on first use. `replaced` exist, and stay as they are for others.

        The module's own code cannot read a replaced name as a global.
        """
        contents = vars(module)
        missing = {name: source for name, source in missing.items() if name not in contents}
        otherwise = otherwise or contents.get("__getattr__")
        offered = dict(replaced)
        # `import *` reads `__all__`. NumPy's `int` and its kin were never in it.
        added = [name for name in missing if not hasattr(builtins, name)]
        # A module's own `__all__` stays where it is, since its code may read it.
        if added and ("__all__" in replaced or "__all__" not in contents):
            public = [name for name in contents if not name.startswith("_")]
            listed: Any = offered.get("__all__", public)
            missing["__all__"] = lambda: [*listed, *filter(is_available, added)]
            offered.pop("__all__", None)
        hidden = {n: contents.pop(n) for n in (*replaced, *missing) if n in contents}
        OFFERS.on_undo(lambda: contents.update(hidden))

        def is_available(name: str) -> bool:
            try:
                missing[name]()
            except (AttributeError, ImportError):
                return False
            return True

        def look_up(name: str) -> object:
            if (name in offered or name in missing) and self.includes(sys._getframe(1)):
                if name not in offered:
                    offered[name] = missing[name]()
                return offered[name]
            if name in hidden:
                return hidden[name]
            if otherwise is None:
                raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
            return otherwise(name)

        OFFERS.set(module, "__getattr__", look_up)
        if hidden:
            usual = contents.get("__dir__", contents.keys)
            OFFERS.set(module, "__dir__", lambda: sorted({*usual(), *hidden}))

    def offer_members(self, kind: type, **members: object) -> None:
        """Methods and properties, each only if the class lacks it."""
        for name, member in members.items():
            if inspect.getattr_static(kind, name, _ABSENT) is _ABSENT:
                OFFERS.set(kind, name, _Member(self, name, member))

    def adapt(self, owner: object, name: str, adapter: Callable[..., object]) -> None:
        """Send this audience's calls of a function or method to `adapter(original, ...)`."""
        original = getattr(owner, name)

        @functools.wraps(original)
        def adapted(*args: object, **kwargs: object) -> object:
            if self.includes(sys._getframe(1)):
                return adapter(original, *args, **kwargs)
            return original(*args, **kwargs)

        OFFERS.set(owner, name, adapted)


class _Member:
    def __init__(self, audience: Audience, name: str, member: Any) -> None:
        self._audience, self._name, self._member = audience, name, member

    def __get__(self, instance: object, kind: type) -> object:
        if not self._audience.includes(sys._getframe(1)):
            raise AttributeError(f"{kind.__name__!r} object has no attribute {self._name!r}")
        return self._member.__get__(instance, kind)
