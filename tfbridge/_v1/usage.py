"""Lists the imports and dotted names in Python source, for `dialect`.

It uses Python's own parser, because `tfbridge run` cannot wait for LibCST to load.
"""

from __future__ import annotations

import ast
import contextlib
import re
import warnings
from typing import NamedTuple

from tfbridge._v1.availability import has_member

# What shows that code allows for a name's absence: the errors it catches, and the tests it makes.
ABSENCE_ERRORS = re.compile("Import|Attribute|ModuleNot")
VERSION_TESTS = re.compile(r"^(hasattr|dir)$|(^|\.)(__version__|VERSION)$")
LONGEST_GUARDED_BLOCK = 3  # A bare `except` around more statements is there for something else.

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_FRAGMENT = re.compile(r"(?m)^[ \t]*((?:from|import) .*)|#.*|((?:\w+|\))(?:\.\w+)+(?:\(\))?)")


class Use(NamedTuple):
    """A dotted name, spelled as in the package that it comes from."""

    name: str
    is_guarded: bool  # The code allows for its absence.
    always_runs: bool  # It is in no function, branch or `try`.


class Usage:
    def __init__(self, source: str | bytes) -> None:
        self.imports: set[str] = set()  # Relative ones keep their dots.
        self.uses: set[Use] = set()
        self.assigned: set[str] = set()  # Such as `tf.model = ...`.
        self.calls: list[tuple[str, ast.Call]] = []  # Each with the name of what it calls.
        self.methods: set[str] = set()  # Every method that is called, on anything.
        self._starred: list[str] = []
        self._source = source.encode("utf-8", "replace") if isinstance(source, str) else source
        # A function is read after the code around it, whose later imports it can see.
        self._scopes: list[tuple[list[ast.AST], dict[str, str]]] = [([_parse(source)], {})]
        for index, (nodes, aliases) in enumerate(self._scopes):
            own = {arg.arg: "" for node in nodes[:1] for arg in _parameters(node)}
            self._read(nodes, {**aliases, **own} if index else aliases, always_runs=index == 0)

    def text_from(self, node: ast.expr) -> bytes:
        """The rest of the line on which an expression starts."""
        line = self._source.splitlines()[node.lineno - 1 : node.lineno]
        return b"".join(line)[node.col_offset :]

    def _read(self, nodes: list[ast.AST], aliases: dict[str, str], always_runs: bool) -> None:
        pending = [(node, False, always_runs) for node in reversed(nodes)]
        while pending:
            node, is_guarded, always_runs = pending.pop()
            if isinstance(node, (ast.Import, ast.ImportFrom)):
                self.uses.update(Use(n, is_guarded, always_runs) for n in self._bind(node, aliases))
                continue
            if isinstance(node, (ast.Name, ast.Attribute)):
                name = self._full_name(node, aliases)
                if name and isinstance(node.ctx, ast.Load):
                    self.uses.add(Use(name, is_guarded, always_runs))
                elif name and isinstance(node, ast.Attribute):
                    self.assigned.add(name)
                if name or isinstance(node, ast.Name):
                    continue
            elif isinstance(node, ast.Call):
                self.calls.append((self._full_name(node.func, aliases), node))
                self.methods.add(getattr(node.func, "attr", ""))
            elif isinstance(node, ast.Assign):
                self._assign(node, aliases)
            elif isinstance(node, (ast.If, ast.IfExp, ast.Try)):
                is_guarded, always_runs = is_guarded or _is_guard(node), False
            children = list(ast.iter_child_nodes(node))
            if isinstance(node, _FUNCTIONS):
                self._scopes.append((children, aliases))
            else:
                pending += [(child, is_guarded, always_runs) for child in reversed(children)]

    def _bind(self, node: ast.Import | ast.ImportFrom, aliases: dict[str, str]) -> list[str]:
        """Note what an import binds, and return the names that it imports."""
        prefix = ""
        if isinstance(node, ast.ImportFrom):
            prefix = "." * node.level + (f"{node.module}." if node.module else "")
        names = []
        for alias in node.names:
            if alias.name == "*":
                self._starred.append(prefix[:-1])
                names.append(prefix[:-1])
                continue
            names.append(prefix + alias.name)
            top = alias.name.partition(".")[0]
            # Of two imports under one name, the second is a fallback.
            if not aliases.get(alias.asname or top):
                aliases[alias.asname or top] = prefix + (alias.name if alias.asname else top)
        self.imports.update(names)
        return names

    def _assign(self, node: ast.Assign, aliases: dict[str, str]) -> None:
        """Follow `K = tf.keras.backend`. `tf = tf.compat.v1` leaves the import's meaning."""
        for target in node.targets:
            if isinstance(target, ast.Name) and not aliases.get(target.id):
                aliases[target.id] = self._full_name(node.value, aliases)

    def _full_name(self, node: ast.AST, aliases: dict[str, str]) -> str:
        members: list[str] = []
        while isinstance(node, ast.Attribute):
            members.append(node.attr)
            node = node.value
        if not isinstance(node, ast.Name):
            return ""
        root = aliases.get(node.id)
        if root is None:
            homes = (home for home in reversed(self._starred) if has_member(home, node.id))
            root = next((f"{home}.{node.id}" for home in homes), "")
        return root and ".".join([root, *reversed(members)])


def _parameters(node: ast.AST) -> list[ast.arg]:
    return [*node.args, *node.kwonlyargs] if isinstance(node, ast.arguments) else []


def _words(node: ast.AST) -> list[str]:
    return [getattr(part, "id", None) or getattr(part, "attr", "") for part in ast.walk(node)]


def _is_guard(node: ast.If | ast.IfExp | ast.Try) -> bool:
    if not isinstance(node, ast.Try):
        return any(map(VERSION_TESTS.search, _words(node.test)))
    return any(
        any(map(ABSENCE_ERRORS.search, _words(handler.type)))
        if handler.type
        else len(node.body) <= LONGEST_GUARDED_BLOCK
        for handler in node.handlers
    )


def _parse(source: str | bytes) -> ast.Module:
    """Of source that is for another Python, only the imports and dotted names are kept."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        with contextlib.suppress(SyntaxError, ValueError, RecursionError, MemoryError):
            return ast.parse(source)
        module = ast.parse("")
        text = source if isinstance(source, str) else source.decode("latin-1")
        for statement, name in _FRAGMENT.findall(text):
            with contextlib.suppress(SyntaxError, ValueError, RecursionError, MemoryError):
                module.body += ast.parse(statement or re.sub(r"^\)", "()", name)).body
        return module
