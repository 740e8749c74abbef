"""Shapes and argument checks that decoders, helpers and attention have in common."""

from __future__ import annotations

import functools
from typing import Any, Callable

from tfbridge._base.types import DType, Layer, Tensor
from tfbridge._v1.overlay import module_at
from tfbridge._v1.supplied._errors import ArgumentTypeError
from tfbridge.errors import ConfigurationError

tf = module_at("")


def size_of(tensor: Tensor, axis: int) -> Tensor:
    """The size of an axis: a number if it is known, and otherwise a tensor."""
    return tf.dimension_value(tensor.shape[axis]) or tf.shape(tensor)[axis]


def swap_batch_and_time(tensor: Tensor) -> Tensor:
    rank = tensor.shape.ndims
    if rank is None:
        return tf.transpose(tensor, tf.concat([[1, 0], tf.range(2, tf.rank(tensor))], 0))
    return tensor if rank < 2 else tf.transpose(tensor, [1, 0, *range(2, rank)])


def zeros_for(sizes: Any, batch_size: Tensor, dtype: DType) -> Any:
    """A batch of zeros for each size in a nest of numbers, scalar tensors and shapes."""

    def zeros(size: Any) -> Tensor:
        inner = [size] if tf.is_tensor(size) else tf.TensorShape(size).as_list()
        return tf.zeros([batch_size, *inner], dtype)

    return tf.nest.map_structure(zeros, sizes)


def tensor_of_rank(value: Any, name: str, *ranks: int, dtype: DType = None) -> Tensor:
    tensor = tf.convert_to_tensor(value, dtype, name=name)
    if tensor.shape.ndims not in ranks:
        kinds = " or ".join(("a scalar", "a vector")[rank] for rank in ranks)
        raise ConfigurationError(f"{name} has the shape {tensor.shape}. It must be {kinds}.")
    return tensor


def require(value: Any, name: str, kind: type) -> None:
    if not isinstance(value, kind):
        raise ArgumentTypeError(f"{name} is {value!r}. It must be of the class {kind.__name__}.")


def require_members(value: Any, name: str, kind: str, *members: str) -> None:
    for member in members:
        if not (hasattr(type(value), member) or hasattr(value, member)):
            raise ArgumentTypeError(f"{name} is {value!r}, which has no {member}. Pass {kind}.")


def require_cell_and_layer(cell: Any, output_layer: Layer = None) -> None:
    require_members(cell, "cell", "an RNNCell", "state_size", "output_size", "__call__")
    if output_layer is not None:
        kind = "a layer object, such as tf.layers.Dense(units)"
        require_members(output_layer, "output_layer", kind, "compute_output_shape")


def projected_size(cell: Any, layer: Layer) -> Any:
    """The size of one example of the cell's output, once it has been through the layer."""
    if layer is None:
        return cell.output_size
    batched = tf.nest.map_structure(tf.TensorShape([None]).concatenate, cell.output_size)
    return tf.nest.map_structure(lambda shape: shape[1:], layer.compute_output_shape(batched))


def embedder(embedding: Any) -> Callable[[Tensor], Tensor]:
    """A function from ids to vectors, given one or given a table."""
    if callable(embedding):
        return embedding
    return functools.partial(tf.nn.embedding_lookup, embedding)
