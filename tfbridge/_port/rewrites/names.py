"""Gives each remaining name of TensorFlow's its new form, or leaves it to the user."""

from __future__ import annotations

import functools
import importlib
import inspect
from typing import Any

import libcst as cst

from tfbridge._port import tables
from tfbridge._port.porting import Porting
from tfbridge._port.rewrites.calls import operand
from tfbridge._port.rewrites.layers import LayerCall
from tfbridge._port.rewrites.sessions import is_update_ops
from tfbridge._port.source import Source
from tfbridge._port.tables import row
from tfbridge._port.tables.functions import MODULES
from tfbridge._port.watching import facts
from tfbridge._source.tree import argument, dotted, method, receiver
from tfbridge._tf.environment import tf
from tfbridge._v1 import inventory

# Where TensorFlow 2 has the functions that 1.x had elsewhere. The first place found is taken.
_PLACES = (
    "",
    "math",
    "nn",
    "random",
    "linalg",
    "image",
    "io",
    "io.gfile",
    "debugging",
    "sparse",
    "strings",
    "signal",
    "dtypes",
    "train",
    "nest",
    "errors",
    "sets",
)
_UNKNOWN = "tf.{} has no counterpart that port knows", "its TensorFlow 2 form"
_LEFT_OVER = {
    facts.SESSION: ("There is no session any more", "a call of a step, or of a `loop.function`"),
    facts.GRAPH: ("There is no graph to look into any more", "the names that hold its parts"),
    facts.CONFIG: ("There is no session to set up any more", "the calls of `tf.config`"),
}


def _found(root: Any, path: str) -> Any:
    try:
        return _unwrapped(functools.reduce(getattr, filter(None, path.split(".")), root))
    except (AttributeError, ImportError):
        return None


def _unwrapped(member: Any) -> Any:
    """TensorFlow 2 exports some functions once more, with a wrapper for dispatch."""
    return inspect.unwrap(member) if inspect.isfunction(member) else member


@functools.lru_cache(maxsize=None)
def _new_places() -> dict[int, str]:
    found: dict[int, str] = {}
    for place in _PLACES:
        for name, member in vars(_found(tf, place)).items():
            if callable(member) and not name.startswith("_"):
                found.setdefault(id(_unwrapped(member)), f"tf.{place}.{name}".replace("..", "."))
    return found


@functools.lru_cache(maxsize=None)
def new_name(name: str) -> str:
    """Of something that is used as it was; else empty."""
    if tables.refusal_of(name):
        return ""
    rows = tables.rows_for(name)
    if rows:
        last = rows[-1]
        is_alike = len(rows) == 1 and not (
            last.values or last.defaults or last.leading or "{" in last.new
        )
        return (last.new or f"tf.{name}") * (is_alike and last.kind in (row.FUNCTION, row.CELL))
    for spelling in tables.spellings(name):
        for old, new in MODULES.items():
            rest = spelling[len(old) :]
            if f"{spelling}.".startswith(f"{old}."):
                if new.startswith("helpers."):
                    return f"{new}{rest}"
                home = (
                    _found(tf, new[3:]) if new.startswith("tf.") else importlib.import_module(new)
                )
                is_flag = rest.startswith(".FLAGS")
                return f"{new}{rest}" * (is_flag or _found(home, rest) is not None)
    if name.startswith(("contrib", "layers", "examples", "python")):
        return ""
    old = _found(tf.compat.v1, name)
    same = _found(tf, name)
    if old is not None and (
        old is same or (not callable(old) and type(old) is type(same) and old == same)
    ):
        return f"tf.{name}"
    others = [
        _found(tf.compat.v1, each)
        for each in tables.spellings(name)
        if not inventory.is_inner(each)
    ]
    if same is not None and any(same is each for each in others):
        return f"tf.{name}"
    return next(filter(None, (_new_places().get(id(each)) for each in others)), "")


def port_names(porting: Porting) -> None:
    for source in porting.program.sources:
        aliases = _port_aliases(source)
        for call in source.tree.calls:
            if not source.out.is_replaced(call):
                _port_call(porting, source, call, aliases)
        for node, whole in source.tree.references():
            name = source.tree.tf_name(node)
            if dotted(node).partition(".")[0] in aliases or not (
                name or whole.startswith("tensorflow")
            ):
                continue
            if name == "GraphKeys.GLOBAL_VARIABLES" and isinstance(
                source.tree.parent[node], cst.Element
            ):
                source.out.replace(node, source.literal("variables"))
            elif name and new_name(name):
                source.out.replace(node, source.spelled(new_name(name)))
            elif name or dotted(node) != "tf":
                reason, form = tables.refusal_of(name) or (_UNKNOWN[0].format(name), _UNKNOWN[1])
                if tables.rows_for(name) and not tables.refusal_of(name):
                    reason, form = f"tf.{name} is ported only where it is called", "a call of it"
                # A collection's key has nothing to add to what is said of its call.
                around = source.tree.around(node) if name.startswith("GraphKeys") else ()
                if set(source.left.values()).isdisjoint([source.tree.parent[node], *around]):
                    source.leave_if_kept(node, reason, form)
        _port_members(porting, source)


def _port_aliases(source: Source) -> set[str]:
    """Those that stay, as `relu = tf.nn.relu` does. One of a module such as `slim` goes."""
    tree, kept = source.tree, set()
    for node in tree.all(cst.Assign):
        target = node.targets[0].target
        if (
            dotted(node.value)
            and isinstance(target, cst.Name)
            and tree.full_name(node.value).startswith("tensorflow")
        ):
            name = tree.tf_name(node.value)
            if name and new_name(name) and not tables.rows_for(name):
                kept.add(target.value)
            elif tree.full_name(target) or target.value == "tf":
                source.remove_part(node, ".")
    return kept


def _port_call(porting: Porting, source: Source, call: cst.Call, aliases: set[str]) -> None:
    conversion, out = porting.conversions.get(call), source.out
    if call in porting.layers:
        out.replace(call, functools.partial(_made_and_applied, porting.layers[call]))
    elif conversion is not None:
        out.replace(call, conversion.text)
        outer = source.tree.parent[source.tree.parent[call]]
        is_given = isinstance(outer, cst.Call) and bool(source.tree.tf_name(outer))
        if conversion.row.kind == row.INITIALIZER and not is_given:
            out.wrap(call, f"{source.spelled('helpers.drawn_anew')}({{}})".format)
    elif method(call) in ("make_one_shot_iterator", "make_initializable_iterator"):
        out.replace(call, lambda: f"iter({out.text(call.func.value)})")  # type: ignore[attr-defined]
    elif porting.program.is_call_of(call, "placeholder_with_default") and call.args:
        out.replace(call, functools.partial(out.text, call.args[0].value))
    elif porting.program.receiver_of(call).kind == facts.VARIABLE and method(call) in (
        "load",
        "initialized_value",
    ):
        out.replace(call, functools.partial(_variable_method, source, call))


def _variable_method(source: Source, call: cst.Call) -> str:
    owner, value = operand(source, receiver(call)), argument(call, "value", 0)
    return f"{owner}.assign({source.out.text(value)})" if value else f"{owner}.read_value()"


def _made_and_applied(layer: LayerCall) -> str:
    return layer.applied(
        [part.formatted(part.new_name(), part.arguments()) for part in layer.parts]
    )


def _port_members(porting: Porting, source: Source) -> None:
    tree = source.tree
    for node in tree.all(cst.Attribute):
        if node.attr.value == "value" and _is_dimension(source, node.value):
            source.out.replace(node, functools.partial(source.out.text, node.value))
        elif node.attr.value == "name" and porting.program.seen(node.value).kind == facts.SCOPE:
            source.leave_if_kept(node, "A variable scope is no object any more", "the scope's name")
    for node in tree.all(cst.Name, cst.Attribute):
        is_whole = not isinstance(tree.parent[node], cst.Attribute) or isinstance(node, cst.Name)
        kind = (
            porting.program.seen(node).kind
            if is_whole and node not in tree.targets and dotted(node)
            else ""
        )
        if any(tree.holds(left, node) for left in source.left.values()):
            continue
        if kind in _LEFT_OVER:
            source.leave_if_kept(node, *_LEFT_OVER[kind])
        elif node not in tree.targets and is_update_ops(porting.program, node):
            source.leave_if_kept(node, "Keras's layers update themselves", "the code without it")


def _is_shape(source: Source, node: Any) -> bool:
    node = source.tree.value(node)
    if isinstance(node, cst.Subscript):
        return _is_shape(source, node.value)
    return method(node) == "get_shape" or (
        isinstance(node, cst.Attribute) and node.attr.value in ("shape", "dims")
    )


def _is_dimension(source: Source, node: Any) -> bool:
    value = source.tree.value(node)
    if isinstance(value, (cst.For, cst.CompFor)):
        return _is_shape(source, value.iter)
    return isinstance(value, cst.Subscript) and _is_shape(source, value.value)
