"""A `Saver` becomes `loop.track`, and an object whose methods call `loop.save` and `restore`."""

from __future__ import annotations

import functools
import re
from typing import Any

import libcst as cst

from tfbridge._port.graph.units import Unit
from tfbridge._port.porting import Porting
from tfbridge._port.rewrites import saved_variables
from tfbridge._port.rewrites.calls import Unported, bound, is_none
from tfbridge._port.source import Source
from tfbridge._port.state.graphs import store_at
from tfbridge._port.state.holders import Holder, Holders
from tfbridge._port.watching import facts
from tfbridge._source.tree import argument, method, text_of

_SAVING = ["sess", "save_path", "global_step"]
# These only say how the files are laid out.
_IGNORED = "write_meta_graph write_state write_version save_relative_paths name sharded reshape"
_SUFFIXES = re.compile(r"\.(index|meta|data-0\S*)$")


def find_savers(porting: Porting) -> None:
    """Their sessions are not read any more, and nor are lists whose variables are known."""
    program = porting.program
    for source, call in program.calls("train.Saver"):
        node = argument(call, "var_list", 0)
        if node is not None and saved_variables.is_list_known(program, call, node):
            source.dropped.add(node)
    for source, call in program.method_calls(facts.SAVER, "save restore"):
        with porting.leaving(call):
            source.dropped.add(bound(source, call, _SAVING)["sess"])


def port_savers(porting: Porting, holders: Holders) -> None:
    program = porting.program
    savers = list(program.calls("train.Saver"))
    for source, call in savers:
        with porting.leaving(call):
            given = _checked(source, call, ["var_list"], "max_to_keep")
            is_part = saved_variables.has_only_a_part(porting, holders, call)
            own, keep = _track(porting, holders, call, is_part), given.get("max_to_keep")
            source.out.replace(call, functools.partial(_made, source, call, keep, own, is_part))
    for source, call in program.method_calls(facts.SAVER, "save restore"):
        with porting.leaving(call):
            given = _checked(source, call, _SAVING, "save_path global_step")
            source.out.replace(call, functools.partial(_called, source, call, given))
            porting.needs_variables_early |= method(call) == "restore"
    if any(program.method_calls(facts.SAVER, "restore")):
        saved_variables.leave_cells_out_of_order(porting)
    for source in program.sources if savers else ():
        for node in source.tree.all(cst.SimpleString, cst.FormattedStringText):
            if _SUFFIXES.search(text_of(node) or node.value):
                source.leave(node, "A checkpoint is now one file", "its path without this suffix")


def _checked(source: Source, call: cst.Call, names: list[str], kept: str) -> dict[str, Any]:
    given = bound(source, call, names)
    for key, node in given.items():
        if key not in f"{kept} {_IGNORED}".split() and not (
            is_none(node) or node in source.dropped
        ):
            raise Unported(f"This Saver's `{key}` is not ported", "`loop.track` and `loop.save`")
    return {key: node for key, node in given.items() if key in kept.split()}


def _made(source: Source, call: cst.Call, keep: Any, tracked: list[str], is_part: bool) -> str:
    out, column = source.out, source.tree.span(call)[0][1]
    items = [] if is_part else [source.loop()]
    items += [*([f"max_to_keep={out.text(keep)}"] if keep else []), *tracked]
    start = source.spelled("helpers.PartialCheckpoints(" if is_part else "helpers.Checkpoints(")
    return out.bracketed(start, items, ")", out.indent_of(call), column)


def _called(source: Source, call: cst.Call, given: dict[str, Any]) -> str:
    out, items = source.out, [source.out.text(given["save_path"])]
    if not is_none(given.get("global_step")):
        items.append(f"global_step={out.text(given['global_step'])}")
    column = source.tree.span(call)[0][1]
    return out.bracketed(f"{out.text(call.func)}(", items, ")", out.indent_of(call), column)


def _track(porting: Porting, holders: Holders, call: cst.Call, is_part: bool) -> list[str]:
    """It gives the arguments that are left for `Checkpoints` to track."""
    source, unit = porting.program.of(call), porting.flow.unit_of(call)
    if unit is None:
        raise Unported("This Saver is made where no graph is built", "`loop.track` and `loop.save`")
    visible = list(holders.visible_from(call))
    wanted = saved_variables.saved_by(source, call) or {
        key
        for each in visible
        for key in each.all_variables()
        if key in porting.program.facts.trainable or not is_part
    }
    found = holders.covering(call, wanted)
    if is_part:
        saved_variables.check_whole_holders(found, holders, wanted)
        saved_variables.keep_old_names(porting, wanted)
    else:
        found += [holder for holder in visible if holder.kind == facts.OPTIMIZER]
    later = [holder for holder in found if _is_made_later(holder, unit)]
    names = {holder.name(): holder for holder in holders.by_objects(call, found)}
    keys = [name.rpartition(".")[2] for name in names]

    def item(name: str) -> str:
        """Without the object's own name, which another script that restores need not share."""
        if names[name].kind == facts.OBJECT:
            return f"parts={source.spelled('helpers.parts_of')}({name})"
        key = name.rpartition(".")[2]
        return f"{key if keys.count(key) == 1 else name.replace('.', '_')}={name}"

    def put(items: list[str], statement: Any, side: str) -> None:
        out = source.out
        line = out.bracketed(
            f"{source.loop()}.track(", items, ")", "", len(out.indent_of(statement))
        )
        getattr(out.edits_of(statement), side).append(f"{line}\n")

    has_stored = bool(wanted & holders.stored) if is_part else holders.uses_store
    stored = [f"stored={store_at(porting, call)}.contents()"] if has_stored else []
    now = [item(name) for name, holder in names.items() if holder not in later]
    # All objects of a class have the same loop, so each has to say what it saves.
    says_it_itself = is_part or isinstance(unit.home, cst.ClassDef)
    if not says_it_itself:
        put([*now, *stored], source.tree.statement(call), "first")
    for holder in (each for each in names.values() if each in later and not is_part):
        put([item(holder.name())], holder.unit.node, "after")
    source.loop_users += [] if is_part else [call]
    porting.needs_variables_early |= holders.uses_store
    return [*now, *stored] if says_it_itself else []


def _is_made_later(holder: Holder, unit: Unit) -> bool:
    """Another method may make the optimizer. To track that where it is made is never too late."""
    if holder.unit.scope is unit.scope:
        return holder.unit.position > unit.position
    return holder.kind == facts.OPTIMIZER and holder.unit.home is unit.home
