"""Files by local path, or by a URL of one of TensorFlow's file systems.

A path from the user goes through `resolved` first, and the other functions take its result. They
raise `OSError` for both kinds of path, and leave local files to Python.
"""

from __future__ import annotations

import contextlib
import errno
import glob
import io
import os
import posixpath
import re
import secrets
import shutil
import tempfile
from typing import IO, Any, Iterator

from tfbridge._base import archive
from tfbridge._base.types import PathLike
from tfbridge._tf.environment import tensorflow_version, tf
from tfbridge.errors import FileError

# One letter before a colon is a drive of Windows, so a scheme has at least two.
_URL = re.compile(r"([A-Za-z][A-Za-z0-9+._-]+)://")
_COLLAPSED_URL = re.compile(r"([A-Za-z][A-Za-z0-9+._-]+):[/\\]")
_TENSORFLOWS_SCHEME = re.compile(r"[A-Za-z0-9.]+")  # It takes any other for a local folder.
_known_schemes: set[str] = set()


def is_url(path: str) -> bool:
    return bool(_URL.match(path))


def resolved(path: PathLike) -> str:
    """A local path, or a URL that this TensorFlow can open. A `file://` URL becomes its path."""
    text = os.fsdecode(path)
    url, collapsed = _URL.match(text), _COLLAPSED_URL.match(text)
    if url and url[1] == "file":
        return _local_path(text)
    if url and not _has_file_system(url[1], text):
        raise FileError(
            f"Cannot use {text}: TensorFlow {tensorflow_version()} has no file system for "
            f"{url[1]}://. Import a package that adds one, such as tensorflow_io, or give a "
            "local path."
        )
    if collapsed and not url:
        raise FileError(
            f"{text} looks like a URL that has lost a slash, which pathlib.Path does to "
            f"{collapsed[1]}://. Give a URL as a string, or a local path of this name as an "
            "absolute one."
        )
    return text


def _local_path(url: str) -> str:
    host, slash, rest = url[len("file://") :].partition("/")
    if os.path.splitdrive(host)[0]:
        return host + slash + rest
    if host not in ("", "localhost") or not slash:
        raise FileError(f"{url} names no absolute path. Write it as in file:///data/run.")
    return rest if os.name == "nt" and os.path.splitdrive(rest)[0] else slash + rest


def _has_file_system(scheme: str, url: str) -> bool:
    if scheme not in _known_schemes and _TENSORFLOWS_SCHEME.fullmatch(scheme):
        try:
            tf.io.gfile.exists(url)
        except tf.errors.UnimplementedError:
            return False
        except tf.errors.OpError as error:
            raise FileError(f"Cannot reach {url}: {error.message}.") from error
        _known_schemes.add(scheme)
    return scheme in _known_schemes


@contextlib.contextmanager
def _as_os_errors() -> Iterator[None]:
    try:
        yield
    except tf.errors.NotFoundError as error:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT)) from error
    except tf.errors.OpError as error:
        raise OSError(errno.EIO, error.message or type(error).__name__) from error


def canonical(path: str) -> str:
    """One spelling for all the ways to write a path."""
    url = _URL.match(path)
    if not url:
        return os.path.realpath(path)
    return url[0] + (path[url.end() :] and posixpath.normpath(path[url.end() :]))


def join(folder: str, *names: str) -> str:
    return posixpath.join(folder, *names) if is_url(folder) else os.path.join(folder, *names)


def exists(path: str) -> bool:
    if not is_url(path):
        return os.path.exists(path)
    with _as_os_errors():
        return bool(tf.io.gfile.exists(path))


def is_folder(path: str) -> bool:
    return bool(tf.io.gfile.isdir(path)) if is_url(path) else os.path.isdir(path)


def is_file(path: str) -> bool:
    return exists(path) and not is_folder(path) if is_url(path) else os.path.isfile(path)


def size_and_time(path: str) -> tuple[int, int]:
    """A file's size, and when it was last changed. Some file systems keep no time, and give 0."""
    if not is_url(path):
        local = os.stat(path)
        return local.st_size, local.st_mtime_ns
    with _as_os_errors():
        status = tf.io.gfile.stat(path)
    return status.length, status.mtime_nsec


def names_in(folder: str) -> list[str]:
    """What a folder holds, which is nothing if it is missing."""
    if not is_folder(folder):
        return []
    if not is_url(folder):
        return os.listdir(folder)
    with _as_os_errors():
        listed = tf.io.gfile.listdir(folder)
    # In 2.4, ram:// lists the whole URL of all that starts as the folder's does.
    start = join(folder, "")
    names = [name[len(start) :] if name.startswith(start) else name for name in listed]
    return sorted({name.split("/")[0] for name in names if not is_url(name)} - {""})


def is_empty_folder(path: str) -> bool:
    # ram:// also lists the ends of the names beside the folder that start as its own does.
    return is_folder(path) and not any(exists(join(path, name)) for name in names_in(path))


def starting_with(start: str) -> list[str]:
    """The paths in one folder that start with this text."""
    if not is_url(start):
        return glob.glob(f"{glob.escape(start)}*")
    folder, first = posixpath.split(start)
    return [join(folder, name) for name in names_in(folder) if name.startswith(first)]


def make_folder(path: str) -> None:
    if not is_url(path):
        return os.makedirs(path, exist_ok=True)
    if is_file(path):
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST))
    with _as_os_errors():
        tf.io.gfile.makedirs(path)


def remove(path: str) -> None:
    if not is_url(path):
        return os.remove(path)
    with _as_os_errors():
        tf.io.gfile.remove(path)


class _UrlReader(io.RawIOBase):
    """A `GFile` with the interface of Python's own files, which zipfile and h5py need."""

    def __init__(self, url: str) -> None:
        self._size, self._position = size_and_time(url)[0], 0
        if is_folder(url):
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))
        self._file = tf.io.gfile.GFile(url, "rb")

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        count = min(len(buffer), self._size - self._position)
        if count <= 0:
            return 0
        with _as_os_errors():
            if self._file.tell() != self._position:
                self._file.seek(self._position)
            data = self._file.read(count)
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


def open_to_read(path: str) -> IO[bytes]:
    return io.BufferedReader(_UrlReader(path)) if is_url(path) else open(path, "rb")


def append(path: str, data: bytes) -> None:
    if not is_url(path):
        with open(path, "ab") as local:
            local.write(data)
        return
    with _as_os_errors(), tf.io.gfile.GFile(path, "ab") as file:
        file.write(data)


def _copy(source: str, target: str) -> None:
    with _as_os_errors():
        tf.io.gfile.copy(source, target)


@contextlib.contextmanager
def replacing(path: str) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only once it is whole."""
    if not is_url(path):
        with archive.replacing(path) as file:
            yield file
        return
    partial = f"{path}.{secrets.token_hex(4)}.partial"
    try:
        if is_folder(path):
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))
        # TensorFlow's files cannot seek while they are written, so a local one is uploaded.
        with tempfile.TemporaryDirectory() as folder:
            with open(os.path.join(folder, "file"), "wb") as file:
                yield file
            _copy(file.name, partial)
        with _as_os_errors():
            tf.io.gfile.rename(partial, path, overwrite=True)
    except OSError as error:
        raise FileError(
            f"Cannot write {path}: {error.strerror}. Any earlier file there is unchanged."
        ) from error
    finally:
        with contextlib.suppress(OSError):
            remove(partial)


@contextlib.contextmanager
def filling(path: str, last: str) -> Iterator[str]:
    """A local folder to write in. If all goes well, a new or empty `path` gains its contents.

    Where that takes more than one rename, the file named `last` arrives after all the others.
    """
    is_renamed = not is_url(path) and not os.path.lexists(path)
    token = f"{secrets.token_hex(4)}.partial"
    target = canonical(path)
    staged = f"{target}.{token}" if is_renamed else os.path.join(tempfile.gettempdir(), token)
    try:
        os.makedirs(staged, 0o777 if is_renamed else 0o700)
        yield staged
        if is_renamed:
            os.rename(staged, target)
        else:
            _copy_contents(staged, target, last)
    except OSError as error:
        raise FileError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        shutil.rmtree(staged, ignore_errors=True)


def _copy_contents(source: str, target: str, last: str) -> None:
    with contextlib.ExitStack() as undo:
        files = []
        for folder, _, names in os.walk(source):
            twin = join(target, *folder[len(source) :].split(os.sep)[1:])
            if not is_folder(twin):
                make_folder(twin)
                undo.callback(_discard, twin)
            files += [(name, os.path.join(folder, name), join(twin, name)) for name in names]
        for _, original, copy in sorted(files, key=lambda file: file[0] == last):
            undo.callback(_discard, copy)
            _copy(original, copy)
        undo.pop_all()


def _discard(path: str) -> None:
    with contextlib.suppress(tf.errors.OpError):
        (tf.io.gfile.rmtree if is_folder(path) else tf.io.gfile.remove)(path)
