"""Tells the user's code from libraries', so that errors and warnings point at the user's line."""

from __future__ import annotations

import functools
import os
import re
import sys
import sysconfig
import warnings
from types import FrameType
from typing import Any, Iterable

_OWN_FOLDER = os.path.dirname(os.path.dirname(os.path.realpath(__file__))) + os.sep
_STANDARD_LIBRARY = tuple(
    os.path.realpath(folder) + os.sep
    # Windows keeps the compiled modules apart, in DLLs.
    for folder in (sysconfig.get_path("stdlib"), os.path.join(sys.base_exec_prefix, "DLLs"))
)
_AUTOGRAPH_FACTORY = re.compile(rb"^ +def \w+\(ag__[,)]", re.MULTILINE)
_FRAMEWORKS = {
    *("tensorflow", "tensorflow_core", "tensorflow_estimator", "tensorflow_probability"),
    *("keras", "tf_keras", "tf_slim"),
    *("numpy", "scipy", "pandas", "absl", "wrapt", "optree"),
}


@functools.lru_cache(maxsize=4096)
def is_user_file(filename: str) -> bool:
    """False for TensorFlow, Keras, NumPy and their kin, the standard library and tfbridge."""
    if filename.startswith("<"):
        return not filename.startswith(("<frozen", "<__array"))
    path = os.path.realpath(filename)
    if path.startswith(_OWN_FOLDER):
        return False
    parts = path.split(os.sep)
    for index in range(len(parts) - 2, -1, -1):
        if parts[index] in ("site-packages", "dist-packages"):
            return parts[index + 1] not in _FRAMEWORKS
    return not path.startswith(_STANDARD_LIBRARY)


@functools.lru_cache(maxsize=4096)
def is_project_file(filename: str) -> bool:
    """Whether it is the user's and not an installed package's either."""
    folders = os.path.realpath(filename).split(os.sep)
    return is_user_file(filename) and not {"site-packages", "dist-packages"}.intersection(folders)


def installed_package(definition: Any) -> str | None:
    """The package of a function or class, if it is an installed one."""
    # Not a function's `__module__`, which a decorator copies from what it wraps.
    module = sys.modules.get(getattr(definition, "__module__", None) or "")
    home = getattr(definition, "__globals__", None) or getattr(module, "__dict__", {})
    filename = home.get("__file__")
    is_installed = isinstance(filename, str) and not is_project_file(filename)
    return str(home.get("__name__")).partition(".")[0] if is_installed else None


def is_user_defined(definition: Any) -> bool:
    """Whether a function, class or module is written outside the frameworks."""
    code = getattr(definition, "__code__", None)
    if code is not None and hasattr(code, "co_filename"):
        return is_user_file(code.co_filename)
    is_module = isinstance(definition, type(sys))
    name = definition.__name__ if is_module else getattr(definition, "__module__", None)
    module = definition if is_module else sys.modules.get(name or "")
    filename = vars(module).get("__file__") if module else None
    if filename:
        return is_user_file(filename)
    # Notebooks and scripts have no file; neither have built-in modules.
    return name == "__main__" or name not in sys.modules


def last_user_line(frames: Iterable[Any]) -> tuple[str, int] | None:
    """The innermost of these (filename, line, ...) entries that is the user's."""
    lines = [(str(frame[0]), int(frame[1])) for frame in frames if frame[0]]
    lines = [line for line in lines if is_user_file(line[0]) and not _is_generated(line[0])]
    return lines[-1] if lines else None


@functools.lru_cache(maxsize=4096)
def _is_generated(filename: str) -> bool:
    """Whether AutoGraph wrote this file: it wraps the code in a factory that takes `ag__`."""
    try:
        with open(filename, "rb") as file:
            return _AUTOGRAPH_FACTORY.search(file.read()) is not None
    except (OSError, ValueError):
        return False


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the user's line."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and not last_user_line([(frame.f_code.co_filename, 0)]):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
