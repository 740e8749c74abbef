"""The Python values that a trace depends on, and a quick check that none has changed."""

from __future__ import annotations

from typing import Any, Callable, Hashable, NamedTuple

import numpy as np

from tfbridge._tf.environment import tf

MISSING = object()
PLAIN = (bool, int, float, complex, str, bytes, type(None), np.generic, frozenset)


class Guard(NamedTuple):
    """One value, as it was when the function was traced."""

    label: str
    read: Callable[[], object]
    value: object
    # "entry" of a dict, "item" of a list and "length" are read directly, from `holder` and `key`.
    kind: str = "other"
    holder: Any = None
    key: Any = None


def _equal(old: object, new: object) -> bool:
    if old is new:
        return True
    if type(old) is not type(new):
        return False
    if isinstance(old, tuple) and isinstance(new, tuple):
        return len(old) == len(new) and all(map(_equal, old, new))
    return isinstance(old, PLAIN) and bool(old == new or (old != old and new != new))


def _is_symbolic(value: object) -> bool:
    graph = getattr(value, "graph", None) if isinstance(value, tf.Tensor) else None
    return bool(getattr(graph, "building_function", False))


class TraceGuards:
    """Guards by a key that says which slot of which object each one reads."""

    def __init__(self, guards: dict[Hashable, Guard]) -> None:
        self._guards = guards
        self._index()

    def _index(self) -> None:
        """Sort the guards so that most are checked without calling a function."""
        self._lengths: list[tuple[Any, object]] = []
        self._slots: list[tuple[Any, Any, object]] = []
        self._readers: list[tuple[Callable[[], object], object]] = []
        for guard in self._guards.values():
            # Indexing a subclass of dict may run code, or add the key.
            is_entry = guard.kind == "entry" and type(guard.holder) is dict
            if guard.kind == "length":
                self._lengths.append((guard.holder, guard.value))
            elif guard.kind == "item" or (is_entry and guard.value is not MISSING):
                self._slots.append((guard.holder, guard.key, guard.value))
            else:
                self._readers.append((guard.read, guard.value))

    def are_valid(self) -> bool:
        """This runs before every call. Plain loops take half the time of `map` and `all` here."""
        # The lengths come first, so that no list is read past its end.
        for holder, length in self._lengths:
            if len(holder) != length:
                return False
        for read, value in self._readers:
            now = read()
            if now is not value and not _equal(value, now):
                return False
        try:
            for holder, key, value in self._slots:
                if holder[key] is not value:
                    return self._adopt_equal_values()
        except KeyError:
            return False
        return True

    def _adopt_equal_values(self) -> bool:
        """A slot holds another object. If all are equal to the old ones, the trace still stands."""
        for index, (holder, key, value) in enumerate(self._slots):
            now = holder[key]
            if now is not value:
                if not _equal(value, now):
                    return False
                self._slots[index] = holder, key, now
        return True

    def numbers(self) -> dict[str, float]:
        """The guarded numbers and flags, by label. Lengths and NaNs are left out."""
        return {
            guard.label: float(guard.value)
            for guard in self._guards.values()
            if isinstance(guard.value, (int, float, np.floating, np.integer))
            if guard.kind != "length" and guard.value == guard.value
        }

    def changed(self) -> list[str]:
        return [g.label for g in self._guards.values() if not _equal(g.value, g.read())]

    def forget_own_writes(self, before: TraceGuards) -> list[str]:
        """Stop watching what the function itself rewrote since `before`; name the numbers."""
        numbers, resized = [], set()
        for key, guard in list(self._guards.items()):
            old = before._guards.get(key, guard).value
            is_rewritten = type(old) is type(guard.value) and not _equal(old, guard.value)
            if is_rewritten or _is_symbolic(guard.value):
                del self._guards[key]
                if guard.kind == "length":
                    resized.add(id(guard.holder))
                elif type(old) in (int, float):
                    numbers.append(guard.label)
        for key, guard in self._guards.items():
            if guard.kind == "item" and id(guard.holder) in resized:
                self._guards[key] = guard._replace(kind="other")
        self._index()
        return numbers
