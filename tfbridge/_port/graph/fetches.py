"""What one run fetches, and which of its results the code around it takes."""

from __future__ import annotations

from typing import Any

import libcst as cst

from tfbridge._port.graph.entries import Output
from tfbridge._port.graph.sites import Site
from tfbridge._port.graph.units import Read, Unit, Value
from tfbridge._port.porting import Porting
from tfbridge._port.watching import facts
from tfbridge._source.tree import dotted


class Fetches:
    def __init__(self, porting: Porting, site: Site, unit: Unit) -> None:
        self._porting, self._site, self._tree = porting, site, site.source.tree
        self.leaves: list[Any] = [leaf for leaf in site.leaves if not site.is_needless(leaf)]
        self.reads = {leaf: porting.flow.reads_in(leaf, unit) for leaf in self.leaves}
        # The call, or the call with the index or slice after it, and the leaves that this gives.
        self.node: Any = site.call
        self.taken, self.is_list = list(site.leaves), site.is_list
        # The names that its statement still assigns, where it unpacks the results; else None.
        self.targets: list[Any] | None = None
        self._take_subscript()
        self._take_targets()

    def roots(self) -> list[Read]:
        return [read for leaf in self.leaves for read in self.reads[leaf]]

    def are_of_the_graph(self) -> bool:
        is_computed = any(read.value.is_graph for read in self.roots())
        return is_computed or any(map(self._porting.needs_of, self.leaves))

    def value_of(self, leaf: Any) -> Value | None:
        """None if it is an expression, and not a name of the graph's."""
        named = (read.value for read in self.reads.get(leaf, ()) if read.node is leaf)
        return next((value for value in named if value.is_graph), None)

    def is_op(self, leaf: Any) -> bool:
        """Whether the run gave None for it."""
        value = self.value_of(leaf)
        made_by = value.unit.assigned if value else leaf
        seen = value.seen if value else self._site.seen(leaf)
        return leaf not in self.leaves or seen.kind == facts.OP or made_by in self._porting.updates

    def outputs(self) -> list[Output]:
        return [Output(leaf, self.value_of(leaf)) for leaf in self.taken if not self.is_op(leaf)]

    def effects(self) -> list[Output]:
        """The expressions that are run, and whose results are not taken."""
        expressions = (Output(leaf, None) for leaf in self.leaves if not self.value_of(leaf))
        return [each for each in expressions if each not in self.outputs()]

    def assigned_to(self) -> Any:
        parent = self._tree.parent[self.node]
        is_assigned = isinstance(parent, cst.Assign) and len(parent.targets) == 1
        return parent.targets[0].target if is_assigned else None

    def _take_subscript(self) -> None:
        parent = self._tree.parent[self.node]
        if not (self.is_list and isinstance(parent, cst.Subscript) and parent.value is self.node):
            return
        part: Any = parent.slice[0].slice
        if isinstance(part, cst.Index) and isinstance(part.value, cst.Integer):
            self.node, self.taken = parent, [self.taken[part.value.evaluated_value]]
            self.is_list = False
        elif isinstance(getattr(part, "upper", None), cst.Integer) and not (
            part.lower or part.step
        ):
            self.node, self.taken = parent, self.taken[: part.upper.evaluated_value]

    def _take_targets(self) -> None:
        target = self.assigned_to()
        elements = getattr(target, "elements", ())
        names = [element.value for element in elements if type(element) is cst.Element]
        if self._site.source.is_statement(self.node):
            self.taken = []
        elif self.is_list and len(names) == len(elements) == len(self.taken):
            pairs = [pair for pair in zip(names, self.taken) if not self._is_needless(*pair)]
            self.targets, self.taken = [name for name, _ in pairs], [leaf for _, leaf in pairs]
        elif all(self._is_needless(target, leaf) for leaf in self.taken):
            self.targets, self.taken = [], []

    def _is_needless(self, target: Any, leaf: Any) -> bool:
        is_unused = isinstance(target, cst.Name) and not self._tree.uses(target.value)
        return dotted(target) == "_" or (is_unused and self.is_op(leaf))
