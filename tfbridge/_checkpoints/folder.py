"""A folder of the checkpoints that `loop.train` writes as it goes."""

from __future__ import annotations

import contextlib
import itertools
import os
import re
import zlib
from typing import Callable, Collection, Iterable, Iterator, NamedTuple

from tfbridge._base.folder_lock import Claim, is_held_elsewhere
from tfbridge._base.pairing import listing
from tfbridge._base.types import PathLike
from tfbridge._base.user_code import warn
from tfbridge._checkpoints import own_format
from tfbridge._tf import file_systems
from tfbridge.errors import FileError, TfBridgeWarning

_NAME = re.compile(r"step-(\d+)\.ckpt")
_PARTIAL = re.compile(r"step-\d+\.ckpt\.[0-9a-f]{8}\.partial")
_UNREADABLE = -1  # In place of a serial.
_LOCKED = "another process is training in it"
_TAIL_BYTES = 1 << 16
_FILES_LISTED_FOR_EACH_SAVE = 100
_FILES_COMPARED_ON_RETURN = 10


def location(path: PathLike) -> str:
    """One spelling for all the ways to write a path or URL."""
    return file_systems.canonical(file_systems.resolved(path))


class _File(NamedTuple):
    serial: int
    fingerprint: int | None


class CheckpointFolder:
    """Its files are named by their step, but ordered by when they were written.

    A run that has gone back to earlier weights writes lower steps than the folder has. So the
    position in each file has a `serial`, which counts the folder's saves.

    A loop keeps one of these for each folder, which remembers what the loop left there.
    """

    def __init__(self, path: PathLike, is_writer: bool) -> None:
        """Of several workers, only the chief is the writer."""
        self.path, self._is_writer = location(path), is_writer
        self._claim: Claim | None = None
        self._known: dict[str, _File] = {}  # Oldest first.
        self._newest: str | None = None
        self._last_serial = self._saves_since_listing = 0
        self._has_looked = False
        self._foreign: set[str] = set()  # What another run wrote between two claims.
        self._partial_sizes: dict[str, int] = {}
        self._undeleted: set[str] = set()

    def files(self) -> list[str]:
        """Oldest first."""
        if self._is_writer and not self._has_looked:
            # A run is about to resume, and must not do so from files that are being replaced.
            if not file_systems.is_url(self.path) and is_held_elsewhere(self.path):
                raise self._in_use(_LOCKED)
            self._catch_up()
            return list(map(self._path_of, self._known))
        is_current = self._claim is not None and self._claim.is_held
        return list(map(self._path_of, self._read(self._list(), self._known if is_current else {})))

    @contextlib.contextmanager
    def claimed(self) -> Iterator[None]:
        """The context of a call of `train` that saves here."""
        if not self._is_writer:
            yield
            return
        try:
            file_systems.make_folder(self.path)
        except OSError as error:
            raise FileError(
                f"Cannot make the folder {self.path}: {error.strerror}. Give a folder as "
                "checkpoint=."
            ) from None
        try:
            claim = self._claim = Claim(self.path, not file_systems.is_url(self.path))
        except BlockingIOError:
            raise self._in_use(_LOCKED) from None
        try:
            self._catch_up()
            yield
        finally:
            claim.release()

    def save(
        self,
        steps: int,
        write: Callable[[str, int], None],
        keep: int | None,
        needed: Collection[str],
    ) -> None:
        """Have `write(path, serial)` write a file, then delete old ones that are not `needed`."""
        name, serial = f"step-{steps:08d}.ckpt", self._last_serial + 1
        abandoned = self._check_for_other_writers(name, keep) if self._is_writer else []
        try:
            write(self._path_of(name), serial)
        finally:  # Ctrl-C can come once the file is in place.
            if self._is_writer:
                self._note_written(name, serial)
        if keep and self._is_writer:
            own = [old for old in self._known if old not in self._foreign]
            for old in own[:-keep]:
                if old not in needed and self._path_of(old) not in needed:
                    self._prune(old)
        for partial in abandoned:
            self._delete(partial)

    def _path_of(self, name: str) -> str:
        return file_systems.join(self.path, name)

    def _list(self) -> list[str]:
        try:
            return file_systems.names_in(self.path)
        except OSError as error:
            raise FileError(f"Cannot list the folder {self.path}: {error.strerror}.") from None

    def _read(self, names: Iterable[str], known: dict[str, _File]) -> dict[str, _File]:
        """The checkpoints among these names, oldest first."""
        steps = {match[0]: int(match[1]) for match in map(_NAME.fullmatch, names) if match}
        files = {n: known.get(n) or _File(self._serial(n), self._fingerprint(n)) for n in steps}
        ordered = sorted(steps, key=lambda name: (files[name].serial, steps[name]))
        highest = max(steps, key=steps.__getitem__, default=None)
        # A damaged file is placed by its step alone, and `restore` says what is wrong with it.
        if highest is not None and files[highest].serial == _UNREADABLE:
            ordered.append(ordered.pop(ordered.index(highest)))
        return {name: files[name] for name in ordered}

    def _serial(self, name: str) -> int:
        try:
            serial = own_format.position_in(self._path_of(name)).get("serial", 0)
        except FileError:
            return _UNREADABLE
        return serial if isinstance(serial, int) else 0

    def _fingerprint(self, name: str) -> int | None:
        """It stands for a file's contents, since a zip ends with the checksums of its entries."""
        with contextlib.suppress(OSError), file_systems.open_to_read(self._path_of(name)) as file:
            file.seek(max(file.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
            return zlib.crc32(file.read())
        return None

    def _is_foreign(self, name: str) -> bool:
        """Whether there is a file of this name that is not as this loop last saw it."""
        known = self._known[name].fingerprint if name in self._known else None
        return self._fingerprint(name) not in (None, known)

    def _catch_up(self) -> None:
        names = self._list()
        present = set(filter(_NAME.fullmatch, names))
        recent = list(self._known)[-_FILES_COMPARED_ON_RETURN:]
        foreign = []
        if self._has_looked and any(
            map(self._is_foreign, itertools.chain(present.difference(self._known), recent))
        ):
            foreign = sorted(filter(self._is_foreign, present))
            warn(
                f"Another run has written {listing(foreign)} to {self.path} since this loop last "
                "used it. This loop leaves those files, and saves its own as the newest. "
                "Give each run a folder of its own.",
                TfBridgeWarning,
            )
        self._foreign = self._foreign.union(foreign) & present
        unchanged = {name: file for name, file in self._known.items() if name not in foreign}
        self._known = self._read(present, unchanged)
        self._last_serial = max([0, *(file.serial for file in self._known.values())])
        self._newest, self._has_looked = (None, *self._known)[-1], True
        self._abandoned_among(names)

    def _check_for_other_writers(self, name: str, keep: int | None) -> list[str]:
        """A lock is not always possible, nor seen by other machines. Gives the files to clear."""
        if self._claim is None:
            self._catch_up()
        elif not self._claim.is_held:
            raise self._in_use("a later call of train has taken it over")
        self._saves_since_listing += 1
        names = []
        # A folder that only grows is listed less often as it does, so a save's cost is constant.
        if keep or self._saves_since_listing * _FILES_LISTED_FOR_EACH_SAVE >= len(self._known):
            names, self._saves_since_listing = self._list(), 0
        new = set(filter(_NAME.fullmatch, names)).difference(self._known)
        foreign = sorted(filter(self._is_foreign, {name, self._newest or name, *new}))
        if name in self._foreign and file_systems.exists(self._path_of(name)):
            foreign = [name]
        if foreign:
            raise self._in_use(f"another run has written {listing(foreign)} there")
        return self._abandoned_among(names)

    def _abandoned_among(self, names: Iterable[str]) -> list[str]:
        """The partial files that have not grown since the last look, and so were left by a kill."""
        before, self._partial_sizes = self._partial_sizes, {}
        for name in filter(_PARTIAL.fullmatch, names):
            with contextlib.suppress(OSError):
                self._partial_sizes[name] = file_systems.size_and_time(self._path_of(name))[0]
        return [name for name, size in self._partial_sizes.items() if before.get(name) == size]

    def _note_written(self, name: str, serial: int) -> None:
        fingerprint = self._fingerprint(name)
        if fingerprint is not None:
            self._known.pop(name, None)
            self._known[name], self._last_serial = _File(serial, fingerprint), serial
            self._newest = name
            self._foreign.discard(name)

    def _in_use(self, reason: str) -> FileError:
        return FileError(
            f"The folder {self.path} is in use: {reason}. Stop one of the two runs, or give each "
            "a checkpoint= folder of its own."
        )

    def _prune(self, name: str) -> None:
        if self._is_foreign(name):
            raise self._in_use(f"another run has written {name} there")
        if self._delete(name):
            del self._known[name]

    def _delete(self, name: str) -> bool:
        """Training outlives a file that will not go, as on Windows one that is open will not."""
        try:
            file_systems.remove(self._path_of(name))
        except FileNotFoundError:
            pass
        except OSError as error:
            if name not in self._undeleted:
                self._undeleted.add(name)
                warn(
                    f"Cannot delete the old checkpoint {self._path_of(name)}: {error.strerror}. "
                    "Each later save tries again.",
                    TfBridgeWarning,
                )
            return False
        return True
