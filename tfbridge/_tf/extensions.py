"""Plugs our callbacks and classes into TensorFlow, where each release does it in its own way."""

from __future__ import annotations

import contextlib
import functools
from typing import Any, Callable, Iterator, Sequence

from tfbridge._base.types import Tensor
from tfbridge._tf import patches, private
from tfbridge._tf.environment import is_tf1, tf
from tfbridge._tf.patches import BUILD_LOCK, Patch

# It is given an op's type, inputs, attributes and outputs.
OpObserver = Callable[[str, Any, Any, Any], None]

_OP_CALLBACKS = Patch(
    "This thread's op callbacks",
    patches.STEP,
    "To check a step for mistakes and version differences, and to record eager gradients",
)
_TENSOR_TYPE = Patch(
    "The types that count as tensors gain `PythonNumber`",
    "From the first number on. Its conversion function, which sees no other type, stays",
    "A Python number must cost no trace and still fit any dtype",
)
_SESSION_BASE = Patch(
    "`LoopSession` gains the base class `SessionInterface`",
    "From the first loop on",
    "`Saver` and queue runners check for it",
)


@contextlib.contextmanager
def observing_ops(observe: OpObserver) -> Iterator[None]:
    """Call `observe` for each op of this thread."""

    def callback(
        kind: str, inputs: object, attributes: object, outputs: Any, *_: object, **__: object
    ) -> object:
        observe(tf.compat.as_str(kind), inputs, attributes, outputs)
        # In a graph, the next callback is given what this one returns. The wrapper of an op with
        # several lists of results then adds it to a list.
        return None if tf.executing_eagerly() and not is_tf1() else list(outputs)

    callbacks = private.op_callbacks
    if is_tf1():
        registered = callbacks.op_callback(callback)
    else:
        callbacks.add_op_callback(callback)
        remove = functools.partial(callbacks.remove_op_callback, callback)
        registered = _OP_CALLBACKS.until_exit(remove)
    with registered:
        yield


def record_on_tapes(
    kind: str, inputs: Sequence[Tensor], attributes: object, results: Sequence[Tensor]
) -> None:
    """Put an eager op that has already run on the tapes that are recording."""
    if is_tf1():  # It also takes the op's name.
        private.record_gradient(kind, inputs, attributes, results, None)
    else:
        private.record_gradient(kind, inputs, attributes, results)


@functools.lru_cache(maxsize=None)
def as_tensor_type(kind: type, convert: Callable[..., Tensor]) -> type:
    """The class, made known to TensorFlow the way `tf.Variable` is, so lists of it are packed."""
    if is_tf1():
        _TENSOR_TYPE.set(private.ops, "_TENSOR_LIKE_TYPES", (*private.ops._TENSOR_LIKE_TYPES, kind))
        _TENSOR_TYPE.on_undo(as_tensor_type.cache_clear)
    else:
        kind = type(kind.__name__, (kind, private.CoreTensor), {"__module__": kind.__module__})
    tf.register_tensor_conversion_function(kind, convert)
    return kind


def pass_for_a_session(kind: type) -> None:
    """Give a class the base of sessions, which exists only once TensorFlow is loaded."""
    with BUILD_LOCK:
        bases = kind.__bases__
        if not issubclass(kind, private.SessionInterface):
            kind.__bases__ = (*bases, private.SessionInterface)
            _SESSION_BASE.on_undo(functools.partial(setattr, kind, "__bases__", bases))
