"""The interface of a decoder, and the loop that runs one."""

from __future__ import annotations

import abc
from typing import Any, NamedTuple

from tfbridge._base.types import Tensor
from tfbridge._v1.graph_loops import enclosing_loop
from tfbridge._v1.supplied.contrib.seq2seq._shared import (
    require,
    swap_batch_and_time,
    tensor_of_rank,
    tf,
    zeros_for,
)

__all__ = ["Decoder", "_transpose_batch_time", "_zero_state_tensors", "dynamic_decode"]

_transpose_batch_time = swap_batch_and_time
_zero_state_tensors = zeros_for


class Decoder(abc.ABC):
    """What `dynamic_decode` runs, one step at a time."""

    @abc.abstractmethod
    def initialize(self, name: str | None = None) -> Any:
        """Give `(finished, first inputs, first state)`."""

    @abc.abstractmethod
    def step(self, time: Tensor, inputs: Any, state: Any, name: str | None = None) -> Any:
        """Give `(outputs, next state, next inputs, finished)`."""

    def finalize(self, outputs: Any, final_state: Any, sequence_lengths: Tensor) -> Any:
        """Give `(outputs, state)` after the last step. A decoder need not define it."""
        raise self._undefined("finalize")

    @property
    def tracks_own_finished(self) -> bool:
        """Whether `step` may take back a `finished`, as it must if it reorders the batch."""
        return False

    @property
    def batch_size(self) -> Tensor:
        raise self._undefined("batch_size")

    @property
    def output_size(self) -> Any:
        raise self._undefined("output_size")

    @property
    def output_dtype(self) -> Any:
        raise self._undefined("output_dtype")

    def _undefined(self, member: str) -> NotImplementedError:
        return NotImplementedError(f"{type(self).__name__} has no {member}. Define it there.")


class _Progress(NamedTuple):
    """What one turn of the loop hands to the next."""

    time: Tensor
    written: Any
    state: Any
    inputs: Any
    finished: Tensor
    lengths: Tensor


def _empty_outputs(decoder: Decoder) -> Any:
    batch = tf.TensorShape([tf.get_static_value(tf.convert_to_tensor(decoder.batch_size))])

    def array(size: Any, dtype: Any) -> Any:
        # Any other size is left for the first write to settle.
        is_binding = isinstance(size, tf.TensorShape) and size.ndims != 0
        shape = batch.concatenate(size) if is_binding else None
        return tf.TensorArray(dtype, 0, dynamic_size=True, element_shape=shape)

    return tf.nest.map_structure(array, decoder.output_size, decoder.output_dtype)


def _frozen(finished: Tensor, old: Any, new: Any) -> Any:
    """A part of the state, held still for the finished examples if it has a batch axis."""
    if isinstance(old, tf.TensorArray):
        return new
    new.set_shape(old.shape)
    return new if new.shape.ndims == 0 else tf.where(finished, old, new)


def _advance(decoder: Decoder, now: _Progress, impute_finished: bool) -> _Progress:
    each = tf.nest.map_structure
    outputs, state, inputs, finished = decoder.step(now.time, now.inputs, now.state)
    tf.nest.assert_same_structure((now.state, now.inputs), (state, inputs))
    if impute_finished:
        outputs = each(lambda part: tf.where(now.finished, tf.zeros_like(part), part), outputs)
        state = each(lambda new, old: _frozen(now.finished, old, new), state, now.state)
    later = now.time + 1
    return _Progress(
        time=later,
        written=each(lambda array, part: array.write(now.time, part), now.written, outputs),
        state=state,
        inputs=inputs,
        finished=finished if decoder.tracks_own_finished else tf.logical_or(finished, now.finished),
        lengths=tf.where_v2(now.finished, now.lengths, later),
    )


def dynamic_decode(
    decoder: Decoder,
    output_time_major: bool = False,
    impute_finished: bool = False,
    maximum_iterations: Tensor = None,
    parallel_iterations: int = 32,
    swap_memory: bool = False,
    scope: Any = None,
    **unused: Any,  # 1.15 takes any, and gives none to a `Decoder`.
) -> tuple[Any, Any, Tensor]:
    """Step until every example has finished, and give the outputs, the state and the lengths.

    With `impute_finished`, a finished example gives zeros and keeps its state.
    """
    require(decoder, "decoder", Decoder)
    with tf.variable_scope(scope, "decoder") as variables:
        is_outermost = not tf.executing_eagerly() and enclosing_loop() is None
        if is_outermost and variables.caching_device is None:
            # A variable on another device then crosses once, and not at every step.
            variables.set_caching_device(lambda op: op.device)
        limit = maximum_iterations
        if limit is not None:
            limit = tensor_of_rank(limit, "maximum_iterations", 0, dtype=tf.int32)
        finished, inputs, state = decoder.initialize()
        lengths = tf.zeros_like(finished, tf.int32)
        # The fields go in one by one, since `while_loop` treats a single nest in its own way.
        last = tf.while_loop(
            lambda *now: ~tf.reduce_all(_Progress(*now).finished),
            lambda *now: tuple(_advance(decoder, _Progress(*now), impute_finished)),
            (tf.constant(0), _empty_outputs(decoder), state, inputs, finished, lengths),
            parallel_iterations=parallel_iterations,
            swap_memory=swap_memory,
            maximum_iterations=limit,
        )
        end = _Progress(*last)
        outputs = tf.nest.map_structure(lambda array: array.stack(), end.written)
        try:
            outputs, state = decoder.finalize(outputs, end.state, end.lengths)
        except NotImplementedError:
            state = end.state
        if not output_time_major:
            outputs = tf.nest.map_structure(swap_batch_and_time, outputs)
    return outputs, state, end.lengths
