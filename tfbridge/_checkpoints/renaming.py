"""The `names` given to `restore`."""

from __future__ import annotations

from typing import Any, Mapping

from tfbridge._base.pairing import listing
from tfbridge._checkpoints.contents import Contents
from tfbridge._checkpoints.inventory import named_key
from tfbridge.errors import ConfigurationError, PairingError


class Names:
    """A file's names, or their starts up to a slash, with what the loop calls them."""

    def __init__(self, names: Mapping[str, str] | None) -> None:
        names = {} if names is None else names
        texts = [*names, *names.values()] if isinstance(names, Mapping) else [None]
        if not all(isinstance(text, str) for text in texts):
            raise ConfigurationError(
                f"names must be a dict from the file's names to the loop's; got {names!r}."
            )
        self._names = {_plain(old): _plain(new) for old, new in names.items()}
        self._used: set[str] = set()

    def given_for(self, name: str) -> str | None:
        start = name
        while start and start not in self._names:
            start = start.rpartition("/")[0]
        if not start:
            return None
        self._used.add(start)
        return self._names[start] + name[len(start) :]

    def refuse_unused(self, path: str, known: list[str]) -> None:
        unused = [name for name in self._names if name not in self._used]
        if unused:
            raise PairingError(
                f"names has {listing(unused)}, which {path} does not. It has {listing(known, 20)}."
            )

    def applied_to(self, contents: Contents) -> Contents:
        optimizers = []
        for key, stored in contents.optimizers.items():
            targets = list(map(self._renamed, stored.targets))
            key = self._renamed(key) if stored.name is None else named_key(stored.name, targets)
            optimizers.append(
                (key, stored._replace(slots=self._keyed(stored.slots), targets=targets))
            )
        return contents._replace(
            variables=self._keyed(contents.variables),
            seeds=self._keyed(contents.seeds),
            optimizers=_without_clashes(optimizers),
        )

    def _renamed(self, name: str) -> str:
        return self.given_for(name) or name

    def _keyed(self, entries: Mapping[str, Any]) -> dict[str, Any]:
        return _without_clashes([(self._renamed(key), value) for key, value in entries.items()])


def _plain(name: str) -> str:
    return name[:-2] if name.endswith(":0") else name.rstrip("/")


def _without_clashes(items: list[tuple[str, Any]]) -> dict[str, Any]:
    result = {}
    for key, value in items:
        if key in result:
            raise PairingError(
                f"With these names, two entries of the file go to {key}. Rename both."
            )
        result[key] = value
    return result
