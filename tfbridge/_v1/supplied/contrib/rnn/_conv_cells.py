"""LSTM cells over feature maps, with a convolution in place of the matrix."""

from __future__ import annotations

from typing import Any, Sequence

from tfbridge._base.types import Tensor
from tfbridge._v1.supplied.contrib._autograph import unconverted
from tfbridge._v1.supplied.contrib.rnn._base import (
    LSTMStateTuple,
    RNNCell,
    Sized,
    tf,
    zeros_variable,
)
from tfbridge.errors import ConfigurationError


class ConvLSTMCell(Sized, RNNCell):
    def __init__(
        self,
        conv_ndims: int,
        input_shape: Sequence[int],
        output_channels: int,
        kernel_shape: Sequence[int],
        use_bias: bool = True,
        skip_connection: bool = False,
        forget_bias: float = 1.0,
        initializers: Any = None,  # Without effect in 1.15 too.
        name: str = "conv_lstm_cell",
    ) -> None:
        super().__init__(name=name)
        *extent, channels = input_shape
        if len(extent) != conv_ndims:
            raise ConfigurationError(
                f"input_shape is {input_shape}. Give {conv_ndims} spatial sizes and then the "
                "channels, without the batch."
            )
        state = tf.TensorShape([*extent, output_channels])
        shown = output_channels + channels if skip_connection else output_channels
        self._sizes = LSTMStateTuple(state, state), tf.TensorShape([*extent, shown])
        self._window, self._channels = tuple(kernel_shape), output_channels
        self._use_bias, self._forget_bias = use_bias, forget_bias
        self._appends_input = skip_connection

    @unconverted
    def call(self, inputs: Tensor, state: Any, scope: Any = None) -> tuple[Tensor, Any]:
        maps, size = tf.concat([inputs, state[1]], -1), 4 * self._channels
        shape = [*self._window, maps.shape.as_list()[-1], size]
        gates = tf.nn.convolution(maps, tf.get_variable("kernel", shape, maps.dtype), "SAME")
        if self._use_bias:
            gates += zeros_variable("biases", size, maps.dtype)
        write, candidate, forget, read = tf.split(gates, 4, -1)
        kept = state[0] * tf.sigmoid(forget + self._forget_bias)
        memory = kept + tf.sigmoid(write) * tf.tanh(candidate)
        output = tf.sigmoid(read) * tf.tanh(memory)
        if self._appends_input:
            output = tf.concat([output, inputs], -1)
        return output, LSTMStateTuple(memory, output)


class Conv1DLSTMCell(ConvLSTMCell):
    def __init__(self, name: str = "conv_1d_lstm_cell", **kwargs: Any) -> None:
        super().__init__(1, name=name, **kwargs)


class Conv2DLSTMCell(ConvLSTMCell):
    def __init__(self, name: str = "conv_2d_lstm_cell", **kwargs: Any) -> None:
        super().__init__(2, name=name, **kwargs)


class Conv3DLSTMCell(ConvLSTMCell):
    def __init__(self, name: str = "conv_3d_lstm_cell", **kwargs: Any) -> None:
        super().__init__(3, name=name, **kwargs)
