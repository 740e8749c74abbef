"""TB209 to TB211: Python habits that break in a loop which AutoGraph turns into `tf.while_loop`."""

from __future__ import annotations

from typing import Iterator

import libcst as cst

from tfbridge._source import idioms
from tfbridge._source.findings import Diagnostic
from tfbridge._source.tree import Tree, dotted, method, receiver

_GIVE_PYTHON_VALUES = ("unstack", "split", "TensorShape", "is_tensor", "executing_eagerly")


def diagnostics(tree: Tree) -> Iterator[Diagnostic]:
    for node in tree.all(cst.Return):
        if any(_is_tensor_loop(tree, loop) for loop in tree.loops_around(node)):
            yield Diagnostic(
                node,
                "TB209",
                "A tensor loop cannot `return`. Set a variable made before the loop, and `break`.",
            )
    for call in tree.calls:
        name = method(call)
        if name in ("append", "extend") and _fills_an_outer_list(tree, call):
            yield Diagnostic(
                call,
                "TB210",
                "The body of a tensor loop is traced once, so this list gets one item. Collect in "
                "a `tf.TensorArray`: `values = values.write(index, value)`.",
            )
        elif name in ("write", "scatter", "unstack") and type(tree.parent[call]) is cst.Expr:
            owner = receiver(call)
            if any(tree.tf_name(made) == "TensorArray" for made in idioms.makers(tree, owner)):
                array = dotted(owner) or "values"
                fix = f"Keep it: `{array} = {array}.{name}(...)`."
                yield Diagnostic(call, "TB211", f"In a graph, `{name}` gives a new array. {fix}")


def _fills_an_outer_list(tree: Tree, call: cst.Call) -> bool:
    loop = next((loop for loop in tree.loops_around(call) if _is_tensor_loop(tree, loop)), None)
    made = tree.value(receiver(call))
    is_list = isinstance(made, cst.List) or (
        isinstance(made, cst.Call) and dotted(made.func) == "list"
    )
    return loop is not None and is_list and not tree.holds(loop, made)


@idioms.remembered
def _is_tensor_loop(tree: Tree, loop: cst.For | cst.While) -> bool:
    if tree.scope[loop] not in idioms.compiled_functions(tree):
        return False
    if isinstance(loop, cst.While):
        return _is_tensor(tree, loop.test)
    if not isinstance(loop.iter, cst.Call) or dotted(loop.iter.func) != "range":
        made = [tree.tf_name(call) for call in idioms.makers(tree, loop.iter)]
        return any(name == "range" or name.startswith("data.") for name in made)
    # Only a tensor loop can stop on a tensor's value.
    stops = [node for node in tree.within(loop, cst.Break) if tree.loops_around(node)[0] is loop]
    tests = [o.test for node in stops for o in tree.around(node) if isinstance(o, cst.If)]
    deciding = [arg.value for arg in loop.iter.args] + [t for t in tests if tree.holds(loop, t)]
    return any(_is_tensor(tree, node) for node in deciding)


def _is_tensor(tree: Tree, node: cst.CSTNode, hops: int = 0) -> bool:
    if isinstance(node, cst.Call):
        return tree.tf_name(node) not in ("", *_GIVE_PYTHON_VALUES)
    if isinstance(node, cst.Param):
        return idioms.compiled_functions(tree).get(tree.scope[node], False)
    if isinstance(node, cst.Name) and hops < 2:
        return any(_is_tensor(tree, value, hops + 1) for value in tree.values(node)[:5])
    if isinstance(node, cst.Comparison) and type(node.comparisons[0].operator) not in (
        cst.Is,
        cst.IsNot,
    ):
        parts = [node.left, node.comparisons[0].comparator]
    elif isinstance(node, (cst.BinaryOperation, cst.BooleanOperation)):
        parts = [node.left, node.right]
    else:
        parts = [node.value] if isinstance(node, cst.Subscript) else []
    return any(_is_tensor(tree, part, hops) for part in parts)
