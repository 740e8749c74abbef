"""The cell that queries attention mechanisms with the output of another cell."""

from __future__ import annotations

from typing import Any, Callable, Iterable

from tfbridge._base.types import DType, Layer, Tensor
from tfbridge._v1.supplied.contrib._autograph import unconverted
from tfbridge._v1.supplied.contrib.seq2seq._attention_state import AttentionWrapperState
from tfbridge._v1.supplied.contrib.seq2seq._mechanisms import AttentionMechanism, projection
from tfbridge._v1.supplied.contrib.seq2seq._shared import (
    require,
    require_cell_and_layer,
    require_members,
    size_of,
    tf,
    zeros_for,
)
from tfbridge.errors import ConfigurationError

RNNCell: Any = tf.nn.rnn_cell.RNNCell


def compute_attention(
    attention_mechanism: Any, cell_output: Tensor, attention_state: Any, attention_layer: Layer
) -> tuple[Tensor, Tensor, Any]:
    """The attention vector, the alignments, and the mechanism's next state."""
    weights, state = attention_mechanism(cell_output, state=attention_state)
    vector = tf.matmul(weights[:, None], attention_mechanism.values)[:, 0]
    if attention_layer is not None:
        vector = attention_layer(tf.concat([cell_output, vector], 1))
    return vector, weights, state


def _side_by_side(inputs: Tensor, attention: Tensor) -> Tensor:
    return tf.concat([inputs, attention], -1)


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, (list, tuple)) else (value,)


def _one_each(value: Any, name: str, mechanisms: tuple[Any, ...]) -> Iterable[tuple[Any, Any]]:
    values = _as_tuple(value)
    if len(values) != len(mechanisms):
        raise ConfigurationError(
            f"{name} has {len(values)} entries for {len(mechanisms)} attention mechanisms. Give "
            "one for each."
        )
    return zip(values, mechanisms)


def _layers_and_width(
    cell: Any, mechanisms: tuple[Any, ...], sizes: Any, layers: Any
) -> tuple[Any, int]:
    """The attention layers, if there are any, and the width of all attention vectors together."""

    def depth(mechanism: Any) -> int:
        return tf.dimension_value(mechanism.values.shape[-1])

    if sizes is not None and layers is not None:
        raise ConfigurationError("Both attention_layer_size and attention_layer are set. Pass one.")
    if sizes is not None:
        pairs = _one_each(sizes, "attention_layer_size", mechanisms)
        made = tuple(projection(size, "attention_layer", each.dtype) for size, each in pairs)
        return made, sum(_as_tuple(sizes))
    if layers is None:
        return None, sum(map(depth, mechanisms))
    shapes = [
        layer.compute_output_shape([None, cell.output_size + depth(each)])
        for layer, each in _one_each(layers, "attention_layer", mechanisms)
    ]
    return _as_tuple(layers), sum(tf.dimension_value(shape[-1]) for shape in shapes)


class AttentionWrapper(RNNCell):
    """Gives the cell the last attention vector with each input, and attends with its output.

    Given a list of mechanisms, the state holds a tuple wherever it has a value for each.
    """

    def __init__(
        self,
        cell: Any,
        attention_mechanism: Any,
        attention_layer_size: Any = None,
        alignment_history: bool = False,
        cell_input_fn: Callable[[Tensor, Tensor], Tensor] | None = None,
        output_attention: bool = True,
        initial_cell_state: Any = None,
        name: str | None = None,
        attention_layer: Any = None,
        attention_fn: Callable[..., Any] | None = None,
        dtype: DType = None,
    ) -> None:
        super().__init__(name=name, dtype=dtype)
        mechanisms = _as_tuple(attention_mechanism)
        require_cell_and_layer(cell)
        for mechanism in mechanisms:
            require(mechanism, "attention_mechanism", AttentionMechanism)
        self._cell, self._attention_mechanisms = cell, mechanisms
        self._is_multi = isinstance(attention_mechanism, (list, tuple))
        self._alignment_history, self._output_attention = alignment_history, output_attention
        self._attention_fn = attention_fn or compute_attention
        self._cell_input_fn = _side_by_side if cell_input_fn is None else cell_input_fn
        require_members(self._cell_input_fn, "cell_input_fn", "a function", "__call__")
        self._attention_layers, self._attention_layer_size = _layers_and_width(
            cell, mechanisms, attention_layer_size, attention_layer
        )
        if initial_cell_state is not None:
            batch = size_of(tf.nest.flatten(initial_cell_state)[-1], 0)
            initial_cell_state = self._if_batch_fits(
                initial_cell_state, batch, "initial_cell_state"
            )
        # Keras's `__setattr__` would change the types of the state's tuples and lists.
        object.__setattr__(self, "_initial_cell_state", initial_cell_state)

    def _batch_size_checks(self, batch_size: Tensor, error_message: str) -> list[Any]:
        sizes = [mechanism.batch_size for mechanism in self._attention_mechanisms]
        return [tf.assert_equal(batch_size, size, message=error_message) for size in sizes]

    def _if_batch_fits(self, values: Any, batch_size: Tensor, source: str) -> Any:
        problem = (
            f"The batch size of {source} is not that of the attention's memory. For beam search, "
            "repeat the memory, its lengths and the state with tile_batch, and give zero_state "
            "batch_size * beam_width."
        )
        with tf.control_dependencies(self._batch_size_checks(batch_size, problem)):
            return tf.nest.map_structure(tf.identity, values)

    def _item_or_tuple(self, seq: Iterable[Any]) -> Any:
        return tuple(seq) if self._is_multi else next(iter(seq))

    def _state(self, cell: Any, attention: Any, time: Any, rows: Iterable[Any]) -> Any:
        """A state, from `(alignments, history, state)` for each mechanism."""
        return AttentionWrapperState(cell, attention, time, *map(self._item_or_tuple, zip(*rows)))

    @property
    def output_size(self) -> Any:
        return self._attention_layer_size if self._output_attention else self._cell.output_size

    @property
    def state_size(self) -> AttentionWrapperState:
        def sizes(mechanism: Any) -> tuple[Any, Any, Any]:
            steps = mechanism.alignments_size
            return steps, steps if self._alignment_history else (), mechanism.state_size

        rows = map(sizes, self._attention_mechanisms)
        scalar = tf.TensorShape([])
        return self._state(self._cell.state_size, self._attention_layer_size, scalar, rows)

    def zero_state(self, batch_size: Tensor, dtype: DType) -> AttentionWrapperState:
        def start(mechanism: Any) -> tuple[Any, Any, Any]:
            first, history = mechanism.initial_alignments(batch_size, dtype), ()
            if self._alignment_history:
                history = tf.TensorArray(dtype, 0, dynamic_size=True, element_shape=first.shape)
            return first, history, mechanism.initial_state(batch_size, dtype)

        with tf.name_scope(f"{type(self).__name__}ZeroState"):
            inner = self._initial_cell_state
            if inner is None and hasattr(self._cell, "zero_state"):
                inner = self._cell.zero_state(batch_size, dtype)
            elif inner is None:  # A cell of Keras.
                inner = self._cell.get_initial_state(batch_size=batch_size, dtype=dtype)
            return self._state(
                self._if_batch_fits(inner, batch_size, "zero_state"),
                zeros_for(self._attention_layer_size, batch_size, dtype),
                tf.constant(0),
                map(start, self._attention_mechanisms),
            )

    @unconverted
    def call(self, inputs: Tensor, state: AttentionWrapperState) -> tuple[Tensor, Any]:
        require(state, "state", AttentionWrapperState)
        query, inner = self._cell(self._cell_input_fn(inputs, state.attention), state.cell_state)
        query = self._if_batch_fits(query, size_of(query, 0), "the cell's output")
        vectors, rows = [], []
        for index, mechanism in enumerate(self._attention_mechanisms):
            own, history = state.attention_state, state.alignment_history
            if self._is_multi:
                own, history = own[index], history[index]
            layer = self._attention_layers[index] if self._attention_layers else None
            vector, weights, own = self._attention_fn(mechanism, query, own, layer)
            history = history.write(state.time, weights) if self._alignment_history else ()
            vectors.append(vector)
            rows.append((weights, history, own))
        attention = tf.concat(vectors, 1)
        output = attention if self._output_attention else query
        return output, self._state(inner, attention, state.time + 1, rows)
