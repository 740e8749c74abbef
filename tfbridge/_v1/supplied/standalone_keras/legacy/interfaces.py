"""Decorators that let a method take its arguments in Keras 1's order too."""

from __future__ import annotations

import functools
from typing import Any, Callable

__all__ = ["legacy_add_weight_support", "legacy_get_updates_support"]


def legacy_get_updates_support(get_updates: Callable[..., Any]) -> Callable[..., Any]:
    """`(params, constraints, loss)` for `(loss, params)`. Each weight has its own constraint."""

    @functools.wraps(get_updates)
    def in_either_order(optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        if len(args) == 3:
            return get_updates(optimizer, loss=args[2], params=args[0], **kwargs)
        if len(args) == 2 and "loss" in kwargs:
            return get_updates(optimizer, params=args[0], **kwargs)
        return get_updates(optimizer, *args, **kwargs)

    return in_either_order


def legacy_add_weight_support(add_weight: Callable[..., Any]) -> Callable[..., Any]:
    """`(shape, name)` for `(name, shape)`."""

    @functools.wraps(add_weight)
    def in_either_order(layer: Any, *args: Any, **kwargs: Any) -> Any:
        if 0 < len(args) <= 2 and isinstance(args[0], (tuple, list)):
            return add_weight(layer, **dict(zip(("shape", "name"), args)), **kwargs)
        return add_weight(layer, *args, **kwargs)

    return in_either_order
