"""Finds out whether the user's program can still get at an object.

A loop's traces keep alive every model that they ever trained, so a weak reference cannot tell.
"""

from __future__ import annotations

import gc
import sys
from types import FrameType, ModuleType
from typing import Any, Iterable, Iterator

import numpy as np

from tfbridge._base.user_code import is_user_defined, is_user_file
from tfbridge._optimizers.named_optimizer import Optimizer
from tfbridge._tf.environment import tf
from tfbridge._tracing.cache import TraceCache
from tfbridge._tracing.executor import Executor
from tfbridge._tracing.guards.survey import Survey

_LIBRARIES = ("tensorflow.", "keras.", "tf_keras.")
_MAY_BE_UNTRACKED = (FrameType, np.ndarray, dict, tuple)  # By the garbage collector.


def reachable(wanted: Iterable[object], not_through: Iterable[object]) -> set[int]:
    """The ids of those of `wanted` that the user's modules and running functions lead to."""
    missing = set(map(id, wanted))
    found: set[int] = set()
    seen = set(map(id, not_through))
    pending: list[Any] = []
    for module in list(sys.modules.values()):
        if issubclass(type(module), ModuleType):
            names = object.__getattribute__(module, "__dict__")  # This wakes no lazy module.
            filename = names.get("__file__")
            if names.get("__name__") == "__main__" or (filename and is_user_file(filename)):
                pending.append(names)
            else:
                seen.add(id(names))
    pending.extend(_running_frames())
    is_record: dict[type, bool] = {}
    while pending and missing:
        value = pending.pop()
        if id(value) in seen or not (gc.is_tracked(value) or type(value) in _MAY_BE_UNTRACKED):
            continue
        seen.add(id(value))
        if id(value) in missing:
            missing.remove(id(value))
            found.add(id(value))
        kind = type(value)
        if kind not in is_record:
            is_record[kind] = _keeps_records(kind)
        if not is_record[kind]:
            pending.extend(_held_by(value))
    return found


def _running_frames() -> Iterator[FrameType]:
    frame: FrameType | None
    for frame in sys._current_frames().values():
        while frame is not None:
            yield frame
            frame = frame.f_back


def _keeps_records(kind: type) -> bool:
    """Graphs, traces and optimizers remember variables that nobody uses any more."""
    # Not `issubclass`, which crashes Python 3.7 on a C type that has never been used.
    return any(
        base in (Executor, TraceCache, Survey, Optimizer, tf.Graph)
        or (
            base.__name__ in ("Optimizer", "OptimizerV2") and base.__module__.startswith(_LIBRARIES)
        )
        for base in kind.__mro__
    )


def _held_by(value: Any) -> Iterable[object]:
    kind = type(value)
    if kind is FrameType:
        is_users = is_user_file(value.f_code.co_filename)
        return [value.f_globals, *value.f_locals.values()] if is_users else ()
    if kind is np.ndarray:
        return value.flat if value.dtype == object else ()
    if issubclass(kind, type) and not is_user_defined(value):
        return ()
    return gc.get_referents(value)
