"""Carries a callback's attributes through a checkpoint.

An attribute is state if the run has changed it. The others are settings, and come from the script.
"""

from __future__ import annotations

import collections
import random
import zlib
from typing import Any, Collection, Hashable, Mapping

import numpy as np

from tfbridge._base.user_code import is_user_defined
from tfbridge._steps import assignment
from tfbridge._steps.events import State
from tfbridge._tf.environment import tf
from tfbridge._tf.keras.layers import is_module
from tfbridge._tf.variables import is_variable, unwrap
from tfbridge._tracing.executor import Executor
from tfbridge.errors import ConfigurationError

_PLAIN = (type(None), bool, int, float, str)
_SEQUENCES = {"list": list, "tuple": tuple, "set": set}
_CONTAINERS = (list, tuple, set, collections.deque)


class _CannotBeStored(Exception):
    pass


class Memory:
    def __init__(self, executor: Executor, holder: object, ignored: Collection[str] = ()) -> None:
        self._executor, self._holder, self._ignored = executor, holder, ignored
        self._changed: set[str] = set()
        self._marks = self._current_marks()

    def _attributes(self) -> dict[str, Any]:
        found = getattr(self._holder, "__dict__", {})
        return {name: value for name, value in found.items() if name not in self._ignored}

    def _current_marks(self) -> dict[str, Hashable]:
        return {name: self._mark(value, set()) for name, value in self._attributes().items()}

    def note_start(self) -> None:
        """`on_train_begin` has run. What it made and cannot be stored, it will make again."""
        before, self._marks = self._marks, self._current_marks()
        self._changed.update(name for name in self._marks if self._marks[name] != before.get(name))

    def stored(self) -> tuple[State, list[str]]:
        """The state, and the names of the attributes that have changed but cannot be stored."""
        state, lost = {}, []
        for name, value in self._attributes().items():
            has_changed = self._mark(value, set()) != self._marks.get(name)
            if has_changed or name in self._changed:
                try:
                    state[name] = self._encoded(value, is_attribute=True)
                except (_CannotBeStored, RecursionError):
                    lost += [name] if has_changed else []
        return state, lost

    def restore(self, state: State) -> None:
        attributes = vars(self._holder)
        for name, stored in state.items():
            if name in self._ignored:
                continue
            value, present = _decoded(stored), attributes.get(name)
            self._changed.add(name)
            if is_variable(present):
                assignment.assign(self._executor, present, value)
            # The script may hold the same container, and one may have a default or a limit.
            elif isinstance(present, (list, collections.deque)) and isinstance(value, list):
                present.clear()
                present.extend(value)
            elif isinstance(present, (dict, set)) and isinstance(value, (dict, set)):
                present.clear()
                present.update(dict(value) if isinstance(present, dict) else value)
            else:
                attributes[name] = value

    def _mark(self, value: Any, seen: set[int]) -> Hashable:
        """Something small that changes when the value does."""
        if isinstance(value, (*_PLAIN, np.generic)):
            return repr(value)
        if is_variable(value) or _is_eager_tensor(value):
            value = np.asarray(self._read(value))
        if isinstance(value, np.ndarray):
            if value.dtype.hasobject or isinstance(value, np.memmap):
                return id(value)
            return value.shape, zlib.crc32(np.ascontiguousarray(value).reshape(-1).view(np.uint8))
        if id(value) in seen:
            return "seen"
        seen = seen | {id(value)}
        if isinstance(value, np.random.RandomState):
            return self._mark(value.get_state(), seen)
        if isinstance(value, np.random.Generator):
            return repr(value.bit_generator.state)
        if type(value) is random.Random:
            return hash(value.getstate())
        if isinstance(value, dict):
            return hash(tuple((repr(k), self._mark(item, seen)) for k, item in value.items()))
        if isinstance(value, _CONTAINERS):
            return hash(tuple(self._mark(item, seen) for item in value))
        # A model's variables are the checkpoint's business, and a Sequence is data.
        is_opaque = is_module(value) or hasattr(value, "__getitem__")
        if len(seen) < 4 and not is_opaque and is_user_defined(type(value)):
            return id(value), self._mark(getattr(value, "__dict__", None), seen)
        return id(value)

    def _read(self, value: Any) -> Any:
        value = unwrap(value)
        if _is_eager_tensor(value):
            return value.numpy()
        return self._executor.run(value)

    def _encoded(self, value: Any, is_attribute: bool = False) -> Any:
        if type(value) in _PLAIN:
            return value
        if _is_eager_tensor(value):
            return {"tensor": _numeric(value.numpy())}
        if isinstance(value, np.generic):
            return {"number": _numeric(value)}
        if type(value) is np.ndarray:
            return {"array": _numeric(value)}
        if is_attribute and is_variable(value):
            return {"array": _numeric(self._read(value))}
        if type(value) in (dict, collections.OrderedDict) or (
            is_attribute and isinstance(value, dict)
        ):
            return {"dict": [[self._encoded(k), self._encoded(v)] for k, v in value.items()]}
        if type(value) in _SEQUENCES.values():
            return {type(value).__name__: [self._encoded(item) for item in value]}
        if is_attribute and isinstance(value, collections.deque):
            return {"list": [self._encoded(item) for item in value]}
        raise _CannotBeStored


def _is_eager_tensor(value: object) -> bool:
    return isinstance(value, tf.Tensor) and hasattr(value, "numpy")


def _numeric(value: Any) -> Any:
    array = np.array(value)
    if array.dtype.kind not in "biufc":
        raise _CannotBeStored
    return array


def _decoded(stored: Any) -> Any:
    if type(stored) in _PLAIN:
        return stored
    is_tagged = isinstance(stored, Mapping) and len(stored) == 1
    kind, content = next(iter(stored.items())) if is_tagged else ("", ())
    if kind in _SEQUENCES:
        return _SEQUENCES[kind](map(_decoded, content))
    if kind == "dict":
        return {_decoded(key): _decoded(value) for key, value in content}
    if kind == "array":
        return np.array(content)
    if kind == "number":
        return np.asarray(content)[()]
    if kind == "tensor":
        return tf.constant(content)
    raise ConfigurationError(
        f"The checkpoint holds {stored!r} for a callback, which loop.train did not write. Restore "
        "it yourself, and train with another folder."
    )
