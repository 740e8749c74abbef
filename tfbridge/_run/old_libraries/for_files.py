"""h5py 2 and PyYAML 5, which asked for less to open a file."""

from __future__ import annotations

import os
from types import ModuleType
from typing import Any, Callable

from tfbridge._run.old_libraries.offers import Audience


def _open_hdf5(
    initialize: Callable[..., None],
    file: object,
    name: Any,
    mode: str | None = None,
    *more: Any,
    **named: Any,
) -> None:
    """With no mode, a file is created if need be, and is writable if it can be."""
    if mode is None and isinstance(name, (str, bytes, os.PathLike)):
        try:
            return initialize(file, name, "a", *more, **named)
        except OSError:
            if not os.path.exists(name):
                raise
    return initialize(file, name, mode or "r", *more, **named)


def restore(module: ModuleType, audience: Audience) -> dict[str, object]:
    if module.__name__ == "h5py" and not hasattr(module.Dataset, "value"):
        audience.offer_members(module.Dataset, value=property(lambda dataset: dataset[()]))
        audience.adapt(module.File, "__init__", _open_hdf5)
    if module.__name__ == "yaml" and hasattr(module, "FullLoader"):

        def load(real: Callable[..., object], stream: object, Loader: object = None) -> object:
            return real(stream, Loader or module.FullLoader)

        audience.adapt(module, "load", load)
        audience.adapt(module, "load_all", load)
    return {}
