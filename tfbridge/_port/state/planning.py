"""Decides for each creator whether it stays, moves out of the steps, or goes to the store."""

from __future__ import annotations

from typing import Any, Sequence

import libcst as cst

from tfbridge._port.graph.definitions import are_alternatives
from tfbridge._port.graph.units import Role
from tfbridge._port.porting import Porting
from tfbridge._port.state import storing
from tfbridge._port.state.creators import LAYER, NAMED, OBJECT, OPTIMIZER, Creator, find_creators
from tfbridge._port.state.hoisting import Hoisting
from tfbridge._port.state.holders import Holders
from tfbridge._port.watching import facts
from tfbridge._source.tree import argument, dotted, method

_SET_BY_THE_STEP = "tf.Variable(0.0, trainable=False)"


def make_state_once(porting: Porting) -> Holders:
    creators = list(find_creators(porting))
    holders = Holders(porting, creators)
    for creator in creators:
        if creator.kind == OPTIMIZER and creator.is_in_graph() and "learning_rate" in creator.given:
            _note_live_rate(porting, creator)
    in_graph = [creator for creator in creators if creator.is_in_graph()]
    # These are planned one by one: they hold no weights, and so need not be with the others.
    apart = [creator for creator in in_graph if creator.kind == OPTIMIZER or creator.is_global_step]
    weights = [creator for creator in in_graph if creator not in apart]
    hoisting = Hoisting(porting, holders)
    # A variable is planned before the code that reuses it.
    weights.sort(key=lambda each: min((unit.position for unit in each.units()), default=0))
    is_open = _is_shared_outside_steps(creators) or _may_be_shared_otherwise(porting, weights)
    if is_open or not all(map(hoisting.plan, weights)):
        stored = [
            c
            for c in creators
            if c in weights
            or (c.kind == NAMED and not c.is_global_step)
            or _is_shared_outside_steps([c], creators)
        ]
        hoisting = Hoisting(porting, holders)
    else:
        stored = []
    # A function that nothing calls has no step to make its layers before.
    stored += [c for c in creators if c.kind == LAYER and c not in (*weights, *stored)]
    counters = [creator for creator in creators if creator.is_global_step]
    stored += counters if len({creator.source for creator in counters}) > 1 else []
    stored += [c for c in apart if c not in stored and not hoisting.plan(c)]
    for creator in creators:
        if creator in stored:
            storing.store(creator)
            holders.stored.update(key for use in creator.uses for key in use.variables)
        elif creator.kind != LAYER:
            creator.source.out.replace(creator.call, creator.made_in_place)
    hoisting.carry_out()
    storing.port_scopes(porting, stored)
    holders.uses_store = any(creator.units() or creator.uses for creator in stored)
    unseen = (c for c in creators if c not in stored and _may_be_made_unseen(porting, c))
    holders.unseen = [c for c in unseen if not any(_stands_in_for(c, seen) for seen in creators)]
    _note_makers(porting, creators, stored)
    return holders


def _may_be_made_unseen(porting: Porting, creator: Creator) -> bool:
    """Whether it is in a branch that was not taken, of code that was run."""
    scope = porting.program.scope(creator.call)
    has_weights = creator.kind != OPTIMIZER and not creator.is_global_step
    is_main = creator.source is porting.program.sources[0]
    has_run = is_main if scope is creator.source.tree.module else creator.source.is_reached(scope)
    return has_weights and not creator.uses and has_run


def _stands_in_for(unseen: Creator, other: Creator) -> bool:
    """Whether a choice of cell, say, gives either to the same name or returns it."""
    tree = unseen.source.tree
    if not (other.uses and other.kind == unseen.kind == OBJECT and other.source is unseen.source):
        return False
    first, second = tree.parent[unseen.call], tree.parent[other.call]
    if type(first) is not type(second) or tree.scope[first] is not tree.scope[second]:
        return False
    if isinstance(first, cst.Assign):
        targets = {dotted(each.targets[0].target) for each in (first, second)}
        return (
            len(targets) == 1
            and "" not in targets
            and (are_alternatives(tree, first, second) or are_alternatives(tree, second, first))
        )
    return isinstance(first, cst.Return)


def _note_live_rate(porting: Porting, creator: Creator) -> None:
    rate, units = creator.given["learning_rate"], creator.units()
    seen = creator.conversion.seen["learning_rate"]  # type: ignore[union-attr]
    reads = porting.flow.reads_in(rate, units[0])
    is_function = any(read.value in porting.schedules for read in reads)
    is_computed = seen.kind == facts.TENSOR and seen.has(facts.LIVE) and not is_function
    if is_computed or any(read.value.is_graph for read in reads):
        creator.live_rate = rate
        creator.conversion.overrides["learning_rate"] = _SET_BY_THE_STEP  # type: ignore[union-attr]


def _is_shared_outside_steps(some: Sequence[Creator], among: Sequence[Creator] = ()) -> bool:
    """Whether code that stays in its place asks twice for one variable, as `reuse` lets it."""
    found = [
        key
        for creator in among or some
        for use in creator.uses
        for key in use.variables
        if creator.kind in (NAMED, OBJECT) and not use.is_in_graph
    ]
    twice = (
        {key for key in found if found.count(key) > 1} if len(set(found)) < len(found) else set()
    )
    return any(twice & use.variables for creator in some for use in creator.uses)


def _may_be_shared_otherwise(porting: Porting, creators: Sequence[Creator]) -> bool:
    """With `reuse`, the names say what is shared. Another run may have other names."""
    program = porting.program
    reuses = any(
        method(call) == "reuse_variables" or argument(call, "reuse") for _, call in program.calls()
    )
    calls = {call for creator in creators for use in creator.uses for call in use.calls}
    blocks = (n for c in calls for n in program.of(c).tree.around(c) if isinstance(n, cst.With))
    items: list[Any] = [item.item for block in blocks for item in block.items]
    scopes = (item for item in items if program.is_call_of(item, "variable_scope"))
    names = [
        *(argument(scope, "name_or_scope", 0) for scope in scopes),
        *map(Creator.name, creators),
    ]
    return reuses and any(map(program.may_vary, filter(None, names)))


def _note_makers(porting: Porting, creators: Sequence[Creator], stored: Sequence[Creator]) -> None:
    """The units whose first run makes variables: those of the store, and those of layers."""
    lazy = [c for c in creators if c.kind in (LAYER, OBJECT) or (c in stored and c.is_in_graph())]
    wanted = {key for creator in lazy for use in creator.uses for key in use.variables}
    program, flow = porting.program, porting.flow
    executions = [(e, call) for source, call in program.calls() for e in source.executions(call)]
    for execution, call in sorted(executions, key=lambda pair: pair[0].time):
        if wanted.intersection(execution.variables):
            wanted.difference_update(execution.variables)
            units = map(flow.unit_of, [call, *(program.nodes[n] for n in execution.stack[::-1])])
            unit = next(filter(None, units), None)
            if unit and unit.role is Role.GRAPH and unit not in porting.makers:
                porting.makers.append(unit)
    # An initializer of the user's may draw from NumPy, which must happen where it did.
    porting.needs_variables_early |= any(c.kind != OPTIMIZER and c.is_in_graph() for c in stored)
