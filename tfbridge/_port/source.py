"""One of the user's files, with what the run showed of it and the edits that port it."""

from __future__ import annotations

import keyword
import re
from pathlib import Path
from typing import Any, Iterator, NamedTuple

import libcst as cst

from tfbridge._port.semicolons import with_lines_split
from tfbridge._port.text import Rewriter
from tfbridge._port.watching.facts import UNKNOWN, Execution, Facts, Seen
from tfbridge._source.tree import Tree, dotted

MARK = "# TODO(port):"
_NODES_IN_A_FILE = 10**6
_COMPREHENSIONS = (cst.ListComp, cst.SetComp, cst.DictComp, cst.GeneratorExp)
# The port may import these.
_RESERVED = ("tf", "keras", "tfbridge", "absl", "functools", "operator", "sys")


class Remark(NamedTuple):
    path: str
    line: int
    text: str

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.text}"


class Source:
    def __init__(self, tree: Tree, path: Path, index: int) -> None:
        """`path` is its place in the port's folder."""
        self.tree, self._line_numbers = with_lines_split(tree)
        self.path, self.out = path, Rewriter(self.tree)
        self._first_number = index * _NODES_IN_A_FILE
        self.facts = Facts({}, {}, set(), {}, (), set(), {})
        self.left: dict[Remark, cst.CSTNode] = {}
        self.notes: list[Remark] = []
        # Code that is not in the port, and for a call the expressions that it takes from elsewhere.
        self.dropped: set[cst.CSTNode] = set()
        self.borrowed: dict[cst.CSTNode, list[cst.CSTNode]] = {}
        # Those of the dropped expressions that become statements of their own.
        self.moved: set[cst.CSTNode] = set()
        # The lists that are fed, and have been made arrays.
        self.arrays: set[cst.CSTNode] = set()
        # What this file calls each helper that it may use.
        self.helpers: dict[str, str] = {}
        # For a `while` that has become a `for`, the node whose text gives its items.
        self.new_loops: dict[cst.CSTNode, cst.CSTNode] = {}
        # The nodes whose new text uses the loop.
        self.loop_users: list[cst.CSTNode] = []
        self._local_names: dict[cst.FunctionDef, set[str]] = {}
        self._shared: dict[str, str] = {}
        self._names = set(re.findall(r"\w+", " ".join(self._words())))

    def number(self, node: cst.CSTNode) -> int:
        return self._first_number + self.tree.order[node]

    def executions(self, call: cst.CSTNode) -> list[Execution]:
        return self.facts.calls.get(self.number(call), [])

    def seen(self, node: cst.CSTNode) -> Seen:
        """What an assigned expression or a call gave, the first time."""
        values = self.facts.values.get(self.number(node)) or [
            e.result for e in self.executions(node)
        ]
        return values[0] if values else UNKNOWN

    def is_reached(self, node: cst.CSTNode) -> bool:
        """Whether the run came to a line of this block, or of the statement that holds it."""
        tree, lines = self.tree, (cst.SimpleStatementLine, cst.SimpleStatementSuite)
        holders = (
            each
            for each in (node, *tree.around(node))
            if isinstance(each, (*lines, cst.BaseSuite, cst.BaseStatement))
        )
        holder = next(holders, node)
        inner = (line for kind in lines for line in tree.within(holder, kind))
        return any(self.number(line) in self.facts.reached for line in inner)

    def remark(self, node: cst.CSTNode, text: str) -> Remark:
        return Remark(self.tree.document.path, self.line_of(node), text)

    def remark_at(self, line: int, text: str) -> Remark:
        """`line` is one of the tree's. The remark has its number in the user's file."""
        return Remark(self.tree.document.path, self._line_numbers[line - 1], text)

    def line_of(self, node: cst.CSTNode) -> int:
        """In the user's file."""
        return self._line_numbers[self.tree.span(node)[0][0] - 1]

    def place(self, node: cst.CSTNode) -> str:
        """Its file and line, for a message about another place."""
        return f"{self.path}:{self.line_of(node)}"

    def leave(self, node: cst.CSTNode, reason: str, form: str) -> None:
        self.left.setdefault(self.remark(node, f"{reason}. Write {form}."), node)

    def leave_if_kept(self, node: cst.CSTNode, reason: str, form: str) -> None:
        """Only if no other edit takes this node out of the port."""
        self.out.wrap(node, lambda text: self.leave(node, reason, form) or text)  # type: ignore[func-returns-value]

    def remove(self, statement: cst.CSTNode, about: str = "") -> None:
        """Its comments stay, except those that match `about`, which would now be untrue."""
        edits = self.out.edits_of(statement)
        if not edits.is_removed:
            comments = self.out.comments(statement)
            edits.is_removed = True
            self.dropped.add(statement)
            edits.before.append("" if about and re.search(f"(?i){about}", comments) else comments)

    def remove_part(self, node: cst.CSTNode, about: str = "") -> None:
        """Remove the small statement that holds this node, which may share its line."""
        small = next(
            n for n in (node, *self.tree.around(node)) if isinstance(n, cst.BaseSmallStatement)
        )
        line = self.tree.parent[small]
        if isinstance(line, cst.SimpleStatementLine) and len(line.body) == 1:
            self.remove(line, about)
        else:
            self.out.replace(small, "pass")
            self.dropped.add(small)

    def is_dropped(self, node: cst.CSTNode, within: cst.CSTNode | None = None) -> bool:
        """From the code `within`, or else from the port as a whole."""
        while node is not None and node is not within:
            if node in self.dropped and (within is not None or node not in self.moved):
                return True
            node = self.tree.parent[node]
        return False

    def is_statement(self, call: cst.CSTNode) -> bool:
        """Whether its result is not used."""
        return isinstance(self.tree.parent[call], cst.Expr)

    def fresh(self, wanted: str, suffix: str = "", within: Any = None) -> str:
        """A name that this file does not use yet; or that a function does not, and cannot see."""
        taken = self._names.union(*self._local_names.values())
        is_local = (
            isinstance(within, cst.FunctionDef) and self.tree.scope[within] is self.tree.module
        )
        if is_local:
            taken = self._names | self._local_names.setdefault(within, set())
        base = re.sub(r"\W+", "_", wanted).strip("_") or suffix or "value"
        base = f"_{base}" if base[0].isdigit() else base
        numbered = (f"{base}_{number}" for number in range(2, len(taken) + 3))
        for name in (base, *([f"{base}_{suffix}"] if suffix else []), *numbered):
            if name not in taken and name not in _RESERVED and not keyword.iskeyword(name):
                break
        (self._local_names[within] if is_local else self._names).add(name)
        return name

    def shared_name(self, wanted: str, suffix: str = "") -> str:
        """A fresh name that is the same each time it is asked for."""
        if wanted not in self._shared:
            self._shared[wanted] = self.fresh(wanted, suffix)
        return self._shared[wanted]

    def step(self) -> str:
        """The name of a step's first parameter."""
        return self.shared_name("step")

    def name_the_step(self, is_taken: bool) -> None:
        """It may hide a `step` of the user's, unless code that needs both reads that."""
        self._shared["step"] = self.fresh("this_step") if is_taken else "step"

    def loop(self) -> str:
        return self.shared_name("loop", "session")

    def spelled(self, text: str) -> str:
        """Text from a table, with this file's quotes and its names for the helpers."""

        def helper(found: re.Match[str]) -> str:
            name = found[1]
            if name not in self.helpers:
                bindings = self.tree.bindings(name, self.tree.module)
                is_import = bindings and all(isinstance(each, str) for each in bindings)
                is_free = is_import and all(each.startswith("tensorflow") for each in bindings)
                is_variable = any(dotted(target) == name for target in self.tree.targets)
                is_taken = is_variable or name in self._definitions() or (bindings and not is_free)
                self.helpers[name] = self.fresh(f"{name}_fn") if is_taken else name
            return self.helpers[name]

        return re.sub(r"\bhelpers\.(\w+)", helper, text).replace('"', self.out.quote)

    def literal(self, text: str) -> str:
        plain = repr(text)
        return (
            plain if re.search("[\"']", text) else f"{self.out.quote}{plain[1:-1]}{self.out.quote}"
        )

    def free_names(self, node: cst.CSTNode) -> Iterator[cst.Name]:
        """The names that it reads, but for those of the functions and comprehensions in it."""
        tree = self.tree
        names = [name for name in tree.within(node, cst.Name) if not self.is_dropped(name, node)]
        for inner in (*tree.within(node), node):
            borrowed = self.borrowed.get(inner, ())
            names += [name for each in borrowed for name in tree.within(each, cst.Name)]
        for name in dict.fromkeys(names):
            parent = tree.parent[name]
            if name in tree.targets and not isinstance(parent, cst.AugAssign):
                continue
            home = tree.home(name.value, name)
            is_inner = home is not tree.module and tree.holds(node, home)
            if not is_inner and not self._is_of_a_comprehension(name):
                yield name

    def _is_of_a_comprehension(self, name: cst.Name) -> bool:
        tree, node = self.tree, name
        while node is not None and not isinstance(node, cst.BaseStatement):
            if isinstance(node, _COMPREHENSIONS) and not tree.holds(node.for_in.iter, name):
                targets = (loop.target for loop in tree.within(node, cst.CompFor))
                if any(n.value == name.value for t in targets for n in tree.within(t, cst.Name)):
                    return True
            node = tree.parent[node]
        return False

    def _definitions(self) -> set[str]:
        return {node.name.value for node in self.tree.all(cst.FunctionDef, cst.ClassDef, cst.Param)}

    def _words(self) -> Iterator[str]:
        tree: Any = self.tree
        yield from (node.value for node in tree.all(cst.Name))
        yield from (node.attr.value for node in tree.all(cst.Attribute) if node in tree.targets)
        yield from self._definitions()
        yield from (tree.source(alias) for alias, _, _ in tree.imports)
        yield from (tree.source(item.asname.name) for item in tree.all(cst.WithItem) if item.asname)
