"""NumPy functions that took more in 1.15's day. From here, `np` has the installed ones."""

from __future__ import annotations

import inspect
import warnings
from typing import Any, Callable

import numpy as np


def array(*arguments: Any, **named: Any) -> Any:
    return _convert(np.array, arguments, named)


def asarray(*arguments: Any, **named: Any) -> Any:
    return _convert(np.asarray, arguments, named)


def _convert(convert: Callable[..., Any], arguments: tuple[Any, ...], named: dict[str, Any]) -> Any:
    """Rows of unequal length make an array of objects, unless a dtype was asked for."""
    try:
        return convert(*arguments, **named)
    except ValueError as error:
        if "inhomogeneous" not in str(error) or arguments[1:] or named.get("dtype") is not None:
            raise
    return convert(*arguments, **{**named, "dtype": object})


def reshape(a: Any, *more: Any, **named: Any) -> Any:
    shape = [named.pop("newshape")] if "newshape" in named else []
    return np.reshape(a, *shape, *more, **named)


def replacements() -> dict[str, Callable[..., Any]]:
    """Those that the installed NumPy needs."""
    needed: dict[str, Callable[..., Any]] = {}
    if "newshape" not in inspect.signature(np.reshape).parameters:
        needed.update(reshape=reshape)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            np.array([[], [0]])
    except ValueError:
        needed.update(array=array, asarray=asarray)
    return needed
