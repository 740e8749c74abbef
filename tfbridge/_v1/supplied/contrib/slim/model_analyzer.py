"""`slim.model_analyzer`: the sizes of a model's variables and activations."""

from __future__ import annotations

from typing import Any

__all__ = ["analyze_ops", "analyze_vars", "tensor_description"]


def tensor_description(var: Any) -> str:
    sizes = ("?" if size is None else str(size) for size in var.shape.as_list())
    return f"({var.dtype.name} {'x'.join(sizes)})"


def _count(tensor: Any) -> int:
    return tensor.shape.num_elements() or 0


def _print_table(heading: str, rows: list[str]) -> None:
    print("-" * 9, heading, "-" * 9, *rows, sep="\n")


def analyze_vars(variables: Any, print_info: bool = False) -> tuple[int, int]:
    """The number of elements and of bytes."""
    sizes = [(each, _count(each), _count(each) * each.dtype.size) for each in variables]
    elements, memory = sum(row[1] for row in sizes), sum(row[2] for row in sizes)
    if print_info:
        rows = [f"{v.name} {tensor_description(v)} [{n}, bytes: {size}]" for v, n, size in sizes]
        totals = [f"Total size of variables: {elements}", f"Total bytes of variables: {memory}"]
        _print_table("Variables: name (type shape) [size]", rows + totals)
    return elements, memory


def analyze_ops(graph: Any, print_info: bool = False) -> int:
    """The number of elements in all outputs whose shape is known."""
    sizes = {op: sum(map(_count, op.outputs)) for op in graph.get_operations()}
    if print_info:
        rows = []
        for op, size in sizes.items():
            shapes = [tensor_description(out) for out in op.outputs if out.shape.ndims is not None]
            rows.append(f"{op.name} \t-> {', '.join(shapes)} [{size}]")
        _print_table("Operations: name -> (type shapes) [size]", rows)
    return sum(sizes.values())
