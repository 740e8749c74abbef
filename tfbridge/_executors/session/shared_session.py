"""One session for each graph, shared by Keras and by every loop on that graph."""

from __future__ import annotations

import functools
import threading
from typing import Any, Callable, Sequence

from tfbridge._base.types import Element, Graph, Proto, Session
from tfbridge._executors.graph_as_functions.graph_functions import GraphFunctions
from tfbridge._executors.inline_policy import default_config
from tfbridge._graph.graph_variables import (
    read_values,
    variables_of,
    which_have_values,
    write_values,
)
from tfbridge._tf.environment import tf
from tfbridge._tf.keras.generations import keras_2_modules
from tfbridge._tf.patches import Patch
from tfbridge.errors import ConfigurationError

_lock = threading.RLock()
# A key that is no string keeps the collection out of exported graphs.
_KEY = ("tfbridge", "session")


_KERAS_SESSION = Patch(
    "Keras's `_get_session`, and the session that it remembers",
    "From the first session on",
    "Keras remembers one session for each thread, not for each graph",
)


def _is_open(session: Session, graph: Graph) -> bool:
    # A loop has no `_closed`, and so does not count: its lease speaks for it.
    return not getattr(session, "_closed", True) and session.graph is graph


def _keras_backends() -> list[Any]:
    return [module for module in keras_2_modules("backend") if hasattr(module, "_get_session")]


class _Home:
    """Where a graph's variables have their values. It lives and dies with the graph."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.leases: list[Lease] = []
        # After the last loop: the session that it left open, or the values of one that it closed.
        self.resting: Any = None
        self.parked: Sequence[tuple[Any, Any]] = ()
        self.config: Any = None

    def current(self) -> Session:
        """The open session that holds the values, if there is one."""
        in_keras = [getattr(backend._SESSION, "session", None) for backend in _keras_backends()]
        candidates = [
            *(lease.session for lease in reversed(self.leases)),
            tf.compat.v1.get_default_session(),
            *in_keras,
            self.resting,
        ]
        return next((s for s in candidates if _is_open(s, self.graph)), None)

    def move_values_to(self, session: Session) -> None:
        """Fill the variables that are empty in `session` from wherever they have a value."""
        source = self.current()
        if source is not None and source is not session:
            self._fill(session, read_values(source, variables_of(self.graph)))
        self._fill(session, self.parked)
        self.parked = ()

    def _fill(self, session: Session, values: Sequence[tuple[Any, Any]]) -> None:
        if values:
            filled = which_have_values(session, [variable for variable, _ in values])
            write_values(session, [pair for pair, has in zip(values, filled) if not has])

    def session_for_keras(self) -> Session:
        session = self.current()
        if session is None and self.parked:
            session = self.resting = tf.compat.v1.Session(graph=self.graph, config=self.config)
        if self.parked:
            self.move_values_to(session)
        return session


def _home_of(graph: Graph) -> _Home:
    homes = graph.get_collection_ref(_KEY)
    if not homes:
        homes.append(_Home(graph))
    return homes[0]


def route_keras() -> None:
    """Have Keras ask for a graph's session here first.

    On its own it remembers one session for each thread, and answers a second graph or a second
    thread with an empty one.
    """
    for backend in _keras_backends():
        if not hasattr(backend._get_session, "routes_to_loops"):
            routed = functools.partial(_get_session, backend, backend._get_session)
            vars(routed)["routes_to_loops"] = True
            _KERAS_SESSION.set(backend, "_get_session", routed)


def _get_session(
    backend: Any, original: Callable[..., Session], op_input_list: Sequence[Element] = ()
) -> Session:
    graph = backend._current_graph(op_input_list)
    homes = graph.get_collection(_KEY)
    default = tf.compat.v1.get_default_session()
    if homes and (not hasattr(default, "_closed") or default.graph is not graph):
        with _lock:
            session = homes[0].session_for_keras()
        if session is not None:
            return session
    return original(op_input_list)


class Lease:
    """One loop's use of a session."""

    session: Any
    _opened: bool

    def __init__(
        self, graph: Graph, session: Session, config: Proto, as_functions: bool = False
    ) -> None:
        if session is not None and session._closed:
            raise ConfigurationError("session= is closed. Give an open session, or leave it out.")
        with _lock:
            self._home = home = _home_of(graph)
            route_keras()
            if any(isinstance(x.session, GraphFunctions) != as_functions for x in home.leases):
                raise ConfigurationError(
                    "Another open loop runs this graph in another mode, and the two would each "
                    "have their own values. Close it first, or give both the same mode."
                )
            if session is None and home.leases and config in (None, home.config):
                session = home.current()
            elif session is None and config is None:
                session = None if as_functions else home.current()
            elif session is None and home.leases:
                raise ConfigurationError(
                    "config= cannot apply: another open loop has a session on this graph. Close "
                    "it first, or give the config to that loop."
                )
            self._opened = session is None or any(
                lease.session is session and lease._opened for lease in home.leases
            )
            if session is None and as_functions:
                session = GraphFunctions(graph)
            elif session is None:
                config = default_config() if config is None else config
                session, home.config = tf.compat.v1.Session(graph=graph, config=config), config
            self.session = session
            home.move_values_to(session)
            home.leases.append(self)
            # A session that Keras still remembers would answer with old values after this loop.
            for backend in _keras_backends():
                if _is_open(getattr(backend._SESSION, "session", None), graph):
                    _KERAS_SESSION.mark(backend._SESSION, "session", session)

    def release(self) -> None:
        """Close the session if a loop opened it and none still uses it. The values are kept."""
        with _lock:
            home, session = self._home, self.session
            home.leases.remove(self)
            if any(lease.session is session for lease in home.leases):
                return
            home.resting = None if self._opened else session
            if self._opened and not session._closed:
                home.parked = read_values(session, variables_of(home.graph))
                session.close()
                for backend in _keras_backends():
                    if getattr(backend._SESSION, "session", None) is session:
                        _KERAS_SESSION.mark(backend._SESSION, "session", None)
