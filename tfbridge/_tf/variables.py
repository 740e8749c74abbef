"""TensorFlow's variables and Keras 3's, which wrap them."""

from __future__ import annotations

import contextlib
import functools
from typing import Any, Iterable, Iterator, Sequence

from tfbridge._base.types import Data, Variable
from tfbridge._tf import private
from tfbridge._tf.environment import tf
from tfbridge._tf.keras.generations import is_keras_3_variable


def is_variable(value: object) -> bool:
    # GPflow's and TensorFlow Probability's transformed variables are modules, not these.
    return (
        isinstance(value, tf.Variable)
        or is_keras_3_variable(value)
        or type(value).__name__ in ("MirroredVariable", "SyncOnReadVariable")  # 1.15's.
    )


def is_reference_variable(value: Any) -> bool:
    """A plain `tf.Variable` of 1.x graph mode."""
    return isinstance(value, tf.Variable) and bool(value.dtype != value.dtype.base_dtype)


def unwrap(variable: Variable) -> Variable:
    """The `tf.Variable` that holds the value."""
    return variable.value if is_keras_3_variable(variable) else variable


def copies_of(variable: Variable) -> Sequence[Variable]:
    """The `tf.Variable` on each of this worker's devices. Most have just the one."""
    return vars(unwrap(variable)).get("_values") or [unwrap(variable)]


def constraint_of(variable: Variable) -> Any:
    return (variable if is_keras_3_variable(variable) else copies_of(variable)[0]).constraint


def name_of(variable: Variable) -> str:
    name = variable.path if is_keras_3_variable(variable) else variable.name
    return str(name).split(":")[0]


def unique(variables: Iterable[Variable]) -> list[Variable]:
    first: dict[int, Any] = {}
    for variable in variables:
        first.setdefault(id(unwrap(variable)), variable)
    return list(first.values())


def new_variable(value: Data, name: str, shape: Any = None, local: bool = False) -> Variable:
    """A resource variable that no optimizer trains. A `Saver` leaves out a local one."""
    keys = tf.compat.v1.GraphKeys
    make = functools.partial(tf.compat.v1.Variable, use_resource=True)
    if tf.distribute.has_strategy():  # One is enough for each worker, so it must not be mirrored.
        make = private.ResourceVariable
    with tf.init_scope():
        collections = [keys.LOCAL_VARIABLES if local else keys.GLOBAL_VARIABLES]
        return make(value, name=name, shape=shape, trainable=False, collections=collections)


@contextlib.contextmanager
def beside(variable: Variable) -> Iterator[None]:
    """New variables go on this one's device. An update kernel needs all of its own on one."""
    first = copies_of(variable)[0]
    with tf.init_scope():
        if tf.executing_eagerly():
            placement = tf.device(first.device)
        else:
            placement = tf.compat.v1.colocate_with(first.op, ignore_existing=True)
        with placement:
            yield
