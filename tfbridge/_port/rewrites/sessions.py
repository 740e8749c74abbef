"""Takes out what only a graph and its session needed: initializers, settings and scopes."""

from __future__ import annotations

import re
from typing import Any

import libcst as cst

from tfbridge._port.program import Program
from tfbridge._port.rewrites.calls import ARG_SCOPE
from tfbridge._port.source import Source
from tfbridge._port.watching import facts
from tfbridge._source.tree import argument, dotted, method, receiver, text_of

# A comment that matches would be untrue without its statement.
ABOUT_THE_GRAPH = r"\b(init|sess|graph|launch)"
NO_GRAPH = "The graph is not written for TensorBoard."
_INITIALIZERS = (
    "global_variables_initializer local_variables_initializer initialize_all_variables "
    "initialize_local_variables variables_initializer tables_initializer "
    "assert_variables_initialized"
)
_NEEDLESS = (
    "disable_v2_behavior disable_eager_execution enable_resource_variables "
    "disable_resource_variables reset_default_graph"
)
_NEEDLESS_METHODS = {
    facts.SESSION: "close",
    facts.GRAPH: "finalize",
    facts.WRITER: "add_graph",
    facts.SCOPE: "reuse_variables",
}


def is_initializer(program: Program, node: Any) -> bool:
    if isinstance(node, (cst.List, cst.Tuple)) or program.is_call_of(node, "group"):
        parts = getattr(node, "args", None) or getattr(node, "elements", ())
        return bool(parts) and all(is_initializer(program, part.value) for part in parts)
    if isinstance(node, cst.Attribute) and node.attr.value == "initializer":
        return program.seen(node.value).kind == facts.VARIABLE
    values = program.values_of(node)
    if values:
        return all(not dotted(value) and is_initializer(program, value) for value in values)
    return program.is_call_of(node, _INITIALIZERS)


def is_update_ops(program: Program, node: Any) -> bool:
    """Whether it is BatchNorm's updates, which Keras's layers make by themselves."""
    if isinstance(node, (cst.List, cst.Tuple)) or program.is_call_of(node, "group"):
        parts = getattr(node, "args", None) or getattr(node, "elements", ())
        return bool(parts) and all(is_update_ops(program, part.value) for part in parts)
    values = program.values_of(node)
    if values:
        return all(not dotted(value) and is_update_ops(program, value) for value in values)
    return (
        program.is_call_of(node, "get_collection") and collection_key(program, node) == "UPDATE_OPS"
    )


def collection_key(program: Program, call: cst.Call) -> str:
    """A member of `GraphKeys` by its name, or the user's own key in quotes."""
    tree = program.of(call).tree
    key = argument(call, "name" if "add_to" in tree.tf_name(call) else "key", 0)
    name, text = tree.tf_name(key) if key else "", text_of(key and tree.value(key))
    if text in ("trainable_variables", "update_ops", "regularization_losses", "variables"):
        return "GLOBAL_VARIABLES" if text == "variables" else text.upper()
    return name.rpartition(".")[2] if name.startswith("GraphKeys.") else text and repr(text)


def is_needless_context(program: Program, item: Any) -> bool:
    """Whether the body of this `with` does the same without it, wherever it stands."""
    owner = receiver(item) if method(item) == "as_default" else item
    if program.seen(owner).kind in (facts.SESSION, facts.GRAPH):
        return True
    if program.is_call_of(item, ARG_SCOPE):
        return isinstance(program.of(item).tree.value(item.args[0].value), (cst.List, cst.Tuple))
    if program.is_call_of(item, "control_dependencies"):
        return is_update_ops(program, item.args[0].value)
    is_scope = program.is_call_of(item, "variable_scope") and len(item.args) > 0
    return is_scope and program.is_call_of(item.args[0].value, "get_variable_scope")


def remove_boilerplate(program: Program) -> None:
    for source in program.sources:
        tree = source.tree
        for statement in tree.all(cst.With):
            needless = [i for i in statement.items if is_needless_context(program, i.item)]
            source.dropped.update(needless)
            if len(needless) == len(statement.items):
                source.out.unwrap(statement)
                source.out.edits_of(statement).comments = _without_comments_on_the_session
            elif needless:
                source.out.remove_items(statement, needless)
        for node in tree.all(cst.Assign):
            _remove_assignment(program, source, node)
        for call in filter(source.is_statement, tree.calls):
            needless_here = _NEEDLESS_METHODS.get(program.receiver_of(call).kind, "")
            is_needless = bool(needless_here) and method(call) == needless_here
            if method(call) == "add_graph" and is_needless:
                source.notes.append(source.remark(call, NO_GRAPH))
            if is_needless or program.is_call_of(call, _NEEDLESS):
                source.remove_part(call, ".")
    for source, call in program.method_calls(facts.GRAPH, "get_operations"):
        outer = source.tree.parent[source.tree.parent[call]]
        if isinstance(outer, cst.Call) and dotted(outer.func) == "len":
            source.out.replace(outer, lambda s=source: f"{s.loop()}.stats.graph_ops")  # type: ignore[misc]
            source.loop_users.append(outer)
            source.dropped.add(outer)


def remove_empty_branches(source: Source) -> None:
    """Such as `if reuse:`, whose only statement has gone."""
    for statement in reversed(source.tree.all(cst.If)):
        is_plain = not statement.orelse and not source.tree.within(statement.test)
        is_own = isinstance(source.tree.parent[statement], (cst.Module, cst.IndentedBlock))
        if is_plain and is_own and all(inner in source.dropped for inner in statement.body.body):
            source.remove(statement, "reus|shar")


def _remove_assignment(program: Program, source: Source, node: cst.Assign) -> None:
    target: Any = node.targets[0].target
    pairs = list(zip(getattr(target, "elements", ()), getattr(node.value, "elements", ())))
    gone = [p for p in pairs if program.seen(p[1].value).kind in (facts.SESSION, facts.GRAPH)]
    if gone and len(gone) < len(pairs):
        for side, elements in zip((target, node.value), zip(*gone)):
            source.dropped.update(elements)
            source.out.remove_items(side, elements)
        return
    while isinstance(target, cst.Attribute) and program.seen(target).kind != facts.CONFIG:
        target = target.value
    kinds = program.seen(node.value).kind, program.seen(target).kind
    function = program.callee(node.value)  # type: ignore[arg-type]
    if facts.CONFIG in kinds:
        source.notes.append(
            source.remark(
                node, "A session's settings are left out. `tf.config` has their successors."
            )
        )
        source.remove_part(node, ".")
    elif kinds[0] in (facts.SESSION, facts.GRAPH) and function is None:
        source.remove_part(node, ABOUT_THE_GRAPH)
    elif kinds[0] == facts.SESSION and _only_makes_a_session(program, function):
        source.remove_part(node, ABOUT_THE_GRAPH)
        program.of(function).remove(function, ".")
    elif is_initializer(program, node.value) or is_update_ops(program, node.value):
        source.remove_part(node, f"{ABOUT_THE_GRAPH}|update")


def _only_makes_a_session(program: Program, function: cst.FunctionDef) -> bool:
    tree = program.of(function).tree
    are_assigned = all(isinstance(program.parent(c), cst.Assign) for c in program.callers(function))
    makers = "Session InteractiveSession ConfigProto GPUOptions"
    return are_assigned and all(program.is_call_of(call, makers) for call in tree.within(function))


def _without_comments_on_the_session(comments: str) -> str:
    return re.sub(r"(?im)^#.*\b(sess|launch|graph).*\n", "", comments)
