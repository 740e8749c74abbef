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

# Each of these packages supplies the module `tensorflow`, and pip takes them for unrelated.
_TENSORFLOW_BUILDS = (
    *("tensorflow", "tensorflow-cpu", "tensorflow-gpu", "tensorflow-macos", "tensorflow-intel"),
    *("tensorflow-aarch64", "tensorflow-cpu-aws", "tensorflow-rocm", "tensorflow-directml"),
    *("nvidia-tensorflow", "intel-tensorflow", "tf-nightly", "tf-nightly-cpu", "tf-nightly-gpu"),
)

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


def pip_install(*requirements: str) -> str:
    """The command, with the quotes that this system's shell understands."""
    quote = '"' if os.name == "nt" else "'"
    return " ".join(["pip install", *(f"{quote}{wanted}{quote}" for wanted in requirements)])


def command_to_add(package: str) -> str:
    """Installs a package that depends on NumPy, and keeps the NumPy that TensorFlow works with."""
    numpy = installed_version("numpy")
    return pip_install(package, f"numpy=={numpy}") if numpy else pip_install(package)


def _command_for_tf_keras(tensorflow: str) -> str:
    major, minor = release_of(tensorflow)
    package = "tf-keras-nightly" if "dev" in tensorflow else "tf-keras"
    # It requires `tensorflow`, which pip would install over any other build.
    return f"{pip_install(f'{package}=={major}.{minor}.*')} --no-deps"


def _tf_keras_version() -> str | None:
    return installed_version("tf_keras") or installed_version("tf_keras_nightly")


def check_supported(version: str) -> None:
    release = release_of(version)
    # No command is given: the right one depends on the build, and on the CUDA that it needs.
    upgrade = "Upgrade it in the way that it was installed, or use a new environment."
    if release < (1, 15):
        raise UnsupportedError(f"TensorFlow {version} is too old. {_SUPPORTED}. {upgrade}")
    if (2, 0) <= release < (2, 4):
        warnings.warn(
            f"TensorFlow {version} is untested. {_SUPPORTED}. {upgrade}",
            TfBridgeWarning,
            stacklevel=2,
        )


@functools.lru_cache(maxsize=None)
def load_tensorflow() -> Any:
    try:
        tensorflow = importlib.import_module("tensorflow")
        version = tensorflow.__version__
    except Exception as error:
        raise MissingTensorFlowError(_why_no_tensorflow(error)) from error
    check_supported(version)
    return tensorflow


def _why_no_tensorflow(error: Exception) -> str:
    if isinstance(error, ModuleNotFoundError) and error.name == "tensorflow":
        is_old = sys.version_info < (3, 8)
        wanted = ("tensorflow==1.15.5", "protobuf<3.21") if is_old else ("tensorflow>=2.4",)
        return (
            f"TensorFlow is not installed in {sys.executable}. {_SUPPORTED}: {pip_install(*wanted)}"
        )
    # One is there, so to advise an install would put a second build over it.
    fixes = bad_pairings(installed_versions(), legacy_keras_requested())
    problem = (
        f"TensorFlow cannot be imported ({type(error).__name__}: {error}) in {sys.executable}."
    )
    return "\n".join([problem, *(fixes or ["Mend that error, or use a new environment."])])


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
        return f"tf-keras {_tf_keras_version()}"
    return f"Keras {installed_version('keras') or installed_version('keras_nightly')}"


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
    for name in ("numpy", "protobuf", "gast", "h5py", "keras", "gpflow"):
        found[name] = installed_version(name)
    found["tf_keras"] = _tf_keras_version()
    found["tensorflow"] = next(filter(None, map(installed_version, _TENSORFLOW_BUILDS)), None)
    found["python"] = platform.python_version()
    return {name: version for name, version in found.items() if version}


def bad_pairings(versions: dict[str, str], legacy_keras: bool) -> list[str]:
    """Combinations that are known not to work, each with its fix."""
    if "tensorflow" not in versions:
        return []
    have = {name: release_of(version) for name, version in versions.items()}
    own = have["tensorflow"]
    matching_keras = _command_for_tf_keras(versions["tensorflow"])

    def at_least(name: str, release: tuple[int, int]) -> bool:
        return name in have and have[name] >= release

    pairings = [
        (own < (2, 9) and at_least("protobuf", (3, 21)), "protobuf", "imports", "protobuf<3.21"),
        (own < (2, 0) and at_least("gast", (0, 3)), "gast", "AutoGraph", "gast==0.2.2"),
        (own < (2, 5) and at_least("h5py", (3, 0)), "h5py", "loading .h5 files", "h5py<3"),
        (own < (2, 5) and at_least("numpy", (1, 20)), "numpy", "recurrent layers", "numpy<1.20"),
        (own < (2, 18) and at_least("numpy", (2, 0)), "numpy", "imports", "numpy<2"),
        (own >= (2, 22) and have.get("numpy", (2, 0)) < (2, 0), "numpy", "imports", "numpy>=2"),
    ]
    broken = [(name, what, pip_install(fix)) for applies, name, what, fix in pairings if applies]
    if own >= (2, 14) and have.get("tf_keras", own) != own:  # There is none for older ones.
        broken.append(("tf_keras", "tf-keras", matching_keras))
    problems = [
        f"TensorFlow {versions['tensorflow']} with {name} {versions[name]} breaks {what}: {command}"
        for name, what, command in broken
    ]
    if legacy_keras and own >= (2, 16) and "tf_keras" not in have:
        problems.append(f"TF_USE_LEGACY_KERAS is set but tf-keras is missing: {matching_keras}")
    return problems


def legacy_keras_requested() -> bool:
    return os.environ.get("TF_USE_LEGACY_KERAS") in ("1", "true", "True")


def legacy_keras_package(needed_for: str) -> str | None:
    """The package with Keras 2's API for 1.x code; None where TensorFlow still has it built in."""
    release = release_of(tensorflow_version())
    if release < (2, 16):
        return None
    installed = _tf_keras_version()
    if installed is None or release_of(installed) != release:
        problem = "is not installed" if installed is None else f"{installed} does not match"
        raise MissingKerasError(
            f"{needed_for} on TensorFlow {tensorflow_version()} comes from tf-keras, and tf-keras "
            f"{problem}. Run: {_command_for_tf_keras(tensorflow_version())}"
        )
    return "tf_keras.api._v1.keras"
