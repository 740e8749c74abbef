"""`tensorflow` for a file that `tf_upgrade_v2` has converted: TF2's names around 1.15's graph."""

from __future__ import annotations

import functools
import importlib.machinery
import sys
import warnings
from types import ModuleType
from typing import Any, Mapping

from tfbridge._tf.environment import load_tensorflow
from tfbridge._v1 import overlay
from tfbridge._v1.catalog import join
from tfbridge._v1.dialect import Classifier
from tfbridge._v1.plain_names import SHARED, Meaning, doubt
from tfbridge.errors import VersionDifferenceWarning

_FROM_1_15 = (*SHARED, "compat.v1", "compat.v2", "Tensor", overlay.STANDALONE_KERAS)


class _Converted(ModuleType):
    """One of TF2's modules. A name that it lacks comes from the 1.15 namespace."""

    def __init__(self, path: str, real: ModuleType) -> None:
        super().__init__(join("tensorflow", path).rstrip("."))
        spec = importlib.machinery.ModuleSpec(self.__name__, None, is_package=True)
        vars(self).update(_tfbridge_home=(path, real), __path__=[], __spec__=spec)

    def __getattr__(self, name: str) -> Any:
        parent, real = vars(self)["_tfbridge_home"]
        path = join(parent, name)
        if name == "__all__":
            return [name for name in dir(real) if not name.startswith("_")]
        if path in _FROM_1_15 or not hasattr(real, name):
            value = overlay.look_up(parent, name)
        else:
            value = getattr(real, name)
            if isinstance(value, ModuleType):
                value = _Converted(path, value)
        vars(self)[name] = value
        return value

    def __dir__(self) -> list[str]:
        return dir(vars(self)["_tfbridge_home"][1])


@functools.lru_cache(maxsize=None)
def _root() -> ModuleType:
    return _Converted("", load_tensorflow())


def module_at(path: str) -> Any:
    """What `import tensorflow.<path>` gives in a converted file."""
    module = _root()
    for name in filter(None, path.split(".")):
        if not isinstance(module, _Converted) or not hasattr(module, name):
            return overlay.module_at(path)
        module = getattr(module, name)
    return module


class Namespaces:
    """Chooses between that and the 1.15 namespace, for each file of the running program."""

    def __init__(self, classifier: Classifier | None = None) -> None:
        self._classifier = classifier or Classifier()
        self._meanings: dict[str, Meaning] = {}

    def module_at(self, path: str, importer: Mapping[str, Any]) -> Any:
        """What `import tensorflow.<path>` gives to the module with these globals."""
        file = importer.get("__file__")
        if file and file not in self._meanings:
            self._meanings[file] = self._decide(file)
        is_converted = file and self._meanings[file] is Meaning.TF2
        return module_at(path) if is_converted else overlay.module_at(path)

    def _decide(self, file: str) -> Meaning:
        script = getattr(sys.modules["__main__"], "__file__", None)
        meaning = self._classifier.meaning_of(file, [script] if script else [])
        if meaning is Meaning.UNCLEAR:
            first_lines = {p: line for line, p in reversed(self._classifier.ambiguous_calls(file))}
            for path, line in first_lines.items():
                warnings.warn_explicit(doubt(path), VersionDifferenceWarning, file, line)
        return meaning
