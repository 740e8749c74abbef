"""`tf.contrib.eager`, known as `tfe`."""

from __future__ import annotations

import importlib
from typing import Any

from tfbridge._v1.catalog import why_missing
from tfbridge._v1.overlay import module_at
from tfbridge._v1.supplied.contrib.eager._mode import require_eager
from tfbridge._v1.upstream import upstream
from tfbridge.errors import MissingNameError

__all__ = [
    "ASYNC",
    "DEVICE_PLACEMENT_EXPLICIT",
    "DEVICE_PLACEMENT_SILENT",
    "DEVICE_PLACEMENT_WARN",
    "SYNC",
    "Checkpoint",
    "EagerVariableStore",
    "Iterator",
    "Network",
    "Saver",
    "TensorSpec",
    "Variable",
    "custom_gradient",
    "defun",
    "enable_eager_execution",
    "executing_eagerly",
    "function",
    "gradients_function",
    "implicit_gradients",
    "implicit_value_and_gradients",
    "in_eager_mode",
    "list_devices",
    "make_template",
    "num_gpus",
    "py_func",
    "value_and_gradients_function",
]

tf = module_at("")
Checkpoint = tf.train.Checkpoint
TensorSpec = tf.TensorSpec
custom_gradient = tf.custom_gradient
enable_eager_execution = tf.enable_eager_execution
executing_eagerly = in_eager_mode = tf.executing_eagerly
function = tf.function
py_func = tf.py_function

EagerVariableStore = upstream("python.ops.variable_scope").EagerVariableStore
Variable = upstream("python.ops.resource_variable_ops").ResourceVariable
make_template = upstream("python.ops.template").make_template_internal

_backprop = upstream("python.eager.backprop")
gradients_function = _backprop.gradients_function
implicit_gradients = _backprop.implicit_grad
implicit_value_and_gradients = _backprop.implicit_val_and_grad
value_and_gradients_function = _backprop.val_and_grad_function

_context = upstream("python.eager.context")
ASYNC, SYNC = _context.ASYNC, _context.SYNC
DEVICE_PLACEMENT_EXPLICIT = _context.DEVICE_PLACEMENT_EXPLICIT
DEVICE_PLACEMENT_SILENT = _context.DEVICE_PLACEMENT_SILENT
DEVICE_PLACEMENT_WARN = _context.DEVICE_PLACEMENT_WARN
num_gpus = _context.num_gpus


def __getattr__(name: str) -> Any:
    if name == "Network":  # The only name here that needs Keras.
        return importlib.import_module(f"{__name__}._network").Network
    raise MissingNameError(why_missing(f"contrib.eager.{name}"))


def list_devices() -> list[str]:
    _context.ensure_initialized()
    return list(_context.context().devices())


def defun(
    func: Any = None,
    input_signature: Any = None,
    autograph: bool = True,
    experimental_autograph_options: Any = None,
    experimental_relax_shapes: bool = False,
) -> Any:
    # Newer versions warn at the mere mention of this argument.
    relaxed = {"experimental_relax_shapes": True} if experimental_relax_shapes else {}
    return tf.function(
        func,
        input_signature=input_signature,
        autograph=autograph,
        experimental_autograph_options=experimental_autograph_options,
        **relaxed,
    )


_OwnedIterator: Any = upstream("python.data.ops.iterator_ops").OwnedIterator


class Iterator(_OwnedIterator):
    def __init__(self, dataset: Any) -> None:
        super().__init__(dataset)

    def next(self) -> Any:
        return next(self)


class Saver:
    """A `tf.train.Saver` that needs no session."""

    def __init__(self, var_list: Any) -> None:
        require_eager("tfe.Saver", instead="tf.train.Saver")
        self._saver = tf.train.Saver(var_list)

    def save(self, file_prefix: str, global_step: Any = None) -> str:
        with tf.device("/cpu:0"):
            return self._saver.save(None, file_prefix, global_step, write_meta_graph=False)

    def restore(self, file_prefix: str) -> None:
        with tf.device("/cpu:0"):
            self._saver.restore(None, file_prefix)
