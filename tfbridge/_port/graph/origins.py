"""Finds which of the host's objects an expression may stand for.

An object goes by the expression that made it. The order of the statements is not looked at, so a
name stands for all that is ever assigned to it.
"""

from __future__ import annotations

import dataclasses
from typing import Any, Callable, Iterable, Iterator, NamedTuple

import libcst as cst

from tfbridge._port.program import Program
from tfbridge._port.watching import facts
from tfbridge._source.tree import dotted, method, receiver, text_of

# These may give the array itself, or a view of it.
_VIEWS = ("T", "asarray", "flat", "ravel", "reshape", "squeeze", "swapaxes", "transpose", "view")
# These give another container with the same items, and those give one of the items.
_SAME_ITEMS = ("copy", "dict", "iter", "list", "reversed", "sorted", "tuple", "values")
_ONE_ITEM = ("get", "next", "pop", "setdefault")
_ROWS = ("enumerate", "items", "zip")


class Part(NamedTuple):
    """An object whose making is not in the source: a part of `whole`, or else an attribute."""

    whole: Any
    key: str  # Empty if it may be any item.


class _Row(NamedTuple):
    """One of the tuples that `zip`, `enumerate` or a dict's `items` gives."""

    call: cst.Call


@dataclasses.dataclass(frozen=True)
class _AnyItem:
    """Stands where an expression would, for an item of this one."""

    container: Any


def may_be_one(first: Any, second: Any) -> bool:
    if isinstance(first, Part) and isinstance(second, Part) and first.whole == second.whole:
        return first.key == second.key or not (first.key and second.key)
    return bool(first == second)


class Origins:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._known: dict[Any, set[Any]] = {}
        self._stores = list(_stores_in(program))

    def of(self, node: Any) -> set[Any]:
        start, size = len(self._known), -1
        self._so_far(node)
        # Names may lead in a circle, so the new ones are gone over until nothing is added.
        while len(self._known) > start:
            new = list(self._known)[start:]
            before, size = size, sum(1 + len(self._known[each]) for each in new)
            if size == before:
                break
            for each in reversed(new):
                self._known[each] |= self._step(each)
        return self._known[node]

    def held_by(self, origin: Any) -> set[Any]:
        """The items of a container, and theirs."""
        found = [origin]
        for whole in found:
            items = (each for item in self._put_in(whole, "", self.of) for each in self.of(item))
            found += [item for item in dict.fromkeys(items) if item not in found]
        return set(found[1:])

    def is_array(self, origin: Any) -> bool:
        seen = self._program.seen(origin)
        if seen.kind or not isinstance(origin, cst.Call):
            return seen.kind == facts.ARRAY and bool(seen.rank)
        return self._program.of(origin).tree.full_name(origin.func).startswith("numpy.")

    def _so_far(self, *nodes: Any) -> set[Any]:
        return {origin for node in nodes for origin in self._known.setdefault(node, set())}

    def _step(self, node: Any) -> set[Any]:
        program = self._program
        if isinstance(node, cst.Param):
            given = (program.argument(call, node) for call in program.callers(program.scope(node)))
            values = [*(arg.value for arg in given if arg), *filter(None, [node.default])]
            is_unknown = not values and node.name.value != "self"
            return {Part(node, "")} if is_unknown else self._so_far(*values)
        if isinstance(node, cst.Subscript):
            return self._items(self._so_far(node.value), _key_of(node))
        if isinstance(node, _AnyItem):
            return self._items(self._so_far(node.container))
        if isinstance(node, (cst.For, cst.CompFor)):
            return self._items(self._so_far(node.iter))
        if isinstance(node, cst.Element):  # A target in `mean, scale = moments(data)`.
            targets = program.parent(node)
            holder = program.parent(targets)
            whole = program.parent(holder).value if isinstance(holder, cst.AssignTarget) else holder
            return self._items(self._so_far(whole), str(targets.elements.index(node)))
        if isinstance(node, cst.IfExp):
            return self._so_far(node.body, node.orelse)
        if isinstance(node, cst.Call):
            return self._results_of(node)
        if isinstance(node, cst.Attribute) and node.attr.value in _VIEWS:
            return self._so_far(node.value)
        if isinstance(node, (cst.Name, cst.Attribute)):
            values = [each for each in self._assigned_to(node) if type(each) is not cst.AugAssign]
            is_unknown = isinstance(node, cst.Attribute) and not values
            return {Part(None, node.attr.value)} if is_unknown else self._so_far(*values)
        return {node} if isinstance(node, cst.BaseExpression) else set()

    def _results_of(self, call: cst.Call) -> set[Any]:
        function, (name, given) = self._program.callee(call), self._on_data(call)
        if function is not None:
            returns = self._program.of(function).tree.within(function, cst.Return)
            return (
                self._so_far(*(each.value for each in returns if each.value)) if returns else {call}
            )
        if name in _ONE_ITEM:
            key = text_of(call.args[0].value) if call.args else ""
            return self._items(self._so_far(*given[:1]), key)
        return {call} | (self._so_far(*given[:1]) if name in _VIEWS else set())

    def _on_data(self, call: Any) -> tuple[str, list[Any]]:
        """The name of a function or method that is not TensorFlow's, and what it works on."""
        tree = self._program.of(call).tree if isinstance(call, cst.Call) else None
        if tree is None or tree.tf_name(call):
            return "", []
        if method(call) and not tree.full_name(call.func):
            return method(call), [receiver(call)]
        return method(call) or dotted(call.func), [arg.value for arg in call.args]

    def _items(self, wholes: Iterable[Any], key: str = "") -> set[Any]:
        found: set[Any] = set()
        wholes = list(wholes)
        for whole in wholes:
            name, given = self._on_data(whole.call if isinstance(whole, _Row) else whole)
            found |= self._so_far(*self._put_in(whole, key, self._so_far))
            if isinstance(whole, _Row):
                columns = given if name == "zip" else [None, given[0]]
                chosen = (each for n, each in enumerate(columns) if each and key in ("", str(n)))
                found |= self._so_far(*map(_AnyItem, chosen))
            elif name in _ROWS and given:
                found.add(_Row(whole))
            elif self.is_array(whole) or isinstance(whole, Part):
                found.add(whole)
            elif name in _SAME_ITEMS:
                wholes += [each for each in self._so_far(*given[:1]) if each not in wholes]
            elif isinstance(whole, cst.Call):
                found.add(Part(whole, key))
        return found

    def _put_in(self, whole: Any, key: str, origins_of: Callable[[Any], set[Any]]) -> list[Any]:
        """The expressions that it was made of or was given later, which this key may pick."""
        items = [(k, item) for container, k, item in self._stores if whole in origins_of(container)]
        if isinstance(whole, (cst.List, cst.Tuple)):
            is_fixed = isinstance(whole, cst.Tuple)
            items += [(str(n) * is_fixed, each.value) for n, each in enumerate(whole.elements)]
        elif isinstance(whole, cst.Dict):
            items += [(text_of(getattr(each, "key", None)), each.value) for each in whole.elements]
        elif isinstance(whole, (cst.ListComp, cst.GeneratorExp, cst.DictComp)):
            items.append(("", whole.value if isinstance(whole, cst.DictComp) else whole.elt))
        return [item for own, item in items if own == key or not (own and key)]

    def _assigned_to(self, node: Any) -> list[Any]:
        """Also as a global of another of the user's modules, or in the body of a class."""
        program = self._program
        *_, module, name = ["", *program.of(node).tree.full_name(node).split(".")]
        trees = (source.tree for source in program.sources if source.path.stem == module)
        values = [value for tree in trees for value in tree.bindings(name, tree.module)]
        values = values or program.values_of(node)
        for tree in (each.tree for each in program.sources if isinstance(node, cst.Attribute)):
            values += [
                tree.parent[target].value
                for target in tree.all(cst.AssignTarget)
                if isinstance(tree.scope[target], cst.ClassDef)
                if dotted(target.target) == node.attr.value
            ]
        return [each for each in values if not isinstance(each, str)]


def _key_of(item: cst.Subscript) -> str:
    index = getattr(item.slice[0].slice, "value", None)
    return index.value if isinstance(index, cst.Integer) else text_of(index)


def _stores_in(program: Program) -> Iterator[tuple[Any, str, Any]]:
    """Each container that is given an item, with the key if that is known, and the item."""
    for source in program.sources:
        for target in source.tree.all(cst.AssignTarget):
            if isinstance(target.target, cst.Subscript):
                yield target.target.value, _key_of(target.target), source.tree.parent[target].value
        for call in source.tree.calls:
            if method(call) in ("append", "insert") and call.args:
                yield receiver(call), "", call.args[-1].value
