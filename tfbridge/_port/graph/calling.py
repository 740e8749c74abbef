"""The text that takes the place of a run: the call of its entry, and the picking of its results."""

from __future__ import annotations

from typing import Any

import libcst as cst

from tfbridge._port.graph.entries import TRAINING, Entry
from tfbridge._port.graph.feeds import Feed
from tfbridge._port.graph.fetches import Fetches
from tfbridge._port.graph.sites import Site


class Call:
    def __init__(self, site: Site, feed: Feed, fetches: Fetches, entry: Entry, owner: Any) -> None:
        """`owner` is the expression of the object that has the entry, outside that's class."""
        self.site, self.entry, self._owner = site, entry, owner
        self._feed, self._fetches = feed, fetches
        self._source, self._out = site.source, site.source.out
        self._indent = self._out.indent_of(site.call)
        # The name of a `for` loop's batch, which the call then passes and does not draw.
        self.batch_name = ""

    def replace_the_run(self) -> None:
        if self._fetches.targets is None:
            self._out.replace(self._fetches.node, self._as_an_expression)
        else:
            self._out.replace(self._source.tree.parent[self._fetches.node], self._as_a_statement)

    def text(self, column: int = 0) -> str:
        entry, arguments = self.entry, self._feed.arguments(self.entry)
        if entry.batch:
            batch = self.batch_name or entry.batch.source.out.inner(entry.batch.assigned)
            arguments.insert(0, f"*{batch}" if len(entry.batch.values) > 1 else batch)
        name = entry.name
        if isinstance(entry.home, cst.ClassDef):
            name = f"{self._out.original(self._owner) if self._owner else 'self'}.{name}"
        if entry.is_step():
            name += ".train" if entry.kind == TRAINING else ".eval"
        column = column or self._source.tree.span(self._fetches.node)[0][1]
        return self._out.bracketed(f"{name}(", arguments, ")", self._indent, column)

    def _assignment(self, names: str) -> str:
        return f"{names} = {self.text(len(self._indent + names) + len(' = '))}"

    def _picked(self, result: str, leaf: Any) -> str:
        entry, fetches = self.entry, self._fetches
        if fetches.is_op(leaf):
            return "None"
        number = [output.node for output in fetches.outputs()].index(leaf)
        if not entry.is_step():
            return f"{result}[{number}]" if len(entry.outputs) > 1 else result
        key, value = entry.keys[number], entry.outputs[number].value
        is_loss = key == "loss" and value is not None and value.seen.rank == 0
        return f"{result}.loss" if is_loss else f"{result}[{self._source.literal(key)}]"

    def _as_an_expression(self) -> str:
        fetches, tree = self._fetches, self._source.tree
        if not fetches.taken:
            return self.text()
        if not fetches.is_list and not fetches.is_op(fetches.taken[0]):
            return self._picked(self.text(), fetches.taken[0])
        if not self.entry.is_step() and len(self.entry.outputs) == len(fetches.taken) > 1:
            return f"list({self.text()})"
        result = self._source.shared_name("result")
        values = ", ".join(self._picked(result, leaf) for leaf in fetches.taken)
        values = f"[{values}]" if fetches.is_list else values
        small, line = tree.parent[fetches.node], tree.statement(fetches.node)
        if isinstance(small, (cst.Assign, cst.Return)) and line.body == (small,):
            earlier = self._out.dedented(f"{self._assignment(result)}\n", line)
            self._out.edits_of(line).first[:] = [earlier]
            return values
        return f"(lambda {result}: {values})({self.text()})"

    def _as_a_statement(self) -> str:
        fetches = self._fetches
        names = [self._out.text(target) for target in fetches.targets or ()]
        if not names:
            return self.text(len(self._indent))
        has_ops = any(map(fetches.is_op, fetches.taken))
        if len(names) == 1 and not has_ops:
            return self._picked(self._assignment(names[0]), fetches.taken[0])
        if not (has_ops or self.entry.is_step()):
            return self._assignment(", ".join(names))
        result = self._source.shared_name("result")
        picks = [self._picked(result, leaf) for leaf in fetches.taken]
        lines = [f"{', '.join(names)} = {', '.join(picks)}"]
        if len(self._indent + lines[0]) > self._out.width:
            lines = [f"{name} = {pick}" for name, pick in zip(names, picks)]
        line = self._source.tree.statement(fetches.node)
        between = f"\n{self._indent}" if isinstance(line, cst.SimpleStatementLine) else "; "
        return between.join([self._assignment(result), *lines])
