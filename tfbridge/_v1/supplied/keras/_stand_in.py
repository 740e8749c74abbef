"""Classes that change how another class is constructed, and otherwise are that class."""

from __future__ import annotations

from typing import Any, Callable


class StandIn(type):
    """A subclass would not do: `isinstance` would miss the objects that Keras makes itself.

    Keras also rewrites the bases of a model's classes, which must not reach a class that all share.
    """

    _real: type
    _new_base: Callable[[], type]
    _construct: Callable[..., Any]

    def __new__(cls, name: str, bases: tuple[type, ...], members: dict[str, Any]) -> Any:
        if not any(isinstance(base, StandIn) for base in bases):
            return super().__new__(cls, name, bases, members)
        # The user derives from a stand-in, and gets an ordinary class.
        bases = tuple(base._new_base() if isinstance(base, StandIn) else base for base in bases)
        return type(name, bases, members)

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        return cls._construct(*args, **kwargs)

    def __getattr__(cls, name: str) -> Any:
        return getattr(cls._real, name)

    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, cls._real)

    def __subclasscheck__(cls, subclass: type) -> bool:
        return issubclass(real_class(subclass), cls._real)

    def __eq__(cls, other: Any) -> bool:
        return bool(cls._real is real_class(other))

    def __hash__(cls) -> int:
        return hash(cls._real)


def real_class(kind: Any) -> Any:
    return kind._real if isinstance(kind, StandIn) else kind


def stand_in(real: Any, construct: Callable[..., Any], **functions: Any) -> Any:
    """Calls go to `construct`. Subclasses derive from `real`, or from what `_new_base` makes."""
    functions = {"_construct": construct, "_new_base": lambda: real, **functions}
    members = {name: staticmethod(function) for name, function in functions.items()}
    inherited = {"__init__": real.__init__, "__doc__": real.__doc__, "__module__": __name__}
    return StandIn(real.__name__, (), {**members, **inherited, "_real": real})
