"""Turns a `Session` into a `LoopSession`, and drops its initializer, where nothing can change.

A loop differs from a session in two ways. All loops on a graph share their values, where each
session starts empty; and a loop initializes a variable when it is first needed.
"""

from __future__ import annotations

import os
import re
from typing import Any, Iterator

import libcst as cst

from tfbridge._source import idioms
from tfbridge._source.findings import LEFT, Diagnostic, Edit
from tfbridge._source.project import Project
from tfbridge._source.tree import Tree, dotted, method, receiver

_PACKAGES = ("tensorflow", "tfbridge.v1")
_OTHER_OWNERS = re.compile(
    r"keras|estimator|contrib\.(learn\.(?!datasets|preprocessing|python\.learn\.datasets)|predictor)"
    r"|.*(Session(Creator|Manager)?|Supervisor|learning\.train)$|python\.debug"
)
_PROBES = (
    "report_uninitialized_variables|is_variable_initialized|assert_variables_initialized"
    "|FailedPreconditionError|OpError"
)
_MEMBERS = ("run", "graph", "graph_def", "close", "as_default", "make_callable", "list_devices")
_TAKE_A_LOOP = ("save", "restore", "eval", "run", "load", "start_queue_runners", "global_step")
_RANDOM = re.compile(r"random|dropout|[Vv]ariable$|layers\.|rnn|multinomial|truncated|shuffle|nce")
_REPEATS = (cst.For, cst.While, cst.ListComp, cst.SetComp, cst.DictComp, cst.GeneratorExp)


def rewrite(tree: Tree, project: Project) -> tuple[list[Edit], list[Diagnostic]]:
    sessions = [call for call in tree.calls if idioms.opens_session(tree, call)]
    edits, left = [], []
    for call in sessions:
        obstacle = next(_obstacles(tree, project, call, len(sessions)), "")
        if obstacle:
            left.append(
                Diagnostic(call, LEFT, f"This session stays: {obstacle}. {_form(tree, call)}")
            )
            continue
        edits += [tree.replace(call.func, "LoopSession"), _import(tree, call)]
        runs = [run for run in tree.calls if idioms.initializes(tree, run)]
        if runs and _is_needless(tree, call, runs):
            edits += _without_initializer(tree, runs.pop(0))
        message = (
            "This initializer stays, and still resets every variable. If it is only there to "
            "give them their first values, delete it: a `LoopSession` does that itself."
        )
        left += [Diagnostic(run, LEFT, message) for run in runs]
    return edits, left


def _form(tree: Tree, call: cst.Call) -> str:
    kept = [arg for arg in call.args if dotted(arg.keyword) in ("graph", "config")]
    given = ", ".join(f"{dotted(arg.keyword)}={tree.source(arg.value)}" for arg in kept)
    name = dotted(_target(tree, call)) or "session"
    form = f"with LoopSession({given}) as {name}:"
    if type(tree.parent[call]) is cst.Assign and tree.tf_name(call) == "Session":
        form = f"{name} = LoopSession({given})"
    return f"Write `{form}`, and run the initializer only where the weights should start again."


def _target(tree: Tree, call: cst.Call) -> Any:
    holder = tree.parent[call]
    if isinstance(holder, cst.WithItem):
        return holder.asname and holder.asname.name
    is_simple = isinstance(holder, cst.Assign) and len(holder.targets) == 1
    return holder.targets[0].target if is_simple else None


def _obstacles(tree: Tree, project: Project, call: cst.Call, count: int) -> Iterator[str]:
    path, target = tree.document.path, _target(tree, call)
    if tree.tf_name(call) != "Session":
        yield "a loop is the default session only inside its `with`"
    if any(dotted(arg.keyword) not in ("graph", "config") for arg in call.args):
        yield "a loop takes only `graph=` and `config=`"
    if tree.document.is_notebook:
        yield "its cell can be run again, and a second loop would keep the first one's values"
    if count > 1:
        yield "the file has several, and loops on one graph share their values"
    if not _runs_once(tree, call):
        yield "it may be opened more than once, and loops on one graph share their values"
    for node, name in tree.references():
        if node is not call.func and (
            name == idioms.LOOP or _OTHER_OWNERS.match(tree.tf_name(node))
        ):
            yield f"`{dotted(node)}` may bring a session of its own"
    for importer in sorted(project.importers(path)):
        yield f"{os.path.basename(importer)} imports this file, and may use its graph"
    for module in project.imported_with_sessions(path):
        yield f"the module `{module}` may open another"
    if tree.mentions("enable_eager_execution"):
        yield "eager execution is on"
    if tree.mentions(_PROBES):
        yield "the file looks for uninitialized variables, and a loop would leave none"
    if _seeds_follow(tree, call):
        yield "random ops are built after it, and on 1.15 their seeds depend on the number of ops"
    if isinstance(target, cst.Name):
        for use in _foreign_uses(tree, target.value, set()):
            yield f"line {tree.span(use)[0][0]} may need a real `Session`"
    elif target is not None or type(tree.parent[call]) is not cst.WithItem:
        yield "its uses cannot all be seen"
    if _import_line(tree, call) is None or tree.mentions("LoopSession"):
        yield "there is no one place to import `LoopSession`"


def _runs_once(tree: Tree, node: cst.CSTNode, callers: tuple[cst.CSTNode, ...] = ()) -> bool:
    scope = tree.scope[node]
    if any(type(outer) in _REPEATS for outer in tree.around(node)) or scope in callers:
        return False
    if scope is tree.module:
        return True
    if not isinstance(scope, cst.FunctionDef) or scope.decorators or len(callers) > 10:
        return False
    if type(tree.scope[scope]) is cst.ClassDef:
        return False
    uses = list(tree.uses(scope.name.value))
    starts = [call for call in tree.calls if tree.tf_name(call) == "app.run"]
    if scope.name.value == "main" and not uses:
        return len(starts) == 1 and _runs_once(tree, starts[0], (*callers, scope))
    if len(uses) != 1:
        return False
    holder = tree.parent[uses[0]]
    is_called = isinstance(holder, cst.Call) or (
        isinstance(holder, cst.Arg) and tree.parent[holder] in starts
    )
    return is_called and _runs_once(tree, uses[0], (*callers, scope))


def _seeds_follow(tree: Tree, node: cst.CSTNode) -> bool:
    """Whether a graph seed is set, and an op that uses it may be built after this node."""
    if not tree.mentions("set_random_seed"):
        return False
    later = [call for call in tree.calls if tree.order[call] > tree.order[node]]
    helpers = {tree.value(call.func) for call in later}
    for helper in (h for h in helpers if isinstance(h, (cst.FunctionDef, cst.ClassDef))):
        later += tree.within(helper)
    return any(_RANDOM.search(tree.tf_name(call)) for call in later)


def _foreign_uses(tree: Tree, name: str, followed: set[str]) -> Iterator[cst.Name]:
    """The uses of a session's name for which a loop is not known to serve."""
    followed.add(name)
    for use in tree.uses(name):
        holder = tree.parent[use]
        if isinstance(holder, cst.Attribute) and holder.attr.value in _MEMBERS:
            continue
        call = tree.parent[holder] if isinstance(holder, cst.Arg) else None
        if isinstance(holder, cst.WithItem) or method(call) in _TAKE_A_LOOP:
            continue
        parameter = _parameter(tree, call, holder) if isinstance(call, cst.Call) else ""
        if not parameter:
            yield use
        elif parameter not in followed:
            yield from _foreign_uses(tree, parameter, followed)


def _parameter(tree: Tree, call: cst.Call, given: cst.Arg) -> str:
    """The name that an argument has in the function of this file that gets it."""
    function = tree.value(call.func)
    if not isinstance(function, cst.FunctionDef) or any(arg.star for arg in call.args):
        return ""
    names = [parameter.name.value for parameter in function.params.params]
    by_position = names[list(call.args).index(given) :][:1]
    name = dotted(given.keyword) or "".join(by_position)
    return name if name in names else ""


def _import_line(tree: Tree, call: cst.Call) -> Any:
    """The first import of TensorFlow that always runs before the session."""
    lines = [tree.parent[node] for _, node, name in tree.imports if name.startswith(_PACKAGES)]
    lines = [line for line in lines if isinstance(line, cst.SimpleStatementLine)]
    before = [line for line in lines if tree.order[line] < tree.order[call]]
    fitting = [line for line in before if tree.holds(tree.parent[line], call)]
    return min(fitting, key=tree.order.__getitem__, default=None)


def _import(tree: Tree, call: cst.Call) -> Edit:
    (first, column), (last, _) = tree.span(_import_line(tree, call))
    indent = tree.document.lines[first - 1][:column]
    return Edit((last + 1, 0), (last + 1, 0), f"{indent}from tfbridge import LoopSession\n")


def _is_needless(tree: Tree, session: cst.Call, runs: list[cst.Call]) -> bool:
    """Whether the first initializer is the first thing that the session does, and does no more."""
    run, opening = runs[0], tree.statement(session)
    line = tree.statement(run)
    block = opening.body if isinstance(opening, cst.With) else tree.parent[opening]
    if tree.parent[line] is not block or type(tree.parent[run]) is not cst.Expr:
        return False
    if not _stands_alone(tree, run) or tree.mentions("py_func|py_function|numpy_function"):
        return False
    fetches = idioms.fetched(tree, run)
    is_unfed = len(run.args) == (0 if fetches is receiver(run) else 1)
    if not is_unfed or not _is_only_initializers(tree, tree.value(fetches)):
        return False
    between = [c for c in tree.calls if tree.order[session] < tree.order[c] < tree.order[line]]
    if tree.order[line] < tree.order[session] or not all(_is_inert(tree, c) for c in between):
        return False
    if len(runs) == 1:
        return True
    # A later one gives the same second draw of random weights only if the first was drawn.
    earlier = [c for c in tree.calls if tree.order[line] < tree.order[c] < tree.order[runs[1]]]
    return not tree.mentions("restore|load") and any(_trains(tree, call) for call in earlier)


def _is_inert(tree: Tree, call: cst.Call) -> bool:
    """Whether it cannot have used the session."""
    name = tree.full_name(call.func)
    if any(idioms.is_session(tree, arg.value) for arg in call.args):
        return False
    if name:
        return name.startswith((*_PACKAGES, "numpy.", "time.", "os.")) and "queue_run" not in name
    builds = idioms.is_update(tree, call) or method(call) in ("add_graph", "format")
    return builds or (dotted(call.func) in ("print", "len", "int", "range", "str"))


def _trains(tree: Tree, call: cst.Call) -> bool:
    names = tree.within(idioms.fetched(tree, call), cst.Name) if idioms.is_run(tree, call) else []
    return any(idioms.is_update(tree, made) for n in names for made in idioms.makers(tree, n))


def _is_only_initializers(tree: Tree, node: cst.CSTNode) -> bool:
    if isinstance(node, (cst.List, cst.Tuple)):
        return all(_is_only_initializers(tree, element.value) for element in node.elements)
    if not isinstance(node, cst.Call):
        return False
    if tree.tf_name(node) == "group":
        return all(_is_only_initializers(tree, arg.value) for arg in node.args)
    is_local = tree.tf_name(node) == "local_variables_initializer"
    return is_local or idioms.is_global_initializer(tree, node)


def _stands_alone(tree: Tree, node: cst.CSTNode) -> bool:
    """Whether its lines can go: they hold nothing else, and are not their block's only ones."""
    line = tree.statement(node)
    if not isinstance(line, cst.SimpleStatementLine) or len(line.body) > 1:
        return False
    (first, _), (last, _) = tree.span(line)
    has_inner_comment = any("#" in text for text in tree.document.lines[first - 1 : last - 1])
    return len(tree.parent[line].body) > 1 and not has_inner_comment


def _without_initializer(tree: Tree, run: cst.Call) -> Iterator[Edit]:
    yield _deletion(tree, tree.statement(run))
    fetches = idioms.fetched(tree, run)
    made = tree.value(fetches)
    if isinstance(fetches, cst.Name) and len(tree.uses(fetches.value)) == 1:
        block = tree.parent[tree.statement(made)]
        is_shared = block is tree.parent[tree.statement(run)] and len(block.body) == 2
        is_plain = dotted(_target(tree, made)) == fetches.value and _stands_alone(tree, made)
        if is_plain and not is_shared and not _seeds_follow(tree, made):
            yield _deletion(tree, tree.statement(made))


def _deletion(tree: Tree, line: cst.SimpleStatementLine) -> Edit:
    """A comment at the end of the line stays."""
    start, (last, _) = tree.span(line)
    comment = line.trailing_whitespace.comment
    if comment:
        return Edit(start, tree.span(comment)[0], "")
    return Edit((start[0], 0), (last + 1, 0), "")
