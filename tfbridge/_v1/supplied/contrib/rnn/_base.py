"""What the cells of `tf.contrib.rnn` are built from."""

from __future__ import annotations

from typing import Any

from tfbridge._v1.overlay import module_at
from tfbridge._v1.supplied._errors import ArgumentTypeError
from tfbridge.errors import ConfigurationError

tf = module_at("")
RNNCell: Any = tf.nn.rnn_cell.RNNCell
LSTMStateTuple: Any = tf.nn.rnn_cell.LSTMStateTuple
# It is not exported, and lives in another package on each version.
LayerRNNCell: Any = next(
    base for base in tf.nn.rnn_cell.GRUCell.__mro__ if base.__name__ == "LayerRNNCell"
)


def width(shape: Any) -> int:
    """The number of features in a batch of vectors."""
    shape = tf.TensorShape(shape)
    if shape.ndims != 2 or shape.as_list()[1] is None:
        raise ConfigurationError(
            f"A cell needs inputs of the shape (batch, features) with the features known, not "
            f"{shape}. Set the shape with tf.reshape or set_shape."
        )
    return shape.as_list()[1]


def require_positive(**sizes: int) -> None:
    for name, size in sizes.items():
        if size < 1:
            raise ConfigurationError(f"{name} is {size}. It must be at least 1.")


def require_cell(cell: Any) -> None:
    # Looking at the class first keeps properties from being evaluated.
    lacking = [
        name
        for name in ("state_size", "output_size", "__call__")
        if not (hasattr(type(cell), name) or hasattr(cell, name))
    ]
    if lacking:
        raise ArgumentTypeError(f"{cell!r} has no {lacking[0]}. Pass an RNNCell.")


class Affine:
    """A `kernel` and a `bias`, made in the variable scope of the first call."""

    def __init__(
        self, use_bias: bool = True, bias_initializer: Any = None, kernel_initializer: Any = None
    ) -> None:
        self._use_bias, self._kernel_initializer = use_bias, kernel_initializer
        self._bias_initializer = (
            tf.zeros_initializer() if bias_initializer is None else bias_initializer
        )
        self._kernel = self._bias = None

    def __call__(self, inputs: Any, units: int) -> Any:
        parts = tf.nest.flatten(inputs)
        joined = parts[0] if len(parts) == 1 else tf.concat(parts, 1)
        if self._kernel is None:
            self.build(width(joined.shape), units, joined.dtype)
        product = tf.matmul(joined, self._kernel)
        return tf.nn.bias_add(product, self._bias) if self._use_bias else product

    def build(self, rows: int, units: int, dtype: Any) -> None:
        self._kernel = tf.get_variable("kernel", [rows, units], dtype, self._kernel_initializer)
        if self._use_bias:
            with tf.variable_scope(tf.get_variable_scope()) as unpartitioned:
                unpartitioned.set_partitioner(None)
                self._bias = tf.get_variable("bias", [units], dtype, self._bias_initializer)


class Sized:
    """For a cell that sets `_sizes` to the size of its state and that of its output."""

    _sizes: tuple[Any, Any]

    @property
    def state_size(self) -> Any:
        return self._sizes[0]

    @property
    def output_size(self) -> Any:
        return self._sizes[1]


def blend(share: Any, old: Any, new: Any) -> Any:
    """`share` of `old`, and the rest of `new`."""
    return share * old + (1 - share) * new


def zeros_variable(name: str, size: int, dtype: Any) -> Any:
    return tf.get_variable(name, [size], dtype, tf.zeros_initializer())


def sharded_matrix(name: str, rows: int, columns: int, dtype: Any, shards: int) -> Any:
    """A matrix whose rows are dealt out to the variables `name_0`, `name_1` and so on."""
    if shards > rows:
        raise ConfigurationError(f"{name} has {rows} rows for {shards} shards. Use fewer shards.")
    pieces = [
        tf.get_variable(f"{name}_{n}", [len(range(n, rows, shards)), columns], dtype)
        for n in range(shards)
    ]
    return pieces[0] if shards == 1 else tf.concat(pieces, 0)


def layer_normalized(scope: str, values: Any, gain: float, shift: float) -> Any:
    """Each row at a mean of 0 and a variance of 1, then scaled and moved by two variables."""
    with tf.variable_scope(scope):
        gamma, beta = (
            tf.get_variable(
                name, [width(values.shape)], values.dtype, tf.constant_initializer(start)
            )
            for name, start in (("gamma", gain), ("beta", shift))
        )
        mean, variance = tf.nn.moments(values, [1], keepdims=True)
        epsilon = 1e-3 if values.dtype == tf.float16 else 1e-12
        return tf.nn.batch_normalization(values, mean, variance, beta, gamma, epsilon)
