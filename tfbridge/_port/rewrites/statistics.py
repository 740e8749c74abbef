"""BatchNorm's averages moved only in a run that had `UPDATE_OPS`, and Keras's always move."""

from __future__ import annotations

from typing import Iterator, Sequence

import libcst as cst

from tfbridge._port import tables
from tfbridge._port.graph.calling import Call
from tfbridge._port.graph.entries import EVALUATION
from tfbridge._port.porting import Porting
from tfbridge._port.rewrites.calls import Conversion, is_none
from tfbridge._port.rewrites.sessions import is_update_ops
from tfbridge._source.tree import dotted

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


def keep_in_evaluations(porting: Porting, calls: Sequence[Call]) -> None:
    """An evaluation may use the batch's statistics, and must then leave the averages alone."""
    parts = list(_deferring(porting)) if _asks_for_updates(porting) else []
    for call in calls:
        entry, site = call.entry, call.site
        if entry.kind != EVALUATION or any(is_update_ops(porting.program, n) for n in site.leaves):
            continue
        own = {each for unit in entry.units for each in porting.calls_from(unit.code)}
        if any(part.call in own and _may_train(porting, part, call) for part in parts):
            entry.is_stateless = porting.needs_variables_early = True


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
