"""The one bounded dict."""

from __future__ import annotations

from typing import Dict, TypeVar

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")


class BoundedDict(Dict[_Key, _Value]):
    """It drops the entry that was stored first when it is full. It reads as fast as a dict."""

    def __init__(self, limit: int) -> None:
        super().__init__()
        self._limit = limit

    def __setitem__(self, key: _Key, value: _Value) -> None:
        if key not in self and len(self) >= self._limit:
            del self[next(iter(self))]
        super().__setitem__(key, value)
