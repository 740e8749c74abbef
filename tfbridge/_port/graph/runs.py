"""Replaces each run of the graph with a call of its entry."""

from __future__ import annotations

import functools
from typing import Any, Hashable

import libcst as cst

from tfbridge._port.graph.entries import PLAIN, TRAINING, Entry, Output
from tfbridge._port.graph.sites import Site
from tfbridge._port.graph.units import Read, Role, Value
from tfbridge._port.porting import STEP, Porting
from tfbridge._port.rewrites.calls import Unported, operand
from tfbridge._port.rewrites.sessions import ABOUT_THE_GRAPH, is_initializer
from tfbridge._port.watching import facts
from tfbridge._source.tree import dotted, receiver

_UNTRACED = (
    "port cannot follow `{}` back to the statement that makes it",
    "a `@loop.step` or `@loop.function` that computes it from its inputs",
)


class Run:
    """One call. Making it raises `Unported` if it has to be left."""

    def __init__(self, porting: Porting, site: Site, entries: dict[Hashable, Entry]) -> None:
        self._porting, self._flow, self.site = porting, porting.flow, site
        self._source, self._tree, self._out = site.source, site.source.tree, site.source.out
        self._unit = self._flow.unit_of(site.call)
        if site.problem or self._unit is None:
            raise site.problem or Unported(*(text.format("this run") for text in _UNTRACED))
        self._leaves = [leaf for leaf in site.leaves if not site.is_needless(leaf)]
        self._check_initializer()
        self._reads = {leaf: self._flow.reads_in(leaf, self._unit) for leaf in self._leaves}
        self._keys = {key: self._traced(key) for key in site.keys()}
        self._node: Any = site.call  # What the new text replaces.
        self._target: Any = None  # A tuple that is assigned to, if some of its names have to go.
        self._kept, self._is_list = list(site.leaves), site.is_list
        self.entry: Entry | None = None
        iterators = [leaf.value for leaf in self._leaves if dotted(leaf).endswith(".initializer")]
        if iterators:
            self._restart(iterators, entries)
        elif not self._leaves:
            self._source.remove_part(site.call, ABOUT_THE_GRAPH)
        elif any(read.value.is_graph for reads in self._reads.values() for read in reads) or any(map(porting.needs_of, self._leaves)):
            self._call(entries)
        else:
            self._compute_eagerly()

    def _check_initializer(self) -> None:
        site, program = self.site, self._porting.program
        initializes = any(is_initializer(program, leaf) for leaf in site.leaves)
        is_again = self._tree.loops_around(site.call) and self._flow.unit_of(site.call).scope is self._tree.scope[site.call]  # type: ignore[union-attr]
        loop = self._tree.loops_around(site.call)[:1]
        builds = loop and any(program.callee(c) in self._flow.builders.scopes or program.is_call_of(c, "placeholder") for c in self._tree.within(loop[0]))
        if initializes and is_again and not builds:
            raise Unported("This sets variables back to their first values", "`variable.assign(...)` for each")
        if not self._leaves and not self._source.is_statement(site.call):
            raise Unported("This run computes nothing any more", "the statement without it")

    def _traced(self, node: Any) -> Read:
        read = self._flow.reference(node)
        if read is None or not read.value.is_graph:
            raise Unported(*(text.format(self._porting.program.of(node).tree.source(node)) for text in _UNTRACED))
        return read

    def _value_of(self, leaf: Any) -> Value | None:
        return next((r.value for r in self._reads.get(leaf, ()) if r.node is leaf and r.value.is_graph), None)

    def _is_op(self, leaf: Any) -> bool:
        value = self._value_of(leaf)
        is_update = leaf in self._porting.updates or (value and value.unit.assigned in self._porting.updates)
        seen = value.seen if value else self.site.seen(leaf)
        return leaf not in self._leaves or seen.kind == facts.OP or bool(is_update)

    def _compute_eagerly(self) -> None:
        """It reads only variables and constants, which have their values at once now."""
        site = self.site
        for leaf in self._leaves:
            seen = site.seen(leaf)
            is_unknown = not seen.kind and not self._reads[leaf] and not isinstance(leaf, cst.Call)
            is_text = seen.kind == facts.OTHER or isinstance(leaf, cst.BaseString)
            is_named = dotted(leaf) or isinstance(leaf, cst.Subscript)
            is_ours = any(read.value in self._porting.schedules for read in self._reads[leaf])
            if is_unknown or is_text or (is_named and seen.has(facts.LIVE) and not is_ours):
                raise Unported(*(text.format(self._tree.source(leaf)) for text in _UNTRACED))
        if site.feed is not None and (not isinstance(site.feed, cst.Dict) or self._tree.within(site.feed)):
            raise Unported("Nothing that this run fetches uses its feed", "the call without the feed")

        def value(leaf: Any) -> str:
            seen = site.seen(leaf) if site.seen(leaf).kind else self._porting.program.seen(leaf)
            if leaf not in self._leaves:
                return "None"
            if seen.kind in (facts.TENSOR, facts.VARIABLE):
                return f"{operand(self._source, leaf)}.numpy()"
            return f"{self._source.spelled('helpers.to_numpy')}({self._out.text(leaf)})"

        def text() -> str:
            if self._source.is_statement(site.call):
                return "; ".join(map(self._out.text, self._leaves))
            values = ", ".join(map(value, site.leaves))
            is_unpacked = isinstance(self._assigned_to(), (cst.Tuple, cst.List)) and len(site.leaves) > 1
            return f"[{values}]" if site.is_list and not is_unpacked else values

        self._out.replace(site.call, text)

    def _restart(self, iterators: list[Any], entries: dict[Hashable, Entry]) -> None:
        """An iterator's initializer makes a new one."""
        site, read = self.site, self._flow.reference(iterators[0])
        made = read and read.value.unit.assigned
        is_here = read and (read.value.is_attribute or read.value.unit.scope is self._tree.scope[site.call])
        if len(self._leaves) > 1 or not (read and made and is_here and self._source.is_statement(site.call)):
            raise Unported("This starts an iterator that is made elsewhere", "`iterator = iter(dataset)`")
        name = self._out.original(iterators[0])
        if read.value.is_graph:
            entry = self._entry(entries, [read], [Output(iterators[0], read.value)])
            entry.kind = PLAIN
            self._out.replace(site.call, lambda: f"{name} = {self._called()}")
        elif self._tree.loops_around(site.call) or read.value.unit.scope is not self._unit.scope or self._is_run_twice():  # type: ignore[union-attr]
            self._out.replace(site.call, lambda: f"{name} = {self._porting.program.text(made)}")
        else:
            self._source.remove_part(site.call, ABOUT_THE_GRAPH)

    def _is_run_twice(self) -> bool:
        """Whether an earlier run starts the same iterator."""
        own = dotted(self._leaves[0])
        earlier = self._porting.sites[: self._porting.sites.index(self.site)]
        return any(dotted(leaf) == own for site in earlier for leaf in site.leaves)

    def _assigned_to(self) -> Any:
        parent = self._tree.parent[self._node]
        return parent.targets[0].target if isinstance(parent, cst.Assign) and len(parent.targets) == 1 else None

    def _is_unused(self, target: Any) -> bool:
        return isinstance(target, cst.Name) and (target.value == "_" or not self._tree.uses(target.value))

    def _choose_results(self) -> None:
        """Leave out what an op gave, which was None, where nothing takes it."""
        site, parent = self.site, self._tree.parent[self.site.call]
        bounds = parent.slice[0].slice if isinstance(parent, cst.Subscript) and site.is_list else None
        end = getattr(bounds, "upper", None)
        if isinstance(end, cst.Integer) and not bounds.lower and not bounds.step:  # type: ignore[union-attr]
            self._node, self._kept = parent, self._kept[: end.evaluated_value]
        elif isinstance(getattr(bounds, "value", None), cst.Integer):
            self._node, self._kept = parent, [self._kept[bounds.value.evaluated_value]]  # type: ignore[union-attr]
            self._is_list = False
        target = self._assigned_to()
        names = [element.value for element in getattr(target, "elements", ()) if type(element) is cst.Element]
        if self._source.is_statement(self._node):
            self._kept = []
        elif self._is_list and len(names) == len(self._kept):
            pairs = [(n, leaf) for n, leaf in zip(names, self._kept) if not (self._is_unused(n) and (self._is_op(leaf) or dotted(n) == "_"))]
            self._target, self._kept = [name for name, _ in pairs], [leaf for _, leaf in pairs]
        elif self._is_unused(target) and all(map(self._is_op, self._kept)):
            self._target, self._kept = [], []

    def _call(self, entries: dict[Hashable, Entry]) -> None:
        self._choose_results()
        outputs = [Output(leaf, self._value_of(leaf)) for leaf in self._kept if not self._is_op(leaf)]
        effects = [Output(leaf, None) for leaf in self._leaves if not self._value_of(leaf) and Output(leaf, None) not in outputs]
        roots = [read for leaf in self._leaves for read in self._reads[leaf]]
        entry = self._entry(entries, roots, outputs, effects)
        seen = [self.site.seen(leaf) for leaf in self._leaves] + [r.value.seen for r in roots]
        is_known = any(each.kind in (facts.OP, facts.TENSOR, facts.NEST) for each in seen)
        by_hand = STEP in entry.needs() and any(each.has(facts.WRITES) for each in seen)
        if by_hand or (any(each.has(facts.TRAINS) for each in seen) if is_known else entry.updates()):
            entry.kind = TRAINING
            entry.find_loss()
        statement = self._tree.parent[self._node]
        if self._target is None:
            self._out.replace(self._node, self._as_an_expression)
        else:
            self._out.replace(statement, self._as_a_statement)

    def _entry(self, entries: dict[Hashable, Entry], roots: list[Read], outputs: list[Output], effects: Any = ()) -> Entry:
        site = self.site
        fed = list(dict.fromkeys(read.value for read in self._keys.values()))
        always = [{self._keys[key].value for key in keys} for keys in site.dicts]
        sure = {self._keys[k].value for k in site.added_keys if self._tree.holds(self._tree.parent[self._tree.statement(k)], site.call)} if site.added_keys else set()
        optional = [value for value in fed if value not in sure and not all(value in keys for keys in always)]
        entry = Entry(self._porting, fed, optional)
        entry.roots, entry.outputs, entry.effects, entry.anchor = roots, outputs, list(effects), site.call
        entry.reads = list(self._keys.values())
        entry.require(roots)
        self._given: dict[Value, Any] = {}
        if isinstance(site.feed, cst.Dict) and not site.added_keys:
            self._given = {self._keys[e.key].value: e.value for e in site.feed.elements}  # type: ignore[attr-defined]
            self._simplify_feeds(entry)
        else:
            for key, read in self._keys.items():
                source = self._porting.program.of(key)
                source.out.replace(key, functools.partial(lambda s, v: s.literal(v.name), source, read.value))
        self._choose_home(entry)
        texts = [(o.value, self._tree.source(o.node) * (o.value is None)) for o in (*outputs, *effects)]
        key = (frozenset(entry.feeds), frozenset(optional), tuple(entry.flags.items()), tuple(texts), frozenset(entry.units), entry.home)
        self._own = entry
        self.entry = entries.setdefault(key, entry)
        self.entry.casts.update(self._needing_casts(fed))
        return self.entry

    def _simplify_feeds(self, entry: Entry) -> None:
        read = {each.value for each in entry.reads if each not in self._keys.values()}
        for value, node in self._given.items():
            if value not in read and not self._tree.within(node):
                entry.feeds.remove(value)
            elif dotted(node) in ("True", "False"):
                entry.flags[value] = dotted(node) == "True"

    def _needing_casts(self, fed: list[Value]) -> list[Value]:
        """A placeholder gave what was fed its own dtype."""
        site, executions = self.site, self._source.executions(self.site.call)
        place = self._tree.parent.get(site.feed)
        given = [e.arguments[dotted(place.keyword) or str(site.call.args.index(place))].items for e in executions if place]
        is_known = given and len(site.dicts) == 1 and all(len(items) == len(fed) for items in given)
        return [
            value
            for number, value in enumerate(fed)
            if value.seen.kind in (facts.TENSOR, "") and value.seen.dtype not in ("bool", "string")
            if not (is_known and all(items[number].dtype == value.seen.dtype for items in given))
        ]

    def _choose_home(self, entry: Entry) -> None:
        program, tree, call = self._porting.program, self._tree, self.site.call
        inputs = [value.unit for value in entry.parameters()]
        homes = list(dict.fromkeys(unit.home for unit in (*entry.units, *inputs)))
        classes = [home for home in homes if isinstance(home, cst.ClassDef)]
        scopes = [home for home in homes if home not in classes]
        own_class = program.class_of(tree.scope[call])
        for home in classes:
            if entry.owner_of(home) is None and home is not own_class:
                raise Unported(*(text.format(home.name.value) for text in _UNTRACED))
        if any(program.of(home) is not self._source or not tree.holds(home, call) for home in scopes):
            raise Unported(
                "This run is outside the function or module that builds its graph",
                "the graph and its loop in one function, or the graph in a class, and port again",
            )
        graph = {id(read.node) for read in entry.roots if read.value.is_graph}
        inline = [output.node for output in (*entry.outputs, *entry.effects) if output.value is None]
        names = [n for node in inline for n in self._source.free_names(node) if not {id(n), id(tree.parent[n])} & graph]
        scopes += [tree.home(n.value, n) for n in names if not tree.full_name(n) and not (n.value == "self" and own_class in classes)]
        if own_class in classes:
            scopes = [home for home in scopes if home is not tree.module]
        entry.home = max(scopes, key=tree.order.__getitem__) if scopes else classes[0] if len(classes) == 1 else tree.scope[call]
        if entry.batch and not self._sees_the_iterator(entry):
            raise Unported("This run takes a batch from an iterator that is made elsewhere", "the batch as an argument")

    def _sees_the_iterator(self, entry: Entry) -> bool:
        iterator = receiver(entry.batch.assigned)  # type: ignore[union-attr]
        if iterator not in self._tree.order or not dotted(iterator):
            return False
        root = self._tree.within(iterator, cst.Name)[0]
        is_same = self._tree.home(root.value, root) is self._tree.home(root.value, self.site.call)
        return is_same or (root.value == "self" and isinstance(entry.home, cst.ClassDef) and self._own.owner_of(entry.home) is None)

    def batch(self) -> str:
        unit = self.entry and self.entry.batch
        return f"{'*' * (len(unit.values) > 1)}{unit.source.out.inner(unit.assigned)}" if unit else ""

    def _called(self, used: int = 0) -> str:
        entry: Any = self.entry
        arguments = [self.drawn or self.batch()] * bool(entry.batch)
        given = {value: node for value, node in self._given.items() if value in entry.parameters()}
        in_order = list(given) == [value for value in entry.parameters() if value in given]
        arguments += [f"{value.name}=" * (not in_order) + self._out.text(node) for value, node in given.items()]
        if self.site.feed is not None and not isinstance(self.site.feed, cst.Dict):
            arguments.append(f"**{self._out.text(self.site.feed)}")
        name = entry.name
        if isinstance(entry.home, cst.ClassDef):
            owner = self._own.owner_of(entry.home)
            name = f"{self._out.original(owner) if owner else 'self'}.{name}"
        name += (".train" if entry.kind == TRAINING else ".eval") * entry.is_step()
        column = used or self._tree.span(self._node)[0][1]
        return self._out.bracketed(f"{name}(", arguments, ")", self._out.indent_of(self.site.call), column)

    drawn = ""

    def _picked(self, result: str, leaf: Any) -> str:
        entry: Any = self.entry
        if self._is_op(leaf):
            return "None"
        number = [each for each in self._kept if not self._is_op(each)].index(leaf)
        if not entry.is_step():
            return f"{result}[{number}]" if len(entry.outputs) > 1 else result
        key, value = entry.keys[number], entry.outputs[number].value
        is_loss = key == "loss" and value and value.seen.rank == 0
        return f"{result}.loss" if is_loss else f"{result}[{self._source.literal(key)}]"

    def _as_an_expression(self) -> str:
        entry: Any = self.entry
        if not self._kept:
            return self._called()
        if not self._is_list and not self._is_op(self._kept[0]):
            return self._picked(self._called(), self._kept[0])
        if not entry.is_step() and len(entry.outputs) == len(self._kept) > 1:
            return f"list({self._called()})"
        values = ", ".join(self._picked("result", leaf) for leaf in self._kept)
        values = f"[{values}]" if self._is_list else values
        line = self._tree.statement(self._node)
        if self._tree.parent[self._tree.parent[self._node]] is line and isinstance(self._tree.parent[self._node], (cst.Assign, cst.Return)):
            name = self._source.shared_name("result")
            first = self._out.edits_of(line).first
            first[:] = [lambda: self._out.dedented(f"{name} = {self._called(len(self._out.indent_of(line)) + len(name) + 3)}\n", line)]
            return values.replace("result", name)
        return f"(lambda result: {values})({self._called()})"

    def _as_a_statement(self) -> str:
        entry: Any = self.entry
        indent, names = self._out.indent_of(self.site.call), ", ".join(map(self._out.text, self._target))
        if not self._target:
            return self._called(len(indent))
        has_ops = any(map(self._is_op, self._kept))
        if not has_ops and (len(self._target) == 1 or not entry.is_step()):
            call = self._called(len(indent) + len(names) + 3)
            return f"{names} = {self._picked(call, self._kept[0]) if len(self._target) == 1 else call}"
        result = self._source.shared_name("result")
        lines = [f"{result} = {self._called(len(indent) + len(result) + 3)}"]
        picks = [self._picked(result, leaf) for leaf in self._kept]
        lines.append(f"{names} = {', '.join(picks)}")
        if len(indent + lines[-1]) > self._out.width:
            lines[1:] = [f"{self._out.text(name)} = {pick}" for name, pick in zip(self._target, picks)]
        is_own_line = isinstance(self._tree.statement(self._node), cst.SimpleStatementLine)
        return (f"\n{indent}" if is_own_line else "; ").join(lines)


def port_runs(porting: Porting) -> tuple[list[Entry], list[Run]]:
    entries: dict[Hashable, Entry] = {}
    runs = []
    for site in porting.sites:
        with porting.leaving(site.call):
            runs.append(Run(porting, site, entries))
    for unit in porting.flow.units:
        reads = [r for r in unit.graph_reads() if r.value.seen.kind != facts.ITERATOR]
        reads = [r for r in reads if not (r.node and unit.source.is_dropped(r.node))]
        if unit.role is Role.HOST and reads and not isinstance(unit.node, cst.FunctionDef):
            unit.source.leave(
                reads[0].node or unit.node,
                f"`{reads[0].value.key[1]}` is now computed within a step, and has no value here",
                "this in that step, or return the value from it",
            )
    return list(entries.values()), runs
