"""A parsed file, indexed in one pass: each node's parent, order and scope, and what names mean.

LibCST's scope and parent providers give the same facts, but take some forty times as long as this
index, and about ten times as long as the parse itself.
"""

from __future__ import annotations

import ast
import bisect
import builtins
import dataclasses
import functools
import re
import sys
import warnings
from collections import defaultdict
from typing import Any, Callable, Hashable, Iterator

import libcst as cst
from libcst.metadata import MetadataWrapper, PositionProvider

from tfbridge._source.files.documents import Document
from tfbridge._source.files.lexing import MOST_LINKS, refuse_deep_nesting
from tfbridge._source.findings import Edit, Position, UnreadableError
from tfbridge._v1 import inventory
from tfbridge._v1.availability import has_member, path_of

_SCOPES = {cst.FunctionDef, cst.Lambda, cst.ClassDef}
_SEQUENCES = (cst.Tuple, cst.List)
# Layout, and names that refer to nothing.
_NOT_CODE = re.compile(
    r".*(whitespace|lines).*|[lr](par|bracket|brace)|comma|dot|equal|semicolon|colon|.*_colon"
    r"|header|footer|operator|attr|keyword|name|names|module"
)
_ROOTS = re.compile(r"(?:tensorflow|tfbridge\.v1)(?:\.|$)(?:compat\.v[12](?:\.|$))?|(?=keras\b)")
_LONGEST_ALIAS_CHAIN = 20


@functools.lru_cache(maxsize=None)
def _fields(kind: type[cst.CSTNode]) -> list[str]:
    return [f.name for f in reversed(dataclasses.fields(kind)) if not _NOT_CODE.fullmatch(f.name)]


def dotted(node: object) -> str:
    """`a.b.c` as text; empty for any other expression."""
    if isinstance(node, cst.Attribute):
        owner = dotted(node.value)
        return owner and f"{owner}.{node.attr.value}"
    return node.value if isinstance(node, cst.Name) else ""


def method(call: object) -> str:
    function = call.func if isinstance(call, cst.Call) else None
    return function.attr.value if isinstance(function, cst.Attribute) else ""


def receiver(call: cst.Call) -> cst.BaseExpression:
    """The object whose method is called; for a plain call, the function itself."""
    return call.func.value if isinstance(call.func, cst.Attribute) else call.func


def argument(call: cst.Call, keyword: str, position: int | None = None) -> Any:
    unnamed = [arg.value for arg in call.args if not arg.keyword and not arg.star]
    named = [arg.value for arg in call.args if arg.keyword and arg.keyword.value == keyword]
    return next(iter(named or ([] if position is None else unnamed[position:])), None)


def text_of(node: object) -> str:
    """The content of a plain string literal, unescaped no further."""
    return node.raw_value if isinstance(node, cst.SimpleString) else ""


def parse(document: Document) -> cst.Module:
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 10 * MOST_LINKS))
    try:
        refuse_deep_nesting(document.code)
        try:
            return cst.parse_module(document.code)
        except (cst.ParserSyntaxError, cst.CSTValidationError, SyntaxError, ValueError) as error:
            raise _syntax_problem(document.code, getattr(error, "raw_line", 1)) from None
    except UnreadableError as error:
        error.location = document.location((error.line, 0))
        raise


def _syntax_problem(code: str, line: int) -> UnreadableError:
    """Python's own parser says better what is wrong, and where."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            ast.parse(code)
    except (SyntaxError, ValueError) as error:
        reason = str(getattr(error, "msg", error)).split(". ")[0]
        return UnreadableError(
            f"This is not Python 3 ({reason}). If it is Python 2, convert it first, with 2to3.",
            getattr(error, "lineno", None) or line,
            blocks=True,
        )
    return UnreadableError("LibCST cannot parse this. Upgrade it, or simplify the line.", line)


class Tree:
    def __init__(
        self, document: Document, origin: Callable[[str, bool], str | None] = lambda *_: None
    ) -> None:
        """`origin` follows a name through the user's modules, as `Modules.origin` does."""
        self.document, self.module, self.origin = document, parse(document), origin
        self.parent: dict[cst.CSTNode, Any] = {}
        self.order: dict[cst.CSTNode, int] = {}
        self.scope: dict[cst.CSTNode, Any] = {}
        self._last: dict[cst.CSTNode, int] = {}
        self._nodes: dict[type, list[Any]] = defaultdict(list)
        self._orders: dict[type, list[int]] = defaultdict(list)
        self._index()
        # By scope and name: an import's dotted name, an assigned expression or a definition.
        self._bindings: dict[tuple[cst.CSTNode, str], list[Any]] = defaultdict(list)
        self._meanings: dict[tuple[cst.CSTNode, str], str] = {}
        self.targets: set[cst.CSTNode] = set()
        # The node of each imported name, with its statement and its whole dotted name.
        self.imports: list[tuple[Any, Any, str]] = []
        self.starred: list[str] = []
        self._bind()
        self._uses: dict[str, list[cst.Name]] = defaultdict(list)
        for name in self.all(cst.Name):
            if name not in self.targets:
                self._uses[name.value].append(name)
        self.calls: list[cst.Call] = self.all(cst.Call)
        self.memory: dict[Hashable, Any] = {}
        self._ranges: Any = None

    def _index(self) -> None:
        pending: list[tuple[Any, Any, Any]] = [(self.module, None, self.module)]
        while pending:
            node, parent, scope = pending.pop()
            kind: Any = type(node)
            self.parent[node], self.scope[node] = parent, scope
            self._orders[kind].append(len(self.order))
            self._nodes[kind].append(node)
            self.order[node] = len(self.order)
            for field in _fields(kind):
                value = getattr(node, field)
                inner = node if kind in _SCOPES and field in ("body", "params") else scope
                for child in reversed(value) if type(value) in (list, tuple) else [value]:
                    if hasattr(child, "deep_clone"):
                        pending.append((child, node, inner))
        for node in reversed(list(self.order)):
            self._last.setdefault(self.parent[node], self._last.setdefault(node, self.order[node]))

    def _bind(self) -> None:
        for node in self.all(cst.Import, cst.ImportFrom):
            self._bind_import(node)
        for node in self.all(cst.AssignTarget):
            self._bind_target(node.target, self.parent[node].value)
        for node in self.all(cst.AnnAssign, cst.NamedExpr):
            self._bind_target(node.target, node.value or node)
        for node in self.all(cst.For, cst.CompFor, cst.AugAssign):
            self._bind_target(node.target, node)
        for node in self.all(cst.WithItem):
            if node.asname:
                self._bind_target(node.asname.name, node.item, node)
        for node in self.all(cst.FunctionDef, cst.ClassDef, cst.Param):
            self._bindings[self.scope[node], node.name.value].append(node)
        for node in self.all(cst.Global):
            for item in node.names:
                own = self._bindings.pop((self.scope[node], item.name.value), [])
                self._bindings[self.module, item.name.value].extend(own)

    def _bind_import(self, node: cst.Import | cst.ImportFrom) -> None:
        prefix = ""
        if isinstance(node, cst.ImportFrom):
            prefix = "." * len(node.relative) + (f"{dotted(node.module)}." if node.module else "")
        if isinstance(node.names, cst.ImportStar):
            self.starred.append(prefix[:-1] if prefix.strip(".") else prefix)
            self.parent[node.names] = node
            self.imports.append((node.names, node, self.starred[-1]))
            return
        for alias in node.names:
            name, self.parent[alias] = dotted(alias.name), node
            self.imports.append((alias, node, prefix + name))
            meant = prefix + (name if alias.asname else name.partition(".")[0])
            bound = dotted(alias.asname.name) if alias.asname else name.partition(".")[0]
            self._bindings[self.scope[node], bound].append(meant)

    def _bind_target(self, target: Any, value: Any, anchor: Any = None) -> None:
        self.targets.add(target)
        if isinstance(target, _SEQUENCES):
            is_paired = isinstance(value, _SEQUENCES) and len(value.elements) == len(
                target.elements
            )
            for index, element in enumerate(target.elements):
                part = value.elements[index].value if is_paired else element
                self._bind_target(element.value, part, anchor)
        elif isinstance(target, cst.Name):
            self._bindings[self.scope[anchor or target], target.value].append(value)
        elif dotted(target):  # Such as `self.session`, which every method shares.
            self._bindings[self.module, dotted(target)].append(value)

    def all(self, *kinds: type) -> list[Any]:
        return [node for kind in kinds for node in self._nodes[kind]]

    def within(self, node: cst.CSTNode, kind: type = cst.Call) -> list[Any]:
        """The nodes of a kind in `node`, itself included."""
        orders = self._orders[kind]
        first = bisect.bisect_left(orders, self.order[node])
        return self._nodes[kind][first : bisect.bisect_right(orders, self._last[node])]

    def holds(self, outer: cst.CSTNode, inner: cst.CSTNode) -> bool:
        return self.order[outer] <= self.order[inner] <= self._last[outer]

    def around(self, node: cst.CSTNode) -> Iterator[Any]:
        """The nodes that hold this one, from the nearest up to the edge of its scope."""
        scope, node = self.scope[node], self.parent[node]
        while node is not scope and node is not None:
            yield node
            node = self.parent[node]

    def loops_around(self, node: cst.CSTNode) -> list[cst.For | cst.While]:
        loops = (loop for loop in self.around(node) if isinstance(loop, (cst.For, cst.While)))
        return [loop for loop in loops if self.holds(loop.body, node)]

    def statement(self, node: cst.CSTNode) -> Any:
        while type(self.parent[node]) not in (cst.Module, cst.IndentedBlock):
            node = self.parent[node]
        return node

    def uses(self, name: str) -> list[cst.Name]:
        """Wherever this name is read, in any scope."""
        return self._uses.get(name, [])

    def _key(self, name: str, at: cst.CSTNode) -> tuple[cst.CSTNode, str]:
        scope = own = self.scope[at]
        while scope is not self.module:
            is_visible = scope is own or not isinstance(scope, cst.ClassDef)
            if is_visible and (scope, name) in self._bindings:
                break
            scope = self.scope[scope]
        return scope, name

    def home(self, name: str, at: cst.CSTNode) -> Any:
        """The scope whose variable this name is."""
        return self._key(name, at)[0]

    def bindings(self, name: str, at: cst.CSTNode) -> list[Any]:
        return self._bindings.get(self._key(name, at), [])

    def values(self, node: cst.CSTNode) -> list[Any]:
        """What has been assigned to this name or attribute."""
        return self.bindings(dotted(node), node) if dotted(node) else []

    def value(self, node: cst.CSTNode) -> Any:
        """The one value of a name; any other expression is its own."""
        values = self.values(node)
        return values[0] if len(values) == 1 else node

    def full_name(self, node: cst.CSTNode, hops: int = 0) -> str:
        """What an expression is called in the package that it comes from; else empty."""
        if isinstance(node, cst.Attribute):
            owner = self.full_name(node.value, hops)
            return owner and f"{owner}.{node.attr.value}"
        if not isinstance(node, cst.Name) or hops > _LONGEST_ALIAS_CHAIN:
            return ""
        key = self._key(node.value, node)
        if key not in self._meanings:
            self._meanings[key] = ""
            self._meanings[key] = self._meaning(key, hops)
        return self._meanings[key]

    def _meaning(self, key: tuple[cst.CSTNode, str], hops: int) -> str:
        values = [value for value in self._bindings.get(key, []) if dotted(value) != "None"]
        if not values:
            return self.from_a_star(key[1]) or ""
        # `tf = tf.compat.v1` leaves the import's meaning in force.
        values = [value for value in values if not dotted(value).startswith(f"{key[1]}.")]
        names = [
            self.origin(v, False) or v if isinstance(v, str) else self.full_name(v, hops + 1)
            for v in values
        ]
        is_import = all(isinstance(value, str) for value in values)
        return names[0] if names and (is_import or len(set(names)) == 1) else ""

    def from_a_star(self, name: str) -> str | None:
        """Its full name; empty for something of the user's; None if no `import *` shows it."""
        wholes = {home: f"{home}{'.' * (home[-1] != '.')}{name}" for home in self.starred[::-1]}
        for home, whole in wholes.items():
            found = whole if has_member(home, name) else self.origin(whole, True)
            if found is not None:
                return found
        is_public = not name.startswith("_") and not hasattr(builtins, name)
        gone = (whole for whole in wholes.values() if inventory.entry(path_of(whole) or ""))
        return next(gone, None) if is_public else None

    def maybe_starred(self) -> list[tuple[cst.Name, str]]:
        """Each name that nothing is known to bind, as each `import *` would spell it in full."""
        names = [n for uses in self._uses.values() for n in uses] if self.starred else []
        free = [n for n in names if not (self.values(n) or hasattr(builtins, n.value))]
        unknown = [node for node in free if self.from_a_star(node.value) is None]
        return [(node, f"{home}.{node.value}") for node in unknown for home in self.starred]

    def tf_name(self, node: cst.CSTNode) -> str:
        """The path below `tf` of a name or of what a call calls, in any spelling; else empty."""
        name = self.full_name(node.func if isinstance(node, cst.Call) else node)
        root = _ROOTS.match(name)
        path = name[root.end() :] if root else ""
        return re.sub(r"^(standalone_|python\.|contrib\.)keras\b", "keras", path)

    def references(self) -> list[tuple[cst.CSTNode, str]]:
        """Each longest dotted expression that comes from an import, with its full name."""
        if "references" not in self.memory:
            nodes = sorted(self.all(cst.Name, cst.Attribute), key=self.order.__getitem__)
            outermost = (node for node in nodes if type(self.parent[node]) is not cst.Attribute)
            named = ((node, self.full_name(node)) for node in outermost if node not in self.targets)
            self.memory["references"] = [(node, name) for node, name in named if name]
        return self.memory["references"]

    def mentions(self, pattern: str) -> bool:
        """Whether a name, attribute, keyword or string in the code matches; comments do not."""
        if "words" not in self.memory:
            words = {
                *(node.attr.value for node in self.all(cst.Attribute)),
                *(node.value for node in self.all(cst.Name)),
                *(node.keyword.value for node in self.all(cst.Arg) if node.keyword),
                *(t for t in map(text_of, self.all(cst.SimpleString)) if t.isidentifier()),
            }
            self.memory["words"] = "\n".join(words)
        if pattern not in self.memory:
            self.memory[pattern] = bool(re.search(f"(?m)^(?:{pattern})$", self.memory["words"]))
        return self.memory[pattern]

    def span(self, node: cst.CSTNode) -> tuple[Position, Position]:
        if self._ranges is None:
            wrapper = MetadataWrapper(self.module, unsafe_skip_copy=True)
            self._ranges = wrapper.resolve(PositionProvider)
        found = self._ranges[node]
        return (found.start.line, found.start.column), (found.end.line, found.end.column)

    def replace(self, node: cst.CSTNode, text: str) -> Edit:
        return Edit(*self.span(node), text)

    def source(self, node: cst.CSTNode) -> str:
        return " ".join(self.module.code_for_node(node).split())
