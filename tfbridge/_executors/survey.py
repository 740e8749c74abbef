"""Finds the Python values that a function can read, and tells cheaply when one has changed."""

from __future__ import annotations

import collections
import dis
import functools
import itertools
import operator
import random
import sys
import types
from typing import Any, Callable, Hashable, Iterable, Iterator, NamedTuple

import numpy as np

from tfbridge._adapters.layers import is_layer, is_module, keras_class_names, members
from tfbridge._adapters.optimizers import adapt_optimizer, is_number, is_optimizer, is_schedule
from tfbridge._adapters.variables import is_keras_3_variable, is_variable
from tfbridge._environment import keras_generation, tf
from tfbridge._user_code import installed_package, is_user_defined
from tfbridge.errors import TfBridgeError

MOST_ITEMS = 1000
MOST_ELEMENTS = 16384

_MISSING = object()
_ALL_MISSING = itertools.repeat(_MISSING)
_PLAIN = (bool, int, float, complex, str, bytes, type(None), np.generic, frozenset)
# Keras changes these for its own ends, or they are handled at each call.
_IGNORED = frozenset(
    {"built", "stop_training", "stop_evaluating", "stop_predicting", "lr", "_lr", "_learning_rate"}
)
# Nothing that a step computes depends on these, unless the user's own code names them.
_BOOKKEEPING = frozenset(
    (
        *("name", "compiled", "loss", "optimizer", "supports_jit", "steps_per_execution"),
        *("train_function", "test_function", "predict_function", "unrolled_steps_per_execution"),
    )
)
# The endings of the attributes in which a layer keeps the library's own functions.
_LAYER_FUNCTIONS = ("activation", "regularizer", "constraint")
_MAPPINGS = (dict, types.MappingProxyType)
_HIDDEN_CALLS = (
    "call",
    "__call__",
    "__getitem__",
    "__iter__",
    "__len__",
    "__bool__",
    "__getattr__",
)


class Guard(NamedTuple):
    label: str
    read: Callable[[], Any]
    value: Any
    # Where `read` only looks a key up in a plain dict, or takes a length.
    entry: tuple[Any, ...] = ()
    sized: Any = None


def _equal(old: Any, new: Any) -> bool:
    if old is new:
        return True
    if type(old) is not type(new):
        return False
    if isinstance(old, tuple):
        return len(old) == len(new) and all(map(_equal, old, new))
    return isinstance(old, _PLAIN) and bool(old == new or (old != old and new != new))


def _is_symbolic(value: Any) -> bool:
    return isinstance(value, tf.Tensor) and getattr(
        getattr(value, "graph", None), "building_function", False
    )


def _code_objects(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _code_objects(constant)


@functools.lru_cache(maxsize=1024)
def _names_in(code: types.CodeType) -> tuple[tuple[str, ...], frozenset[str]]:
    """The globals that this code reads, and the names that it may read as attributes."""
    global_names, attributes = {}, set()
    for inner in _code_objects(code):
        for instruction in dis.get_instructions(inner):
            if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                global_names[instruction.argval] = True
            elif instruction.opname in (
                "LOAD_ATTR",
                "LOAD_METHOD",
                "LOAD_SUPER_ATTR",
                "IMPORT_FROM",
            ):
                attributes.add(instruction.argval)
        attributes.update(c for c in inner.co_consts if isinstance(c, str) and c.isidentifier())
    return tuple(global_names), frozenset(attributes)


def _is_users(function: Any) -> bool:
    return is_user_defined(function if hasattr(function, "__code__") else type(function))


def _cell_value(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # Not bound yet.
        return _MISSING


def _item(items: Any, index: int) -> Any:
    return items[index] if index < len(items) else _MISSING


def _contents(array: Any) -> tuple[Any, ...]:
    if array.size <= MOST_ELEMENTS:
        return array.shape, array.tobytes()
    return array.shape, array.flat[:: array.size // 1024].tobytes()


def _flags_in(holder: Any) -> Any:
    """The flags of absl's `FLAGS` or of TensorFlow's wrapper around it, read without parsing."""
    if type(holder).__name__ not in ("FlagValues", "_FlagValuesWrapper"):
        return {}
    state = vars(holder)
    return vars(state.get("__wrapped", holder)).get("__flags", {})


def _rate_kind(adapter: Any, host_function: Any) -> Any:
    """Python numbers all count as one, since a trace takes them afresh at each call."""
    rate = adapter.get_rate()
    return float if type(rate) is float or is_number(rate) or rate is host_function else rate


def _definition(value: Any) -> Any:
    value = getattr(value, "__func__", value)
    return value if isinstance(value, (types.FunctionType, type)) else type(value)


class Survey:
    """Everything reachable from some roots through closures, globals, containers and attributes."""

    def __init__(self, roots: Iterable[tuple[str, Any]]) -> None:
        self.guards: dict[Hashable, Guard] = {}
        self.names: set[str] = set()
        self._reached: dict[int, tuple[str, Any]] = {}
        self._holders: list[tuple[str, Any, set[str]]] = []
        self._pending = collections.deque(roots)
        self._own_packages = {None, *(installed_package(_definition(v)) for _, v in self._pending)}
        while self._pending:
            while self._pending:
                self._visit(*self._pending.popleft())
            # An object can be handed to any function that was found, so all their names apply.
            for label, holder, done in self._holders:
                for name in sorted(self.names - done):
                    self._attribute(label, holder, name)
                done |= self.names
        self._index()

    def _index(self) -> None:
        """Sort the guards so that most are checked without running any Python."""
        entries = [guard for guard in self.guards.values() if guard.entry]
        lengths = [guard for guard in self.guards.values() if guard.sized is not None]
        rest = [g for g in self.guards.values() if not g.entry and g.sized is None]
        self._dicts, self._keys = ([guard.entry[side] for guard in entries] for side in (0, 1))
        self._sized, self._readers = [g.sized for g in lengths], [g.read for g in rest]
        self._entries, self._lengths, self._values = (
            [guard.value for guard in group] for group in (entries, lengths, rest)
        )

    def reached(self) -> list[Any]:
        return [value for _, value in self._reached.values()]

    def labelled(self) -> list[tuple[str, Any]]:
        return list(self._reached.values())

    def holds(self) -> bool:
        entries = map(dict.get, self._dicts, self._keys, _ALL_MISSING)
        if not all(map(operator.is_, entries, self._entries)):
            now = list(map(dict.get, self._dicts, self._keys, _ALL_MISSING))
            if not all(map(_equal, self._entries, now)):
                return False
            self._entries = now
        for read, old in zip(self._readers, self._values):
            new = read()
            if new is not old and not _equal(old, new):
                return False
        return not self._sized or list(map(len, self._sized)) == self._lengths

    def changed(self) -> list[str]:
        return [g.label for g in self.guards.values() if not _equal(g.value, g.read())]

    def forget_own_writes(self, before: Survey) -> list[str]:
        """Stop watching what the function itself rewrote since `before`; name the numbers."""
        numbers = []
        for key, guard in list(self.guards.items()):
            old = before.guards.get(key, guard).value
            if _is_symbolic(guard.value) or (
                type(old) is type(guard.value) and not _equal(old, guard.value)
            ):
                del self.guards[key]
                if type(old) in (int, float) and not guard.label.startswith("len("):
                    numbers.append(guard.label)
        self._index()
        return numbers

    def _watch(
        self, label: str, holder: Any, key: Hashable, read: Callable[[], Any], **how: Any
    ) -> None:
        if (id(holder), key) not in self.guards:
            value = read()
            self.guards[id(holder), key] = Guard(label, read, value, **how)
            self._pending.append((label, value))

    def _entry(self, label: str, mapping: Any, key: Any) -> None:
        read = functools.partial(mapping.get, key, _MISSING)
        self._watch(label, mapping, (key,), read, entry=(mapping, key) * (type(mapping) is dict))

    def _length(self, label: str, items: Any) -> None:
        self._watch(f"len({label})", items, "length", items.__len__, sized=items)

    def _visit(self, label: str, value: Any) -> None:
        if value is _MISSING or isinstance(value, _PLAIN) or id(value) in self._reached:
            return
        self._reached[id(value)] = label, value
        if isinstance(value, types.FunctionType):
            self._function(label, value)
        elif isinstance(value, types.MethodType):
            self._pending.extend([("self", value.__self__), (label, value.__func__)])
        elif isinstance(value, types.BuiltinFunctionType):
            if not isinstance(value.__self__, types.ModuleType):  # As in `lookup = table.get`.
                self._pending.append((label, value.__self__))
        elif isinstance(value, functools.partial):
            self._pending.extend((label, part) for part in (value.func, value.args, value.keywords))
        elif isinstance(value, (property, staticmethod, classmethod)):
            self._pending.append(
                (label, getattr(value, "fget", None) or getattr(value, "__func__", None))
            )
        elif isinstance(value, np.ndarray):
            self._watch(label, value, "contents", functools.partial(_contents, value))
        elif isinstance(value, (*_MAPPINGS, list, tuple, set, collections.deque)):
            self._container(label, value)
        elif isinstance(value, (types.ModuleType, type)):
            if is_user_defined(value):
                self._holders.append((label, value, set()))
        elif is_variable(value):
            if "_trainable" in vars(value):
                self._entry(f"{label}.trainable", vars(value), "_trainable")
            if is_keras_3_variable(value):
                self._entry(f"{label}.regularizer", vars(value), "_regularizer")
        elif not isinstance(value, (tf.Tensor, tf.Operation, tf.Graph, tf.DType)):
            self._instance(label, value)

    def _function(self, label: str, function: Any) -> None:
        if not is_user_defined(function):
            # A decorator from a library may hide the user's function.
            self._pending.append((label, vars(function).get("__wrapped__")))
            return
        global_names, attributes = _names_in(function.__code__)
        self.names |= attributes
        if "FLAGS" in attributes:  # As in `tf.flags.FLAGS.rate`.
            self._pending.append(("FLAGS", getattr(sys.modules.get("absl.flags"), "FLAGS", None)))
        if self._is_third_party(function):
            self._third_party_function(label, function, global_names)
            return
        self._watch(label, function, "code", lambda: function.__code__)
        for name in global_names:
            if name in function.__globals__:
                self._entry(name, function.__globals__, name)
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
            self._watch(name, cell, "cell", functools.partial(_cell_value, cell))
        for defaults in (function.__defaults__, function.__kwdefaults__):
            self._pending.append((f"the defaults of {function.__name__}", defaults))
        self._holders.append((label, function, set()))

    def _is_third_party(self, definition: Any) -> bool:
        return installed_package(definition) not in self._own_packages

    def _third_party_function(self, label: str, function: Any, global_names: Iterable[str]) -> None:
        """Watching a library's own tables, parsers and caches would cost more than a step."""
        held = [_cell_value(cell) for cell in function.__closure__ or ()]
        for name in global_names:
            held.append(function.__globals__.get(name, _MISSING))
            if isinstance(held[-1], (bool, int, float, str)):
                self._entry(name, function.__globals__, name)
        for value in (*held, vars(function).get("__wrapped__")):
            is_code = isinstance(value, (types.FunctionType, types.MethodType, functools.partial))
            is_own = is_user_defined(type(value)) and not self._is_third_party(type(value))
            if is_code or is_own or is_module(value) or is_variable(value):
                self._pending.append((label, value))

    def _container(self, label: str, items: Any) -> None:
        if isinstance(items, tuple):
            self._pending.extend((f"{label}[{i}]", v) for i, v in enumerate(items[:MOST_ITEMS]))
            return
        self._length(label, items)
        if isinstance(items, set):
            if len(items) <= MOST_ITEMS:
                self._watch(label, items, "members", functools.partial(frozenset, items))
        elif isinstance(items, _MAPPINGS):
            for key in list(items)[:MOST_ITEMS]:
                self._entry(f"{label}[{key!r}]", items, key)
        else:
            for index in range(min(len(items), MOST_ITEMS)):
                self._watch(
                    f"{label}[{index}]", items, index, functools.partial(_item, items, index)
                )

    def _instance(self, label: str, value: Any) -> None:
        kind = type(value)
        if kind.__module__.startswith("tfbridge.") or isinstance(value, random.Random):
            for root in getattr(value, "survey_roots", ()):
                self._pending.append(root)
            if is_optimizer(value):
                self._optimizer(label, value)
            return
        self._holders.append((label, value, set()))
        for name in _HIDDEN_CALLS:
            self._class_attribute(label, kind, name)
        if hasattr(kind, "python_function"):  # A `tf.function`.
            self._pending.append((label, value.python_function))
        state = getattr(value, "__dict__", {})
        if isinstance(value, (collections.UserDict, collections.UserList, collections.ChainMap)):
            self._entry(label, state, "data" if "data" in state else "maps")
        if is_optimizer(value):
            self._optimizer(label, value)
        elif is_module(value):
            self._module(label, value)
        elif not (keras_generation(value) or is_schedule(value)):
            return
        # The settings that the library's own code reads, such as a dropout rate.
        for name, setting in list(state.items()):
            is_plain = isinstance(setting, (*_PLAIN, np.ndarray)) and not name.startswith("_")
            is_code = (
                callable(setting)
                and not is_module(setting)
                and (_is_users(setting) or name.endswith(_LAYER_FUNCTIONS))
            )
            if (is_plain or is_code) and name not in _IGNORED and name not in _BOOKKEEPING:
                self._entry(f"{label}.{name}", state, name)

    def _module(self, label: str, module: Any) -> None:
        state = vars(module)
        if is_layer(module):
            self._entry(f"{label}.trainable", state, "_trainable")
            inner: Any = state.get("_layers", state.get("_self_tracked_trackables"))
            if "Sequential" in keras_class_names(module) or state.get("_is_graph_network"):
                self._length(f"{label}.layers", inner)
            if keras_generation(module) != 3:  # Where `add_loss` works outside a call.
                for terms in (module._callable_losses, module._losses):
                    self._length(f"{label}.losses", terms)
        direct = {id(item): name for name, item in state.items()}
        for member in members(module):
            if id(member) in direct:
                self._entry(f"{label}.{direct[id(member)]}", state, direct[id(member)])
            else:
                self._pending.append((f"{label}/{getattr(member, 'name', '?')}", member))

    def _optimizer(self, label: str, optimizer: Any) -> None:
        try:
            adapter = adapt_optimizer(optimizer)
        except TfBridgeError:  # It is refused if the step does use it.
            return
        host_function = adapter.get_rate() if adapter.has_python_rate() else _MISSING
        read = functools.partial(_rate_kind, adapter, host_function)
        self._watch(f"{label}.learning_rate", optimizer, "rate", read)
        self._pending.append((label, adapter.inner))

    def _attribute(self, label: str, holder: Any, name: str) -> None:
        state = getattr(holder, "__dict__", {})
        kind = holder if isinstance(holder, type) else type(holder)
        if name in _IGNORED and keras_generation(holder):
            return
        if name in _flags_in(holder):
            self._entry(f"{label}.{name}", vars(_flags_in(holder)[name]), "_value")
        inherited = self._class_attribute(label, kind, name)
        if isinstance(inherited, types.MemberDescriptorType) and holder is not kind:
            self._watch(f"{label}.{name}", holder, name, lambda: getattr(holder, name, _MISSING))
        elif holder is not kind and (name in state or inherited is not _MISSING):
            self._entry(f"{label}.{name}", state, name)

    def _class_attribute(self, label: str, kind: type, name: str) -> Any:
        """Watch `name` in each of the user's classes that has it, and return the nearest."""
        owners = [base for base in kind.__mro__ if name in vars(base) and is_user_defined(base)]
        for base in owners:
            if self._is_third_party(base) and not isinstance(vars(base)[name], (bool, int, float)):
                self._pending.append((f"{label}.{name}", vars(base)[name]))
                continue
            read = functools.partial(vars(base).get, name, _MISSING)
            self._watch(f"{label}.{name}", base, name, read)
        return vars(owners[0])[name] if owners else _MISSING
