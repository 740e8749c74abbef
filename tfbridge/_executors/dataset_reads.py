"""Reads a dataset's next element as host values, with as little Python as its kind allows.

A reader raises `OutOfRangeError` at the end of the data.
"""

from __future__ import annotations

import functools
from typing import Any, Callable, Sequence

from tfbridge._base import nest
from tfbridge._base.types import Array, Data, Operation, Session
from tfbridge._executors import eager_values, inline_policy
from tfbridge._executors.session import callables
from tfbridge._graph.walk import ops_needed
from tfbridge._tf import private, self_tests
from tfbridge._tf.environment import tf
from tfbridge._tracing.executor import Executor
from tfbridge._tracing.outputs import to_numpy

Dataset = Any
Iterator = Any
Reader = Callable[[], Data]

# Of the stages that call a function, these run it on one element at a time anyway.
_SEQUENTIAL_STAGES = ("MapDataset", "FilterDataset")


def _dense_dtypes(dataset: Dataset) -> list[Any] | None:
    """The dtype of each tensor in an element; None unless all are dense and have a NumPy form."""
    specs = tf.nest.flatten(dataset.element_spec)
    are_dense = all(type(s) is tf.TensorSpec and s.dtype.is_numpy_compatible for s in specs)
    return [spec.dtype for spec in specs] if specs and are_dense else None


def _packer(dataset: Dataset) -> Callable[[Sequence[Array]], Data]:
    positions = tuple(range(len(tf.nest.flatten(dataset.element_spec))))
    layout = tf.nest.pack_sequence_as(dataset.element_spec, positions)
    if type(layout) is tuple and layout == positions:
        return tuple
    if all(type(leaf) is int for leaf in nest.leaves(layout)):
        return lambda arrays: nest.map_leaves(arrays.__getitem__, layout)
    return functools.partial(tf.nest.pack_sequence_as, layout)  # As for a dataclass.


def eager_reader(dataset: Dataset, mode: str) -> Reader:
    """It reads one new pass."""
    with eager_values.eagerly():
        iterator = iter(dataset)
    dtypes = _dense_dtypes(dataset)
    is_synchronous = tf.config.experimental.get_synchronous_execution()
    if dtypes is None or not is_synchronous or self_tests.why_not(_probe):
        return lambda: eager_values.read(mode, iterator.get_next(), None)
    return _by_op(iterator, dtypes, _packer(dataset))


def _by_op(iterator: Iterator, dtypes: Sequence[Any], pack: Callable[..., Data]) -> Reader:
    context, execute, count = private.context(), private.quick_execute, len(dtypes)
    types = [dtype.as_datatype_enum for dtype in dtypes]
    attributes = "output_types", types, "output_shapes", [None] * count

    def read() -> Data:
        # Naming the iterator here keeps it alive. It destroys its resource when it is freed.
        inputs = [iterator._iterator_resource]
        tensors = execute("IteratorGetNextSync", count, inputs, attributes, context)
        return pack(list(map(to_numpy, tensors)))

    return read


def _probe() -> bool:
    with eager_values.eagerly():
        iterator = iter(tf.data.Dataset.from_tensor_slices(([1, 2], [[3.0], [4.0]])))
    read = _by_op(iterator, [tf.int32, tf.float32], tuple)
    return [(int(a), b.tolist()) for a, b in (read(), read())] == [(1, [3.0]), (2, [4.0])]


class GraphIterator:
    """An iterator of a graph's dataset. Make it with that graph as the default."""

    def __init__(self, dataset: Dataset) -> None:
        iterator = tf.compat.v1.data.make_initializable_iterator(dataset)
        self.start: Operation = iterator.initializer
        self._element, self._in_this_thread = iterator.get_next(), None
        self._prepared: tuple[Session, Callable[[], list[Array]]] | None = None
        dtypes = _dense_dtypes(dataset)
        if dtypes is not None and _is_sequential(self.start):
            self._pack = _packer(dataset)
            self._in_this_thread = tf.raw_ops.IteratorGetNextSync(
                iterator=iterator._iterator_resource,
                output_types=dtypes,
                output_shapes=[None] * len(dtypes),
            )

    def reader(self, executor: Executor) -> Reader:
        """It reads on from wherever `start` has been run."""
        session, fetches = executor.session, self._in_this_thread
        if fetches is None or not _can_read_inline(session, self.start):
            return functools.partial(executor.run, self._element)
        if self._prepared is None or self._prepared[0] is not session:
            self._prepared = session, callables.inline_callable(session, fetches)
        call, pack = self._prepared[1], self._pack

        def read() -> Data:
            if session._closed:
                return executor.run(self._element)  # For its error.
            try:
                return pack(call())
            except tf.errors.OutOfRangeError:  # The end of the data needs no explanation.
                raise
            except tf.errors.OpError as error:
                callables.raise_as_run_would(session, error)

        return read


def _is_sequential(start: Operation) -> bool:
    """Whether no stage needs the session's threads, which an inline call does not give it."""
    calling = filter(inline_policy.may_call, ops_needed([start]))
    return all(op.type in _SEQUENTIAL_STAGES for op in calling)


def _can_read_inline(session: Session, start: Operation) -> bool:
    return (
        session is not None
        and session.graph is start.graph
        and callables.takes_callables(session)
        and callables.can_run_inline(session)
    )
