"""Supplies names that TensorFlow still has, but in another module."""

from __future__ import annotations

from typing import Callable, Mapping, Sequence

from tfbridge._v1.catalog import why_missing
from tfbridge._v1.upstream import upstream
from tfbridge.errors import MissingNameError


def found_in(
    module: str, names: Sequence[str], homes: Sequence[str], renamed: Mapping[str, str] = {}
) -> Callable[[str], object]:
    """A `__getattr__` for `tf.<module>` that takes each of `names` from the first home with it.

    A name in `renamed` is looked for under that other name first.
    """

    def find(name: str) -> object:
        if name in names:
            for spelling in (renamed.get(name, name), name):
                for home in homes:
                    value = upstream(f"{home}.{spelling}")
                    if value is not None:
                        return value
        raise MissingNameError(why_missing(f"{module}.{name}"))

    return find
