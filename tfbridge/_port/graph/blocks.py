"""Shares the graph's statements out among functions, so that each is written once.

Statements that the same entries need form a block. A block of one entry is a part of its body, and
any other is a function that those entries call.
"""

from __future__ import annotations

import contextlib
import heapq
from typing import Any, Hashable, Iterable, Sequence, Union

import libcst as cst

from tfbridge._port.graph.entries import BUILDING, Entry
from tfbridge._port.graph.units import Read, Role, Unit, Value
from tfbridge._port.porting import Porting
from tfbridge._port.rewrites.calls import Unported
from tfbridge._port.watching import facts
from tfbridge._source.tree import dotted


class Block:
    def __init__(self, home: Any, entries: frozenset[Entry]) -> None:
        self.home, self.entries = home, entries
        self.units: list[Unit] = []
        self.parameters: list[Value] = []
        self.results: list[Value] = []
        self.name = ""


Item = Union[Unit, Block]


class Layout:
    def __init__(self, porting: Porting, entries: Sequence[Entry]) -> None:
        self._porting, self.entries = porting, list(entries)
        self.moved = [unit for unit in porting.flow.units if unit.role is Role.GRAPH]
        # What a caller may feed, though a statement computes it.
        self.optional = {
            value for entry in entries for value in entry.optional if value.unit in entry.units
        }
        if porting.needs_variables_early:
            self._add_builders()
        self._attach_leftovers()
        needed = {unit for entry in self.entries for unit in entry.units}
        self.unneeded = [
            unit for unit in self.moved if unit not in needed and self._says_nothing(unit)
        ]
        self.order = self._sorted([unit for unit in self.moved if unit not in self.unneeded])
        self.blocks = self._blocks()
        self.bodies = {entry: self._body(entry) for entry in self.entries}
        self.functions = [
            b
            for b in self.blocks
            if not b.entries or any(b in body for body in self.bodies.values())
        ]
        for block in self.functions:
            self._connect(block)

    def is_grouping(self, unit: Unit) -> bool:
        """Whether it only gathers ops, which run anyway now."""
        node = unit.assigned
        is_group = self._porting.program.is_call_of(node, "group no_op") or isinstance(
            node, (cst.List, cst.Tuple)
        )
        parts = getattr(node, "args", None) or getattr(node, "elements", ())
        is_named = is_group and all(dotted(part.value) for part in parts)
        return (
            is_named
            and (not isinstance(node, (cst.List, cst.Tuple)) or unit.values[0].is_op)
            and not self.is_passed(unit.values[0])
        )

    def is_passed(self, value: Value) -> bool:
        """Whether any code needs it by name, as all but an op's result is."""
        readers = (u for u in self.moved if any(r.value is value for r in u.reads))
        fetched = (
            r
            for e in self.entries
            for r in e.roots
            if r.value is value and r.node not in self._porting.flow.fetched
        )
        is_op = value.is_op or value.unit.assigned in self._porting.updates
        is_output = any(output.value is value for entry in self.entries for output in entry.outputs)
        return not is_op or is_output or any(fetched) or not all(map(self.is_grouping, readers))

    def inputs(self, unit: Unit) -> list[Value]:
        if self.is_grouping(unit):
            return []
        own = [value for value in unit.values if value in self.optional]
        return [*(read.value for read in unit.graph_reads()), *own]

    def results_of(self, entry: Entry) -> list[Value]:
        """The values that its last lines read."""
        inline = [
            r.value
            for r in entry.roots
            if r.value.is_graph and r.node not in self._porting.flow.fetched
        ]
        named = [output.value for output in entry.outputs if output.value]
        return [*named, *inline, *filter(None, [entry.loss])]

    def _add_builders(self) -> None:
        """One entry for each home, to make its layers' variables before any step."""
        porting = self._porting
        makers = [u for u in porting.makers if "step" not in porting.needs_of(u.code)]
        makers = [u for u in makers if not porting.updates_in(u.code)]
        inputs = [v for u in porting.flow.units if u.role is Role.INPUT for v in u.values]
        for home in dict.fromkeys(unit.home for unit in makers):
            entry = Entry(porting, inputs)
            entry.kind, entry.home = BUILDING, home
            entry.require(Read(unit.handle) for unit in makers if unit.home is home)
            entry.feeds = [
                value for value in inputs if any(read.value is value for read in entry.reads)
            ]
            is_other = any(
                unit.home is not home and isinstance(unit.home, cst.ClassDef)
                for unit in entry.units
            )
            is_drawn = any(value.unit.graph_reads() for value in entry.feeds)
            if entry.units and not (entry.is_step() or is_other or is_drawn):
                entry.flags = {value: False for value in entry.feeds if value.seen.dtype == "bool"}
                self.entries.append(entry)

    def _attach_leftovers(self) -> None:
        """A `print` of a shape, say, goes into the first entry that has all that it reads."""
        porting = self._porting
        for unit in self.moved:
            is_needed = any(unit in entry.units for entry in self.entries)
            if is_needed or unit.values or porting.needs_of(unit.code):
                continue
            for entry in sorted(self.entries, key=lambda each: each.kind != BUILDING):
                state = entry.units, entry.reads, entry.batch
                with contextlib.suppress(Unported):
                    entry.require(unit.reads)
                    added = [each for each in entry.units if each not in state[0]]
                    if (
                        entry.batch is state[2]
                        and not any(map(self._has_effects, added))
                        and unit.home is entry.home
                    ):
                        entry.units = [*entry.units, unit]
                        break
                entry.units, entry.reads, entry.batch = state
            else:
                unit.source.leave(
                    unit.node,
                    "No step has all that this statement reads",
                    "it in a step, or remove it",
                )

    def _says_nothing(self, unit: Unit) -> bool:
        """Whether it can go: what it makes is always fed, or is written out where it was used."""
        fed = {value for entry in self.entries for value in (*entry.feeds, *entry.flags)}
        is_read = any(read.value in unit.values for other in self.moved for read in other.reads)
        is_spent = (
            unit.assigned is not None
            and not is_read
            and any(
                unit.source.tree.holds(unit.assigned, node)
                for nodes in unit.source.borrowed.values()
                for node in nodes
            )
        )
        is_fed = bool(unit.values) and fed.issuperset(unit.values)
        return is_spent or is_fed or self.is_grouping(unit)

    def _has_effects(self, unit: Unit) -> bool:
        updates = bool(self._porting.updates_in(unit.code))
        return updates or any(value.seen.has(facts.WRITES | facts.TRAINS) for value in unit.values)

    def _sorted(self, units: Sequence[Unit]) -> list[Unit]:
        """In the source's order but with updates last: a run read variables from before them."""
        waiting = {unit: self._sources(unit).intersection(units) for unit in units}
        ready: list[tuple[bool, int, Any]] = []
        order: list[Unit] = []
        while waiting or ready:
            for unit in [each for each, sources in waiting.items() if sources.issubset(order)] or (
                [] if ready else [next(iter(waiting))]
            ):
                heapq.heappush(ready, (self._has_effects(unit), unit.position, unit))
                del waiting[unit]
            order.append(heapq.heappop(ready)[2])
        return order

    def _sources(self, unit: Unit) -> set[Unit]:
        return {read.value.unit for read in (*unit.reads, *unit.after)} - {unit}

    def _blocks(self) -> list[Block]:
        latest: dict[Hashable, Block] = {}
        block_of: dict[Unit, Block] = {}
        below: dict[Block, set[Block]] = {}
        for unit in self.order:
            entries = frozenset(entry for entry in self.entries if unit in entry.units)
            key = (
                entries,
                unit.home,
                bool(entries) and bool(self._porting.updates_in(unit.code)),
            )
            sources = {block_of[each] for each in self._sources(unit) if each in block_of}
            block = latest.get(key)
            if block is None or any(
                block in _all_below(below, other) for other in sources - {block}
            ):
                block = latest[key] = Block(unit.home, entries)
                below[block] = set()
            block.units.append(unit)
            below[block] |= sources - {block}
            block_of[unit] = block
        ordered: list[Block] = []
        for block in sorted(
            below,
            key=lambda each: (
                any(map(self._has_effects, each.units)),
                self.order.index(each.units[0]),
            ),
        ):
            _append_after(below, block, ordered)
        return ordered

    def _body(self, entry: Entry) -> list[Item]:
        items: list[Item] = []
        for block in (each for each in self.blocks if entry in each.entries):
            is_own = len(block.entries) == 1 or self._is_one_call(block)
            is_constant = self._is_a_default(block)
            items += (
                block.units if (is_own and block.home is entry.home) or is_constant else [block]
            )
        return items

    def _is_a_default(self, block: Block) -> bool:
        """Whether it is only the number that a placeholder has when it is not fed."""
        (unit, *others), program = block.units, self._porting.program
        is_default = program.is_call_of(unit.assigned, "placeholder_with_default")
        return is_default and not (others or unit.reads or unit.wrappers)

    def _is_one_call(self, block: Block) -> bool:
        """A function that only called another of the user's would add nothing."""
        unit, program = block.units[0], self._porting.program
        is_short = unit.source.tree.span(unit.node)[0][0] == unit.source.tree.span(unit.node)[1][0]
        is_call = isinstance(unit.assigned, cst.Call) and program.callee(unit.assigned) is not None
        is_bare = not unit.wrappers
        return len(block.units) == 1 and (
            self.is_grouping(unit) or (is_short and is_call and is_bare)
        )

    def _connect(self, block: Block) -> None:
        own = [value for unit in block.units for value in unit.values]
        inputs = (value for unit in block.units for value in self.inputs(unit))
        block.parameters = list(
            dict.fromkeys(v for v in inputs if v not in own or v in self.optional)
        )
        block.parameters.sort(
            key=lambda value: (value.unit.role is not Role.INPUT, value.unit.position)
        )
        outside = {
            v
            for e in block.entries
            for u in e.units
            if u not in block.units
            for v in self.inputs(u)
        }
        outside.update(value for entry in block.entries for value in self.results_of(entry))
        if not block.entries:
            outside = set(own).difference(v for unit in block.units for v in self.inputs(unit))
        block.results = [value for value in own if value in outside and self.is_passed(value)]


def _all_below(below: dict[Block, set[Block]], block: Block) -> set[Block]:
    found = [block]
    for each in found:
        found += below[each].difference(found)
    return set(found)


def _append_after(below: dict[Block, set[Block]], block: Block, ordered: list[Block]) -> None:
    if block not in ordered:
        for each in sorted(below[block], key=list(below).index):
            _append_after(below, each, ordered)
        ordered.append(block)


def units_of(items: Iterable[Item]) -> list[Unit]:
    return [item for item in items if isinstance(item, Unit)]
