"""Modules that look each name up on first use: in what tfbridge supplies, then in TensorFlow."""

from __future__ import annotations

import functools
import importlib
import importlib.machinery
import inspect
import sys
from types import ModuleType
from typing import Any

from tfbridge._tf.environment import is_tf1, load_tensorflow
from tfbridge._tf.patches import Patch
from tfbridge._v1 import (
    borrowed,
    estimator_package,
    graph_loops,
    inventory,
    removed_ops,
    resource_variables,
    tensor_type,
)
from tfbridge._v1.availability import is_offered
from tfbridge._v1.catalog import (
    ALIASES,
    HIDDEN_MODULES,
    fallback,
    homes,
    is_supplied,
    join,
    leads_to_alias,
    supplied_modules,
    supplied_names,
    why_missing,
)
from tfbridge._v1.lifetimes import WITH_V1
from tfbridge._v1.private_names import in_place
from tfbridge._v1.upstream import upstream
from tfbridge.errors import MissingKerasError, MissingModuleError, MissingNameError

ROOT = "tfbridge.v1"
# 1.x-era `import keras`. It is no part of `tf`, and so is supplied on 1.15 too.
STANDALONE_KERAS = "standalone_keras"
_FINDER = Patch(
    "A finder in `sys.meta_path`",
    WITH_V1,
    "To make `import tfbridge.v1.contrib.rnn` and its kin work",
)
V1_BEHAVIOUR = Patch(
    "TensorFlow 2's switch to 1.x behaviour, `disable_v2_behavior`",
    WITH_V1,
    "1.x code needs graph mode, reference variables and control flow v1. It cannot be undone, "
    "because TensorFlow turns eager execution on only before a graph is used.",
)
_ASSIGNMENTS = Patch(
    "An attribute of a private TensorFlow module that a 1.x script assigns to",
    WITH_V1,
    "The script expects TensorFlow to see the value",
)


def _is_supplied_here(path: str) -> bool:
    return not is_tf1() or path.partition(".")[0] == STANDALONE_KERAS


def _underlying(path: str) -> str:
    """The path of the module whose names show through at `path`."""
    head, dot, rest = path.partition(".")
    return f"keras{dot}{rest}" if head == STANDALONE_KERAS else path


class Overlay(ModuleType):
    """It never changes the modules under it, unless the user assigns to one of its names."""

    def __init__(self, path: str) -> None:
        super().__init__(join(ROOT, path) if path else ROOT)
        spec = importlib.machinery.ModuleSpec(self.__name__, None, is_package=True)
        vars(self).update(_tfbridge_path=path, __path__=[], __spec__=spec)

    def __getattr__(self, name: str) -> Any:
        path = vars(self)["_tfbridge_path"]
        if name == "__all__":
            return [name for name in dir(self) if not name.startswith("_") and _works(self, name)]
        value = look_up(path, name)
        vars(self)[name] = value
        return value

    def __dir__(self) -> list[str]:
        path = vars(self)["_tfbridge_path"]
        real = in_place(path) if inventory.is_private(path) else upstream(_underlying(path))
        names = set() if real is None else set(dir(real))
        if inventory.is_inner(path) and not is_tf1():
            names.update(name for name in inventory.members(path) if _works(self, name))
            public = _stand_in_for(path)
            names.update(dir(public) if public else ())
        for own in {path, _underlying(path)}:
            if _is_supplied_here(own):
                names.update(supplied_names(own))
                parts = (module.rpartition(".") for module in supplied_modules() if module)
                names.update(name for parent, _, name in parts if parent == own)
        return sorted(names - {STANDALONE_KERAS})

    def __setattr__(self, name: str, value: Any) -> None:
        # Scripts configure TensorFlow's private modules by assignment, and expect it to be seen.
        path = vars(self)["_tfbridge_path"]
        if path.startswith("python.") and not isinstance(value, ModuleType) and name[:2] != "__":
            real = in_place(path)
            if real is not None:
                _ASSIGNMENTS.set(real, name, value)
        vars(self)[name] = value


def _works(module: Overlay, name: str) -> bool:
    """`import *` must not fail over a part that needs an extra."""
    try:
        getattr(module, name)
    except (AttributeError, ImportError):
        return False
    return True


@functools.lru_cache(maxsize=None)
def _overlay(path: str) -> Overlay:
    return Overlay(path)


def look_up(parent: str, name: str) -> Any:
    """What `tf.<parent>.<name>` is, whatever the script may have assigned to it."""
    value = _find(parent, name)
    family = parent.partition(".")[0]
    if parent.startswith(f"{family}.applications") and inspect.isfunction(value):
        # Keras makes these models itself, and would read their `compile` in its own way.
        models = importlib.import_module(f"tfbridge._v1.supplied.{family}.models")
        return models.FAMILY.adopting(value)
    return value


def _find(parent: str, name: str) -> Any:
    path = join(parent, name)
    if _is_supplied_here(path):
        if name in supplied_names(parent):
            return getattr(
                importlib.import_module(join("tfbridge._v1.supplied", parent).rstrip(".")), name
            )
        if path in supplied_modules():
            if path in ("keras", STANDALONE_KERAS):
                upstream("keras")  # If tf-keras is missing, say so at the import that needs it.
            return _overlay(path)
        if path in ALIASES:
            return module_at(ALIASES[path])
        if inventory.is_inner(parent) and not name.startswith("__"):
            return _inner(parent, name)
    if _underlying(parent) != parent:
        return _in_tf_keras(parent, name)
    value = upstream(path)
    if value is None and not parent and name.startswith("__"):
        value = getattr(load_tensorflow(), name, None)
    is_on_the_way = not is_tf1() and leads_to_alias(path)
    if value is None and not is_on_the_way:
        if name in vars(upstream(parent) or object):  # Its value really is None.
            return None
        raise MissingNameError(why_missing(path))
    is_layered = not is_tf1() and path != "compat.v2" and _is_tensorflows(value)
    return _overlay(path) if is_layered or is_on_the_way else value


def _inner(parent: str, name: str) -> Any:
    """A name of `tensorflow.python` or `tf.contrib`: the same object as under its public name."""
    path = join(parent, name)
    source = inventory.source_of(path)
    if source is not None and is_offered(source):
        return _overlay(path) if source == path else module_at(source)
    places = homes(path)
    public = [place for place in places if is_supplied(place) or _is_core(place)]
    private = [place for place in places if place not in public]
    lacking_keras = None
    for place in (*public, None, path, *private):
        try:
            value = _stand_in_for(path) if place is None else _at(place)
        except MissingKerasError as error:
            if path.startswith("python.keras"):
                raise
            lacking_keras, value = error, None
        if value is not None:
            return _overlay(path) if place == path and _is_tensorflows(value) else value
    if lacking_keras is not None:
        raise lacking_keras
    if inventory.is_private(path) and name in vars(in_place(parent) or object):
        return None  # That really is its value.
    found = inventory.entry(path)
    if found is None or found.constant is None:
        raise MissingNameError(why_missing(path))
    return found.constant


def _is_core(path: str) -> bool:
    return not inventory.is_inner(path) and not borrowed.is_lent(path)


def _at(path: str) -> Any:
    """What is at this very path; None if nothing is."""
    parent, _, name = path.rpartition(".")
    if borrowed.is_lent(path):
        return getattr(borrowed.load(parent), name, None)
    if is_supplied(path):
        return look_up(parent, name)
    if inventory.is_inner(path):
        return in_place(path) if inventory.is_private(path) else None
    return _public(path)


def _public(path: str) -> Any:
    parent, _, name = path.rpartition(".")
    try:
        module = module_at(parent)
        if isinstance(module, Overlay):
            return look_up(vars(module)["_tfbridge_path"], name)
        return getattr(module, name)
    except (AttributeError, MissingModuleError):
        return None


def _stand_in_for(path: str) -> Any:
    public = fallback(path)
    return public and _public(public)


def _in_tf_keras(parent: str, name: str) -> Any:
    """A name of standalone Keras that is the same as in `tf.keras`."""
    path = join(parent, name)
    try:
        value = getattr(module_at(_underlying(parent)), name)
    except (AttributeError, MissingModuleError):
        raise MissingNameError(why_missing(_underlying(path))) from None
    # Modules stay in this tree, so that the old names of their submodules are found.
    return _overlay(path) if _is_tensorflows(value) else value


def _is_tensorflows(value: Any) -> bool:
    """Whether it is a module of TensorFlow or Keras, rather than one that they only import."""
    if not isinstance(value, ModuleType):
        return False
    return type(value) is not ModuleType or value.__name__.startswith(
        ("tensorflow", "tf_keras", "keras")
    )


def module_at(path: str) -> Any:
    """What `import tensorflow.<path>` gives."""
    module: Any = _overlay("")
    walked = ""
    for name in filter(None, HIDDEN_MODULES.get(path, path).split(".")):
        walked = join(walked, name)
        try:
            if isinstance(module, Overlay):
                module = getattr(module, name)
            else:  # A real module, whose submodule may not be loaded yet.
                module = upstream(walked) or getattr(module, name)
        except AttributeError as error:
            is_explained = isinstance(error, MissingNameError) and walked == path
            message = str(error) if is_explained else why_missing(path)
            raise MissingModuleError(message, name=f"tensorflow.{walked}") from None
    if not isinstance(module, ModuleType):
        raise MissingModuleError(f"tf.{path} is not a module. Import it with `from`.")
    return module


class _Finder:
    """Makes `import tfbridge.v1.contrib.rnn`, and its other spellings, work."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if not name.startswith(f"{ROOT}."):
            return None
        try:
            module = module_at(name[len(ROOT) + 1 :])
        except MissingModuleError as error:
            # With this name on it, `from ... import` would swallow the error and its advice.
            raise MissingModuleError(str(error)) from None
        return importlib.machinery.ModuleSpec(name, self, loader_state=module)  # type: ignore[arg-type]

    def create_module(self, spec: Any) -> None:
        return None

    def exec_module(self, placeholder: Any) -> None:
        # Swapped in only now, so that the import system sets nothing on a real module.
        spec = placeholder.__spec__
        sys.modules[spec.name] = spec.loader_state
        # Found there, a hidden module is not assigned over the function that hides it.
        for hidden in HIDDEN_MODULES:
            if join(ROOT, hidden).rpartition(".")[0] == spec.name:
                sys.modules[join(ROOT, hidden)] = module_at(hidden)


@functools.lru_cache(maxsize=None)
def activate() -> ModuleType:
    """Switch TensorFlow to 1.x behaviour, and give the root of the namespace."""
    tensorflow = load_tensorflow()
    if not is_tf1():
        # The deprecation notice of the very thing that was asked for helps nobody.
        logger = tensorflow.get_logger()
        level = logger.level
        logger.setLevel("ERROR")
        try:
            tensorflow.compat.v1.disable_v2_behavior()
        finally:
            logger.setLevel(level)
        tensor_type.give_graphs_this_type()
        graph_loops.install()
        removed_ops.install()
        resource_variables.install()
        estimator_package.make_importable()
    _FINDER.insert(sys.meta_path, 0, _Finder())
    _FINDER.on_undo(activate.cache_clear)
    return _overlay("")
