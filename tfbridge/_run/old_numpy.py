"""NumPy functions that took more in 1.15's day. From here, `np` has the installed ones."""

from __future__ import annotations

import contextlib
import inspect
import warnings
from typing import Any, Callable

import numpy as np

from tfbridge._base.types import Array, Data


def array(*arguments: Data, **named: Any) -> Array:
    return _convert(np.array, arguments, named)


def asarray(*arguments: Data, **named: Any) -> Array:
    return _convert(np.asarray, arguments, named)


def _convert(
    convert: Callable[..., Array], arguments: tuple[Data, ...], named: dict[str, Any]
) -> Array:
    """Rows of unequal length make an array of objects, unless a dtype was asked for."""
    try:
        return convert(*arguments, **named)
    except ValueError:
        if not arguments[1:] and named.get("dtype") is None:
            with contextlib.suppress(ValueError):  # The rows' lengths were not the problem.
                return convert(*arguments, **{**named, "dtype": object})
        raise


def reshape(a: Data, *more: Any, **named: Any) -> Array:
    shape = [named.pop("newshape")] if "newshape" in named else []
    return np.reshape(a, *shape, *more, **named)


def replacements() -> dict[str, Callable[..., Array]]:
    """Those that the installed NumPy needs."""
    needed: dict[str, Callable[..., Array]] = {}
    if "newshape" not in inspect.signature(np.reshape).parameters:
        needed.update(reshape=reshape)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            np.array([[], [0]])
    except ValueError:
        needed.update(array=array, asarray=asarray)
    return needed
