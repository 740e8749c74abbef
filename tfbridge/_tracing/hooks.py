"""Short-lived hooks into TensorFlow, in place only while the user's code is traced or run."""

from __future__ import annotations

import contextlib
import importlib
import sys
import threading
from typing import Any, Callable, Iterator

from tfbridge._base.user_code import is_user_file
from tfbridge._tf.environment import eager_is_on, is_tf1, tf
from tfbridge._tf.patches import BUILD_LOCK as BUILD_LOCK
from tfbridge._tracing.executor import active_scope

@contextlib.contextmanager
def replaced(owner: Any, name: str, wrap: Callable[..., Any]) -> Iterator[None]:
    """Send calls of a method to `wrap(original, ...)`, inside this thread's step only.

    `original` is None if the class has no such method.
    """
    thread = threading.get_ident()
    with BUILD_LOCK:
        original: Any = getattr(owner, name, None)
        own = vars(owner).get(name)

        def method(*args: Any, **kwargs: Any) -> Any:
            if getattr(active_scope(), "thread", None) == thread:
                return wrap(original, *args, **kwargs)
            return original(*args, **kwargs)

        if original is not None:  # For `inspect.signature`.
            vars(method)["__wrapped__"] = original
        setattr(owner, name, method)
        try:
            yield
        finally:
            if own is None:
                delattr(owner, name)
            else:
                setattr(owner, name, own)


@contextlib.contextmanager
def observing_ops(observe: Callable[[str, Any, Any, Any], None]) -> Iterator[None]:
    """Call `observe(type, inputs, attributes, outputs)` for each op of this thread."""
    callbacks = importlib.import_module("tensorflow.python.framework.op_callbacks")

    def callback(kind: str, inputs: Any, attributes: Any, outputs: Any, *_: Any, **__: Any) -> Any:
        observe(tf.compat.as_str(kind), inputs, attributes, outputs)
        # In a graph, the next callback is given what this one returns.
        return None if tf.executing_eagerly() and not is_tf1() else outputs

    if is_tf1():
        with callbacks.op_callback(callback):
            yield
        return
    callbacks.add_op_callback(callback)
    try:
        yield
    finally:
        callbacks.remove_op_callback(callback)


@contextlib.contextmanager
def learning_phase_from_calls() -> Iterator[None]:
    """Make `training=` reach the layers that ask Keras's backend for it, which 1.15 does not."""

    def call(original: Any, layer: Any, *args: Any, **kwargs: Any) -> Any:
        training = kwargs.get("training")
        if not isinstance(training, bool):
            return original(layer, *args, **kwargs)
        with tf.keras.backend.learning_phase_scope(int(training)):
            return original(layer, *args, **kwargs)

    with (
        replaced(tf.keras.layers.Layer, "__call__", call) if is_tf1() else contextlib.nullcontext()
    ):
        yield


@contextlib.contextmanager
def equality_by_value() -> Iterator[None]:
    """Make `==` in the user's code compare values, where TensorFlow would compare identities."""

    def compare(by_value: Callable[[Any, Any], Any]) -> Callable[..., Any]:
        def wrap(original: Any, left: Any, right: Any) -> Any:
            # `variable in variables` is how 1.x code looks one up.
            is_lookup = isinstance(left, tf.Variable) and isinstance(right, tf.Variable)
            is_text = isinstance(right, str) and left.dtype != tf.string
            caller = sys._getframe(2).f_code.co_filename
            if right is None or is_lookup or is_text or not is_user_file(caller):
                return original(left, right)
            return by_value(left, right)

        return wrap

    with contextlib.ExitStack() as stack:
        if is_tf1() or not eager_is_on():
            for kind in (tf.Tensor, tf.compat.v2.Variable):
                stack.enter_context(replaced(kind, "__eq__", compare(tf.equal)))
                stack.enter_context(replaced(kind, "__ne__", compare(tf.not_equal)))
        yield
