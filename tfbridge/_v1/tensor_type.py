"""`tf.Tensor` as the very type of a graph's tensors, where recent versions have a subclass."""

from __future__ import annotations

import copyreg
import functools
from typing import Any

from tfbridge._tf.environment import tf
from tfbridge._tf.patches import Patch
from tfbridge._v1.lifetimes import WITH_V1
from tfbridge._v1.upstream import upstream

_CONSTRUCTOR = Patch(
    "`SymbolicTensor.__new__`",
    WITH_V1,
    "To make `type(x) is tf.Tensor` true of a graph's tensors, while eager ones stay instances",
)


def _symbolic_class() -> Any:
    return getattr(upstream("python.framework.ops"), "SymbolicTensor", None)


@functools.lru_cache(maxsize=None)
def tensor_class() -> Any:
    symbolic, general = _symbolic_class(), tf.Tensor
    if symbolic is None:
        return general

    class AnyTensor(type(symbolic)):  # type: ignore[misc]
        """Counts eager tensors too. The user's own subclasses are ordinary."""

        def __instancecheck__(cls, value: object) -> bool:
            if cls is made:
                return isinstance(value, general)
            return bool(super().__instancecheck__(value))

        def __subclasscheck__(cls, other: type) -> bool:
            if cls is made:
                return issubclass(other, general)
            return bool(super().__subclasscheck__(other))

    members = {"__module__": symbolic.__module__, "__doc__": general.__doc__, "__slots__": ()}
    made = AnyTensor("Tensor", (symbolic,), members)
    copyreg.pickle(AnyTensor, lambda cls: (tensor_class, ()) if cls is made else cls.__qualname__)
    return made


def give_graphs_this_type() -> None:
    symbolic = _symbolic_class()
    if symbolic is None:
        return
    allocate, made = super(symbolic, symbolic).__new__, tensor_class()
    next_id = upstream("python.framework.ops").uid

    def new(cls: type, op: Any, value_index: int, dtype: Any, unique_id: int | None = None) -> Any:
        number = next_id() if unique_id is None else unique_id
        return allocate(made, op, value_index, tf.as_dtype(dtype), number)

    _CONSTRUCTOR.set(symbolic, "__new__", staticmethod(new))
