"""Runs each function as a `tf.function`."""

from __future__ import annotations

from typing import Any, ContextManager, Sequence

from tfbridge._base.types import (
    Array,
    ConcreteFunction,
    Data,
    FeedDict,
    Fetches,
    Graph,
    PathLike,
    Proto,
    Session,
    TensorSpec,
    Variable,
)
from tfbridge._executors import eager_values
from tfbridge._executors.distribute import first_copies
from tfbridge._executors.eager_call import Call, make_call
from tfbridge._executors.session.executor import GraphFunctionExecutor, SessionExecutor
from tfbridge._executors.traced import TracedFunction, TracingExecutor
from tfbridge._tf import capabilities
from tfbridge._tf.environment import tf
from tfbridge._tracing.executor import Stats
from tfbridge.errors import ConfigurationError, UnsupportedError

_SEQUENCES = (list, tuple)


def graph_function_executor(graph: Graph, jit: bool) -> SessionExecutor:
    if not capabilities.runs_graphs_as_functions():
        raise UnsupportedError(
            "mode='function' cannot work here. It runs a graph on TensorFlow 2 only, so use "
            "mode='auto' or mode='session'. For steps, call "
            "tf.compat.v1.enable_eager_execution() at start-up, and work outside any tf.Graph."
        )
    if jit:
        raise UnsupportedError("jit=True cannot compile a placeholder graph. Leave jit out.")
    return GraphFunctionExecutor(graph)


class FunctionExecutor(TracingExecutor):
    mode = "function"

    def __init__(self, jit: bool, opens_sessions: bool, config: Proto) -> None:
        """With `opens_sessions`, fetches that belong to a graph get a session with `config`."""
        super().__init__()
        self.options = {str(capabilities.xla_option()): True} if jit else {}
        self.compiles_each_shape = jit
        self._opens_sessions, self._config = opens_sessions, config
        self._sessions: dict[Any, SessionExecutor] = {}
        self._last: SessionExecutor | None = None
        self._ops = 0

    def building(self) -> ContextManager[Any]:
        return eager_values.eagerly()

    def link(
        self, concrete: ConcreteFunction, specs: Sequence[TensorSpec], trace: TracedFunction
    ) -> Call:
        self._ops += len(concrete.graph.get_operations())
        return make_call(concrete, specs, trace.is_small)

    @property
    def graph(self) -> Graph:
        """The default graph if one has been entered, else the one that was run last."""
        if self._last is not None and tf.executing_eagerly():
            return self._last.graph
        return super().graph

    def _executor_of(self, graph: Graph) -> SessionExecutor:
        with self.lock:
            self.check_open()
            if graph not in self._sessions:
                if self._opens_sessions:
                    self._sessions[graph] = SessionExecutor(graph, None, self._config)
                else:
                    self._sessions[graph] = graph_function_executor(graph, bool(self.options))
            self._last = self._sessions[graph]
            return self._last

    def _session_for(self, fetches: Fetches) -> SessionExecutor | None:
        graph = eager_values.graph_of(fetches, of_names=self.graph)
        return None if graph is None else self._executor_of(graph)

    def graph_runner(self, initialized: bool = False) -> Session:
        return self._executor_of(self.graph).graph_runner(initialized)

    def export(self, path: PathLike, inputs: Fetches, outputs: Fetches) -> None:
        executor = self._session_for([inputs, outputs])
        if executor is None:
            raise ConfigurationError(
                "export takes tensors of a placeholder graph. For eager objects, use "
                "tf.saved_model.save."
            )
        executor.export(path, inputs, outputs)

    def run(self, fetches: Fetches, feed_dict: FeedDict = None, **options: Any) -> Data:
        # A loop usually runs one graph again and again, so try that before searching the fetches.
        last, first = self._last, fetches[0] if type(fetches) in _SEQUENCES and fetches else fetches
        if last and not (options or self.replicas) and getattr(first, "graph", False) is last.graph:
            return last.run(fetches, feed_dict)
        fetches = first_copies(fetches) if self.replicas else fetches
        session = self._session_for(fetches)
        if session is not None:
            return session.run(fetches, feed_dict, **options)
        return eager_values.read(self.mode, fetches, feed_dict)

    def assign(self, variable: Variable, value: Array) -> None:
        session = self._session_for(variable)
        (session or eager_values).assign(variable, value)

    def assign_all(self, values: Sequence[tuple[Any, Any]]) -> None:
        by_session: dict[SessionExecutor, list[tuple[Any, Any]]] = {}
        for variable, value in values:
            session = self._session_for(variable)
            if session is None:
                eager_values.assign(variable, value)
            else:
                by_session.setdefault(session, []).append((variable, value))
        for session, own in by_session.items():
            session.assign_all(own)

    def stats(self) -> Stats:
        sessions = [session.stats() for session in self._sessions.values()]
        return Stats(*map(sum, zip((self.traces, self._ops, 0), *sessions)))

    def close(self) -> None:
        for session in self._sessions.values():
            session.close()
        self._sessions = dict(enumerate(self._sessions.values()))  # Lets go of the graphs.
        super().close()
