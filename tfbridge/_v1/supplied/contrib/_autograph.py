"""Keeps AutoGraph off our layers, as it kept off contrib's."""

from __future__ import annotations

from typing import Any, Callable, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


def unconverted(call: Function) -> Function:
    """Keras would convert a layer's `call`, which takes seconds and changes its errors' types.

    `do_not_convert` is no use here: it hides the signature, and Keras then passes `training`.
    """
    vars(call)["autograph_info__"] = None
    return call
