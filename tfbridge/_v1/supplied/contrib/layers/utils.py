"""`tf.contrib.layers.utils`: named outputs, and conditions that may be known in advance."""

from __future__ import annotations

import collections as containers
from typing import Any, Callable

from tfbridge._v1.overlay import module_at
from tfbridge.errors import ConfigurationError

__all__ = [
    "channel_dimension",
    "collect_named_outputs",
    "constant_value",
    "convert_collection_to_dict",
    "get_tensor_aliases",
    "get_variable_collections",
    "last_dimension",
    "n_positive_integers",
    "smart_cond",
    "two_element_tuple",
]

tf = module_at("")


def collect_named_outputs(collections: Any, alias: str, outputs: Any) -> Any:
    if collections:
        outputs.aliases = [*getattr(outputs, "aliases", ()), alias.rstrip("/")]
        tf.add_to_collections(collections, outputs)
    return outputs


def get_tensor_aliases(tensor: Any) -> list[str]:
    own_name = tensor.op.name if tensor.name.endswith(":0") else tensor.name
    return getattr(tensor, "aliases", [own_name])


def convert_collection_to_dict(collection: str, clear_collection: bool = False) -> dict[str, Any]:
    by_alias: dict[str, Any] = containers.OrderedDict()
    for tensor in tf.get_collection(collection):
        by_alias.update(dict.fromkeys(get_tensor_aliases(tensor), tensor))
    if clear_collection:
        tf.get_default_graph().clear_collection(collection)
    return by_alias


def constant_value(value_or_tensor_or_var: Any, dtype: Any = None) -> Any:
    """The value, if it is known while the graph is built; else None."""
    value = value_or_tensor_or_var
    if value is None:
        raise ConfigurationError("Expected a bool, a number or a tensor, but got None.")
    if not isinstance(value, (tf.Tensor, tf.Variable)) and not tf.is_tensor(value):
        return value
    if dtype and value.dtype != dtype:
        raise ConfigurationError(f"Expected a tensor of {dtype!r}, but got {value!r}.")
    return tf.get_static_value(value) if isinstance(value, tf.Tensor) else None


def smart_cond(pred: Any, fn1: Callable[[], Any], fn2: Callable[[], Any], name: Any = None) -> Any:
    known = constant_value(pred)
    if known is None:
        return tf.cond(pred, fn1, fn2, name=name)
    return fn1() if known else fn2()


def get_variable_collections(variables_collections: Any, name: str) -> Any:
    is_per_kind = isinstance(variables_collections, dict)
    return variables_collections.get(name) if is_per_kind else variables_collections


def channel_dimension(shape: Any, data_format: str, min_rank: int = 1) -> int:
    axis = 1 if data_format == "channels_first" else -1
    size = shape.as_list()[axis] if (shape.ndims or 0) >= max(min_rank, 1) else None
    if size is None:
        raise ConfigurationError(
            f"The input needs at least {min_rank} axes and a known size on axis {axis}, but its "
            f"shape is {shape}. Declare it with set_shape or tf.reshape."
        )
    return size


def last_dimension(shape: Any, min_rank: int = 1) -> int:
    return channel_dimension(shape, "channels_last", min_rank)


def n_positive_integers(n: int, value: Any) -> tuple[int, ...]:
    """One size for each of `n` axes, from one for all or from a sequence."""
    is_sequence = hasattr(value, "__len__") and getattr(value, "ndim", 1) != 0
    try:
        sizes = tuple(int(size) for size in (value if is_sequence else [value] * n))
    except (TypeError, ValueError):
        sizes = ()
    if len(sizes) != n or min(sizes) < 1:
        raise ConfigurationError(f"Expected a positive integer or {n} of them, but got {value!r}.")
    return sizes


def two_element_tuple(int_or_tuple: Any) -> tuple[int, ...]:
    return n_positive_integers(2, int_or_tuple)
