"""Cells that add a projection, an embedding, attention or a highway to another cell."""

from __future__ import annotations

from typing import Any

from tfbridge._v1.supplied.contrib._autograph import unconverted
from tfbridge._v1.supplied.contrib.rnn._base import (
    Affine,
    RNNCell,
    require_cell,
    require_positive,
    tf,
    width,
)
from tfbridge._v1.upstream import upstream
from tfbridge.errors import ConfigurationError


class _Wrapper(RNNCell):
    """Has the sizes and the zero state of the cell inside it."""

    def __init__(self, cell: Any, reuse: Any) -> None:
        super().__init__(_reuse=reuse)
        require_cell(cell)
        self._cell = cell

    @property
    def state_size(self) -> Any:
        return self._cell.state_size

    @property
    def output_size(self) -> Any:
        return self._cell.output_size

    def zero_state(self, batch_size: Any, dtype: Any) -> Any:
        with tf.name_scope(f"{type(self).__name__}ZeroState"):
            return self._cell.zero_state(batch_size, dtype)


class EmbeddingWrapper(_Wrapper):
    def __init__(
        self,
        cell: Any,
        embedding_classes: int,
        embedding_size: int,
        initializer: Any = None,
        reuse: Any = None,
    ) -> None:
        super().__init__(cell, reuse)
        require_positive(embedding_classes=embedding_classes, embedding_size=embedding_size)
        self._embedding_classes, self._embedding_size = embedding_classes, embedding_size
        self._initializer = initializer

    @unconverted
    def call(self, inputs: Any, state: Any) -> Any:
        unit_variance = tf.random_uniform_initializer(-(3**0.5), 3**0.5)
        with tf.device("/cpu:0"):
            table = tf.get_variable(
                "embedding",
                [self._embedding_classes, self._embedding_size],
                tf.nest.flatten(state)[0].dtype,
                self._initializer or tf.get_variable_scope().initializer or unit_variance,
            )
            return self._cell(tf.nn.embedding_lookup(table, tf.reshape(inputs, [-1])), state)


class _Projecting(_Wrapper):
    def __init__(self, cell: Any, units: int, activation: Any, reuse: Any) -> None:
        super().__init__(cell, reuse)
        self._units, self._activation, self._affine = units, activation, Affine()

    def _project(self, values: Any) -> Any:
        values = self._affine(values, self._units)
        return self._activation(values) if self._activation else values


class InputProjectionWrapper(_Projecting):
    def __init__(
        self,
        cell: Any,
        num_proj: int,
        activation: Any = None,
        input_size: Any = None,  # Without effect in 1.15 too.
        reuse: Any = None,
    ) -> None:
        super().__init__(cell, num_proj, activation, reuse)

    @unconverted
    def call(self, inputs: Any, state: Any) -> Any:
        return self._cell(self._project(inputs), state)


class OutputProjectionWrapper(_Projecting):
    def __init__(
        self, cell: Any, output_size: int, activation: Any = None, reuse: Any = None
    ) -> None:
        require_positive(output_size=output_size)
        super().__init__(cell, output_size, activation, reuse)

    @property
    def output_size(self) -> int:
        return self._units

    @unconverted
    def call(self, inputs: Any, state: Any) -> Any:
        output, state = self._cell(inputs, state)
        return self._project(output), state


class HighwayWrapper(_Wrapper):
    """Mixes the cell's input into its output, through learned gates."""

    def __init__(
        self, cell: Any, couple_carry_transform_gates: bool = True, carry_bias_init: float = 1.0
    ) -> None:
        super().__init__(cell, None)
        self._coupled, self._carry_bias = couple_carry_transform_gates, carry_bias_init

    # Not `call`: the gates belong to the caller's variable scope.
    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> Any:
        outputs, state = self._cell(inputs, state, scope=scope)
        return tf.nest.map_structure(self._mix, inputs, outputs), state

    def _mix(self, before: Any, after: Any) -> Any:
        before.shape.assert_is_compatible_with(after.shape)
        units = width(before.shape)

        def gate(name: str, start: float) -> Any:
            kernel = tf.get_variable(f"{name}_w", [units, units])
            bias = tf.get_variable(f"{name}_b", [units], initializer=tf.constant_initializer(start))
            return tf.sigmoid(tf.nn.xw_plus_b(before, kernel, bias))

        carry = gate("carry", self._carry_bias)
        transform = 1 - carry if self._coupled else gate("transform", -self._carry_bias)
        return carry * before + transform * after


class AttentionCellWrapper(RNNCell):
    """Attends to its own last `attn_length` outputs, which it keeps in its state."""

    def __init__(
        self,
        cell: Any,
        attn_length: int,
        attn_size: int | None = None,
        attn_vec_size: int | None = None,
        input_size: int | None = None,
        state_is_tuple: bool = True,
        reuse: Any = None,
    ) -> None:
        super().__init__(_reuse=reuse)
        require_cell(cell)
        require_positive(attn_length=attn_length)
        if tf.nest.is_nested(cell.state_size) and not state_is_tuple:
            raise ConfigurationError(
                f"The cell's state is a tuple, {cell.state_size}. Pass state_is_tuple=True."
            )
        self._cell, self._length, self._input_size = cell, attn_length, input_size
        self._size = attn_size or cell.output_size
        self._key_size = attn_vec_size or self._size
        self._state_is_tuple = state_is_tuple
        self._to_input, self._to_query, self._to_output = Affine(), Affine(), Affine()

    @property
    def state_size(self) -> Any:
        return self._part_sizes() if self._state_is_tuple else sum(self._part_sizes())

    @property
    def output_size(self) -> int:
        return self._size

    def _part_sizes(self) -> tuple[Any, int, int]:
        return self._cell.state_size, self._size, self._length * self._size

    @unconverted
    def call(self, inputs: Any, state: Any) -> Any:
        parts = state if self._state_is_tuple else tf.split(state, list(self._part_sizes()), 1)
        inner, context, history = parts
        inputs = self._to_input([inputs, context], self._input_size or width(inputs.shape))
        output, inner = self._cell(inputs, inner)
        with tf.variable_scope("attention"):
            context = self._attend(inner, tf.reshape(history, [-1, self._length, self._size]))
        with tf.variable_scope("attn_output_projection"):
            output = self._to_output([output, context], self._size)
        parts = inner, context, tf.concat([history[:, self._size :], output], 1)
        return output, parts if self._state_is_tuple else tf.concat(parts, 1)

    def _attend(self, query: Any, history: Any) -> Any:
        to_keys = tf.get_variable("attn_w", [1, 1, self._size, self._key_size])
        to_score = tf.get_variable("attn_v", [self._key_size])
        keys = tf.tensordot(history, to_keys[0, 0], 1)
        match = tf.tanh(keys + self._to_query(query, self._key_size)[:, None])
        attention = tf.nn.softmax(tf.reduce_sum(to_score * match, 2))
        return tf.reduce_sum(attention[:, :, None] * history, 1)


class CompiledWrapper(_Wrapper):
    """Marks the cell's ops for XLA."""

    def __init__(self, cell: Any, compile_stateful: bool = False) -> None:
        super().__init__(cell, None)
        self._compile_stateful = compile_stateful

    # Not `call`: the wrapper adds no variable scope.
    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> Any:
        registry = upstream("python.framework.op_def_registry")

        def is_compiled(node: Any) -> bool:
            return self._compile_stateful or not registry.get(node.op).is_stateful

        with tf.xla.experimental.jit_scope(is_compiled):
            return self._cell(inputs, state, scope=scope)
