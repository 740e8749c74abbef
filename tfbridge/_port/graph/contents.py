"""Finds the host's arrays and lists that are changed in place.

The graph had a copy of an array from when it was built. Another name for it would not be one.
"""

from __future__ import annotations

from typing import Any, Iterable, Iterator

import libcst as cst

from tfbridge._port.graph.origins import Origins, Part, may_be_one
from tfbridge._port.program import Program
from tfbridge._port.watching import facts
from tfbridge._source.tree import argument, dotted, method, receiver

_OF_LISTS = ("append", "clear", "extend", "insert", "pop", "remove", "reverse", "sort")
_CHANGING_METHODS = (*_OF_LISTS, "fill", "itemset", "partition", "put", "resize")
# These change their first argument.
_CHANGING_FUNCTIONS = ("at", "copyto", "fill_diagonal", "place", "put", "putmask", "shuffle")
_LAYOUT = ("dtype", "ndim", "shape", "size")


def changed_in(program: Program, code: Any) -> Iterator[Any]:
    """The expressions whose objects this code may change in place."""
    tree = program.of(code).tree
    for item in tree.within(code, cst.Subscript):
        if item in tree.targets or isinstance(tree.parent[item], cst.Del):
            yield item.value
    yield from (statement.target for statement in tree.within(code, cst.AugAssign))
    for call in (each for each in tree.within(code) if program.callee(each) is None):
        words = tree.full_name(call.func).split(".")
        package, name = words[0], words[-1]
        is_changing = package in ("numpy", "random") and name in _CHANGING_FUNCTIONS
        if call.args and (is_changing or method(call) == "shuffle"):
            yield call.args[0].value
        elif method(call) in _CHANGING_METHODS and not program.is_a_librarys(call.func):
            yield receiver(call)
        yield from filter(None, [argument(call, "out")])


class Changes:
    """What the later code changes in place. `doubtful` may be numbers, which `+=` only replaces."""

    def __init__(self, program: Program, origins: Origins, changed: Iterable[Any]) -> None:
        self._program, self._origins = program, origins
        self._changed: set[Any] = set()
        doubtful: set[Any] = set()
        for node in changed:
            seen, parent = program.seen(node), program.parent(node)
            is_sure = not isinstance(parent, cst.AugAssign) or _is_data(seen)
            for origin in origins.of(node):
                if self._is_known_as_data(origin) or (is_sure and self._is_unknown(origin)):
                    self._changed.add(origin)
                elif self._is_unknown(origin) and not (seen.kind or _is_an_attribute(origin)):
                    doubtful.add(origin)
        self.doubtful = doubtful - self._changed
        self._changed |= doubtful

    def __bool__(self) -> bool:
        return bool(self._changed)

    def of(self, node: Any) -> set[Any]:
        """Those that are read here and changed later. An array's shape does not change."""
        parent = self._program.parent(node)
        if isinstance(parent, cst.Attribute):
            is_of_its_layout = parent.attr.value in _LAYOUT
        else:
            call = self._program.parent(parent) if isinstance(parent, cst.Arg) else None
            is_measured = dotted(getattr(call, "func", None)) == "len"
            is_of_its_layout = is_measured and all(map(self._origins.is_array, self._read(node)))
        return set() if is_of_its_layout else self._among(self._read(node))

    def are_in_an_item_of(self, node: Any) -> bool:
        """Whether it is read as a whole, and holds one that is changed. A copy would share that."""
        parent = self._program.parent(node)
        if isinstance(parent, cst.Subscript) and parent.value is node:
            return False
        wholes = (each for each in self._read(node) if not self._origins.is_array(each))
        lists = (each for each in wholes if not isinstance(each, (cst.Dict, cst.DictComp)))
        return any(self._among(self._origins.held_by(each)) for each in lists)

    def _read(self, node: Any) -> set[Any]:
        return self._origins.of(node) if self._changed else set()

    def _among(self, origins: set[Any]) -> set[Any]:
        return {each for each in self._changed if any(may_be_one(each, o) for o in origins)}

    def _is_known_as_data(self, origin: Any) -> bool:
        is_list = isinstance(origin, (cst.List, cst.ListComp))
        return is_list or self._origins.is_array(origin) or _is_data(self._program.seen(origin))

    def _is_unknown(self, origin: Any) -> bool:
        is_computed = isinstance(origin, (Part, cst.Call, cst.BinaryOperation, cst.UnaryOperation))
        is_counted = (
            isinstance(origin, Part) and dotted(getattr(origin.whole, "func", None)) == "range"
        )
        return is_computed and not (is_counted or self._program.seen(origin).kind)


def _is_data(seen: facts.Seen) -> bool:
    """Whether it is an array or a list."""
    return seen.name == "list" or (seen.kind == facts.ARRAY and bool(seen.rank))


def _is_an_attribute(origin: Any) -> bool:
    """Of a library's object, as `args.rate` is. These are taken for numbers."""
    return isinstance(origin, Part) and origin.whole is None
