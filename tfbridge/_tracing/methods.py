"""Binds a step or compiled function that was defined in a class to each of its instances."""

from __future__ import annotations

import inspect
import types
from typing import Any, Callable, Mapping, Sequence, TypeVar

from tfbridge._base.cache import BoundedDict

_MOST_INSTANCES = 64
_Bound = TypeVar("_Bound")


class Methods:
    """The bound forms of one function. Each has its own traces, and keeps its instance alive."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._bound: BoundedDict[int, Any] = BoundedDict(_MOST_INSTANCES)
        enclosing = str(getattr(function, "__qualname__", "")).split(".")[:-1]
        self._is_method = not inspect.ismethod(function) and enclosing[-1:] not in (
            [],
            ["<locals>"],
        )

    def bind(self, instance: object, make: Callable[[types.MethodType], _Bound]) -> _Bound | None:
        """What `make` gives for the bound method; None if there is nothing to bind."""
        if instance is None or not self._is_method:
            return None
        bound = self._bound.pop(id(instance), None)
        if bound is None:
            bound = make(types.MethodType(self._function, instance))
        self._bound[id(instance)] = bound
        return bound


def callable_with(
    function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Callable[..., Any]:
    """`function`, or its unbound form if it was written in a class but has no room for `self`."""
    if isinstance(function, types.MethodType) and not _fits(function, args, kwargs):
        return function.__func__ if _fits(function.__func__, args, kwargs) else function
    return function


def _fits(function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
    try:
        inspect.signature(function).bind(*args, **kwargs)
    except (TypeError, ValueError):
        return False
    return True
