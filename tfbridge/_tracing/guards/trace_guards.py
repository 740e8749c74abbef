"""The Python values that a trace depends on, and a quick check that none has changed."""

from __future__ import annotations

import itertools
import operator
from typing import Any, Callable, Hashable, NamedTuple

import numpy as np

from tfbridge._tf.environment import tf

MISSING = object()
PLAIN = (bool, int, float, complex, str, bytes, type(None), np.generic, frozenset)

_ALL_MISSING = itertools.repeat(MISSING)


class Guard(NamedTuple):
    """One value, as it was when the function was traced."""

    label: str
    read: Callable[[], object]
    value: object
    # "entry" of a dict, "item" of a list and "length" are read in bulk, from `holder` and `key`.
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
        """Sort the guards so that most are checked without running any Python."""
        kinds = ("length", "entry", "item", "other")
        lengths, entries, items, others = (
            [guard for guard in self._guards.values() if guard.kind == kind] for kind in kinds
        )
        self._sized, self._lengths = [g.holder for g in lengths], [g.value for g in lengths]
        self._dicts, self._keys = [g.holder for g in entries], [g.key for g in entries]
        self._lists, self._positions = [g.holder for g in items], [g.key for g in items]
        self._readers = [guard.read for guard in others]
        self._values = [guard.value for guard in (*entries, *items, *others)]

    def are_valid(self) -> bool:
        # The lengths come first, so that no list is read past its end.
        if self._sized and list(map(len, self._sized)) != self._lengths:
            return False
        now: list[object] = list(map(dict.get, self._dicts, self._keys, _ALL_MISSING))
        if self._lists:
            now.extend(map(operator.getitem, self._lists, self._positions))
        for read in self._readers:
            now.append(read())
        if all(map(operator.is_, now, self._values)):
            return True
        differs = list(map(operator.is_not, now, self._values))
        old, new = (itertools.compress(values, differs) for values in (self._values, now))
        if not all(map(_equal, old, new)):
            return False
        self._values = now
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
