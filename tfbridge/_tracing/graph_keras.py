"""Makes graph-mode Keras treat losses and updates in a trace as it does on TensorFlow 2.

In graph mode a layer keeps the losses of every call ever made, and builds the updates of frozen
layers, which a traced function would then run.
"""

from __future__ import annotations

import contextlib
import functools
from typing import Any, Callable, Iterator, Sequence

from tfbridge._base.types import Data, Fetches, Graph, Layer, Model, Tensor
from tfbridge._graph.graph_variables import depends_on_a_feed
from tfbridge._tf import patches
from tfbridge._tf.environment import tf
from tfbridge._tf.keras.generations import keras_2_modules, keras_of
from tfbridge._tf.keras.layers import layers_in
from tfbridge._tf.patches import Patch

_GRAPH_LAYERS = Patch(
    "`Layer.__call__` and `add_update`, in a session",
    patches.TRACE,
    "Graph-mode Keras keeps the losses of earlier calls, and builds frozen layers' updates",
)


def _is_traced(loss: Tensor) -> bool:
    return bool(loss.graph.building_function)


def _belongs_to(graph: Graph, value: object) -> bool:
    if isinstance(value, list):
        return any(_belongs_to(graph, item) for item in value)
    home = getattr(value, "graph", None) if isinstance(value, (tf.Tensor, tf.Operation)) else None
    while home is not None and home is not graph:
        home = getattr(home, "outer_graph", None)
    return home is graph


def _is_graph_keras(value: object) -> bool:
    keras = keras_of(value)
    return keras.is_keras and keras.works_in_sessions and hasattr(value, "__dict__")


def _with_their_metrics(objects: Sequence[Any]) -> list[Any]:
    old = [v for v in objects if _is_graph_keras(v)]
    return [*old, *(metric for value in old for metric in vars(value).get("_metrics") or ())]


@contextlib.contextmanager
def leaving_no_tensors_on(objects: Sequence[Any]) -> Iterator[None]:
    """Take the current trace's tensors off Keras's objects afterwards.

    Keras notes a model's first inputs and a metric's latest result on the object, and its own
    `fit` and `evaluate` would try to run those.
    """
    graph = tf.compat.v1.get_default_graph()
    before = {id(value): dict(vars(value)) for value in _with_their_metrics(objects)}
    try:
        yield
    finally:
        for value in _with_their_metrics(objects):
            state, old = vars(value), before.get(id(value), {})
            for name in [name for name, item in state.items() if _belongs_to(graph, item)]:
                if name in old and old[name] is not state[name]:
                    state[name] = old[name]
                elif isinstance(state[name], list):
                    state[name] = [item for item in state[name] if not _belongs_to(graph, item)]
                else:
                    del state[name]


@contextlib.contextmanager
def keras_as_in_tf2() -> Iterator[None]:
    original_losses: dict[int, tuple[Any, list[Any]]] = {}

    def call(
        context: Callable[[], Any],
        original: Callable[..., Any],
        root: Model,
        *args: Any,
        **kwargs: Any,
    ) -> Data:
        if context().in_call:
            return original(root, *args, **kwargs)
        layers = layers_in(root)
        for layer in layers:
            original_losses.setdefault(id(layer), (layer, list(layer._losses)))
            del layer._losses[:]
        try:
            return original(root, *args, **kwargs)
        finally:
            for layer in layers_in(root):
                _, lasting = original_losses.setdefault(id(layer), (layer, []))
                lasting.extend(loss for loss in layer._losses if not _is_traced(loss))
                if not layer._losses:  # What `build` added holds for every call.
                    layer._losses.extend(loss for loss in lasting if not depends_on_a_feed(loss))

    def add_update(
        context: Callable[[], Any],
        original: Callable[..., Any],
        layer: Layer,
        updates: Fetches,
        inputs: object = None,
    ) -> None:
        if not context().frozen:
            for update in filter(callable, tf.nest.flatten(updates)):
                update()

    with contextlib.ExitStack() as stack:
        for utilities in keras_2_modules("engine.base_layer_utils"):
            package = utilities.__name__.rpartition(".")[0]
            for module in (
                *keras_2_modules("engine.base_layer_v1"),
                *keras_2_modules("engine.base_layer"),
            ):
                if module.__name__.rpartition(".")[0] == package:
                    for name, wrap in (("__call__", call), ("add_update", add_update)):
                        hook = functools.partial(wrap, utilities.call_context)
                        stack.enter_context(_GRAPH_LAYERS.intercept(module.Layer, name, hook))
                    break
        try:
            yield
        finally:
            for layer, losses in original_losses.values():
                del layer._losses[:]
                layer._losses.extend(losses)
