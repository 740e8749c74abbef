"""A Python number as an argument: a tensor, to cost no trace, that takes its partner's dtype."""

from __future__ import annotations

import operator
import sys
from typing import Any, Callable

from tfbridge._base.types import DType, Tensor
from tfbridge._tf.environment import tf
from tfbridge._tf.extensions import as_tensor_type


class PythonNumber:
    """Holds the value in 64 bits. On its own it is float32 or int32, as TensorFlow makes it."""

    is_tensor_like = True
    __array_priority__ = 100

    def __init__(self, exact: Tensor, dtype: DType) -> None:
        self.exact, self._dtype = exact, dtype

    @property
    def dtype(self) -> DType:
        return self._dtype

    @property
    def shape(self) -> Any:
        return self.exact.shape

    def get_shape(self) -> Any:
        return self.exact.shape

    def as_tensor(
        self, dtype: DType = None, name: str | None = None, as_ref: bool = False
    ) -> Tensor:
        dtype = self.dtype if dtype is None else tf.as_dtype(dtype).base_dtype
        if not (
            dtype.is_floating or dtype.is_complex or (dtype.is_integer and self.dtype.is_integer)
        ):
            raise TypeError(
                f"Expected {dtype.name}, but this argument is a Python {self.dtype.name}."
            )
        if self.dtype == tf.int64 and dtype.is_integer and dtype.size < self.dtype.size:
            raise TypeError(f"Expected {dtype.name}, but this argument needs int64.")
        return tf.cast(self.exact, dtype)

    def __getattr__(self, name: str) -> Any:
        if name not in ("numpy", "graph", "op", "name", "device", "ndim"):
            raise AttributeError(f"A number has no attribute {name!r}.")
        return getattr(self.as_tensor(), name)

    def __repr__(self) -> str:
        return f"<number {self.exact!r}>"

    def __hash__(self) -> int:
        raise TypeError("A Python number arrives as a tensor, which is unhashable.")

    def __bool__(self) -> bool:
        return bool(self.exact)

    def __int__(self) -> int:
        return int(self.exact)

    def __float__(self) -> float:
        return float(self.exact)

    def __index__(self) -> int:
        return operator.index(self.exact)

    def __neg__(self) -> PythonNumber:
        return type(self)(-self.exact, self.dtype)

    def __pos__(self) -> PythonNumber:
        return self

    def __abs__(self) -> PythonNumber:
        return type(self)(abs(self.exact), self.dtype)


def _combine(
    apply: Callable[[Any, Any], Any], number: PythonNumber, other: Any
) -> PythonNumber | Tensor:
    # Slicing on 1.15 asks whether a bound is sys.maxsize, and needs a plain answer.
    if other is None or isinstance(other, str) or (type(other) is int and other == sys.maxsize):
        return NotImplemented
    if type(other) in (int, float, bool):
        wide = tf.float64 if isinstance(other, float) else tf.int64
        narrow = tf.float32 if isinstance(other, float) else tf.int32
        other = type(number)(tf.constant(other + 0, wide), narrow)
    if not isinstance(other, PythonNumber):
        other = tf.convert_to_tensor(other)
        return apply(number.as_tensor(other.dtype), other)
    pair = [number.exact, other.exact]
    if pair[0].dtype != pair[1].dtype:
        pair = [tf.cast(value, tf.float64) for value in pair]
    result = apply(*pair)
    if result.dtype == tf.bool:
        return result
    is_wide = tf.int64 in (number.dtype, other.dtype)
    default = tf.float32 if result.dtype.is_floating else tf.int64 if is_wide else tf.int32
    return type(number)(result, default)


def _define(name: str, apply: Callable[[Any, Any], Any], reflected: bool = False) -> None:
    setattr(PythonNumber, f"__{name}__", lambda self, other: _combine(apply, self, other))
    if reflected:
        _define(f"r{name}", lambda a, b: apply(b, a))


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow"):
    _define(_name, getattr(operator, _name), reflected=True)
for _name in ("lt", "le", "gt", "ge"):
    _define(_name, getattr(operator, _name))
_define("eq", lambda a, b: tf.equal(a, b))
_define("ne", lambda a, b: tf.not_equal(a, b))


def number_class() -> type[PythonNumber]:
    """The class to make numbers of, which TensorFlow takes for a tensor."""
    return as_tensor_type(PythonNumber, PythonNumber.as_tensor)
