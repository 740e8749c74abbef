"""Finds which of the host's objects an expression may stand for.

An object goes by the expression that made it. The order of the statements is not looked at, so a
name stands for all that is ever assigned to it.
"""

from __future__ import annotations

import collections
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
    if isinstance(first, Part) and isinstance(second, Part):
        may_be_one_key = first.key == second.key or not (first.key and second.key)
        return may_be_one_key and may_be_one(first.whole, second.whole)
    return bool(first == second)


class Origins:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._known: dict[Any, set[Any]] = {}
        self._stores = list(_stores_in(program))
        self._attributes = self._values_of_attributes()
        # The calls that may be of the user's code, where neither the run nor a name says of which.
        self._open = {call for _, call in program.calls() if _is_open(program, call)}

    def of(self, node: Any) -> set[Any]:
        start, size = len(self._known), -1
        self._known_of(node)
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

    def callees(self, call: cst.Call) -> list[Any]:
        """The user's functions that it may call."""
        return self._callees(call, self.of)

    def is_array(self, origin: Any) -> bool:
        seen = self._program.seen(origin)
        if seen.kind or not isinstance(origin, cst.Call):
            return seen.kind == facts.ARRAY and bool(seen.rank)
        return self._program.of(origin).tree.full_name(origin.func).startswith("numpy.")

    def _so_far(self, *nodes: Any) -> set[Any]:
        return set().union(*map(self._known_of, nodes))

    def _known_of(self, node: Any) -> set[Any]:
        return self._known.setdefault(node, set())

    def _step(self, node: Any) -> set[Any]:
        program = self._program
        if isinstance(node, cst.Param):
            function = program.scope(node)
            more = (call for call in self._open if function in self._callees(call, self._known_of))
            given = (program.argument(call, node) for call in (*program.callers(function), *more))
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
        if isinstance(node, cst.BooleanOperation):
            return self._so_far(node.left, node.right)
        if isinstance(node, cst.Call):
            return self._results_of(node)
        if isinstance(node, cst.Attribute) and node.attr.value in _VIEWS:
            return self._so_far(node.value)
        if isinstance(node, (cst.Name, cst.Attribute)):
            values = self._assigned_to(node)
            if isinstance(node, cst.Attribute) and not values:
                return {Part(None, node.attr.value)}
            return self._so_far(*values)
        return {node} if isinstance(node, (cst.BaseExpression, cst.FunctionDef)) else set()

    def _callees(self, call: cst.Call, origins_of: Callable[[Any], set[Any]]) -> list[Any]:
        if call not in self._open:
            return list(filter(None, [self._program.callee(call)]))
        origins = origins_of(call.func)
        functions = [each for each in origins if isinstance(each, (cst.FunctionDef, cst.Lambda))]
        is_an_object = any(self._program.seen(each).kind == facts.OBJECT for each in origins)
        methods = self._program.methods if is_an_object else ()
        return functions + [f for f in methods if f.name.value == "__call__"]

    def _returned_by(self, function: Any) -> list[Any]:
        if isinstance(function, cst.Lambda):
            return [function.body]
        returns = self._program.of(function).tree.within(function, cst.Return)
        return [each.value for each in returns if each.value]

    def _results_of(self, call: cst.Call) -> set[Any]:
        functions, (name, given) = self._callees(call, self._known_of), self._on_data(call)
        results = [each for function in functions for each in self._returned_by(function)]
        found = self._so_far(*results)
        if results and call not in self._open:
            return found
        if name in _ONE_ITEM:
            key = text_of(call.args[0].value) if call.args else ""
            return found | self._items(self._so_far(*given[:1]), key)
        return found | {call} | (self._so_far(*given[:1]) if name in _VIEWS else set())

    def _on_data(self, call: Any) -> tuple[str, list[Any]]:
        """The name of a function or method that is not TensorFlow's, and what it works on."""
        tree = self._program.of(call).tree if isinstance(call, cst.Call) else None
        if tree is None or tree.tf_name(call):
            return "", []
        if method(call) and not self._program.is_a_librarys(call.func):
            return method(call), [receiver(call)]
        return method(call) or dotted(call.func), [arg.value for arg in call.args]

    def _items(self, wholes: Iterable[Any], key: str = "") -> set[Any]:
        found: set[Any] = set()
        wholes = list(wholes)
        for whole in wholes:
            name, given = self._on_data(whole.call if isinstance(whole, _Row) else whole)
            found |= self._so_far(*self._put_in(whole, key, self._known_of))
            if isinstance(whole, _Row):
                columns = given if name == "zip" else [None, given[0]]
                chosen = (each for n, each in enumerate(columns) if each and key in ("", str(n)))
                found |= self._so_far(*map(_AnyItem, chosen))
            elif name in _ROWS and given:
                found.add(_Row(whole))
            elif isinstance(whole, Part) and key and not key.isdigit():
                # A string picks from a dict, where an index may give a view.
                found.add(_named_item(whole, key))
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
        """Also as a global of another module. An attribute goes by its name alone."""
        program = self._program
        *_, module, name = ["", *program.of(node).tree.full_name(node).split(".")]
        trees = (source.tree for source in program.sources if source.path.stem == module)
        values = [value for tree in trees for value in tree.bindings(name, tree.module)]
        values += program.values_of(node)
        if isinstance(node, cst.Attribute) and not program.is_a_librarys(node):
            values += self._attributes.get(node.attr.value, [])
        return [each for each in values if not isinstance(each, (str, cst.AugAssign))]

    def _values_of_attributes(self) -> dict[str, list[Any]]:
        """Those that are set on an object or in the body of a class, and methods and properties."""
        found: dict[str, list[Any]] = collections.defaultdict(list)
        for tree in (source.tree for source in self._program.sources):
            for target in (
                each for each in tree.all(cst.Name, cst.Attribute) if each in tree.targets
            ):
                if isinstance(target, cst.Attribute):
                    found[target.attr.value] += tree.values(target)
                elif isinstance(tree.scope[target], cst.ClassDef):
                    found[target.value] += tree.values(target)
        for function in self._program.methods:
            is_property = function in self._program.properties
            found[function.name.value] += self._returned_by(function) if is_property else [function]
        return {name: list(dict.fromkeys(values)) for name, values in found.items()}


def _is_open(program: Program, call: cst.Call) -> bool:
    tree = program.of(call).tree
    if program.callee(call) or program.is_a_librarys(call.func):
        return False
    if method(call):
        return program.receiver_of(call).kind in ("", facts.OBJECT, facts.CLASS)
    return bool(tree.values(call.func)) or not isinstance(call.func, cst.Name)


def _named_item(whole: Part, key: str) -> Part:
    """It goes by its last two keys, since `node = node["left"]` leads to paths of any length."""
    root = whole.whole.whole if isinstance(whole.whole, Part) else whole.whole
    return Part(Part(root, whole.key), key)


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
