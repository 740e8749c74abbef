"""Runs the tensorflow-estimator package on a TensorFlow that has dropped Estimator.

The package's last release was made for TensorFlow 2.15. Its modules are loaded with an `__import__`
of their own, which shows them the TensorFlow that they expect. Nobody else sees any difference.
"""

from __future__ import annotations

import builtins
import importlib
import importlib.machinery
import importlib.util
import sys
from types import ModuleType
from typing import Sequence

from tfbridge._tf.environment import release, tensorflow_version
from tfbridge._tf.patches import Patch
from tfbridge._v1.supplied._errors import MissingPackageError

PACKAGE = "tensorflow_estimator"
_PIP = "pip install tensorflow-estimator==2.15.0"
_FINDER = Patch(
    "A finder of `tensorflow_estimator` in `sys.meta_path`",
    "From the import of `tfbridge.v1`, or the start of `run`",
    "From TensorFlow 2.16 on, that package imports only if it is given tf-keras and stand-ins for "
    "a few removed modules",
)


class _Loader(importlib.machinery.SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        from tfbridge._v1.estimator_package.views import import_as_on_2_15

        vars(module)["__builtins__"] = {**vars(builtins), "__import__": import_as_on_2_15}
        super().exec_module(module)


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name.partition(".")[0] != PACKAGE or release() < (2, 16):
            return None
        spec = importlib.machinery.PathFinder.find_spec(name, path)
        if spec and spec.origin and isinstance(spec.loader, importlib.machinery.SourceFileLoader):
            spec.loader = _Loader(name, spec.origin)
        return spec


def make_importable() -> None:
    """Let `import tensorflow_estimator` work. This imports nothing."""
    if not _FINDER.is_applied:
        _FINDER.insert(sys.meta_path, 0, _Finder())


def is_installed() -> bool:
    return PACKAGE in sys.modules or importlib.util.find_spec(PACKAGE) is not None


def require(needed_for: str) -> None:
    """Get the package ready for import, or say how to install it."""
    if not is_installed():
        raise MissingPackageError(
            f"{needed_for} on TensorFlow {tensorflow_version()} comes from the "
            f"tensorflow-estimator package, which is not installed. Run: {_PIP}"
        )
    make_importable()
