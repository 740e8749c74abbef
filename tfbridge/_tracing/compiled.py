"""A function that is traced once for each kind of arguments, and again when it would be stale."""

from __future__ import annotations

import collections
import contextlib
import functools
from typing import Any, Callable, ContextManager, Hashable, Iterable, NamedTuple, NoReturn, Sequence

import numpy as np

from tfbridge._base import nest
from tfbridge._base.types import Array, Data, Session
from tfbridge._data.batches import Origins
from tfbridge._tf.extensions import observing_ops
from tfbridge._tracing.arguments import (
    Arguments,
    Parameters,
    Shape,
    is_array_or_tensor,
    quick_signature,
)
from tfbridge._tracing.cache import CachedTrace, Conversion, Route, TraceCache
from tfbridge._tracing.diagnostics import explained
from tfbridge._tracing.executor import Body, Executor, ExecutorScope, active_scope
from tfbridge._tracing.guards.survey import Survey
from tfbridge._tracing.inlining import inlining_functions
from tfbridge._tracing.methods import Methods, callable_with
from tfbridge._tracing.trace_checks import KeptInputs
from tfbridge.errors import BatchError, ConfigurationError, RetraceWarning

RETRACES_BEFORE_WARNING = 4
SHAPES_BEFORE_WARNING = 8

# Checks a call's arguments and gives them as the function takes them. It notes in `Origins` which
# array each one came from.
Reader = Callable[[Sequence[Data], Origins], Sequence[Data]]


class Steps(NamedTuple):
    """Several calls that are to be made in one."""

    # Each call's arrays. They all have one signature.
    arrays: Sequence[Sequence[Array]]
    # It gains an item for each call that is made: its result, or None if a later one fails.
    results: list[Any]


class Compiled:
    """What `loop.function` returns."""

    def __init__(
        self,
        executor: Executor,
        function: Callable[..., Any],
        static: Iterable[str] = (),
        *,
        name: str | None = None,
        first: Sequence[object] = (),
        read: Reader | None = None,
        around: Callable[[ExecutorScope], ContextManager[None]] | None = None,
        finish: Callable[[ExecutorScope, Any], Any] | None = None,
        also_reads: Sequence[tuple[str, object]] = (),
        takes_batches: bool = False,
        trains: bool = False,
    ) -> None:
        """`function` is given `first`, and then the arguments that `read` makes of a call's.

        It runs inside `around(scope)`, and `finish(scope, result)` runs after it as a part of it.
        """
        if not callable(function):
            raise ConfigurationError(f"{function!r} is not callable. Give a function.")
        self.__name__: str = name or getattr(function, "__name__", type(function).__name__)
        self.__doc__ = getattr(function, "__doc__", None)
        self.survey_roots = [(self.__name__, function), *also_reads]
        self._executor, self._function, self._methods = executor, function, Methods(function)
        self._parameters = Parameters(function, static, self.__name__)
        self._first, self._read, self._around, self._finish = first, read, around, finish
        self._takes_batches, self._trains = takes_batches, trains
        self._cache = TraceCache()
        self._causes: collections.Counter[str] = collections.Counter()
        self._shapes: set[Hashable] = set()
        executor.caches.add(self._cache)

    @property
    def trains(self) -> bool:
        return self._trains

    @property
    def session(self) -> Session:
        return self._executor.session

    def labels(self, count: int) -> list[str]:
        """The names of the parameters that so many positional arguments of a call are for."""
        return [self._parameters.label(len(self._first) + place) for place in range(count)]

    def __get__(self, instance: object, owner: type | None = None) -> Compiled:
        options = {"static": self._parameters.static, "around": self._around}
        make = functools.partial(Compiled, self._executor, **options)  # type: ignore[arg-type]
        return self._methods.bind(instance, make) or self

    def __call__(self, *args: Data, **kwargs: Data) -> Any:
        scope = active_scope()
        if scope is not None:  # Called by another compiled function, it becomes a part of it.
            return self._run(scope, args, kwargs)
        with self._executor.lock:
            return self.call(args, kwargs)

    def call(
        self, args: Sequence[Data], kwargs: dict[str, Data], steps: Steps | None = None
    ) -> Any:
        """The road of every call. The caller is outside any step, and holds the executor's lock.

        With `steps`, it makes several calls in one, or gives False and makes none.
        """
        parts: Any = []
        others: list[object] = []
        signature = quick_signature((*args, kwargs) if kwargs else args, parts, others)
        if kwargs or steps:
            signature = signature, len(args), steps and len(steps.arrays)
        route = self._cache.routes.get(signature)
        if route is None or not route.are_valid():
            calls = len(steps.arrays) if steps else 1
            route, is_general = self._new_route(signature, args, kwargs, calls, parts, others)
            if steps and not is_general:
                return False
        (_, _, prepared, checks, _), _, convert, _ = route
        if steps:
            if prepared.repeat is None or not parts:
                return False
            parts = [np.array(list(map(np.asarray, column))) for column in zip(*steps.arrays)]
        if convert is not None:
            parts = convert(parts)
        for position, check in checks:
            check(np.asarray(parts[position]))
        try:
            if steps is None:
                return prepared.run(parts)
            prepared.repeat(parts, steps.results)  # type: ignore[misc]
            return True
        except Exception as error:
            self._explain(error, self._arguments(self._as_read(args, {}), kwargs))

    def _new_route(
        self,
        signature: Hashable,
        args: Sequence[Data],
        kwargs: dict[str, Data],
        calls: int,
        parts: Sequence[Array],
        others: Sequence[object],
        is_read: bool = False,
    ) -> tuple[Route, bool]:
        """The route, and whether it serves every call with this signature or only this one."""
        self._executor.check_open()
        if self._read is not None and not is_read:
            route, is_general = self._route_through_reader(args, calls, is_plain=not others)
        else:
            arguments = self._arguments(args, kwargs)
            is_general = arguments.matches_signature(parts, others)
            convert = None if is_general else _giving(arguments.parts())
            trace = self._trace_for(arguments, calls)
            # A variable that is assigned an array shares its memory.
            if self._read is None or trace.keeps_inputs:
                convert = _copying(convert)
            route = Route(trace, trace.prepared.survey.guards.are_valid, convert, others)
        if is_general:
            self._cache.routes[signature] = route
        return route, is_general

    def _route_through_reader(
        self, args: Sequence[Data], calls: int, is_plain: bool
    ) -> tuple[Route, bool]:
        raw: list[Array] = []
        if is_plain:  # One array may be given twice in this call, and not in the next.
            args = nest.map_leaves(_own_view, args)
            quick_signature(args, raw, [])
        origins: Origins = {}
        batch = self._as_read(args, origins)
        parts: list[Array] = []
        others: list[object] = []
        signature = "as read", quick_signature(batch, parts, others), calls
        route = self._cache.routes.get(signature)
        if route is None or not route.are_valid():
            route, is_general = self._new_route(signature, batch, {}, calls, parts, others, True)
            if not is_general:
                return route, False
        positions = {id(part): i for i, part in enumerate(raw) if part.dtype != object}
        sources = [origins.get(id(part), (part, None)) for part in parts]
        if not all(id(source) in positions for source, _ in sources):
            given = route.convert(parts) if route.convert else parts
            return route._replace(convert=_giving(given)), False
        steps = [(positions[id(source)], cast) for source, cast in sources]
        if steps == [(position, None) for position in range(len(raw))]:
            return route, True

        def convert(given: Sequence[Array]) -> list[Array]:
            return [given[i] if cast is None else cast(np.asarray(given[i])) for i, cast in steps]

        return route._replace(convert=_copying(convert) if route.convert else convert), True

    def _as_read(self, args: Sequence[Data], origins: Origins) -> Sequence[Data]:
        return args if self._read is None else self._read(args, origins)

    def _arguments(self, args: Sequence[Data], kwargs: dict[str, Data]) -> Arguments:
        return Arguments(self._parameters, (*self._first, *args), kwargs, self._executor.run)

    def _explain(self, error: Exception, arguments: Arguments) -> NoReturn:
        explanation = explained(error, self.__name__, self._function, arguments)
        if explanation is None:
            raise error
        raise explanation from error

    def _run(self, scope: ExecutorScope, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        replicas, function = self._executor.replicas, callable_with(self._function, args, kwargs)
        around = self._around(scope) if self._around else contextlib.nullcontext()
        with inlining_functions(scope), around:
            if replicas and self._takes_batches:
                result = replicas.run(scope, function, args, kwargs, self._trains)
            else:
                result = scope.call(function, *args, **kwargs)
        return self._finish(scope, result) if self._finish else result

    def _trace_for(self, arguments: Arguments, calls: int) -> CachedTrace:
        if self._takes_batches:
            _refuse_empty(arguments)
        if self._executor.compiles_each_shape:
            self._note_shapes((calls, *arguments.shapes))
        trace = self._cache.find(arguments)
        if trace is None:
            causes = self._cache.why_missed(arguments) if self._executor.makes_traces else []
            try:
                trace = self._trace(arguments)
            except Exception as error:
                self._explain(error, arguments)
            self._cache.add(trace)
            self._note_retrace(causes)
        return trace

    def _trace(self, arguments: Arguments) -> CachedTrace:
        roots = [*self.survey_roots, *arguments.objects]
        checks: dict[str, Callable[[Array], None]] = {}

        kept = KeptInputs()

        def run(scope: ExecutorScope, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
            scope.argument_checks = checks
            with observing_ops(kept.starting_from([tensor for tensor, _ in scope.batch])):
                return self._run(scope, args, kwargs)

        def attempt(shapes: Sequence[Shape]) -> CachedTrace:
            body = Body(self.__name__, run, lambda: Survey(roots))
            prepared = self._executor.prepare(body, arguments, shapes)
            by_position = [(arguments.position_of(label), check) for label, check in checks.items()]
            return CachedTrace(arguments.key, shapes, prepared, by_position, kept.found)

        *open_shapes, exact = self._cache.shapes_to_try(arguments)
        if self._executor.replicas and open_shapes:  # A replica's part has no fixed size.
            exact = open_shapes.pop()
        for shapes in open_shapes:
            try:
                return attempt(shapes)
            except Warning:  # One that the user has turned into an error.
                raise
            except Exception:  # If the shapes were not at fault, it fails again below.
                continue
        return attempt(exact)

    def _note_shapes(self, shapes: Hashable) -> None:
        if len(self._shapes) < SHAPES_BEFORE_WARNING:
            self._shapes.add(shapes)
        elif shapes not in self._shapes:
            message = (
                f"With jit=True, {self.__name__} is compiled again for each shape of its "
                f"arguments, and it has had over {SHAPES_BEFORE_WARNING}. Each costs time and "
                "memory. Pad the batches to a few sizes, or leave jit out."
            )
            self._executor.warn_once((id(self), "shapes"), message, RetraceWarning)

    def _note_retrace(self, causes: Sequence[str]) -> None:
        for cause in causes:
            self._causes[cause] += 1
            if self._causes[cause] >= RETRACES_BEFORE_WARNING:
                message = (
                    f"{self.__name__} keeps being traced again, which is slow, because {cause}"
                )
                self._executor.warn_once((id(self), "retrace"), message, RetraceWarning)


def _own_view(value: Data) -> Data:
    """A tensor is read as an array here. Later calls pass it on, unless it needs a cast."""
    if is_array_or_tensor(value) and getattr(value.dtype, "is_numpy_compatible", True):
        return np.asarray(value).view()
    return value


def _giving(parts: Sequence[Array]) -> Conversion:
    return lambda _: parts


def _copying(convert: Conversion | None) -> Conversion:
    def copies(parts: Sequence[Array]) -> list[Array]:
        parts = parts if convert is None else convert(parts)
        return [part.copy() if isinstance(part, np.ndarray) else part for part in parts]

    return copies


def _refuse_empty(arguments: Arguments) -> None:
    for leaf in arguments.leaves:
        if leaf.shape:
            if leaf.shape[0] == 0 and leaf.key[0] != "ragged":
                raise BatchError(
                    f"{leaf.label} is empty, and an empty batch has no loss. Skip this batch."
                )
            return
