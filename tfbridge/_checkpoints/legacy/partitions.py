"""Cuts a file's whole variables into the parts of a loop's partitioned ones."""

from __future__ import annotations

import collections
from typing import Any, Mapping, Sequence

from tfbridge._base.types import Variable
from tfbridge._checkpoints.contents import Stored
from tfbridge._checkpoints.legacy.by_name import is_slot_name
from tfbridge._checkpoints.legacy.found import Weight
from tfbridge._checkpoints.renaming import Names
from tfbridge._tf.variables import name_of, unwrap


def split(
    weights: Sequence[Weight], variables: Mapping[str, Variable], names: Names
) -> tuple[dict[str, Weight], list[Weight]]:
    """The weight for each part's key, and the other weights.

    Among the others, a slot that the loop has yet to make is cut as its variable is.
    """
    wholes = collections.defaultdict(list)
    for key, variable in variables.items():
        place = getattr(unwrap(variable), "_save_slice_info", None)
        if place is not None:
            wholes[place.full_name, tuple(map(int, place.full_shape))].append((key, place))
    pairs: dict[str, Weight] = {}
    rest: list[Weight] = []
    for weight in weights:
        wanted, shape = names.given_for(weight.label) or weight.label, weight.stored.shape
        owner, _, slot = wanted.rpartition("/")
        if (wanted, shape) in wholes:
            for key, place in wholes[wanted, shape]:
                pairs[key] = Weight(_part(weight.stored, place), name_of(variables[key]))
        elif (owner, shape) in wholes and is_slot_name(wanted):
            rest.extend(
                Weight(_part(weight.stored, place), f"{name_of(variables[key])}/{slot}")
                for key, place in wholes[owner, shape]
            )
        else:
            rest.append(weight)
    return pairs, rest


def _part(whole: Stored, place: Any) -> Stored:
    shape = tuple(map(int, place.var_shape))
    index = tuple(slice(start, start + size) for start, size in zip(place.var_offset, shape))
    name = f"{whole.name}[{', '.join(f'{axis.start}:{axis.stop}' for axis in index)}]"
    return Stored(name, shape, whole.dtype, lambda: whole.read()[index].copy())
