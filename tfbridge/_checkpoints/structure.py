"""Names each variable by its place in the objects that hold it, the same way on every version."""

from __future__ import annotations

import collections
import functools
import re
from typing import Any, Callable, Iterable, Iterator, MutableMapping
from urllib.parse import quote

from tfbridge._base.types import Layer, Model, Variable
from tfbridge._tf.environment import tf
from tfbridge._tf.keras.generations import keras_of
from tfbridge._tf.keras.layers import is_layer, is_module, keras_class_names
from tfbridge._tf.variables import is_variable, unwrap

# Keras repeats, under names like these, what other attributes hold. They are walked last, so that
# they give a key only to a variable that has no other.
_WALKED_LAST = re.compile(
    r"_(self_.*|unconditional_.*|(train|test|predict)_counter|steps_per_execution|functional"
    r"|operations.*|(input|output)_(layers|coordinates)|compiled?_.*|callback_model|metrics.*"
    r"|collected_trainable_weights|captured_weight_regularizer|seed_generators|updates|losses"
    r"|(in|out)bound_nodes|nodes.*|layer_call_argspecs|saved_model.*|call_signature.*)$"
)
_LISTS = {
    "_trainable_weights": "weights",
    "_non_trainable_weights": "weights",
    "_trainable_variables": "weights",
    "_non_trainable_variables": "weights",
    "_layers": "layers",
    "_self_tracked_trackables": "layers",
}
# TensorFlow's own record of an object's attributes, which keeps those that were since replaced.
_DEPENDENCY_RECORDS = (
    "_self_unconditional_checkpoint_dependencies",
    "_self_unconditional_dependency_names",
)
_FIT_COUNTERS = ("_train_counter", "_test_counter", "_predict_counter", "_steps_per_execution")


def segment(name: object) -> str:
    return quote(str(name), safe="")


class Structure:
    """The variables and modules below some roots. One that is shared keeps its first key.

    Call `add` for each root, and then `finish`.
    """

    def __init__(self) -> None:
        self.variables: dict[str, Variable] = {}
        # The state of Keras 3's random layers, which older ones do not have.
        self.seeds: dict[str, Variable] = {}
        self.objects: dict[str, Any] = {}
        # The keys of the variables that checkpoint format 1 left out.
        self.absent_from_format_1: set[str] = set()
        self._keys: MutableMapping[int, str] = {}
        self._postponed: collections.deque[Callable[[], None]] = collections.deque()
        self._open: set[int] = set()

    def key_of(self, value: object) -> str | None:
        return self._keys.get(id(unwrap(value)))

    def layers_around(self, key: str) -> list[Layer]:
        """The layers on the way to this key, the outermost first."""
        parts = key.split("/")
        holders = (self.objects.get("/".join(parts[:end])) for end in range(1, len(parts)))
        return list(filter(is_layer, holders))

    def add(self, key: str, value: Any) -> None:
        if isinstance(value, (dict, list, tuple)):
            if id(value) not in self._open:
                self._open.add(id(value))
                for name, item in items_of(value):
                    self.add(f"{key}/{name}", item)
                self._open.remove(id(value))
        elif is_variable(value):
            if self._claim(key, value):
                self._make_room(key)
                self.variables[key] = value
        elif "SeedGenerator" in keras_class_names(value):
            if self._claim(key, value.state):
                self.seeds[key] = value.state
        elif is_generator(value):
            self.add(key, value.state)
        elif _is_holder(value) and self._claim(key, value):
            self._add_parts(key, value)

    def add_target(self, key: str, value: Any) -> None:
        """Add an object that is no module, but lists its variables as one does."""
        if self._claim(key, value):
            self._add_parts(key, value)
            self._add_in_order(f"{key}/weights", value.trainable_variables)

    def finish(self) -> None:
        """Add what only the postponed attributes hold. No key that has been given changes."""
        before = set(self.variables)
        while self._postponed:
            self._postponed.popleft()()
        self.absent_from_format_1.update(self.variables.keys() - before)

    def _make_room(self, key: str) -> None:
        """Two places can have one key, as a dict's `1` and `"1"` do. The earlier gets a number."""
        if key in self.variables:
            number = 2
            while f"{key}#{number}" in self.variables:
                number += 1
            moved = f"{key}#{number}"
            self.variables[moved] = self.objects[moved] = self.variables[key]
            self._keys[id(unwrap(self.variables[key]))] = moved
            self.absent_from_format_1.add(moved)

    def _claim(self, key: str, value: object) -> bool:
        if self.key_of(value) is not None:
            return False
        self._keys[id(unwrap(value))] = key
        self.objects[key] = value
        return True

    def _add_parts(self, key: str, module: Layer) -> None:
        state = vars(module)
        if is_network(module):
            self._add_in_order(key, _layers_by_data_flow(module))
        own = is_layer(module)
        taken: set[str] = set()

        def add_attribute(name: str) -> None:
            label = _label(module, name)
            before = len(self.objects)
            self.add(f"{key}/{segment(name if label in taken else label)}", state[name])
            if len(self.objects) > before:
                taken.add(label)

        def add_if_needed(name: str) -> None:
            if not _is_frameworks_own(module, name) and self._would_add_at_last(state[name]):
                add_attribute(name)

        last = []
        for name in sorted(state, key=lambda name: (name.startswith("_"), name)):
            if name.startswith("_self_") or (own and (name in _LISTS or _WALKED_LAST.match(name))):
                last.append(name)
            else:
                add_attribute(name)
        # What `add_weight` made, or Keras tracks, and no attribute holds.
        for kind in ("weights", "layers") if own else ():
            lists = [state.get(name) for name, k in _LISTS.items() if k == kind]
            rest = [v for held in lists if isinstance(held, (list, tuple)) for v in held]
            self._add_in_order(f"{key}/#{kind}", rest)
        self._postponed.extend(functools.partial(add_if_needed, name) for name in last)

    def _add_in_order(self, key: str, parts: Iterable[object]) -> None:
        """Number those that hold variables. Versions differ in which others they list."""
        number = 0
        others = []
        for part in parts:
            if self._trial(part).variables:
                self.add(f"{key}/{number}", part)
                number += 1
            else:
                others.append(part)
        number = 0
        for part in filter(is_module, others):
            before = len(self.seeds)
            if self._trial(part).seeds:
                self.add(f"{key}/#random/{number}", part)
            number += len(self.seeds) > before
        self._postponed.append(functools.partial(self._add_the_rest, f"{key}/#more", others))

    def _add_the_rest(self, key: str, parts: list[object]) -> None:
        for number, part in enumerate(filter(self._would_add_at_last, parts)):
            self.add(f"{key}/{number}", part)

    def _trial(self, part: object) -> Structure:
        """What `add` would find that is new. This structure stays as it is."""
        trial = Structure()
        trial._keys = collections.ChainMap({}, self._keys)
        trial.add("", part)
        return trial

    def _would_add_at_last(self, part: object) -> bool:
        trial = self._trial(part)
        trial.finish()
        # The result of `assign`, which Keras keeps as an update, passes for a variable.
        return any(not hasattr(found, "_parent_op") for found in trial.variables.values())


def structure_of(root: object) -> Structure:
    found = Structure()
    found.add("", root)
    found.finish()
    return found


def _is_frameworks_own(module: Layer, name: str) -> bool:
    """Whether TensorFlow or Keras sets this attribute on such an object, so that no user can."""
    if name in _FIT_COUNTERS:
        kinds = keras_class_names(module)
        if "PreprocessingLayer" in kinds:  # `adapt` makes it, so a new layer would lack it.
            return name == "_steps_per_execution"
        is_model = keras_of(module).has_fit_counters and "Model" in kinds
        return is_model and hasattr(module, "make_train_function")  # 1.15 has no counters.
    return name in _DEPENDENCY_RECORDS


def _is_holder(value: object) -> bool:
    return is_module(value) and "Metric" not in keras_class_names(value)


def is_generator(value: object) -> bool:
    return isinstance(value, tf.random.experimental.Generator)


def items_of(container: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(container, dict):
        named = [(segment(k), v) for k, v in container.items() if isinstance(k, (str, int))]
        others = [v for k, v in container.items() if not isinstance(k, (str, int))]
        yield from sorted(named, key=lambda item: item[0])
        yield from ((f"#{number}", item) for number, item in enumerate(others))
    else:
        yield from ((str(number), item) for number, item in enumerate(container))


def _label(module: Layer, name: str) -> str:
    """Keras 3 made some attributes private, and renamed one."""
    if name == "depthwise_kernel" and not hasattr(module, "pointwise_kernel"):
        return "kernel"
    return name.lstrip("_") or name


def is_network(module: Layer) -> bool:
    kinds = keras_class_names(module)
    return bool(kinds & {"Sequential", "Functional"} or vars(module).get("_is_graph_network"))


def _layers_by_data_flow(model: Model) -> list[Layer]:
    """Each layer after those that feed it. Keras's own order shifts with the ops in between."""
    if "Sequential" in keras_class_names(model):
        return list(model.layers)
    found, seen = [], set()
    pending = [(tensor, False) for tensor in model.outputs[::-1]]
    while pending:
        tensor, is_fed = pending.pop()
        if hasattr(tensor, "_keras_history"):
            layer, call = tuple(tensor._keras_history)[:2]
            if is_fed:
                found.append(layer)
            elif (id(layer), call) not in seen:
                seen.add((id(layer), call))
                node = layer._inbound_nodes[call]
                inputs = getattr(node, "keras_inputs", None) or node.input_tensors
                pending.append((tensor, True))
                pending.extend((given, False) for given in tf.nest.flatten(inputs)[::-1])
    listed = set(map(id, model.layers))
    return [layer for layer in found if id(layer) in listed] + list(model.layers)
