"""Finds the Python values that a function can read, and makes a guard for each."""

from __future__ import annotations

import collections
import functools
import heapq
import os
import random
import sys
import types
from typing import Any, Callable, Hashable, Iterable, NamedTuple, Sequence

import numpy as np

from tfbridge._base.types import AnyOptimizer, Data, Layer
from tfbridge._base.user_code import installed_package, is_user_defined
from tfbridge._optimizers.adapters import (
    OptimizerAdapter,
    adapt_optimizer,
    is_number,
    is_optimizer,
    is_schedule,
)
from tfbridge._tf.environment import tf
from tfbridge._tf.keras.generations import is_keras_3_variable, keras_of
from tfbridge._tf.keras.layers import is_layer, is_module, keras_class_names, members
from tfbridge._tf.variables import is_variable
from tfbridge._tracing.guards import data_guards, hidden_state, keras_settings
from tfbridge._tracing.guards.code_reads import Reads, reads_of
from tfbridge._tracing.guards.trace_guards import MISSING, PLAIN, Guard, TraceGuards
from tfbridge.errors import TfBridgeError

# Of a container that the budget cannot cover, this many items are searched for layers.
_ITEMS_SEARCHED = 1000
# Methods that run although no code names them.
_HIDDEN_CALLS = (
    *("call", "__call__", "__getitem__", "__iter__", "__len__", "__bool__", "__getattr__"),
    *("__array__", "__float__", "__mul__", "__rmul__", "__add__", "__radd__"),
)
# Objects of these packages change all the time, and a step gets no numbers from them.
_SERVICES = frozenset(
    (
        *("builtins", "logging", "threading", "queue", "asyncio", "concurrent", "multiprocessing"),
        *("io", "_io", "codecs", "tempfile", "socket", "subprocess", "contextlib", "weakref"),
        *("pathlib", "absl", "wrapt", "tensorflow", "tensorflow_probability", "keras", "tf_keras"),
    )
)


class _Holder(NamedTuple):
    """An object whose attributes are looked up by name, and the names that have been."""

    label: str
    value: Any
    done: set[str]


def _cell_value(cell: types.CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:  # Not bound yet.
        return MISSING


def _item(items: Sequence[object], index: int) -> object:
    return items[index] if index < len(items) else MISSING


def _flags_in(holder: object) -> Any:
    """The flags of absl's `FLAGS` or of TensorFlow's wrapper around it, read without parsing."""
    if type(holder).__name__ not in ("FlagValues", "_FlagValuesWrapper"):
        return {}
    state = vars(holder)
    return vars(state.get("__wrapped", holder)).get("__flags", {})


def _rate_kind(adapter: OptimizerAdapter, host_function: object) -> object:
    """Python numbers all count as one, since a trace takes them afresh at each call."""
    rate = adapter.get_rate()
    return float if type(rate) is float or is_number(rate) or rate is host_function else rate


def _definition(value: object) -> object:
    value = getattr(value, "__func__", value)
    return value if isinstance(value, (types.FunctionType, type)) else type(value)


def _is_part_of_a_model(value: object) -> bool:
    return is_module(value) or is_variable(value) or is_optimizer(value) or callable(value)


@functools.lru_cache(maxsize=1024)
def _library_methods(kind: type) -> frozenset[str]:
    """The methods and properties of a class that NumPy, SciPy or the standard library wrote."""
    return frozenset(
        name
        for base in kind.__mro__
        if not is_user_defined(base) and str(base.__module__).partition(".")[0] not in _SERVICES
        for name in vars(base)
        if not name.startswith("__") or name in _HIDDEN_CALLS
    )


class Survey:
    """Everything reachable from some roots through closures, globals, containers and attributes.

    Code and models are watched whole. Data is watched from the smallest up, until the budget is
    spent; `unwatched` names the rest.
    """

    def __init__(self, roots: Iterable[tuple[str, Any]]) -> None:
        self.names: set[str] = set()
        self.unwatched: list[str] = []
        self._guards: dict[Hashable, Guard] = {}
        self._reached: dict[int, tuple[str, Any]] = {}
        self._holders: list[_Holder] = []
        self._pending = collections.deque(roots)
        self._own_packages = {None, *(installed_package(_definition(v)) for _, v in self._pending)}
        self._contents_read: set[str] = set()
        self._optional_names: set[str] = set()
        self._computes_names = False
        # Data that only `len` or `.shape` is known to be used on so far, with its name in the code.
        self._only_measured: list[tuple[str, str, Any]] = []
        self._data: list[tuple[int, int, str, Any]] = []
        self._budget = data_guards.BUDGET
        self._follow_code()
        while self._data:
            while self._data:
                self._contents(*heapq.heappop(self._data)[2:])
                self._visit_pending()
            self._follow_code()
        self._watch_absent_attributes()
        self.guards = TraceGuards(self._guards)

    def reached(self) -> list[Any]:
        return [value for _, value in self._reached.values()]

    def labelled(self) -> list[tuple[str, Any]]:
        return list(self._reached.values())

    def _visit_pending(self) -> None:
        while self._pending:
            self._visit(*self._pending.popleft())

    def _follow_code(self) -> None:
        while True:
            self._visit_pending()
            # An object can be handed to any function that was found, so all their names apply.
            for holder in self._holders:
                self._attributes(holder)
            waiting, self._only_measured = self._only_measured, []
            for name, label, value in waiting:
                self._follow(label, value, name)
            if not self._pending:
                return

    def _watch(
        self,
        label: str,
        slot: tuple[object, Hashable],
        read: Callable[[], object],
        *how: Any,
        name: str | None = None,
    ) -> None:
        """Guard one slot of an object, and follow its value. `name` is what the code calls it."""
        key = id(slot[0]), slot[1]
        if key not in self._guards:
            self._guards[key] = Guard(label, read, read(), *how)
        self._follow(label, self._guards[key].value, name)

    def _follow(self, label: str, value: object, name: str | None) -> None:
        if value is MISSING or isinstance(value, PLAIN) or id(value) in self._reached:
            return
        is_data = type(value) in (list, dict, tuple) or data_guards.is_block(value)
        if is_data and name is not None and name not in self._contents_read:
            self._size(label, value)
            self._only_measured.append((name, label, value))
        else:
            self._pending.append((label, value))

    def _entry(self, label: str, mapping: Any, key: Hashable, name: str | None = None) -> None:
        read = functools.partial(mapping.get, key, MISSING)
        is_plain = getattr(type(mapping), "get", None) is dict.get
        how = ("entry", mapping, key) if is_plain else ()
        self._watch(label, (mapping, (key,)), read, *how, name=name)

    def _size(self, label: str, value: Data) -> None:
        if not isinstance(value, tuple):
            read = data_guards.size(value)
            how = () if data_guards.has_shape(value) else ("length", value)
            self._guards.setdefault((id(value), "size"), Guard(f"len({label})", read, read(), *how))

    def _visit(self, label: str, value: Any) -> None:
        if value is MISSING or isinstance(value, PLAIN) or id(value) in self._reached:
            return
        self._reached[id(value)] = label, value
        if isinstance(value, types.FunctionType):
            self._function(label, value)
        elif isinstance(value, types.MethodType):
            self.names.add(getattr(value, "__name__", ""))
            self._pending.extend([("self", value.__self__), (label, value.__func__)])
        elif isinstance(value, types.BuiltinFunctionType):
            if not isinstance(value.__self__, types.ModuleType):  # As in `lookup = table.get`.
                self._pending.append((label, value.__self__))
        elif isinstance(value, functools.partial):
            self._pending.extend((label, part) for part in (value.func, value.args, value.keywords))
        elif isinstance(value, (property, staticmethod, classmethod)):
            function = value.fget if isinstance(value, property) else value.__func__
            self._pending.append((label, function))
        elif isinstance(value, data_guards.CONTAINERS) or data_guards.is_block(value):
            self._queue_data(label, value)
        elif isinstance(value, (types.ModuleType, type)):
            if is_user_defined(value):
                self._holders.append(_Holder(label, value, set()))
        elif is_variable(value):
            if "_trainable" in vars(value):
                self._entry(f"{label}.trainable", vars(value), "_trainable")
            if is_keras_3_variable(value):
                self._entry(f"{label}.regularizer", vars(value), "_regularizer")
        elif not isinstance(value, (tf.Tensor, tf.Operation, tf.Graph, tf.DType)):
            self._instance(label, value)

    def _function(self, label: str, function: types.FunctionType) -> None:
        if not is_user_defined(function):
            # A decorator from a library may hide the user's function.
            self._pending.append((label, vars(function).get("__wrapped__")))
            return
        reads = reads_of(function.__code__)
        self.names |= reads.attributes
        self._contents_read |= reads.contents
        if "FLAGS" in reads.attributes:  # As in `tf.flags.FLAGS.rate`.
            self._pending.append(("FLAGS", getattr(sys.modules.get("absl.flags"), "FLAGS", None)))
        if self._is_third_party(function):
            self._third_party_function(label, function, reads.global_names)
            return
        self._note_indirect_reads(function, reads)
        self._watch(label, (function, "code"), functools.partial(getattr, function, "__code__"))
        for name in reads.global_names:
            if name in function.__globals__ or reads.has_optional_reads:
                self._entry(name, function.__globals__, name, name)
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
            self._watch(name, (cell, "cell"), functools.partial(_cell_value, cell), name=name)
        for defaults in (function.__defaults__, function.__kwdefaults__):
            self._pending.append((f"the defaults of {function.__name__}", defaults))
        self._holders.append(_Holder(label, function, set()))

    def _note_indirect_reads(self, function: types.FunctionType, reads: Reads) -> None:
        self._computes_names |= reads.has_computed_names
        if reads.has_optional_reads:
            self._optional_names |= reads.attributes
        used = reads.attributes.union(reads.global_names)
        for module in hidden_state.imported_modules(
            reads.imports, function.__globals__.get("__package__")
        ):
            self._pending.append((module.__name__, module))
        if "globals" in used:
            for name in sorted(reads.strings):
                self._entry(name, function.__globals__, name)
        if used & {"environ", "getenv"}:
            held = [function.__globals__.get(name) for name in reads.global_names]
            held += map(_cell_value, function.__closure__ or ())
            for name in sorted(reads.strings.union(v for v in held if isinstance(v, str))):
                self._entry(f"os.environ[{name!r}]", os.environ, name)

    def _is_third_party(self, definition: object) -> bool:
        return installed_package(definition) not in self._own_packages

    def _third_party_function(
        self, label: str, function: types.FunctionType, global_names: Iterable[str]
    ) -> None:
        """Watching a library's own tables, parsers and caches would cost more than a step."""
        held = [_cell_value(cell) for cell in function.__closure__ or ()]
        for name in global_names:
            held.append(function.__globals__.get(name, MISSING))
            if isinstance(held[-1], (bool, int, float, str)):
                self._entry(name, function.__globals__, name)
        for value in (*held, vars(function).get("__wrapped__")):
            is_code = isinstance(value, (types.FunctionType, types.MethodType, functools.partial))
            is_own = is_user_defined(type(value)) and not self._is_third_party(type(value))
            if is_code or is_own or is_module(value) or is_variable(value):
                self._pending.append((label, value))

    def _queue_data(self, label: str, value: Data) -> None:
        if is_user_defined(type(value)) and not isinstance(value, np.ndarray):
            self._object_attributes(label, value)  # A subclass has attributes and methods too.
        elif type(value) in (collections.OrderedDict, collections.defaultdict):
            self._holders.append(_Holder(label, value, set()))
        if not data_guards.is_constant(value):
            self._size(label, value)
            is_block = data_guards.is_block(value)
            cost = data_guards.whole(value).cost if is_block else len(value) * data_guards.ITEM_COST
            heapq.heappush(self._data, (cost, len(self._reached), label, value))

    def _afford(self, cost: int) -> bool:
        fits = cost <= self._budget
        self._budget -= cost if fits else 0
        return fits

    def _contents(self, label: str, value: Data) -> None:
        if not data_guards.is_block(value):
            self._items(label, value)
            return
        snapshot: data_guards.Snapshot | None = data_guards.whole(value)
        if snapshot and not self._afford(snapshot.cost):
            self.unwatched.append(label)
            snapshot = data_guards.sample(value)
            snapshot = snapshot if snapshot and self._afford(snapshot.cost) else None
        if snapshot:
            self._guards[id(value), "contents"] = Guard(label, snapshot.read, snapshot.read())

    def _items(self, label: str, container: Any) -> None:
        fits = len(container) * data_guards.ITEM_COST <= self._budget
        is_whole = fits or len(container) <= _ITEMS_SEARCHED
        pairs = data_guards.first_items(container, len(container) if fits else _ITEMS_SEARCHED)
        for key, item in pairs:
            # A plain item takes one guard. Any other takes more, for its length or attributes.
            cost = data_guards.ITEM_COST * (1 if isinstance(item, PLAIN) else 3)
            if not (_is_part_of_a_model(item) or self._afford(cost)):
                is_whole = False
            elif isinstance(container, tuple):
                self._follow(f"{label}[{key}]", item, None)
            elif isinstance(container, data_guards.MAPPINGS):
                self._entry(f"{label}[{key!r}]", container, key)
            else:
                read = functools.partial(_item, container, key)
                self._watch(f"{label}[{key}]", (container, key), read, "item", container, key)
        if not is_whole:
            self.unwatched.append(label)

    def _object_attributes(self, label: str, value: object) -> None:
        self._holders.append(_Holder(label, value, set()))
        for name in _HIDDEN_CALLS:
            self._class_attribute(label, type(value), name)

    def _instance(self, label: str, value: Any) -> None:
        kind = type(value)
        is_generator = isinstance(value, random.Random) or kind.__module__.startswith(
            "numpy.random"
        )
        if kind.__module__.startswith("tfbridge.") or is_generator or value is os.environ:
            self._pending.extend(getattr(value, "survey_roots", ()))
            if is_optimizer(value):
                self._optimizer(label, value)
            elif hasattr(kind, "_read_by_steps"):
                self._holders.append(_Holder(label, value, set()))
            return
        self._object_attributes(label, value)
        self._pending.extend((label, held) for held in hidden_state.cached_by(value))
        read = hidden_state.reader_of(value)
        if read is not None:
            self._watch(label, (value, "hidden"), read)
        if "Metric" in keras_class_names(value):  # Eager mode must know what to roll back.
            self._pending.extend((label, variable) for variable in value.variables)
        if hasattr(kind, "python_function"):  # A `tf.function`.
            self._pending.append((label, value.python_function))
        rate_key = None
        if "InputLayer" in keras_class_names(value):  # It is never called.
            return
        if is_optimizer(value):
            rate_key = self._optimizer(label, value)
        elif is_module(value):
            self._module(label, value)
        elif not (keras_of(value).is_keras or is_schedule(value)):
            return
        self._keras_settings(label, getattr(value, "__dict__", {}), rate_key)

    def _keras_settings(self, label: str, state: dict[str, Any], rate_key: str | None) -> None:
        """Watch what Keras's own code reads, such as a dropout rate or an adapted mean."""
        for name, is_followed in keras_settings.settings_in(state):
            if name == rate_key:
                continue
            if is_followed:
                self._entry(f"{label}.{name}", state, name)
            else:
                read = functools.partial(state.get, name, MISSING)
                guard = Guard(f"{label}.{name}", read, read(), "entry", state, name)
                self._guards.setdefault((id(state), (name,)), guard)

    def _module(self, label: str, module: Layer) -> None:
        state = vars(module)
        if is_layer(module):
            self._entry(f"{label}.trainable", state, "_trainable")
            if "Sequential" in keras_class_names(module) or state.get("_is_graph_network"):
                inner = state.get("_layers", state.get("_self_tracked_trackables"))
                self._size(f"{label}.layers", inner)
            if keras_of(module).keeps_losses_between_calls:
                for terms in (module._callable_losses, module._losses):
                    self._size(f"{label}.losses", terms)
        direct = {id(item): name for name, item in state.items()}
        for member in members(module):
            if id(member) in direct:
                self._entry(f"{label}.{direct[id(member)]}", state, direct[id(member)])
            else:
                self._pending.append((f"{label}/{getattr(member, 'name', '?')}", member))

    def _optimizer(self, label: str, optimizer: AnyOptimizer) -> str | None:
        """Watch its learning rate, and give the attribute that holds that."""
        try:
            adapter = adapt_optimizer(optimizer)
        except TfBridgeError:  # It is refused if the step does use it.
            return None
        host_function = adapter.get_rate() if adapter.has_python_rate() else MISSING
        read = functools.partial(_rate_kind, adapter, host_function)
        self._watch(f"{label}.learning_rate", (optimizer, "rate"), read)
        self._pending.append((label, adapter.inner))
        return adapter.rate_location()[1]

    def _attributes(self, holder: _Holder) -> None:
        label, value, done = holder
        for name in sorted(self.names - done):
            self._attribute(label, value, name)
        done |= self.names
        if "*" not in done and self._is_read_whole(value):
            done.add("*")
            state = vars(value)
            is_keras = keras_of(value).is_keras
            if not is_keras:
                self._size(f"vars({label})", state)
            for name in list(state):
                if not (is_keras and (name in keras_settings.BOOKKEEPING or name.startswith("_"))):
                    self._entry(f"{label}.{name}", state, name)

    def _is_read_whole(self, value: object) -> bool:
        """Whether a library's methods, or a name that is computed, can read any attribute."""
        is_instance = not isinstance(value, (type, types.ModuleType, types.FunctionType))
        if not (is_instance and hasattr(value, "__dict__")) or _flags_in(value):
            return False
        if isinstance(value, data_guards.CONTAINERS):  # Their methods read the items alone.
            return self._computes_names
        methods = _library_methods(type(value))  # type: ignore[arg-type]
        if not (methods.isdisjoint(self.names) and methods.isdisjoint(_HIDDEN_CALLS)):
            return not keras_of(value).is_keras
        is_service = type(value).__module__.partition(".")[0] in _SERVICES
        is_foreign = is_service or (
            is_user_defined(type(value)) and self._is_third_party(type(value))
        )
        return self._computes_names and not (is_foreign or hasattr(type(value), "_read_by_steps"))

    def _attribute(self, label: str, holder: object, name: str) -> None:
        state = getattr(holder, "__dict__", {})
        kind = holder if isinstance(holder, type) else type(holder)
        if name in getattr(kind, "_read_by_steps", ()):  # As in `loop.model`.
            self._entry(f"{label}.{name}", state, f"_{name}")
        if name in _flags_in(holder):
            self._entry(f"{label}.{name}", vars(_flags_in(holder)[name]), "_value")
        inherited = self._class_attribute(label, kind, name)
        if holder is kind:
            return
        if isinstance(inherited, types.MemberDescriptorType):
            read = functools.partial(getattr, holder, name, MISSING)
            self._watch(f"{label}.{name}", (holder, name), read, name=name)
        elif name in state or inherited is not MISSING:
            self._entry(f"{label}.{name}", state, name, name)

    def _class_attribute(self, label: str, kind: type, name: str) -> object:
        """Watch `name` in each of the user's classes that has it, and return the nearest."""
        owners = [base for base in kind.__mro__ if name in vars(base) and is_user_defined(base)]
        for base in owners:
            if self._is_third_party(base) and not isinstance(vars(base)[name], (bool, int, float)):
                self._pending.append((f"{label}.{name}", vars(base)[name]))
                continue
            read = functools.partial(vars(base).get, name, MISSING)
            self._watch(f"{label}.{name}", (base, name), read, name=name)
        return vars(owners[0])[name] if owners else MISSING

    def _watch_absent_attributes(self) -> None:
        """Code that has asked for an attribute in vain must notice when it is first set."""
        for label, value, _ in self._holders if self._optional_names else ():
            if is_optimizer(value):  # Setting its `lr` changes the rate, and needs no trace.
                continue
            classes = value.__mro__ if isinstance(value, type) else type(value).__mro__
            for owner in (value, *filter(is_user_defined, classes)):
                if hasattr(owner, "__dict__"):
                    absent = self._optional_names.difference(vars(owner))
                    read = functools.partial(vars(owner).keys().isdisjoint, absent)
                    guard = Guard(f"a new attribute of {label}", read, True)
                    self._guards.setdefault((id(owner), "absent"), guard)
