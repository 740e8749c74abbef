"""Pairs the variables of two models that were written, or named, differently."""

from __future__ import annotations

import collections
import re
from typing import Callable, Hashable, Mapping, NamedTuple, Sequence

from tfbridge.errors import PairingError

# Libraries make a BatchNorm's four equal-shaped variables in different orders.
_ROLE = re.compile(r"(?:^|/)(gamma|beta|moving_mean|moving_variance)(?:_\d+)?$")


class Entry(NamedTuple):
    name: str
    shape: tuple[int, ...]

    def __str__(self) -> str:
        return f"{self.name} {list(self.shape)}"

    def sizes(self) -> tuple[int, ...]:
        """Axes of length 1 change no value's place."""
        return tuple(size for size in self.shape if size != 1)


def distinct(names: Sequence[str]) -> list[str]:
    """Eager variables can share a name. Those after the first get `#2`, `#3` and so on."""
    seen: collections.Counter[str] = collections.Counter()
    result = []
    for name in names:
        seen[name] += 1
        result.append(name if seen[name] == 1 else f"{name}#{seen[name]}")
    return result


def listing(entries: Sequence[object], most: int = 8) -> str:
    more = f" and {len(entries) - most} more" if len(entries) > most else ""
    return ", ".join(map(str, entries[:most])) + more if entries else "none"


def pair(
    old: Sequence[Entry], new: Sequence[Entry], given: Mapping[str, str], option: str
) -> dict[Entry, Entry]:
    """The counterpart of each of `old` that has one. Both are in the order of their creation.

    `given` maps old names to new ones, and `option` says how the user gives it.
    """
    by_name = {entry.name: entry for entry in new}
    pairs = {entry: by_name[given[entry.name]] for entry in old if given.get(entry.name) in by_name}
    for before, after in pairs.items():
        if before.sizes() != after.sizes() or list(pairs.values()).count(after) > 1:
            raise PairingError(
                f"{option} pairs {before} with {after}, which has another shape or another partner."
            )
    old, new = unpaired(old, new, pairs)
    named = _where_unique(old, new, lambda entry: (entry.name, entry.sizes()))
    if len(named) == min(len(old), len(new)):
        return {**pairs, **named}
    ordered = _in_order(old, new)
    if ordered and all(ordered[entry] == partner for entry, partner in named.items()):
        return {**pairs, **ordered}
    if not ordered:
        rest = unpaired(old, new, named)
        found = {**named, **(_in_order(*rest) or _where_unique(*rest, kind_of))}
        old, new = unpaired(old, new, found)
        if not {entry.sizes() for entry in old} & {entry.sizes() for entry in new}:
            return {**pairs, **found}
    raise PairingError(
        f"There is more than one way to pair {listing(old)} with {listing(new)}. Name the pairs "
        f"with {option}."
    )


def unpaired(
    old: Sequence[Entry], new: Sequence[Entry], pairs: Mapping[Entry, Entry]
) -> tuple[list[Entry], list[Entry]]:
    taken = set(pairs.values())
    return [e for e in old if e not in pairs], [e for e in new if e not in taken]


def _role(entry: Entry) -> str:
    found = _ROLE.search(entry.name.partition("#")[0])
    return found[1] if found else ""


def kind_of(entry: Entry) -> Hashable:
    return _role(entry), entry.sizes()


def _in_order(old: Sequence[Entry], new: Sequence[Entry]) -> dict[Entry, Entry]:
    """All of them, if the shapes come in the same order; else none."""
    if sorted(map(_role, old)) == sorted(map(_role, new)):
        old, new = sorted(old, key=_role), sorted(new, key=_role)
    is_alike = [entry.sizes() for entry in old] == [entry.sizes() for entry in new]
    return dict(zip(old, new)) if is_alike else {}


def _where_unique(
    old: Sequence[Entry], new: Sequence[Entry], key: Callable[[Entry], Hashable]
) -> dict[Entry, Entry]:
    counts = [collections.Counter(map(key, side)) for side in (old, new)]
    by_key = {key(entry): entry for entry in new}
    return {e: by_key[key(e)] for e in old if counts[0][key(e)] == counts[1][key(e)] == 1}
