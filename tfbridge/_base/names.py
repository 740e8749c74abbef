"""Finds a loss, metric or optimizer by any spelling of its name."""

from __future__ import annotations

import difflib
from typing import Iterable, Mapping

from tfbridge.errors import ConfigurationError


def _plain(name: str) -> str:
    return name.replace("_", "").lower()


def find(name: str, known: Iterable[str], aliases: Mapping[str, str] | None = None) -> str | None:
    """The main name for `name`, whatever its case and underscores."""
    spellings = {**{main: main for main in known}, **(aliases or {})}
    return {_plain(spelling): main for spelling, main in spellings.items()}.get(_plain(name))


def look_up(
    kind: str, name: object, known: Iterable[str], aliases: Mapping[str, str] | None = None
) -> str:
    known = list(known)
    found = find(name, known, aliases) if isinstance(name, str) else None
    if found is not None:
        return found
    close = difflib.get_close_matches(str(name).lower(), [*known, *(aliases or {})], n=1)
    guess = f" Did you mean {close[0]!r}?" if close else ""
    raise ConfigurationError(
        f"Unknown {kind} {name!r}.{guess} The names are {', '.join(sorted(known))}. "
        f"Give any other {kind} as an object."
    )
