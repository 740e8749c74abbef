"""`tf.contrib.framework.nest`."""

from __future__ import annotations

from tfbridge._v1.upstream import upstream

__all__ = [  # noqa: F822
    "assert_same_structure",
    "assert_shallow_structure",
    "flatten",
    "flatten_dict_items",
    "flatten_up_to",
    "flatten_with_joined_string_paths",
    "flatten_with_tuple_paths",
    "get_traverse_shallow_structure",
    "is_nested",
    "is_sequence",
    "map_structure",
    "map_structure_up_to",
    "map_structure_with_paths",
    "map_structure_with_tuple_paths",
    "pack_sequence_as",
    "yield_flat_paths",
]

_nest = upstream("python.util.nest")
is_sequence = _nest.is_nested
globals().update({name: getattr(_nest, name) for name in __all__ if name != "is_sequence"})
