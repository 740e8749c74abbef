"""Decides how ops run: a session's settings, and whether they stay in the calling thread."""

from __future__ import annotations

import os
from typing import Any, Iterable, Sequence

from tfbridge._base.types import Array, Graph, Operation, Proto, Tensor
from tfbridge._graph.graph_copy import functions_named_by
from tfbridge._tf import private
from tfbridge._tf.environment import tf

# Below this many elements for each op, handing ops to a thread costs more than they do.
_SMALL_OP = 2000
# The stateful ops that never wait for another op or thread.
_NEVER_WAIT = (
    *("Variable", "VarHandleOp", "VarIsInitializedOp", "IsVariableInitialized", "ReadVariableOp"),
    *("Assign", "Resource", "Random", "Truncated", "Multinomial", "RngReadAndSkip", "DeepCopy"),
    *("TensorArray", "Stack", "Assert", "CheckNumerics", "Empty", "Print", "HashTable", "Lookup"),
    *("If", "While", "Case", "StatefulPartitionedCall"),
)


def is_cpu_only(devices: Iterable[Any]) -> bool:
    """Whether there is one place where ops can run."""
    return [d.device_type for d in devices if not d.device_type.startswith("XLA")] == ["CPU"]


def has_thread_settings(config: Proto) -> bool:
    return bool(os.environ.get("TF_NUM_INTEROP_THREADS")) or (
        config is not None
        and bool(
            config.inter_op_parallelism_threads
            or config.session_inter_op_thread_pool
            or config.use_per_session_threads
            or config.operation_timeout_in_ms
            or config.experimental.executor_type
        )
    )


def never_waits(ops: Iterable[Operation]) -> bool:
    """False if an op could wait, as for a queue, a dataset or Python."""
    seen: set[str] = set()
    return all(
        _node_never_waits(op.graph, op.node_def if may_call(op) else None, op.op_def, seen)
        for op in ops
    )


def may_call(op: Operation) -> bool:
    return any(attribute.type.endswith(("func", "func)")) for attribute in op.op_def.attr)


def _node_never_waits(graph: Graph, node: Proto, definition: Proto, seen: set[str]) -> bool:
    if definition.name.startswith(("Queue", "PyFunc", "EagerPyFunc")) or (
        definition.is_stateful and not definition.name.startswith(_NEVER_WAIT)
    ):
        return False
    called = () if node is None else functions_named_by(node)
    for name in {function.name for function in called} - seen:
        seen.add(name)
        function = graph._functions.get(name)
        if function is None:
            return False
        op_def = getattr(graph, "op_def_for_type", None) or graph._get_op_def
        for inner in function.definition.node_def:
            if inner.op in graph._functions:
                return False
            if not _node_never_waits(graph, inner, op_def(inner.op), seen):
                return False
    return True


def is_small(ops: Iterable[Operation], values: Sequence[Array]) -> bool:
    """Whether the ops are cheap for these inputs. An open size counts as the largest batch."""
    ops = list(ops)
    if any(op.type == "LoopCond" for op in ops):  # Such a loop overlaps its rounds on threads.
        return False
    rows = max((len(value) for value in values if len(getattr(value, "shape", ()))), default=1)
    sizes = [_elements(tensor, rows) for op in ops for tensor in op.outputs]
    return sum(sizes) <= _SMALL_OP * len(sizes)


def _elements(tensor: Tensor, rows: int) -> int:
    count = 1
    for size in tensor.shape.as_list() if tensor.shape.ndims else ():
        count *= rows if size is None else size
    return count


def without_fusion(config: Proto) -> Proto:
    """oneDNN keeps 1.5 MB of a fused matrix product for each batch size, and is no faster."""
    options = config.graph_options.rewrite_options
    options.remapping = options.remapping or options.OFF
    return config


def default_config() -> Proto:
    """What `tf.config` has been told, with soft placement, as Keras's own session has it."""
    config = tf.compat.v1.ConfigProto()
    config.CopyFrom(private.context().config)
    config.allow_soft_placement = True
    return config if config.device_count.get("GPU") else without_fusion(config)
