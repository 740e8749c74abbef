"""The "block" cells. They use plain ops, since TensorFlow 2 has no gradients for the fused ones."""

from __future__ import annotations

from typing import Any

from tfbridge._v1.supplied.contrib._autograph import unconverted
from tfbridge._v1.supplied.contrib.rnn._base import LayerRNNCell, LSTMStateTuple, tf, width
from tfbridge.errors import ConfigurationError


class LSTMBlockCell(LayerRNNCell):
    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        cell_clip: float | None = None,
        use_peephole: bool = False,
        dtype: Any = None,
        reuse: Any = None,
        name: str = "lstm_cell",
    ) -> None:
        super().__init__(_reuse=reuse, dtype=dtype, name=name)
        self._num_units, self._forget_bias = num_units, forget_bias
        self._cell_clip, self._use_peephole = cell_clip, use_peephole

    @property
    def state_size(self) -> Any:
        return LSTMStateTuple(self._num_units, self._num_units)

    @property
    def output_size(self) -> int:
        return self._num_units

    def build(self, inputs_shape: Any) -> None:
        units = self._num_units
        self._kernel = self.add_weight("kernel", [width(inputs_shape) + units, 4 * units])
        self._bias = self.add_weight("bias", [4 * units], initializer=tf.zeros_initializer())
        if self._use_peephole:
            self._w_i_diag, self._w_f_diag, self._w_o_diag = (
                self.add_weight(f"w_{gate}_diag", [units]) for gate in "ifo"
            )
        self.built = True

    @unconverted
    def call(self, inputs: Any, state: Any) -> tuple[Any, Any]:
        memory, output = state
        gates = tf.nn.xw_plus_b(tf.concat([inputs, output], 1), self._kernel, self._bias)
        write, candidate, forget, read = tf.split(gates, 4, 1)
        if self._use_peephole:
            write, forget = write + memory * self._w_i_diag, forget + memory * self._w_f_diag
        kept = memory * tf.sigmoid(forget + self._forget_bias)
        memory = kept + tf.sigmoid(write) * tf.tanh(candidate)
        if self._cell_clip is not None and self._cell_clip > 0:
            # The fused kernel's gradient passes straight through the clip.
            clipped = tf.clip_by_value(memory, -self._cell_clip, self._cell_clip)
            memory = tf.stop_gradient(clipped) + (memory - tf.stop_gradient(memory))
        if self._use_peephole:
            read += memory * self._w_o_diag
        output = tf.sigmoid(read) * tf.tanh(memory)
        return output, LSTMStateTuple(memory, output)


class GRUBlockCell(LayerRNNCell):
    _VARIABLE_NAMES = ("w_ru", "b_ru", "w_c", "b_c")

    def __init__(
        self,
        num_units: int | None = None,
        cell_size: int | None = None,
        reuse: Any = None,
        name: str = "gru_cell",
    ) -> None:
        super().__init__(_reuse=reuse, name=name)
        sizes = [size for size in (num_units, cell_size) if size is not None]
        if len(sizes) != 1:
            raise ConfigurationError(
                f"num_units={num_units} and cell_size={cell_size} name the same thing. Give one."
            )
        self._num_units = sizes[0]

    @property
    def state_size(self) -> int:
        return self._num_units

    @property
    def output_size(self) -> int:
        return self._num_units

    def build(self, inputs_shape: Any) -> None:
        units = self._num_units
        rows = width(inputs_shape) + units
        shapes = ([rows, 2 * units], [2 * units], [rows, units], [units])
        initializers = (None, tf.ones_initializer(), None, tf.zeros_initializer())
        self._gate_kernel, self._gate_bias, self._candidate_kernel, self._candidate_bias = (
            self.add_weight(name, shape, initializer=initializer)
            for name, shape, initializer in zip(self._VARIABLE_NAMES, shapes, initializers)
        )
        self.built = True

    @unconverted
    def call(self, inputs: Any, state: Any) -> tuple[Any, Any]:
        gates = tf.nn.xw_plus_b(tf.concat([inputs, state], 1), self._gate_kernel, self._gate_bias)
        reset, keep = tf.split(tf.sigmoid(gates), 2, 1)
        joined = tf.concat([inputs, reset * state], 1)
        candidate = tf.tanh(tf.nn.xw_plus_b(joined, self._candidate_kernel, self._candidate_bias))
        output = candidate + keep * (state - candidate)
        return output, output


class GRUBlockCellV2(GRUBlockCell):
    """The same cell with the variable names of `GRUCell`."""

    _VARIABLE_NAMES = ("gates/kernel", "gates/bias", "candidate/kernel", "candidate/bias")
