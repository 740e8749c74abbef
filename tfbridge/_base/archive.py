"""One file of arrays and a JSON manifest: a zip of `manifest.json` and `.npy` entries."""

from __future__ import annotations

import contextlib
import functools
import io
import json
import os
import secrets
import struct
import time
import zipfile
import zlib
from typing import (
    IO,
    Any,
    Callable,
    ContextManager,
    Iterable,
    Iterator,
    Mapping,
    NamedTuple,
    TypeVar,
)

import numpy as np

from tfbridge._base.types import Array
from tfbridge.errors import FileError

_Archive = TypeVar("_Archive", bound="Archive")
_MANIFEST = "manifest.json"
_LARGEST_MANIFEST = 256 << 20
_SMALL_ARRAY_BYTES = 1 << 18
_WAITS_FOR_AN_OPEN_FILE = (0.05, 0.2, 0.75, 2.0)
_DAMAGE = (zipfile.BadZipFile, zlib.error, struct.error, EOFError, ValueError, KeyError, OSError)
_DAMAGE_TOO = (NotImplementedError, RuntimeError, SyntaxError, TypeError, OverflowError)


class Format(NamedTuple):
    name: str
    version: int
    remedy: str  # What to do about a file that cannot be read.


class Pieces(NamedTuple):
    """An array that is written as runs of its rows."""

    shape: tuple[int, ...]
    rows: Iterable[Array]


@contextlib.contextmanager
def replacing(path: str) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only once it is whole and on the disk."""
    target = os.path.realpath(path)
    partial = f"{target}.{secrets.token_hex(4)}.partial"
    try:
        with open(partial, "xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        # On Windows the mode says only "read-only", and such a file could not be cleared away.
        if os.name == "posix":
            with contextlib.suppress(OSError):  # No earlier file, or a disk without modes.
                os.chmod(partial, os.stat(target).st_mode)
        _replace(partial, target)
    except FileError:
        raise
    except OSError as error:
        raise FileError(
            f"Cannot write {path}: {error.strerror}. Any earlier file there is unchanged."
        ) from error
    finally:
        with contextlib.suppress(OSError):
            os.remove(partial)


def _replace(source: str, target: str) -> None:
    """Windows refuses while either file is open, as a virus scanner briefly has each new one."""
    for seconds in _WAITS_FOR_AN_OPEN_FILE if os.name == "nt" else ():
        try:
            return os.replace(source, target)
        except PermissionError:
            time.sleep(seconds)
    os.replace(source, target)


def write_archive(
    path: str,
    kind: Format,
    manifest: Mapping[str, Any],
    arrays: Iterable[tuple[str, Array | Pieces]],
    open_to_write: Callable[[str], ContextManager[IO[bytes]]] = replacing,
) -> None:
    """`arrays` may be a generator, so that only one is in memory at a time."""
    with open_to_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        add_manifest(archive, kind, manifest)
        for name, array in arrays:
            add_array(archive, name, array)


def add_manifest(archive: zipfile.ZipFile, kind: Format, manifest: Mapping[str, Any]) -> None:
    header = {"format": f"tfbridge {kind.name}", "version": kind.version, **manifest}
    text = json.dumps(header, allow_nan=False)
    archive.writestr(zipfile.ZipInfo(_MANIFEST), text, zipfile.ZIP_DEFLATED)


def add_array(archive: zipfile.ZipFile, name: str, array: Array | Pieces) -> None:
    with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as entry:
        _write_array(entry, array)


def _write_array(entry: IO[bytes], array: Array | Pieces) -> None:
    if not isinstance(array, Pieces):
        np.lib.format.write_array(entry, np.asarray(array), (1, 0), allow_pickle=False)
        return
    for number, rows in enumerate(array.rows):
        if number == 0:
            header = {"descr": rows.dtype.str, "fortran_order": False, "shape": array.shape}
            np.lib.format.write_array_header_1_0(entry, header)
        entry.write(rows.tobytes())


def _read_header(entry: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """An array's shape, whether it is in Fortran order, and its dtype."""
    np.lib.format.read_magic(entry)
    length = entry.read(2)
    return _parse_header(length + entry.read(int.from_bytes(length, "little")))


@functools.lru_cache(maxsize=256)  # Parsing takes longer than reading a small array.
def _parse_header(header: bytes) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    return np.lib.format.read_array_header_1_0(io.BytesIO(header))


def _open_local(path: str) -> IO[bytes]:
    return open(path, "rb")


class Archive:
    """An open file. Use it in a `with`."""

    def __init__(
        self, path: str, kind: Format, open_to_read: Callable[[str], IO[bytes]] = _open_local
    ) -> None:
        self._path, self._kind = path, kind
        self._bytes_in: dict[str, float] = {}
        with contextlib.ExitStack() as files:
            try:
                file = files.enter_context(open_to_read(path))
                start, self._size = file.read(2), file.seek(0, os.SEEK_END)
            except OSError as error:
                raise FileError(f"Cannot read the {kind.name} {path}: {error.strerror}.") from None
            if start != b"PK":
                raise self._foreign()
            with self.checked():
                self._zip = files.enter_context(zipfile.ZipFile(file))
            self.manifest = self._read_manifest()
            self._files = files.pop_all()

    def __enter__(self: _Archive) -> _Archive:
        return self

    def __exit__(self, *exception: object) -> None:
        self._files.close()

    def _foreign(self) -> FileError:
        return FileError(f"{self._path} is not a tfbridge {self._kind.name}. {self._kind.remedy}")

    @contextlib.contextmanager
    def checked(self) -> Iterator[None]:
        """Whatever goes wrong in here is put down to the file."""
        try:
            yield
        except FileError:
            raise
        except (*_DAMAGE, *_DAMAGE_TOO, IndexError, AttributeError) as error:
            raise FileError(
                f"The {self._kind.name} {self._path} is truncated or damaged "
                f"({type(error).__name__}: {error}). {self._kind.remedy}"
            ) from error

    def _read_manifest(self) -> dict[str, Any]:
        if _MANIFEST not in self._zip.namelist():
            raise self._foreign()
        with self.checked():
            if self._zip.getinfo(_MANIFEST).file_size > _LARGEST_MANIFEST:
                raise ValueError("its manifest is too large")
            manifest = json.loads(self._zip.read(_MANIFEST))
            if not isinstance(manifest, dict):
                raise self._foreign()
            if manifest.get("format") != f"tfbridge {self._kind.name}":
                raise self._foreign()
            if not 1 <= manifest["version"] <= self._kind.version:
                raise FileError(
                    f"{self._path} has {self._kind.name} format {manifest['version']}, and this "
                    f"tfbridge reads up to {self._kind.version}. Upgrade tfbridge."
                )
        return manifest

    def check_whole(self, names: Iterable[str]) -> None:
        """Find damage now, in a file whose arrays, of these names, will be read bit by bit."""
        with self.checked():
            for name in names:
                self._zip.getinfo(f"{name}.npy")
            damaged = self._zip.testzip()
            if damaged:
                raise ValueError(f"{damaged} fails its checksum")

    def describe(self, name: str) -> tuple[tuple[int, ...], np.dtype[Any]]:
        """An array's shape and dtype, found without reading its data."""
        with self.checked(), self._zip.open(f"{name}.npy") as entry:
            shape, _, dtype = _read_header(entry)
            if dtype.hasobject:
                raise ValueError(f"{name} is a pickle")
            # Arrays are not compressed, so none can be larger than the file.
            size = float(np.prod(shape, dtype=float)) * dtype.itemsize
            if size > self._size:
                raise ValueError(f"{name} declares more data than the file holds")
            self._bytes_in[name] = size
            return shape, dtype

    def read(self, name: str) -> Array:
        if name not in self._bytes_in:
            self.describe(name)
        with self.checked(), self._zip.open(f"{name}.npy") as entry:
            if 0 < self._bytes_in[name] <= _SMALL_ARRAY_BYTES:
                shape, is_fortran, dtype = _read_header(entry)
                data = bytearray(entry.read(int(self._bytes_in[name])))
                array = np.frombuffer(data, dtype).reshape(shape, order="F" if is_fortran else "C")
            else:
                array = np.lib.format.read_array(entry, allow_pickle=False)
            entry.read(1)  # The checksum is tested at the end.
            return array
