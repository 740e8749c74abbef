"""Reading and setting variables where eager execution is on."""

from __future__ import annotations

import contextlib
from typing import Any, ContextManager, Iterator

from tfbridge._base import nest
from tfbridge._base.types import Array, Data, Element, FeedDict, Fetches, Graph, Variable
from tfbridge._tf import private
from tfbridge._tf.environment import tf
from tfbridge._tf.variables import copies_of, is_variable
from tfbridge._tracing import outputs
from tfbridge.errors import BatchError, UnsupportedError


def eagerly() -> ContextManager[Any]:
    """Eager execution, even if the caller has since entered a `tf.Graph`."""
    if tf.executing_eagerly():
        return contextlib.nullcontext()
    return private.eager_mode()


def leaves(fetches: Fetches) -> Iterator[Element]:
    """Unlike `tf.nest.flatten`, and like a session, this needs no keys that can be sorted."""
    for leaf in nest.leaves(fetches):
        yield from tf.nest.flatten(leaf)  # It opens the classes of `attrs` too.


def graph_of(fetches: Fetches, of_names: Graph = None) -> Graph:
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


def read(mode: str, fetches: Fetches, feed_dict: FeedDict) -> Data:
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


def assign(variable: Variable, value: Array) -> None:
    if graph_of(variable) is not None:
        raise UnsupportedError(
            "This variable belongs to a graph. Use mode='auto' or mode='session'."
        )
    with eagerly():
        for copy in copies_of(variable):
            copy.assign(value, read_value=False)
