"""Names each variable by its place in the objects that hold it, the same way on every version."""

from __future__ import annotations

import re
from typing import Any, Iterator
from urllib.parse import quote

from tfbridge._adapters.layers import is_layer, is_module, keras_class_names
from tfbridge._adapters.variables import is_variable, unwrap
from tfbridge._environment import tf

# Keras's counters for `fit`, and its records of what other attributes hold.
_BOOKKEEPING = re.compile(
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


def segment(name: Any) -> str:
    return quote(str(name), safe="")


class Structure:
    """The variables and modules below some roots. One that is shared keeps its first key."""

    def __init__(self) -> None:
        self.variables: dict[str, Any] = {}
        # The state of Keras 3's random layers, which older ones do not have.
        self.seeds: dict[str, Any] = {}
        self.objects: dict[str, Any] = {}
        self._keys: dict[int, str] = {}
        self._open: set[int] = set()

    def key_of(self, value: Any) -> str | None:
        return self._keys.get(id(unwrap(value)))

    def add(self, key: str, value: Any) -> None:
        if isinstance(value, (dict, list, tuple)):
            if id(value) not in self._open:
                self._open.add(id(value))
                for name, item in items_of(value):
                    self.add(f"{key}/{name}", item)
                self._open.remove(id(value))
        elif is_variable(value):
            if self._claim(key, value):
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

    def _claim(self, key: str, value: Any) -> bool:
        if self.key_of(value) is not None:
            return False
        self._keys[id(unwrap(value))] = key
        self.objects[key] = value
        return True

    def _add_parts(self, key: str, module: Any) -> None:
        state = vars(module)
        if is_network(module):
            self._add_in_order(key, _layers_by_data_flow(module))
        own = is_layer(module)
        names = [n for n in state if not (own and (n in _LISTS or _BOOKKEEPING.match(n)))]
        names = [name for name in names if not name.startswith("_self_")]
        taken: set[str] = set()
        for name in sorted(names, key=lambda name: (name.startswith("_"), name)):
            label = _label(module, name)
            before = len(self.objects)
            self.add(f"{key}/{segment(name if label in taken else label)}", state[name])
            if len(self.objects) > before:
                taken.add(label)
        # What `add_weight` made, or Keras tracks, and no attribute holds.
        for kind in ("weights", "layers") if own else ():
            rest = [v for name, k in _LISTS.items() if k == kind for v in state.get(name, ())]
            self._add_in_order(f"{key}/#{kind}", rest)

    def _add_in_order(self, key: str, parts: Any) -> None:
        """Number those that hold variables. Versions differ in which others they list."""
        number = 0
        seeded = []
        for part in parts:
            if self._would_add_variables(part):
                self.add(f"{key}/{number}", part)
                number += 1
            else:
                seeded.append(part)
        number = 0
        for part in filter(is_module, seeded):
            before = len(self.seeds)
            if structure_of(part).seeds:
                self.add(f"{key}/#random/{number}", part)
            number += len(self.seeds) > before

    def _would_add_variables(self, part: Any) -> bool:
        if self.key_of(part) is not None:
            return False
        trial = Structure()
        trial._keys = dict(self._keys)
        trial.add("", part)
        return bool(trial.variables)


def structure_of(root: Any) -> Structure:
    found = Structure()
    found.add("", root)
    return found


def _is_holder(value: Any) -> bool:
    return is_module(value) and "Metric" not in keras_class_names(value)


def is_generator(value: Any) -> bool:
    return isinstance(value, tf.random.experimental.Generator)


def items_of(container: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(container, dict):
        named = [(segment(k), v) for k, v in container.items() if isinstance(k, (str, int))]
        others = [v for k, v in container.items() if not isinstance(k, (str, int))]
        yield from sorted(named, key=lambda item: item[0])
        yield from ((f"#{number}", item) for number, item in enumerate(others))
    else:
        yield from ((str(number), item) for number, item in enumerate(container))


def _label(module: Any, name: str) -> str:
    """Keras 3 made some attributes private, and renamed one."""
    if name == "depthwise_kernel" and not hasattr(module, "pointwise_kernel"):
        return "kernel"
    return name.lstrip("_") or name


def is_network(module: Any) -> bool:
    kinds = keras_class_names(module)
    return bool(kinds & {"Sequential", "Functional"} or vars(module).get("_is_graph_network"))


def _layers_by_data_flow(model: Any) -> list[Any]:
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
