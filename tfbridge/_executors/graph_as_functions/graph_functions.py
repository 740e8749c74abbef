"""Does a session's job with concrete functions: one for each set of fetches and feeds."""

from __future__ import annotations

import threading
from typing import Any, Callable, NoReturn, Sequence

import numpy as np

from tfbridge._base.types import (
    Array,
    ConcreteFunction,
    Data,
    FeedDict,
    Fetches,
    Graph,
    Operation,
    Proto,
    Tensor,
)
from tfbridge._executors.eager_values import eagerly
from tfbridge._executors.graph_as_functions.graph_state import GraphState, handle_of
from tfbridge._graph.graph_copy import GraphCopy
from tfbridge._graph.walk import ops_needed
from tfbridge._tf import private
from tfbridge._tf.environment import tf
from tfbridge.errors import UnsupportedError


def _refuse(what: str) -> NoReturn:
    raise UnsupportedError(
        f"{what} needs a Session, and mode='function' has none. Use mode='session'."
    )


class GraphFunctions:
    sess_str = ""

    def __init__(self, graph: Graph) -> None:
        self.graph = self._graph = graph
        self.traces = 0
        self._closed = False
        self._lock = threading.RLock()
        self._state = GraphState()
        self._functions: dict[Any, Any] = {}
        self._registered: list[str] = []

    def run(
        self,
        fetches: Fetches,
        feed_dict: FeedDict = None,
        options: Proto = None,
        run_metadata: Proto = None,
    ) -> Data:
        for field, _ in options.ListFields() if options is not None else ():
            if field.name != "report_tensor_allocations_upon_oom":
                _refuse(f"RunOptions.{field.name}")
        # Session's own Python half reads the fetches and feeds, then calls `_do_run`.
        return tf.compat.v1.Session._run(self, None, fetches, feed_dict, None, None)

    def make_callable(self, fetches: Fetches, feed_list: Sequence[Tensor]) -> Callable[..., Any]:
        return lambda *values: self.run(fetches, dict(zip(feed_list, values)))

    def list_devices(self) -> Any:
        return tf.config.list_logical_devices()

    def partial_run_setup(self, *arguments: Any) -> NoReturn:
        _refuse("partial_run")

    partial_run = partial_run_setup

    def _make_callable_from_options(self, options: Proto) -> NoReturn:
        _refuse("Graph-mode Keras")

    def close(self) -> None:
        with self._lock, eagerly():
            self._closed = True
            self._state.release()
            self._functions.clear()
            while self._registered:
                private.context().remove_function(self._registered.pop())

    def _update_with_movers(self, *feeds: Tensor) -> list[Any]:
        return []

    def _do_run(
        self,
        handle: None,
        targets: list[Operation],
        fetches: list[Tensor],
        feeds: FeedDict,
        *options: None,
    ) -> list[Array]:
        pairs = sorted(((key.deref(), v) for key, v in feeds.items()), key=lambda p: p[0].name)
        fed = [tensor for tensor, _ in pairs]
        key = tuple(tuple(element.name for element in part) for part in (targets, fetches, fed))
        with eagerly():
            with self._lock:
                if key not in self._functions:
                    self._functions[key] = self._build(targets, fetches, fed)
                function = self._functions[key]
            # Copied, or a variable that is assigned one could share the caller's memory.
            values = [tf.constant(np.array(v), tensor.dtype.base_dtype) for tensor, v in pairs]
            return [result.numpy() for result in function(*values)[:-1]]

    def _build(
        self, targets: list[Operation], fetches: list[Tensor], fed: list[Tensor]
    ) -> ConcreteFunction:
        for tensor in (*fetches, *fed):
            if tensor.dtype in (tf.resource, tf.variant):
                _refuse(f"Fetching or feeding the {tensor.dtype.name} tensor {tensor.name}")
        ops = ops_needed([*targets, *fetches], fed)
        targets = list(set(targets).intersection(ops))
        state = self._state
        try:
            copy = GraphCopy(self.graph, ops, fed, state.rewrite)
        except UnsupportedError:
            state.forget_unstarted()
            raise
        for definition in copy.definition.library.function:
            private.context().add_function_def(definition)
            self._registered.append(definition.signature.name)
        while state.unstarted:
            _, (node, dataset) = state.unstarted.popitem()
            _start_iterator(node, dataset, copy.definition.library)

        def run(*values: Any) -> list[Data]:
            found = copy.build(values, [*fetches, *targets])
            with tf.control_dependencies(found[len(fetches) :]):
                done = tf.constant(0)
            return [*map(tf.identity, found[: len(fetches)]), done]

        self.traces += 1
        specs = [tf.TensorSpec(tensor.shape, tensor.dtype.base_dtype) for tensor in fed]
        return tf.compat.v1.wrap_function(run, specs)


def _start_iterator(node: Proto, dataset_function: str, library: Proto) -> None:
    call = tf.compat.v1.GraphDef(library=library)
    attributes = call.node.add(name="dataset", op="StatefulPartitionedCall").attr
    attributes["f"].func.name = dataset_function
    attributes["Tin"].list.SetInParent()
    attributes["Tout"].list.type.append(tf.variant.as_datatype_enum)

    def start() -> Tensor:
        (dataset,) = tf.compat.v1.import_graph_def(call, return_elements=["dataset:0"])
        started = tf.raw_ops.MakeIterator(dataset=dataset, iterator=handle_of(node))
        with tf.control_dependencies([started]):
            return tf.constant(0)

    tf.compat.v1.wrap_function(start, [])()
