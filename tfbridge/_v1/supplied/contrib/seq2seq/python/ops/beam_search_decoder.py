"""The decoder that searches with beams. Its cell sees batch and beams as one axis."""

from __future__ import annotations

from typing import Any, NamedTuple

from tfbridge._base.types import Layer, Tensor
from tfbridge._v1.supplied.contrib._backtrack import backtrack
from tfbridge._v1.supplied.contrib.seq2seq._beam_step import (
    BeamSearchDecoderOutput,
    BeamSearchDecoderState,
    attention_paid,
    beam_search_step,
    length_penalty,
)
from tfbridge._v1.supplied.contrib.seq2seq._helpers import embed_unless_done
from tfbridge._v1.supplied.contrib.seq2seq._shared import (
    embedder,
    projected_size,
    require_cell_and_layer,
    tensor_of_rank,
    tf,
)
from tfbridge._v1.supplied.contrib.seq2seq.python.ops import beam_search_ops
from tfbridge._v1.supplied.contrib.seq2seq.python.ops.decoder import Decoder
from tfbridge.errors import ConfigurationError

__all__ = [
    "BeamSearchDecoder",
    "BeamSearchDecoderOutput",
    "BeamSearchDecoderState",
    "FinalBeamSearchDecoderOutput",
    "_beam_search_step",
    "_length_penalty",
    "gather_tree_from_array",
    "get_attention_probs",
    "tile_batch",
]

_beam_search_step = beam_search_step
_length_penalty = length_penalty
get_attention_probs = attention_paid


class FinalBeamSearchDecoderOutput(NamedTuple):
    predicted_ids: Any
    beam_search_decoder_output: Any


def _rank(tensor: Tensor) -> int:
    if tensor.shape.ndims is None:
        raise ConfigurationError(
            f"Beam search needs the rank of {tensor}, which is unknown. Set it with set_shape."
        )
    return tensor.shape.ndims


def _reshape_front(tensor: Tensor, axes: int, sizes: list[Tensor], size_hint: Any = None) -> Tensor:
    """Replace the first `axes` axes by `sizes`, and lose nothing that is known of the shape."""
    known = [tf.get_static_value(size) if tf.is_tensor(size) else size for size in sizes]
    inner = tensor.shape[axes:]
    hint = tf.get_static_value(size_hint) if tf.is_tensor(size_hint) else size_hint
    if hint is not None:
        inner = inner.merge_with(hint if isinstance(hint, tf.TensorShape) else [hint])
    result = tf.reshape(tensor, tf.concat([sizes, tf.shape(tensor)[axes:]], 0))
    result.set_shape(tf.TensorShape(known).concatenate(inner))
    return result


def tile_batch(t: Any, multiplier: int, name: str | None = None) -> Any:
    """Repeat each example `multiplier` times in a row, in every tensor of a nest."""

    def repeat(value: Tensor) -> Tensor:
        tensor = tf.convert_to_tensor(value)
        if _rank(tensor) == 0:
            raise ConfigurationError(f"tile_batch got the scalar {tensor}. Give it a batch axis.")
        copies = tf.tile(tensor[:, None], [1, multiplier] + [1] * (_rank(tensor) - 1))
        batch = tf.dimension_value(tensor.shape[0])
        rows = tf.shape(tensor)[0] if batch is None else batch
        return _reshape_front(copies, 2, [rows * multiplier], tensor.shape[1:])

    with tf.name_scope(name, "tile_batch"):
        return tf.nest.map_structure(repeat, t)


def gather_tree_from_array(t: Tensor, parent_ids: Tensor, sequence_length: Tensor) -> Tensor:
    """Put values of the shape (time, batch * beams, ...) in the order of the final beams."""
    parents, lengths = tf.convert_to_tensor(parent_ids), tf.cast(sequence_length, tf.int32)
    own = beam_search_ops.own_beams(parents)
    ancestors = backtrack(parents, tf.reduce_max(lengths, 1), own)
    is_inside = tf.range(tf.shape(parents)[0])[:, None, None] < lengths
    by_beam = tf.reshape(t, tf.concat([tf.shape(parents), [-1]], 0))
    by_beam.set_shape([None] * 4)
    ordered = tf.gather(by_beam, tf.where_v2(is_inside, ancestors, own), batch_dims=2)
    return tf.reshape(ordered, tf.shape(t))


class BeamSearchDecoder(Decoder):
    """Keeps the `beam_width` best sequences of each example.

    The initial state, and any attention memory, must have been through `tile_batch`.
    """

    def __init__(
        self,
        cell: Any,
        embedding: Any,
        start_tokens: Tensor,
        end_token: Tensor,
        initial_state: Any,
        beam_width: int,
        output_layer: Layer = None,
        length_penalty_weight: Tensor = 0.0,
        coverage_penalty_weight: Tensor = 0.0,
        reorder_tensor_arrays: bool = True,
    ) -> None:
        require_cell_and_layer(cell, output_layer)
        self._cell, self._output_layer, self._beam_width = cell, output_layer, beam_width
        self._length_penalty_weight = length_penalty_weight
        self._coverage_penalty_weight = coverage_penalty_weight
        self._reorder_tensor_arrays = reorder_tensor_arrays
        self._end_token = tensor_of_rank(end_token, "end_token", 0, dtype=tf.int32)
        starts = tensor_of_rank(start_tokens, "start_tokens", 1, dtype=tf.int32)
        self._batch_size = tf.size(starts)
        self._start_tokens = tf.tile(starts[:, None], [1, beam_width])
        self._embedding_fn = embedder(embedding)
        self._start_inputs = self._embedding_fn(self._start_tokens)
        self._initial_cell_state = self._over_state(self._maybe_split_batch_beams, initial_state)
        # All beams start alike, so only the first may grow: the others would repeat it.
        self._finished = tf.tile(tf.range(beam_width)[None] > 0, [self._batch_size, 1])

    @property
    def batch_size(self) -> Tensor:
        return self._batch_size

    @property
    def tracks_own_finished(self) -> bool:
        return True

    @property
    def output_size(self) -> BeamSearchDecoderOutput:
        return BeamSearchDecoderOutput(*[tf.TensorShape([self._beam_width])] * 3)

    @property
    def output_dtype(self) -> BeamSearchDecoderOutput:
        of_state = tf.nest.flatten(self._initial_cell_state)[0].dtype.base_dtype
        return BeamSearchDecoderOutput(of_state, tf.int32, tf.int32)

    def _rnn_output_size(self) -> Any:
        return projected_size(self._cell, self._output_layer)

    def _over_state(self, reshape: Any, state: Any) -> Any:
        return tf.nest.map_structure(reshape, state, self._cell.state_size)

    def _merge_batch_beams(self, t: Tensor, s: Any = None) -> Tensor:
        return _reshape_front(t, 2, [self._examples() * self._beam_width], s)

    def _split_batch_beams(self, t: Tensor, s: Any = None) -> Tensor:
        examples, rows = self._examples(), tf.dimension_value(t.shape[0])
        if isinstance(examples, int) and rows not in (None, examples * self._beam_width):
            raise ConfigurationError(
                f"{t} has {rows} rows, but there are {examples} start tokens with "
                f"{self._beam_width} beams each. Repeat the initial state with tile_batch."
            )
        return _reshape_front(t, 1, [examples, self._beam_width], s)

    def _maybe_merge_batch_beams(self, t: Any, s: Any) -> Any:
        has_beams = not isinstance(t, tf.TensorArray) and _rank(t) > 1
        return self._merge_batch_beams(t, s) if has_beams else t

    def _maybe_split_batch_beams(self, t: Any, s: Any) -> Any:
        has_batch = not isinstance(t, tf.TensorArray) and _rank(t) > 0
        return self._split_batch_beams(t, s) if has_batch else t

    def _examples(self) -> Tensor:
        known = tf.get_static_value(self._batch_size)
        return self._batch_size if known is None else int(known)

    def initialize(self, name: str | None = None) -> Any:
        zero = tf.zeros_like(self._finished, self.output_dtype.scores)
        paid = attention_paid(self._initial_cell_state, self._coverage_penalty_weight)
        state = BeamSearchDecoderState(
            cell_state=self._initial_cell_state,
            log_probs=tf.where(self._finished, zero - float("inf"), zero),
            finished=self._finished,
            lengths=tf.zeros_like(self._finished, tf.int64),
            accumulated_attention_probs=() if paid is None else paid,
        )
        return self._finished, self._start_inputs, state

    def step(self, time: Tensor, inputs: Any, state: Any, name: str | None = None) -> Any:
        with tf.name_scope(name, "BeamSearchDecoderStep"):
            outputs, cell_state = self._cell(
                tf.nest.map_structure(self._merge_batch_beams, inputs),
                self._over_state(self._maybe_merge_batch_beams, state.cell_state),
            )
            logits = tf.nest.map_structure(self._split_batch_beams, outputs)
            chosen, state = beam_search_step(
                time,
                logits if self._output_layer is None else self._output_layer(logits),
                self._over_state(self._maybe_split_batch_beams, cell_state),
                state,
                self._batch_size,
                self._beam_width,
                self._end_token,
                self._length_penalty_weight,
                self._coverage_penalty_weight,
            )
            inputs = embed_unless_done(self, chosen.predicted_ids, state.finished)
        return chosen, state, inputs, state.finished

    def finalize(self, outputs: Any, final_state: Any, sequence_lengths: Tensor) -> Any:
        # The loop's own lengths are of places in the beam, and not of the sequences that end there.
        parents, lengths = outputs.parent_ids, final_state.lengths
        longest = tf.cast(tf.reduce_max(lengths, 1), tf.int32)
        ids = beam_search_ops.gather_tree(outputs.predicted_ids, parents, longest, self._end_token)
        if self._reorder_tensor_arrays:
            ordered = tf.nest.map_structure(
                lambda part: self._maybe_sort_array_beams(part, parents, lengths),
                final_state.cell_state,
            )
            final_state = final_state._replace(cell_state=ordered)
        return FinalBeamSearchDecoderOutput(ids, outputs), final_state

    def _maybe_sort_array_beams(self, t: Any, parent_ids: Tensor, sequence_length: Tensor) -> Any:
        """An array in the state becomes a tensor in the order of the final beams."""
        if not isinstance(t, tf.TensorArray):
            return t
        if not self._is_sortable(t.element_shape):
            tf.logging.warning(
                "As on 1.15, a TensorArray with elements of the shape %s stays in the order in "
                "which it was written, which is not that of the final beams. To accept that, pass "
                "reorder_tensor_arrays=False.",
                t.element_shape,
            )
            return t
        steps, beams = t.stack(), [self._batch_size, self._beam_width]
        front = tf.concat([tf.shape(steps)[1:], [1]], 0)[:2]
        fits = tf.equal(front[0], tf.reduce_prod(beams)) | tf.reduce_all(tf.equal(front, beams))
        problem = "A TensorArray has no row for each beam. Pass reorder_tensor_arrays=False."
        with tf.control_dependencies([tf.Assert(fits, [problem, tf.shape(steps)])]):
            return gather_tree_from_array(steps, parent_ids, sequence_length)

    def _is_sortable(self, shape: Any) -> bool:
        """Whether 1.15 sorts such an array. Scripts rely on it, to know whether to call `stack`."""
        if not shape.ndims:
            return False
        rows, columns = [*shape.as_list(), None][:2]
        examples = self._examples()
        if rows is None or not isinstance(examples, int):
            return True
        is_single = self._beam_width == columns == 1
        return rows == examples * self._beam_width and (columns is None or is_single)
