"""Turns a `Session` into a `LoopSession`, and drops its initializer, where nothing can change.

A loop is not of the class `Session`. All loops on a graph share their values. A loop initializes
every variable and table when a run first uses any. And it adds a few ops to the graph, which moves
the seeds of later random ops. The whole program has to be shown to notice none of this.
"""

from __future__ import annotations

import os
import re
from typing import Any, Iterator

import libcst as cst

from tfbridge._source import idioms
from tfbridge._source.findings import LEFT, Diagnostic, Edit
from tfbridge._source.rewrites.initializers import USES_A_SESSION, Start
from tfbridge._source.rewrites.program import Place, Program, is_callee, last_word
from tfbridge._source.rewrites.surroundings import Surroundings
from tfbridge._source.tree import Tree, dotted, method

_PACKAGES = ("tensorflow", "tfbridge.v1")
# What a name below `tf` may do, that a loop would do otherwise.
_TF_NAMES = {
    "may bring a session of its own": (
        r"(standalone_|python\.|contrib\.)?keras|.*estimator|contrib\.predictor|python\.debug"
        r"|contrib\.learn\.(?!datasets|preprocessing|python\.learn\.datasets)"
        r"|.*(Supervisor|learning\.train|training\.train|evaluat(ion|e_))|test\."
    ),
    "may open, change or test for a real `Session`": r"(?i).*session|python\.client",
    "may make a table, which a loop would fill at its first run": (
        r"(?i)(?!.*embedding_lookup).*(lookup|tables?_|_tables?|feature_column|vocab(ulary)?_)"
    ),
    "brings a graph whose variables and tables cannot be seen": (
        r".*(import_(scoped_)?(meta_)?graph|saved_model\.load)"
    ),
    "turns eager execution on": r".*enable_(eager_execution|v2_behavior)",
}
# The same for a name, attribute or keyword of any object.
_WORDS = {
    "looks for uninitialized variables, and a loop would leave none": (
        "report_uninitialized_variables|is_variable_initialized|assert_variables_initialized"
        "|is_initialized|FailedPreconditionError|OpError"
    ),
    "may make a local variable, which a loop would initialize early": (
        "LOCAL_VARIABLES|(get_)?local_variable|match_filenames_once|collections"
    ),
    "lists the graph's ops, and a loop adds a few": "get_operations|as_graph_def|_last_id",
}
_SEEDS = "set_random_seed|set_seed"
_CATCHES_ALL = re.compile(r"\b(Base)?Exception\b|RuntimeError")
_MEMBERS = ("run", "close", "as_default", "make_callable", "list_devices")
_TAKE_A_LOOP = ("save", "restore", "eval", "run", "load")
_FUNCTIONS_THAT_TAKE_A_LOOP = ("train.start_queue_runners", "train.global_step")


def rewrite(tree: Tree, surroundings: Surroundings) -> tuple[list[Edit], list[Diagnostic]]:
    sessions = [call for call in tree.calls if idioms.opens_session(tree, call)]
    if not sessions:
        return [], []
    program, left = Program(tree, surroundings), []
    for call in sessions:
        obstacle = next(_obstacles(program, surroundings, call, len(sessions)), "")
        if obstacle:
            message = f"This session stays: {obstacle}. {_form(tree, call)}"
            left.append(Diagnostic(call, LEFT, message))
    if left:
        return [], left
    start = Start(program, sessions[0])
    edits = [tree.replace(sessions[0].func, "LoopSession"), _import(tree, sessions[0])]
    for run in start.runs:
        reason = next(start.reasons_to_stay(run), "")
        if reason:
            message = f"This initializer stays: {reason}. It works on a `LoopSession` as before."
            left.append(Diagnostic(run, LEFT, message))
        else:
            edits += start.deletions(_is_seeded(program))
    return edits, left


def _form(tree: Tree, call: cst.Call) -> str:
    kept = [arg for arg in call.args if dotted(arg.keyword) in ("graph", "config")]
    given = ", ".join(f"{dotted(arg.keyword)}={tree.source(arg.value)}" for arg in kept)
    name = dotted(_target(tree, call)) or "session"
    form = f"with LoopSession({given}) as {name}:"
    if type(tree.parent[call]) is cst.Assign and tree.tf_name(call) == "Session":
        form = f"{name} = LoopSession({given})"
    return f"It works as it is. To replace it yourself, write `{form}`."


def _target(tree: Tree, call: cst.Call) -> Any:
    holder = tree.parent[call]
    if isinstance(holder, cst.WithItem):
        return holder.asname and holder.asname.name
    is_simple = isinstance(holder, cst.Assign) and len(holder.targets) == 1
    return holder.targets[0].target if is_simple else None


def _obstacles(
    program: Program, surroundings: Surroundings, call: cst.Call, count: int
) -> Iterator[str]:
    tree = program.script
    target = _target(tree, call)
    if tree.tf_name(call) != "Session":
        yield "a loop is the default session only inside its `with`"
    if any(dotted(arg.keyword) not in ("graph", "config") for arg in call.args):
        yield "a loop takes only `graph=` and `config=`"
    if tree.document.is_notebook:
        yield "its cell can be run again, and a second loop would keep the first one's values"
    if count > 1:
        yield "the file has several, and loops on one graph share their values"
    if program.callers(call) is None:
        yield "it may be opened more than once, and loops on one graph share their values"
    for importer in surroundings.importers(tree.document.path):
        yield f"{os.path.basename(importer)} imports this file, and may use its graph"
    yield from program.unseen()
    yield from _noticed(program, call)
    if isinstance(target, cst.Name) and not _is_class_level(tree, call):
        for place in _foreign_uses(program, tree, target.value, set()):
            yield f"{program.where(place)} may need a real `Session`"
    elif target is not None or type(tree.parent[call]) is not cst.WithItem:
        yield "its uses cannot all be seen"
    if _is_seeded(program):
        for place in program.may_build(program.after(call) or []):
            yield (
                f"{program.where(place)} may build a random op after it, and their seeds depend "
                "on the number of ops"
            )
    yield from Start(program, call).obstacles()
    if _import_line(tree, call) is None or tree.mentions("LoopSession"):
        yield "there is no one place to import `LoopSession`"


def _is_class_level(tree: Tree, node: cst.CSTNode) -> bool:
    return isinstance(tree.scope[node], cst.ClassDef)


def _is_seeded(program: Program) -> bool:
    """Whether a graph may have a seed, which `graph.seed = 1` sets too."""
    targets = (node for tree in program.trees for node in tree.targets)
    is_assigned = any(
        isinstance(node, cst.Attribute) and node.attr.value in ("seed", "_seed") for node in targets
    )
    return is_assigned or any(program.words(_SEEDS))


def _noticed(program: Program, session: cst.Call) -> Iterator[str]:
    """The places in the whole program that could tell a loop from a session."""
    for place in program.all(cst.Name, cst.Attribute):
        tree, node = place
        path, name = program.tf_name(tree, node), program.name(tree, node)
        if node is session.func or not (path or name == idioms.LOOP):
            continue
        if node in tree.targets and isinstance(node, cst.Attribute) and "FLAGS" not in path:
            yield f"{program.where(place)} changes a part of TensorFlow"
        for effect, pattern in _TF_NAMES.items():
            is_whole = not isinstance(tree.parent[node], cst.Attribute)
            if is_whole and re.match(pattern, path or "Session"):
                yield f"`{dotted(node)}`, at {program.where(place)}, {effect}"
    for effect, pattern in _WORDS.items():
        for place in program.words(pattern):
            yield f"{program.where(place)} {effect}"
    uses = {node for _, node in program.words(USES_A_SESSION)}
    chain = program.callers(session) or []
    for tree, body in _guarded_blocks(program):
        inside = [(tree, n) for kind in (cst.Name, cst.Attribute) for n in tree.within(body, kind)]
        holds_it = tree is program.script and any(tree.holds(body, call) for call in chain)
        if holds_it or any(node in uses for _, node in program.reach(inside, chain)):
            yield f"{program.where((tree, body))} may fail unseen, where a loop would succeed"


def _guarded_blocks(program: Program) -> Iterator[Place]:
    """The blocks whose error over an uninitialized variable or a closed session is caught."""
    for tree, node in program.all(cst.Try):
        caught = [tree.source(each.type) if each.type else "Exception" for each in node.handlers]
        if any(map(_CATCHES_ALL.search, caught)) and tree.within(node.body):
            yield tree, node.body
    for tree, node in program.all(cst.WithItem):
        if program.name(tree, node.item) == "contextlib.suppress":
            yield tree, tree.parent[node].body


def _foreign_uses(program: Program, tree: Tree, name: str, followed: set[Any]) -> Iterator[Place]:
    """The uses of a session's name for which a loop is not known to serve."""
    followed.add((tree, name))
    for use in tree.uses(name):
        holder = tree.parent[use]
        call = tree.parent[holder] if isinstance(holder, cst.Arg) else None
        if isinstance(holder, cst.Attribute):
            is_known = _is_member(tree, holder)
        elif isinstance(holder, cst.WithItem):
            is_known = holder.asname is None
        elif isinstance(call, cst.Call):
            parameters = _parameters(program, tree, call, holder)
            is_known = parameters is not None
            for home, parameter in parameters or ():
                if (home, parameter) not in followed:
                    yield from _foreign_uses(program, home, parameter, followed)
        else:
            is_known = False
        if not is_known:
            yield tree, use


def _is_member(tree: Tree, member: cst.Attribute) -> bool:
    if member.attr.value == "graph" or not is_callee(tree, member):
        return member.attr.value == "graph" and member not in tree.targets
    item = tree.parent[tree.parent[member]]
    is_kept = member.attr.value == "as_default" and (type(item) is not cst.WithItem or item.asname)
    return member.attr.value in _MEMBERS and not is_kept


def _parameters(
    program: Program, tree: Tree, call: cst.Call, given: cst.Arg
) -> list[tuple[Tree, str]] | None:
    """Its name in each of the user's functions that may get an argument. None if others may."""
    if program.tf_name(tree, call) in _FUNCTIONS_THAT_TAKE_A_LOOP:
        return []
    word, called = last_word(call.func), program.called(tree, call)
    is_tensorflows = method(call) in _TAKE_A_LOOP and not program.name(tree, call)
    if not called:
        is_rebound = any(
            isinstance(node, cst.Attribute) and node.attr.value == word
            for each in program.trees
            for node in each.targets
        )
        return [] if is_tensorflows and not is_rebound and word not in program.definitions else None
    found = []
    for home, function in called:
        if not isinstance(function, cst.FunctionDef) or function.decorators:
            return None
        names = [each.name.value for each in function.params.params]
        names = names[_is_class_level(home, function) :]
        name = dotted(given.keyword) or "".join(names[list(call.args).index(given) :][:1])
        is_unbound = method(call) and last_word(call.func.value) in program.definitions  # type: ignore[attr-defined]
        is_shifted = any(arg.star for arg in call.args) or function.params.posonly_params
        if name not in names or is_unbound or is_shifted:
            return None
        found.append((home, name))
    return found


def _import_line(tree: Tree, call: cst.Call) -> Any:
    """The first import of TensorFlow that always runs before the session."""
    lines = [tree.parent[node] for _, node, name in tree.imports if name.startswith(_PACKAGES)]
    lines = [line for line in lines if isinstance(line, cst.SimpleStatementLine)]
    before = [line for line in lines if not tree.holds(line, call)]
    before = [line for line in before if tree.order[line] < tree.order[call]]
    fitting = [line for line in before if tree.holds(tree.parent[line], call)]
    return min(fitting, key=tree.order.__getitem__, default=None)


def _import(tree: Tree, call: cst.Call) -> Edit:
    (first, column), (last, _) = tree.span(_import_line(tree, call))
    indent = tree.document.lines[first - 1][:column]
    return Edit((last + 1, 0), (last + 1, 0), f"{indent}from tfbridge import LoopSession\n")
