"""The conversions, as data. CONTRIBUTING.md says how to add one."""

from __future__ import annotations

import functools

from tfbridge._port.tables import functions, layers, refusals, training
from tfbridge._port.tables.row import Row
from tfbridge._v1 import inventory

ROWS = (*functions.ROWS, *layers.ROWS, *training.ROWS)


@functools.lru_cache(maxsize=None)
def spellings(name: str) -> tuple[str, ...]:
    """Every path below `tf` at which 1.15 has the same object, this one first."""
    entry = inventory.entry(name) if name else None
    return (name, *(entry.homes if entry else ()))


def is_one_of(name: str, names: str) -> bool:
    return not set(spellings(name)).isdisjoint(names.split())


@functools.lru_cache(maxsize=None)
def rows_for(name: str) -> list[Row]:
    return [row for row in ROWS if is_one_of(name, row.old)]


def refusal_of(name: str) -> tuple[str, str] | None:
    """Why a name is left, and what to write."""
    for starts, reason, form in refusals.REFUSALS:
        if any(spelling.startswith(tuple(starts.split())) for spelling in spellings(name)):
            return reason, form
    return None
