"""Runs each function as a `tf.function`."""

from __future__ import annotations

from typing import Any, Sequence

from tfbridge._environment import tf, xla_option
from tfbridge._executors import eager_values
from tfbridge._executors.arguments import Arguments, Shape
from tfbridge._executors.base import Body, Runner, Stats
from tfbridge._executors.diagnostics import locate_failed_op
from tfbridge._executors.outputs import to_numpy
from tfbridge._executors.session import SessionExecutor
from tfbridge._executors.survey import Survey
from tfbridge._executors.tracing import Trace, TracingExecutor


class FunctionExecutor(TracingExecutor):
    mode = "function"

    def __init__(self, jit: bool, runs_graphs: bool, config: Any) -> None:
        """With `runs_graphs`, fetches that belong to a graph get a session with `config`."""
        super().__init__()
        self._options = {xla_option(): True} if jit else {}
        self._runs_graphs, self._config = runs_graphs, config
        self._sessions: dict[Any, SessionExecutor] = {}
        self._ops = 0

    def prepare(
        self, body: Body, arguments: Arguments, shapes: Sequence[Shape]
    ) -> tuple[Runner, Survey]:
        with eager_values.eagerly():
            trace = Trace(self, body, arguments, shapes, **self._options)
        self._ops += len(trace.concrete.graph.get_operations())

        def run(arguments: Arguments) -> Any:
            with eager_values.eagerly():
                for action in trace.actions:
                    action()
                parts = zip(arguments.parts(), trace.specs)
                tensors = [tf.convert_to_tensor(part, spec.dtype) for part, spec in parts]
                try:
                    return trace.pack([to_numpy(result) for result in trace.concrete(*tensors)])
                except tf.errors.OpError as error:
                    locate_failed_op(error, trace.concrete.graph)
                    raise

        return run, trace.survey

    def _session_for(self, fetches: Any) -> SessionExecutor | None:
        graph = eager_values.graph_of(fetches) if self._runs_graphs else None
        with self.lock:
            if graph is not None and graph not in self._sessions:
                self._sessions[graph] = SessionExecutor(graph, None, self._config)
            return self._sessions.get(graph)

    def run(self, fetches: Any, feed_dict: Any = None, **options: Any) -> Any:
        session = self._session_for(fetches)
        if session is not None:
            return session.run(fetches, feed_dict, **options)
        return eager_values.read(self.mode, fetches, feed_dict)

    def assign(self, variable: Any, value: Any) -> None:
        session = self._session_for(variable)
        (session or eager_values).assign(variable, value)

    def stats(self) -> Stats:
        sessions = [session.stats() for session in self._sessions.values()]
        return Stats(*map(sum, zip((self.traces, self._ops, 0), *sessions)))

    def close(self) -> None:
        for session in self._sessions.values():
            session.close()
        self._sessions = dict(enumerate(self._sessions.values()))  # Lets go of the graphs.
        super().close()
