"""TB201 to TB203, TB207 and TB208: what is made or reset again at every step of a Python loop."""

from __future__ import annotations

import re
from typing import Iterator

import libcst as cst

from tfbridge._source import idioms
from tfbridge._source.findings import Diagnostic
from tfbridge._source.idioms import remembered
from tfbridge._source.tree import Tree, dotted, method, receiver

_FRESH_GRAPH = ("Graph", "reset_default_graph", "keras.backend.clear_session")
_OPS = re.compile(
    r"((nn|math|linalg|image|random|losses|metrics|layers|contrib\.layers|contrib\.slim)\.)?"
    r"[a-z]\w*|Variable|train\.Saver|summary\.(scalar|histogram|image|merge|merge_all)"
)
_NOT_OPS = re.compile(
    r"get_(?!variable$).*|.*_(variables|scope|collections?|graph|seed|initializer|regularizer)"
    r"|device|control_dependencies|function|as_dtype|is_tensor|executing_eagerly|make_.*|load_.*"
)
# One of these adds ops for every variable, or new weights, so that even a rare one counts.
_COSTLY = re.compile(r"train\.Saver|Variable|gradients|(contrib\.)?(layers|slim)\..*")
_PARTS_OF_A_MODEL = re.compile(r"(\w+_)?(variables|weights)|get_collection|layers")
_FEW_ROUNDS = 50
_MODELS = re.compile(r"keras\.(models\.)?(Sequential|Model|load_model|clone_model)")


def diagnostics(tree: Tree) -> Iterator[Diagnostic]:
    first_ops: dict[cst.CSTNode, cst.Call] = {}  # One finding for each statement.
    for node in (*tree.calls, *(decorator.decorator for decorator in tree.all(cst.Decorator))):
        loops = tree.loops_around(node)
        if not loops or _starts_afresh(tree, loops[0]):
            continue
        is_call = isinstance(node, cst.Call)
        is_step = _is_one_step(tree, loops[0]) and all(
            _is_periodic(tree, test) for test in _conditions(tree, node, loops[0])
        )
        if is_step and (idioms.compiles(tree, node) or _calls_a_compiler(tree, node)):
            yield Diagnostic(
                node,
                "TB207",
                "A new `tf.function` is made each time round the loop, and traced again. Make it "
                "once, before the loop, as with `@loop.step`.",
            )
        elif is_call and is_step and idioms.opens_session(tree, node):
            yield Diagnostic(
                node,
                "TB201",
                "A session is opened each time round the loop, and starts with no weights. Open "
                "one before the loop: `with LoopSession() as session:`.",
            )
        elif is_call and is_step and idioms.initializes(tree, node) and _runs(tree, loops[0]):
            yield Diagnostic(
                node,
                "TB202",
                "The initializer runs each time round the loop, and undoes all training. Run it "
                "once before the loop, or use a `LoopSession`, which needs none.",
            )
        elif is_call and is_step and _is_a_passing_model(tree, node, loops[0]):
            yield Diagnostic(
                node,
                "TB208",
                "A model is made each time round the loop. Make it once, before the loop; data "
                "that it owns can go in a `loop.variable`.",
            )
        elif is_call and _builds_ops(tree, node) and _adds_up(tree, node, loops):
            first_ops.setdefault(tree.statement(node), node)
    yield from map(_growth, first_ops.values())


def _growth(call: cst.Call) -> Diagnostic:
    name = dotted(call.func) or f".{method(call)}"
    fix = "Build them once before the loop, and feed what changes"
    if "assign" in name.rpartition(".")[2]:
        fix = "Set the variable with `loop.assign(variable, value)`, or feed one assign op"
    return Diagnostic(call, "TB203", f"`{name}` adds ops each time round the loop. {fix}.")


@remembered
def _starts_afresh(tree: Tree, loop: cst.For | cst.While) -> bool:
    calls = tree.within(loop.body)
    helpers = {tree.value(call.func) for call in calls}
    inner = [c for h in helpers if isinstance(h, cst.FunctionDef) for c in tree.within(h)]
    return any(tree.tf_name(call) in _FRESH_GRAPH for call in (*calls, *inner))


def _conditions(tree: Tree, node: cst.CSTNode, loop: cst.For | cst.While) -> list[cst.CSTNode]:
    """The tests that decide whether a round of the loop comes to this node."""
    branches = (outer for outer in tree.around(node) if isinstance(outer, (cst.If, cst.IfExp)))
    return [b.test for b in branches if tree.holds(loop, b) and not tree.holds(b.test, node)]


def _is_periodic(tree: Tree, test: cst.CSTNode) -> bool:
    """Any other test, such as `epoch == 0` or `model is None`, may hold only once."""
    operations = tree.within(test, cst.BinaryOperation)
    return any(isinstance(operation.operator, cst.Modulo) for operation in operations)


def _adds_up(tree: Tree, call: cst.Call, loops: list[cst.For | cst.While]) -> bool:
    """Whether the graph grows enough to matter: by a few ops at every step, or by many."""
    index = next((n for n, loop in enumerate(loops) if _has_steps(tree, loop)), None)
    if index is None or _starts_afresh(tree, loops[index]):
        return False
    if index:  # An inner loop, such as one that copies weights, makes many at a time.
        return True
    loop = loops[0]
    inner = [*tree.within(loop.body, cst.For), *tree.within(loop.body, cst.While)]
    holds_steps = any(_has_steps(tree, nested) for nested in inner)
    if _COSTLY.fullmatch(tree.tf_name(call)) or idioms.is_update(tree, call):
        return _is_one_step(tree, loop) or not holds_steps
    is_short = _is_short(tree, loop) and not loops[1:]
    return not (holds_steps or is_short or _conditions(tree, call, loop))


@remembered
def _has_steps(tree: Tree, loop: cst.For | cst.While) -> bool:
    """Not if it goes over a model's parts, or only loads values into them."""
    if isinstance(loop, cst.For):
        source = tree.value(loop.iter)
        sources = [loop.iter, *([source] if isinstance(source, cst.BaseExpression) else [])]
        members = [node.attr.value for each in sources for node in tree.within(each, cst.Attribute)]
        if any(map(_PARTS_OF_A_MODEL.fullmatch, members)):
            return False
    runs = (call for call in tree.within(loop.body) if idioms.is_run(tree, call))
    return any(not idioms.initializes(tree, run) and not _only_assigns(tree, run) for run in runs)


def _only_assigns(tree: Tree, run: cst.Call) -> bool:
    """An update such as `tf.assign(w, w - 0.1 * gradient)` that is built outside is a step."""
    made = idioms.makers(tree, idioms.fetched(tree, run))
    return bool(made) and all(
        (method(call) or tree.tf_name(call)) in ("assign", "variables_initializer")
        and tree.loops_around(call)[:1] == tree.loops_around(run)[:1]
        for call in made
    )


def _is_short(tree: Tree, loop: cst.For | cst.While) -> bool:
    source = tree.value(loop.iter) if isinstance(loop, cst.For) else None
    if isinstance(source, cst.Call) and dotted(source.func) == "range" and len(source.args) == 1:
        count = tree.value(source.args[0].value)
        return isinstance(count, cst.Integer) and count.evaluated_value <= _FEW_ROUNDS
    return isinstance(source, (cst.List, cst.Tuple)) and bool(source.elements)


@remembered
def _is_one_step(tree: Tree, loop: cst.For | cst.While) -> bool:
    """False for a loop over whole experiments, such as folds, which are meant to start again."""
    if isinstance(loop, cst.For) and "epoch" in dotted(loop.target).lower():
        return True
    inner = [*tree.within(loop.body, cst.For), *tree.within(loop.body, cst.While)]
    calls = tree.within(loop.body)
    helpers = [tree.value(call.func) for call in calls]
    return not (
        any(tree.within(nested.body) for nested in inner)
        or any(method(call) in ("fit", "fit_generator", "restore") for call in calls)
        or any(
            _has_a_loop(tree, helper) for helper in helpers if isinstance(helper, cst.FunctionDef)
        )
    )


@remembered
def _has_a_loop(tree: Tree, function: cst.FunctionDef) -> bool:
    return bool(tree.within(function, cst.For) or tree.within(function, cst.While))


@remembered
def _runs(tree: Tree, loop: cst.For | cst.While) -> bool:
    calls = tree.within(loop.body)
    return any(idioms.is_run(tree, call) and not idioms.initializes(tree, call) for call in calls)


def _builds_ops(tree: Tree, call: cst.Call) -> bool:
    if tree.mentions("enable_eager_execution"):
        return False
    name = tree.tf_name(call)
    if name:
        return bool(_OPS.fullmatch(name)) and not _NOT_OPS.fullmatch(name.rpartition(".")[2])
    if method(call).startswith("assign") and not idioms.is_loop(tree, receiver(call)):
        return any(isinstance(o, cst.Call) and idioms.is_run(tree, o) for o in tree.around(call))
    return idioms.is_graph_code(tree) and idioms.is_update(tree, call)


def _calls_a_compiler(tree: Tree, node: cst.CSTNode) -> bool:
    helper = tree.value(node.func) if isinstance(node, cst.Call) else None
    return isinstance(helper, cst.FunctionDef) and _always_compiles(tree, helper)


@remembered
def _always_compiles(tree: Tree, function: cst.FunctionDef) -> bool:
    decorators = [node.decorator for node in tree.within(function.body, cst.Decorator)]
    return not function.decorators and any(
        idioms.compiles(tree, node) and not any(isinstance(o, cst.If) for o in tree.around(node))
        for node in (*tree.within(function.body), *decorators)
    )


def _is_a_passing_model(tree: Tree, call: cst.Call, loop: cst.For | cst.While) -> bool:
    """One that the next round replaces, unlike the members of an ensemble."""
    is_gpflows = tree.full_name(call.func).startswith("gpflow.models.")
    assignment = tree.parent[call]
    if not (is_gpflows or _MODELS.fullmatch(tree.tf_name(call))):
        return False
    if not isinstance(assignment, cst.Assign) or type(assignment.targets[0].target) is not cst.Name:
        return False
    is_loaded = tree.tf_name(call).endswith("load_model")
    if is_loaded and not all(type(tree.value(a.value)) is cst.SimpleString for a in call.args):
        return False  # It may be another file each time.
    return assignment.targets[0].target.value not in _kept(tree, loop)


@remembered
def _kept(tree: Tree, loop: cst.For | cst.While) -> set[str]:
    stores = [call for call in tree.within(loop.body) if method(call) in ("append", "add")]
    kept = {dotted(arg.value) for call in stores for arg in call.args}
    return kept | {dotted(node.value) for node in tree.within(loop.body, cst.Assign)}
