"""Lets a traced step train reference variables, which is what `tf.Variable` makes on 1.15.

A function can neither update one nor differentiate by it. So each has a resource variable for a
stand-in, which takes its place during a trace; values are copied across around every call.
"""

from __future__ import annotations

import contextlib
import functools
from typing import Any, Callable, Iterator, Sequence

from tfbridge._base.types import Element, Graph, Operation, Tensor, Variable
from tfbridge._graph.graph_variables import variables_of
from tfbridge._tf import patches
from tfbridge._tf.environment import tf
from tfbridge._tf.patches import Patch
from tfbridge._tf.variables import is_reference_variable, name_of

_STAND_IN = "_tfbridge_stand_in"


_STAND_INS = Patch(
    "An attribute on each reference variable, with a resource variable that stands in for it",
    patches.OBJECT,
    "A function cannot update a reference variable",
)
_SWAPPED = Patch(
    "The class and attributes of each reference variable",
    patches.TRACE,
    "So that it acts as its stand-in, wherever the user holds it",
)


def references_of(graph: Graph) -> list[Variable]:
    return list(filter(is_reference_variable, variables_of(graph)))


def _stand_in(reference: Variable) -> Variable:
    if not hasattr(reference, _STAND_IN):
        with tf.init_scope():
            stand_in = tf.compat.v1.Variable(
                reference.value(),
                name=f"{name_of(reference)}/resource",
                trainable=reference.trainable,
                constraint=reference.constraint,
                shape=reference.shape,
                collections=[],
                use_resource=True,
            )
        _STAND_INS.mark(stand_in, "tfbridge_stands_in", True)
        _STAND_INS.mark(reference, _STAND_IN, stand_in)
    return getattr(reference, _STAND_IN)


def is_stand_in(variable: Variable) -> bool:
    return hasattr(variable, "tfbridge_stands_in") or is_reference_variable(variable)


def prepare_stand_ins(graph: Graph) -> None:
    for reference in references_of(graph):
        _stand_in(reference)


@contextlib.contextmanager
def standing_in(graph: Graph) -> Iterator[None]:
    """Make each reference variable, wherever the user holds it, behave as its stand-in."""
    originals = [(v, type(v), v.__dict__) for v in references_of(graph) if hasattr(v, _STAND_IN)]
    with contextlib.ExitStack() as stack:
        for reference, kind, state in originals:
            _become(reference, type(state[_STAND_IN]), state[_STAND_IN].__dict__)
            restore = functools.partial(_become, reference, kind, state)
            stack.enter_context(_SWAPPED.until_exit(restore))
        yield


def _become(variable: Variable, kind: type, state: dict[str, object]) -> None:
    variable.__class__, variable.__dict__ = kind, state


def call_with_copies(
    graph: Graph, captured: Sequence[Tensor], call: Callable[[], list[Any]]
) -> list[Element]:
    """The ops and tensors of `call()`, followed by the ops that copy the new values back."""
    pairs = stand_ins_among(graph, captured)
    # Without a real copy the two would share one buffer.
    copies = [new.assign(tf.raw_ops.DeepCopy(x=old), read_value=False) for old, new in pairs]
    with tf.control_dependencies(copies):
        results = call()
    with tf.control_dependencies(results):
        return [*results, *copies_back(graph, captured)]


def copies_back(graph: Graph, captured: Sequence[Tensor]) -> list[Operation]:
    pairs = stand_ins_among(graph, captured)
    return [old.assign(tf.raw_ops.DeepCopy(x=new.read_value())).op for old, new in pairs]


def stand_ins_among(graph: Graph, captured: Sequence[Tensor]) -> list[tuple[Any, Any]]:
    handles = set(map(id, captured))
    pairs = [(v, getattr(v, _STAND_IN)) for v in references_of(graph) if hasattr(v, _STAND_IN)]
    return [pair for pair in pairs if id(pair[1].handle) in handles]
