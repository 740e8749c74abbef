"""Reading and setting variables where eager execution is on."""

from __future__ import annotations

import contextlib
import importlib
from typing import Any, ContextManager, Iterator, Mapping

from tfbridge._tf.environment import tf
from tfbridge._tf.variables import copies_of, is_variable
from tfbridge._tracing import outputs
from tfbridge.errors import BatchError, UnsupportedError


def eagerly() -> ContextManager[Any]:
    """Eager execution, even if the caller has since entered a `tf.Graph`."""
    if tf.executing_eagerly():
        return contextlib.nullcontext()
    return importlib.import_module("tensorflow.python.eager.context").eager_mode()


def leaves(fetches: Any) -> Iterator[Any]:
    """Unlike `tf.nest.flatten`, and like a session, this needs no keys that can be sorted."""
    if isinstance(fetches, (list, tuple, Mapping)):
        for item in fetches.values() if isinstance(fetches, Mapping) else fetches:
            yield from leaves(item)
    else:
        yield from tf.nest.flatten(fetches)


def graph_of(fetches: Any, of_names: Any = None) -> Any:
    """The graph that these fetches belong to; None if they are eager."""
    by_name = None
    for fetch in leaves(fetches):
        if isinstance(fetch, (str, bytes)):
            by_name = of_names or tf.compat.v1.get_default_graph()
        if is_variable(fetch):
            fetch = copies_of(fetch)[0]
            fetch = fetch.initializer or fetch.handle
        elif isinstance(fetch, tf.RaggedTensor):
            fetch = fetch.flat_values
        graph = getattr(fetch, "graph", None)
        if isinstance(graph, tf.Graph):
            return graph
    return by_name


def read(mode: str, fetches: Any, feed_dict: Any) -> Any:
    if graph_of(fetches) is not None:
        raise UnsupportedError(
            f"These tensors belong to a graph, which mode={mode!r} does not run. Use mode='auto' "
            "or mode='session'."
        )
    if feed_dict:
        raise BatchError(
            "feed_dict needs placeholders, and these fetches are eager values. Compute from "
            "inputs with loop.function instead."
        )
    with eagerly():
        tensors, pack = outputs.flatten(fetches)
        return pack([outputs.to_numpy(tensor) for tensor in tensors])


def assign(variable: Any, value: Any) -> None:
    if graph_of(variable) is not None:
        raise UnsupportedError(
            "This variable belongs to a graph. Use mode='auto' or mode='session'."
        )
    with eagerly():
        for copy in copies_of(variable):
            copy.assign(value, read_value=False)
