"""Which statement each name comes from, and so which statements each run computes again."""

from __future__ import annotations

import collections
from typing import Any, Iterable, Iterator, Sequence

import libcst as cst

from tfbridge._port.graph.builders import Builders
from tfbridge._port.graph.sites import Site
from tfbridge._port.graph.units import Read, Role, Unit, Value, is_variable, stores_in
from tfbridge._port.program import Program
from tfbridge._port.watching import facts
from tfbridge._source.tree import dotted, method, receiver

STATE = (facts.VARIABLE, facts.LAYER, facts.OPTIMIZER)


class Flow:
    def __init__(self, program: Program, sites: Sequence[Site]) -> None:
        self.program, self.builders = program, Builders(program, sites)
        self.units = self.builders.units
        self._by_part = {part: unit for unit in self.units for part in unit.parts}
        self._values: dict[tuple[Any, str], list[Value]] = collections.defaultdict(list)
        # A run's fetches and the keys of its feed are no reads of the statements that hold them.
        self._of_runs = {node for site in sites for node in (*site.leaves, *site.keys())}
        self.fetched_names = {leaf for site in sites for leaf in site.leaves}
        # For each helper: what it reads that is not given to it.
        self.hidden: dict[cst.FunctionDef, list[Read]] = collections.defaultdict(list)
        for scope in self.builders.scopes:
            self._define_parameters(scope)
        for unit in self.units:
            self._define(unit)
        for value in [value for values in self._values.values() for value in values]:
            self._follow_parameter(value)
        for unit in self.units:
            self._read(unit)
        self._assign_roles(sites)

    def unit_of(self, node: Any) -> Unit | None:
        """None in a helper."""
        parent = self.program.of(node).tree.parent
        while node is not None and node not in self._by_part:
            node = parent[node]
        unit = self._by_part.get(node)
        return None if unit is None or self.is_helper(unit.node) or isinstance(unit.node, cst.ClassDef) else unit

    def is_helper(self, node: Any) -> bool:
        is_moved = node in self._by_part and self._by_part[node].role is Role.GRAPH
        return isinstance(node, cst.FunctionDef) and not is_moved

    def reads_in(self, node: Any, unit: Unit) -> list[Read]:
        """What an expression reads if it stands in this unit, through the helpers it calls too."""
        found = list(self._own_reads(node, unit))
        for helper in self.helpers_below(node):
            for read in self._own_reads(helper.body, unit, helper):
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
        """The value that a name or an attribute stands for, where it is in a unit."""
        unit = self.unit_of(node) or self._unit_that_calls(node)
        return self._resolved(node, unit, is_sure=True) if unit and dotted(node) else None

    def reads_of(self, value: Value) -> list[Read]:
        """Every place that reads it: in a unit, in a helper, or among a run's fetches."""
        reads = [read for unit in self.units for read in unit.reads]
        reads += [read for own in self.hidden.values() for read in own]
        for node in self._of_runs:
            unit = self.unit_of(node)
            reads += self._own_reads(node, unit) if unit else ()
        return list(dict.fromkeys(read for read in reads if read.value is value and read.node))

    def keep_on_host(self, unit: Unit) -> None:
        """Its new form need not be computed again, and nor need the optimizers made from it."""
        unit.role, unit.is_fixed = Role.HOST, True
        for other in self.units:
            is_state = other.values and all(value.seen.is_all(*STATE) for value in other.values)
            if is_state and other.role is Role.GRAPH and not other.graph_reads():
                other.role = Role.HOST

    def add_reads(self, unit: Unit, node: Any) -> None:
        """The unit's new text has this expression too."""
        if self.unit_of(node) is not None or any(node in self._tree_of(c) for c in unit.contexts):
            unit.reads += self.reads_in(node, unit)

    def _tree_of(self, node: Any) -> list[Any]:
        return [arg.value for arg in getattr(node, "args", ())]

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
                if unit in changed or (unit.graph_reads() and not self._is_only_called(unit))
            ]

    def keep_in_reach(self, value: Value) -> None:
        """Give a value of the host a name that still means it when a step is traced."""
        unit, source = value.unit, value.unit.source
        in_class = isinstance(unit.home, cst.ClassDef) and value.key[0] is unit.scope
        is_rebound = any(
            other.unit.position > unit.position and not other.earlier and not other.is_graph
            for other in self._values[value.key]
        )
        if value.name != value.key[1] or value.is_attribute or not (in_class or is_rebound):
            return
        if isinstance(unit.small, (cst.Import, cst.ImportFrom)):
            return
        name = value.name
        is_stored = in_class and self._is_stored(value)
        is_free = in_class and not is_rebound and (unit.home, name) not in self._values
        value.name = "self." * in_class + (name if is_free or is_stored else source.fresh(name))
        readers = [(other, read) for other in self.units for read in other.reads if read.value is value]
        is_plain = unit.assigned is not None and not source.tree.loops_around(unit.node)
        is_plain = is_plain and not any(other.earlier is value for other in self._values[value.key])
        if is_plain and not is_stored:
            nodes = [*value.targets, *(read.node for read in self.reads_of(value))]
        else:
            nodes = [read.node for other, read in readers if other.role is Role.GRAPH and read.node]
            if not is_stored:
                self._after_definition(value).append(f"{value.name} = {name}\n")
        for node in nodes:
            self.program.of(node).out.replace(node, value.name)

    def _after_definition(self, value: Value) -> list[Any]:
        unit = value.unit
        if unit.node is unit.scope:  # It is a parameter.
            first = next(u for u in self.units if u.scope is unit.scope and not _is_docstring(u))
            return unit.source.out.edits_of(first.node).before
        if unit.is_fixed and unit.parts != [unit.node]:
            return unit.source.out.edits_of(unit.node.body.body[0]).before
        return unit.source.out.edits_of(unit.node).after

    def _is_stored(self, value: Value) -> bool:
        """Whether its method has `self.name = name`, and nothing else sets that."""
        stored = self._values.get((value.unit.home, value.key[1]), [])
        return len(stored) == 1 and dotted(stored[0].unit.assigned) == value.key[1]

    def _define_parameters(self, scope: Any) -> None:
        if isinstance(scope, cst.FunctionDef):
            source = self.program.of(scope)
            unit = Unit(source, scope, scope, self.builders.home_of(scope), parts=[])
            for parameter in source.tree.within(scope.params, cst.Param):
                if parameter.name.value != "self":
                    value = Value(unit, (scope, parameter.name.value), self.program.seen(parameter))
                    value.targets.append(parameter)
                    self._values[value.key].append(value)

    def _follow_parameter(self, value: Value) -> None:
        """A tensor that is passed on to code that builds more, or runs it, stays the same value."""
        parameter = value.targets[0] if value.targets else None
        callers = self.program.callers(value.unit.scope) if isinstance(parameter, cst.Param) else []
        argument = self.program.argument(callers[0], parameter) if len(callers) == 1 else None  # type: ignore[arg-type]
        if argument and value.seen.has(facts.LIVE):
            value.given = self.reference(argument.value)
            if value.given:
                self.program.of(argument).dropped.add(argument)
                self.program.needless_parameters.add(parameter)

    def _define(self, unit: Unit) -> None:
        source, own = unit.source, {}
        stores = [store for part in unit.parts for store in stores_in(source, part)]
        if isinstance(unit.node, (cst.FunctionDef, cst.ClassDef)):
            unit.values.append(Value(unit, (unit.scope, unit.node.name.value)))
            self._values[unit.values[0].key].append(unit.values[0])
            return
        for call in filter(source.is_statement, unit.calls()):
            is_changed = self.program.receiver_of(call).kind == facts.NEST
            if is_variable(receiver(call)) and (is_changed or method(call) == "set_shape"):
                stores.append((receiver(call), facts.UNKNOWN, True))
        for node, seen, changes in sorted(stores, key=lambda store: source.tree.order[store[0]]):
            key = self._key(node)
            if key is None:
                continue
            if key not in own:
                own[key] = Value(unit, key, seen)
                is_sure = source.tree.statement(node) is unit.node and (unit.small or unit.is_fixed)
                if changes or not (is_sure or self._is_set_first(unit, node)):
                    own[key].earlier = self._latest(key, unit)
            own[key].targets.append(node)
            own[key].seen = seen if seen.kind else own[key].seen
        unit.values += own.values()
        for key, value in own.items():
            self._values[key].append(value)

    def _is_set_first(self, unit: Unit, target: Any) -> bool:
        """Whether a block has no use for the value that this name had before it."""
        tree = unit.source.tree
        around = [node for node in tree.around(target) if tree.holds(unit.node, node)]
        if any(isinstance(node, cst.If) and not node.orelse for node in around):
            return False
        uses = (node for node in tree.within(unit.node, type(target)) if node not in tree.targets)
        first = next((node for node in uses if dotted(node) == dotted(target)), None)
        statement = tree.statement(target)
        is_loops = isinstance(statement, cst.For)
        return first is None or is_loops or tree.order[first] > tree.order[target] and not tree.holds(statement, first)

    def _key(self, node: Any) -> tuple[Any, str] | None:
        if isinstance(node, cst.Name):
            return self.program.of(node).tree.home(node.value, node), node.value
        home = self.program.class_of(self.program.scope(node))
        return (home, node.attr.value) if home in self.builders.classes else None

    def _read(self, unit: Unit) -> None:
        if isinstance(unit.node, cst.ClassDef) or unit.node in self.builders.scopes:
            return
        fresh = {value.key: value for value in unit.values if value.earlier is None}
        for part in unit.parts:
            for read in self.reads_in(part, unit):
                own = fresh.get(read.value.key)
                if own is not None and unit.small is None and not unit.is_fixed:
                    own.targets += filter(None, [read.node])  # The block has set it by then.
                else:
                    unit.reads.append(read)
        unit.reads += [Read(value.earlier) for value in unit.values if value.earlier]
        for context in unit.contexts:
            if self.program.is_call_of(context, "control_dependencies"):
                unit.after += self._own_reads(context.args[0].value, unit)

    def _own_reads(self, node: Any, unit: Unit, helper: Any = None) -> Iterator[Read]:
        source = self.program.of(node)
        names = list(source.free_names(helper or node))
        if helper and isinstance(self.program.scope(helper), cst.ClassDef):
            names += [name for name in source.free_names(node) if name.value == "self"]
        for name in names:
            if any(n in self._of_runs and n is not node for n in (name, *source.tree.around(name)) if source.tree.holds(node, n)):
                continue
            chain = [name]
            while isinstance(source.tree.parent[chain[-1]], cst.Attribute):
                chain.append(source.tree.parent[chain[-1]])
            is_fetched = any(source.tree.holds(run, node) for run in self._of_runs if self.program.of(run) is source)
            reads = (self._resolved(each, unit, is_fetched) for each in chain if each not in source.tree.targets or isinstance(source.tree.parent[each], cst.AugAssign))
            yield from filter(None, reads)

    def _resolved(self, node: Any, unit: Unit, is_sure: bool) -> Read | None:
        """`is_sure` says that it must be a part of the graph, as what a run fetches is."""
        owner = getattr(node, "value", None) if isinstance(node, cst.Attribute) else None
        if is_variable(node):
            key = self._key(node)
        else:
            seen = self.program.seen(owner) if owner else facts.UNKNOWN
            classes = [
                each
                for each in self.builders.classes
                if owner and (each, node.attr.value) in self._values
                if each.name.value == seen.name or (is_sure and not seen.kind)
            ]
            key = (classes[0], node.attr.value) if len(classes) == 1 else None
        value = key and self._latest(key, unit, is_variable(node))
        if value and value.given:
            return value.given._replace(node=node)
        return Read(value, node, owner) if value else None

    def _latest(self, key: tuple[Any, str], unit: Unit, is_own: bool = True) -> Value | None:
        tree, values = unit.source.tree, self._values.get(key, [])
        earlier = [
            value
            for value in values
            if is_own and value.unit.scope is unit.scope and value.unit.position < unit.position
            if not _are_alternatives(tree, value.unit.node, unit.node)
        ]
        if earlier or key[0] is unit.scope:
            return earlier[-1] if earlier else None
        others = [value for value in values if value.unit.scope is not unit.scope or not is_own]
        of_graph = [v for v in others if v.unit.role is Role.INPUT or v.seen.has(facts.LIVE) or v.is_op]
        of_graph += [v for v in others if v.earlier and v.earlier in of_graph or v.earlier and v.earlier.seen.kind == facts.NEST]
        return max(of_graph or others, key=lambda value: value.unit.position, default=None)

    def _unit_that_calls(self, node: Any) -> Unit | None:
        callers = self.program.callers(self.program.scope(node))
        return self.unit_of(callers[0]) if callers else None

    def _assign_roles(self, sites: Sequence[Site]) -> None:
        # Random numbers that only a variable starts from are drawn once.
        starts = [u for u in self.units if u.values and all(v.seen.is_all(*STATE) for v in u.values)]
        for unit in starts:
            starts += {read.value.unit for read in unit.reads}.difference(starts)
        fed = (self.reference(key) for site in sites for key in site.keys())
        self.promote(read.value.unit for read in fed if read)
        self.promote(unit for unit in self.units if unit not in starts and self._is_live(unit))
        self.promote(unit for unit in self.units if unit.graph_reads() and not self._is_only_called(unit))

    def _is_live(self, unit: Unit) -> bool:
        source, tree = unit.source, unit.source.tree
        if isinstance(unit.node, (cst.FunctionDef, cst.ClassDef)):
            return False
        if source.is_reached(unit.node):
            assigned = [node.value for node in tree.within(unit.node, cst.Assign)]
            is_op = any(value.is_op for value in unit.values)
            return is_op or any(source.seen(node).has(facts.LIVE) for node in assigned)
        names = [tree.tf_name(call) for call in unit.calls()]
        reads_weights = any(read.value.seen.is_all(*STATE) for read in unit.reads)
        computes = any(names) and not self.program.seen(unit.assigned).kind
        return unit.assigned is not None and computes and (reads_weights or "random" in str(names))

    def _is_only_called(self, unit: Unit) -> bool:
        """Whether it is a function that can be given what it reads, as more arguments."""
        if not isinstance(unit.node, cst.FunctionDef):
            return False
        tree = unit.source.tree
        return all(getattr(tree.parent[use], "func", None) is use for use in tree.uses(unit.node.name.value))


def _is_docstring(unit: Unit) -> bool:
    return isinstance(unit.small, cst.Expr) and isinstance(unit.small.value, cst.BaseString)


def _are_alternatives(tree: Any, first: Any, second: Any) -> bool:
    """Whether they are in two branches of one `if`."""
    return any(
        isinstance(node, cst.If) and tree.holds(node.body, first) and node.orelse and tree.holds(node.orelse, second)
        for node in tree.around(first)
    )
