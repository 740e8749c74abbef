"""`tf.Variable`. Recent versions reorder its arguments, and leave resource variables out of it."""

from __future__ import annotations

from typing import Any

from tfbridge._tf.environment import tf
from tfbridge._v1.supplied._errors import ArgumentTypeError

_ORDER_ON_1_15 = (
    *("initial_value", "trainable", "collections", "validate_shape", "caching_device", "name"),
    *("variable_def", "dtype", "expected_shape", "import_scope", "constraint", "use_resource"),
    *("synchronization", "aggregation", "shape"),
)
_Real: Any = tf.compat.v1.Variable


class _StandsIn(type(_Real)):  # type: ignore[misc]
    """Makes and recognizes TensorFlow's own variables. The user's subclasses are ordinary."""

    def __call__(cls, *arguments: Any, **named: Any) -> Any:
        if cls is not Variable:
            return super().__call__(*arguments, **named)
        if len(arguments) > len(_ORDER_ON_1_15):
            raise ArgumentTypeError(
                f"tf.Variable takes {len(_ORDER_ON_1_15)} arguments at most, and got "
                f"{len(arguments)}. Give them by name."
            )
        return _Real(**dict(zip(_ORDER_ON_1_15, arguments)), **named)

    def __instancecheck__(cls, value: Any) -> bool:
        if cls is Variable:
            return isinstance(value, tf.compat.v2.Variable)
        return bool(super().__instancecheck__(value))


class Variable(_Real, metaclass=_StandsIn):
    """`tf.compat.v1.Variable`, with 1.15's order of arguments."""
