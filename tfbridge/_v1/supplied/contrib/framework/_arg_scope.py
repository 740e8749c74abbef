"""Default keyword arguments for a block of code."""

from __future__ import annotations

import contextlib
import functools
import inspect
from typing import Any, Callable, Dict, Iterator

from tfbridge.errors import ConfigurationError

Scope = Dict[str, Dict[str, Any]]

_open_scopes: list[Scope] = [{}]
_optional_arguments: dict[str, tuple[str, ...]] = {}


def current_arg_scope() -> Scope:
    return _open_scopes[-1]


def arg_scope_func_key(op: Any) -> str:
    # Model libraries read this attribute themselves, to look into a scope.
    return getattr(op, "_key_op", None) or str(op)


def has_arg_scope(func: Any) -> bool:
    return arg_scope_func_key(func) in _optional_arguments


def _known_key(func: Any) -> str:
    if not has_arg_scope(func):
        raise ConfigurationError(
            f"{getattr(func, '__name__', func)} takes no defaults from arg_scope. "
            "Decorate it with @add_arg_scope."
        )
    return arg_scope_func_key(func)


def arg_scoped_arguments(func: Any) -> tuple[str, ...]:
    return _optional_arguments[_known_key(func)]


def add_arg_scope(func: Callable[..., Any]) -> Callable[..., Any]:
    """Let `arg_scope` give `func` its keyword arguments."""
    key = arg_scope_func_key(func)
    parameters = inspect.signature(func).parameters.values()
    _optional_arguments[key] = tuple(p.name for p in parameters if p.default is not p.empty)

    @functools.wraps(func)
    def scoped(*args: Any, **kwargs: Any) -> Any:
        return func(*args, **{**current_arg_scope().get(key, {}), **kwargs})

    vars(scoped)["_key_op"] = key
    return scoped


@contextlib.contextmanager
def arg_scope(list_ops_or_scope: Any, **kwargs: Any) -> Iterator[Scope]:
    """Add defaults for a list of functions, or replace all defaults by an earlier scope's."""
    if isinstance(list_ops_or_scope, (list, tuple)):
        outer = current_arg_scope()
        keys = map(_known_key, list_ops_or_scope)
        scope = {**outer, **{key: {**outer.get(key, {}), **kwargs} for key in keys}}
    elif isinstance(list_ops_or_scope, dict) and not kwargs:
        scope = dict(list_ops_or_scope)
    else:
        raise ConfigurationError(
            "arg_scope takes a list of functions and their defaults, or an earlier scope alone; "
            f"got {list_ops_or_scope!r} with {sorted(kwargs)}."
        )
    _open_scopes.append(scope)
    try:
        yield scope
    finally:
        _open_scopes.pop()
