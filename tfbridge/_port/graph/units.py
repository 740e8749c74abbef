"""The statements of the code that builds and runs the graph, and the names that they define."""

from __future__ import annotations

import enum
from typing import Any, Callable, Iterator, NamedTuple, Sequence

import libcst as cst

from tfbridge._port.source import Source
from tfbridge._port.watching import facts
from tfbridge._port.watching.facts import UNKNOWN, Seen
from tfbridge._source.tree import dotted


class Role(enum.Enum):
    HOST = enum.auto()  # It stays where it is.
    INPUT = enum.auto()  # It makes a placeholder or takes an iterator's next batch.
    GRAPH = enum.auto()  # Each run computes it again, so it moves into a function.


class Unit:
    """A statement that moves as a whole, or the first line of a block that stays."""

    def __init__(
        self,
        source: Source,
        node: Any,
        scope: Any,
        home: Any,
        contexts: Sequence[Any] = (),
        parts: Sequence[Any] | None = None,
    ) -> None:
        """`home` is `scope`, or its class. `contexts` are the `with` items that were around it."""
        self.source, self.node, self.scope, self.home = source, node, scope, home
        self.contexts, self.parts = contexts, [node] if parts is None else parts
        # Whether it runs the graph, or calls code that builds one. Then it cannot move.
        self.is_fixed = parts is not None
        # All of the statement, or one of the values in `a, b = x, y`.
        self.code = node
        # Puts its lines in a `with` or an `if`.
        self.wrappers: list[Callable[[str], str]] = []
        self.role = Role.HOST
        self.values: list[Value] = []
        self.reads: list[Read] = []
        # Those that it must follow, and takes nothing from.
        self.after: list[Read] = []
        # Stands for its having run, where it has no name.
        self.handle = Value(self, (scope, ""))

    @property
    def position(self) -> int:
        return self.source.number(self.code)

    @property
    def is_definition(self) -> bool:
        return isinstance(self.node, (cst.FunctionDef, cst.ClassDef))

    @property
    def small(self) -> Any:
        """Its only small statement, or None."""
        is_line = isinstance(self.node, cst.SimpleStatementLine) and len(self.node.body) == 1
        return self.node.body[0] if is_line else None

    @property
    def assigned(self) -> Any:
        """The right side, if it is a plain assignment; else None."""
        if self.code is not self.node:
            return self.code
        return self.small.value if isinstance(self.small, cst.Assign) else None

    def lines(self) -> str:
        """Its text, where it has moved."""
        out = self.source.out
        if self.code is self.node:
            return out.lines(self.node)
        code = out.dedented(" = ".join(map(out.text, self.parts)), self.node) + "\n"
        elements = self.small.value.elements if self.code is not self.small.value else ()
        is_first = not elements or self.code is elements[0].value
        return out.comments(self.node) * is_first + self.wrapped(code)

    def wrap(self, wrapper: Callable[[str], str]) -> None:
        self.wrappers.append(wrapper)
        if self.code is self.node:
            self.source.out.edits_of(self.node).around = self.wrapped

    def wrapped(self, code: str) -> str:
        for wrapper in self.wrappers:
            code = wrapper(code)
        return code

    def calls(self) -> Iterator[cst.Call]:
        calls = (call for part in self.parts for call in self.source.tree.within(part))
        return (call for call in calls if not self.source.is_dropped(call, self.code))

    def graph_reads(self) -> list[Read]:
        return [read for read in self.reads if read.value.is_graph]


class Value:
    """What one statement makes of one name, or of one attribute of `self`."""

    def __init__(self, unit: Unit, key: tuple[Any, str], seen: Seen = UNKNOWN) -> None:
        self.unit, self.key, self.seen = unit, key, seen
        # The nodes that set it, and the text that stands for it in the port.
        self.targets: list[Any] = []
        self.name = key[1]
        # The value that its statement changes, where it does not replace that.
        self.earlier: Value | None = None
        # For a parameter: the value that its only caller gives it.
        self.given: Read | None = None

    @property
    def is_graph(self) -> bool:
        return self.unit.role is not Role.HOST

    @property
    def is_attribute(self) -> bool:
        return isinstance(self.key[0], cst.ClassDef)

    @property
    def is_op(self) -> bool:
        return self.seen.is_all(facts.OP)


class Read(NamedTuple):
    """`owner` is the object whose attribute it is. `node` is None where a function reads it."""

    value: Value
    node: Any = None
    owner: Any = None


def stores_in(source: Source, part: Any) -> Iterator[tuple[Any, Seen, bool]]:
    """Each name or attribute that it sets, with its value, and whether that changes the old one."""
    tree = source.tree
    for kind in (cst.Name, cst.Attribute, cst.Subscript):
        for target in tree.within(part, kind):
            is_inner = any(isinstance(n, cst.CompFor) for n in tree.around(target))
            if target not in tree.targets or tree.scope[target] is not tree.scope[part] or is_inner:
                continue
            root = target
            while not is_variable(root) and isinstance(root, (cst.Attribute, cst.Subscript)):
                root = root.value
            changes = root is not target or isinstance(tree.parent[target], cst.AugAssign)
            if is_variable(root) and not source.is_dropped(target, part):
                yield root, UNKNOWN if changes else _seen_at(source, target), changes


def is_variable(node: object) -> bool:
    """Whether it is a name other than `self`, or an attribute of that."""
    words = dotted(node).split(".")
    return bool(words[0]) and len(words) == (2 if words[0] == "self" else 1)


def _seen_at(source: Source, target: Any) -> Seen:
    parent = source.tree.parent[target]
    if isinstance(parent, cst.AssignTarget):
        return source.seen(source.tree.parent[parent].value)
    if isinstance(parent, cst.Element):
        group = source.tree.parent[parent]
        items = _seen_at(source, group).items
        if _seen_at(source, group).kind == facts.NEST and len(items) == len(group.elements):
            return items[group.elements.index(parent)]
    return UNKNOWN
