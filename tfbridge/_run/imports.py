"""Gives the user's modules the 1.15 namespace for `tensorflow`, and libraries the real one."""

from __future__ import annotations

import builtins
import functools
import importlib
import importlib.util
import sys
from types import FrameType, ModuleType
from typing import Any, Callable, Mapping, Sequence

from tfbridge._base.user_code import is_project_file
from tfbridge._run.lifetimes import RUNNING
from tfbridge._tf.capabilities import has_native_v1_api
from tfbridge._tf.patches import Patch
from tfbridge._v1 import estimator_package, overlay
from tfbridge._v1.catalog import join
from tfbridge.errors import MissingModuleError, MissingNameError

ModuleAt = Callable[[str, Mapping[str, Any]], ModuleType]

_ROOTS = {"tensorflow": "", "keras": overlay.STANDALONE_KERAS}
# A spawned worker imports the script under the second name.
MAIN_MODULES = ("__main__", "__mp_main__")
_IMPORTS = Patch(
    "`__import__` and `importlib.import_module`",
    RUNNING,
    "To give the user's modules the 1.15 namespace, and libraries the real one",
)
_SUBMODULES = Patch(
    "The attributes of 1.15's `tensorflow.examples` packages",
    RUNNING,
    "1.15 loads them twice, and one copy lacks its submodules",
)


class ImportHook:
    """`sys.modules` is left alone, because it cannot give two importers different answers."""

    def __init__(
        self,
        redirect: bool,
        legacy: Sequence[str],
        native: Sequence[str],
        load_tensorflow: Callable[[], object],
        on_tensorflow: Callable[[], None],
        module_at: ModuleAt,
    ) -> None:
        """`on_tensorflow` is called once, when TensorFlow has been imported by anyone.

        `module_at` gives the module at a path of the 1.15 namespace, for an importer's globals.
        """
        self._module_at = module_at
        self._redirect, self._load = redirect, load_tensorflow
        self._legacy, self._native = (tuple(f"{p}." for p in names) for names in (legacy, native))
        self._on_tensorflow: Callable[[], None] | None = on_tensorflow
        self._import, self._import_module = builtins.__import__, importlib.import_module

    def install(self) -> None:
        _IMPORTS.set(builtins, "__import__", self._statement)
        _IMPORTS.set(importlib, "import_module", self._function)
        self._notice_tensorflow()

    def _statement(
        self,
        name: str,
        globals: Mapping[str, object] | None = None,
        locals: Mapping[str, object] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        top = name.partition(".")[0]
        if top == estimator_package.PACKAGE and not level:
            self._prepare_for_estimator()
        if level or top not in _ROOTS:
            return self._import(name, globals, locals, fromlist, level)
        importer = globals or sys._getframe(1).f_globals
        module = self._redirected(name, importer, fromlist or ())
        if module is not None:
            return module if fromlist else self._module_at(_ROOTS[top], importer)
        module = self._import(name, globals, locals, fromlist, level)
        self._notice_tensorflow()
        if name.startswith("tensorflow.examples.") and not fromlist:
            _link(module, name)
        return module

    def _function(self, name: str, package: str | None = None) -> ModuleType:
        if name.partition(".")[0] == estimator_package.PACKAGE:
            self._prepare_for_estimator()
        if name.partition(".")[0] not in _ROOTS:
            return self._import_module(name, package)
        module = self._redirected(name, sys._getframe(1).f_globals, ())
        module = module or self._import_module(name, package)
        self._notice_tensorflow()
        return module

    def _prepare_for_estimator(self) -> None:
        """Its finder asks for TensorFlow's version, which is not there during the import."""
        if estimator_package.PACKAGE not in sys.modules and not _is_being_imported():
            self._load()
            estimator_package.make_importable()

    def _notice_tensorflow(self) -> None:
        module = sys.modules.get("tensorflow")
        if self._on_tensorflow and module and not _is_being_imported():
            notify, self._on_tensorflow = self._on_tensorflow, None
            notify()

    def _is_legacy(self, importer: Mapping[str, Any]) -> bool:
        name = f"{importer.get('__name__')}."
        if name.startswith(self._native):
            return False
        if name.startswith(self._legacy) or name[:-1] in MAIN_MODULES:
            return True
        return is_project_file(importer.get("__file__") or "<frozen>")

    def _redirected(
        self, name: str, importer: Mapping[str, Any], wanted: Sequence[str]
    ) -> ModuleType | None:
        """The module that this importer means by `name`, or None if it means the real one."""
        if not self._is_legacy(importer):
            return None
        top, _, rest = name.partition(".")
        if not self._redirect:
            if top == "tensorflow":
                self._load()
            return None
        self._load()
        overlay.activate()
        self._notice_tensorflow()
        if _stays_real(top):
            return None
        path = join(_ROOTS[top], rest).rstrip(".")
        module = self._module_at(path, importer)
        for member in wanted:
            _load_member(module, path, member)
        return module


def _link(module: ModuleType, name: str) -> None:
    """1.15 loads some packages twice, and `import a.b.c as c` then looks in the wrong copy."""
    path = name.split(".")
    for end in range(2, len(path) + 1):
        if not hasattr(module, path[end - 1]):
            _SUBMODULES.set(module, path[end - 1], sys.modules[".".join(path[:end])])
        module = getattr(module, path[end - 1])


def _is_being_imported() -> bool:
    """Whether TensorFlow's own `__init__` is running. 1.15 replaces its module on the way."""
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        is_root = frame.f_globals.get("__name__") in ("tensorflow", "tensorflow_core")
        if is_root and frame.f_code.co_name == "<module>":
            return True
        frame = frame.f_back
    return False


@functools.lru_cache(maxsize=None)
def _stays_real(top: str) -> bool:
    if top == "tensorflow":
        return has_native_v1_api()
    spec = importlib.util.find_spec(top)
    return spec is not None and (has_native_v1_api() or is_project_file(spec.origin or "<frozen>"))


def _load_member(module: ModuleType, path: str, member: str) -> None:
    """Left to itself, `from ... import` would replace our advice with "cannot import name"."""
    if member != "*":
        try:
            getattr(module, member)
        except MissingNameError as error:
            raise MissingModuleError(str(error)) from None
        except AttributeError:
            overlay.module_at(join(path, member))
