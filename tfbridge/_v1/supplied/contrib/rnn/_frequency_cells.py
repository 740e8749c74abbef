"""LSTM cells for spectra, which recur over windows of frequencies within each step of time."""

from __future__ import annotations

import collections
from typing import Any, Iterator, Sequence

from tfbridge._base.types import Tensor
from tfbridge._v1.supplied.contrib._autograph import unconverted
from tfbridge._v1.supplied.contrib.rnn._base import (
    RNNCell,
    Sized,
    sharded_matrix,
    tf,
    width,
    zeros_variable,
)
from tfbridge.errors import ConfigurationError


class _Windowed(Sized, RNNCell):
    def __init__(
        self,
        num_units: int,
        use_peepholes: bool = False,
        cell_clip: float | None = None,
        initializer: Any = None,  # Without effect in 1.15 too.
        num_unit_shards: int = 1,
        forget_bias: float = 1.0,
        feature_size: Any = None,
        frequency_skip: Any = 1,
        reuse: Any = None,
    ) -> None:
        super().__init__(_reuse=reuse)
        # These are the sizes of one window, which is what TimeFreqLSTMCell reports on 1.15.
        self._sizes = 2 * num_units, num_units
        self._units, self._shards, self._forget_bias = num_units, num_unit_shards, forget_bias
        self._use_peepholes, self._cell_clip = use_peepholes, cell_clip
        self._window, self._stride = feature_size, frequency_skip

    def _windows(self, inputs: Tensor, start: int, end: int) -> list[Tensor]:
        if not (self._window and self._stride):
            raise ConfigurationError(
                f"{type(self).__name__} cannot cut windows. Pass feature_size and frequency_skip."
            )
        firsts = range(start, end - self._window + 1, self._stride)
        return [inputs[:, first : first + self._window] for first in firsts]

    def _affine_weights(self, suffix: str, gates: int, dtype: Any) -> tuple[Any, Any]:
        rows, columns = self._window + 2 * self._units, gates * self._units
        kernel = sharded_matrix(f"W{suffix}", rows, columns, dtype, self._shards)
        return kernel, zeros_variable(f"B{suffix}", columns, dtype)

    def _peepholes(self, gates: str, suffixes: Sequence[str], dtype: Any) -> dict[str, list[Any]]:
        """For each gate, one vector for each memory that it looks at."""
        return {
            gate: [tf.get_variable(f"W_{gate}_diag{end}", [self._units], dtype) for end in suffixes]
            for gate in (gates if self._use_peepholes else "")
        }

    def _memory(
        self, gates: list[Tensor], peepholes: Any, seen: Sequence[Tensor], old: Tensor
    ) -> Tensor:
        """`gates` are those for input, candidate, forgetting if it has its own, and output."""
        write = _gate(gates[0], peepholes.get("I"), seen)
        if len(gates) == 3:
            keep = 1 - write
        else:
            keep = _gate(gates[2] + self._forget_bias, peepholes.get("F"), seen)
        memory, limit = keep * old + write * tf.tanh(gates[1]), self._cell_clip
        return memory if limit is None else tf.clip_by_value(memory, -limit, limit)


def _gate(total: Tensor, peepholes: list[Any] | None, memories: Sequence[Tensor]) -> Tensor:
    return tf.sigmoid(sum((w * memory for w, memory in zip(peepholes or (), memories)), total))


class TimeFreqLSTMCell(_Windowed):
    """Each window also reads the output of the window below it."""

    @unconverted
    def call(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        windows, units = self._windows(inputs, 0, width(inputs.shape)), self._units
        weights = self._affine_weights("", 4, inputs.dtype)
        peepholes = self._peepholes("FIO", [""], inputs.dtype)
        before = tf.split(state[:, : 2 * units * len(windows)], 2 * len(windows), 1)
        after, below = [], tf.zeros_like(before[0])
        for window, old, output in zip(windows, before[::2], before[1::2]):
            gates = tf.split(tf.nn.xw_plus_b(tf.concat([window, output, below], 1), *weights), 4, 1)
            memory = self._memory(gates, peepholes, [old], old)
            below = _gate(gates[3], peepholes.get("O"), [memory]) * tf.tanh(memory)
            after += [memory, below]
        return tf.concat(after[1::2], 1), tf.concat(after, 1)


class GridLSTMCell(_Windowed):
    """Each window has two LSTMs: one hands its memory up in frequency, and one on in time."""

    state_tuple_type: Any

    def __init__(
        self,
        num_units: int,
        use_peepholes: bool = False,
        share_time_frequency_weights: bool = False,
        cell_clip: float | None = None,
        initializer: Any = None,
        num_unit_shards: int = 1,
        forget_bias: float = 1.0,
        feature_size: int | None = None,
        frequency_skip: int | None = None,
        num_frequency_blocks: Sequence[int] | None = None,
        start_freqindex_list: Sequence[int] | None = None,
        end_freqindex_list: Sequence[int] | None = None,
        couple_input_forget_gates: bool = False,
        state_is_tuple: bool = True,
        reuse: Any = None,
    ) -> None:
        lstm = num_units, use_peepholes, cell_clip, initializer, num_unit_shards, forget_bias
        super().__init__(*lstm, feature_size, frequency_skip, reuse)
        if num_frequency_blocks is None:
            raise ConfigurationError(
                "num_frequency_blocks is missing. Give the number of windows in each block."
            )
        self._counts = tuple(map(int, num_frequency_blocks))
        self._bands = tuple(zip(start_freqindex_list or (), end_freqindex_list or ()))
        self._shares_weights, self._is_coupled = (
            share_time_frequency_weights,
            couple_input_forget_gates,
        )
        self._name_state("GridLSTMStateTuple", [""])
        if not state_is_tuple:
            self.state_tuple_type, self._sizes = None, (self.output_size, self.output_size)

    @unconverted
    def call(self, inputs: Tensor, state: Any) -> tuple[Tensor, Any]:
        if self.state_tuple_type is not None:
            outputs, after = self._sweep(self._blocks(inputs), iter(state))
            return tf.concat(outputs, 1), self.state_tuple_type(*after)
        # As on 1.15, every block reads a joined state from its beginning.
        pieces = tf.split(state, 2 * sum(self._counts), 1)
        before = (piece for count in self._counts for piece in pieces[: 2 * count])
        outputs, after = self._sweep(self._blocks(inputs), before)
        return tf.concat(outputs, 1), tf.concat(after, 1)

    def _name_state(self, name: str, prefixes: list[str]) -> None:
        fields = [
            f"{prefix}state_f{window:02}_b{block:02}_{part}"
            for prefix in prefixes
            for block, count in enumerate(self._counts)
            for window in range(count)
            for part in "cm"
        ]
        self.state_tuple_type = collections.namedtuple(name, fields)  # type: ignore[misc]
        self._sizes = self.state_tuple_type(*[self._units] * len(fields)), self._units * len(fields)

    def _blocks(self, inputs: Tensor) -> list[list[Tensor]]:
        bands = self._bands or [(0, width(inputs.shape))]
        blocks = [self._windows(inputs, start, end) for start, end in bands]
        found = [len(block) for block in blocks]
        if found != list(self._counts):
            raise ConfigurationError(
                f"num_frequency_blocks is {list(self._counts)}, but the input has {found} windows. "
                "Change it, or feature_size and frequency_skip."
            )
        return blocks

    def _sweep(
        self, blocks: list[list[Tensor]], before: Iterator[Tensor]
    ) -> tuple[list[Tensor], list[Tensor]]:
        """Every window's outputs and next state. It takes two items of `before` for each."""
        outputs, after = [], []
        for number, windows in enumerate(blocks):
            weights, peepholes = self._block_variables(number, windows[0].dtype)
            zeros = tf.zeros([tf.shape(windows[0])[0], self._units], windows[0].dtype)
            memory_below = output_below = zeros
            for window in windows:
                old = memory_below, next(before)
                joined = tf.concat([window, next(before), output_below], 1)
                totals = [tf.nn.xw_plus_b(joined, *pair) for pair in weights]
                gates = [tf.split(total, 4 - self._is_coupled, 1) for total in totals]
                new = [self._memory(g, p, old, own) for g, p, own in zip(gates, peepholes, old)]
                output_below, output = (
                    _gate(g[-1], p.get("O"), new) * tf.tanh(own)
                    for g, p, own in zip(gates, peepholes, new)
                )
                memory_below = new[0]
                outputs += [output, output_below]
                after += [new[1], output]
        return outputs, after

    def _block_variables(self, block: int, dtype: Any) -> tuple[list[Any], list[Any]]:
        """The affine weights and the peepholes, each for frequency and then for time."""
        axes = ["freq"] if self._shares_weights else ["freq", "time"]
        gates = "IO" if self._is_coupled else "FIO"
        weights = [self._affine_weights(f"_{a[0]}_{block}", len(gates) + 1, dtype) for a in axes]
        peepholes = [
            self._peepholes(gates, [f"_{axis}f_{block}", f"_{axis}t_{block}"], dtype)
            for axis in axes
        ]
        return [weights[0], weights[-1]], [peepholes[0], peepholes[-1]]


class BidirectionalGridLSTMCell(GridLSTMCell):
    """Sweeps the frequencies upwards and downwards, with separate weights."""

    def __init__(
        self,
        num_units: int,
        use_peepholes: bool = False,
        share_time_frequency_weights: bool = False,
        cell_clip: float | None = None,
        initializer: Any = None,
        num_unit_shards: int = 1,
        forget_bias: float = 1.0,
        feature_size: int | None = None,
        frequency_skip: int | None = None,
        num_frequency_blocks: Sequence[int] | None = None,
        start_freqindex_list: Sequence[int] | None = None,
        end_freqindex_list: Sequence[int] | None = None,
        couple_input_forget_gates: bool = False,
        backward_slice_offset: int = 0,
        reuse: Any = None,
    ) -> None:
        lstm = num_units, use_peepholes, share_time_frequency_weights, cell_clip, initializer
        windows = feature_size, frequency_skip, num_frequency_blocks
        bands = start_freqindex_list, end_freqindex_list
        super().__init__(
            *lstm,
            num_unit_shards,
            forget_bias,
            *windows,
            *bands,
            couple_input_forget_gates,
            reuse=reuse,
        )
        self._offset = int(backward_slice_offset)
        self._name_state("BidirectionalGridLSTMStateTuple", ["fwd_", "bwd_"])

    @unconverted
    def call(self, inputs: Tensor, state: Any) -> tuple[Tensor, Any]:
        margin, before = abs(self._offset), iter(state)
        padded = tf.pad(inputs, [[0, 0], [margin, margin]])
        shifted = padded[:, margin + self._offset :][:, : width(inputs.shape)]
        with tf.variable_scope("fwd"):
            up = self._sweep(self._blocks(inputs), before)
        with tf.variable_scope("bwd"):
            down = self._sweep([block[::-1] for block in self._blocks(shifted)], before)
        return tf.concat(up[0] + down[0], 1), self.state_tuple_type(*up[1], *down[1])
