"""The real modules under the overlay: TensorFlow's own, and Keras 2's for the parts that moved."""

from __future__ import annotations

import importlib
from typing import Any

from tfbridge._base.installation import installed_version
from tfbridge._tf.environment import is_tf1, legacy_keras_package, load_tensorflow
from tfbridge._v1 import estimator_package

# Where these live in Keras 2, below its 1.x API.
_IN_KERAS = {
    "keras": "",
    "layers": ".__internal__.legacy.layers",
    "nn.rnn_cell": ".__internal__.legacy.rnn_cell",
}
# These belong to the package itself, not to its API.
_INTERNAL = ("python", "core", "compiler", "tools", "compat.v2")
# Where these live in tensorflow-estimator.
_IN_ESTIMATOR = {
    "estimator": "python.estimator.api._v1.estimator",
    "python.estimator": "python.estimator",
}


def upstream(path: str) -> Any:
    """The real object that `tf.<path>` is without tfbridge; None if there is none."""
    tensorflow = load_tensorflow()
    if not path:
        return tensorflow if is_tf1() else tensorflow.compat.v1
    if path in _IN_KERAS:
        package = legacy_keras_package(needed_for=f"tf.{path}")
        if package is not None:
            return importlib.import_module(package + _IN_KERAS[path])
    if path == "keras.__version__":  # Some releases have it only on the package.
        return getattr(upstream("keras"), "__version__", None) or _keras_package_version()
    if not is_tf1() and f"{path}.".startswith(("estimator.", "python.estimator.")):
        return _in_estimator(path)
    if path == "keras.estimator.model_to_estimator":
        estimator_package.require(needed_for=f"tf.{path}")
    parent_path, _, name = path.rpartition(".")
    if path in _INTERNAL:
        return _imported(f"tensorflow.{path}")
    parent = upstream(parent_path)
    if parent is None:
        return None
    # A private package may hold an unrelated object under a submodule's name, or nothing yet.
    if parent_path.startswith(_INTERNAL[:-1]) and hasattr(parent, "__path__"):
        module = _imported(f"tensorflow.{path}")
        if module is not None:
            return module
    try:
        return getattr(parent, name)
    except AttributeError:
        is_importable = is_tf1() and hasattr(parent, "__path__")
        return _imported(f"tensorflow.{path}") if is_importable else None
    except ImportError:  # A lazy loader of something that is not installed.
        return None


def _in_estimator(path: str) -> Any:
    parent_path, _, name = path.rpartition(".")
    if path in _IN_ESTIMATOR:
        if not estimator_package.is_installed():
            return None
        estimator_package.make_importable()
        return importlib.import_module(f"{estimator_package.PACKAGE}.{_IN_ESTIMATOR[path]}")
    if name.startswith("__"):  # Tools that inspect a module must not set off the import.
        return None
    estimator_package.require(needed_for=f"tf.{path}")
    if path.startswith("python."):
        in_package = "python.estimator.keras_lib" if path == "python.estimator.keras" else path
        module = _imported(f"{estimator_package.PACKAGE}.{in_package}")
        if module is not None:
            return module
    return getattr(_in_estimator(parent_path), name, None)


def keras_source(*names: str) -> Any:
    """A private module of the Keras under `tf.keras`: the first of `names` that it has."""
    package = upstream("keras.layers.Layer").__module__.partition(".engine.")[0]
    return next(filter(None, (_imported(f"{package}.{name}") for name in names)), None)


def _keras_package_version() -> Any:
    package = upstream("keras.layers.Layer").__module__.partition(".")[0]
    return installed_version(package)


def _imported(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        missing = (error.name or "").replace("tensorflow_core", "tensorflow")
        if f"{name}.".startswith(f"{missing}."):
            return None
        raise
