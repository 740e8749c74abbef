"""Which packages are installed, which of them do not work together, and how to install others."""

from __future__ import annotations

import os
import platform
import sys
import warnings
from pathlib import Path

from packaging.version import InvalidVersion, Version

from tfbridge.errors import TfBridgeWarning, UnsupportedError

_SUPPORTED = "tfbridge supports TensorFlow 1.15, and 2.4 onward"
_NUMPY_2 = "numpy>=2,<2.6"

# Each of these packages supplies the module `tensorflow`, and pip takes them for unrelated.
_TENSORFLOW_BUILDS = (
    *("tensorflow", "tensorflow-cpu", "tensorflow-gpu", "tensorflow-macos", "tensorflow-intel"),
    *("tensorflow-aarch64", "tensorflow-cpu-aws", "tensorflow-rocm", "tensorflow-directml"),
    *("nvidia-tensorflow", "intel-tensorflow", "tf-nightly", "tf-nightly-cpu", "tf-nightly-gpu"),
)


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


def command_for_tf_keras(tensorflow: str) -> str:
    major, minor = release_of(tensorflow)
    package = "tf-keras-nightly" if "dev" in tensorflow else "tf-keras"
    # It requires `tensorflow`, which pip would install over any other build.
    return f"{pip_install(f'{package}=={major}.{minor}.*')} --no-deps"


def tf_keras_version() -> str | None:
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


def why_no_tensorflow(error: Exception) -> str:
    if isinstance(error, ModuleNotFoundError) and error.name == "tensorflow":
        old, new = ("tensorflow==1.15.5", "protobuf<3.21"), ("tensorflow>=2.4", "numpy<2.6")
        wanted = old if sys.version_info < (3, 8) else new
        return (
            f"TensorFlow is not installed in {sys.executable}. {_SUPPORTED}: {pip_install(*wanted)}"
        )
    # One is there, so to advise an install would put a second build over it.
    fixes = bad_pairings(installed_versions(), legacy_keras_requested())
    problem = (
        f"TensorFlow cannot be imported ({type(error).__name__}: {error}) in {sys.executable}."
    )
    return "\n".join([problem, *(fixes or ["Mend that error, or use a new environment."])])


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
    found["tf_keras"] = tf_keras_version()
    found["tensorflow"] = next(filter(None, map(installed_version, _TENSORFLOW_BUILDS)), None)
    found["python"] = platform.python_version()
    return {name: version for name, version in found.items() if version}


def bad_pairings(versions: dict[str, str], legacy_keras: bool) -> list[str]:
    """Combinations that are known not to work, each with its fix."""
    if "tensorflow" not in versions:
        return []
    have = {name: release_of(version) for name, version in versions.items()}
    own = have["tensorflow"]
    matching_keras = command_for_tf_keras(versions["tensorflow"])

    def at_least(name: str, release: tuple[int, int]) -> bool:
        return name in have and have[name] >= release

    pairings = [
        (own < (2, 9) and at_least("protobuf", (3, 21)), "protobuf", "imports", "protobuf<3.21"),
        (own < (2, 0) and at_least("gast", (0, 3)), "gast", "AutoGraph", "gast==0.2.2"),
        (own < (2, 5) and at_least("h5py", (3, 0)), "h5py", "loading .h5 files", "h5py<3"),
        (own < (2, 5) and at_least("numpy", (1, 20)), "numpy", "recurrent layers", "numpy<1.20"),
        (own < (2, 18) and at_least("numpy", (2, 0)), "numpy", "imports", "numpy<2"),
        (own >= (2, 22) and have.get("numpy", (2, 0)) < (2, 0), "numpy", "imports", _NUMPY_2),
        (own == (2, 22) and at_least("numpy", (2, 6)), "numpy", "imports", _NUMPY_2),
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
