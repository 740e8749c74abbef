"""Stacked recurrent layers with cuDNN's equations, and one flat variable for all their weights."""

from __future__ import annotations

from typing import Any, Tuple

from tfbridge._base.types import DType, Tensor
from tfbridge._v1.supplied._errors import ArgumentTypeError
from tfbridge._v1.supplied.contrib._autograph import unconverted
from tfbridge._v1.supplied.contrib.cudnn_rnn import _saveables
from tfbridge._v1.supplied.contrib.cudnn_rnn._parameters import (
    Converter,
    Pass,
    check_input_mode,
    count_directions,
    tf,
)
from tfbridge.errors import ConfigurationError, UnsupportedArgumentError

_Layer: Any = tf.layers.Layer
# The output, and for an LSTM its memory after that.
State = Tuple[Tensor, ...]


class _CudnnRNN(_Layer):
    built: bool
    rnn_mode: str
    _saveable_class: type[_saveables.Saveable]
    _state_parts = 1

    def __init__(
        self,
        num_layers: int,
        num_units: int,
        input_mode: str = "linear_input",
        direction: str = "unidirectional",
        dropout: float = 0.0,
        seed: int | None = None,
        dtype: DType = tf.float32,
        kernel_initializer: Any = None,
        bias_initializer: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(name=name, dtype=dtype)
        check_input_mode(input_mode)
        self.num_layers, self.num_units, self.input_mode = num_layers, num_units, input_mode
        self.direction, self.num_dirs = direction, count_directions(direction)
        self._dropout, self._seed = dropout, seed
        self._kernel_initializer = kernel_initializer or tf.glorot_uniform_initializer(seed)
        self._bias_initializer = bias_initializer or tf.zeros_initializer()
        self.input_size: int | None = None
        self.saveable: _saveables.Saveable | None = None

    @property
    def canonical_weight_shapes(self) -> list[tuple[int, int]]:
        return self._layout().matrix_shapes()

    @property
    def canonical_bias_shapes(self) -> list[list[int]]:
        count = 2 * self._saveable_class.converter.gates * self.num_dirs * self.num_layers
        return [[self.num_units]] * count

    def state_shape(self, batch_size: Any) -> tuple[list[Any], ...]:
        return ([self.num_layers * self.num_dirs, batch_size, self.num_units],) * self._state_parts

    def build(self, input_shape: Any) -> None:
        if self.built:
            return
        shape = tf.TensorShape(input_shape)
        if shape.ndims != 3 or shape.as_list()[2] is None:
            raise ConfigurationError(
                f"{type(self).__name__} needs inputs of the shape (time, batch, features) with the "
                f"features known, not {shape}. Set the shape with tf.reshape or set_shape."
            )
        self.input_size = features = shape.as_list()[2]
        self.input_spec = tf.layers.InputSpec(ndim=3, axes={2: features})
        size = sum(rows * (columns + 1) for rows, columns in self.canonical_weight_shapes)
        self.kernel = self.add_weight("opaque_kernel", [size], initializer=self._first_values)
        self.built = True
        if not tf.executing_eagerly():
            self._register_saveable(features)

    @unconverted
    def call(
        self,
        inputs: Tensor,
        initial_state: State | None = None,
        sequence_lengths: Tensor = None,
        time_major: bool = True,
        training: bool = True,
    ) -> tuple[Tensor, State]:
        def time_first(tensor: Tensor) -> Tensor:
            tensor = tf.convert_to_tensor(tensor, self.dtype)
            return tensor if time_major else tf.transpose(tensor, [1, 0, 2])

        values = time_first(inputs)
        if initial_state is None:
            batch_size = values.shape.as_list()[1] or tf.shape(values)[1]
            start = [tf.zeros(shape, self.dtype) for shape in self.state_shape(batch_size)]
        elif isinstance(initial_state, tuple) and len(initial_state) == self._state_parts:
            start = list(map(time_first, initial_state))
        else:
            wanted = "(h, c)" if self._state_parts == 2 else "(h,)"
            raise ArgumentTypeError(f"initial_state is {initial_state!r}. Give a tuple, {wanted}.")

        passes = self._layout().passes(self.kernel)
        starts = list(zip(*(tf.unstack(part, len(passes)) for part in start)))
        ends = []
        for first in range(0, len(passes), self.num_dirs):
            if first and self._dropout and training:
                seed = None if self._seed is None else self._seed + first
                values = tf.nn.dropout(values, rate=self._dropout, seed=seed)
            outputs = []
            for n in range(first, first + self.num_dirs):
                order = _reversed if n > first else lambda steps, _: steps
                steps = order(values, sequence_lengths)
                output, end = self._run(passes[n], steps, starts[n], sequence_lengths)
                outputs.append(order(output, sequence_lengths))
                ends.append(end)
            values = tf.concat(outputs, 2)
        return time_first(values), tuple(time_first(tf.stack(part)) for part in zip(*ends))

    def _step(self, from_input: Tensor, from_state: Tensor, state: State) -> State:
        """The next state, given the projections of this step's input and of the last output."""
        raise NotImplementedError

    def _run(self, one: Pass, steps: Tensor, start: State, lengths: Tensor) -> tuple[Tensor, State]:
        def advance(state: State, step: tuple[Tensor, Tensor]) -> State:
            from_input, time = step
            from_state = tf.nn.xw_plus_b(state[0], one.state_kernel, one.state_bias)
            moved = self._step(from_input, from_state, state)
            if lengths is None:
                return moved
            return tuple(tf.where(time < lengths, new, old) for new, old in zip(moved, state))

        lengths = None if lengths is None else tf.cast(lengths, tf.int32)
        times = tf.range(tf.shape(steps)[0])
        projected = tf.tensordot(steps, one.input_kernel, 1) + one.input_bias
        shape = [steps.shape.as_list()[1], self.num_units]
        start = tuple(tf.ensure_shape(part, shape) for part in start)
        states = tf.scan(advance, (projected, times), start)
        outputs = states[0]
        if lengths is not None:
            outputs *= tf.cast(times[:, None] < lengths, self.dtype)[:, :, None]
        return outputs, tuple(part[-1] for part in states)

    def _layout(self) -> Converter:
        if self.input_size is None:
            raise ConfigurationError(f"{self.name} has no input size yet. Call or build it first.")
        return self._saveable_class.converter(
            self.num_layers, self.num_units, self.input_size, None, self.input_mode, self.direction
        )

    def _first_values(self, shape: Any, dtype: DType, partition_info: Any = None) -> Tensor:
        if partition_info is not None:
            raise UnsupportedArgumentError(
                f"The weights of {self.name} cannot be partitioned. Make the layer in a variable "
                "scope that has no partitioner."
            )
        # Each gate is drawn by itself, since its shape decides the initializer's scale.
        pieces = [self._kernel_initializer(s, dtype=dtype) for s in self.canonical_weight_shapes]
        pieces += [self._bias_initializer(s, dtype=dtype) for s in self.canonical_bias_shapes]
        return tf.concat([tf.reshape(piece, [-1]) for piece in pieces], 0)

    def _register_saveable(self, features: int) -> None:
        name = f"{self.kernel.op.name}_saveable"
        if any(other.name == name for other in tf.get_collection(tf.GraphKeys.SAVEABLE_OBJECTS)):
            return  # The layer shares the variable of an earlier one.
        sizes, scope = (self.num_layers, self.num_units, features), tf.get_variable_scope()
        with tf.init_scope():  # A Saver cannot read tensors that are inside a loop or a branch.
            self.saveable = self._saveable_class(
                self.kernel, *sizes, self.input_mode, self.direction, scope, name
            )
            tf.add_to_collection(tf.GraphKeys.SAVEABLE_OBJECTS, self.saveable)


def _reversed(steps: Tensor, lengths: Tensor) -> Tensor:
    if lengths is None:
        return tf.reverse(steps, [0])
    return tf.reverse_sequence(steps, lengths, seq_axis=0, batch_axis=1)


class CudnnLSTM(_CudnnRNN):
    rnn_mode = "lstm"
    _saveable_class = _saveables.CudnnLSTMSaveable
    _state_parts = 2

    def _step(self, from_input: Tensor, from_state: Tensor, state: State) -> State:
        write, forget, candidate, read = tf.split(from_input + from_state, 4, 1)
        memory = tf.sigmoid(forget) * state[1] + tf.sigmoid(write) * tf.tanh(candidate)
        return tf.sigmoid(read) * tf.tanh(memory), memory


class CudnnGRU(_CudnnRNN):
    rnn_mode = "gru"
    _saveable_class = _saveables.CudnnGRUSaveable

    def _step(self, from_input: Tensor, from_state: Tensor, state: State) -> State:
        new, old = tf.split(from_input, 3, 1), tf.split(from_state, 3, 1)
        reset, keep = tf.sigmoid(new[0] + old[0]), tf.sigmoid(new[1] + old[1])
        candidate = tf.tanh(new[2] + reset * old[2])
        return (candidate + keep * (state[0] - candidate),)


class CudnnRNNTanh(_CudnnRNN):
    rnn_mode = "rnn_tanh"
    _saveable_class = _saveables.CudnnRNNTanhSaveable

    def _step(self, from_input: Tensor, from_state: Tensor, state: State) -> State:
        return (tf.tanh(from_input + from_state),)


class CudnnRNNRelu(_CudnnRNN):
    rnn_mode = "rnn_relu"
    _saveable_class = _saveables.CudnnRNNReluSaveable

    def _step(self, from_input: Tensor, from_state: Tensor, state: State) -> State:
        return (tf.nn.relu(from_input + from_state),)
