"""LSTM cells with coupled gates, with units in groups, and with a gate that opens by the clock."""

from __future__ import annotations

from typing import Any

from tfbridge._base.types import DType, Tensor
from tfbridge._v1.supplied.contrib._autograph import unconverted
from tfbridge._v1.supplied.contrib.rnn._base import (
    Affine,
    LSTMStateTuple,
    RNNCell,
    Sized,
    blend,
    layer_normalized,
    sharded_matrix,
    tf,
    width,
    zeros_variable,
)
from tfbridge.errors import ConfigurationError


class CoupledInputForgetGateLSTMCell(Sized, RNNCell):
    """Writes as much as it forgets, and so has no input gate."""

    def __init__(
        self,
        num_units: int,
        use_peepholes: bool = False,
        initializer: Any = None,  # Without effect in 1.15 too.
        num_proj: int | None = None,
        proj_clip: float | None = None,
        num_unit_shards: int = 1,
        num_proj_shards: int = 1,
        forget_bias: float = 1.0,
        state_is_tuple: bool = True,
        activation: Any = tf.tanh,
        reuse: Any = None,
        layer_norm: bool = False,
        norm_gain: float = 1.0,
        norm_shift: float = 0.0,
    ) -> None:
        super().__init__(_reuse=reuse)
        self._parts = num_units, num_proj or num_units
        state_size = LSTMStateTuple(*self._parts) if state_is_tuple else sum(self._parts)
        self._sizes, self._state_is_tuple = (state_size, self._parts[1]), state_is_tuple
        self._use_peepholes, self._forget_bias = use_peepholes, forget_bias
        self._num_proj, self._proj_clip, self._activation = num_proj, proj_clip, activation
        self._unit_shards, self._proj_shards = num_unit_shards, num_proj_shards
        self._norm = (norm_gain, norm_shift) if layer_norm else None

    @unconverted
    def call(self, inputs: Tensor, state: Any) -> tuple[Tensor, Any]:
        memory, output = state if self._state_is_tuple else tf.split(state, list(self._parts), 1)
        joined, units, dtype = tf.concat([inputs, output], 1), self._parts[0], inputs.dtype
        kernel = sharded_matrix("W", width(joined.shape), 3 * units, dtype, self._unit_shards)
        bias = zeros_variable("B", 3 * units, dtype)  # Checkpoints hold it even when it is unused.
        gates = tf.matmul(joined, kernel)
        candidate, forget, read = map(
            self._normalized,
            ("transform", "forget", "output"),
            tf.split(gates if self._norm else gates + bias, 3, 1),
        )
        if self._use_peepholes:
            peepholes = [tf.get_variable(f"W_{gate}_diag", [units], dtype) for gate in "FO"]
            forget += peepholes[0] * memory
        memory = blend(tf.sigmoid(forget + self._forget_bias), memory, self._activation(candidate))
        memory = self._normalized("state", memory)
        if self._use_peepholes:
            read += peepholes[1] * memory
        output = self._projected(tf.sigmoid(read) * self._activation(memory))
        parts = LSTMStateTuple(memory, output)
        return output, parts if self._state_is_tuple else tf.concat(list(parts), 1)

    def _normalized(self, scope: str, values: Tensor) -> Tensor:
        return layer_normalized(scope, values, *self._norm) if self._norm else values

    def _projected(self, values: Tensor) -> Tensor:
        if self._num_proj is None:
            return values
        values @= sharded_matrix("W_P", *self._parts, values.dtype, self._proj_shards)
        limit = self._proj_clip
        return values if limit is None else tf.clip_by_value(values, -limit, limit)


class GLSTMCell(Sized, RNNCell):
    """Kuchaiev and Ginsburg's cell (2017): each group of units reads its own share of the input."""

    def __init__(
        self,
        num_units: int,
        initializer: Any = None,
        num_proj: int | None = None,
        number_of_groups: int = 1,
        forget_bias: float = 1.0,
        activation: Any = tf.tanh,
        reuse: Any = None,
    ) -> None:
        super().__init__(_reuse=reuse)
        self._sizes = LSTMStateTuple(num_units, num_proj or num_units), num_proj or num_units
        self._forget_bias, self._activation = forget_bias, activation
        self._groups = tuple(Affine(False, None, initializer) for _ in range(number_of_groups))
        self._projection = Affine(False) if num_proj else None
        self._require_even_shares("num_units", num_units)
        self._require_even_shares("num_proj", self.output_size)

    @unconverted
    def call(self, inputs: Tensor, state: Any) -> tuple[Tensor, Any]:
        self._require_even_shares("The number of features", width(inputs.shape))
        units, count = self.state_size.c, len(self._groups)
        shares = zip(tf.split(inputs, count, 1), tf.split(state[1], count, 1))
        by_group = []
        for number, (affine, share) in enumerate(zip(self._groups, shares)):
            with tf.variable_scope(f"group{number}"):
                by_group.append(tf.split(affine(share, 4 * units // count), 4, 1))
        write, candidate, forget, read = (
            tf.concat(pieces, 1) + zeros_variable(f"bias_{gate}", units, inputs.dtype)
            for gate, pieces in zip("ijfo", zip(*by_group))
        )
        kept = state[0] * tf.sigmoid(forget + self._forget_bias)
        memory = kept + tf.sigmoid(write) * tf.tanh(candidate)
        output = tf.sigmoid(read) * self._activation(memory)
        if self._projection:
            with tf.variable_scope("projection"):
                output = self._projection(output, self.output_size)
        return output, LSTMStateTuple(memory, output)

    def _require_even_shares(self, what: str, size: int) -> None:
        if size % len(self._groups):
            raise ConfigurationError(
                f"{what} is {size}. Make it a multiple of number_of_groups, {len(self._groups)}."
            )


class PhasedLSTMCell(Sized, RNNCell):
    """Neil and others' cell (2016). Its input is a pair of the time and the features."""

    def __init__(
        self,
        num_units: int,
        use_peepholes: bool = False,
        leak: float = 0.001,
        ratio_on: float = 0.1,
        trainable_ratio_on: bool = True,
        period_init_min: float = 1.0,
        period_init_max: float = 1000.0,
        reuse: Any = None,
    ) -> None:
        # The times may be float64, and must not be cast to the type of the weights.
        super().__init__(_reuse=reuse, autocast=False)
        self._sizes = LSTMStateTuple(num_units, num_units), num_units
        self._use_peepholes, self._leak = use_peepholes, leak
        self._ratio_on, self._learns_ratio = ratio_on, trainable_ratio_on
        self._period_range = period_init_min, period_init_max
        self._affines = {scope: Affine() for scope in ("mask_gates", "new_input", "output_gate")}

    @unconverted
    def call(self, inputs: tuple[Tensor, Tensor], state: Any) -> tuple[Tensor, Any]:
        time, features = inputs

        def project(scope: str, count: int, *peeked: Tensor) -> Tensor:
            sources = [features, state[1], *(peeked if self._use_peepholes else ())]
            with tf.variable_scope(scope):
                return self._affines[scope](sources, count * self.output_size)

        write, forget = tf.split(tf.sigmoid(project("mask_gates", 2, state[0])), 2, 1)
        memory = forget * state[0] + write * tf.tanh(project("new_input", 1))
        output = tf.sigmoid(project("output_gate", 1, memory)) * tf.tanh(memory)
        openness = self._openness(time)
        moved = LSTMStateTuple(blend(openness, memory, state[0]), blend(openness, output, state[1]))
        return moved.h, moved

    def _openness(self, time: Tensor) -> Tensor:
        """A triangle of height 1 over the open part of each period, and a slow leak after it."""

        def log_uniform(shape: Any, dtype: DType, partition_info: Any = None) -> Tensor:
            low, high = (tf.log(tf.cast(limit, dtype)) for limit in self._period_range)
            return tf.exp(tf.random_uniform(shape, low, high, dtype))

        def variable(name: str, initializer: Any, trainable: bool = True) -> Any:
            return tf.get_variable(name, [self.output_size], None, initializer, trainable=trainable)

        period = variable("period", log_uniform)
        phase = variable("phase", tf.random_uniform_initializer(0.0, period.initial_value))
        open_part = variable(
            "ratio_on", tf.constant_initializer(self._ratio_on), self._learns_ratio
        )
        period, elapsed = tf.cast(period, time.dtype), time - tf.cast(phase, time.dtype)
        # The whole periods that have passed count as a constant in the gradient.
        elapsed -= tf.stop_gradient(elapsed - elapsed % period)
        position = tf.cast(elapsed / period, tf.float32)
        rise = 2 * position / open_part
        triangle = tf.where(rise < 1, rise, 2 - rise)
        return tf.where(position < open_part, triangle, self._leak * position)
