"""The layers that have no variables."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np

from tfbridge._v1.overlay import module_at
from tfbridge._v1.supplied.contrib.framework._arg_scope import add_arg_scope
from tfbridge._v1.supplied.contrib.layers._layer import Layout, padding_name
from tfbridge._v1.supplied.contrib.layers.utils import (
    collect_named_outputs,
    last_dimension,
    smart_cond,
)
from tfbridge.errors import ConfigurationError

tf = module_at("")


def _pooling(operation: Callable[..., Any], kind: str, rank: int) -> Callable[..., Any]:
    default_format = Layout(rank, channels_first=False).data_format

    def pooling(
        inputs: Any,
        kernel_size: Any,
        stride: Any = 2,
        padding: str = "VALID",
        data_format: str = default_format,
        outputs_collections: Any = None,
        scope: Any = None,
    ) -> Any:
        with tf.name_scope(scope, f"{kind}Pool{rank}D", [inputs]) as name:
            inputs = tf.convert_to_tensor(inputs)
            layout = Layout.of(inputs, data_format, rank)
            window, strides = layout.window(kernel_size), layout.window(stride)
            outputs = operation(inputs, window, strides, padding_name(padding), layout.data_format)
            return collect_named_outputs(outputs_collections, name, outputs)

    pooling.__name__ = pooling.__qualname__ = f"{kind.lower()}_pool{rank}d"
    return add_arg_scope(pooling)


avg_pool2d = _pooling(tf.nn.avg_pool, "Avg", 2)
avg_pool3d = _pooling(tf.nn.avg_pool3d, "Avg", 3)
max_pool2d = _pooling(tf.nn.max_pool, "Max", 2)
max_pool3d = _pooling(tf.nn.max_pool3d, "Max", 3)


@add_arg_scope
def pool(
    inputs: Any,
    kernel_size: Any,
    pooling_type: str,
    padding: str = "VALID",
    data_format: str | None = None,
    dilation_rate: Any = 1,
    stride: Any = 1,
    outputs_collections: Any = None,
    scope: Any = None,
) -> Any:
    with tf.name_scope(scope, f"{pooling_type.lower()}_pool", [inputs]) as name:
        inputs = tf.convert_to_tensor(inputs)
        window, rates, strides = map(
            Layout.of(inputs, data_format).per_axis, (kernel_size, dilation_rate, stride)
        )
        outputs = tf.nn.pool(
            inputs, window, pooling_type, padding, rates, strides, name, data_format
        )
        return collect_named_outputs(outputs_collections, name, outputs)


def _sizes(tensor: Any) -> list[Any]:
    """The size of each axis: a number where it is known, else a tensor."""
    known = tensor.shape.as_list()
    return [tf.shape(tensor)[axis] if size is None else size for axis, size in enumerate(known)]


@add_arg_scope
def flatten(inputs: Any, outputs_collections: Any = None, scope: Any = None) -> Any:
    """Keep the batch axis and merge the others."""
    with tf.name_scope(scope, "Flatten", [inputs]) as name, tf.name_scope("flatten"):
        inputs = tf.convert_to_tensor(inputs)
        if not inputs.shape.ndims:
            raise ConfigurationError(
                f"flatten needs a batch axis and a known rank, but got shape {inputs.shape}. "
                "Declare it with set_shape."
            )
        batch, *rest = inputs.shape.as_list()
        width = None if None in rest else int(np.prod(rest))
        outputs = tf.reshape(inputs, [-1, width] if width else [tf.shape(inputs)[0], -1])
        outputs.set_shape([batch, width])
        return collect_named_outputs(outputs_collections, name, outputs)


@add_arg_scope
def dropout(
    inputs: Any,
    keep_prob: Any = 0.5,
    noise_shape: Any = None,
    is_training: Any = True,
    outputs_collections: Any = None,
    scope: Any = None,
    seed: int | None = None,
) -> Any:
    with tf.variable_scope(scope, "Dropout", [inputs]) as opened:
        inputs = tf.convert_to_tensor(inputs)

        def dropped() -> Any:
            shape = noise_shape
            if isinstance(shape, (list, tuple)):
                shape = [tf.shape(inputs)[i] if n is None else n for i, n in enumerate(shape)]
            return tf.nn.dropout(inputs, noise_shape=shape, seed=seed, rate=1 - keep_prob)

        outputs = smart_cond(is_training, dropped, lambda: tf.identity(inputs))
        return collect_named_outputs(outputs_collections, opened.name, outputs)


@add_arg_scope
def one_hot_encoding(
    labels: Any,
    num_classes: Any,
    on_value: Any = 1.0,
    off_value: Any = 0.0,
    outputs_collections: Any = None,
    scope: Any = None,
) -> Any:
    with tf.name_scope(scope, "OneHotEncoding", [labels, num_classes]) as name:
        outputs = tf.one_hot(labels, num_classes, on_value, off_value)
        return collect_named_outputs(outputs_collections, name, outputs)


@add_arg_scope
def softmax(logits: Any, scope: Any = None) -> Any:
    with tf.variable_scope(scope, "softmax", [logits]):
        # Frozen graphs are cut at this layer's op names, Reshape_1 above all.
        rows = tf.reshape(logits, [-1, last_dimension(logits.shape, min_rank=2)])
        outputs = tf.reshape(tf.nn.softmax(rows), tf.shape(logits))
        outputs.set_shape(logits.shape)
        return outputs


@add_arg_scope
def unit_norm(inputs: Any, dim: int, epsilon: float = 1e-7, scope: Any = None) -> Any:
    with tf.variable_scope(scope, "UnitNorm", [inputs]):
        return inputs / tf.sqrt(tf.reduce_sum(tf.square(inputs), dim, keepdims=True) + epsilon)


@add_arg_scope
def maxout(inputs: Any, num_units: int, axis: int = -1, scope: Any = None) -> Any:
    with tf.variable_scope(scope, "MaxOut", [inputs]):
        inputs = tf.convert_to_tensor(inputs)
        features = inputs.shape.as_list()[axis]
        if features is None or features % num_units:
            raise ConfigurationError(
                f"maxout needs a multiple of num_units={num_units} on axis {axis}, but the "
                f"input's shape is {inputs.shape}."
            )
        sizes = _sizes(inputs)
        sizes[axis] = num_units
        # As on 1.15, neighbours in memory compete, whichever axis shrinks.
        return tf.reduce_max(tf.reshape(inputs, [*sizes, features // num_units]), -1)


@add_arg_scope
def dense_to_sparse(
    tensor: Any, eos_token: Any = 0, outputs_collections: Any = None, scope: Any = None
) -> Any:
    with tf.variable_scope(scope, "dense_to_sparse", [tensor]) as opened:
        tensor = tf.convert_to_tensor(tensor)
        kept = tf.where(tf.not_equal(tensor, eos_token))
        sparse = tf.SparseTensor(
            kept, tf.gather_nd(tensor, kept), tf.shape(tensor, out_type=tf.int64)
        )
        return collect_named_outputs(outputs_collections, opened.name, sparse)
