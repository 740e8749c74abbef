"""The one walk up a graph, from results to the ops that they need."""

from __future__ import annotations

from typing import Callable, Collection, Iterable, Iterator, Sequence

from tfbridge._base.types import Element, Operation, Tensor


def op_of(element: Element) -> Operation:
    return getattr(element, "op", element)


def _is_fed(element: Element, fed: Collection[str]) -> bool:
    """A control dependency on a placeholder is met by feeding it."""
    op = op_of(element)
    return element.name in fed or (op.type == "Placeholder" and op.outputs[0].name in fed)


def predecessors(op: Operation, fed: Collection[str] = (), control: bool = True) -> list[Operation]:
    """The ops that `op` waits for, when the tensors with the names in `fed` are fed."""
    elements = (*op.inputs, *op.control_inputs) if control else op.inputs
    return [op_of(e) for e in elements if not (fed and _is_fed(e, fed))]


def walk_up(
    roots: Iterable[Operation], before: Callable[[Operation], Iterable[Operation]] = predecessors
) -> Iterator[Operation]:
    """The roots and every op that `before` leads to from them, each once."""
    seen: set[Operation] = set()
    pending = list(roots)
    while pending:
        op = pending.pop()
        if op not in seen:
            seen.add(op)
            yield op
            pending.extend(before(op))


def ops_needed(results: Iterable[Element], fed: Sequence[Tensor] = ()) -> list[Operation]:
    """The ops that a session would run for these tensors and ops, in the order of their making."""
    names = {tensor.name for tensor in fed}
    roots = [op_of(result) for result in results if not _is_fed(result, names)]
    return sorted(walk_up(roots, lambda op: predecessors(op, names)), key=lambda op: op._id)
