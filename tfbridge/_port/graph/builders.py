"""Finds the scopes that build or run the graph, and cuts each into units.

All other functions are helpers. They stay as they are, and the port's steps call them.
"""

from __future__ import annotations

from typing import Any, Iterator, Sequence

import libcst as cst

from tfbridge._port.graph.sites import Site
from tfbridge._port.graph.units import Role, Unit, is_variable
from tfbridge._port.program import Program
from tfbridge._port.rewrites.sessions import is_needless_context
from tfbridge._port.source import Source
from tfbridge._port.watching import facts
from tfbridge._source.tree import dotted, method

PLACEHOLDERS = "placeholder"
# These only name or place what is built in them, or order it.
_DISSOLVED = "name_scope variable_scope device control_dependencies"
_DEFINITIONS = (cst.FunctionDef, cst.ClassDef)


def draws_a_batch(program: Program, node: Any) -> bool:
    is_call = isinstance(node, cst.Call) and method(node) == "get_next"
    return is_call and program.receiver_of(node).kind in (facts.ITERATOR, "")


class Builders:
    def __init__(self, program: Program, sites: Sequence[Site]) -> None:
        self._program = program
        self._inputs = [
            call
            for source, call in program.calls()
            if program.is_call_of(call, f"{PLACEHOLDERS} placeholder_with_default")
            or (draws_a_batch(program, call) and isinstance(source.tree.parent[call], cst.Assign))
        ]
        savers = [call for _, call in program.method_calls(facts.SAVER, "save restore")]
        savers += [call for _, call in program.calls("train.Saver")]
        # The calls that cannot move, with those that lead to one or to an input.
        self._fixed: set[cst.CSTNode] = {*(site.call for site in sites), *savers}
        self._fixed.update(c for _, c in program.calls() if _gives_away_a_session(program, c))
        self.scopes: set[Any] = {source.tree.module for source in program.sources}
        seeds = [program.scope(call) for call in (*self._fixed, *self._inputs)]
        self.classes = {program.class_of(scope) for scope in seeds} - {None}
        seeds += [each for each in self._methods() if self._builds(each)]
        calls = (call for _, call in program.calls() if program.callee(call))
        seeds += [program.callee(c) for c in calls if _takes_more_than_is_fed(program, c, sites)]
        while seeds:
            scope = seeds.pop()
            if scope not in self.scopes and isinstance(scope, cst.FunctionDef):
                self.scopes.add(scope)
                self._fixed.update(program.callers(scope))
                seeds += map(program.scope, program.callers(scope))
        self.units: list[Unit] = []
        for scope in sorted(self.scopes, key=lambda each: program.of(each).number(each)):
            self.units += self._cut(program.of(scope), scope, _statements(scope), ())

    def home_of(self, scope: Any) -> Any:
        outer = None if isinstance(scope, cst.Module) else self._program.scope(scope)
        return outer if outer in self.classes else scope

    def _methods(self) -> Iterator[cst.FunctionDef]:
        for each in self.classes:
            yield from (node for node in _statements(each) if isinstance(node, cst.FunctionDef))

    def _builds(self, function: cst.FunctionDef) -> bool:
        """Whether a method is there to put a part of the graph on `self`."""
        source = self._program.of(function)
        tree = source.tree
        gives = any(
            r.value and tree.scope[r] is function for r in tree.within(function, cst.Return)
        )
        return not gives and any(
            source.seen(node.value).has(facts.LIVE) and dotted(target).startswith("self.")
            for node in tree.within(function, cst.Assign)
            for target in tree.within(node.targets[0], cst.Attribute)
        )

    def _cut(
        self, source: Source, scope: Any, body: Sequence[Any], contexts: Any
    ) -> Iterator[Unit]:
        home = self.home_of(scope)
        for node in body:
            if node in source.dropped:
                continue
            calls = [] if isinstance(node, _DEFINITIONS) else source.tree.within(node)
            is_fixed = not self._fixed.isdisjoint(calls)
            has_inputs = any(call in self._inputs for call in calls)
            if isinstance(node, cst.With) and self._dissolve(source, node):
                inner = (*contexts, *(item.item for item in node.items))
                yield from self._cut(source, scope, _statements(node), inner)
            elif isinstance(node, cst.BaseCompoundStatement) and (
                is_fixed or has_inputs or _adds_to_both(source, node)
            ):
                heads, blocks = _split(node)
                yield Unit(source, node, scope, home, contexts, heads)
                for block in blocks:
                    yield from self._cut(source, scope, block.body, contexts)
            else:
                unit = Unit(source, node, scope, home, contexts)
                unit.is_fixed = is_fixed or _leaves_its_block(source, node)
                if self._is_input(unit):
                    unit.role = Role.INPUT
                yield from [unit] if is_fixed or has_inputs else _pieces(unit)

    def _dissolve(self, source: Source, statement: cst.With) -> bool:
        program, items = self._program, [item.item for item in statement.items]
        known = (
            is_needless_context(program, i) or program.is_call_of(i, _DISSOLVED) for i in items
        )
        if not all(known) or isinstance(statement.body, cst.SimpleStatementSuite):
            return False
        source.out.unwrap(statement)
        source.dropped.update(statement.items)
        if any(program.is_call_of(item, "device") for item in items):
            source.notes.append(source.remark(statement, "This choice of a device is left out."))
        return True

    def _is_input(self, unit: Unit) -> bool:
        if unit.assigned is None:
            return False
        target = unit.small.targets[0].target
        names = [element.value for element in getattr(target, "elements", ())] or [target]
        values = [element.value for element in getattr(unit.assigned, "elements", ())]
        calls = values if len(values) == len(names) > 1 else [unit.assigned]
        are_placeholders = all(self._program.is_call_of(call, PLACEHOLDERS) for call in calls)
        is_input = are_placeholders or draws_a_batch(self._program, unit.assigned)
        return is_input and all(map(is_variable, names))


def _gives_away_a_session(program: Program, call: cst.Call) -> bool:
    """Whether a library's code is to run the graph, which it has to do at this place."""
    kinds = (program.seen_argument(call, argument).kind for argument in call.args)
    return (
        bool(program.of(call).executions(call))
        and facts.SESSION in kinds
        and not program.callee(call)
    )


def _adds_to_both(source: Source, statement: Any) -> bool:
    """Whether it is an `if` that prepares objects for the host, and also adds new tensors."""
    if not isinstance(statement, cst.If) or statement.orelse:
        return False
    tree, assignments = source.tree, source.tree.within(statement, cst.Assign)
    live = [each for each in assignments if source.seen(each.value).has(facts.LIVE)]
    are_new = all(len(tree.values(each.targets[0].target)) == 1 for each in live)
    kinds = {source.seen(each.value).kind for each in assignments}
    return bool(live) and are_new and not kinds.isdisjoint([facts.OBJECT, facts.ARRAY])


def _takes_more_than_is_fed(program: Program, call: cst.Call, sites: Sequence[Site]) -> bool:
    """Whether a run fetches one of its several results, and does not feed all its placeholders."""
    tree, parent = program.of(call).tree, program.parent(call)
    if not isinstance(parent, cst.Assign) or program.callers(program.callee(call)) != [call]:
        return False
    results = {dotted(each.value) for each in getattr(parent.targets[0].target, "elements", ())}
    given = (arg.value for arg in call.args)
    inputs = {dotted(n) for n in given if program.is_call_of(tree.value(n), PLACEHOLDERS)}
    return any(
        results.intersection(map(dotted, site.leaves)) - {""}
        and not inputs.issubset(map(dotted, site.feed_keys()))
        for site in sites
    )


def _leaves_its_block(source: Source, statement: Any) -> bool:
    """With `return`, say, which would mean something else in another function."""
    tree = source.tree
    exits = [n for kind in (cst.Return, cst.Yield) for n in tree.within(statement, kind)]
    jumps = [n for kind in (cst.Break, cst.Continue) for n in tree.within(statement, kind)]
    exits += [n for n in jumps if not tree.holds(statement, tree.loops_around(n)[0])]
    return any(tree.scope[node] is tree.scope[statement] for node in exits)


def _pieces(unit: Unit) -> list[Unit]:
    """`a, b = x, y` is two units, since a run may need one and not feed the other."""
    source, target = unit.source, unit.small.targets[0].target if unit.assigned else None
    targets, values = (
        [e.value for e in getattr(side, "elements", ())] for side in (target, unit.assigned)
    )
    seen = source.seen(unit.assigned).items if values else ()
    if not (
        1 < len(targets) == len(values) == len(seen) and all(each.has(facts.LIVE) for each in seen)
    ):
        return [unit]
    read = {
        dotted(n)
        for kind in (cst.Name, cst.Attribute)
        for n in source.tree.within(unit.assigned, kind)
    }
    if not all(is_variable(each) and dotted(each) not in read for each in targets):
        return [unit]
    pieces = [
        Unit(source, unit.node, unit.scope, unit.home, unit.contexts, pair)
        for pair in zip(targets, values)
    ]
    for piece in pieces:
        piece.code, piece.is_fixed = piece.parts[1], False
    return pieces


def _statements(node: Any) -> Sequence[Any]:
    return (
        node.body
        if isinstance(node, cst.Module)
        else [each for each in node.body.body if isinstance(each, cst.BaseStatement)]
    )


def _split(statement: Any) -> tuple[list[Any], list[cst.IndentedBlock]]:
    """What stands in its first lines, and its blocks."""
    heads = [getattr(statement, field, None) for field in ("test", "target", "iter")]
    heads += getattr(statement, "items", ())
    is_block = isinstance(statement.body, cst.IndentedBlock)
    heads, blocks = [*heads, *[statement.body] * (not is_block)], [statement.body] * is_block
    clauses = (getattr(statement, field, None) for field in ("orelse", "finalbody"))
    for clause in (*getattr(statement, "handlers", ()), *filter(None, clauses)):
        more = _split(clause)
        heads, blocks = heads + more[0], blocks + more[1]
    return list(filter(None, heads)), blocks
