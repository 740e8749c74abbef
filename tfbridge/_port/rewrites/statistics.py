"""BatchNorm's averages moved only in a run that had `UPDATE_OPS`, and Keras's always move."""

from __future__ import annotations

from typing import Iterator, Sequence

import libcst as cst

from tfbridge._port import tables
from tfbridge._port.graph.calling import Call
from tfbridge._port.graph.entries import EVALUATION, TRAINING
from tfbridge._port.graph.sites import Site
from tfbridge._port.graph.units import Read, Unit
from tfbridge._port.porting import Porting
from tfbridge._port.rewrites.calls import Conversion, Unported, is_none
from tfbridge._port.rewrites.sessions import is_update_ops
from tfbridge._port.watching.facts import Execution
from tfbridge._source.tree import dotted

_WAITING = "control_dependencies"
_LAYERS = "layers.batch_normalization contrib.layers.batch_norm"


def _deferring(porting: Porting) -> Iterator[Conversion]:
    """The layers that left their updates to the collection."""
    for part in (part for layer in porting.layers.values() for part in layer.parts):
        is_at_once = "updates_collections" in part.given and is_none(
            part.given["updates_collections"]
        )
        if tables.is_one_of(part.name, _LAYERS) and not is_at_once:
            yield part


def _asks_for_updates(porting: Porting) -> bool:
    return any(is_update_ops(porting.program, call) for _, call in porting.program.calls())


def freeze_if_never_updated(porting: Porting) -> None:
    for part in () if _asks_for_updates(porting) else _deferring(porting):
        part.overrides.update(momentum=None, decay=None)
        part.additions["momentum"] = "1.0"
        text = "The original never runs UPDATE_OPS, so its averages never move. Hence momentum=1.0."
        part.source.notes.append(part.source.remark(part.call, text))


def run_what_updates_wait_for(porting: Porting) -> None:
    """With `UPDATE_OPS`, a train op also ran the layers that its own loss does not need."""
    program, flow = porting.program, porting.flow
    passes = [
        (execution, [part.call, *(program.nodes[number] for number in execution.stack[::-1])])
        for part in _deferring(porting)
        for execution in part.source.executions(part.call)
        if _was_training(part, execution)
    ]
    for unit in flow.units:
        waits = (c.args[0].value for c in unit.contexts if program.is_call_of(c, _WAITING))
        asked = [call for node in waits for call in (*program.values_of(node), node)]
        for call in (
            c for c in asked if is_update_ops(program, c) and len(getattr(c, "args", ())) == 1
        ):
            times = [execution.time for execution in program.of(call).executions(call)]
            for execution, calls in passes if program.is_call_of(call, "get_collection") else ():
                other = next(filter(None, map(flow.unit_of, calls)), None)
                if other and other.home is unit.home and execution.time < min(times, default=0):
                    unit.after.append(Read(other.handle))


def check_updates_have_a_pass(porting: Porting, site: Site, units: Sequence[Unit]) -> None:
    """Keras's averages move only where their layer is called. `units` are what the run needs."""
    is_checked = _fetches_updates(site) and any(_deferring(porting))
    if is_checked and not _layers_in(porting, units):
        raise Unported(
            "This run moves BatchNorm's averages, and fetches nothing from its layers",
            "the model's output beside UPDATE_OPS in this run of the original, and port again",
        )


def leave_steps_without_updates(porting: Porting, calls: Sequence[Call]) -> None:
    """A train op that is run with `UPDATE_OPS` at one place may be run without them at another."""
    with_them = {u for call in calls if _fetches_updates(call.site) for u in call.entry.updates()}
    for call in calls:
        is_same_op = call.entry.kind == TRAINING and not with_them.isdisjoint(call.entry.updates())
        if is_same_op and not _fetches_updates(call.site) and _moves_averages(porting, call):
            call.site.source.leave(
                call.site.call,
                "This run leaves BatchNorm's averages still, and its step would move them",
                "`momentum = 1.0` on those layers for these steps",
            )


def _fetches_updates(site: Site) -> bool:
    return any(is_update_ops(site.program, leaf) for leaf in site.leaves)


def _layers_in(porting: Porting, units: Sequence[Unit]) -> list[Conversion]:
    """Those that the source shows these units to call, or that the run did."""
    own = {call for unit in units for call in porting.calls_from(unit.code)}
    nodes = porting.program.nodes
    return [
        part
        for part in _deferring(porting)
        if part.call in own
        or any(nodes[n] in own for each in part.source.executions(part.call) for n in each.stack)
    ]


def _moves_averages(porting: Porting, call: Call) -> bool:
    return any(_may_train(porting, part, call) for part in _layers_in(porting, call.entry.units))


def _was_training(part: Conversion, execution: Execution) -> bool:
    given = [seen for key, seen in execution.arguments.items() if "training" in key]
    node = part.given.get("training", part.given.get("is_training"))
    if given:
        return given[0].name != "False"
    return "@training" in part.row.defaults if node is None else dotted(node) == "True"


def keep_in_evaluations(porting: Porting, calls: Sequence[Call]) -> None:
    """An evaluation may use the batch's statistics, and must then leave the averages alone."""
    for call in calls if _asks_for_updates(porting) else ():
        is_plain = call.entry.kind == EVALUATION and not _fetches_updates(call.site)
        if is_plain and _moves_averages(porting, call):
            call.entry.is_stateless = porting.needs_variables_early = True


def _may_train(porting: Porting, part: Conversion, call: Call) -> bool:
    node = part.given.get("training", part.given.get("is_training"))
    if node is None:
        return "@training" in part.row.defaults
    if dotted(node) in ("True", "False"):
        return dotted(node) == "True"
    program = porting.program
    starts = {program.of(each).number(each) for unit in call.entry.units for each in unit.calls()}
    executions = part.source.executions(part.call)
    here = [
        e for e in executions if not starts.isdisjoint([*e.stack, part.source.number(part.call)])
    ]
    given = [seen for each in here for key, seen in each.arguments.items() if "training" in key]
    if given and all(seen.name in ("True", "False") for seen in given):
        return any(seen.name == "True" for seen in given)
    flags = [key for key in call.site.feed_keys() if _is_a_flag(porting, key)]
    values = (getattr(program.parent(key), "value", None) for key in flags)
    return not flags or any(dotted(value) != "False" for value in values)


def _is_a_flag(porting: Porting, key: cst.CSTNode) -> bool:
    read = porting.flow.reference(key)
    return read is not None and read.value.seen.dtype == "bool"
