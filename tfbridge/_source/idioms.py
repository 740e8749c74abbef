"""Recognizes the calls of graph code: sessions, runs, initializers and updates."""

from __future__ import annotations

import functools
import re
from typing import Any, Callable, TypeVar

import libcst as cst

from tfbridge._source.tree import Tree, dotted, method, receiver

_Answer = TypeVar("_Answer")

SESSIONS = ("Session", "InteractiveSession")
LOOP = "tfbridge.LoopSession"
_GLOBAL_INITIALIZERS = (
    "global_variables_initializer",
    "initialize_all_variables",
    "initializers.global_variables",
)
_SESSION_NAME = re.compile(r"(?i)(^|[._])sess(ion)?\d*(_\w+)?$")
# A name that is assigned more often than this is not followed, which keeps the time linear.
_MOST_VALUES = 20


def remembered(question: Callable[..., _Answer]) -> Callable[..., _Answer]:
    """Asks once for each tree and arguments."""

    @functools.wraps(question)
    def ask(tree: Tree, *arguments: object) -> _Answer:
        key = question, arguments
        if key not in tree.memory:
            tree.memory[key] = question(tree, *arguments)
        return tree.memory[key]

    return ask


def makers(tree: Tree, node: cst.CSTNode) -> list[cst.Call]:
    """The calls whose result this expression may be."""
    values = tree.values(node)[:_MOST_VALUES] or [node]
    return [value for value in values if isinstance(value, cst.Call)]


def opens_session(tree: Tree, call: cst.Call) -> bool:
    return tree.tf_name(call) in SESSIONS


def is_loop(tree: Tree, node: cst.CSTNode) -> bool:
    return any(tree.full_name(call.func) == LOOP for call in makers(tree, node))


def is_session(tree: Tree, node: cst.CSTNode) -> bool:
    if is_loop(tree, node) or any(opens_session(tree, call) for call in makers(tree, node)):
        return True
    is_kerases = any(tree.tf_name(call).endswith("_session") for call in makers(tree, node))
    return is_kerases or bool(_SESSION_NAME.search(dotted(node)))


@remembered
def is_graph_code(tree: Tree) -> bool:
    if tree.mentions("enable_eager_execution"):
        return False
    signs = (*SESSIONS, "placeholder")
    return any(tree.tf_name(call) in signs for call in tree.calls)


@remembered
def is_run(tree: Tree, call: cst.Call) -> bool:
    """`session.run(...)`, `op.run()` or `tensor.eval()`."""
    name = method(call)
    if name not in ("run", "eval") or tree.full_name(call.func):
        return False
    if name == "run" and is_session(tree, receiver(call)):
        return True
    is_fed = any(arg.keyword and arg.keyword.value in ("feed_dict", "session") for arg in call.args)
    is_op = any(tree.tf_name(m) or is_update(tree, m) for m in makers(tree, receiver(call)))
    return is_fed or (is_graph_code(tree) and (is_op or name == "eval"))


def fetched(tree: Tree, run: cst.Call) -> cst.BaseExpression:
    is_sessions = method(run) == "run" and run.args and is_session(tree, receiver(run))
    return run.args[0].value if is_sessions else receiver(run)


def is_global_initializer(tree: Tree, call: cst.Call) -> bool:
    return tree.tf_name(call) in _GLOBAL_INITIALIZERS


@remembered
def initializes(tree: Tree, call: cst.Call) -> bool:
    """Whether it runs the initializer of all variables, alone or among other fetches."""
    if not is_run(tree, call):
        return False
    fetches = fetched(tree, call)
    named = [*tree.within(fetches, cst.Name), *tree.within(fetches, cst.Attribute)]
    sources = [fetches, *(maker for name in named for maker in makers(tree, name))]
    return any(_holds_initializer(tree, source) for source in sources)


@remembered
def _holds_initializer(tree: Tree, node: cst.CSTNode) -> bool:
    return any(is_global_initializer(tree, call) for call in tree.within(node))


def is_update(tree: Tree, call: cst.Call) -> bool:
    """An optimizer's update, and not SciPy's `minimize` or a step's."""
    if method(call) not in ("minimize", "apply_gradients") or tree.full_name(call.func):
        return False
    owner = receiver(call)
    is_external = any("Interface" in tree.tf_name(maker) for maker in makers(tree, owner))
    takes_session = any(is_session(tree, arg.value) for arg in call.args)
    return not (is_external or takes_session or dotted(owner) == "step")


def is_variable(tree: Tree, node: cst.CSTNode) -> bool:
    made = makers(tree, node)
    return bool(made) and all(tree.tf_name(call) in ("Variable", "get_variable") for call in made)


def compiles(tree: Tree, node: cst.CSTNode) -> bool:
    """`tf.function`, bare or called."""
    return tree.tf_name(node) in ("function", "contrib.eager.function", "contrib.eager.defun")


@remembered
def compiled_functions(tree: Tree) -> dict[cst.CSTNode, bool]:
    """Each function that AutoGraph converts, and whether its Python numbers become tensors."""
    found: dict[cst.CSTNode, bool] = {}
    wrappings = [(d.decorator, tree.parent[d]) for d in tree.all(cst.Decorator)]
    wrappings += [(call, tree.value(call.args[0].value)) for call in tree.calls if call.args]
    for wrapper, function in wrappings:
        maker: Any = wrapper.func if isinstance(wrapper, cst.Call) else wrapper
        is_ours = dotted(maker).endswith((".step", ".function")) and is_loop(tree, maker.value)
        if isinstance(function, cst.FunctionDef) and (is_ours or compiles(tree, wrapper)):
            given = {dotted(arg.keyword) for arg in getattr(wrapper, "args", ())}
            found[function] = "input_signature" in given or (is_ours and "static" not in given)
    return found
