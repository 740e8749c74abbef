"""Convolutions. A normalizer takes the place of the biases."""

from __future__ import annotations

import inspect
from typing import Any, Callable

from tfbridge._v1.overlay import module_at
from tfbridge._v1.supplied.contrib.framework._arg_scope import add_arg_scope
from tfbridge._v1.supplied.contrib.layers._initializers import XAVIER, ZEROS
from tfbridge._v1.supplied.contrib.layers._layer import Layer, Layout, padding_name
from tfbridge.errors import ConfigurationError

tf = module_at("")


def _convolution(
    inputs: Any,
    num_outputs: Any,
    kernel_size: Any,
    stride: Any = 1,
    padding: str = "SAME",
    data_format: str | None = None,
    rate: Any = 1,
    activation_fn: Any = tf.nn.relu,
    normalizer_fn: Any = None,
    normalizer_params: Any = None,
    weights_initializer: Any = XAVIER,
    weights_regularizer: Any = None,
    biases_initializer: Any = ZEROS,
    biases_regularizer: Any = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    scope: Any = None,
    conv_dims: int | None = None,
) -> Any:
    """A convolution over one, two or three spatial axes."""
    layer = Layer(
        scope, reuse, variables_collections, outputs_collections, trainable, activation_fn
    )
    with layer.open("Conv", inputs, adopts=True) as inputs:
        layout = Layout.of(inputs, data_format, conv_dims)
        if layout.rank not in (1, 2, 3):
            raise ConfigurationError(
                f"A convolution needs an input with 3, 4 or 5 axes, but got shape {inputs.shape}."
            )
        shape = [*layout.per_axis(kernel_size), layout.channels(inputs), int(num_outputs)]
        weights = layer.weight("weights", shape, weights_initializer, weights_regularizer)
        outputs = tf.nn.convolution(
            inputs,
            weights,
            padding_name(padding),
            strides=layout.per_axis(stride),
            dilation_rate=layout.per_axis(rate),
            name=f"Conv{layout.rank}D",
            data_format=layout.data_format,
        )
        if biases_initializer is not None and not normalizer_fn:
            biases = layer.weight("biases", shape[-1:], biases_initializer, biases_regularizer)
            outputs = layout.add_bias(outputs, biases)
        return layer.finish(outputs, normalizer_fn, normalizer_params)


def _named(function: Callable[..., Any], name: str) -> Callable[..., Any]:
    # `repeat` and `stack` name their variables after the function.
    function.__name__ = function.__qualname__ = name
    return add_arg_scope(function)


def _convolution_over(rank: int) -> Callable[..., Any]:
    def of_fixed_rank(*args: Any, **kwargs: Any) -> Any:
        return _convolution(*args, **kwargs, conv_dims=rank)  # type: ignore[misc]

    *parameters, _ = inspect.signature(_convolution).parameters.values()
    vars(of_fixed_rank)["__signature__"] = inspect.Signature(parameters)
    return _named(of_fixed_rank, f"convolution{rank}d")


def _transposed_over(rank: int) -> Callable[..., Any]:
    default_format = Layout(rank, channels_first=False).data_format
    operation = tf.nn.conv2d_transpose if rank == 2 else tf.nn.conv3d_transpose

    def transposed(
        inputs: Any,
        num_outputs: Any,
        kernel_size: Any,
        stride: Any = 1,
        padding: str = "SAME",
        data_format: str = default_format,
        activation_fn: Any = tf.nn.relu,
        normalizer_fn: Any = None,
        normalizer_params: Any = None,
        weights_initializer: Any = XAVIER,
        weights_regularizer: Any = None,
        biases_initializer: Any = ZEROS,
        biases_regularizer: Any = None,
        reuse: Any = None,
        variables_collections: Any = None,
        outputs_collections: Any = None,
        trainable: bool = True,
        scope: Any = None,
    ) -> Any:
        layer = Layer(
            scope, reuse, variables_collections, outputs_collections, trainable, activation_fn
        )
        with layer.open(f"Conv{rank}d_transpose", inputs, adopts=True) as inputs:
            layout, padding = Layout.of(inputs, data_format, rank), padding_name(padding)
            kernel, depth = layout.per_axis(kernel_size), int(num_outputs)
            shape = [*kernel, depth, layout.channels(inputs)]
            weights = layer.weight("weights", shape, weights_initializer, weights_regularizer)

            def grown(sizes: Any) -> list[Any]:
                spatial = []
                for axis, width, step in zip(layout.spatial_axes, kernel, layout.per_axis(stride)):
                    overhang = max(width - step, 0) if padding == "VALID" else 0
                    spatial.append(None if sizes[axis] is None else sizes[axis] * step + overhang)
                return layout.arrange(sizes[0], spatial, depth)

            output_shape = tf.stack(grown(tf.unstack(tf.shape(inputs))))
            outputs = operation(
                inputs, weights, output_shape, layout.window(stride), padding, layout.data_format
            )
            outputs.set_shape(grown(inputs.shape.as_list()))
            if biases_initializer is not None and not normalizer_fn:
                biases = layer.weight("biases", [depth], biases_initializer, biases_regularizer)
                outputs = layout.add_bias(outputs, biases)
            return layer.finish(outputs, normalizer_fn, normalizer_params)

    return _named(transposed, f"convolution{rank}d_transpose")


@add_arg_scope
def separable_convolution2d(
    inputs: Any,
    num_outputs: Any,
    kernel_size: Any,
    depth_multiplier: Any = 1,
    stride: Any = 1,
    padding: str = "SAME",
    data_format: str = "NHWC",
    rate: Any = 1,
    activation_fn: Any = tf.nn.relu,
    normalizer_fn: Any = None,
    normalizer_params: Any = None,
    weights_initializer: Any = XAVIER,
    pointwise_initializer: Any = None,
    weights_regularizer: Any = None,
    biases_initializer: Any = ZEROS,
    biases_regularizer: Any = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    scope: Any = None,
) -> Any:
    """A depthwise convolution, then a pointwise one unless `num_outputs` is None."""
    layer = Layer(
        scope, reuse, variables_collections, outputs_collections, trainable, activation_fn
    )
    get: Callable[..., Any] = layer.variable if num_outputs is None else layer.weight
    with layer.open("SeparableConv2d", inputs, adopts=True) as inputs:
        layout = Layout.of(inputs, data_format, 2)
        shape = [*layout.per_axis(kernel_size), layout.channels(inputs), int(depth_multiplier)]
        depth = shape[2] * shape[3]
        depthwise = get(
            "depthwise_weights", shape, weights_initializer, weights_regularizer, kind="weights"
        )
        geometry = {
            "strides": layout.window(stride),
            "padding": padding_name(padding),
            "rate": layout.per_axis(rate),
            "data_format": layout.data_format,
        }
        if num_outputs is None:
            outputs = tf.nn.depthwise_conv2d(inputs, depthwise, **geometry)
        else:
            shape, depth = [1, 1, depth, int(num_outputs)], int(num_outputs)
            initializer = pointwise_initializer or weights_initializer
            pointwise = get(
                "pointwise_weights", shape, initializer, weights_regularizer, kind="weights"
            )
            outputs = tf.nn.separable_conv2d(inputs, depthwise, pointwise, **geometry)
        if biases_initializer is not None and not normalizer_fn:
            biases = get("biases", [depth], biases_initializer, biases_regularizer)
            outputs = layout.add_bias(outputs, biases)
        return layer.finish(outputs, normalizer_fn, normalizer_params)


convolution = _named(_convolution, "convolution")
conv1d = convolution1d = _convolution_over(1)
conv2d = convolution2d = _convolution_over(2)
conv3d = convolution3d = _convolution_over(3)
conv2d_transpose = convolution2d_transpose = _transposed_over(2)
conv3d_transpose = convolution3d_transpose = _transposed_over(3)
separable_conv2d = separable_convolution2d
