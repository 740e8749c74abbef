"""The traces of one function, and the route from each signature of arguments to its trace."""

from __future__ import annotations

import collections
from typing import Callable, Hashable, NamedTuple, Sequence

from tfbridge._base.cache import BoundedDict
from tfbridge._base.types import Array
from tfbridge._tracing.arguments import Arguments, Shape
from tfbridge._tracing.executor import Prepared

MOST_TRACES = 64
_MOST_ROUTES = 2048

# Turns the arrays of a call into those that its trace takes.
Conversion = Callable[[Sequence[Array]], Sequence[Array]]


class CachedTrace(NamedTuple):
    key: Hashable
    shapes: Sequence[Shape]
    prepared: Prepared
    # Checks of the values in an array, each with the array's position among the inputs.
    checks: Sequence[tuple[int, Callable[[Array], None]]]
    # Whether a variable may come to share memory with an input.
    keeps_inputs: bool

    def fits(self, shapes: Sequence[Shape]) -> bool:
        return all(map(_fits, shapes, self.shapes))


class Route(NamedTuple):
    """How to run a call whose signature has been seen before."""

    trace: CachedTrace
    are_valid: Callable[[], bool]  # Checks the trace's guards.
    convert: Conversion | None
    # The objects whose ids are in the signature. They must stay alive, or an id could be reused.
    identified: Sequence[object] = ()


def _fits(shape: Shape, declared: Shape) -> bool:
    return all(size is None or size == given for given, size in zip(shape, declared))


class TraceCache:
    def __init__(self) -> None:
        self.routes: BoundedDict[Hashable, Route] = BoundedDict(_MOST_ROUTES)
        self._newest_first: collections.deque[CachedTrace] = collections.deque(maxlen=MOST_TRACES)

    def clear(self) -> None:
        self.routes.clear()
        self._newest_first.clear()

    def add(self, trace: CachedTrace) -> None:
        self.routes.clear()  # One of them could keep a trace alive that is now dropped.
        self._newest_first.appendleft(trace)

    def _family(self, arguments: Arguments) -> list[CachedTrace]:
        return [trace for trace in self._newest_first if trace.key == arguments.key]

    def find(self, arguments: Arguments) -> CachedTrace | None:
        for trace in self._family(arguments):
            if trace.fits(arguments.shapes) and trace.prepared.survey.guards.are_valid():
                return trace
        return None

    def shapes_to_try(self, arguments: Arguments) -> list[Sequence[Shape]]:
        """Shapes to trace with, the most open first: code that needs a size gets it in the end."""
        shapes = arguments.shapes
        merged = any_batch = [(None, *shape[1:]) if shape else shape for shape in shapes]
        for trace in self._family(arguments):
            merged = [
                tuple(a if a == b else None for a, b in zip(ours, theirs))
                for ours, theirs in zip(merged, trace.shapes)
            ]
        return [list(option) for option in dict.fromkeys(map(tuple, (merged, any_batch, shapes)))]

    def why_missed(self, arguments: Arguments) -> list[str]:
        """What keeps the newest trace from serving these arguments, each with its remedy."""
        if not self._newest_first:
            return []
        family = self._family(arguments)
        if not family:
            last = dict(self._newest_first[0].key)  # type: ignore[call-overload]
            return [
                f"the argument {name!r} changes. Each string, static value, object, dtype and "
                "structure gets its own trace: give data as arrays or numbers."
                for name, key in arguments.key
                if last.get(name) != key and key[:2] != ("value", bool)
            ]
        if family[0].fits(arguments.shapes):
            return [
                f"it reads {label}, which changes. Give that as an argument, or keep it in a "
                "loop.variable."
                for label in family[0].prepared.survey.guards.changed()
            ]
        return [
            f"the shape of the argument {leaf.label!r} changes and the code needs it fixed. Use "
            "tf.shape(x)[0] rather than x.shape[0]."
            for leaf, sizes in zip(arguments.leaves, family[0].shapes)
            if not _fits(leaf.shape, sizes)
        ]
