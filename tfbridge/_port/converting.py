"""The passes of a port, in their order."""

from __future__ import annotations

from pathlib import Path

import libcst as cst

from tfbridge._port.graph.blocks import Layout
from tfbridge._port.graph.flow import Flow
from tfbridge._port.graph.naming import name_functions
from tfbridge._port.graph.renaming import name_values
from tfbridge._port.graph.runs import Runs
from tfbridge._port.graph.sites import find_sites
from tfbridge._port.graph.units import Read, Role
from tfbridge._port.graph.writing import Writer
from tfbridge._port.helpers import helpers_module
from tfbridge._port.porting import Porting
from tfbridge._port.program import Program
from tfbridge._port.rewrites import checkpoints, collections, sessions, statistics, training
from tfbridge._port.rewrites.iterators import loop_over_iterators
from tfbridge._port.rewrites.names import port_names
from tfbridge._port.rewrites.parameters import port_parameters
from tfbridge._port.rewrites.set_up import HELPERS, port_imports, port_set_up
from tfbridge._port.source import MARK, Source
from tfbridge._port.state.planning import make_state_once


def convert(program: Program) -> dict[Path, bytes]:
    """Edit the program's sources. It gives the files that the port has besides them."""
    porting = Porting(program)
    sessions.remove_boilerplate(program)
    for source in program.sources:
        sessions.remove_empty_branches(source)
    porting.convert_calls()
    statistics.freeze_if_never_updated(porting)
    porting.sites = find_sites(program)
    training.find_training(porting)
    collections.find_lists(porting)
    checkpoints.find_savers(porting)

    porting.flow = Flow(program, porting.sites)
    _follow_what_names_do_not_show(porting)
    statistics.run_what_updates_wait_for(porting)
    training.keep_schedules_as_functions(porting)
    holders = make_state_once(porting)
    collections.port_collections(porting, holders)
    training.port_training(porting, holders)
    checkpoints.port_savers(porting, holders)

    runs = Runs(porting)
    loop_over_iterators(runs.calls)
    statistics.keep_in_evaluations(porting, runs.calls)
    statistics.leave_steps_without_updates(porting, runs.calls)
    layout = Layout(porting, runs.entries)
    name_functions(porting, layout)
    name_values(porting, layout)
    Writer(porting, layout).write()
    port_parameters(porting)
    port_set_up(porting)
    port_names(porting)

    for source in program.sources:
        for statement in sorted(source.out.unwrapped, key=source.number):
            heir = statement.body.body[0]
            if isinstance(heir, cst.BaseStatement) and heir not in source.dropped:
                source.out.hand_comments_down(statement, heir)
    helpers = {name for source in program.sources for name in port_imports(source)}
    for source in program.sources:
        _mark_what_is_left(source)
    beside_the_script = program.sources[0].path.with_name(f"{HELPERS}.py")
    return {beside_the_script: helpers_module(helpers).encode()} if helpers else {}


def _follow_what_names_do_not_show(porting: Porting) -> None:
    """An update, a gradient and a collection tie statements together without a name."""
    flow = porting.flow
    special = {*porting.updates, *porting.needs, *collections.regularization_calls(porting)}
    units = [
        unit for unit in flow.units if not isinstance(unit.node, (cst.FunctionDef, cst.ClassDef))
    ]
    flow.promote(unit for unit in units if not special.isdisjoint(porting.calls_from(unit.code)))
    moved = [unit for unit in units if unit.role is Role.GRAPH]
    for unit in moved:
        names = {porting.needs[c] for c in porting.calls_from(unit.code) if c in porting.gatherers}
        for other in moved:
            is_earlier = other.scope is not unit.scope or other.position < unit.position
            if is_earlier and names.intersection(porting.needs_of(other.code)):
                unit.after.append(Read(other.handle))
    for source in porting.program.sources:
        nodes = [unit.node for unit in moved if unit.source is source]
        nodes += [
            f
            for f in source.tree.all(cst.FunctionDef)
            if f not in flow.builders.scopes and porting.needs_of(f)
        ]
        nodes += [leaf for site in porting.sites if site.source is source for leaf in site.leaves]
        words = {name.value for node in nodes for name in source.tree.within(node, cst.Name)}
        values = {
            value.key[1]
            for unit in flow.units
            if unit.role is not Role.HOST
            for value in unit.values
        }
        source.name_the_step(is_taken="step" in words | values)


def _mark_what_is_left(source: Source) -> None:
    for remark, node in source.left.items():
        statement = source.tree.statement(node)
        edits = source.out.edits_of(statement)
        marks = edits.before if statement in source.dropped else edits.first
        marks.insert(0, f"{MARK} {remark.text}\n")
