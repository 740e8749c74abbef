"""Short-lived hooks into TensorFlow, in place only while the user's code is traced or run."""

from __future__ import annotations

import contextlib
import sys
from typing import Any, Callable, Iterator

from tfbridge._base.types import Data, Layer, Tensor
from tfbridge._base.user_code import is_user_file
from tfbridge._tf import capabilities, patches
from tfbridge._tf.environment import tf
from tfbridge._tf.patches import Patch

_LEARNING_PHASE = Patch(
    "`Layer.__call__`, on 1.15",
    patches.STEP,
    "`training=` does not reach a layer that asks Keras's backend for it",
)
_EQUALITY = Patch(
    "`==` and `!=` of tensors in the user's code, on 1.15 or in a graph",
    patches.STEP,
    "They compare identities there",
)


@contextlib.contextmanager
def learning_phase_from_calls() -> Iterator[None]:
    """Make `training=` reach the layers that ask Keras's backend for it, which 1.15 does not."""

    def call(original: Callable[..., Any], layer: Layer, *args: Any, **kwargs: Any) -> Data:
        training = kwargs.get("training")
        if not isinstance(training, bool):
            return original(layer, *args, **kwargs)
        with tf.keras.backend.learning_phase_scope(int(training)):
            return original(layer, *args, **kwargs)

    with contextlib.ExitStack() as stack:
        if capabilities.keras_needs_learning_phase():
            stack.enter_context(_LEARNING_PHASE.intercept(tf.keras.layers.Layer, "__call__", call))
        yield


@contextlib.contextmanager
def equality_by_value() -> Iterator[None]:
    """Make `==` in the user's code compare values, where TensorFlow would compare identities."""

    def compare(by_value: Callable[[Any, Any], Any]) -> Callable[..., Any]:
        def wrap(original: Callable[..., Any], left: Tensor, right: object) -> Tensor:
            # `variable in variables` is how 1.x code looks one up.
            is_lookup = isinstance(left, tf.Variable) and isinstance(right, tf.Variable)
            is_text = isinstance(right, str) and left.dtype != tf.string
            caller = sys._getframe(2).f_code.co_filename
            if right is None or is_lookup or is_text or not is_user_file(caller):
                return original(left, right)
            return by_value(left, right)

        return wrap

    with contextlib.ExitStack() as stack:
        if capabilities.compares_tensors_by_identity():
            for kind in (tf.Tensor, tf.compat.v2.Variable):
                stack.enter_context(_EQUALITY.intercept(kind, "__eq__", compare(tf.equal)))
                stack.enter_context(_EQUALITY.intercept(kind, "__ne__", compare(tf.not_equal)))
        yield
