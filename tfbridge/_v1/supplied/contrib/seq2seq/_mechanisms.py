"""Attention mechanisms: callables from a query and their last state to alignments.

Subclasses in users' code read the attributes with an underscore, so those keep 1.15's names.
"""

from __future__ import annotations

import functools
from typing import Any, Callable

from tfbridge._base.types import DType, Layer, Tensor
from tfbridge._v1.supplied.contrib.seq2seq import _scores
from tfbridge._v1.supplied.contrib.seq2seq._shared import require_members, size_of, tf, zeros_for


class AttentionMechanism:
    """What `AttentionWrapper` takes."""

    @property
    def alignments_size(self) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} must define alignments_size.")

    @property
    def state_size(self) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} must define state_size.")


def _view(attribute: str) -> Any:
    return property(lambda self: getattr(self, attribute))


class BaseMechanism(AttentionMechanism):
    """Masks a memory of the shape (batch, time, ...), and projects it to keys once."""

    query_layer = _view("_query_layer")
    memory_layer = _view("_memory_layer")
    keys = _view("_keys")
    values = _view("_values")
    batch_size = _view("_batch_size")
    alignments_size = _view("_alignments_size")
    state_size = _view("_alignments_size")

    def __init__(
        self,
        query_layer: Layer,
        memory: Tensor,
        probability_fn: Callable[[Tensor, Tensor], Tensor],
        memory_sequence_length: Tensor = None,
        memory_layer: Layer = None,
        check_inner_dims_defined: bool = True,
        score_mask_value: Tensor = None,
        custom_key_value_fn: Callable[[Tensor, Tensor], Any] | None = None,
        name: str | None = None,
    ) -> None:
        require_members(probability_fn, "probability_fn", "a function", "__call__")
        self._query_layer, self._memory_layer = query_layer, memory_layer
        with tf.name_scope(name, "BaseAttentionMechanismInit"):
            values = _scores.prepare_memory(
                memory, memory_sequence_length, None, check_inner_dims_defined
            )
            keys = values if memory_layer is None else memory_layer(values)
            self.dtype = keys.dtype.base_dtype.name
            if custom_key_value_fn is not None:
                keys, values = custom_key_value_fn(keys, values)
            self._keys, self._values = keys, values
            self._batch_size, self._alignments_size = size_of(keys, 0), size_of(keys, 1)
        padding = float("-inf") if score_mask_value is None else score_mask_value

        def alignments(score: Tensor, prev: Tensor) -> Tensor:
            masked = _scores.mask_score(score, memory_sequence_length, None, padding)
            return probability_fn(masked, prev)

        self._probability_fn = alignments

    def initial_alignments(self, batch_size: Tensor, dtype: DType) -> Tensor:
        return zeros_for(self._alignments_size, batch_size, dtype)

    def initial_state(self, batch_size: Tensor, dtype: DType) -> Tensor:
        return self.initial_alignments(batch_size, dtype)


class BaseMonotonicMechanism(BaseMechanism):
    """Starts with all of its attention on the first entry of the memory."""

    def initial_alignments(self, batch_size: Tensor, dtype: DType) -> Tensor:
        return tf.one_hot(tf.fill([batch_size], 0), self._alignments_size, dtype=dtype)


def projection(units: int, name: str, dtype: DType) -> Layer:
    return tf.layers.Dense(units, use_bias=False, name=name, dtype=dtype or tf.float32)


def _of_score_alone(probability_fn: Any) -> Callable[[Tensor, Tensor], Tensor]:
    return lambda score, state: (probability_fn or tf.nn.softmax)(score)


def _monotonic(noise: float, seed: int | None, mode: str) -> Callable[[Tensor, Tensor], Tensor]:
    return functools.partial(
        _scores.monotonic_alignments, sigmoid_noise=noise, mode=mode, seed=seed
    )


def _scalar(name: str, start: float, dtype: DType) -> Tensor:
    return tf.get_variable(name, (), dtype, tf.constant_initializer(start))


def _multiplicative(mechanism: Any, query: Tensor) -> Tensor:
    gain = _scalar("attention_g", 1, query.dtype) if mechanism._scale else None
    return _scores.luong_score(query, mechanism._keys, gain)


def _additive(mechanism: Any, query: Tensor) -> Tensor:
    units, dtype = mechanism._num_units, query.dtype
    if mechanism.query_layer is not None:
        query = mechanism.query_layer(query)
    weights = [tf.get_variable("attention_v", [units], dtype)]
    if mechanism._normalize:
        weights.append(_scalar("attention_g", units**-0.5, dtype))
        weights.append(tf.get_variable("attention_b", [units], dtype, tf.zeros_initializer()))
    return _scores.bahdanau_score(query, mechanism._keys, *weights)


def _align(
    mechanism: Any, scope: str, score_fn: Any, query: Tensor, state: Tensor, bias: Any = None
) -> tuple[Tensor, Tensor]:
    """The alignments twice, since they are also the next state."""
    with tf.variable_scope(None, scope):
        score = score_fn(mechanism, query)
        if bias is not None:
            score += tf.get_variable("attention_score_bias", None, score.dtype, bias)
    return (mechanism._probability_fn(score, state),) * 2


class LuongAttention(BaseMechanism):
    """Multiplicative attention (Luong et al., 2015). `scale` adds a learned gain."""

    def __init__(
        self,
        num_units: int,
        memory: Tensor,
        memory_sequence_length: Tensor = None,
        scale: bool = False,
        probability_fn: Callable[[Tensor], Tensor] | None = None,
        score_mask_value: Tensor = None,
        dtype: DType = None,
        custom_key_value_fn: Callable[[Tensor, Tensor], Any] | None = None,
        name: str = "LuongAttention",
    ) -> None:
        self._num_units, self._scale, self._name = num_units, scale, name
        super().__init__(
            None,
            memory,
            _of_score_alone(probability_fn),
            memory_sequence_length,
            projection(num_units, "memory_layer", dtype),
            score_mask_value=score_mask_value,
            custom_key_value_fn=custom_key_value_fn,
            name=name,
        )

    def __call__(self, query: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        return _align(self, "luong_attention", _multiplicative, query, state)


class BahdanauAttention(BaseMechanism):
    """Additive attention (Bahdanau et al., 2015). `normalize` adds weight normalization."""

    def __init__(
        self,
        num_units: int,
        memory: Tensor,
        memory_sequence_length: Tensor = None,
        normalize: bool = False,
        probability_fn: Callable[[Tensor], Tensor] | None = None,
        score_mask_value: Tensor = None,
        dtype: DType = None,
        custom_key_value_fn: Callable[[Tensor, Tensor], Any] | None = None,
        name: str = "BahdanauAttention",
    ) -> None:
        self._num_units, self._normalize, self._name = num_units, normalize, name
        super().__init__(
            projection(num_units, "query_layer", dtype),
            memory,
            _of_score_alone(probability_fn),
            memory_sequence_length,
            projection(num_units, "memory_layer", dtype),
            score_mask_value=score_mask_value,
            custom_key_value_fn=custom_key_value_fn,
            name=name,
        )

    def __call__(self, query: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        return _align(self, "bahdanau_attention", _additive, query, state)


class LuongMonotonicAttention(BaseMonotonicMechanism):
    """Multiplicative scores, and alignments that never move back."""

    def __init__(
        self,
        num_units: int,
        memory: Tensor,
        memory_sequence_length: Tensor = None,
        scale: bool = False,
        score_mask_value: Tensor = None,
        sigmoid_noise: float = 0.0,
        sigmoid_noise_seed: int | None = None,
        score_bias_init: float = 0.0,
        mode: str = "parallel",
        dtype: DType = None,
        name: str = "LuongMonotonicAttention",
    ) -> None:
        self._num_units, self._scale, self._name = num_units, scale, name
        self._score_bias_init = score_bias_init
        super().__init__(
            None,
            memory,
            _monotonic(sigmoid_noise, sigmoid_noise_seed, mode),
            memory_sequence_length,
            projection(num_units, "memory_layer", dtype),
            score_mask_value=score_mask_value,
            name=name,
        )

    def __call__(self, query: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        scope = "luong_monotonic_attention"
        return _align(self, scope, _multiplicative, query, state, self._score_bias_init)


class BahdanauMonotonicAttention(BaseMonotonicMechanism):
    """Additive scores, and alignments that never move back."""

    def __init__(
        self,
        num_units: int,
        memory: Tensor,
        memory_sequence_length: Tensor = None,
        normalize: bool = False,
        score_mask_value: Tensor = None,
        sigmoid_noise: float = 0.0,
        sigmoid_noise_seed: int | None = None,
        score_bias_init: float = 0.0,
        mode: str = "parallel",
        dtype: DType = None,
        name: str = "BahdanauMonotonicAttention",
    ) -> None:
        self._num_units, self._normalize, self._name = num_units, normalize, name
        self._score_bias_init = score_bias_init
        super().__init__(
            projection(num_units, "query_layer", dtype),
            memory,
            _monotonic(sigmoid_noise, sigmoid_noise_seed, mode),
            memory_sequence_length,
            projection(num_units, "memory_layer", dtype),
            score_mask_value=score_mask_value,
            name=name,
        )

    def __call__(self, query: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        scope = "bahdanau_monotonic_attention"
        return _align(self, scope, _additive, query, state, self._score_bias_init)
