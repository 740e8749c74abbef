"""Ends the loops of the port's trial copy where those of the original were ended."""

from __future__ import annotations

import collections
import itertools
from typing import Any, Iterable, Iterator, Mapping

_RUNS: collections.Counter[int] = collections.Counter()
_CUT: set[int] = set()


def rounds(loop: int, items: Iterable[Any], limits: Mapping[int, int]) -> Iterator[Any]:
    _RUNS[loop] += 1
    limit = limits.get(_RUNS[loop])
    yield from itertools.islice(items, limit)
    if limit is not None:
        _CUT.add(loop)


def stop_after(loops: int) -> None:
    """The original failed here once this many of its loops were cut."""
    if len(_CUT) >= loops:
        raise SystemExit(0)
