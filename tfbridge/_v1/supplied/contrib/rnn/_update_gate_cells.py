"""The two cells of Collins and others (2017), each of whose values has a single gate."""

from __future__ import annotations

from typing import Any

from tfbridge._base.types import Tensor
from tfbridge._v1.supplied.contrib._autograph import unconverted
from tfbridge._v1.supplied.contrib.rnn._base import Affine, RNNCell, Sized, blend, tf, width
from tfbridge.errors import ConfigurationError


class UGRNNCell(Sized, RNNCell):
    def __init__(
        self,
        num_units: int,
        initializer: Any = None,
        forget_bias: float = 1.0,
        activation: Any = tf.tanh,
        reuse: Any = None,
    ) -> None:
        super().__init__(_reuse=reuse)
        self._sizes, self._affine = (num_units, num_units), Affine(kernel_initializer=initializer)
        self._forget_bias, self._activation = forget_bias, activation

    @unconverted
    def call(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        keep, candidate = tf.split(self._affine([inputs, state], 2 * self.output_size), 2, 1)
        output = blend(tf.sigmoid(keep + self._forget_bias), state, self._activation(candidate))
        return output, output


class IntersectionRNNCell(Sized, RNNCell):
    """Gates its state along time, and its input along the depth of a stack."""

    def __init__(
        self,
        num_units: int,
        num_in_proj: int | None = None,
        initializer: Any = None,
        forget_bias: float = 1.0,
        y_activation: Any = tf.nn.relu,
        reuse: Any = None,
    ) -> None:
        super().__init__(_reuse=reuse)
        self._sizes, self._may_project = (num_units, num_units), bool(num_in_proj)
        self._projection, self._affine = (Affine(kernel_initializer=initializer) for _ in range(2))
        self._forget_bias, self._activation = forget_bias, y_activation

    @unconverted
    def call(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        units = self.output_size
        if width(inputs.shape) != units:
            if not self._may_project:
                raise ConfigurationError(
                    f"IntersectionRNNCell has {units} units and got {width(inputs.shape)} "
                    f"features. Make them equal, or pass num_in_proj={units}."
                )
            with tf.variable_scope("in_projection"):
                inputs = self._projection(inputs, units)
        keep, candidate, carry, transformed = tf.split(
            self._affine([inputs, state], 4 * units), 4, 1
        )
        return (
            blend(tf.sigmoid(carry + self._forget_bias), inputs, self._activation(transformed)),
            blend(tf.sigmoid(keep + self._forget_bias), state, tf.tanh(candidate)),
        )
