"""Cells that take a whole sequence at once: a time-major tensor, or a list of its steps."""

from __future__ import annotations

import abc
from typing import Any

from tfbridge._base.types import DType, Tensor
from tfbridge._v1.supplied.contrib._autograph import unconverted
from tfbridge._v1.supplied.contrib.rnn._base import LSTMStateTuple, tf, width
from tfbridge.errors import ConfigurationError

_Layer: Any = tf.layers.Layer


def _stacked(sequence: Any) -> Tensor:
    return tf.stack(sequence) if isinstance(sequence, list) else sequence


def _in_form_of(inputs: Any, outputs: Tensor) -> Any:
    return tf.unstack(outputs, len(inputs)) if isinstance(inputs, list) else outputs


class FusedRNNCell(abc.ABC):
    @abc.abstractmethod
    def __call__(
        self,
        inputs: Any,
        initial_state: Any = None,
        dtype: DType = None,
        sequence_length: Tensor = None,
        scope: Any = None,
    ) -> tuple[Any, Any]:
        """The outputs, in the form of `inputs`, and the last state."""


class FusedRNNCellAdaptor(FusedRNNCell):
    def __init__(self, cell: Any, use_dynamic_rnn: bool = False) -> None:
        self._cell, self._is_dynamic = cell, use_dynamic_rnn

    def __call__(
        self,
        inputs: Any,
        initial_state: Any = None,
        dtype: DType = None,
        sequence_length: Tensor = None,
        scope: Any = None,
    ) -> tuple[Any, Any]:
        if self._is_dynamic:
            outputs, state = tf.nn.dynamic_rnn(
                self._cell,
                _stacked(inputs),
                sequence_length,
                initial_state,
                dtype,
                time_major=True,
                scope=scope,
            )
            return _in_form_of(inputs, outputs), state
        steps = inputs if isinstance(inputs, list) else tf.unstack(inputs)
        outputs, state = tf.nn.static_rnn(
            self._cell, steps, initial_state, dtype, sequence_length, scope
        )
        return outputs if steps is inputs else tf.stack(outputs), state


class TimeReversedFusedRNN(FusedRNNCell):
    def __init__(self, cell: Any) -> None:
        self._cell = cell

    def __call__(
        self,
        inputs: Any,
        initial_state: Any = None,
        dtype: DType = None,
        sequence_length: Tensor = None,
        scope: Any = None,
    ) -> tuple[Any, Any]:
        def backwards(steps: Any) -> Any:
            # As on 1.15, a list is turned around whole, whatever the lengths are.
            if isinstance(steps, list) or sequence_length is None:
                return steps[::-1]
            return tf.reverse_sequence(steps, sequence_length, seq_axis=0, batch_axis=1)

        outputs, state = self._cell(
            backwards(inputs),
            initial_state=initial_state,
            dtype=dtype,
            sequence_length=sequence_length,
            scope=scope,
        )
        return backwards(outputs), state


class LSTMBlockWrapper(_Layer):
    """Handles the first state and the lengths. A subclass gives `num_units` and `_call_cell`."""

    @unconverted
    def call(
        self,
        inputs: Any,
        initial_state: Any = None,
        dtype: DType = None,
        sequence_length: Tensor = None,
    ) -> tuple[Any, Any]:
        steps = _stacked(inputs)
        if initial_state is None:
            if dtype is None:
                raise ConfigurationError(f"{self.name} has no first state. Pass one, or dtype.")
            batch_size = steps.shape.as_list()[1] or tf.shape(steps)[1]
            initial_state = [tf.zeros([batch_size, self.num_units], dtype)] * 2
        memory, output = initial_state
        histories = self._call_cell(steps, memory, output, dtype or memory.dtype, sequence_length)
        outputs = histories[1]
        if sequence_length is None:
            return _in_form_of(inputs, outputs), LSTMStateTuple(*(h[-1] for h in histories))

        lengths = tf.cast(sequence_length, tf.int32)
        last = tf.stack([tf.maximum(lengths - 1, 0), tf.range(tf.size(lengths))], 1)
        state = (
            tf.where(lengths > 0, tf.gather_nd(history, last), start)
            for history, start in zip(histories, initial_state)
        )
        is_within = tf.range(tf.shape(steps)[0])[:, None] < lengths
        outputs *= tf.cast(is_within, outputs.dtype)[:, :, None]
        return _in_form_of(inputs, outputs), LSTMStateTuple(*state)


class LSTMBlockFusedCell(LSTMBlockWrapper):
    """An LSTM over all steps in one op, with the variables of `LSTMBlockCell`."""

    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        cell_clip: float | None = None,
        use_peephole: bool = False,
        reuse: Any = None,
        dtype: DType = None,
        name: str = "lstm_fused_cell",
    ) -> None:
        super().__init__(name=name, dtype=dtype, _reuse=reuse)
        self.num_units, self._forget_bias = num_units, forget_bias
        self._cell_clip, self._use_peephole = cell_clip, use_peephole
        self.input_spec = tf.layers.InputSpec(ndim=3)

    def build(self, input_shape: Any) -> None:
        units = self.num_units
        self._kernel = self.add_weight("kernel", [width(input_shape[1:]) + units, 4 * units])
        self._bias = self.add_weight("bias", [4 * units], initializer=tf.zeros_initializer())
        gates = "ifo" if self._use_peephole else ""
        self._peepholes = [self.add_weight(f"w_{gate}_diag", [units]) for gate in gates]
        self.built = True

    def _call_cell(
        self, steps: Tensor, memory: Tensor, output: Tensor, dtype: DType, lengths: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The memory and the output after each step."""
        longest = tf.shape(steps)[0] if lengths is None else tf.reduce_max(lengths)
        peepholes = self._peepholes or [tf.zeros([self.num_units], dtype)] * 3
        results = tf.raw_ops.BlockLSTM(
            x=steps,
            seq_len_max=tf.cast(longest, tf.int64),
            w=self._kernel,
            b=self._bias,
            cs_prev=memory,
            h_prev=output,
            use_peephole=self._use_peephole,
            **dict(zip(("wci", "wcf", "wco"), peepholes)),
            forget_bias=self._forget_bias,
            cell_clip=-1 if self._cell_clip is None else self._cell_clip,
        )
        return results.cs, results.h
