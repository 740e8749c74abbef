"""NumPy functions that took more in 1.15's day."""

from __future__ import annotations

import builtins
import contextlib
import functools
import inspect
import math
import sys
import warnings
from types import ModuleType, SimpleNamespace
from typing import Any, Callable, Iterator

import numpy as np

from tfbridge._base.types import Array, Data
from tfbridge._run.old_libraries.offers import OFFERS, Audience, Source
from tfbridge._v1.numpy_names import NUMPY_ALIASES

# Copied now, because a script may wrap one of the functions below and assign that to NumPy.
_installed, _installed_random = SimpleNamespace(**vars(np)), SimpleNamespace(**vars(np.random))
# `from numpy import *` hides these built-ins from NumPy 2 on.
_NOT_STARRED = ("abs", "bool", "max", "min", "pow", "round")
# NumPy's notices about the very things for which the legacy extra holds it back.
_DEPRECATIONS = r"Conversion of an array with ndim > 0|The binary mode of fromstring|tostring\(\)"


def _refuses(function: Callable[..., object], *arguments: object, **named: object) -> bool:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            function(*arguments, **named)
    except (TypeError, ValueError):
        return True
    return False


_COPY_IF_NEEDED = None if _refuses(np.array, [0], copy=False) else False


def array(*arguments: Data, **named: Any) -> Array:
    if not named.get("copy", True):
        named["copy"] = _COPY_IF_NEEDED
    return _convert(_installed.array, arguments, named)


def asarray(*arguments: Data, **named: Any) -> Array:
    return _convert(_installed.asarray, arguments, named)


def asanyarray(*arguments: Data, **named: Any) -> Array:
    return _convert(_installed.asanyarray, arguments, named)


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


def asfarray(a: Data, dtype: Any = float) -> Array:
    return _installed.asarray(a, dtype if np.issubdtype(dtype, np.inexact) else float)


def _rows(value: Data) -> Data:
    return asanyarray(value) if isinstance(value, (list, tuple)) else value


def shape(a: Data) -> tuple[int, ...]:
    return _installed.shape(_rows(a))


def save(file: Any, arr: Data, *more: Any, **named: Any) -> None:
    _installed.save(file, _rows(arr), *more, **named)


def savez(file: Any, *unnamed: Data, **named: Data) -> None:
    _installed.savez(file, *map(_rows, unnamed), **{name: _rows(v) for name, v in named.items()})


def savez_compressed(file: Any, *unnamed: Data, **named: Data) -> None:
    arrays = {name: _rows(value) for name, value in named.items()}
    _installed.savez_compressed(file, *map(_rows, unnamed), **arrays)


def permutation(x: Data) -> Array:
    return _installed_random.permutation(_rows(x))


def choice(a: Data, *more: Any, **named: Any) -> Any:
    return _installed_random.choice(_rows(a), *more, **named)


def reshape(a: Data, *more: Any, **named: Any) -> Array:
    new_shape = [named.pop("newshape")] if "newshape" in named else []
    return _installed.reshape(a, *new_shape, *more, **named)


def linspace(start: Data, stop: Data, num: Any = 50, *more: Any, **named: Any) -> Any:
    count = int(num) if isinstance(num, (float, np.floating)) else num
    return _installed.linspace(start, stop, count, *more, **named)


def fromstring(string: Any, dtype: Any = float, count: int = -1, sep: str = "") -> Array:
    if sep:
        return _installed.fromstring(string, dtype, count, sep=sep)
    data = string.encode() if isinstance(string, str) else string
    return np.frombuffer(data, dtype, count).copy()


def set_printoptions(
    precision: Any = None, threshold: Any = None, *more: Any, **named: Any
) -> None:
    """No size is greater than NaN, so that threshold printed everything."""
    is_nan = threshold == "nan" or (isinstance(threshold, float) and math.isnan(threshold))
    _installed.set_printoptions(precision, sys.maxsize if is_nan else threshold, *more, **named)


def _taking_iterables(stack: Callable[..., Array]) -> Callable[..., Array]:
    @functools.wraps(stack)
    def stack_all(*arguments: Any, **named: Any) -> Array:
        if arguments and not hasattr(arguments[0], "__getitem__"):
            arguments = (list(arguments[0]), *arguments[1:])
        return stack(*arguments, **named)

    stack_all.__module__, stack_all.__qualname__ = __name__, stack.__name__  # For pickle.
    return stack_all


stack, column_stack = _taking_iterables(np.stack), _taking_iterables(np.column_stack)
hstack, vstack = _taking_iterables(np.hstack), _taking_iterables(np.vstack)
dstack = _taking_iterables(np.dstack)


def _needed(module: ModuleType) -> Iterator[Callable[..., object]]:
    refuses_ragged = _refuses(np.array, [[], [0]])
    if module is not np:
        yield from (permutation, choice) if refuses_ragged else ()
        return
    yield from (linspace, set_printoptions)
    if refuses_ragged:
        yield from (array, asarray, asanyarray, shape, save, savez, savez_compressed)
    if _refuses(np.stack, iter([[0]])):
        yield from (stack, hstack, vstack, dstack, column_stack)
    if "newshape" not in inspect.signature(np.reshape).parameters:
        yield reshape
    if _refuses(np.fromstring, b"0", "uint8"):
        yield fromstring


def restore(module: ModuleType, audience: Audience) -> dict[str, object]:
    replaced: dict[str, object] = {function.__name__: function for function in _needed(module)}
    if module is np:
        warnings.filterwarnings("ignore", _DEPRECATIONS, DeprecationWarning)
        filters, added = vars(warnings), warnings.filters[0]
        OFFERS.on_undo(lambda: added in filters["filters"] and filters["filters"].remove(added))
        replaced["__all__"] = [name for name in np.__all__ if name not in _NOT_STARRED]
    return replaced


def _resolve(expression: str) -> Any:
    if expression.startswith("-"):
        return -_resolve(expression[1:])
    owner = np if expression.startswith("np.") else builtins
    return getattr(owner, expression.rpartition(".")[2])


def removed_names() -> dict[str, Source]:
    written = {
        "asfarray": asfarray,
        "asscalar": lambda array: array.item(),
        "in1d": lambda values, *more, **named: np.isin(values, *more, **named).ravel(),
        "math": math,
    }
    return {
        **{name: functools.partial(_resolve, new) for name, new in NUMPY_ALIASES.items()},
        **{name: functools.partial(written.get, name) for name in written},
    }
