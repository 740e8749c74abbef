"""Cells in which each unit sees only its own last value, so that no matrix acts on the state."""

from __future__ import annotations

from typing import Any

from tfbridge._base.types import DType, Tensor
from tfbridge._v1.supplied.contrib._autograph import unconverted
from tfbridge._v1.supplied.contrib.rnn._base import (
    LayerRNNCell,
    LSTMStateTuple,
    Sized,
    blend,
    tf,
    width,
)


class SRUCell(Sized, LayerRNNCell):
    """The simple recurrent unit of Lei and others (2017), whose gates read only the input."""

    def __init__(
        self,
        num_units: int,
        activation: Any = None,
        reuse: Any = None,
        name: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(name=name, _reuse=reuse, **kwargs)
        self._sizes, self._activation = (num_units, num_units), activation or tf.tanh

    def build(self, inputs_shape: Any) -> None:
        units = self.output_size
        self._kernel = self.add_weight("kernel", [width(inputs_shape), 4 * units])
        self._bias = self.add_weight("bias", [2 * units], initializer=tf.zeros_initializer())
        self.built = True

    @unconverted
    def call(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        sizes = [self.output_size * count for count in (1, 2, 1)]
        candidate, gates, shortcut = tf.split(tf.matmul(inputs, self._kernel), sizes, 1)
        keep, read = tf.split(tf.sigmoid(gates + self._bias), 2, 1)
        memory = blend(keep, state, candidate)
        return blend(read, self._activation(memory), shortcut), memory


class _Independent(Sized, LayerRNNCell):
    def __init__(
        self,
        num_units: int,
        activation: Any = None,
        reuse: Any = None,
        kernel_initializer: Any = None,
        bias_initializer: Any = None,
        name: str | None = None,
        dtype: DType = None,
    ) -> None:
        super().__init__(name=name, dtype=dtype, _reuse=reuse)
        self._sizes, self._activation = (num_units, num_units), activation or tf.tanh
        self._kernel_initializer, self._bias_initializer = kernel_initializer, bias_initializer

    def _add_gates(
        self, shape: Any, count: int, scope: str = "", kernel: str = "kernel_w", bias: float = 0.0
    ) -> tuple[Any, ...]:
        """The input's kernel, the state's factors and the bias of `count` gates."""
        size = count * self.output_size
        plans = (
            (kernel, [width(shape), size], self._kernel_initializer),
            ("kernel_u", [1, size], tf.random_uniform_initializer(-1, 1)),
            ("bias", [size], self._bias_initializer or tf.constant_initializer(bias)),
        )
        return tuple(self.add_weight(scope + n, s, initializer=start) for n, s, start in plans)

    def _gate_inputs(self, weights: tuple[Any, ...], inputs: Tensor, state: Tensor) -> list[Tensor]:
        kernel, factors, bias = weights
        count = width(factors.shape) // self.output_size
        total = tf.nn.xw_plus_b(inputs, kernel, bias) + factors * tf.tile(state, [1, count])
        return tf.split(total, count, 1)


class IndRNNCell(_Independent):
    def __init__(
        self,
        num_units: int,
        activation: Any = None,
        reuse: Any = None,
        name: str | None = None,
        dtype: DType = None,
    ) -> None:
        super().__init__(num_units, activation, reuse, name=name, dtype=dtype)

    def build(self, inputs_shape: Any) -> None:
        self._gates = self._add_gates(inputs_shape, 1)
        self.built = True

    @unconverted
    def call(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        output = self._activation(*self._gate_inputs(self._gates, inputs, state))
        return output, output


class IndyGRUCell(_Independent):
    def build(self, inputs_shape: Any) -> None:
        self._gates = self._add_gates(inputs_shape, 2, "gates/", bias=1.0)
        self._candidate = self._add_gates(inputs_shape, 1, "candidate/", "kernel")
        self.built = True

    @unconverted
    def call(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        reset, keep = map(tf.sigmoid, self._gate_inputs(self._gates, inputs, state))
        candidate = self._activation(*self._gate_inputs(self._candidate, inputs, reset * state))
        output = blend(keep, state, candidate)
        return output, output


class IndyLSTMCell(_Independent):
    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        activation: Any = None,
        reuse: Any = None,
        kernel_initializer: Any = None,
        bias_initializer: Any = None,
        name: str | None = None,
        dtype: DType = None,
    ) -> None:
        initializers = kernel_initializer, bias_initializer
        super().__init__(num_units, activation, reuse, *initializers, name, dtype)
        self._sizes = LSTMStateTuple(num_units, num_units), num_units
        self._forget_bias = forget_bias

    def build(self, inputs_shape: Any) -> None:
        self._gates = self._add_gates(inputs_shape, 4)
        self.built = True

    @unconverted
    def call(self, inputs: Tensor, state: Any) -> tuple[Tensor, Any]:
        write, candidate, forget, read = self._gate_inputs(self._gates, inputs, state[1])
        kept = state[0] * tf.sigmoid(forget + self._forget_bias)
        memory = kept + tf.sigmoid(write) * self._activation(candidate)
        output = tf.sigmoid(read) * self._activation(memory)
        return output, LSTMStateTuple(memory, output)
