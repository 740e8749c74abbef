"""Loads TensorFlow on demand, and says which release and which Keras it is."""

from __future__ import annotations

import functools
import importlib
from typing import Any

from tfbridge._base import installation
from tfbridge._base.installation import installed_version, release_of, tf_keras_version
from tfbridge.errors import MissingKerasError, MissingTensorFlowError


@functools.lru_cache(maxsize=None)
def load_tensorflow() -> Any:
    try:
        tensorflow = importlib.import_module("tensorflow")
        version = tensorflow.__version__
    except Exception as error:
        raise MissingTensorFlowError(installation.why_no_tensorflow(error)) from error
    installation.check_supported(version)
    return tensorflow


class _LazyTensorFlow:
    """Stands for the `tensorflow` module, and imports it at the first attribute that is read."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # Tools that inspect modules must not set off the import.
            raise AttributeError(name)
        value = vars(self)[name] = getattr(load_tensorflow(), name)
        return value


tf: Any = _LazyTensorFlow()


def tensorflow_version() -> str:
    return str(load_tensorflow().__version__)


@functools.lru_cache(maxsize=None)
def release() -> tuple[int, int]:
    return release_of(tensorflow_version())


def is_tf1() -> bool:
    return release() < (2, 0)


def eager_is_on() -> bool:
    """Whether variables made here would be eager ones, also when asked inside a `tf.function`."""
    with tf.init_scope():
        return bool(tf.executing_eagerly())


def keras_flavour() -> str:
    """What `tf.keras` is here."""
    module = tf.keras.layers.Layer.__module__
    if module.startswith("tensorflow."):
        return "tf.keras 1.15" if is_tf1() else "Keras 2 (built into TensorFlow)"
    if module.startswith("tf_keras."):
        return f"tf-keras {tf_keras_version()}"
    return f"Keras {installed_version('keras') or installed_version('keras_nightly')}"


def legacy_keras_package(needed_for: str) -> str | None:
    """The package with Keras 2's API for 1.x code; None where TensorFlow still has it built in."""
    if release() < (2, 16):
        return None
    installed = tf_keras_version()
    if installed is None or release_of(installed) != release():
        problem = "is not installed" if installed is None else f"{installed} does not match"
        raise MissingKerasError(
            f"{needed_for} on TensorFlow {tensorflow_version()} comes from tf-keras, and tf-keras "
            f"{problem}. Run: {installation.command_for_tf_keras(tensorflow_version())}"
        )
    return "tf_keras.api._v1.keras"
