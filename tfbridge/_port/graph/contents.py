"""Follows the host's arrays and lists, to find those that are changed in place.

The graph had a copy of an array from when it was built. Another name for it would not be one.
"""

from __future__ import annotations

from typing import Any, Iterable, Iterator

import libcst as cst

from tfbridge._port.program import Program
from tfbridge._port.watching import facts
from tfbridge._source.tree import Tree, argument, dotted, method, receiver, text_of

_CHANGING_METHODS = ("append", "clear", "extend", "insert", "pop", "remove", "reverse", "sort")
_CHANGING_METHODS_OF_ARRAYS = ("fill", "itemset", "partition", "put", "resize", "sort")
# These change their first argument.
_CHANGING_FUNCTIONS = ("at", "copyto", "fill_diagonal", "place", "put", "putmask", "shuffle")
# These may give the array itself, or a view of it.
_VIEWS = ("T", "asarray", "flat", "ravel", "reshape", "squeeze", "swapaxes", "transpose", "view")
_LAYOUT = ("dtype", "ndim", "shape", "size")
_LISTS = (cst.List, cst.ListComp)


def changed_in(tree: Tree, code: Any) -> Iterator[Any]:
    """The expressions whose objects this code may change in place."""
    for item in tree.within(code, cst.Subscript):
        if item in tree.targets or isinstance(tree.parent[item], cst.Del):
            yield item.value
    yield from (statement.target for statement in tree.within(code, cst.AugAssign))
    for call in tree.within(code):
        words = tree.full_name(call.func).split(".")
        package, name = words[0], words[-1]
        is_changing = package in ("numpy", "random") and name in _CHANGING_FUNCTIONS
        if call.args and (is_changing or method(call) == "shuffle"):
            yield call.args[0].value
        elif not package and method(call) in _CHANGING_METHODS + _CHANGING_METHODS_OF_ARRAYS:
            yield receiver(call)
        yield from filter(None, [argument(call, "out")])


class Changes:
    """Arrays and lists go by the expressions that made them."""

    def __init__(self, program: Program, changed: Iterable[Any]) -> None:
        self._program = program
        origins = (origin for node in changed for origin in self._origins(node))
        self._changed = {each for each in origins if self._is_array(each) or self._is_list(each)}

    def __bool__(self) -> bool:
        return bool(self._changed)

    def of(self, node: Any) -> set[Any]:
        """Those that are read here and changed later. An array's shape does not change."""
        changed = self._changed.intersection(self._origins(node))
        parent = self._program.parent(node)
        if isinstance(parent, cst.Attribute):
            is_of_its_layout = parent.attr.value in _LAYOUT
        else:
            is_given = isinstance(parent, cst.Arg)
            is_of_its_layout = is_given and dotted(self._program.parent(parent).func) == "len"
        return {each for each in changed if not (is_of_its_layout and self._is_array(each))}

    def are_in_an_item_of(self, node: Any) -> bool:
        """Whether it is read as a whole, and holds one that is changed. A copy would share that."""
        parent = self._program.parent(node)
        if isinstance(parent, cst.Subscript) and parent.value is node:
            return False
        held = [origin for origin in self._origins(node) if not isinstance(origin, cst.Dict)]
        items: list[Any] = []
        for each in held:
            new = [found for item in _items(each) for found in self._origins(item)]
            items += new
            held += [item for item in new if item not in held]
        return not self._changed.isdisjoint(items)

    def _is_array(self, origin: Any) -> bool:
        seen = self._program.seen(origin)
        if seen.kind:
            return seen.kind == facts.ARRAY and bool(seen.rank)
        tree = self._program.of(origin).tree
        return isinstance(origin, cst.Call) and tree.full_name(origin.func).startswith("numpy.")

    def _is_list(self, origin: Any) -> bool:
        seen = self._program.seen(origin)
        return isinstance(origin, _LISTS) or (seen.kind, seen.name) == (facts.OTHER, "list")

    def _origins(self, node: Any, followed: frozenset[Any] = frozenset()) -> list[Any]:
        """The expressions that may have made its object. `followed` ends a circle of names."""
        found, origins = [node], []
        for each in found:
            if each in followed:
                continue
            sources = self._sources_of(each, followed | {each})
            found += [source for source in dict.fromkeys(sources) if source not in found]
            origins += [each] * (not dotted(each) and isinstance(each, cst.BaseExpression))
        return origins

    def _sources_of(self, node: Any, followed: frozenset[Any]) -> list[Any]:
        """The expressions that it may have its object from, one step back."""
        program, tree = self._program, self._program.of(node).tree
        if isinstance(node, cst.Param):
            given = (program.argument(call, node) for call in program.callers(program.scope(node)))
            return [each.value for each in given if each] + [node.default] * bool(node.default)
        if isinstance(node, (cst.Subscript, cst.For, cst.CompFor)):
            is_item = isinstance(node, cst.Subscript)
            key = text_of(getattr(node.slice[0].slice, "value", None)) if is_item else ""
            wholes = self._origins(node.value if is_item else node.iter, followed)
            items = (item for whole in wholes for item in _items(whole, key))
            return [*items, *filter(self._is_array, wholes)]
        if isinstance(node, cst.IfExp):
            return [node.body, node.orelse]
        if isinstance(node, cst.Call):
            function = program.callee(node)
            if function is not None:
                returns = program.of(function).tree.within(function, cst.Return)
                return [each.value for each in returns if each.value]
            if method(node) not in _VIEWS or tree.tf_name(node):
                return []
            is_a_function = node.args and tree.full_name(node.func)
            return [node.args[0].value if is_a_function else receiver(node)]
        if isinstance(node, cst.Attribute) and node.attr.value in _VIEWS:
            return [node.value]
        return self._assigned_to(node) if dotted(node) else []

    def _assigned_to(self, node: Any) -> list[Any]:
        """Also where it is a global of another of the user's modules."""
        program = self._program
        *_, module, name = ["", *program.of(node).tree.full_name(node).split(".")]
        trees = (source.tree for source in program.sources if source.path.stem == module)
        values = [value for tree in trees for value in tree.bindings(name, tree.module)]
        return [each for each in values or program.values_of(node) if not isinstance(each, str)]


def _items(container: Any, key: str = "") -> list[Any]:
    """The expressions in a display or a comprehension, or those that this key may pick."""
    if isinstance(container, (cst.List, cst.Tuple)):
        return [element.value for element in container.elements]
    if isinstance(container, cst.ListComp):
        return [container.elt]
    if isinstance(container, cst.Dict):
        names = ((text_of(getattr(each, "key", None)), each) for each in container.elements)
        return [each.value for name, each in names if not (key and name) or name == key]
    return []
