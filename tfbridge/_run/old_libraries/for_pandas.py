"""The methods of pandas 0.24 that 1.x code uses most."""

from __future__ import annotations

import importlib
from types import ModuleType
from typing import Any, Callable

import numpy as np

from tfbridge._base.types import Array, Data
from tfbridge._run.old_libraries.offers import Audience
from tfbridge.errors import UnsupportedError

pd = importlib.import_module("pandas")  # It is optional, and so are its type stubs.


def as_matrix(table: Data, columns: Any = None) -> Array:
    if columns is not None and table.ndim == 2:
        table = table.reindex(columns=columns)
    values = table.to_numpy()
    return values if values.flags.writeable else values.copy()


def _append_rows(
    frame: Data,
    other: Data,
    ignore_index: bool = False,
    verify_integrity: bool = False,
    sort: bool | None = False,
) -> Data:
    if isinstance(other, (dict, pd.Series)):
        if not ignore_index and getattr(other, "name", None) is None:
            raise TypeError("A row needs a label. Name the Series, or give `ignore_index=True`.")
        other = [other]
    if not isinstance(other, list):
        other = [other]
    elif other and not isinstance(other[0], pd.DataFrame):
        other = [pd.DataFrame(other)]
    return pd.concat(
        [frame, *other],
        ignore_index=ignore_index,
        verify_integrity=verify_integrity,
        sort=bool(sort),
    )


def _append_values(
    series: Data, to_append: Data, ignore_index: bool = False, verify_integrity: bool = False
) -> Data:
    others = to_append if isinstance(to_append, (list, tuple)) else [to_append]
    return pd.concat(
        [series, *others], ignore_index=ignore_index, verify_integrity=verify_integrity
    )


def _drop(drop: Callable[..., Data], frame: Data, *given: Any, **named: Any) -> Data:
    names = ("labels", "axis", "index", "columns", "level", "inplace", "errors")
    return drop(frame, **dict(zip(names, given)), **named)


def _is_position(key: Any, labels: Any) -> bool:
    """Integers are positions on an axis whose labels are not numbers."""
    if isinstance(key, slice):
        ends = [end for end in (key.start, key.stop) if end is not None]
        is_integer = bool(ends) and all(map(pd.api.types.is_integer, ends))
    else:
        is_integer = np.asarray(key).dtype.kind in "iu"
    if is_integer and (labels.nlevels > 1 or labels.inferred_type.startswith("mixed")):
        raise UnsupportedError(
            f"`.ix[{key!r}]` may mean a label or a position on this axis. Write `.loc` or `.iloc`."
        )
    return is_integer and not pd.api.types.is_numeric_dtype(labels)


class _LabelsOrPositions:
    def __init__(self, table: Data) -> None:
        self._table = table

    def _resolved(self, key: Any) -> tuple[Any, Any]:
        keys = key if isinstance(key, tuple) else (key,)
        axes = self._table.axes
        are_positions = [_is_position(part, axis) for part, axis in zip(keys, axes)]
        if not any(are_positions):
            return self._table.loc, key
        # Labels are turned into positions, and not the reverse, because they may repeat.
        positions = tuple(
            part if is_position else np.asarray(pd.Series(range(len(axis)), axis).loc[part])[()]
            for part, axis, is_position in zip(keys, axes, are_positions)
        )
        return self._table.iloc, positions if isinstance(key, tuple) else positions[0]

    def __getitem__(self, key: Any) -> Data:
        indexer, key = self._resolved(key)
        return indexer[key]

    def __setitem__(self, key: Any, value: Data) -> None:
        indexer, key = self._resolved(key)
        indexer[key] = value


def restore(module: ModuleType, audience: Audience) -> dict[str, object]:
    for kind, append in ((pd.DataFrame, _append_rows), (pd.Series, _append_values)):
        audience.offer_members(
            kind,
            append=append,
            as_matrix=as_matrix,
            get_values=as_matrix,
            iteritems=kind.items,
            ix=property(_LabelsOrPositions),
        )
    audience.offer_members(pd.DataFrame, applymap=lambda frame, func: frame.map(func))
    audience.adapt(pd.DataFrame, "drop", _drop)
    return {}
