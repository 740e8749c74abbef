"""What the imports in tensorflow-estimator's own modules give."""

from __future__ import annotations

import builtins
import functools
import importlib
from types import ModuleType
from typing import Callable, Mapping, Sequence

from tfbridge._tf.environment import legacy_keras_package, load_tensorflow
from tfbridge._v1.estimator_package import PACKAGE
from tfbridge._v1.estimator_package.stand_ins import STAND_INS


class _View(ModuleType):
    """A module with some of its names replaced. Each replacement is made on first use."""

    def __init__(self, real: ModuleType, **replaced: Callable[[], object]) -> None:
        super().__init__(real.__name__)
        self._real, self._replaced = real, replaced

    def __getattr__(self, name: str) -> object:
        if name not in self._replaced:
            return getattr(self._real, name)
        value = vars(self)[name] = self._replaced[name]()
        return value


def _module(name: str) -> Callable[[], ModuleType]:
    return functools.partial(importlib.import_module, name)


@functools.lru_cache(maxsize=None)
def _tensorflow_with_keras_2() -> ModuleType:
    """`tensorflow`, whose Keras is tf-keras whatever TF_USE_LEGACY_KERAS says."""
    real = load_tensorflow()
    keras_v1 = str(legacy_keras_package(needed_for="tf.estimator"))
    estimator_api = f"{PACKAGE}.python.estimator.api"
    in_v2 = {
        "keras": _module("tf_keras.api._v2.keras"),
        "estimator": _module(f"{estimator_api}._v2.estimator"),
    }
    v1 = _View(
        real.compat.v1,
        keras=_module(keras_v1),
        layers=_module(f"{keras_v1}.__internal__.legacy.layers"),
        estimator=_module(f"{estimator_api}._v1.estimator"),
    )
    compat = _View(real.compat, v1=lambda: v1, v2=lambda: _View(real.compat.v2, **in_v2))
    return _View(real, compat=lambda: compat, **in_v2)


def import_as_on_2_15(
    name: str,
    globals: Mapping[str, object] | None = None,
    locals: Mapping[str, object] | None = None,
    fromlist: Sequence[str] | None = (),
    level: int = 0,
) -> ModuleType:
    if name == "tensorflow" and not level:
        return _tensorflow_with_keras_2()
    if name in STAND_INS and fromlist:
        return STAND_INS[name]
    replaced = {
        member: functools.partial(STAND_INS.get, f"{name}.{member}")
        for member in fromlist or ()
        if f"{name}.{member}" in STAND_INS
    }
    module = builtins.__import__(name, globals, locals, fromlist, level)
    return _View(module, **replaced) if replaced else module
