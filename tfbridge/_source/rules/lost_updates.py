"""TB204 to TB206, TB212 and TB213: weights and statistics that miss or get a wrong update."""

from __future__ import annotations

import re
from typing import Iterator

import libcst as cst

from tfbridge._source import idioms
from tfbridge._source.findings import Diagnostic
from tfbridge._source.tree import Tree, argument, dotted, method, receiver

_ASSIGNMENTS = ("assign", "assign_add", "assign_sub", "scatter_update", "scatter_add")
_BATCH_NORM = re.compile(r"layers\.batch_normalization|contrib\.(.*\.)?batch_norm")
_RUNS_UPDATES = (
    r"UPDATE_OPS|update_ops|updates_collections|create_train_op|optimize_loss|updates"
    r"|get_updates_for|fit|fit_generator|train_on_batch|train_step"
)
_LEAVES = (cst.Return, cst.Raise, cst.Continue, cst.Break)


def diagnostics(tree: Tree, is_imported: bool) -> Iterator[Diagnostic]:
    yield from _wiped_weights(tree)
    if idioms.is_graph_code(tree):
        yield from _updates_never_run(tree, is_imported)
        yield from _statistics_never_updated(tree)
    yield from _evaluation_that_trains(tree)
    yield from _trainable_data(tree)


def _wiped_weights(tree: Tree) -> Iterator[Diagnostic]:
    latest: dict[cst.CSTNode, cst.Call] = {}  # The last load in each scope.
    for call in tree.calls:
        scope, name = tree.scope[call], tree.tf_name(call)
        load = latest.get(scope)
        if _loads_weights(tree, call):
            latest[scope] = call
        elif load is None:
            continue
        elif name in ("Graph", "reset_default_graph", "keras.backend.clear_session") or (
            name in idioms.SESSIONS and method(load) == "restore"
        ):
            del latest[scope]
        elif idioms.initializes(tree, call) and _always_follows(tree, load, call):
            yield Diagnostic(
                call,
                "TB204",
                f"The initializer replaces the weights that `{dotted(load.func) or method(load)}` "
                "loaded. Run it before loading, or use a `LoopSession`, which keeps them.",
            )
            del latest[scope]


def _loads_weights(tree: Tree, call: cst.Call) -> bool:
    name = tree.tf_name(call)
    if re.fullmatch(r"keras\.applications\.(\w+\.)?[A-Z]\w*", name):
        return dotted(argument(call, "weights")) != "None"
    if method(call) == "restore":
        return bool(call.args) and idioms.is_session(tree, call.args[0].value)
    return method(call) in ("load_weights", "set_weights") or name == "keras.models.load_model"


def _always_follows(tree: Tree, first: cst.CSTNode, second: cst.CSTNode) -> bool:
    """Not where the second is in a branch of its own, or the first one's block is left."""
    for outer in tree.around(second):
        is_branch = isinstance(outer, (cst.Else, cst.ExceptHandler, cst.If))
        if is_branch and not tree.holds(outer.body, first):
            return False
    last = tree.parent[tree.statement(first)].body[-1]
    leaves = isinstance(last, cst.SimpleStatementLine) and type(last.body[-1]) in _LEAVES
    return not leaves or tree.order[second] < tree.order[last]


def _updates_never_run(tree: Tree, is_imported: bool) -> Iterator[Diagnostic]:
    for call in tree.calls:
        is_assignment = tree.tf_name(call) in _ASSIGNMENTS or (
            method(call) in _ASSIGNMENTS and idioms.is_variable(tree, receiver(call))
        )
        if not (is_assignment or idioms.is_update(tree, call)) or argument(call, "name"):
            continue
        holder = tree.parent[call]
        if isinstance(holder, cst.Assign) and len(holder.targets) == 1:
            target = holder.targets[0].target
            is_private = type(tree.scope[call]) is cst.FunctionDef or (
                tree.scope[call] is tree.module and not is_imported and _runs_something(tree)
            )
            # A script that samples from a checkpoint often builds the whole training graph again.
            is_private &= not tree.mentions("locals|globals|restore")
            is_dropped = is_private and isinstance(target, cst.Name) and not tree.uses(target.value)
        else:
            is_dropped = isinstance(holder, cst.Expr)
        if is_dropped and not _is_run_for_it(tree, call):
            yield Diagnostic(
                call,
                "TB205",
                "This builds an update that nothing runs. Give its result to `session.run`, or "
                "use `loop.train_step`, `step.minimize` or `loop.assign`.",
            )


@idioms.remembered
def _runs_something(tree: Tree) -> bool:
    return any(idioms.is_run(tree, call) for call in tree.calls)


def _is_run_for_it(tree: Tree, call: cst.Call) -> bool:
    """A compiled function runs every update in it, and so do those that it calls."""
    is_in_function = tree.scope[call] is not tree.module
    may_be_compiled = bool(idioms.compiled_functions(tree)) or tree.mentions("Layer|Model")
    return (is_in_function and may_be_compiled) or tree.mentions("TRAIN_OP|get_operation_by_name")


def _statistics_never_updated(tree: Tree) -> Iterator[Diagnostic]:
    if tree.mentions(_RUNS_UPDATES) or not any(idioms.is_update(tree, c) for c in tree.calls):
        return
    for call in tree.calls:
        name, updates = tree.tf_name(call), "tf.get_collection(tf.GraphKeys.UPDATE_OPS)"
        if name.startswith("keras.") and name.endswith(".BatchNormalization"):
            trains, updates = True, "model.get_updates_for(inputs)"
        elif name.startswith("contrib."):
            trains = bool(_BATCH_NORM.fullmatch(name)) and _is_switched(tree, call, "is_training")
        else:
            trains = bool(_BATCH_NORM.fullmatch(name)) and _is_switched(tree, call, "training")
        if trains:
            yield Diagnostic(
                call,
                "TB206",
                "Nothing in this file updates this layer's moving statistics, so evaluation uses "
                f"0 and 1. Build the train op under `tf.control_dependencies({updates})`.",
            )
            return


def _is_switched(tree: Tree, call: cst.Call, keyword: str) -> bool:
    """Whether it both trains and evaluates. One that always trains never reads its statistics."""
    flag = argument(call, keyword)
    if flag is None or dotted(flag) == "False":
        return False
    value = tree.value(flag)
    if dotted(flag) == "True" or dotted(value) == "True":
        names = {keyword}
    elif isinstance(value, cst.Param) and dotted(value.default) == "True":
        names = {value.name.value}
    else:
        return True
    given = (arg for arg in tree.all(cst.Arg) if dotted(arg.keyword) in names)
    others = (arg for arg in given if not isinstance(tree.value(arg.value), cst.Param))
    return any(dotted(tree.value(arg.value)) != "True" for arg in others)


def _evaluation_that_trains(tree: Tree) -> Iterator[Diagnostic]:
    flags = {}
    for call in (call for call in tree.calls if idioms.is_update(tree, call)):
        for outer in tree.around(call):
            is_branch = isinstance(outer, cst.If) and tree.holds(outer.body, call)
            if is_branch and type(tree.value(outer.test)) is cst.Param:
                flags[tree.scope[call]] = outer
    for call in tree.calls:
        branch = flags.get(tree.scope[call])
        if branch and dotted(argument(call, "training")) == "True" and not tree.holds(branch, call):
            flag = dotted(branch.test)
            yield Diagnostic(
                call,
                "TB212",
                f"`{flag}` turns the update off, but dropout and BatchNorm still train here. Write "
                f"`training={flag}`, or `training=step.training` in a `@loop.step`.",
            )


def _trainable_data(tree: Tree) -> Iterator[Diagnostic]:
    for call in tree.calls:
        is_model = tree.full_name(call.func).startswith("gpflow.models.")
        data = tree.value(argument(call, "data", 0)) if is_model else None
        for element in data.elements if isinstance(data, cst.Tuple) else ():
            made = tree.value(element.value)
            is_variable = isinstance(made, cst.Call) and tree.tf_name(made) == "Variable"
            if is_variable and argument(made, "trainable", 1) is None:
                yield Diagnostic(
                    made,
                    "TB213",
                    "This variable holds the model's data and is trainable, so the optimizer "
                    "edits the batch. Give `trainable=False`, or use `loop.variable`.",
                )
