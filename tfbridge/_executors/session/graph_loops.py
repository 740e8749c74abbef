"""Builds the recurrent layers of a traced step with 1.15's own loops, which are much faster.

In a function, 1.15 uses control flow v2. Its older loops work there too, but `tf.function` does not
order their ops, a tape cannot follow them, and they have no second derivative. So they are used
only where none of that matters. Anywhere else the attempt fails, and the step is traced as usual.
"""

from __future__ import annotations

import contextlib
from typing import Any, Callable, Iterator, Sequence

from tfbridge._base.types import Graph, Operation
from tfbridge._graph.walk import ops_needed
from tfbridge._tf import patches, private
from tfbridge._tf.environment import tf
from tfbridge._tf.keras.generations import keras_2_modules
from tfbridge._tf.patches import Patch

_OWN_LOOPS = Patch(
    "Keras's `rnn`, `dynamic_rnn`, `tf.gradients` and the choice of control flow, on 1.15",
    patches.TRACE,
    "In a function, a recurrent layer would get control flow v2, which is slower there",
)
_READS = ("ReadVariableOp", "ResourceGather", "VariableShape")
# A loop's own bookkeeping, which it orders by itself.
_BOOKKEEPING = ("TensorArray", "Stack")


class NeedsControlFlowV2(Exception):
    """The step does something that the graph's own loops would get wrong."""


class GraphLoops:
    """One attempt to trace a function with them."""

    def __init__(self) -> None:
        # Whether a failure of the trace may be due to the attempt.
        self.are_used = False
        self._graph: Graph = None
        self._is_on = self._is_refused = False

    @contextlib.contextmanager
    def tracing(self) -> Iterator[None]:
        """The context of one pass over the user's code."""
        self._graph = tf.compat.v1.get_default_graph()
        hooks: list[tuple[Any, str, Callable[..., Any]]] = [
            *((backend, "rnn", self._loop) for backend in keras_2_modules("backend")),
            (private.rnn, "_dynamic_rnn_loop", self._loop),
            (private.gradients_util, "_GradientsHelper", self._gradients),
            (private.control_flow_util, "EnableControlFlowV2", self._uses_v2),
        ]
        with contextlib.ExitStack() as stack:
            for module, name, hook in hooks:
                stack.enter_context(_OWN_LOOPS.intercept(module, name, hook))
            yield
        if self._is_refused:
            raise NeedsControlFlowV2
        if self.are_used:
            ops = self._graph.get_operations()
            _check_loops_only_read(ops)
            _write_after_loops(ops)

    def _uses_v2(self, original: Callable[[Graph], bool], graph: Graph) -> bool:
        return not (self._is_on and graph is self._graph) and original(graph)

    def _can_build_here(self) -> bool:
        return tf.compat.v1.get_default_graph() is self._graph and private.no_tape_is_recording()

    def _switched_on(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        was_on, self._is_on = self._is_on, True
        try:
            return function(*args, **kwargs)
        finally:
            self._is_on = was_on

    def _loop(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        # Whoever has turned control flow v2 on gets it.
        is_wanted = not (kwargs.get("unroll") or private.control_flow_util.ENABLE_CONTROL_FLOW_V2)
        if not (is_wanted and self._can_build_here()):
            return original(*args, **kwargs)
        self.are_used = True
        return self._switched_on(original, args, kwargs)

    def _gradients(self, original: Callable[..., Any], ys: Any, *args: Any, **kwargs: Any) -> Any:
        if self._is_on or not self.are_used:
            return original(ys, *args, **kwargs)
        tensors = [y for y in tf.nest.flatten(ys) if isinstance(y, tf.Tensor)]
        if not self._can_build_here() or any(map(_is_backward, ops_needed(tensors))):
            self._is_refused = True  # In case the step catches the exception.
            raise NeedsControlFlowV2
        return self._switched_on(original, (ys, *args), kwargs)


def _is_backward(op: Operation) -> bool:
    """Whether it is in the loop that computes another loop's gradient."""
    return getattr(op._get_control_flow_context(), "grad_state", None) is not None


def _check_loops_only_read(ops: Sequence[Operation]) -> None:
    """Refuse branches, nested loops, and any op in a loop whose order would matter."""
    for op in ops:
        context = op._get_control_flow_context()
        if context is None:
            continue
        if not context.IsWhileContext() or context.outer_context is not None:
            raise NeedsControlFlowV2
        if op.op_def.is_stateful and not op.type.startswith((*_READS, *_BOOKKEEPING)):
            raise NeedsControlFlowV2


def _write_after_loops(ops: Sequence[Operation]) -> None:
    """Make a variable's writes wait for the loops that read it, and refuse an earlier write."""
    exits_by_variable: dict[int, list[Operation]] = {}
    written: set[int] = set()
    for op in ops:
        context = op._get_control_flow_context()
        handles = [tensor for tensor in op.inputs if tensor.dtype == tf.resource]
        variables = [id(h) for h in handles if not h.op.type.startswith(_BOOKKEEPING)]
        if context is None and not op.type.startswith(_READS):
            written.update(variables)
            exits = [end for variable in variables for end in exits_by_variable.get(variable, ())]
            op._add_control_inputs(list(dict.fromkeys(exits)))
        elif op.type == "Enter" and variables and not _is_backward(op):
            # Only a variable that the function has captured can be told from the others.
            if variables[0] in written or handles[0].op.type != "Placeholder":
                raise NeedsControlFlowV2
            ends = [tensor.op for tensor in context.loop_exits]
            exits_by_variable.setdefault(variables[0], []).extend(ends)
