"""The named arrays that a call takes and gives."""

from __future__ import annotations

import dataclasses
from typing import Any, Iterator, Sequence

import numpy as np

from tfbridge._base import nest
from tfbridge._base.types import Array, Data
from tfbridge._verify.arrays import is_numeric
from tfbridge._verify.probes.variables import plain


@dataclasses.dataclass
class Input:
    name: str
    array: Array
    can_be_replaced: bool = True
    is_setting: bool = False  # A lone number such as a rate or a flag, which a port need not feed.
    # Its shape as far as that is fixed. None stands for any size.
    shape: Sequence[int | None] | None = None
    replacement: Array | None = None

    def takes(self, shape: tuple[int, ...]) -> bool:
        fixed = (None,) * len(shape) if self.shape is None else self.shape
        return len(fixed) == len(shape) and all(a in (None, b) for a, b in zip(fixed, shape))


def arrays_in(value: Data) -> Iterator[Array]:
    """The numbers or the text in a value, the latter as an array of `bytes` objects."""
    if hasattr(value, "tocsr"):
        value = value.tocsr().data
    elif hasattr(value, "dense_shape") or hasattr(value, "flat_values"):
        value = getattr(value, "flat_values", value.values)
    if hasattr(value, "graph") and hasattr(value, "op") and not hasattr(value, "_numpy"):
        return  # A symbolic tensor or a variable, which is no data.
    try:
        array = plain(np.asarray(value, object if isinstance(value, bytes) else None))
    except (ValueError, TypeError, NotImplementedError):
        array = np.asarray(None)
    if is_numeric(array):
        yield array
    elif array.dtype.kind == "c":
        yield np.stack([array.real, array.imag], -1)
    elif all(isinstance(item, (str, bytes)) for item in array.flat):
        items = [item.encode() if isinstance(item, str) else bytes(item) for item in array.flat]
        yield np.array(items, object).reshape(array.shape)
    elif isinstance(value, (list, tuple)):
        for part in value:
            yield from arrays_in(part)


def is_array_as_a_list(value: Any) -> bool:
    return type(value) is list and not any(hasattr(item, "shape") for item in value[:1])


def inputs_in(name: str, value: Data) -> list[Input]:
    """Those of one leaf. A sparse or ragged one is compared by its values, and never replaced."""
    found = list(arrays_in(value))
    is_dense = not any(hasattr(value, mark) for mark in ("tocsr", "dense_shape", "flat_values"))
    return [Input(name, array, is_dense and len(found) == 1, not array.ndim) for array in found]


class Arguments:
    """The inputs in some nested values, and the same values with the inputs' replacements."""

    def __init__(self, named: dict[str, Data]) -> None:
        self._values = list(named.values())
        self._leaves: list[tuple[Data, list[Input]]] = []
        self.inputs: list[Input] = []
        for name, value in named.items():
            labelled = nest.labelled_leaves(value, name, is_array_as_a_list)
            leaves = [(leaf, inputs_in(label, leaf)) for label, leaf in labelled]
            self._leaves += leaves
            # A graph's dataset gives a dict's items in the order of their keys.
            found = (each for _, inputs in leaves for each in inputs)
            self.inputs += sorted(found, key=lambda each: each.name.replace("]", " "))

    def replaced(self, convert: Any = np.asarray) -> list[Data]:
        if all(each.replacement is None for each in self.inputs):
            return self._values
        leaves = [
            convert(inputs[0].replacement) if inputs and inputs[0].replacement is not None else leaf
            for leaf, inputs in self._leaves
        ]
        # In a tuple, because a list of plain values would count as one array.
        return list(nest.with_leaves(tuple(self._values), leaves, is_array_as_a_list))


def outputs_in(name: str, result: Data) -> list[tuple[str, Array]]:
    """The numbers in a result. Text is left out, since most of it is a summary or an image."""
    leaves = nest.labelled_leaves(result, name)
    return [(label, a) for label, leaf in leaves for a in arrays_in(leaf) if is_numeric(a)]
