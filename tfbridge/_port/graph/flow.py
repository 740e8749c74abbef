"""What each unit reads, and so which units each run of the graph computes again."""

from __future__ import annotations

import collections
import itertools
from typing import Any, Iterable, Iterator, Sequence

import libcst as cst

from tfbridge._port.graph.builders import Builders
from tfbridge._port.graph.definitions import Definitions, seems_of_graph
from tfbridge._port.graph.exports import find_exports
from tfbridge._port.graph.origins import Origins
from tfbridge._port.graph.sites import Site
from tfbridge._port.graph.units import Read, Role, Unit, Value
from tfbridge._port.program import Program
from tfbridge._port.watching import facts
from tfbridge._source.tree import dotted

STATE = (facts.VARIABLE, facts.LAYER, facts.OPTIMIZER)


class Flow:
    def __init__(self, program: Program, sites: Sequence[Site]) -> None:
        self.program, self.builders = program, Builders(program, sites)
        self.units, self.definitions = self.builders.units, Definitions(program, self.builders)
        self.fetched = {leaf for site in sites for leaf in site.leaves}
        # A run's fetches and the keys of its feed are no reads of the statements that hold them.
        self._of_runs = {*self.fetched, *(key for site in sites for key in site.feed_keys())}
        # For each helper: what it reads that is not given to it.
        self.hidden: dict[cst.FunctionDef, list[Read]] = collections.defaultdict(list)
        # The expressions that have moved out of their units, and are computed once.
        self.hoisted: set[cst.CSTNode] = set()
        self.origins = Origins(program)
        self.exports = find_exports(program, self.units, self.definitions)
        self._by_part = {part: unit for unit in self.units for part in unit.parts}
        for value in self.definitions.parameters:
            self._follow_parameter(value)
        for unit in self.units:
            self._follow_alias(unit)
        for unit in self.units:
            self._read(unit)
        self._reading_variables = set(_calls_that_read_variables(program))
        self._assign_roles(sites)

    def unit_of(self, node: Any) -> Unit | None:
        """None in a helper, unless that moves into a step as a whole."""
        parent = self.program.of(node).tree.parent
        while node is not None and node not in self._by_part:
            node = parent[node]
        unit = self._by_part.get(node)
        return None if unit is None or (unit.is_definition and unit.role is Role.HOST) else unit

    def reads_in(self, node: Any, unit: Unit) -> list[Read]:
        """What an expression reads if it stands in this unit, through the helpers it calls too."""
        found = list(self._own_reads(node, unit))
        for helper in self.helpers_below(node):
            for read in self._own_reads(helper, unit):
                found.append(read._replace(node=None))
                if read not in self.hidden[helper]:
                    self.hidden[helper].append(read)
        return found

    def helpers_below(self, node: Any) -> list[cst.FunctionDef]:
        """Those that it calls, but not through code that builds or runs the graph."""
        found: list[Any] = [node]
        for each in found:
            callees = map(self.program.callee, self.program.of(each).tree.within(each))
            helpers = (f for f in dict.fromkeys(callees) if f and f not in self.builders.scopes)
            found += [helper for helper in helpers if helper not in found]
        return found[1:]

    def reference(self, node: Any) -> Read | None:
        """The graph's value that a name or an attribute stands for, if any."""
        callers = self.program.callers(self.program.scope(node))
        unit = self.unit_of(node) or (self.unit_of(callers[0]) if callers else None)
        is_named = dotted(node) or node in self.definitions.items
        return self.definitions.resolve(node, unit, True) if unit and is_named else None

    def reads_of(self, value: Value) -> list[Read]:
        """Every place that reads it: in a unit, in a helper, or among a run's fetches."""
        reads = [read for unit in self.units for read in unit.reads]
        reads += [read for own in self.hidden.values() for read in own]
        for node in self._of_runs:
            unit = self.unit_of(node)
            reads += self._own_reads(node, unit) if unit else ()
        return list(dict.fromkeys(read for read in reads if read.value is value and read.node))

    def is_exported_to(self, home: Any, node: Any) -> bool:
        """Whether a function returns what it builds to a scope that holds this node."""
        caller = self.exports[home].caller if home in self.exports else None
        tree = self.program.of(node).tree
        is_function = isinstance(self.builders.home_of(home), cst.FunctionDef) if caller else False
        return (
            caller is not None
            and is_function
            and caller.scope in tree.order
            and tree.holds(caller.scope, node)
        )

    def is_only_fetched(self, value: Value) -> bool:
        """Whether it is an op whose name nothing needs any more, so that the name is free."""
        tree = value.unit.source.tree
        is_single = [len(tree.values(target)) for target in value.targets] == [1]
        return (
            value.is_op and is_single and all(r.node in self.fetched for r in self.reads_of(value))
        )

    def promote(self, units: Iterable[Unit]) -> None:
        """Make these a part of the graph, with all that reads them."""
        pending = [unit for unit in units if unit.role is Role.HOST and not unit.is_fixed]
        while pending:
            for unit in pending:
                unit.role = Role.GRAPH
            moved = [unit for unit in self.units if unit.role is Role.GRAPH]
            # A list that the graph's code fills has to start anew each time.
            changed = {v.earlier.unit for unit in moved for v in unit.values if v.earlier}
            pending = [
                unit
                for unit in self.units
                if unit.role is Role.HOST and not unit.is_fixed
                if unit in changed or _must_follow_its_inputs(unit)
            ]

    def keep_on_host(self, unit: Unit) -> None:
        """Its new form need not be computed again, and nor need the optimizers made from it."""
        unit.role, unit.is_fixed = Role.HOST, True
        for other in self.units:
            if _makes_only_state(other) and other.role is Role.GRAPH and not other.graph_reads():
                other.role = Role.HOST

    def _follow_parameter(self, value: Value) -> None:
        """A tensor that is passed on to code that builds more, or runs it, stays the same value."""
        (parameter,), callers = value.targets, self.program.callers(value.unit.scope)
        argument = self.program.argument(callers[0], parameter) if len(callers) == 1 else None
        if argument and value.seen.has(facts.LIVE):
            value.given = self.reference(argument.value)
            if value.given:
                self.program.of(argument).dropped.add(argument)
                self.program.needless_parameters.add(parameter)

    def _follow_alias(self, unit: Unit) -> None:
        """`self.x = x` only gives a value of the graph another name."""
        for value in unit.values:
            if value.earlier and value.earlier.given:
                value.earlier = value.earlier.given.value
                value.name = value.earlier.name
        is_alias = len(unit.values) == 1 and unit.values[0].is_attribute and dotted(unit.assigned)
        read = self.definitions.resolve(unit.assigned, unit, False) if is_alias else None
        if read and seems_of_graph(read.value) and not unit.values[0].earlier:
            unit.values[0].given, unit.is_fixed = read, True
            unit.source.remove(unit.node)

    def _read(self, unit: Unit) -> None:
        is_gone = unit.node in unit.source.dropped
        if is_gone or isinstance(unit.node, cst.ClassDef) or unit.node in self.builders.scopes:
            return
        replaced = {value.key: value for value in unit.values if value.earlier is None}
        is_block = unit.small is None and not unit.is_fixed
        for read in (each for part in unit.parts for each in self.reads_in(part, unit)):
            if is_block and read.value.key in replaced:  # The block has set it by then.
                replaced[read.value.key].targets += filter(None, [read.node])
            else:
                unit.reads.append(read)
        unit.reads += [Read(value.earlier) for value in unit.values if value.earlier]
        for context in unit.contexts:
            if self.program.is_call_of(context, "control_dependencies"):
                unit.after += self._own_reads(context.args[0].value, unit)

    def _own_reads(self, node: Any, unit: Unit) -> Iterator[Read]:
        source = self.program.of(node)
        tree, names = source.tree, list(source.free_names(node))
        if isinstance(node, cst.FunctionDef) and isinstance(tree.scope[node], cst.ClassDef):
            names += [name for name in source.free_names(node.body) if name.value == "self"]
        is_of_a_run = not self._of_runs.isdisjoint([node, *tree.around(node)])
        for name in names:
            if not is_of_a_run and not self._of_runs.isdisjoint([name, *tree.around(name)]):
                continue
            chain = [tree.parent[name] if tree.parent[name] in self.definitions.items else name]
            while isinstance(tree.parent[chain[-1]], cst.Attribute):
                chain.append(tree.parent[chain[-1]])
            for each in chain:
                if each not in tree.targets or isinstance(tree.parent[each], cst.AugAssign):
                    yield from filter(None, [self.definitions.resolve(each, unit, is_of_a_run)])

    def _assign_roles(self, sites: Sequence[Site]) -> None:
        # Random numbers that only a variable starts from are drawn once.
        starts = list(filter(_makes_only_state, self.units))
        for unit in starts:
            starts += {read.value.unit for read in unit.reads}.difference(starts)
        fed = (self.reference(key) for site in sites for key in site.feed_keys())
        self.promote(read.value.unit for read in fed if read)
        self.promote(unit for unit in self.units if unit not in starts and self._is_live(unit))
        self.promote(filter(_must_follow_its_inputs, self.units))

    def _is_live(self, unit: Unit) -> bool:
        """Whether its result can change from run to run. Unless it ran, the source has to tell."""
        source, tree = unit.source, unit.source.tree
        if unit.is_definition:
            return False
        if source.is_reached(unit.node):
            seen = (source.seen(node.value) for node in tree.within(unit.node, cst.Assign))
            added = [source.seen(node.value) for node in tree.within(unit.node, cst.AugAssign)]
            return (
                any(each.has(facts.LIVE) or each.is_all(facts.OP) for each in (*seen, *added))
                or any(each.kind == facts.VARIABLE for each in added)
                or not self._reading_variables.isdisjoint(unit.calls())
            )
        names = list(filter(None, map(tree.tf_name, unit.calls())))
        reads_state = any(read.value.seen.is_all(*STATE) for read in unit.reads)
        draws = any("random" in name or "truncated" in name for name in names)
        computes = names and unit.assigned is not None and not self.program.seen(unit.assigned).kind
        return bool(computes) and (reads_state or draws)


def _calls_that_read_variables(program: Program) -> Iterator[cst.CSTNode]:
    """Those that gave a tensor which follows a variable, and the calls that led to them."""
    for source, call in program.calls():
        if any(program.is_call_of(n, "Variable get_variable") for n in source.tree.around(call)):
            continue
        for execution in source.executions(call):
            if execution.result.kind == facts.TENSOR and execution.result.has(facts.READS):
                outer: list[Any] = [program.nodes[number] for number in execution.stack[::-1]]
                yield from (call, *itertools.takewhile(program.callee, outer))


def _makes_only_state(unit: Unit) -> bool:
    return bool(unit.values) and all(value.seen.is_all(*STATE) for value in unit.values)


def _must_follow_its_inputs(unit: Unit) -> bool:
    """A function that is only ever called need not: it can be given them as more arguments."""
    if isinstance(unit.node, cst.FunctionDef):
        tree = unit.source.tree
        uses = tree.uses(unit.node.name.value)
        if all(getattr(tree.parent[use], "func", None) is use for use in uses):
            return False
    return bool(unit.graph_reads())
