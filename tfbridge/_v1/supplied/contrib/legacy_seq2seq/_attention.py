"""The decoder with additive attention of Vinyals et al. (2015)."""

from __future__ import annotations

from typing import Any

from tfbridge._base.types import DType, Tensor
from tfbridge._v1.overlay import module_at
from tfbridge.errors import ConfigurationError

tf = module_at("")


def _features(tensor: Tensor, name: str, rank: int) -> int:
    count = tensor.shape.with_rank(rank).as_list()[-1]
    if count is None:
        raise ConfigurationError(
            f"{name} has the shape {tensor.shape}. Its last size must be known: use set_shape."
        )
    return count


def _affine(parts: Any, units: int) -> Tensor:
    return module_at("contrib.rnn.python.ops.core_rnn_cell")._linear(parts, units, True)


class _Head:
    """Reads the memory, with variables of its own."""

    def __init__(self, number: int, memory: Tensor, depth: int) -> None:
        self._scope, self._memory, self._depth = f"Attention_{number}", memory, depth
        # Checkpoints hold this matrix as the kernel of a 1 by 1 convolution.
        to_keys = tf.get_variable(f"AttnW_{number}", [1, 1, depth, depth])
        self._keys = tf.tensordot(memory, tf.reshape(to_keys, [depth, depth]), 1)
        self._to_score = tf.get_variable(f"AttnV_{number}", [depth])

    def read(self, state: Any) -> Tensor:
        dtype = self._keys.dtype
        with tf.variable_scope(self._scope):
            query = tf.cast(_affine(tf.nest.flatten(state), self._depth), dtype)
        scores = tf.reduce_sum(tf.tanh(self._keys + query[:, None]) * self._to_score, 2)
        weights = tf.cast(tf.nn.softmax(tf.cast(scores, tf.float32)), dtype)
        return tf.reduce_sum(weights[:, :, None] * self._memory, 1)


def attention_decoder(
    decoder_inputs: list[Tensor],
    initial_state: Any,
    attention_states: Tensor,
    cell: Any,
    output_size: int | None = None,
    num_heads: int = 1,
    loop_function: Any = None,
    dtype: DType = None,
    scope: Any = None,
    initial_state_attention: bool = False,
) -> tuple[list[Tensor], Any]:
    """Unroll `cell`, and mix what each head reads into the step's output and the next input."""
    if not decoder_inputs or num_heads < 1:
        raise ConfigurationError(
            f"There are {len(decoder_inputs)} decoder_inputs, and num_heads is {num_heads}. Both "
            "must be at least 1."
        )
    depth = _features(attention_states, "attention_states", 3)
    outputs: list[Tensor] = []
    state = initial_state
    with tf.variable_scope(scope or "attention_decoder", dtype=dtype) as variables:
        heads = [_Head(number, attention_states, depth) for number in range(num_heads)]

        def joined(first: Tensor, rest: list[Tensor]) -> list[Tensor]:
            return [tf.cast(first, variables.dtype), *rest]

        if initial_state_attention:
            reads = [head.read(state) for head in heads]
        else:
            reads = [tf.zeros([tf.shape(decoder_inputs[0])[0], depth], variables.dtype)] * num_heads
        for step, value in enumerate(decoder_inputs):
            if outputs and loop_function is not None:
                with tf.variable_scope("loop_function"):
                    value = loop_function(outputs[-1], step)
            mixed = _affine(joined(value, reads), _features(value, "A decoder input", 2))
            output, state = cell(mixed, state)
            with tf.variable_scope(variables, reuse=initial_state_attention or None):
                reads = [head.read(state) for head in heads]
            with tf.variable_scope("AttnOutputProjection"):
                outputs.append(_affine(joined(output, reads), output_size or cell.output_size))
            variables.reuse_variables()
    return outputs, state
