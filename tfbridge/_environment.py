"""The only place that compares versions and probes Keras. It also loads TensorFlow, on demand."""

from __future__ import annotations

import functools
import importlib
import os
import platform
import sys
import warnings
from pathlib import Path
from typing import Any

from packaging.version import InvalidVersion, Version

from tfbridge.errors import (
    MissingKerasError,
    MissingTensorFlowError,
    TfBridgeWarning,
    UnsupportedError,
)

_SUPPORTED = "tfbridge supports TensorFlow 1.15, and 2.4 onward"

# Keras 1.15 and the Keras 2 line have lived under each of these names.
_KERAS_2_PACKAGES = ("tensorflow.python.keras", "keras", "keras.src", "tf_keras.src")


def release_of(version: str) -> tuple[int, int]:
    """The major and minor number. Release candidates and vendor builds count as their release."""
    for candidate in (version, version.split("-")[0]):
        try:
            major, minor = (*Version(candidate).release, 0)[:2]
        except InvalidVersion:
            continue
        return major, minor
    raise UnsupportedError(f"Cannot read the version {version!r}. {_SUPPORTED}.")


def check_supported(version: str) -> None:
    release = release_of(version)
    if release < (1, 15):
        raise UnsupportedError(
            f"TensorFlow {version} is too old. {_SUPPORTED}: pip install tensorflow==1.15.5"
        )
    if (2, 0) <= release < (2, 4):
        warnings.warn(
            f"TensorFlow {version} is untested. {_SUPPORTED}: pip install 'tensorflow>=2.4'",
            TfBridgeWarning,
            stacklevel=2,
        )


@functools.lru_cache(maxsize=None)
def load_tensorflow() -> Any:
    try:
        tensorflow = importlib.import_module("tensorflow")
        version = tensorflow.__version__
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name == "tensorflow":
            problem = "is not installed"
        else:
            problem = f"cannot be imported ({type(error).__name__}: {error})"
        fix = "'tensorflow==1.15.5' 'protobuf<3.21'" if sys.version_info < (3, 8) else "tensorflow"
        if sys.version_info[:2] == (3, 8):
            fix = "'tensorflow>=2.4'"
        raise MissingTensorFlowError(
            f"TensorFlow {problem} in {sys.executable}. {_SUPPORTED}: pip install {fix}"
        ) from error
    check_supported(version)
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


def is_tf1() -> bool:
    return release_of(tensorflow_version()) < (2, 0)


def xla_option() -> str:
    """What `tf.function` calls its XLA switch."""
    return "jit_compile" if release_of(tensorflow_version()) >= (2, 5) else "experimental_compile"


def eager_is_on() -> bool:
    """Whether variables made here would be eager ones, also when asked inside a `tf.function`."""
    with tf.init_scope():
        return bool(tf.executing_eagerly())


def keras_2_modules(name: str) -> list[Any]:
    """The submodule `name` of each Keras before version 3 that has been imported."""
    packages = (
        _KERAS_2_PACKAGES if keras_3() is None else ("tensorflow.python.keras", "tf_keras.src")
    )
    modules = [sys.modules.get(f"{package}.{name}") for package in packages]
    return [module for module in modules if module is not None]


def keras_3() -> Any:
    """The Keras 3 package if it has been imported, else None."""
    keras = sys.modules.get("keras")
    return keras if hasattr(keras, "StatelessScope") else None


def keras_generation(instance: Any) -> int:
    """Which Keras an object comes from: 1 for TensorFlow 1.15's, 2, 3, or 0 for none."""
    return _generation_of(type(instance))  # type: ignore[arg-type]


@functools.lru_cache(maxsize=1024)
def _generation_of(kind: type) -> int:
    for base in kind.__mro__:
        module = str(base.__module__)
        if module.startswith(("tensorflow.python.keras.", "tf_keras.")):
            return 1 if is_tf1() else 2
        if module.startswith("keras.") and not is_tf1():
            return 2 if keras_3() is None else 3
    return 0


def keras_flavour() -> str:
    """What `tf.keras` is here."""
    module = tf.keras.layers.Layer.__module__
    if module.startswith("tensorflow."):
        return "tf.keras 1.15" if is_tf1() else "Keras 2 (built into TensorFlow)"
    if module.startswith("tf_keras."):
        return f"tf-keras {installed_version('tf_keras')}"
    return f"Keras {installed_version('keras')}"


def installed_version(distribution: str) -> str | None:
    """A package's version, read without importing it."""
    if sys.version_info >= (3, 8):
        from importlib import metadata

        try:
            return metadata.version(distribution)
        except metadata.PackageNotFoundError:
            return None
    else:
        pattern = f"{distribution.replace('-', '_')}-*.*-info"
        records = (record for folder in sys.path for record in Path(folder).glob(pattern))
        return next((record.stem.split("-")[1] for record in records), None)


def installed_versions() -> dict[str, str]:
    """The packages that `bad_pairings` judges, by lower-case name."""
    found = {}
    for name in ("numpy", "protobuf", "gast", "h5py", "keras", "tf_keras", "gpflow"):
        found[name] = installed_version(name)
    builds = ("tensorflow", "tensorflow-cpu", "tensorflow-gpu", "nvidia-tensorflow", "tf-nightly")
    found["tensorflow"] = next(filter(None, map(installed_version, builds)), None)
    found["python"] = platform.python_version()
    return {name: version for name, version in found.items() if version}


def bad_pairings(versions: dict[str, str], legacy_keras: bool) -> list[str]:
    """Combinations that are known not to work, each with its fix."""
    if "tensorflow" not in versions:
        return []
    have = {name: release_of(version) for name, version in versions.items()}
    own = have["tensorflow"]
    matching_keras = f"tf-keras=={own[0]}.{own[1]}.*"

    def at_least(name: str, release: tuple[int, int]) -> bool:
        return name in have and have[name] >= release

    pairings = [
        (own < (2, 9) and at_least("protobuf", (3, 21)), "protobuf", "imports", "protobuf<3.21"),
        (own < (2, 0) and at_least("gast", (0, 3)), "gast", "AutoGraph", "gast==0.2.2"),
        (own < (2, 5) and at_least("h5py", (3, 0)), "h5py", "loading .h5 files", "h5py<3"),
        (own < (2, 5) and at_least("numpy", (1, 20)), "numpy", "recurrent layers", "numpy<1.20"),
        (own < (2, 18) and at_least("numpy", (2, 0)), "numpy", "imports", "numpy<2"),
        (own >= (2, 22) and have.get("numpy", (2, 0)) < (2, 0), "numpy", "imports", "numpy>=2"),
        (have.get("tf_keras", own) != own, "tf_keras", "tf-keras", matching_keras),
    ]
    problems = [
        f"TensorFlow {versions['tensorflow']} with {name} {versions[name]} breaks {what}: "
        f"pip install '{fix}'"
        for applies, name, what, fix in pairings
        if applies
    ]
    if legacy_keras and own >= (2, 16) and "tf_keras" not in have:
        problems.append(
            f"TF_USE_LEGACY_KERAS is set but tf-keras is missing: pip install '{matching_keras}'"
        )
    return problems


def legacy_keras_requested() -> bool:
    return os.environ.get("TF_USE_LEGACY_KERAS") in ("1", "true", "True")


def legacy_keras_package(needed_for: str) -> str | None:
    """The package with Keras 2's API for 1.x code; None where TensorFlow still has it built in."""
    release = release_of(tensorflow_version())
    if release < (2, 16):
        return None
    installed = installed_version("tf_keras")
    if installed is None or release_of(installed) != release:
        problem = "is not installed" if installed is None else f"{installed} does not match"
        raise MissingKerasError(
            f"{needed_for} on TensorFlow {tensorflow_version()} comes from tf-keras, and tf-keras "
            f"{problem}. Run: pip install 'tf-keras=={release[0]}.{release[1]}.*'"
        )
    return "tf_keras.api._v1.keras"
