"""Which variables a `Saver` has. Those that it lacks must stay as they are when it restores."""

from __future__ import annotations

import itertools
import re
from typing import Any, Iterable

import libcst as cst

from tfbridge._checkpoints.legacy.found import natural
from tfbridge._port.porting import Porting
from tfbridge._port.program import Program
from tfbridge._port.rewrites.calls import Unported, is_none
from tfbridge._port.source import Source
from tfbridge._port.state.holders import Holder, Holders
from tfbridge._port.tables import row
from tfbridge._port.watching import facts
from tfbridge._source.tree import argument, dotted, text_of

_ALL = "global_variables all_variables"
_COLLECTIONS = f"{_ALL} trainable_variables get_collection"
_BY_HAND = "`loop.track` and `loop.save`, with a `LoopSession` of their own"


def saved_by(source: Source, saver: cst.Call) -> set[str]:
    """It is empty if the run did not make this Saver."""
    return {key for execution in source.executions(saver) for key in execution.variables}


def is_list_known(program: Program, saver: cst.Call, node: Any) -> bool:
    """Whether its `var_list` has the same variables in every run, under their own names."""
    source = program.of(saver)
    seen = program.seen_argument(saver, source.tree.parent[node])
    value = source.tree.value(node)
    if seen.name == "dict":
        keys = [text_of(getattr(each, "key", None)) for each in getattr(value, "elements", ())]
        names = list(map(facts.name_of, seen.variables()))
        return keys == names and not _is_changed(source, node)
    saved = saved_by(source, saver)
    if saved:
        return saved >= _in_graph_of(saved, program.facts.trainable) or _is_fixed(program, node)
    return program.is_call_of(node, f"{_ALL} trainable_variables") and not node.args


def has_only_a_part(porting: Porting, holders: Holders, saver: cst.Call) -> bool:
    """Whether it lacks the optimizers' state, and perhaps some of the weights too."""
    program = porting.program
    source, node = program.of(saver), argument(saver, "var_list", 0)
    saved, makings = saved_by(source, saver), source.executions(saver)
    if not saved:
        return program.is_call_of(node, "trainable_variables")
    updates = [
        execution
        for call in porting.updates
        for execution in program.of(call).executions(call)
        if _in_graph_of(saved, execution.variables)
    ]
    if is_none(node) or (program.is_call_of(node, _ALL) and not node.args):
        return bool(updates) and all(update.time > makings[-1].time for update in updates)
    slots = {key for update in updates for key in update.variables} - holders.known
    if slots.isdisjoint(saved):
        return True
    if not saved >= slots | _in_graph_of(saved, program.facts.trainable):
        raise Unported("This Saver has only a part of the optimizers' state", _BY_HAND)
    return False


def check_whole_holders(found: Iterable[Holder], holders: Holders, saved: set[str]) -> None:
    """The port saves a layer, a list or its store as a whole."""
    groups = [each.all_variables() for each in found if each.kind != facts.OPTIMIZER]
    groups += [frozenset(holders.stored)] if saved & holders.stored else []
    others = _in_graph_of(saved, frozenset().union(*groups)) - saved
    if others:
        name = facts.name_of(min(others))
        raise Unported(f"This Saver lacks {name}, and has the variables beside it", _BY_HAND)


def keep_old_names(porting: Porting, saved: set[str]) -> None:
    """In an old checkpoint, only its name tells a variable from the others of its shape."""
    if saved >= _in_graph_of(saved, porting.program.facts.trainable):
        return
    for source, call in porting.program.calls("Variable"):
        keys = {key for each in source.executions(call) for key in each.result.variables()}
        if keys & saved and call in porting.conversions:
            names, conversion = set(map(facts.name_of, keys)), porting.conversions[call]
            if len(names) > 1:
                line = source.line_of(call)
                raise Unported(f"The variables of line {line} lose the names they had", _BY_HAND)
            texts = conversion.overrides if "name" in conversion.given else conversion.additions
            texts["name"] = source.literal(names.pop())


def leave_cells_out_of_order(porting: Porting) -> None:
    """Old cells are numbered as they are used, and Keras's as they are made.

    `restore` pairs those of one shape by their numbers.
    """
    made = sorted(
        (execution.time, facts.name_of(min(execution.result.variables())), call)
        for call, conversion in porting.conversions.items()
        if conversion.row.kind == row.CELL
        for execution in conversion.source.executions(call)
        if execution.result.variables()
    )
    for (_, first, _), (_, second, call) in itertools.combinations(made, 2):
        is_family = re.sub(r"_?\d+", "", first) == re.sub(r"_?\d+", "", second)
        if is_family and natural(first) > natural(second):
            porting.program.of(call).leave(
                call,
                "From an old checkpoint, this cell could get the weights of an earlier one",
                "the cells in the order in which they are used, and port again",
            )


def _in_graph_of(some: set[str], keys: Iterable[str]) -> set[str]:
    graphs = set(map(facts.graph_of, some))
    return {key for key in keys if facts.graph_of(key) in graphs}


def _is_changed(source: Source, node: Any) -> bool:
    """Whether a list or a dict of this name may get more items later."""
    parents = (source.tree.parent[use] for use in source.tree.uses(dotted(node)))
    return any(isinstance(parent, (cst.Attribute, cst.Subscript)) for parent in parents)


def _is_fixed(program: Program, node: Any) -> bool:
    """Whether the source alone says which variables are in this list."""
    source = program.of(node)
    value = source.tree.value(node)
    if isinstance(node, cst.Name):
        is_assigned = value is not node and isinstance(value, cst.BaseExpression)
        return is_assigned and not _is_changed(source, node) and _is_fixed(program, value)
    if isinstance(node, cst.BinaryOperation):
        return _is_fixed(program, node.left) and _is_fixed(program, node.right)
    if isinstance(node, (cst.List, cst.Tuple)):
        return all(dotted(element.value) for element in node.elements)
    if isinstance(node, cst.ListComp):
        read = (name for test in node.for_in.ifs for name in source.free_names(test))
        return next(read, None) is None and _is_fixed(program, node.for_in.iter)
    return program.is_call_of(node, _COLLECTIONS) and all(
        text_of(arg.value) or source.tree.tf_name(arg.value) for arg in node.args
    )
