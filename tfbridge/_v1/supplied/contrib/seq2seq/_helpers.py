"""The interface of a helper, and the helpers that feed a decoder its own predictions."""

from __future__ import annotations

import abc
from typing import Any, Callable

from tfbridge._base.types import DType, Tensor
from tfbridge._v1.supplied._errors import ArgumentTypeError
from tfbridge._v1.supplied.contrib.seq2seq._shared import embedder, tensor_of_rank, tf
from tfbridge.errors import ConfigurationError


def bernoulli_sample(
    probs: Tensor = None,
    logits: Tensor = None,
    dtype: DType = tf.int32,
    sample_shape: Any = (),
    seed: int | None = None,
) -> Tensor:
    """Draws of 0 or 1, of the shape `sample_shape` followed by that of the probabilities."""
    chances = tf.sigmoid(logits) if probs is None else tf.convert_to_tensor(probs)
    shape = tf.concat([_as_shape(sample_shape), tf.shape(chances)], 0)
    return tf.cast(tf.random_uniform(shape, dtype=chances.dtype, seed=seed) < chances, dtype)


def categorical_sample(
    logits: Tensor, dtype: DType = tf.int32, sample_shape: Any = (), seed: int | None = None
) -> Tensor:
    """Draws of a class, of the shape `sample_shape` followed by the batch axes of the logits."""
    leading, shape = _as_shape(sample_shape), tf.shape(logits)
    rows = tf.reshape(logits, [-1, shape[-1]])
    classes = tf.random.categorical(rows, tf.reduce_prod(leading), seed=seed)
    return tf.reshape(tf.cast(tf.transpose(classes), dtype), tf.concat([leading, shape[:-1]], 0))


def _as_shape(sizes: Any) -> Tensor:
    return tf.reshape(tf.convert_to_tensor(sizes, tf.int32), [-1])


class Helper(abc.ABC):
    """Tells `BasicDecoder` what to make of an output, what to read next, and when to stop."""

    @abc.abstractmethod
    def initialize(self, name: str | None = None) -> Any:
        """Give `(finished, first inputs)`."""

    @abc.abstractmethod
    def sample(self, time: Tensor, outputs: Any, state: Any, name: str | None = None) -> Tensor:
        """Give the ids that this step's outputs stand for."""

    @abc.abstractmethod
    def next_inputs(
        self, time: Tensor, outputs: Any, state: Any, sample_ids: Tensor, name: str | None = None
    ) -> Any:
        """Give `(finished, next inputs, next state)`."""

    @property
    @abc.abstractmethod
    def batch_size(self) -> Tensor:
        """The number of examples, as a scalar."""

    @property
    @abc.abstractmethod
    def sample_ids_shape(self) -> Any:
        """The shape of what `sample` gives for one example."""

    @property
    @abc.abstractmethod
    def sample_ids_dtype(self) -> DType:
        """The dtype of what `sample` gives."""


class StoredSizes(Helper):
    """A helper whose sizes are attributes. By default, a sample is one integer."""

    _batch_size: Tensor = None
    _sample_ids_shape = tf.TensorShape([])
    _sample_ids_dtype = tf.int32

    @property
    def batch_size(self) -> Tensor:
        if self._batch_size is None:
            raise ConfigurationError("The helper has no batch_size yet. Call initialize first.")
        return self._batch_size

    @property
    def sample_ids_shape(self) -> Any:
        return self._sample_ids_shape

    @property
    def sample_ids_dtype(self) -> DType:
        return self._sample_ids_dtype


class CustomHelper(StoredSizes):
    """A helper made of three functions."""

    def __init__(
        self,
        initialize_fn: Callable[[], Any],
        sample_fn: Callable[..., Tensor],
        next_inputs_fn: Callable[..., Any],
        sample_ids_shape: Any = None,
        sample_ids_dtype: DType = None,
    ) -> None:
        self._initialize_fn, self._sample_fn = initialize_fn, sample_fn
        self._next_inputs_fn = next_inputs_fn
        if sample_ids_shape:
            self._sample_ids_shape = tf.TensorShape(sample_ids_shape)
        if sample_ids_dtype is not None:
            self._sample_ids_dtype = sample_ids_dtype

    def initialize(self, name: str | None = None) -> Any:
        finished, inputs = self._initialize_fn()
        if self._batch_size is None:
            self._batch_size = tf.size(finished)
        return finished, inputs

    def sample(self, time: Tensor, outputs: Any, state: Any, name: str | None = None) -> Tensor:
        return self._sample_fn(time=time, outputs=outputs, state=state)

    def next_inputs(
        self, time: Tensor, outputs: Any, state: Any, sample_ids: Tensor, name: str | None = None
    ) -> Any:
        return self._next_inputs_fn(time=time, outputs=outputs, state=state, sample_ids=sample_ids)


class _FreeRunning(StoredSizes):
    """Starts every example unfinished, from given inputs."""

    _start_inputs: Tensor

    def initialize(self, name: str | None = None) -> Any:
        return tf.fill([self._batch_size], False), self._start_inputs


class InferenceHelper(_FreeRunning):
    """Feeds back samples of any shape, which `sample_fn` makes of the outputs."""

    def __init__(
        self,
        sample_fn: Callable[[Any], Tensor],
        sample_shape: Any,
        sample_dtype: DType,
        start_inputs: Tensor,
        end_fn: Callable[[Tensor], Tensor],
        next_inputs_fn: Callable[[Tensor], Tensor] | None = None,
    ) -> None:
        self._start_inputs = tf.convert_to_tensor(start_inputs, name="start_inputs")
        self._batch_size = tf.shape(self._start_inputs)[0]
        self._sample_ids_shape, self._sample_ids_dtype = tf.TensorShape(sample_shape), sample_dtype
        self._sample_fn, self._end_fn, self._next_inputs_fn = sample_fn, end_fn, next_inputs_fn

    def sample(self, time: Tensor, outputs: Any, state: Any, name: str | None = None) -> Tensor:
        return self._sample_fn(outputs)

    def next_inputs(
        self, time: Tensor, outputs: Any, state: Any, sample_ids: Tensor, name: str | None = None
    ) -> Any:
        inputs = self._next_inputs_fn(sample_ids) if self._next_inputs_fn else sample_ids
        return self._end_fn(sample_ids), inputs, state


def _logits(outputs: Any) -> Tensor:
    if not tf.is_tensor(outputs):
        raise ArgumentTypeError(
            f"The decoder's outputs are a {type(outputs).__name__}. To choose a token, the cell "
            "or the output layer must give one tensor of logits."
        )
    return outputs


class GreedyEmbeddingHelper(_FreeRunning):
    """Feeds back the embedding of the likeliest token, until that is `end_token`."""

    def __init__(self, embedding: Any, start_tokens: Tensor, end_token: Tensor) -> None:
        self._start_tokens = tensor_of_rank(start_tokens, "start_tokens", 1, dtype=tf.int32)
        self._end_token = tensor_of_rank(end_token, "end_token", 0, dtype=tf.int32)
        self._batch_size = tf.size(self._start_tokens)
        self._embedding_fn = embedder(embedding)
        self._start_inputs = self._embedding_fn(self._start_tokens)

    def sample(self, time: Tensor, outputs: Any, state: Any, name: str | None = None) -> Tensor:
        return tf.argmax(_logits(outputs), -1, output_type=tf.int32)

    def next_inputs(
        self, time: Tensor, outputs: Any, state: Any, sample_ids: Tensor, name: str | None = None
    ) -> Any:
        ended = tf.equal(sample_ids, self._end_token)
        return ended, embed_unless_done(self, sample_ids, ended), state


def embed_unless_done(owner: Any, ids: Tensor, finished: Tensor) -> Tensor:
    """The owner's next inputs. The last ids are not looked up: the end token may have no row."""
    goes_on = ~tf.reduce_all(finished)
    return tf.cond(goes_on, lambda: owner._embedding_fn(ids), lambda: owner._start_inputs)


class SampleEmbeddingHelper(GreedyEmbeddingHelper):
    """Draws each token from the softmax of the outputs."""

    def __init__(
        self,
        embedding: Any,
        start_tokens: Tensor,
        end_token: Tensor,
        softmax_temperature: Tensor = None,
        seed: int | None = None,
    ) -> None:
        super().__init__(embedding, start_tokens, end_token)
        self._softmax_temperature, self._seed = softmax_temperature, seed

    def sample(self, time: Tensor, outputs: Any, state: Any, name: str | None = None) -> Tensor:
        logits, temperature = _logits(outputs), self._softmax_temperature
        ids = categorical_sample(
            logits if temperature is None else logits / temperature, seed=self._seed
        )
        return tf.ensure_shape(ids, logits.shape[:-1])
