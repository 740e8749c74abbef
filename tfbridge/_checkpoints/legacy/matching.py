"""Pairs a file's weights with a loop's variables. Where it would have to guess, it refuses."""

from __future__ import annotations

import collections
import re
from typing import Any, Callable, Hashable, Iterator, Mapping, NamedTuple, Sequence, Tuple

from tfbridge._base.pairing import listing
from tfbridge._base.types import Layer, Variable
from tfbridge._checkpoints.legacy.found import Weight, natural
from tfbridge._checkpoints.renaming import Names
from tfbridge._checkpoints.structure import Structure, is_network
from tfbridge._tf.keras.layers import is_layer
from tfbridge._tf.variables import name_of, unwrap
from tfbridge.errors import PairingError

_ROLES = {
    **{role: role for role in ("kernel", "recurrent_kernel", "pointwise_kernel", "bias")},
    **{role: role for role in ("gamma", "beta", "moving_mean", "moving_variance", "embeddings")},
    "depthwise_kernel": "kernel",
    "biases": "bias",
}


class LiveVariable(NamedTuple):
    """A variable of the loop, with the same clues that a `Weight` has."""

    key: str
    shape: tuple[int | None, ...]
    label: str
    path: str
    holder: str
    rank: int | None  # In Keras's order of the holder's layers.


_Clue = Tuple[Callable[[Weight], Hashable], Callable[[LiveVariable], Hashable]]


def match(
    weights: Sequence[Weight], structure: Structure, skipped: set[str], names: Names, partial: bool
) -> dict[str, Weight]:
    """The weight for each key that has one."""
    places = [place for place in _places(structure) if place.key not in skipped]
    pairs = _as_named(weights, places, names)
    given = set(pairs)
    unclear: list[tuple[list[Weight], list[LiveVariable]]] = []
    for old_kind, new_kind in _CLUES:
        taken = {weight.stored.name for weight in pairs.values()}
        old = _grouped([w for w in weights if w.stored.name not in taken], old_kind)
        # A weaker clue must not settle what a stronger one found to be in doubt.
        doubted = {p.key for ws, ps in unclear if len(ws) == len(ps) for p in ps}
        new = _grouped([p for p in places if p.key not in pairs and p.key not in doubted], new_kind)
        for kind in (kind for kind in new if kind in old):
            found = _within_kind(old[kind], new[kind])
            pairs.update({place.key: weight for weight, place in found if _agree(weight, place)})
            if not found and (partial or len(old[kind]) == len(new[kind])):
                unclear.append((old[kind], new[kind]))
    taken = {weight.stored.name for weight in pairs.values()}
    for candidates, wanting in unclear:
        left = [w for w in candidates if w.stored.name not in taken]
        open_ = [p for p in wanting if p.key not in pairs and any(_agree(w, p) for w in left)]
        if open_:
            raise PairingError(
                f"There is more than one way to pair {listing([w.stored for w in left])} with "
                f"{listing([place.key for place in open_])}, so nothing was restored. Name the "
                f"pairs, as in names={{{left[0].stored.name!r}: {open_[0].key!r}}}."
            )
    return _whole_layers(pairs, places, structure, given) if partial else pairs


def _places(structure: Structure) -> Iterator[LiveVariable]:
    ranks: dict[int, tuple[str, int]] = {}
    for key, value in structure.objects.items():
        if is_layer(value) and not any(id(unwrap(w)) in ranks for w in value.weights[:1]):
            for weight in _in_keras_order(value):
                ranks.setdefault(id(unwrap(weight)), (key, len(ranks)))
    for key, variable in structure.variables.items():
        parts = key.split("/")
        path = [
            "*" if part.isdigit() and _is_network_at(structure, parts[:number]) else part
            for number, part in enumerate(parts)
        ]
        shape = unwrap(variable).shape
        sizes = (None,) if shape.ndims is None else tuple(shape.as_list())
        holder, rank = ranks.get(id(unwrap(variable)), ("", None))
        yield LiveVariable(key, sizes, name_of(variable), "/".join(path), holder, rank)


def _is_network_at(structure: Structure, parts: Sequence[str]) -> bool:
    holder = structure.objects.get("/".join(parts))
    return is_layer(holder) and is_network(holder)


def _in_keras_order(layer: Layer) -> Iterator[Variable]:
    for part in filter(is_layer, getattr(layer, "layers", ())):
        yield from _in_keras_order(part)
    yield from layer.weights


def _as_named(
    weights: Sequence[Weight], places: Sequence[LiveVariable], names: Names
) -> dict[str, Weight]:
    pairs: dict[str, Weight] = {}
    for weight in weights:
        wanted = names.given_for(weight.stored.name) or names.given_for(weight.label)
        if wanted is None:
            continue
        keys = [p.key for p in places if p.key == wanted]
        keys = keys or [p.key for p in places if p.label == wanted]
        if len(keys) != 1 or keys[0] in pairs:
            raise PairingError(
                f"names pairs {weight.stored.name} with {wanted}, which is not one variable of "
                f"its own. The loop has {listing([place.key for place in places], 20)}."
            )
        pairs[keys[0]] = weight
    return pairs


def _role(label: str) -> str:
    return _ROLES.get(re.sub(r"(_\d+)?(#\d+)?$", "", label.rpartition("/")[2]), "")


def _agree(weight: Weight, place: LiveVariable) -> bool:
    roles = {_role(weight.label), _role(place.label)}
    return "" in roles or len(roles) == 1


def _below_root(path: str) -> str:
    return path.partition("/")[2]


def _sizes(shape: Sequence[int | None]) -> Hashable:
    return tuple(size for size in shape if size != 1)


def _clue(old: Callable[[Weight], str], new: Callable[[LiveVariable], str]) -> _Clue:
    """Those that have the same clue and shape are of one kind. An empty clue is none."""
    return (lambda w: old(w) and (old(w), w.stored.shape)), (lambda p: new(p) and (new(p), p.shape))


_CLUES: list[_Clue] = [
    _clue(lambda w: w.path, lambda p: p.path),
    _clue(lambda w: w.path, lambda p: _below_root(p.path)),
    _clue(lambda w: _below_root(w.path), lambda p: _below_root(p.path)),
    _clue(lambda w: _role(w.label), lambda p: _role(p.label)),
    (
        lambda w: (w.stored.dtype.kind == "f" or w.stored.shape) and (w.stored.shape,),
        lambda p: (p.shape,),
    ),
    (lambda w: _sizes(w.stored.shape), lambda p: _sizes(p.shape)),
    (lambda w: w.label, lambda p: p.label),
    (lambda w: w.path, lambda p: p.path),
]


def _grouped(items: Sequence[Any], kind: Callable[[Any], Hashable]) -> dict[Hashable, list[Any]]:
    groups = collections.defaultdict(list)
    for item in filter(kind, items):
        groups[kind(item)].append(item)
    return groups


def _within_kind(old: list[Weight], new: list[LiveVariable]) -> list[tuple[Weight, LiveVariable]]:
    """By name; else by order, if every order that there is says the same."""
    if len(old) == len(new) == 1:
        return [(old[0], new[0])]
    alike = _grouped(new, lambda place: _ending(place.label))
    named = [
        (w, p)
        for w in old
        for p in alike.get(_ending(w.label), ())
        if _is_same_name(w.label, p.label)
    ]
    counts = {len({w.stored.name for w, _ in named}), len({p.key for _, p in named}), len(named)}
    old_numbered, new_numbered = _by_number(old), _by_number(new)
    # Names that were numbered automatically say only in which order the layers were made.
    is_automatic = bool(old_numbered and new_numbered and len(old) == len(new))
    if counts == {min(len(old), len(new))} and not is_automatic:
        return named
    if len(old) != len(new):
        return []
    is_one_model = len({p.holder for p in new}) == 1 and new[0].rank is not None
    orders = []
    if is_automatic:
        orders.append(zip(old_numbered, new_numbered))
    if is_one_model and len({w.holder for w in old}) == 1 and old[0].holder is not None:
        orders.append(zip(old, sorted(new, key=lambda place: place.rank or 0)))
    elif is_one_model and old_numbered and all("*" in place.path for place in new):
        orders.append(zip(old_numbered, new))
    ways = [sorted(order, key=lambda pair: pair[1].key) for order in orders]
    if not ways or any(way != ways[0] for way in ways):
        return []
    chosen = {place.key: weight for weight, place in ways[0]}
    return ways[0] if is_automatic or all(chosen[p.key] is w for w, p in named) else []


def _without_cell(name: str) -> str:
    return re.sub(r"/\w+_cell(_\d+)?/", "/", name)


def _ending(name: str) -> Hashable:
    """What two names must share to be the same."""
    return tuple(_without_cell(name).split("/")[-2:])


def _is_same_name(old: str, new: str) -> bool:
    """Each version puts its own scopes in front, and some put a cell's in between."""
    old, new = _without_cell(old), _without_cell(new)
    short, long = sorted((old, new), key=len)
    return old == new or ("/" in short and long.endswith(f"/{short}"))


def _by_number(items: Sequence[Any]) -> list[Any]:
    """In the order of their numbers, if their names differ in nothing else."""
    labels = [item.label for item in items]
    is_family = len({re.sub(r"_?\d+", "", label) for label in labels}) == 1
    is_distinct = len(set(labels)) == len(labels)
    return sorted(items, key=lambda item: natural(item.label)) if is_family and is_distinct else []


def _whole_layers(
    pairs: Mapping[str, Weight],
    places: Sequence[LiveVariable],
    structure: Structure,
    given: set[str],
) -> dict[str, Weight]:
    """A bias that fits where its kernel does not belongs to some other layer."""

    def is_set(place: LiveVariable) -> bool:
        return place.key in pairs and _sizes(pairs[place.key].stored.shape) == _sizes(place.shape)

    broken = {place.key.rpartition("/")[0] for place in places if not is_set(place)}
    layers = {key for key in broken if is_layer(structure.objects.get(key))}
    return {k: w for k, w in pairs.items() if k in given or k.rpartition("/")[0] not in layers}
