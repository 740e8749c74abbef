"""Works out a test of a version, or of `hasattr(tf, ...)`, from its source. None of it is run."""

from __future__ import annotations

import operator
import re
from typing import Any, Callable, NamedTuple

import libcst as cst

from tfbridge._source.tree import Tree, dotted, method, receiver
from tfbridge._v1.availability import KERAS, Kind, availability, has_member, path_of


class Setting(NamedTuple):
    """Where a program runs."""

    tensorflow: str
    python: tuple[int, ...] | None  # None if it may be any.
    has_1x_names: bool | None  # None if the namespace may be either.


ON_1_15 = Setting("1.15.5", None, True)
NEWEST = Setting("2.22.0", (3, 13, 0), None)
NEWEST_WITH_V1 = NEWEST._replace(has_1x_names=True)

_DEEPEST = 20
_TENSORFLOWS = re.compile(r"(compat\.v[12]\.)?(__version__|(version\.)?VERSION)")
_PARSERS = re.compile(r".*\.((Loose|Strict)?Version|version\.parse|parse_version)")
_COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    cst.Equal: operator.eq,
    cst.NotEqual: operator.ne,
    cst.LessThan: operator.lt,
    cst.LessThanEqual: operator.le,
    cst.GreaterThan: operator.gt,
    cst.GreaterThanEqual: operator.ge,
    cst.In: lambda item, items: item in items,
    cst.NotIn: lambda item, items: item not in items,
}
_CONVERSIONS: dict[str, Any] = {
    "int": int,
    "float": float,
    "str": str,
    "tuple": tuple,
    "list": list,
}


class _Release(NamedTuple):
    numbers: tuple[int, ...]


def truth(tree: Tree, test: cst.CSTNode, setting: Setting, depth: int = 0) -> bool | None:
    """None if the source does not show it."""
    if isinstance(test, cst.BooleanOperation):
        sides = {truth(tree, side, setting, depth + 1) for side in (test.left, test.right)}
        decisive = isinstance(test.operator, cst.Or)
        return decisive if decisive in sides else None if None in sides else not decisive
    try:
        return bool(_Folder(tree, setting).value(test, depth))
    except (ArithmeticError, LookupError, TypeError, ValueError):
        return None


class _Folder(NamedTuple):
    """Each method raises a `LookupError` for what it cannot work out."""

    tree: Tree
    setting: Setting

    def value(self, node: Any, depth: int) -> Any:
        depth += 1
        if depth > _DEEPEST:
            raise LookupError
        if isinstance(node, cst.SimpleString):  # A version has no escapes, and a bad one raises.
            return node.raw_value
        if isinstance(node, (cst.Integer, cst.Float)):
            return node.evaluated_value
        if isinstance(node, (cst.Tuple, cst.List)):
            items = [self.value(element.value, depth) for element in node.elements]
            return items if isinstance(node, cst.List) else tuple(items)
        if isinstance(node, cst.UnaryOperation) and isinstance(node.operator, cst.Not):
            return not self._truth(node.expression, depth)
        if isinstance(node, cst.BooleanOperation):
            return self._truth(node, depth)
        if isinstance(node, cst.Comparison):
            sides = [node.left, *(each.comparator for each in node.comparisons)]
            values = [self.value(side, depth) for side in sides]
            links = zip(node.comparisons, values, values[1:])
            return all(_compared(type(each.operator), a, b) for each, a, b in links)
        if isinstance(node, cst.Subscript) and len(node.slice) == 1:
            return self.value(node.value, depth)[self._index(node.slice[0].slice, depth)]
        return self._call(node, depth) if isinstance(node, cst.Call) else self._name(node, depth)

    def _truth(self, node: cst.CSTNode, depth: int) -> bool:
        found = truth(self.tree, node, self.setting, depth)
        if found is None:
            raise LookupError
        return found

    def _index(self, node: Any, depth: int) -> Any:
        if isinstance(node, cst.Index):
            return self.value(node.value, depth)
        return slice(
            *(end and self.value(end, depth) for end in (node.lower, node.upper, node.step))
        )

    def _name(self, node: cst.CSTNode, depth: int) -> Any:
        name, python = self.tree.full_name(node), self.setting.python
        if _TENSORFLOWS.fullmatch(path_of(name) or ""):
            return self.setting.tensorflow
        if name and python:
            return {
                "sys.version_info": python,
                "sys.version_info.major": python[0],
                "sys.version": ".".join(map(str, python)),
                "six.PY2": python[0] == 2,
                "six.PY3": python[0] == 3,
            }[name]
        values = self.tree.values(node) if isinstance(node, cst.Name) else []
        if len(values) != 1 or not isinstance(values[0], cst.BaseExpression):
            raise LookupError
        return self.value(values[0], depth)

    def _call(self, call: cst.Call, depth: int) -> Any:
        if not call.args or any(arg.star or arg.keyword for arg in call.args):
            raise LookupError
        word, first = dotted(call.func), call.args[0].value
        last = self.value(call.args[-1].value, depth)
        if word == "hasattr":
            return self._has(self.tree.full_name(first), last)
        if word == "map":
            return list(map(_CONVERSIONS[dotted(first)], last))
        if len(call.args) > 1:
            raise LookupError
        if _PARSERS.fullmatch(self.tree.full_name(call.func)):
            return _release(last)
        if method(call) in ("startswith", "split"):
            return getattr(str, method(call))(self.value(receiver(call), depth), last)
        return _CONVERSIONS[word](last)

    def _has(self, module: str, name: str) -> bool:
        """Only for TensorFlow's public modules, whose names are all listed."""
        owner, path = path_of(module), path_of(f"{module}.{name}") or ""
        if owner is None or re.search(rf"{KERAS}|keras|python|\b_", path):
            raise LookupError
        kind, known = availability(path)
        if known == path and kind is Kind.COMMON and has_member(module, name):
            return True
        if known == path and self.setting.has_1x_names and kind in (Kind.ONLY_TF1, Kind.ONLY_TF2):
            return kind is Kind.ONLY_TF1
        if kind is Kind.MISSING and self.setting is not ON_1_15:
            return False
        raise LookupError


def _release(text: Any) -> _Release:
    return _Release((*map(int, str.split(text, ".")), 0, 0)[:3])


def _compared(kind: type, left: Any, right: Any) -> Any:
    """`LooseVersion` may be compared with a string."""
    if isinstance(left, _Release) or isinstance(right, _Release):
        left, right = (v if isinstance(v, _Release) else _release(v) for v in (left, right))
    return _COMPARISONS[kind](left, right)
