"""The layer-normalized LSTM cell, and the cell found by neural architecture search."""

from __future__ import annotations

from typing import Any

from tfbridge._v1.supplied.contrib._autograph import unconverted
from tfbridge._v1.supplied.contrib.rnn._base import (
    LayerRNNCell,
    LSTMStateTuple,
    RNNCell,
    layer_normalized,
    tf,
    width,
)


class LayerNormBasicLSTMCell(RNNCell):
    """An LSTM that normalizes each gate and its memory, and drops out only the candidate."""

    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        input_size: Any = None,  # Without effect in 1.15 too.
        activation: Any = tf.tanh,
        layer_norm: bool = True,
        norm_gain: float = 1.0,
        norm_shift: float = 0.0,
        dropout_keep_prob: Any = 1.0,
        dropout_prob_seed: int | None = None,
        reuse: Any = None,
    ) -> None:
        super().__init__(_reuse=reuse)
        self._num_units, self._forget_bias, self._activation = num_units, forget_bias, activation
        self._layer_norm, self._norm_gain, self._norm_shift = layer_norm, norm_gain, norm_shift
        self._keep_prob, self._seed = dropout_keep_prob, dropout_prob_seed

    @property
    def state_size(self) -> Any:
        return LSTMStateTuple(self._num_units, self._num_units)

    @property
    def output_size(self) -> int:
        return self._num_units

    @unconverted
    def call(self, inputs: Any, state: Any) -> tuple[Any, Any]:
        memory, output = state
        joined = tf.concat([inputs, output], 1)
        units, dtype = 4 * self._num_units, joined.dtype
        gates = tf.matmul(joined, tf.get_variable("kernel", [width(joined.shape), units], dtype))
        if not self._layer_norm:
            gates = tf.nn.bias_add(gates, tf.get_variable("bias", [units], dtype))
        write, candidate, forget, read = map(
            self._normalized, ("input", "transform", "forget", "output"), tf.split(gates, 4, 1)
        )
        candidate = self._activation(candidate)
        if not (isinstance(self._keep_prob, float) and self._keep_prob >= 1):
            candidate = tf.nn.dropout(candidate, rate=1 - self._keep_prob, seed=self._seed)
        kept = memory * tf.sigmoid(forget + self._forget_bias)
        memory = self._normalized("state", kept + tf.sigmoid(write) * candidate)
        output = self._activation(memory) * tf.sigmoid(read)
        return output, LSTMStateTuple(memory, output)

    def _normalized(self, scope: str, values: Any) -> Any:
        if not self._layer_norm:
            return values
        return layer_normalized(scope, values, self._norm_gain, self._norm_shift)


class NASCell(LayerRNNCell):
    """Zoph and Le's cell (2017): a tree that combines eight projections of input and state."""

    def __init__(
        self,
        num_units: int,
        num_proj: int | None = None,
        use_bias: bool = False,
        reuse: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(_reuse=reuse, **kwargs)
        self._num_units, self._num_proj, self._use_bias = num_units, num_proj, use_bias

    @property
    def state_size(self) -> Any:
        return LSTMStateTuple(self._num_units, self.output_size)

    @property
    def output_size(self) -> int:
        return self._num_units if self._num_proj is None else self._num_proj

    def build(self, inputs_shape: Any) -> None:
        units = 8 * self._num_units
        self.recurrent_kernel = self.add_weight("recurrent_kernel", [self.output_size, units])
        self.kernel = self.add_weight("kernel", [width(inputs_shape), units])
        if self._use_bias:
            self.bias = self.add_weight("bias", [units], initializer=tf.zeros_initializer())
        if self._num_proj is not None:
            shape = [self._num_units, self._num_proj]
            self.projection_weights = self.add_weight("projection_weights", shape)
        self.built = True

    @unconverted
    def call(self, inputs: Any, state: Any) -> tuple[Any, Any]:
        memory, output = state
        recurrent = tf.matmul(output, self.recurrent_kernel)
        if self._use_bias:
            recurrent = tf.nn.bias_add(recurrent, self.bias)
        pairs = zip(tf.split(tf.matmul(inputs, self.kernel), 8, 1), tf.split(recurrent, 8, 1))
        a, b, c, d, e, f, g, h = (
            new * old if leaf == 3 else new + old for leaf, (new, old) in enumerate(pairs)
        )
        tanh, sigmoid, relu = tf.tanh, tf.sigmoid, tf.nn.relu
        memory = tanh(tanh(sigmoid(a) * relu(b)) + memory) * tanh(sigmoid(c) + relu(d))
        gate = tanh(tanh(tanh(e) * sigmoid(f)) + sigmoid(tanh(g) + sigmoid(h)))
        output = tanh(memory * gate)
        if self._num_proj is not None:
            output = tf.matmul(output, self.projection_weights)
        return output, LSTMStateTuple(memory, output)
