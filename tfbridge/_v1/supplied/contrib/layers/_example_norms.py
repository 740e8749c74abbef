"""The normalizations whose statistics come from each example alone."""

from __future__ import annotations

from typing import Any

from tfbridge._v1.overlay import module_at
from tfbridge._v1.supplied.contrib.framework._arg_scope import add_arg_scope
from tfbridge._v1.supplied.contrib.layers._initializers import ONES, ZEROS
from tfbridge._v1.supplied.contrib.layers._layer import Layer, Layout
from tfbridge.errors import ConfigurationError

tf = module_at("")


def _beta_and_gamma(
    layer: Layer, shape: Any, center: bool, scale: bool, initializers: Any
) -> list[Any]:
    return [
        layer.variable(name, shape, (initializers or {}).get(name, default)) if wanted else None
        for name, default, wanted in [("beta", ZEROS, center), ("gamma", ONES, scale)]
    ]


def _from_start(axis: int, inputs: Any) -> int:
    rank = inputs.shape.ndims
    if rank is None or not -rank <= axis < rank:
        raise ConfigurationError(
            f"An input of shape {inputs.shape} has no axis {axis}. Check the axis arguments, or "
            "declare the shape with set_shape."
        )
    return axis % rank


@add_arg_scope
def layer_norm(
    inputs: Any,
    center: bool = True,
    scale: bool = True,
    activation_fn: Any = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    begin_norm_axis: int = 1,
    begin_params_axis: int = -1,
    scope: Any = None,
) -> Any:
    """By default over all axes but the batch's, where Keras's takes only the last."""
    layer = Layer(
        scope, reuse, variables_collections, outputs_collections, trainable, activation_fn
    )
    with layer.open("LayerNorm", inputs) as inputs:
        axes = list(range(_from_start(begin_norm_axis, inputs), inputs.shape.ndims))
        shape = inputs.shape[_from_start(begin_params_axis, inputs) :]
        if not shape.is_fully_defined():
            raise ConfigurationError(
                f"layer_norm needs known sizes from axis {begin_params_axis} on, but the input's "
                f"shape is {inputs.shape}. Declare them with set_shape."
            )
        beta, gamma = _beta_and_gamma(layer, shape, center, scale, None)
        epsilon = 1e-3 if layer.dtype == tf.float16 else 1e-12
        moments = tf.nn.moments(inputs, axes, keepdims=True)
        outputs = tf.nn.batch_normalization(inputs, *moments, beta, gamma, epsilon)
        outputs.set_shape(inputs.shape)
        return layer.finish(outputs)


@add_arg_scope
def instance_norm(
    inputs: Any,
    center: bool = True,
    scale: bool = True,
    epsilon: float = 1e-6,
    activation_fn: Any = None,
    param_initializers: Any = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    data_format: str = "NHWC",
    scope: Any = None,
) -> Any:
    layer = Layer(
        scope, reuse, variables_collections, outputs_collections, trainable, activation_fn
    )
    with layer.open("InstanceNorm", inputs) as inputs:
        layout = Layout.of(inputs, data_format)
        learned = _beta_and_gamma(
            layer, [layout.channels(inputs)], center, scale, param_initializers
        )
        moments = tf.nn.moments(inputs, layout.spatial_axes, keepdims=True)
        outputs = tf.nn.batch_normalization(
            inputs, *moments, *map(layout.spread, learned), epsilon, name="instancenorm"
        )
        return layer.finish(outputs)


@add_arg_scope
def group_norm(
    inputs: Any,
    groups: int = 32,
    channels_axis: int = -1,
    reduction_axes: Any = (-3, -2),
    center: bool = True,
    scale: bool = True,
    epsilon: float = 1e-6,
    activation_fn: Any = None,
    param_initializers: Any = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    scope: Any = None,
    mean_close_to_zero: bool = False,
) -> Any:
    layer = Layer(
        scope, reuse, variables_collections, outputs_collections, trainable, activation_fn
    )
    with layer.open("GroupNorm", inputs) as inputs:
        split = _from_start(channels_axis, inputs)
        reduced = [_from_start(axis, inputs) for axis in reduction_axes]
        channels = inputs.shape.as_list()[split]
        if channels is None or channels % groups or split in reduced:
            raise ConfigurationError(
                f"group_norm needs a known multiple of groups={groups} on axis {channels_axis}, "
                f"which must not be among reduction_axes={reduction_axes}; the input's shape is "
                f"{inputs.shape}."
            )
        # The channel axis becomes two: the group, and the place within it.
        pair, sizes = [groups, channels // groups], tf.shape(inputs)
        grouped = tf.reshape(inputs, tf.concat([sizes[:split], pair, sizes[split + 1 :]], 0))
        axes = [split + 1, *(axis + (axis > split) for axis in reduced)]
        if mean_close_to_zero:  # One pass over the data, at some cost in precision.
            mean = tf.reduce_mean(grouped, axes, keepdims=True)
            variance = tf.reduce_mean(tf.square(grouped), axes, keepdims=True) - tf.square(mean)
        else:
            mean, variance = tf.nn.moments(grouped, axes, keepdims=True)
        aligned = pair + [1] * (inputs.shape.ndims - split - 1)
        beta, gamma = (
            None if each is None else tf.reshape(each, aligned)
            for each in _beta_and_gamma(layer, [channels], center, scale, param_initializers)
        )
        outputs = tf.nn.batch_normalization(grouped, mean, variance, beta, gamma, epsilon)
        outputs = tf.reshape(outputs, sizes)
        outputs.set_shape(inputs.shape)
        return layer.finish(outputs)
