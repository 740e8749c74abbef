"""Keras 1's argument names, which Keras 2.2 still accepted."""

from __future__ import annotations

from typing import Any, Mapping

from tfbridge.errors import ConfigurationError

DATA_FORMATS = {"tf": "channels_last", "th": "channels_first"}


def respelled(kwargs: Mapping[str, Any], new_names: Mapping[str, str]) -> dict[str, Any]:
    result = dict(kwargs)
    for old in [name for name in kwargs if name in new_names]:
        if new_names[old] in result:
            raise ConfigurationError(f"`{old}` is an old name of `{new_names[old]}`. Give one.")
        result[new_names[old]] = result.pop(old)
    return result
