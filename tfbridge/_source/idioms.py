"""Recognizes the calls of graph code: sessions, runs, initializers and updates."""

from __future__ import annotations

import functools
import re
from typing import Any, Callable, TypeVar

import libcst as cst

from tfbridge._source.tree import Tree, dotted, method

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
    def ask(tree: Tree, *arguments: Any) -> _Answer:
        key = question, arguments
        if key not in tree.memory:
            tree.memory[key] = question(tree, *arguments)
        return tree.memory[key]

    return ask


def makers(tree: Tree, node: Any) -> list[Any]:
    """The calls whose result this expression may be."""
    values = tree.values(node)[:_MOST_VALUES] or [node]
    return [value for value in values if type(value) is cst.Call]


def opens_session(tree: Tree, call: Any) -> bool:
    return tree.tf_name(call) in SESSIONS


def is_loop(tree: Tree, node: Any) -> bool:
    return any(tree.full_name(call.func) == LOOP for call in makers(tree, node))


def is_session(tree: Tree, node: Any) -> bool:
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
def is_run(tree: Tree, call: Any) -> bool:
    """`session.run(...)`, `op.run()` or `tensor.eval()`."""
    name = method(call)
    if name not in ("run", "eval") or tree.full_name(call.func):
        return False
    if name == "run" and is_session(tree, call.func.value):
        return True
    is_fed = any(arg.keyword and arg.keyword.value in ("feed_dict", "session") for arg in call.args)
    is_op = any(tree.tf_name(m) or is_update(tree, m) for m in makers(tree, call.func.value))
    return is_fed or (is_graph_code(tree) and (is_op or name == "eval"))


def fetched(tree: Tree, run: Any) -> Any:
    is_sessions = method(run) == "run" and run.args and is_session(tree, run.func.value)
    return run.args[0].value if is_sessions else run.func.value


def is_global_initializer(tree: Tree, call: Any) -> bool:
    return tree.tf_name(call) in _GLOBAL_INITIALIZERS


@remembered
def initializes(tree: Tree, call: Any) -> bool:
    """Whether it runs the initializer of all variables, alone or among other fetches."""
    if not is_run(tree, call):
        return False
    fetches = fetched(tree, call)
    named = [*tree.within(fetches, cst.Name), *tree.within(fetches, cst.Attribute)]
    sources = [fetches, *(maker for name in named for maker in makers(tree, name))]
    return any(_holds_initializer(tree, source) for source in sources)


@remembered
def _holds_initializer(tree: Tree, node: Any) -> bool:
    return any(is_global_initializer(tree, call) for call in tree.within(node))


def is_update(tree: Tree, call: Any) -> bool:
    """An optimizer's update, and not SciPy's `minimize` or a step's."""
    if method(call) not in ("minimize", "apply_gradients") or tree.full_name(call.func):
        return False
    owner = call.func.value
    is_external = any("Interface" in tree.tf_name(maker) for maker in makers(tree, owner))
    takes_session = any(is_session(tree, arg.value) for arg in call.args)
    return not (is_external or takes_session or dotted(owner) == "step")


def is_variable(tree: Tree, node: Any) -> bool:
    made = makers(tree, node)
    return bool(made) and all(tree.tf_name(call) in ("Variable", "get_variable") for call in made)


def compiles(tree: Tree, node: Any) -> bool:
    """`tf.function`, bare or called."""
    return tree.tf_name(node) in ("function", "contrib.eager.function", "contrib.eager.defun")


@remembered
def compiled_functions(tree: Tree) -> dict[Any, bool]:
    """Each function that AutoGraph converts, and whether its Python numbers become tensors."""
    found = {}
    wrappings = [(d.decorator, tree.parent[d]) for d in tree.all(cst.Decorator)]
    wrappings += [(call, tree.value(call.args[0].value)) for call in tree.calls if call.args]
    for wrapper, function in wrappings:
        maker: Any = wrapper.func if type(wrapper) is cst.Call else wrapper
        is_ours = dotted(maker).endswith((".step", ".function")) and is_loop(tree, maker.value)
        if type(function) is cst.FunctionDef and (is_ours or compiles(tree, wrapper)):
            given = {dotted(arg.keyword) for arg in getattr(wrapper, "args", ())}
            found[function] = "input_signature" in given or (is_ours and "static" not in given)
    return found
