"""The script's `np.load` of weights such as vgg16.npy, which are pickled dicts and lists of arrays.

Before 1.16.3 NumPy unpickled anything by default, which lets a file run code. Here the default
admits arrays and plain containers only.
"""

from __future__ import annotations

import os
import pickle
from typing import IO, Any

import numpy as np

from tfbridge._base.types import Array
from tfbridge.errors import UnsupportedError

_DATA_TYPES = {
    "_codecs": ("encode",),
    "collections": ("OrderedDict",),
    "numpy": ("dtype", "ndarray"),
    **dict.fromkeys(("builtins", "__builtin__"), ("complex", "frozenset", "set")),
    **dict.fromkeys(
        ("numpy.core.multiarray", "numpy._core.multiarray"), ("_reconstruct", "scalar")
    ),
}


class _DataUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if name not in _DATA_TYPES.get(module, ()):
            raise UnsupportedError(
                f"The file given to np.load holds a pickled {module}.{name}, and loading that can "
                "run any code. If you trust the file, give `allow_pickle=True`."
            )
        return super().find_class(module, name)


def _objects_in(stream: IO[bytes], encoding: str, refusal: ValueError) -> Array:
    """Raises `refusal` unless the stream is an .npy file of objects."""
    npy = np.lib.format
    try:
        is_first_version = npy.read_magic(stream) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        has_objects = read_header(stream)[2].hasobject
    except ValueError:
        has_objects = False
    if not has_objects:
        raise refusal from None
    return _DataUnpickler(stream, encoding=encoding).load()


class _Archive(np.lib.npyio.NpzFile):
    def __getitem__(self, key: str) -> Array:
        try:
            return super().__getitem__(key)
        except ValueError as error:
            refusal = error
        archive: Any = self
        with archive.zip.open(f"{key}.npy" if key in self.files else key) as stream:
            return _objects_in(stream, archive.pickle_kwargs["encoding"], refusal)


def load(
    file: Any,
    mmap_mode: Any = None,
    allow_pickle: bool | None = None,
    fix_imports: bool = True,
    encoding: Any = "ASCII",
    **named: Any,
) -> Any:
    if allow_pickle is not None or mmap_mode:
        return np.load(file, mmap_mode, bool(allow_pickle), fix_imports, encoding, **named)
    start = file.tell() if hasattr(file, "read") else None
    try:
        loaded = np.load(file, None, False, fix_imports, encoding, **named)
    except ValueError as error:
        refusal = error
    else:
        if type(loaded) is np.lib.npyio.NpzFile:
            loaded.__class__ = _Archive
        return loaded
    if start is not None:
        file.seek(start)
        return _objects_in(file, encoding, refusal)
    with open(os.fspath(file), "rb") as stream:
        return _objects_in(stream, encoding, refusal)
