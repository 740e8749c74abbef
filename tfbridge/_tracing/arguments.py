"""Splits a call's arguments into data, which is fed, and a key for all that a trace depends on."""

from __future__ import annotations

import collections
import copy
import enum
import functools
import inspect
import types
from typing import Any, Callable, Iterable, Iterator, Mapping, NamedTuple, Optional, Sequence, Tuple

import numpy as np

from tfbridge._base.types import Array, Data, DType
from tfbridge._data import values
from tfbridge._tf import private
from tfbridge._tf.environment import tf
from tfbridge._tf.variables import is_variable
from tfbridge._tracing.python_number import number_class
from tfbridge.errors import BatchError, ConfigurationError

Shape = Tuple[Optional[int], ...]

_BY_VALUE = (
    bool,
    int,
    float,
    complex,
    str,
    bytes,
    type(None),
    enum.Enum,
    types.MethodType,
    np.dtype,
)


class Same:
    """Compares an object by identity, and keeps it alive so that its id stays its own."""

    def __init__(self, value: Data) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Same) and other.value is self.value


class Leaf(NamedTuple):
    """One piece of data. `shape` is the part of its shape that a trace may leave open."""

    label: str
    key: tuple[Any, ...]  # (kind, dtype, rank of `shape`, detail)
    shape: Shape
    parts: Sequence[Any]

    def specs(self, shape: Shape) -> list[Any]:
        kind, dtype, rank, detail = self.key
        if kind == "sparse":
            index = [tf.TensorSpec([None, rank], tf.int64), tf.TensorSpec([rank], tf.int64)]
            return [tf.TensorSpec([None], dtype), *index]
        splits = [tf.TensorSpec([None], tf.int64)] * detail if kind == "ragged" else []
        return [tf.TensorSpec(shape, dtype), *splits]

    def build(self, tensors: Iterator[Any], shape: Shape) -> Any:
        kind, _, _, detail = self.key
        first, *rest = (next(tensors) for _ in self.parts)
        if kind == "number":
            return number_class()(first, detail)
        if kind == "ragged":
            return tf.RaggedTensor.from_nested_row_splits(first, rest, validate=False)
        if kind == "sparse":
            sizes = [
                rest[1][i] if n is None else tf.constant(n, tf.int64) for i, n in enumerate(shape)
            ]
            return tf.SparseTensor(rest[0], first, tf.stack(sizes))
        return first


class Parameters:
    """The names of a function's parameters, and which of them are static."""

    def __init__(self, function: Callable[..., Any], static: Iterable[str], name: str) -> None:
        try:
            parameters = list(inspect.signature(function).parameters.values())
        except (TypeError, ValueError):  # Some built-ins have no signature.
            parameters = []
        self.names = [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
        self.static = frozenset([static] if isinstance(static, str) else static)
        known = [p.name for p in parameters]
        if not any(p.kind is p.VAR_KEYWORD for p in parameters):
            for unknown in self.static.difference(known):
                raise ConfigurationError(
                    f"static= names {unknown!r}, but the parameters of {name} are {known}."
                )

    def label(self, position: int) -> str:
        return self.names[position] if position < len(self.names) else f"args[{position}]"


class Arguments:
    def __init__(
        self,
        parameters: Parameters,
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        read: Callable[[Any], Any],
    ) -> None:
        self.leaves: list[Leaf] = []
        self.objects: list[tuple[str, Any]] = []
        self._read, self._positional = read, len(args)
        named = [(parameters.label(i), value) for i, value in enumerate(args)]
        self.key = tuple(
            (name, self._describe(value, name, name in parameters.static))
            for name, value in (*named, *kwargs.items())
        )
        self.shapes = [leaf.shape for leaf in self.leaves]

    def parts(self) -> list[Any]:
        return [part for leaf in self.leaves for part in leaf.parts]

    def position_of(self, label: str) -> int:
        """Where the values of the argument with this label are among `parts()`."""
        return [leaf.label for leaf in self.leaves for _ in leaf.parts].index(label)

    def without_data(self) -> Arguments:
        """What can be kept, since it keeps no batch alive."""
        layout = copy.copy(self)
        layout.leaves = [leaf._replace(parts=[None] * len(leaf.parts)) for leaf in self.leaves]
        return layout

    def matches_signature(self, parts: Sequence[Any], others: Sequence[Any]) -> bool:
        """Whether `quick_signature` found the same data, and besides it only keys."""
        ours, keys = self.parts(), {id(value) for _, value in self.objects}
        return (
            keys.issuperset(map(id, others))
            and all(leaf.key[0] in ("dense", "number") for leaf in self.leaves)
            and [(p.dtype, p.shape) for p in parts] == [(p.dtype, p.shape) for p in ours]
            and all(part.dtype != object for part in parts)
        )

    def specs(self, shapes: Sequence[Shape]) -> list[Any]:
        return [spec for leaf, shape in zip(self.leaves, shapes) for spec in leaf.specs(shape)]

    def build(self, tensors: Sequence[Any], shapes: Sequence[Shape]) -> tuple[list[Any], Any]:
        """The call's args and kwargs, with `tensors` in place of its data."""
        remaining = iter(tensors)
        data = iter([leaf.build(remaining, shape) for leaf, shape in zip(self.leaves, shapes)])
        built = [(name, _rebuild(key, data)) for name, key in self.key]
        return [value for _, value in built[: self._positional]], dict(built[self._positional :])

    def summary(self) -> str:
        return ", ".join(
            f"{leaf.label}: {leaf.key[1].name}{list(leaf.shape)}"
            if leaf.key[0] != "number"
            else f"{leaf.label}: a Python {'float' if leaf.key[1].is_floating else 'int'}"
            for leaf in self.leaves
        )

    def _describe(self, value: Data, label: str, static: bool) -> tuple[Any, ...]:
        kind = type(value)
        if not static:
            if kind is np.ndarray:
                return self._data(values.to_host(value, label, self._read), label)
            if kind is float or kind is int:
                return self._number(value, label)
            if kind is list and value and values.is_plain_list(value):
                return self._data(values.narrowed(values.to_host(value, label, self._read)), label)
            if kind is np.bool_:
                return "value", bool, bool(value)
            if (
                not isinstance(value, (str, bytes))
                and not is_variable(value)
                and values.is_data(value)
            ):
                if isinstance(value, tf.Tensor) and hasattr(value, "numpy"):
                    return self._add(
                        label, "dense", value.dtype, tuple(value.shape.as_list()), [value]
                    )
                return self._data(values.to_host(value, label, self._read), label)
        if isinstance(value, (list, tuple)):
            items = [self._describe(v, f"{label}[{i}]", static) for i, v in enumerate(value)]
            return "sequence", kind, tuple(items)
        if isinstance(value, dict):
            pairs = [(k, self._describe(v, f"{label}[{k!r}]", static)) for k, v in value.items()]
            return "mapping", kind is collections.OrderedDict, tuple(pairs)
        if isinstance(value, (*_BY_VALUE, np.generic, tf.DType)):
            self.objects.append((label, value))
            return "value", kind, value
        if isinstance(value, np.ndarray) and value.dtype != object:
            return "array", value.dtype, value.shape, value.tobytes()
        self.objects.append((label, value))
        return "object", Same(value)

    def _add(
        self,
        label: str,
        kind: str,
        dtype: DType,
        shape: Shape,
        parts: Sequence[Array],
        detail: Any = None,
    ) -> tuple[Any, ...]:
        key = kind, dtype, len(shape), detail
        self.leaves.append(Leaf(label, key, shape, parts))
        return key

    def _number(self, value: float, label: str) -> tuple[Any, ...]:
        if isinstance(value, float):
            return self._add(label, "number", tf.float64, (), [np.array(value)], tf.float32)
        if not -(2**63) <= value < 2**63:
            raise BatchError(f"{label} is {value}, too large for int64. Give it as a float.")
        default = tf.int32 if -(2**31) <= value < 2**31 else tf.int64
        return self._add(label, "number", tf.int64, (), [np.array(value, np.int64)], default)

    def _data(self, value: Data, label: str) -> tuple[Any, ...]:
        if values.is_sparse(value):
            parts = [value.values, value.indices, value.dense_shape]
            return self._add(
                label, "sparse", _dtype(value.values.dtype), values.shape_of(value), parts
            )
        if values.is_ragged(value):
            flat, splits = value.flat_values, [s.astype(np.int64) for s in value.nested_row_splits]
            return self._add(
                label, "ragged", _dtype(flat.dtype), flat.shape, [flat, *splits], len(splits)
            )
        return self._add(label, "dense", _dtype(value.dtype), value.shape, [value])


def is_array_or_tensor(value: object) -> bool:
    return type(value) is np.ndarray or type(value) is private.EagerTensor


def quick_signature(items: Iterable[Any], parts: list[Any], others: list[Any]) -> tuple[Any, ...]:
    """A cheap signature. Data goes to `parts`, and what counts by identity to `others`."""
    signature: list[Any] = []
    for item in items:
        kind = type(item)
        if kind is np.ndarray:
            parts.append(item)
            signature.append((item.shape, item.dtype))
        elif item is None or kind is bool or kind is str:
            signature.append((item,))
        elif kind is private.EagerTensor:
            parts.append(item)
            signature.append((kind, item._shape_tuple(), item._datatype_enum()))
        elif kind is float or (kind is int and -(2**31) <= item < 2**31):
            parts.append(np.array(item, np.float64 if kind is float else np.int64))
            signature.append(kind)
        elif kind is tuple or (kind is list and item and is_array_or_tensor(item[0])):
            signature.append((kind, quick_signature(item, parts, others)))
        elif kind is dict or kind is collections.OrderedDict:
            signature.append((kind, tuple(item), quick_signature(item.values(), parts, others)))
        elif isinstance(item, np.number):
            parts.append(np.array(item))
            signature.append(kind)
        else:
            others.append(item)
            signature.append(id(item))
    return tuple(signature)


@functools.lru_cache(maxsize=None)
def _dtype(dtype: DType) -> Any:
    return tf.string if dtype.kind == "O" else tf.as_dtype(dtype.name)


def _rebuild(key: tuple[Any, ...], data: Iterator[Any]) -> Any:
    tag = key[0]
    if tag == "sequence":
        items = [_rebuild(item, data) for item in key[2]]
        if hasattr(key[1], "_fields"):
            return key[1](*items)
        return tuple(items) if issubclass(key[1], tuple) else items
    if tag == "mapping":
        pairs = [(name, _rebuild(item, data)) for name, item in key[2]]
        return collections.OrderedDict(pairs) if key[1] else dict(pairs)
    if tag == "value":
        return key[2]
    if tag == "array":
        return np.frombuffer(key[3], key[1]).reshape(key[2])
    return key[1].value if tag == "object" else next(data)
