"""Chooses the executor for a loop, or says why the mode cannot work."""

from __future__ import annotations

from typing import Any

from tfbridge._base.types import Graph, Mode, ModeChoice, Model, Proto, Session, Strategy
from tfbridge._executors.distribute import Replicas
from tfbridge._executors.eager import EagerExecutor
from tfbridge._executors.function import FunctionExecutor, graph_function_executor
from tfbridge._executors.session.executor import SessionExecutor, refuse_keras_3
from tfbridge._tf import capabilities
from tfbridge._tf.environment import eager_is_on, tf
from tfbridge._tf.keras.layers import members, modules_in
from tfbridge._tf.variables import copies_of, is_variable
from tfbridge._tracing.executor import Executor
from tfbridge.errors import ConfigurationError, UnsupportedError

MODES: tuple[Mode, ...] = ("session", "function", "eager")


def why_unavailable(mode: Mode, eager: bool) -> str | None:
    if mode == "session" and eager:
        return (
            "It needs a graph, and eager execution is on. Pass graph=, or call "
            "tf.compat.v1.disable_eager_execution() before making the model."
        )
    if mode != "session" and not eager:
        return (
            "It needs eager execution and eager variables. Call "
            "tf.compat.v1.enable_eager_execution() at start-up, and work outside any tf.Graph."
        )
    return None


def _graph_of(model: Model) -> tuple[bool, Any]:
    """Whether the model has variables yet, and their graph, which is None for eager ones."""
    for module in modules_in(model):
        for variable in filter(is_variable, members(module)):
            return True, getattr(copies_of(variable)[0].initializer, "graph", None)
    return False, None


def make_executor(
    mode: ModeChoice,
    model: Model,
    jit: bool,
    session: Session,
    graph: Graph,
    config: Proto,
    strategy: Strategy,
) -> Executor:
    if strategy is None:
        return _for_one_device(mode, model, jit, session, graph, config)
    replicas = Replicas(strategy)
    is_graph = graph is not None or session is not None or not eager_is_on()
    if mode == "eager" or jit or (is_graph and replicas.has_many_workers):
        raise UnsupportedError(
            "strategy= works with neither mode='eager' nor jit=True, and several workers need "
            "eager execution on. Leave one of them out."
        )
    if is_graph and session is None:
        config = replicas.session_config(config)
    executor = _for_one_device(mode, model, jit, session, graph, config)
    executor.replicas = replicas
    return executor


def _for_one_device(
    mode: ModeChoice, model: Model, jit: bool, session: Session, graph: Graph, config: Proto
) -> Executor:
    if mode not in ("auto", *MODES):
        raise ConfigurationError(f"Unknown mode {mode!r}. The modes are auto, {', '.join(MODES)}.")
    v1 = tf.compat.v1
    for name, value, kind in (("graph", graph, tf.Graph), ("config", config, v1.ConfigProto)):
        if value is not None and not isinstance(value, kind):
            raise ConfigurationError(f"{name}= must be a {kind.__name__}; got {value!r}.")
    if session is not None:
        if not isinstance(session, (v1.Session, v1.InteractiveSession)):
            raise ConfigurationError(f"session= must be a tf.compat.v1.Session; got {session!r}.")
        if config is not None or graph not in (None, session.graph):
            raise ConfigurationError(
                "A session has its own graph and config. Give session=, or graph= and config=."
            )
        graph = session.graph
    is_built, home = _graph_of(model)
    graph = graph or home or (None if eager_is_on() else v1.get_default_graph())
    if is_built and home is not graph:
        raise ConfigurationError(
            "The model's variables are not in the loop's graph. Make the model inside "
            "`with graph.as_default():`, or make the loop where the model was made."
        )
    chosen: Mode = mode if mode != "auto" else "function" if graph is None else "session"
    if config is not None and mode in ("function", "eager"):
        raise ConfigurationError(f"config= sets up a session, and mode={mode!r} has none.")
    if chosen == "function" and graph is not None and model is None and session is None:
        return graph_function_executor(graph, jit)
    reason = why_unavailable(chosen, eager=graph is None)
    if reason:
        raise UnsupportedError(f"mode={mode!r} cannot work here. {reason}")
    if jit and (chosen != "function" or capabilities.xla_option() is None):
        raise UnsupportedError(
            f"jit=True needs mode='function' on TensorFlow 2, and this loop would run in "
            f"mode={chosen!r} on {tf.version.VERSION}. Leave jit out."
        )
    if chosen == "session":
        refuse_keras_3(modules_in(model))
        return SessionExecutor(graph, session, config)
    if chosen == "eager":
        return EagerExecutor()
    return FunctionExecutor(jit, opens_sessions=mode == "auto", config=config)
