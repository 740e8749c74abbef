"""The helpers that feed a decoder the true sequence, or a mix of that and its own predictions."""

from __future__ import annotations

from typing import Any, Callable

from tfbridge._base.types import Tensor
from tfbridge._v1.supplied.contrib.seq2seq._helpers import StoredSizes, categorical_sample
from tfbridge._v1.supplied.contrib.seq2seq._shared import (
    embedder,
    swap_batch_and_time,
    tensor_of_rank,
    tf,
)

_NOT_SAMPLED = -1


def array_of_steps(time_major: Tensor) -> Any:
    steps = tf.shape(time_major)[0]
    array = tf.TensorArray(time_major.dtype, steps, element_shape=time_major.shape[1:])
    return array.unstack(time_major)


class TrainingHelper(StoredSizes):
    """Feeds the given inputs, whatever the decoder predicts."""

    def __init__(
        self,
        inputs: Tensor,
        sequence_length: Tensor,
        time_major: bool = False,
        name: str | None = None,
    ) -> None:
        with tf.name_scope(name, "TrainingHelper"):
            self._sequence_length = tensor_of_rank(sequence_length, "sequence_length", 1)
            self._batch_size = tf.size(self._sequence_length)
            self._inputs = tf.convert_to_tensor(inputs, name="inputs")
            steps = self._inputs if time_major else swap_batch_and_time(self._inputs)
            self._input_tas = array_of_steps(steps)
            self._zero_inputs = tf.zeros_like(steps[0])

    @property
    def inputs(self) -> Tensor:
        return self._inputs

    @property
    def sequence_length(self) -> Tensor:
        return self._sequence_length

    def _truth_at(self, time: Tensor) -> tuple[Tensor, Tensor]:
        """Which sequences have ended before this step, and its inputs: zeros, once all have."""
        ended = self._sequence_length <= time

        def read() -> Any:
            return tf.nest.map_structure(lambda array: array.read(time), self._input_tas)

        return ended, tf.cond(tf.reduce_all(ended), lambda: self._zero_inputs, read)

    def initialize(self, name: str | None = None) -> Any:
        return self._truth_at(0)

    def sample(  # type: ignore[override]
        self, time: Tensor, outputs: Any, name: str | None = None, **unused: Any
    ) -> Tensor:
        return tf.argmax(outputs, -1, output_type=tf.int32)

    def next_inputs(  # type: ignore[override]
        self, time: Tensor, outputs: Any, state: Any, name: str | None = None, **unused: Any
    ) -> Any:
        return (*self._truth_at(time + 1), state)


class _Scheduled(TrainingHelper):
    """Replaces the true input of some examples, chosen afresh at each step."""

    def __init__(
        self,
        inputs: Tensor,
        sequence_length: Tensor,
        probability: Tensor,
        time_major: bool,
        name: str | None,
    ) -> None:
        super().__init__(inputs, sequence_length, time_major, name)
        self._sampling_probability = tensor_of_rank(probability, "sampling_probability", 0, 1)

    def _choose(self, seed: int | None) -> Tensor:
        chance = self._sampling_probability
        return tf.random_uniform([self.batch_size], dtype=chance.dtype, seed=seed) < chance

    def _mixed(
        self, time: Tensor, is_chosen: Tensor, replacements: Callable[[Tensor], Tensor]
    ) -> tuple[Tensor, Tensor]:
        """As `_truth_at`, with `replacements(row numbers)` in the chosen rows."""
        ended, truth = self._truth_at(time)

        def replace() -> Tensor:
            rows = tf.where(is_chosen)
            return tf.tensor_scatter_nd_update(truth, rows, replacements(rows[:, 0]))

        is_needed = tf.reduce_any(is_chosen) & ~tf.reduce_all(ended)
        return ended, tf.cond(is_needed, replace, lambda: truth)


class ScheduledEmbeddingTrainingHelper(_Scheduled):
    """Feeds back a drawn token now and then. Its sample is -1 where it feeds the truth."""

    def __init__(
        self,
        inputs: Tensor,
        sequence_length: Tensor,
        embedding: Any,
        sampling_probability: Tensor,
        time_major: bool = False,
        seed: int | None = None,
        scheduling_seed: int | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(inputs, sequence_length, sampling_probability, time_major, name)
        self._embedding_fn = embedder(embedding)
        self._seed, self._scheduling_seed = seed, scheduling_seed

    def sample(  # type: ignore[override]
        self, time: Tensor, outputs: Any, state: Any, name: str | None = None
    ) -> Tensor:
        is_chosen = self._choose(self._scheduling_seed)
        ids = tf.where_v2(is_chosen, categorical_sample(outputs, seed=self._seed), _NOT_SAMPLED)
        return tf.ensure_shape(ids, outputs.shape[:1])

    def next_inputs(  # type: ignore[override]
        self, time: Tensor, outputs: Any, state: Any, sample_ids: Tensor, name: str | None = None
    ) -> Any:
        def embedded(rows: Tensor) -> Tensor:
            return self._embedding_fn(tf.gather(sample_ids, rows))

        return (*self._mixed(time + 1, sample_ids > _NOT_SAMPLED, embedded), state)


class ScheduledOutputTrainingHelper(_Scheduled):
    """Feeds back the output itself now and then. Its sample is 1 where it does, and 0 elsewhere."""

    def __init__(
        self,
        inputs: Tensor,
        sequence_length: Tensor,
        sampling_probability: Tensor,
        time_major: bool = False,
        seed: int | None = None,
        next_inputs_fn: Callable[[Tensor], Tensor] | None = None,
        auxiliary_inputs: Tensor = None,
        name: str | None = None,
    ) -> None:
        self._seed, self._next_inputs_fn = seed, next_inputs_fn
        self._auxiliary_input_tas = None
        if auxiliary_inputs is not None:
            extra = tf.convert_to_tensor(auxiliary_inputs, name="auxiliary_inputs")
            inputs = tf.concat([inputs, extra], -1)
            self._auxiliary_input_tas = array_of_steps(
                extra if time_major else swap_batch_and_time(extra)
            )
        super().__init__(inputs, sequence_length, sampling_probability, time_major, name)

    def sample(  # type: ignore[override]
        self, time: Tensor, outputs: Any, state: Any, name: str | None = None
    ) -> Tensor:
        return tf.cast(self._choose(self._seed), tf.int32)

    def next_inputs(  # type: ignore[override]
        self, time: Tensor, outputs: Any, state: Any, sample_ids: Tensor, name: str | None = None
    ) -> Any:
        def fed_back(rows: Tensor) -> Tensor:
            own = tf.gather(outputs, rows)
            if self._next_inputs_fn is not None:
                own = self._next_inputs_fn(own)
            if self._auxiliary_input_tas is None:
                return own
            extra = self._auxiliary_input_tas.read(time + 1)
            return tf.concat([own, tf.gather(extra, rows)], -1)

        return (*self._mixed(time + 1, tf.cast(sample_ids, tf.bool), fed_back), state)
