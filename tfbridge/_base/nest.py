"""The one walk of nested data. Mappings, lists and tuples are containers, and all else is a leaf.

Unlike `tf.nest`, it keeps a dict's own order and needs no keys that can be sorted.
"""

from __future__ import annotations

import collections
import copy
from collections.abc import Mapping
from typing import Any, Callable, Iterable, Iterator

# Says that a container, such as a list of numbers, is to be taken whole.
IsLeaf = Callable[[Any], bool]


def _never(value: object) -> bool:
    return False


def _children(value: object, is_leaf: IsLeaf) -> Iterable[tuple[Any, Any]] | None:
    """The keys or positions in a container, each with its item; None for a leaf."""
    if not isinstance(value, (list, tuple, Mapping)) or is_leaf(value):
        return None
    return value.items() if isinstance(value, Mapping) else enumerate(value)


def _rebuilt(like: Any, items: list[Any]) -> Any:
    if isinstance(like, (collections.OrderedDict, collections.defaultdict)):
        twin = copy.copy(like)
        twin.update(zip(like, items))
        return twin
    if isinstance(like, Mapping):
        return dict(zip(like, items))
    if hasattr(like, "_fields"):
        return like._make(items)
    return tuple(items) if isinstance(like, tuple) else items


def leaves(value: Any, is_leaf: IsLeaf = _never) -> Iterator[Any]:
    children = _children(value, is_leaf)
    if children is None:
        yield value
    else:
        for _, item in children:
            yield from leaves(item, is_leaf)


def labelled_leaves(value: Any, label: str, is_leaf: IsLeaf = _never) -> Iterator[tuple[str, Any]]:
    """Each leaf with the expression that gives it, such as `x['ids'][0]`."""
    children = _children(value, is_leaf)
    if children is None:
        yield label, value
    else:
        for key, item in children:
            yield from labelled_leaves(item, f"{label}[{key!r}]", is_leaf)


def map_leaves(function: Callable[[Any], Any], value: Any, is_leaf: IsLeaf = _never) -> Any:
    """The same nesting, in new containers, with `function(leaf)` for each leaf."""
    children = _children(value, is_leaf)
    if children is None:
        return function(value)
    return _rebuilt(value, [map_leaves(function, item, is_leaf) for _, item in children])


def with_leaves(like: Any, items: Iterable[Any], is_leaf: IsLeaf = _never) -> Any:
    """The nesting of `like`, with `items` for its leaves."""
    remaining = iter(items)
    return map_leaves(lambda _: next(remaining), like, is_leaf)
