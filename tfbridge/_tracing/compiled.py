"""A function that is traced once for each kind of arguments, and again when it would be stale."""

from __future__ import annotations

import collections
import contextlib
import functools
import weakref
from typing import Any, Callable, ContextManager, Hashable, NamedTuple, NoReturn, Sequence

import numpy as np

from tfbridge._tracing.arguments import Arguments, Parameters, Shape, quick_signature
from tfbridge._tracing.diagnostics import explained
from tfbridge._tracing.executor import Body, Executor, ExecutorScope, Runner, active_scope
from tfbridge._tracing.guards.survey import Survey
from tfbridge._tracing.methods import Methods, callable_with
from tfbridge._tracing.watch import watchers
from tfbridge.errors import BatchError, ConfigurationError, RetraceWarning

MOST_TRACES = 64
RETRACES_BEFORE_WARNING = 4
SHAPES_BEFORE_WARNING = 8
_MOST_SHORTCUTS = 2048


class _Trace(NamedTuple):
    key: Hashable
    shapes: Sequence[Shape]
    run: Runner
    survey: Survey
    repeat: Any


class _Cache:
    def __init__(self) -> None:
        self.by_key: dict[Hashable, list[_Trace]] = {}
        self.oldest_first: collections.deque[_Trace] = collections.deque()
        self.causes: collections.Counter[str] = collections.Counter()
        self.shapes: set[Hashable] = set()
        # The last trace for each `quick_signature`, and the objects whose ids must stay their own for it.
        self.shortcuts: dict[Hashable, _Trace] = {}
        self._identified: dict[Hashable, Sequence[Any]] = {}

    def remember(self, signature: Hashable, others: Sequence[Any], trace: _Trace) -> None:
        if len(self.shortcuts) >= _MOST_SHORTCUTS:
            self._forget_shortcuts()
        self.shortcuts[signature], self._identified[signature] = trace, others

    def _forget_shortcuts(self) -> None:
        self.shortcuts.clear()
        self._identified.clear()

    def add(self, trace: _Trace) -> None:
        self._forget_shortcuts()
        self.by_key.setdefault(trace.key, []).insert(0, trace)
        self.oldest_first.append(trace)
        if len(self.oldest_first) > MOST_TRACES:
            oldest = self.oldest_first.popleft()
            self.by_key[oldest.key].pop()
            if not self.by_key[oldest.key]:
                del self.by_key[oldest.key]


def _fits(shapes: Sequence[Shape], declared: Sequence[Shape]) -> bool:
    for shape, sizes in zip(shapes, declared):
        for given, size in zip(shape, sizes):
            if size is not None and size != given:
                return False
    return True


def _candidates(shapes: Sequence[Shape], earlier: Sequence[_Trace]) -> list[Sequence[Shape]]:
    """Shapes to trace with, the most open first: code that needs a size gets it in the end."""
    any_batch = [(None, *shape[1:]) if shape else shape for shape in shapes]
    merged = any_batch
    for trace in earlier:
        merged = [
            tuple(a if a == b else None for a, b in zip(ours, theirs))
            for ours, theirs in zip(merged, trace.shapes)
        ]
    return [list(option) for option in dict.fromkeys(map(tuple, (merged, any_batch, shapes)))]


class Compiled:
    """What `loop.function` returns."""

    def __init__(
        self,
        executor: Executor,
        function: Callable[..., Any],
        static: Any = (),
        *,
        name: str | None = None,
        around: Callable[[ExecutorScope], ContextManager[None]] | None = None,
        finish: Callable[[Any, Any], Any] | None = None,
        also_reads: Sequence[tuple[str, Any]] = (),
        takes_batches: bool = False,
        trains: bool = False,
        may_keep_inputs: bool = True,
    ) -> None:
        """The function runs inside `around(scope)`, and `finish(scope, result)` after it."""
        if not callable(function):
            raise ConfigurationError(f"{function!r} is not callable. Give a function.")
        self.__name__ = name or getattr(function, "__name__", type(function).__name__)
        self.__doc__ = getattr(function, "__doc__", None)
        self.survey_roots = [(self.__name__, function), *also_reads]
        self._executor, self._function, self._finish = executor, function, finish
        self._parameters = Parameters(function, static, self.__name__)
        self._takes_batches, self._may_keep_inputs = takes_batches, may_keep_inputs
        self._trains, self._around, self._static = trains, around, static
        self._methods = Methods(function)
        weakref.finalize(self, _forget, weakref.ref(executor), id(self))

    def __get__(self, instance: object, owner: type | None = None) -> Compiled:
        make = functools.partial(Compiled, self._executor, static=self._static)
        return self._methods.bind(instance, make) or self

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        scope = active_scope()
        if scope is not None:  # Called by another compiled function, it becomes a part of it.
            return self._run(scope, args, kwargs)
        with self._executor.lock:
            return self.call(args, kwargs)

    def call(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """For a caller that is outside any step, and holds the executor's lock."""
        parts: list[Any] = []
        others: list[Any] = []
        signature = quick_signature((*args, kwargs) if kwargs else args, parts, others), len(args)
        cache = self._executor.caches.get(id(self))
        trace = cache.shortcuts.get(signature) if cache is not None else None
        if trace is None or not trace.survey.guards.are_valid():
            trace, arguments = self._look_up(args, kwargs, self._may_keep_inputs)
            if arguments.matches_signature(parts, others):
                self._executor.caches[id(self)].remember(signature, others, trace)
            parts = arguments.parts()
        elif self._may_keep_inputs:
            parts = [part.copy() for part in parts]
        try:
            return trace.run(parts)
        except Exception as error:
            self.fail(error, args, kwargs)

    def shortcut(self, args: Sequence[Any]) -> Any:
        """The trace that arguments like these last ran on, if it can be run on them as they are."""
        cache = self._executor.caches.get(id(self))
        return cache and cache.shortcuts.get((quick_signature(args, [], []), len(args)))

    def fail(self, error: Exception, args: Sequence[Any], kwargs: dict[str, Any]) -> NoReturn:
        self._explain(error, self._arguments(args, kwargs, False))

    def call_each(self, args: Sequence[Any], data: Sequence[Any], results: list[Any]) -> bool:
        """Make several calls in one, or give False and make none.

        `args` are the first call's, and `data` has each call's parts, from equal signatures. `results`
        gains an item for each call that is made, which is None if a later one fails.
        """
        parts: list[Any] = []
        others: list[Any] = []
        quick_signature(args, parts, others)
        trace, arguments = self._look_up(args, {}, False, len(data))
        if trace.repeat is None or not (parts and arguments.matches_signature(parts, others)):
            return False
        try:
            trace.repeat(list(map(np.array, zip(*data))), results)
        except Exception as error:
            self._explain(error, arguments)
        return True

    def _arguments(self, args: Sequence[Any], kwargs: dict[str, Any], copies: bool) -> Arguments:
        return Arguments(self._parameters, args, kwargs, self._executor.run, copies)

    def _explain(self, error: Exception, arguments: Arguments) -> NoReturn:
        explanation = explained(error, self.__name__, self._function, arguments)
        if explanation is None:
            raise error
        raise explanation from error

    def _look_up(
        self, args: Sequence[Any], kwargs: dict[str, Any], copies: bool, calls: int = 1
    ) -> tuple[_Trace, Arguments]:
        self._executor.check_open()
        arguments = self._arguments(args, kwargs, copies)
        if self._takes_batches:
            _refuse_empty(arguments)
        cache = self._executor.caches.get(id(self))
        if cache is None:
            cache = self._executor.caches[id(self)] = _Cache()
        if self._executor.compiles_each_shape:
            self._note_shapes(cache, (calls, *arguments.shapes))
        try:
            return self._trace_for(cache, arguments), arguments
        except Exception as error:
            self._explain(error, arguments)

    def _note_shapes(self, cache: _Cache, shapes: Hashable) -> None:
        if len(cache.shapes) < SHAPES_BEFORE_WARNING:
            cache.shapes.add(shapes)
        elif shapes not in cache.shapes:
            message = (
                f"With jit=True, {self.__name__} is compiled again for each shape of its "
                f"arguments, and it has had over {SHAPES_BEFORE_WARNING}. Each costs time and "
                "memory. Pad the batches to a few sizes, or leave jit out."
            )
            self._executor.warn_once((id(self), "shapes"), message, RetraceWarning)

    def _run(self, scope: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        for watcher in watchers:
            session = self._executor.session
            scope.before_each_call(functools.partial(watcher.before_call, session, self._trains))
        replicas, function = self._executor.replicas, callable_with(self._function, args, kwargs)
        with self._around(scope) if self._around else contextlib.nullcontext():
            if replicas and self._takes_batches:
                result = replicas.run(scope, function, args, kwargs, self._trains)
            else:
                result = scope.call(function, *args, **kwargs)
        return self._finish(scope, result) if self._finish else result

    def _trace_for(self, cache: _Cache, arguments: Arguments) -> _Trace:
        family = cache.by_key.get(arguments.key, ())
        for trace in family:
            if _fits(arguments.shapes, trace.shapes) and trace.survey.guards.are_valid():
                return trace
        causes = [] if self._executor.mode == "eager" else _causes(cache, arguments, family)
        trace = self._trace(arguments, family)
        cache.add(trace)
        self._note_retrace(cache, causes)
        return trace

    def _trace(self, arguments: Arguments, family: Sequence[_Trace]) -> _Trace:
        roots = [*self.survey_roots, *arguments.objects]
        body = Body(self.__name__, self._run, lambda: Survey(roots))

        def attempt(shapes: Sequence[Shape]) -> _Trace:
            return _Trace(arguments.key, shapes, *self._executor.prepare(body, arguments, shapes))

        *open_shapes, exact = _candidates(arguments.shapes, family)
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

    def _note_retrace(self, cache: _Cache, causes: Sequence[str]) -> None:
        for cause in causes:
            cache.causes[cause] += 1
            if cache.causes[cause] >= RETRACES_BEFORE_WARNING:
                message = (
                    f"{self.__name__} keeps being traced again, which is slow, because {cause}"
                )
                self._executor.warn_once((id(self), "retrace"), message, RetraceWarning)


def _causes(cache: _Cache, arguments: Arguments, family: Sequence[_Trace]) -> list[str]:
    if not cache.oldest_first:
        return []
    if not family:
        last = dict(cache.oldest_first[-1].key)  # type: ignore[call-overload]
        return [
            f"the argument {name!r} changes. Each string, static value, object, dtype and "
            "structure gets its own trace: give data as arrays or numbers."
            for name, key in arguments.key
            if last.get(name) != key and key[:2] != ("value", bool)
        ]
    if _fits(arguments.shapes, family[0].shapes):
        return [
            f"it reads {label}, which changes. Give that as an argument, or keep it in a "
            "loop.variable."
            for label in family[0].survey.guards.changed()
        ]
    return [
        f"the shape of the argument {leaf.label!r} changes and the code needs it fixed. Use "
        "tf.shape(x)[0] rather than x.shape[0]."
        for leaf, sizes in zip(arguments.leaves, family[0].shapes)
        if not _fits([leaf.shape], [sizes])
    ]


def _refuse_empty(arguments: Arguments) -> None:
    for leaf in arguments.leaves:
        if leaf.shape:
            if leaf.shape[0] == 0 and leaf.key[0] != "ragged":
                raise BatchError(
                    f"{leaf.label} is empty, and an empty batch has no loss. Skip this batch."
                )
            return


def _forget(executor: Callable[[], Executor | None], key: int) -> None:
    owner = executor()
    if owner is not None:
        owner.caches.pop(key, None)
