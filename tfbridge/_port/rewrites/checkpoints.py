"""A `Saver` becomes `loop.track`, `loop.save` and `loop.restore`."""

from __future__ import annotations

import functools
from typing import Any

import libcst as cst

from tfbridge._port.graph.units import Unit
from tfbridge._port.porting import Porting
from tfbridge._port.rewrites.calls import Unported, bound, is_none
from tfbridge._port.state.holders import Holder, Holders
from tfbridge._port.state.storing import STORE
from tfbridge._port.watching import facts
from tfbridge._source.tree import argument

_WHOLE = "global_variables all_variables trainable_variables"
_IGNORED = (
    "write_meta_graph",
    "write_state",
    "write_version",
    "save_relative_paths",
    "name",
    "sharded",
    "pad_step_number",
)


def find_savers(porting: Porting) -> None:
    """Their sessions and lists of variables are not read any more."""
    program = porting.program
    for source, call in program.calls("train.Saver"):
        node = argument(call, "var_list", 0)
        arg, trainable = source.tree.parent.get(node), program.facts.trainable
        listed = set(program.seen_argument(call, arg).variables()) if arg else set()
        graphs = {key.partition(":")[0] for key in listed}
        is_whole = listed and listed >= {
            key for key in trainable if key.partition(":")[0] in graphs
        }
        if is_whole or (node and program.is_call_of(node, _WHOLE) and not node.args):
            source.dropped.add(node)
    for source, call in program.method_calls(facts.SAVER, "save restore"):
        with porting.leaving(call):
            given = bound(source, call, ["sess", "save_path", "global_step"])
            source.dropped.update([call.func, given["sess"]])


def port_savers(porting: Porting, holders: Holders) -> None:
    program, keep = porting.program, None
    for source, call in program.calls("train.Saver"):
        with porting.leaving(call):
            given = bound(source, call, ["var_list"])
            keep = given.pop("max_to_keep", keep)
            for key, node in given.items():
                if key not in _IGNORED and not (is_none(node) or node in source.dropped):
                    raise Unported(
                        f"This Saver has its own `{key}`", "`loop.track` with what it is to save"
                    )
            _track(porting, holders, call)
    for source, call in program.method_calls(facts.SAVER, "save restore"):
        with porting.leaving(call):
            given = bound(source, call, ["sess", "save_path", "global_step"])
            source.loop_users.append(call)
            if call.func.attr.value == "restore":  # type: ignore[attr-defined]
                porting.needs_variables_early = True
                source.out.replace(
                    call, functools.partial(_restored, porting, call, given["save_path"])
                )
            else:
                source.out.replace(call, functools.partial(_saved, porting, call, given, keep))


def _restored(porting: Porting, call: cst.Call, path: Any) -> str:
    source = porting.program.of(call)
    return (
        f"{source.spelled('helpers.restore_checkpoint')}({source.loop()}, {source.out.text(path)})"
    )


def _saved(porting: Porting, call: cst.Call, given: dict[str, Any], keep: Any) -> str:
    source = porting.program.of(call)
    out, step = source.out, given.get("global_step")
    numbers = [] if step is None or is_none(step) else [out.text(step)]
    items = [source.loop(), out.text(given["save_path"]), *numbers]
    if keep is not None and numbers:
        items.append(f"keep={porting.program.text(keep)}")
    start = f"{source.spelled('helpers.save_checkpoint')}("
    return out.bracketed(start, items, ")", out.indent_of(call), source.tree.span(call)[0][1])


def _track(porting: Porting, holders: Holders, call: cst.Call) -> None:
    source, unit = porting.program.of(call), porting.flow.unit_of(call)
    executions = source.executions(call)
    visible = list(holders.visible_from(call))
    wanted = {key for execution in executions for key in execution.variables}
    found = holders.covering(
        call, wanted if executions else {k for h in visible for k in h.all_variables()}
    )
    found += [holder for holder in visible if holder.kind == facts.OPTIMIZER]
    names = [holder.name() for holder in found]
    later = [holder for holder in found if unit and _is_made_later(holder, unit)]
    stored = [source.spelled(STORE)] * bool(holders.stored or holders.stores_optimizers)

    def line(own: list[str], statement: Any) -> str:
        items = [f"{_key(name, names)}={name}" for name in own if name not in stored]
        items += [f"**{name}.contents()" for name in own if name in stored]
        room = len(source.out.indent_of(statement))
        return source.out.bracketed(f"{source.loop()}.track(", items, ")", "", room) + "\n"

    statement = source.tree.statement(call)
    if unit is None:
        raise Unported(
            "This Saver is made where no graph is built", "`loop.track` with what it is to save"
        )
    now = [name for name, holder in zip(names, found) if holder not in later]
    source.loop_users.append(call)
    porting.needs_variables_early |= bool(holders.stored)
    if unit.assigned is call:
        source.out.replace(statement, lambda: line([*now, *stored], statement))
    else:
        source.out.edits_of(statement).first.append(lambda: line([*now, *stored], statement))
    source.dropped.add(statement if unit.assigned is call else call)
    for holder in later:
        after = source.out.edits_of(holder.unit.node).after
        after.append(functools.partial(line, [holder.name()], holder.unit.node))


def _key(name: str, names: list[str]) -> str:
    """Without the object's own name, which another script that restores the file need not share."""
    last = name.rpartition(".")[2]
    is_only = sum(other.rpartition(".")[2] == last for other in names) <= 1
    return last if is_only else name.replace("self.", "").replace(".", "_")


def _is_made_later(holder: Holder, unit: Unit) -> bool:
    """Another method may make the optimizer. To track that where it is made is never too late."""
    if holder.unit.scope is unit.scope:
        return holder.unit.position > unit.position
    return holder.kind == facts.OPTIMIZER and holder.unit.home is unit.home
