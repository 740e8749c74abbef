"""The backend functions that `tf.keras` lacks or computes differently."""

from __future__ import annotations

from typing import Any

from tfbridge._tf.environment import tf as _tf
from tfbridge._v1.overlay import module_at
from tfbridge._v1.supplied.standalone_keras._spellings import DATA_FORMATS
from tfbridge._v1.upstream import keras_source, upstream
from tfbridge.errors import ConfigurationError

__all__ = [
    "_get_available_gpus",
    "batch_dot",
    "binary_crossentropy",
    "categorical_crossentropy",
    "control_flow_ops",
    "conv3d_transpose",
    "function",
    "get_variable_shape",
    "identity",
    "image_dim_ordering",
    "is_placeholder",
    "is_tensor",
    "logsumexp",
    "normalize_data_format",
    "separable_conv1d",
    "set_image_dim_ordering",
    "slice",
    "sparse_categorical_crossentropy",
    "tensor_array_ops",
    "tf",
]

_backend = upstream("keras.backend")
tf = module_at("")
identity, is_tensor, logsumexp = _tf.identity, _tf.is_tensor, _tf.reduce_logsumexp
control_flow_ops = module_at("python.ops.control_flow_ops")
tensor_array_ops = module_at("python.ops.tensor_array_ops")
_source = keras_source("backend")
conv3d_transpose, separable_conv1d = _source.conv3d_transpose, _source.separable_conv1d
get_variable_shape, is_placeholder = _source.int_shape, _source.is_placeholder
_get_available_gpus = _source._get_available_gpus
normalize_data_format = keras_source("utils.conv_utils").normalize_data_format


def slice(x: Any, start: Any, size: Any) -> Any:
    return _tf.slice(x, start, size)


def batch_dot(x: Any, y: Any, axes: Any = None) -> Any:
    """Above rank 3 this is a matrix product, in which all but the last two axes are batch axes."""
    x_rank, y_rank = len(x.shape), len(y.shape)
    rank = max(x_rank, y_rank)
    if rank <= 3:
        return _backend.batch_dot(x, y, axes)
    if axes is None:
        axes = (x_rank - 1, y_rank - 2)
    x_axis, y_axis = (axes, axes) if isinstance(axes, int) else axes
    x, y = (each[(..., *[None] * (rank - len(each.shape)))] for each in (x, y))
    product = _tf.matmul(x, y, adjoint_a=x_axis != rank - 1, adjoint_b=y_axis == rank - 1)
    if x_rank == y_rank:
        return product
    first_added = x_rank - 1 if x_rank < y_rank else x_rank + y_rank - 3
    return _tf.squeeze(product, [first_added + step for step in range(abs(x_rank - y_rank))])


def function(inputs: Any, outputs: Any, updates: Any = None, **kwargs: Any) -> Any:
    """A function may have updates and no outputs, which `tf.keras` does not allow."""
    if not isinstance(outputs, (list, tuple)) or outputs:
        return _backend.function(inputs, outputs, updates, **kwargs)
    run = _backend.function(inputs, [_tf.constant(0)], updates, **kwargs)
    return lambda values: run(values)[1:]


def image_dim_ordering() -> str:
    return "tf" if _backend.image_data_format() == "channels_last" else "th"


def set_image_dim_ordering(dim_ordering: str) -> None:
    if dim_ordering not in DATA_FORMATS:
        raise ConfigurationError(f"Unknown dim_ordering {dim_ordering!r}. Give 'tf' or 'th'.")
    _backend.set_image_data_format(DATA_FORMATS[dim_ordering])


# Keras 2.2 always clips probabilities, and never looks for the logits behind them.
def categorical_crossentropy(
    target: Any, output: Any, from_logits: bool = False, axis: int = -1
) -> Any:
    return _backend.categorical_crossentropy(target, _tf.identity(output), from_logits, axis)


def sparse_categorical_crossentropy(
    target: Any, output: Any, from_logits: bool = False, axis: int = -1
) -> Any:
    return _backend.sparse_categorical_crossentropy(target, _tf.identity(output), from_logits, axis)


def binary_crossentropy(target: Any, output: Any, from_logits: bool = False) -> Any:
    if not from_logits:
        epsilon = _tf.constant(_backend.epsilon(), _tf.convert_to_tensor(output).dtype)
        output = _tf.clip_by_value(output, epsilon, 1 - epsilon)
        output = _tf.math.log(output / (1 - output))
    return _tf.nn.sigmoid_cross_entropy_with_logits(labels=target, logits=output)
