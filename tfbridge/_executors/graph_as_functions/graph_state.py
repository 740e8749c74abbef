"""The state that a session keeps between runs, kept for functions instead.

A session has one kernel for each op, whatever is fetched. Each function has kernels of its own. So
resources are given names to be found by, and the position of a seeded random op moves out of its
kernel into a variable.
"""

from __future__ import annotations

import collections
import uuid
from typing import Any

from tfbridge._base.types import Operation, Proto, Tensor
from tfbridge._graph.graph_copy import GraphCopy, definition_of, holds_a_resource
from tfbridge._tf.environment import tf
from tfbridge.errors import UnsupportedError

_NEED_A_SESSION = frozenset(
    {"GetSessionHandle", "GetSessionHandleV2", "GetSessionTensor", "DeleteSessionTensor"}
)
_STATELESS_TWINS = {
    "RandomUniform": "StatelessRandomUniformV2",
    "RandomUniformInt": "StatelessRandomUniformIntV2",
    "RandomStandardNormal": "StatelessRandomNormalV2",
    "TruncatedNormal": "StatelessTruncatedNormalV2",
}
_PHILOX = 1


class GraphState:
    def __init__(self) -> None:
        self._container = f"tfbridge{uuid.uuid4().hex}"
        self._resources: dict[str, Any] = {}
        self._positions: dict[str, Any] = {}
        self._reseedings: collections.Counter[str] = collections.Counter()
        # One-shot iterators that have yet to be given their data: (node, its dataset function).
        self.unstarted: dict[str, tuple[Any, str]] = {}

    def rewrite(self, node: Proto, path: str, copy: GraphCopy) -> None:
        if node.op in _NEED_A_SESSION:
            raise UnsupportedError(
                f"mode='function' cannot run {path}: a {node.op} op keeps a tensor in a Session. "
                "Hold the value in a variable, or use mode='session'."
            )
        if holds_a_resource(node.op):
            self._share(node, path)
        elif any(name in node.attr and node.attr[name].i for name in ("seed", "seed2")):
            # A dataset's functions belong to its iterator, which is already shared.
            callers = path.split(">")[1:-1]
            if not any("Dataset" in part or "OneShotIterator" in part for part in callers):
                self._continue_sequence(node, path, copy)

    def forget_unstarted(self) -> None:
        """After a refused copy, so that the next one starts these iterators."""
        while self.unstarted:
            del self._resources[self.unstarted.popitem()[0]]

    def _share(self, node: Proto, path: str) -> None:
        node.attr["container"].s = self._container.encode() + node.attr["container"].s
        node.attr["shared_name"].s = node.attr["shared_name"].s or f"op/{path}".encode()
        if node.op == "OneShotIterator":  # Each of its kernels would start the data again.
            dataset = node.attr["dataset_factory"].func.name
            node.op = "IteratorV2"
            del node.attr["dataset_factory"]
            if path not in self._resources:
                self.unstarted[path] = node, dataset
        kept = self._resources[path] = tf.compat.v1.NodeDef()
        kept.CopyFrom(node)

    def _continue_sequence(self, node: Proto, path: str, copy: GraphCopy) -> None:
        if node.op not in _STATELESS_TWINS:
            # No op can resume this kind's sequence, so each further function gets a new one.
            shifted = node.attr["seed2"].i + (self._reseedings[path] << 32)
            node.attr["seed2"].i = shifted if shifted < 2**63 else shifted - 2**64
            self._reseedings[path] += 1
            return
        is_int = node.op == "RandomUniformInt"
        dtype = tf.as_dtype(node.attr["Tout" if is_int else "dtype"].type)
        inputs = [tf.as_dtype(node.attr["T"].type)]
        if is_int:  # It also takes its two bounds.
            inputs += [dtype, dtype]
        twin = getattr(tf.raw_ops, _STATELESS_TWINS[node.op])

        def position() -> Tensor:
            return tf.raw_ops.VarHandleOp(
                dtype=tf.int64, shape=[3], container=self._container, shared_name=f"draws/{path}"
            )

        def draw(shape: Tensor, *bounds: Tensor) -> Tensor:
            count = tf.cast(tf.reduce_prod(tf.cast(shape, tf.int64)), tf.uint64)
            before = tf.raw_ops.RngReadAndSkip(resource=position(), alg=_PHILOX, delta=count)
            counter, key = (tf.bitcast(part, tf.uint64) for part in (before[:2], before[2:]))
            rest = dict(zip(("minval", "maxval"), bounds)) or {"dtype": dtype}
            return twin(shape=shape, key=key, counter=counter, alg=_PHILOX, **rest)

        if path not in self._positions:
            self._positions[path] = handle = position()
            start = tf.constant([0, node.attr["seed2"].i, node.attr["seed"].i], tf.int64)
            tf.raw_ops.AssignVariableOp(resource=handle, value=start)
        function = tf.compat.v1.wrap_function(draw, [tf.TensorSpec(None, t) for t in inputs])
        node.op = "StatefulPartitionedCall"
        node.ClearField("attr")
        if hasattr(node, "experimental_type"):
            node.ClearField("experimental_type")
        definition = definition_of(function)
        definition.attr["_noinline"].b = True  # Inlined, it would fall out of a 1.x loop's frame.
        node.attr["f"].func.name = copy.add_function(definition)
        node.attr["Tin"].list.type[:] = [t.as_datatype_enum for t in inputs]
        node.attr["Tout"].list.type[:] = [dtype.as_datatype_enum]

    def release(self) -> None:
        """Free the memory, which eager execution would keep until the process ends."""
        for handle in self._positions.values():
            tf.raw_ops.DestroyResourceOp(resource=handle)

        def release_all() -> Tensor:
            done = [_release(node) for node in self._resources.values()]
            with tf.control_dependencies([op for op in done if op is not None]):
                return tf.constant(0)

        if self._resources:
            tf.compat.v1.wrap_function(release_all, [])()


def handle_of(node: Proto) -> Tensor:
    """The first output of a copy of this node, in the default graph."""
    alone = tf.compat.v1.GraphDef(node=[node])
    del alone.node[0].input[:]
    return tf.compat.v1.import_graph_def(alone, return_elements=[f"{node.name}:0"])[0]


def _release(node: Proto) -> Operation:
    if node.op == "VariableV2":  # It cannot be destroyed, only emptied.
        empty = tf.constant([], tf.as_dtype(node.attr["dtype"].type))
        return tf.raw_ops.Assign(ref=handle_of(node), value=empty, validate_shape=False).op
    if node.op.endswith("QueueV2"):  # This also wakes the threads that wait on it.
        handle = handle_of(node)
        closed = tf.raw_ops.QueueCloseV2(handle=handle, cancel_pending_enqueues=True)
        with tf.control_dependencies([closed]):
            return tf.raw_ops.DestroyResourceOp(resource=handle)
    if node.op in ("VarHandleOp", "IteratorV2") or node.op.endswith(("TableV2", "TensorsV2")):
        return tf.raw_ops.DestroyResourceOp(resource=handle_of(node))
    return None
