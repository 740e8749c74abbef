"""Replaces each run of the graph: with a call of its entry, with eager code, or with nothing."""

from __future__ import annotations

import functools
from typing import Any, Hashable

import libcst as cst

from tfbridge._port.graph.calling import Call
from tfbridge._port.graph.choices import A_RUN_FOR_EACH, check_no_update_is_chosen
from tfbridge._port.graph.entries import PLAIN, TRAINING, Entry, Output
from tfbridge._port.graph.feeds import Feed
from tfbridge._port.graph.fetches import Fetches
from tfbridge._port.graph.homes import choose_home
from tfbridge._port.graph.initializers import check_first_initializer
from tfbridge._port.graph.sites import Site, untraced
from tfbridge._port.graph.units import Read, Role, Unit
from tfbridge._port.porting import STEP, Porting
from tfbridge._port.rewrites.calls import Unported, operand
from tfbridge._port.rewrites.sessions import ABOUT_THE_GRAPH, is_initializer
from tfbridge._port.rewrites.statistics import check_updates_have_a_pass
from tfbridge._port.watching import facts
from tfbridge._source.tree import dotted


class Runs:
    def __init__(self, porting: Porting) -> None:
        self._porting, self._program, self._flow = porting, porting.program, porting.flow
        self._entries: dict[Hashable, Entry] = {}
        self.calls: list[Call] = []
        for site in porting.sites:
            with porting.leaving(site.call):
                self._port(site)
        for unit in self._flow.units:
            _leave_reads_of_the_graph(unit)

    @property
    def entries(self) -> list[Entry]:
        return list(self._entries.values())

    def _port(self, site: Site) -> None:
        unit = self._flow.unit_of(site.call)
        if site.problem or unit is None:
            raise site.problem or untraced(site.source.tree.source(site.fetches))
        if any(is_initializer(self._program, leaf) for leaf in site.leaves):
            check_first_initializer(self._program, site, self._porting.sites)
        fetches, feed = Fetches(self._porting, site, unit), Feed(self._porting, site)
        if any(self._flow.definitions.has_alternatives(read, unit) for read in fetches.roots()):
            raise Unported(
                "What this run fetches is set in a branch or a loop that cannot move into a step",
                A_RUN_FOR_EACH,
            )
        if not fetches.are_of_the_graph():
            check_updates_have_a_pass(self._porting, site, [])
        if any(dotted(leaf).endswith(".initializer") for leaf in fetches.leaves):
            self._restart_iterator(site, feed, fetches)
        elif fetches.are_of_the_graph():
            call = self._call(site, feed, fetches, fetches.roots(), fetches.outputs())
            if _trains(site, fetches, call.entry):
                call.entry.kind = TRAINING
                call.entry.find_loss()
            call.replace_the_run()
        elif fetches.leaves:
            self._check_eager(site, fetches)
            site.source.out.replace(site.call, functools.partial(self._eager_text, site, fetches))
        elif site.source.is_statement(site.call) and _feeds_nothing_of_note(site):
            site.source.remove_part(site.call, ABOUT_THE_GRAPH)
        else:
            raise Unported("This run computes nothing any more", "the statement without it")

    def _earlier(self, site: Site) -> list[Site]:
        return self._porting.sites[: self._porting.sites.index(site)]

    def _call(
        self, site: Site, feed: Feed, fetches: Fetches, roots: list[Read], outputs: list[Output]
    ) -> Call:
        entry = Entry(self._porting, feed.values, feed.optional())
        entry.roots, entry.outputs, entry.anchor = roots, outputs, site.call
        entry.effects = [] if outputs != fetches.outputs() else fetches.effects()
        entry.reads = list(feed.reads.values())
        entry.require(roots)
        check_no_update_is_chosen(self._porting, entry, site.fetches)
        check_updates_have_a_pass(self._porting, site, entry.units)
        self._leave_skipped_assignments(site, entry)
        feed.simplify(entry)
        entry.home = choose_home(self._flow, site, entry)
        owner = entry.owner_of(entry.home)
        feed.name_the_keys()
        feed.make_arrays_of_lists()
        shared = self._entries.setdefault(entry.signature(), entry)
        self.calls.append(Call(site, feed, fetches, shared, owner))
        return self.calls[-1]

    def _leave_skipped_assignments(self, site: Site, entry: Entry) -> None:
        """A step runs each assignment in its statements, whether or not the session did."""
        program, place = self._program, site.source.place(site.call)
        own = {call for unit in entry.units if not unit.is_definition for call in unit.calls()}
        for assignment, call in program.facts.skipped.get(site.source.number(site.call), ()):
            if program.nodes[call] in own:
                node = program.nodes[assignment]
                source = program.of(node)
                if node not in source.left.values():
                    source.leave(
                        node,
                        f"The run in {place} leaves this assignment out, and "
                        "its step would make it",
                        "it as a statement of its own in the original, outside the code that this "
                        "run needs, and port again",
                    )

    def _check_eager(self, site: Site, fetches: Fetches) -> None:
        """It may read only variables and constants, which have their values at once now."""
        for leaf, reads in fetches.reads.items():
            seen = site.seen(leaf)
            is_unknown = not (seen.kind or reads or isinstance(leaf, cst.Call))
            is_by_name = seen.kind == facts.OTHER or isinstance(leaf, cst.BaseString)
            is_made_earlier = bool(dotted(leaf)) or isinstance(leaf, cst.Subscript)
            is_rate = any(read.value in self._porting.schedules for read in reads)
            if (
                is_unknown
                or is_by_name
                or (is_made_earlier and seen.has(facts.LIVE) and not is_rate)
            ):
                raise untraced(site.source.tree.source(leaf))
        if not _feeds_nothing_of_note(site):
            raise Unported("Nothing that this run fetches uses its feed", "it without the feed")

    def _eager_text(self, site: Site, fetches: Fetches) -> str:
        source = site.source

        def value(leaf: Any) -> str:
            kind = site.seen(leaf).kind or self._program.seen(leaf).kind
            if leaf not in fetches.leaves:
                return "None"
            if kind in (facts.TENSOR, facts.VARIABLE):
                return f"{operand(source, leaf)}.numpy()"
            return f"{source.spelled('helpers.to_numpy')}({source.out.text(leaf)})"

        if source.is_statement(site.call):
            return "; ".join(map(source.out.text, fetches.leaves))
        values = ", ".join(map(value, site.leaves))
        is_unpacked = fetches.targets is not None and fetches.node is site.call
        return f"[{values}]" if site.is_list and not (is_unpacked and site.leaves[1:]) else values

    def _restart_iterator(self, site: Site, feed: Feed, fetches: Fetches) -> None:
        """An iterator's initializer makes a new one."""
        source, (leaf, *others) = site.source, fetches.leaves
        read, scope = self._flow.reference(leaf.value), source.tree.scope[site.call]
        is_alone = not others and source.is_statement(site.call)
        if not (read and read.value.unit.assigned and is_alone) or not (
            read.value.is_attribute or read.value.unit.scope is scope
        ):
            raise Unported(
                "This starts an iterator that is made elsewhere", "`iterator = iter(dataset)`"
            )
        name, unit = source.out.original(leaf.value), read.value.unit
        was_started = any(dotted(leaf) in map(dotted, each.leaves) for each in self._earlier(site))
        if read.value.is_graph:
            call = self._call(site, feed, fetches, [read], [Output(leaf.value, read.value)])
            call.entry.kind = PLAIN
            source.out.replace(site.call, lambda: f"{name} = {call.text()}")
        elif was_started or unit.scope is not scope or source.tree.loops_around(site.call):
            source.out.replace(site.call, lambda: f"{name} = {self._program.text(unit.assigned)}")
        else:
            source.remove_part(site.call, ABOUT_THE_GRAPH)


def _feeds_nothing_of_note(site: Site) -> bool:
    """Whether its feed can be left out, because making that calls nothing."""
    is_plain = isinstance(site.feed, cst.Dict) and not site.source.tree.within(site.feed)
    return site.feed is None or is_plain


def _trains(site: Site, fetches: Fetches, entry: Entry) -> bool:
    """A statement may hold an update that the run did not fetch. Then the entry only evaluates."""
    seen = [*map(site.seen, fetches.leaves), *(read.value.seen for read in fetches.roots())]
    if not any(each.kind in (facts.OP, facts.TENSOR, facts.NEST) for each in seen):
        return bool(entry.updates())
    is_by_hand = STEP in entry.needs() and any(each.has(facts.WRITES) for each in seen)
    return is_by_hand or any(each.has(facts.TRAINS) for each in seen)


def _leave_reads_of_the_graph(unit: Unit) -> None:
    if unit.role is not Role.HOST or isinstance(unit.node, cst.FunctionDef):
        return
    for read in unit.graph_reads():
        is_gone = read.node is not None and unit.source.is_dropped(read.node)
        if read.value.seen.kind != facts.ITERATOR and not is_gone:
            unit.source.leave(
                read.node or unit.node,
                f"`{read.value.key[1]}` is now computed within a step, and has no value here",
                "this in that step, or return the value from it",
            )
            return
