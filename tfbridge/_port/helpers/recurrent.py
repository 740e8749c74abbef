"""1.x's recurrent cells. Each has one kernel for its input and its state, which Keras's do not."""

from __future__ import annotations

from typing import Any, NamedTuple, Sequence

import keras
import tensorflow as tf


class LSTMStateTuple(NamedTuple):
    c: Any
    h: Any


def _zero_state(sizes: Any, batch_size: Any, dtype: Any) -> Any:
    return tf.nest.map_structure(lambda size: tf.zeros([batch_size, size], dtype), sizes)


class _Cell(keras.layers.Layer):
    """`cell(inputs, state)` gives the output and the new state."""

    def __init__(
        self, num_units: int, activation: Any = None, kernel_initializer: Any = None
    ) -> None:
        super().__init__()
        self.output_size, self.activation = num_units, activation or tf.tanh
        self.kernel_initializer = kernel_initializer or "glorot_uniform"

    @property
    def state_size(self) -> Any:
        return self.output_size

    def zero_state(self, batch_size: Any, dtype: Any) -> Any:
        return _zero_state(self.state_size, batch_size, dtype)

    def build_for(self, input_size: int) -> None:
        if not self.built:
            self.build((None, input_size))

    def _add_map(self, input_size: int, parts: int, bias: str = "zeros", name: str = "") -> Any:
        shape = input_size + self.output_size, parts * self.output_size
        return (
            self.add_weight(shape, self.kernel_initializer, name=f"{name}kernel"),
            self.add_weight(shape[1:], bias, name=f"{name}bias"),
        )


class BasicRNNCell(_Cell):
    def build(self, inputs_shape: Sequence[Any]) -> None:
        self.kernel, self.bias = self._add_map(inputs_shape[-1], 1)

    def call(self, inputs: tf.Tensor, state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        output = self.activation(tf.concat([inputs, state], 1) @ self.kernel + self.bias)
        return output, output


class LSTMCell(_Cell):
    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        activation: Any = None,
        cell_clip: float | None = None,
        kernel_initializer: Any = None,
    ) -> None:
        super().__init__(num_units, activation, kernel_initializer)
        self.forget_bias, self.cell_clip = forget_bias, cell_clip

    @property
    def state_size(self) -> LSTMStateTuple:
        return LSTMStateTuple(self.output_size, self.output_size)

    def build(self, inputs_shape: Sequence[Any]) -> None:
        self.kernel, self.bias = self._add_map(inputs_shape[-1], 4)

    def call(
        self, inputs: tf.Tensor, state: Sequence[tf.Tensor]
    ) -> tuple[tf.Tensor, LSTMStateTuple]:
        memory, output = state
        gates = tf.concat([inputs, output], 1) @ self.kernel + self.bias
        write, candidate, keep, read = tf.split(gates, 4, axis=1)
        memory *= tf.sigmoid(keep + self.forget_bias)
        memory += tf.sigmoid(write) * self.activation(candidate)
        if self.cell_clip is not None:
            memory = tf.clip_by_value(memory, -self.cell_clip, self.cell_clip)
        output = tf.sigmoid(read) * self.activation(memory)
        return output, LSTMStateTuple(memory, output)


class GRUCell(_Cell):
    def build(self, inputs_shape: Sequence[Any]) -> None:
        self.gates_kernel, self.gates_bias = self._add_map(inputs_shape[-1], 2, "ones", "gates_")
        self.kernel, self.bias = self._add_map(inputs_shape[-1], 1)

    def call(self, inputs: tf.Tensor, state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        gates = tf.sigmoid(tf.concat([inputs, state], 1) @ self.gates_kernel + self.gates_bias)
        reset, keep = tf.split(gates, 2, axis=1)
        candidate = self.activation(tf.concat([inputs, reset * state], 1) @ self.kernel + self.bias)
        output = keep * state + (1 - keep) * candidate
        return output, output


class MultiRNNCell(tf.Module):
    """Each cell's output is the input of the next."""

    def __init__(self, cells: Sequence[Any]) -> None:
        super().__init__()
        self.cells, self.output_size = list(cells), cells[-1].output_size

    @property
    def state_size(self) -> tuple[Any, ...]:
        return tuple(cell.state_size for cell in self.cells)

    def zero_state(self, batch_size: Any, dtype: Any) -> Any:
        return _zero_state(self.state_size, batch_size, dtype)

    def build_for(self, input_size: int) -> None:
        for cell in self.cells:
            cell.build_for(input_size)
            input_size = cell.output_size

    def __call__(
        self, inputs: tf.Tensor, state: Sequence[Any]
    ) -> tuple[tf.Tensor, tuple[Any, ...]]:
        states = []
        for cell, own in zip(self.cells, state):
            inputs, new = cell(inputs, own)
            states.append(new)
        return inputs, tuple(states)


class DropoutWrapper(tf.Module):
    """Draws a new mask at each time step."""

    def __init__(
        self,
        cell: Any,
        input_keep_prob: Any = 1.0,
        output_keep_prob: Any = 1.0,
        seed: int | None = None,
    ) -> None:
        super().__init__()
        self.cell, self.output_size, self.seed = cell, cell.output_size, seed
        self.input_keep_prob, self.output_keep_prob = input_keep_prob, output_keep_prob

    @property
    def state_size(self) -> Any:
        return self.cell.state_size

    def zero_state(self, batch_size: Any, dtype: Any) -> Any:
        return self.cell.zero_state(batch_size, dtype)

    def build_for(self, input_size: int) -> None:
        self.cell.build_for(input_size)

    def __call__(self, inputs: tf.Tensor, state: Any) -> tuple[tf.Tensor, Any]:
        inputs = tf.nn.dropout(inputs, 1 - self.input_keep_prob, seed=self.seed)
        output, state = self.cell(inputs, state)
        return tf.nn.dropout(output, 1 - self.output_keep_prob, seed=self.seed), state


def _advance(cell: Any, inputs: tf.Tensor, state: Any, time: Any, lengths: Any) -> tuple[Any, Any]:
    """One time step. Past its end, a sequence gives zeros and keeps its state."""
    output, new = cell(inputs, state)
    if lengths is None:
        return output, new
    goes_on = (time < tf.cast(lengths, tf.int32))[:, None]
    kept = tf.nest.map_structure(lambda a, b: tf.where(goes_on, a, b), new, state)
    return tf.where(goes_on, output, tf.zeros_like(output)), kept


def _first_state(cell: Any, inputs: tf.Tensor, state: Any) -> Any:
    cell.build_for(inputs.shape[-1])
    if state is None:
        return cell.zero_state(tf.shape(inputs)[0], inputs.dtype)
    parts = [tf.cast(part, inputs.dtype) for part in tf.nest.flatten(state)]
    return tf.nest.pack_sequence_as(cell.state_size, parts)


def static_rnn(
    cell: Any,
    inputs: Sequence[tf.Tensor],
    initial_state: Any = None,
    dtype: Any = None,
    sequence_length: Any = None,
) -> tuple[list[tf.Tensor], Any]:
    """Over a list with a batch for each time step. The state has the dtype of the inputs."""
    state, outputs = _first_state(cell, inputs[0], initial_state), []
    for time, batch in enumerate(inputs):
        output, state = _advance(cell, batch, state, time, sequence_length)
        outputs.append(output)
    return outputs, state


def static_bidirectional_rnn(
    cell_fw: Any,
    cell_bw: Any,
    inputs: Sequence[tf.Tensor],
    initial_state_fw: Any = None,
    initial_state_bw: Any = None,
    dtype: Any = None,
) -> tuple[list[tf.Tensor], Any, Any]:
    forward, state_fw = static_rnn(cell_fw, inputs, initial_state_fw)
    backward, state_bw = static_rnn(cell_bw, inputs[::-1], initial_state_bw)
    return [tf.concat(pair, 1) for pair in zip(forward, backward[::-1])], state_fw, state_bw


def dynamic_rnn(
    cell: Any,
    inputs: tf.Tensor,
    sequence_length: Any = None,
    initial_state: Any = None,
    dtype: Any = None,
    time_major: bool = False,
) -> tuple[tf.Tensor, Any]:
    """Over a batch of sequences. The state has the dtype of the inputs."""
    steps = inputs if time_major else tf.transpose(inputs, [1, 0, 2])
    state = _first_state(cell, steps[0], initial_state)
    written = tf.TensorArray(
        steps.dtype, tf.shape(steps)[0], element_shape=[steps.shape[1], cell.output_size]
    )

    def advance(time: tf.Tensor, state: Any, written: tf.TensorArray) -> tuple[Any, ...]:
        output, state = _advance(cell, steps[time], state, time, sequence_length)
        return time + 1, state, written.write(time, output)

    shapes = tf.nest.map_structure(lambda part: tf.TensorShape([None, part.shape[1]]), state)
    _, state, written = tf.while_loop(
        lambda time, *_: time < tf.shape(steps)[0],
        advance,
        (0, state, written),
        (tf.TensorShape([]), shapes, None),
    )
    outputs = tf.ensure_shape(written.stack(), [*steps.shape[:2], cell.output_size])
    return outputs if time_major else tf.transpose(outputs, [1, 0, 2]), state


def bidirectional_dynamic_rnn(
    cell_fw: Any,
    cell_bw: Any,
    inputs: tf.Tensor,
    sequence_length: Any = None,
    initial_state_fw: Any = None,
    initial_state_bw: Any = None,
    dtype: Any = None,
    time_major: bool = False,
) -> tuple[tuple[tf.Tensor, tf.Tensor], tuple[Any, Any]]:
    time_axis = 0 if time_major else 1

    def backwards(values: tf.Tensor) -> tf.Tensor:
        if sequence_length is None:
            return tf.reverse(values, [time_axis])
        return tf.reverse_sequence(values, sequence_length, time_axis, 1 - time_axis)

    forward, state_fw = dynamic_rnn(
        cell_fw, inputs, sequence_length, initial_state_fw, dtype, time_major
    )
    backward, state_bw = dynamic_rnn(
        cell_bw, backwards(inputs), sequence_length, initial_state_bw, dtype, time_major
    )
    return (forward, backwards(backward)), (state_fw, state_bw)
