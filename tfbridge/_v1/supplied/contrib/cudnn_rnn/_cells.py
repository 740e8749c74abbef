"""Ordinary cells that compute what cuDNN does, and so can read the checkpoints of its layers."""

from __future__ import annotations

from typing import Any

from tfbridge._base.types import Tensor
from tfbridge._v1.supplied.contrib._autograph import unconverted
from tfbridge._v1.supplied.contrib.rnn import GRUCell, LSTMBlockCell
from tfbridge._v1.supplied.contrib.rnn._base import tf, width


class CudnnCompatibleLSTMCell(LSTMBlockCell):
    def __init__(self, num_units: int, reuse: Any = None) -> None:
        super().__init__(num_units, 0.0, reuse=reuse, name="cudnn_compatible_lstm_cell")


class CudnnCompatibleGRUCell(GRUCell):
    """A GRU whose reset gate acts after the state's projection, not before it."""

    def __init__(self, num_units: int, reuse: Any = None, kernel_initializer: Any = None) -> None:
        super().__init__(num_units, reuse=reuse, kernel_initializer=kernel_initializer)

    def build(self, inputs_shape: Any) -> None:
        features, units = width(inputs_shape), self.output_size

        def kernel(part: str, *shape: int) -> Any:
            return self.add_weight(f"{part}/kernel", shape, initializer=self._kernel_initializer)

        def bias(part: str, size: int, start: float) -> Any:
            initializer = tf.constant_initializer(start)
            return self.add_weight(f"{part}/bias", [size], initializer=initializer)

        self._to_gates = kernel("gates", features + units, 2 * units), bias("gates", 2 * units, 1)
        parts = "candidate/input_projection", "candidate/hidden_projection"
        kernels = [kernel(part, rows, units) for part, rows in zip(parts, (features, units))]
        self._from_input, self._from_state = zip(kernels, [bias(part, units, 0) for part in parts])
        self.built = True

    @unconverted
    def call(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        gates = tf.nn.xw_plus_b(tf.concat([inputs, state], 1), *self._to_gates)
        reset, keep = tf.split(tf.sigmoid(gates), 2, 1)
        recalled = reset * tf.nn.xw_plus_b(state, *self._from_state)
        candidate = tf.tanh(tf.nn.xw_plus_b(inputs, *self._from_input) + recalled)
        output = candidate + keep * (state - candidate)
        return output, output
