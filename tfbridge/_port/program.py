"""The script and the modules of the user's that it imports, and which function calls which."""

from __future__ import annotations

import collections
import os
from pathlib import Path
from typing import Any, Iterator, Sequence

import libcst as cst

from tfbridge._port import tables
from tfbridge._port.source import Source
from tfbridge._port.watching import facts
from tfbridge._port.watching.facts import UNKNOWN, Facts, Seen
from tfbridge._source.files.documents import Document, read_bytes
from tfbridge._source.findings import UnreadableError
from tfbridge._source.rewrites.surroundings import Surroundings
from tfbridge._source.tree import Tree, dotted, method, receiver
from tfbridge.errors import ScriptError

# What these give, for a call that the run did not reach.
_RESULTS = {
    facts.SESSION: "Session InteractiveSession get_default_session",
    facts.GRAPH: "Graph get_default_graph",
    facts.SAVER: "train.Saver",
    facts.WRITER: "summary.FileWriter",
    facts.CONFIG: "ConfigProto GPUOptions",
    facts.SCOPE: "variable_scope get_variable_scope",
    facts.VARIABLE: "Variable get_variable",
}
_FLAGS = ("FLAGS", "argv", "environ", "getenv", "parse_args", "parse_known_args")


class Program:
    def __init__(self, script: str) -> None:
        self.surroundings = around = Surroundings([])
        main = self._tree(script)
        imported = (path for _, _, name in main.imports for path in around.imported(main, name))
        paths = list(dict.fromkeys([os.path.realpath(script), *imported]))
        self.root = Path(os.path.commonpath([os.path.dirname(path) for path in paths]))
        self.sources = []
        for index, path in enumerate(paths):
            tree = self._tree(os.path.relpath(path)) if index else main
            try:
                self.sources.append(Source(tree, Path(path).relative_to(self.root), index))
            except UnreadableError as error:
                raise ScriptError(f"{path}: {error}") from None
        self._sources = {node: each for each in self.sources for node in each.tree.order}
        self.nodes = {source.number(node): node for node, source in self._sources.items()}
        functions = (each for source in self.sources for each in source.tree.all(cst.FunctionDef))
        self.methods = [f for f in functions if isinstance(self.scope(f), cst.ClassDef)]
        self.properties = [
            f for f in self.methods if "property" in (dotted(d.decorator) for d in f.decorators)
        ]
        # The parameters that go, though their functions still seem to use them.
        self.needless_parameters: set[Any] = set()
        self._callees: dict[cst.Call, Any] = {}
        self._callers: dict[cst.FunctionDef, list[cst.Call]] = collections.defaultdict(list)

    def _tree(self, path: str) -> Tree:
        try:
            return self.surroundings.tree(path) or Tree(Document(path, read_bytes(path)))
        except UnreadableError as error:
            raise ScriptError(f"{error.location or path}: {error}") from None

    def learn(self, found: Facts, root: Path) -> None:
        """Take the facts of a run in a copy at `root`."""
        self.facts = found
        functions = {}
        for source in self.sources:
            source.facts = found
            for node in source.tree.all(cst.FunctionDef):
                for start in (node, *node.decorators):
                    functions[str(root / source.path), source.tree.span(start)[0][0]] = node
        for source, call in self.calls():
            places = {tuple(each.callee) for each in source.executions(call)}
            callee = functions.get(places.pop()) if len(places) == 1 else self._named(source, call)
            if callee is not None:
                self._callees[call] = callee
                self._callers[callee].append(call)

    def of(self, node: cst.CSTNode) -> Source:
        return self._sources[node]

    def parent(self, node: cst.CSTNode) -> Any:
        return self.of(node).tree.parent[node]

    def scope(self, node: cst.CSTNode) -> Any:
        return self.of(node).tree.scope[node]

    def text(self, node: cst.CSTNode) -> str:
        return self.of(node).out.text(node)

    def calls(self, names: str = "") -> Iterator[tuple[Source, cst.Call]]:
        """All of them, or those of these names below `tf`."""
        for source in self.sources:
            for call in source.tree.calls:
                if not names or tables.is_one_of(source.tree.tf_name(call), names):
                    yield source, call

    def method_calls(self, kind: str, names: str) -> Iterator[tuple[Source, cst.Call]]:
        """The calls of these methods on an object of this kind."""
        for source, call in self.calls():
            if method(call) in names.split() and self.receiver_of(call).kind == kind:
                yield source, call

    def is_call_of(self, node: Any, names: str) -> bool:
        is_call = isinstance(node, cst.Call)
        return is_call and tables.is_one_of(self.of(node).tree.tf_name(node), names)

    def is_a_librarys(self, node: cst.CSTNode) -> bool:
        """Whether it comes from an import of a module that is not the user's."""
        name = self.of(node).tree.full_name(node)
        own = {part for source in self.sources for part in source.path.with_suffix("").parts}
        return bool(name) and not name.startswith(".") and name.partition(".")[0] not in own

    def callee(self, call: cst.Call) -> Any:
        """The user's function that it calls, or None."""
        return self._callees.get(call)

    def callers(self, function: cst.FunctionDef) -> list[cst.Call]:
        return self._callers.get(function, [])

    def functions_below(self, node: cst.CSTNode) -> list[cst.FunctionDef]:
        """The user's functions that it calls, directly or not."""
        found: list[Any] = [node]
        for each in found:
            callees = map(self.callee, self.of(each).tree.within(each))
            found += [f for f in dict.fromkeys(callees) if f is not None and f not in found]
        return found[1:]

    def class_of(self, scope: cst.CSTNode) -> Any:
        """The class of a method or of a function within one; else None."""
        while not isinstance(scope, (cst.ClassDef, cst.Module)):
            scope = self.scope(scope)
        return scope if isinstance(scope, cst.ClassDef) else None

    def argument(self, call: cst.Call, parameter: cst.Param) -> Any:
        """The `Arg` that a call of the user's function gives for it, or None."""
        function = self.scope(parameter)
        names = [each.name.value for each in function.params.params]
        if isinstance(self.scope(function), cst.ClassDef) and names[:1] in (["self"], ["cls"]):
            del names[0]
        given = dict(zip(names, (arg for arg in call.args if not arg.keyword and not arg.star)))
        given.update((arg.keyword.value, arg) for arg in call.args if arg.keyword)
        return given.get(parameter.name.value)

    def seen_argument(self, call: cst.Call, argument: cst.Arg) -> Seen:
        key = argument.keyword.value if argument.keyword else str(call.args.index(argument))
        executions = self.of(call).executions(call)
        return (
            executions[0].arguments.get(key, UNKNOWN) if executions else self.seen(argument.value)
        )

    def receiver_of(self, call: cst.Call) -> Seen:
        executions = self.of(call).executions(call)
        return executions[0].receiver if executions else self.seen(receiver(call))

    def seen(self, node: Any, depth: int = 0) -> Seen:
        """What an expression is, from the run or else from what was assigned to it."""
        if depth > 8 or node not in self._sources:
            return UNKNOWN
        source = self.of(node)
        if source.seen(node).kind:
            return source.seen(node)
        if isinstance(node, cst.Call):
            name = source.tree.tf_name(node)
            kinds = [kind for kind, names in _RESULTS.items() if tables.is_one_of(name, names)]
            kinds += [
                facts.OPTIMIZER for row in tables.rows_for(name) if row.kind == facts.OPTIMIZER
            ]
            return Seen(kinds[0]) if kinds else UNKNOWN
        if isinstance(node, cst.Param):
            given = ((call, self.argument(call, node)) for call in self.callers(self.scope(node)))
            return _agreed([self._given(call, arg, depth) for call, arg in given if arg])
        is_graph = isinstance(node, cst.Attribute) and node.attr.value == "graph"
        if is_graph and self.seen(node.value, depth + 1).kind == facts.SESSION:
            return Seen(facts.GRAPH)
        return _agreed([self.seen(value, depth + 1) for value in self.values_of(node)])

    def values_of(self, node: Any) -> list[Any]:
        """What has been assigned to a name, or to an attribute in any of the user's classes."""
        tree = self.of(node).tree
        values = tree.values(node)
        if isinstance(node, cst.Attribute) and not values and not tree.full_name(node):
            trees = (each.tree for each in self.sources)
            values = [v for t in trees for v in t.bindings(f"self.{node.attr.value}", t.module)]
        return [value for value in values if value in self._sources and value is not node]

    def may_vary(self, node: Any) -> bool:
        """Whether an expression's value can be traced back to the command line, or to a choice."""
        found = [node]
        for each in found:
            tree = self.of(each).tree
            if isinstance(each, cst.Param):
                given = (self.argument(call, each) for call in self.callers(self.scope(each)))
                found += [arg.value for arg in given if arg and arg.value not in found]
                continue
            names = [*tree.within(each, cst.Name), *tree.within(each, cst.Attribute)]
            texts = [*map(tree.full_name, names), *map(method, tree.within(each))]
            if any(text.rpartition(".")[2] in _FLAGS for text in texts):
                return True
            if tree.within(each, cst.IfExp) or any(map(self._is_set_in_a_branch, names)):
                return True
            values = (value for name in names for value in self.values_of(name))
            followed = (v for v in values if isinstance(v, (cst.BaseExpression, cst.Param)))
            found += [value for value in dict.fromkeys(followed) if value not in found]
        return False

    def _is_set_in_a_branch(self, name: Any) -> bool:
        tree = self.of(name).tree
        values = [value for value in tree.values(name) if isinstance(value, cst.BaseString)]
        branches = (
            node for value in values for node in tree.around(value) if isinstance(node, cst.If)
        )
        return len(tree.values(name)) > 1 and not all(tree.holds(each, name) for each in branches)

    def _given(self, call: cst.Call, argument: cst.Arg, depth: int) -> Seen:
        is_reached = self.of(call).executions(call)
        return (
            self.seen_argument(call, argument)
            if is_reached
            else self.seen(argument.value, depth + 1)
        )

    def _named(self, source: Source, call: cst.Call) -> Any:
        """The function that a call can be seen to mean without running it."""
        tree, name = source.tree, method(call) or dotted(call.func)
        if tree.tf_name(call):
            return None
        found = [
            v for v in tree.values(call.func) if isinstance(v, (cst.FunctionDef, cst.ClassDef))
        ]
        owner = self.seen(receiver(call)) if method(call) else UNKNOWN
        if dotted(receiver(call)) == "self" and method(call):
            found = _members(self.class_of(tree.scope[call]), name)
        elif owner.kind == facts.OBJECT:
            classes = (c for each in self.sources for c in each.tree.all(cst.ClassDef))
            found = [m for c in classes if c.name.value == owner.name for m in _members(c, name)]
        elif not found and not (method(call) and not tree.full_name(call.func)):
            homes = {*tree.full_name(call.func).split("."), *".".join(tree.starred).split(".")}
            modules = (each.tree.module for each in self.sources if each.path.stem in homes)
            found = [member for module in modules for member in _members(module, name)]
        if len(found) == 1 and isinstance(found[0], cst.ClassDef):
            found = _members(found[0], "__init__")
        return found[0] if len(found) == 1 else None


def _members(holder: Any, name: str) -> list[Any]:
    body = () if holder is None else getattr(holder.body, "body", holder.body)
    definitions = (each for each in body if isinstance(each, (cst.FunctionDef, cst.ClassDef)))
    return [each for each in definitions if each.name.value == name]


def _agreed(found: Sequence[Seen]) -> Seen:
    known = [seen for seen in found if seen.kind not in ("", facts.NONE)]
    return known[0] if len({seen.kind for seen in known}) == 1 else UNKNOWN
