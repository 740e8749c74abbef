"""The interface that the three executors share."""

from __future__ import annotations

import abc
import contextlib
import threading
import weakref
from typing import (
    TYPE_CHECKING,
    Any,
    Callable,
    ContextManager,
    Hashable,
    Iterator,
    NamedTuple,
    Sequence,
)

from tfbridge._base.types import Array, Mode, Tensor
from tfbridge._base.user_code import warn
from tfbridge._tf.environment import tf
from tfbridge._tf.scope import Scope, active
from tfbridge.errors import ClosedLoopError, UnsupportedError

if TYPE_CHECKING:
    from tfbridge._tracing.arguments import Arguments, Shape
    from tfbridge._tracing.cache import TraceCache
    from tfbridge._tracing.guards.survey import Survey

# From the data of a call, as `Arguments.parts` gives it, to its result.
Runner = Callable[[Sequence[Any]], Any]


def active_scope() -> ExecutorScope | None:
    """The scope of the function whose Python code this thread is running, if any."""
    return active.scope


def current_scope() -> ExecutorScope:
    """The same, for code that runs only inside a step or function."""
    scope = active_scope()
    assert scope is not None
    return scope


class Stats(NamedTuple):
    """What a loop has built so far. After warm-up, none of the three grows.

    Attributes:
        traces: How often a step or function has been traced.
        graph_ops: The ops in the loop's graph, or in its traces.
        initializations: The variables and tables that the loop has initialized.

    Example:
        >>> LoopSession().stats.traces
        0
    """

    traces: int
    graph_ops: int
    initializations: int


class Body(NamedTuple):
    """Code to run or trace."""

    name: str
    run: Callable[[Any, Sequence[Any], dict[str, Any]], Any]  # (scope, args, kwargs)
    survey: Callable[[], Survey]


class Prepared(NamedTuple):
    """A body that is ready to run."""

    run: Runner
    survey: Survey
    # Given the data of several calls, stacked, it makes them in one. The list gains a result, or
    # None if that is lost, for each that is made.
    repeat: Callable[[Sequence[Any], list[Any]], None] | None = None


class ExecutorScope(Scope):
    def __init__(self, executor: Executor, survey: Survey) -> None:
        self.executor = executor
        self.survey = survey
        # The ids of derivatives, whose own derivative may rightly be zero.
        self.derivatives: dict[int, Any] = {}
        self.minimized: list[Any] = []
        # The variables of each update so far, and by its id the latest loss that each one has a
        # gradient of.
        self.updates: list[Sequence[Any]] = []
        self.differentiated: dict[int, Any] = {}
        # Each argument that has rows, with how many it has in this call.
        self.batch: list[tuple[Any, int]] = []
        # The checks of an argument's values that must pass before each call, by its label.
        self.argument_checks: dict[str, Callable[[Array], None]] = {}
        self.thread = threading.get_ident()
        # What each thread that runs the user's code must enter.
        self.watching: Callable[[], ContextManager[Any]] = contextlib.nullcontext

    @property
    def replica(self) -> Any:
        return active.replica

    def reached(self) -> list[Any]:
        return self.survey.reached()

    @contextlib.contextmanager
    def lent_to(self, replica: Any) -> Iterator[None]:
        """A strategy runs each replica in a thread of its own, while this scope's thread waits."""
        is_other = threading.get_ident() != self.thread
        before = active.scope, active.replica
        active.scope, active.replica = self, replica
        try:
            with self.watching() if is_other else contextlib.nullcontext():
                yield
        finally:
            active.scope, active.replica = before

    def check_argument(self, label: str, value: Tensor, check: Callable[[Array], None]) -> None:
        """Have `check` see the values of an argument before this call's update, and every later."""
        if tf.executing_eagerly():
            check((value.flat_values if isinstance(value, tf.RaggedTensor) else value).numpy())
        else:
            self.argument_checks[label] = check

    def note_batch(self, tensors: Sequence[Any], values: Sequence[Any]) -> None:
        self.batch = [(t, int(v.shape[0])) for t, v in zip(tensors, values) if len(v.shape)]

    def __enter__(self) -> Any:
        self._outer, active.scope = active_scope(), self
        return self

    def __exit__(self, *exception: object) -> None:
        active.scope = self._outer

    def warn_once(self, key: Hashable, message: str, category: type[Warning]) -> None:
        self.executor.warn_once(key, message, category)


class Executor(abc.ABC):
    mode: Mode
    session: Any = None
    compiles_each_shape = False
    makes_traces = True
    replicas: Any = None

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.closed = False
        self.traces = 0
        # What each compiled function has built, kept here so that closing frees it.
        self.caches: weakref.WeakSet[TraceCache] = weakref.WeakSet()
        self._warned: set[Hashable] = set()

    @abc.abstractmethod
    def prepare(self, body: Body, arguments: Arguments, shapes: Sequence[Shape]) -> Prepared:
        """Make `body` ready to run on arguments like these, of these shapes."""

    @abc.abstractmethod
    def run(self, fetches: Any, feed_dict: Any = None, **options: Any) -> Any:
        """The values of variables and tensors, in the structure of `fetches`."""

    @abc.abstractmethod
    def assign(self, variable: Any, value: Any) -> None:
        """Set a TensorFlow variable to an array of its dtype."""

    def assign_all(self, values: Sequence[tuple[Any, Any]]) -> None:
        """`assign` for each variable and array. A session does it in one run."""
        for variable, value in values:
            self.assign(variable, value)

    @abc.abstractmethod
    def stats(self) -> Stats:
        """What has been built so far."""

    def building(self) -> ContextManager[Any]:
        """The context in which to make variables and ops for this executor."""
        return contextlib.nullcontext()

    def as_default(self, loop: Any) -> ContextManager[Any]:
        """The context that `with loop:` enters."""
        return contextlib.nullcontext()

    @property
    def graph(self) -> Any:
        return tf.compat.v1.get_default_graph()

    def graph_runner(self, initialized: bool = False) -> Any:
        """The session, or what does its job, that runs `graph`."""
        raise self._runs_no_graph()

    def export(self, path: Any, inputs: Any, outputs: Any) -> None:
        """Write what computes `outputs` from `inputs` as a SavedModel."""
        raise self._runs_no_graph()

    def _runs_no_graph(self) -> UnsupportedError:
        return UnsupportedError(f"mode={self.mode!r} runs no graph. Use mode='auto'.")

    def adopt_variable(self, variable: Any) -> None:  # noqa: B027
        """Get ready to assign a variable that the loop has just made."""

    def check_open(self) -> None:
        if self.closed:
            raise ClosedLoopError(
                "This loop is closed. Make this call inside its `with` block or before close(), "
                "or make a new LoopSession."
            )

    def close(self) -> None:
        self.closed = True
        for cache in list(self.caches):
            cache.clear()

    def warn_once(self, key: Hashable, message: str, category: type[Warning]) -> None:
        if key not in self._warned:
            warn(message, category)
            self._warned.add(key)  # Only now: a warning that is raised must be raised again.
