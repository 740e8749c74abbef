"""The one way to change TensorFlow, Keras or the import system.

A module declares each of its patches at its top level, as a `Patch`, and makes the change through
that object. docs/internals/hooks.md is generated from the declarations.
"""

from __future__ import annotations

import contextlib
import functools
import threading
from typing import Any, Callable, Iterator, TypeVar

from tfbridge._tf.scope import active

_Item = TypeVar("_Item")
Undo = Callable[[], object]

# Held while a method is intercepted or a shared graph is built on: neither suits two threads.
BUILD_LOCK = threading.RLock()

# The usual values of `Patch.lasts`.
STEP = "While a step or function is traced, or runs eagerly"
TRACE = "While a step or function is traced"
OBJECT = "As long as that object"
PROCESS = "Until the process ends"

REGISTER: list[Patch] = []
# The lasting changes in force, oldest first.
_changes: list[tuple[Patch, Undo]] = []
_ABSENT = object()


def _replace(owner: object, name: str, value: object) -> Undo:
    # An inherited attribute is uncovered again, not copied. A newer `tf.Graph` has no `__dict__`.
    has_dict = hasattr(owner, "__dict__")
    own = vars(owner).get(name, _ABSENT) if has_dict else getattr(owner, name, _ABSENT)
    setattr(owner, name, value)
    if own is _ABSENT:
        return functools.partial(delattr, owner, name)
    return functools.partial(setattr, owner, name, own)


class Patch:
    """What is changed, for how long and why. Each is a cell of the table in the manual."""

    def __init__(self, target: str, lasts: str, why: str) -> None:
        self.target, self.lasts, self.why = target, lasts, why
        REGISTER.append(self)

    @property
    def is_applied(self) -> bool:
        """Whether it has a lasting change in force."""
        return any(patch is self for patch, _ in _changes)

    def set(self, owner: object, name: str, value: object) -> None:
        """Set an attribute of a class or module until the patch is undone."""
        self.on_undo(_replace(owner, name, value))

    def insert(self, items: list[_Item], index: int, item: _Item) -> None:
        """Put an item in a list, such as `sys.meta_path`, until the patch is undone."""
        items.insert(index, item)
        self.on_undo(lambda: item in items and items.remove(item))  # type: ignore[func-returns-value]

    def on_undo(self, undo: Undo) -> None:
        """Record how to reverse a lasting change of any other kind."""
        _changes.append((self, undo))

    def mark(self, instance: object, name: str, value: object) -> None:
        """Keep a value on one object. It goes with the object, which is not kept alive for undo."""
        if isinstance(getattr(instance, "__dict__", None), dict):
            vars(instance)[name] = value  # Keras's `__setattr__` would track the value.
        else:
            setattr(instance, name, value)

    def undo(self) -> None:
        """Reverse this patch's lasting changes, newest first."""
        for change in [change for change in reversed(_changes) if change[0] is self]:
            _changes.remove(change)
            change[1]()

    @contextlib.contextmanager
    def until_exit(self, undo: Undo) -> Iterator[None]:
        """Reverse, at the end of the block, a change of any kind that was just made."""
        try:
            yield
        finally:
            undo()

    @contextlib.contextmanager
    def scoped(self, owner: object, name: str, value: object) -> Iterator[None]:
        """Set an attribute inside the block."""
        with self.until_exit(_replace(owner, name, value)):
            yield

    @contextlib.contextmanager
    def intercept(self, owner: type, name: str, wrap: Callable[..., Any]) -> Iterator[None]:
        """Send calls of a method to `wrap(original, ...)`, inside this thread's step only.

        `original` is None if the class has no such method.
        """
        thread = threading.get_ident()
        with BUILD_LOCK:
            original: Any = getattr(owner, name, None)

            def method(*args: Any, **kwargs: Any) -> Any:
                if getattr(active.scope, "thread", None) == thread:
                    return wrap(original, *args, **kwargs)
                return original(*args, **kwargs)

            if original is not None:  # For `inspect.signature`.
                vars(method)["__wrapped__"] = original
            with self.scoped(owner, name, method):
                yield


def undo_all() -> None:
    """Reverse every lasting change, newest first."""
    while _changes:
        _changes.pop()[1]()
