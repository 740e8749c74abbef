"""Gradients, updates and learning-rate schedules."""

from __future__ import annotations

import functools
from typing import Any

import libcst as cst

from tfbridge._port.graph.units import Role
from tfbridge._port.porting import STEP, Porting
from tfbridge._port.rewrites.calls import Unported, bound, is_none, operand
from tfbridge._port.rewrites.collections import list_of
from tfbridge._port.state.holders import Holders
from tfbridge._port.tables import row
from tfbridge._port.watching import facts
from tfbridge._source.tree import method, receiver

_PARAMETERS = {
    "minimize": ["loss", "global_step", "var_list"],
    "apply_gradients": ["grads_and_vars", "global_step"],
    "compute_gradients": ["loss", "var_list"],
    "gradients": ["ys", "xs"],
}
# These change how a graph is laid out, and none of its numbers.
_IGNORED = ("name", "gate_gradients", "aggregation_method", "colocate_gradients_with_ops")


def find_training(porting: Porting) -> None:
    """This comes before the flow, which must know what these calls read."""
    program = porting.program
    methods = program.method_calls(facts.OPTIMIZER, "minimize apply_gradients compute_gradients")
    for source, call in (*methods, *program.calls("gradients")):
        with porting.leaving(call):
            given = _arguments(porting, call)
            source.dropped.update(node for key, node in given.items() if key in _IGNORED)
            if method(call) in ("minimize", "apply_gradients"):
                porting.updates.add(call)
            else:
                porting.needs[call] = STEP
            if method(call) != "apply_gradients":
                porting.losses[call] = given.get("loss", given.get("ys"))


def keep_schedules_as_functions(porting: Porting) -> None:
    """`rate = decay(...)` becomes a function, which an optimizer calls at each update."""
    flow = porting.flow
    for call, conversion in porting.conversions.items():
        unit = flow.unit_of(call)
        if conversion.row.kind != row.SCHEDULE or unit is None or unit.assigned is not call:
            continue
        counter = conversion.seen.get("global_step") or conversion.seen["x"]
        if unit.graph_reads() or counter.kind != facts.VARIABLE or len(unit.values) != 1:
            continue
        (value,), source = unit.values, unit.source
        porting.schedules.add(value)
        source.out.replace(call, functools.partial(_as_function, porting, call))
        rates = [
            each.given.get("learning_rate")
            for each in porting.conversions.values()
            if each.row.kind == row.OPTIMIZER
        ]
        for read in flow.reads_of(value):
            if read.node not in rates:
                porting.program.of(read.node).out.wrap(read.node, "{}()".format)
        flow.keep_on_host(unit)


def _as_function(porting: Porting, call: cst.Call) -> str:
    conversion = porting.conversions[call]
    out, indent = conversion.source.out, conversion.source.out.indent_of(call)
    inner = indent + out.indent
    schedule = out.bracketed(
        f"{conversion.new_name()}(", conversion.arguments(), ")", inner, len(inner)
    )
    return conversion.formatted(
        "functools.partial", [schedule, *conversion.arguments(applied=True)]
    )


def port_training(porting: Porting, holders: Holders) -> None:
    for call in (*porting.updates, *porting.losses):
        with porting.leaving(call):
            if call in porting.updates:
                _port_update(porting, call)
            elif method(call) == "compute_gradients":
                _port_pairs(porting, holders, call)
            else:
                _port_gradients(porting, call)


def _arguments(porting: Porting, call: cst.Call) -> dict[str, Any]:
    names = _PARAMETERS.get(method(call), _PARAMETERS["gradients"])
    given = bound(porting.program.of(call), call, names)
    for key, node in given.items():
        if key not in (*names, *_IGNORED) and not is_none(node):
            raise Unported(
                f"`{key}` has no counterpart here", "`step.gradients`, and by hand what it did"
            )
    return given


def _port_update(porting: Porting, call: cst.Call) -> None:
    source, given = porting.program.of(call), _arguments(porting, call)
    out, tree = source.out, source.tree
    if out.is_replaced(call):
        return
    first = given[_PARAMETERS[method(call)][0]]

    def text() -> str:
        variables = (
            [] if is_none(given.get("var_list")) else [f"var_list={out.text(given['var_list'])}"]
        )
        start = f"{operand(source, receiver(call))}.{method(call)}("
        column = len(out.indent_of(call)) + len(out.indent)
        return out.bracketed(start, [out.text(first), *variables], ")", out.indent_of(call), column)

    out.replace(call, text)
    small, counter = tree.parent[call], given.get("global_step")
    if is_none(counter):
        return
    line = tree.parent[small]
    if not isinstance(small, (cst.Assign, cst.Expr, cst.Return)) or not isinstance(
        line, cst.SimpleStatementLine
    ):
        raise Unported(
            "This update is a part of a larger statement", "`global_step.assign_add(1)` after it"
        )
    if isinstance(small, cst.Return):
        out.replace(small, functools.partial(out.text, call))
    out.edits_of(line).last.append(lambda: f"{operand(source, counter)}.assign_add(1)\n")
    if isinstance(small, cst.Return) and tree.scope[line].body.body[-1] is not line:
        out.edits_of(line).last.append("return\n")


def _port_gradients(porting: Porting, call: cst.Call) -> None:
    source, given = porting.program.of(call), _arguments(porting, call)
    seen = {
        key: porting.program.seen_argument(call, source.tree.parent[given[key]])
        for key in ("ys", "xs")
    }
    result = list(source.seen(call).leaves())
    options = [source.spelled('unconnected="zero"')] * any(
        leaf.kind == facts.NONE for leaf in result
    )
    # A norm of an embedding's gradient is taken over its rows, before repeated ones are summed.
    options += ["sparse=True"] * any(leaf.name == "rows" or not leaf.kind for leaf in result)

    def text() -> str:
        ys, xs = (source.out.text(given[key]) for key in ("ys", "xs"))
        ys = f"sum(map(tf.reduce_sum, {ys}))" if seen["ys"].kind == facts.NEST else ys
        xs = (
            xs
            if seen["xs"].kind == facts.NEST
            else f"[{xs}]"
            if seen["xs"].kind
            else f"tf.nest.flatten({xs})"
        )
        return f"{source.step()}.gradients({', '.join([ys, xs, *options])})"

    source.out.replace(call, text)


def _port_pairs(porting: Porting, holders: Holders, call: cst.Call) -> None:
    source, given = porting.program.of(call), _arguments(porting, call)
    if not is_none(given.get("var_list")):
        variables = functools.partial(source.out.text, given["var_list"])
    elif source.executions(call):
        variables = functools.partial(str, list_of(porting, holders, call, is_early=False))
    else:
        raise Unported("The run did not show which variables this means", "them as `var_list`")
    function = source.spelled("helpers.gradients_and_variables")
    source.out.replace(
        call,
        lambda: f"{function}({source.step()}, {source.out.text(given['loss'])}, {variables()})",
    )
    unit = porting.flow.unit_of(call)
    if unit is not None and unit.role is Role.GRAPH and is_none(given.get("var_list")):
        porting.needs_variables_early |= bool(porting.makers)
