"""A folder of the checkpoints that `loop.train` writes as it goes."""

from __future__ import annotations

import contextlib
import os
import re
from typing import Callable, Collection, Iterator

from tfbridge._base.user_code import warn
from tfbridge._checkpoints import own_format
from tfbridge.errors import FileError, TfBridgeWarning

_NAME = re.compile(r"step-(\d+)\.ckpt")
_LEFT_BY_A_KILL = re.compile(r"step-\d+\.ckpt\.[0-9a-f]{8}\.partial")


def location(path: str) -> str:
    """One spelling for all the ways to write a path."""
    return os.path.realpath(path)


class CheckpointFolder:
    """Its files are named by their step, but ordered by when they were written.

    A run that has gone back to earlier weights writes lower steps than the folder has. So the
    position in each file has a `serial`, which counts the folder's saves.
    """

    def __init__(self, path: str, is_writer: bool) -> None:
        """Of several workers, only the chief is the writer."""
        self.path, self._is_writer = location(path), is_writer
        self._serials: dict[str, float] = {}
        self._undeleted: set[str] = set()

    def _serial(self, name: str) -> float:
        if name not in self._serials:
            try:
                serial = own_format.position_in(os.path.join(self.path, name)).get("serial", 0)
            except FileError:  # It is placed by its step alone, and `restore` says what is wrong.
                return -1
            self._serials[name] = serial if isinstance(serial, int) else 0
        return self._serials[name]

    def _names(self) -> list[str]:
        """Oldest first."""
        names = os.listdir(self.path) if os.path.isdir(self.path) else []
        steps = {match[0]: int(match[1]) for match in map(_NAME.fullmatch, names) if match}
        ordered = sorted(steps, key=lambda name: (self._serial(name), steps[name]))
        highest = max(steps, key=steps.__getitem__, default=None)
        if highest is not None and self._serial(highest) < 0:
            ordered.append(ordered.pop(ordered.index(highest)))
        return ordered

    def files(self) -> list[str]:
        """Oldest first."""
        return [os.path.join(self.path, name) for name in self._names()]

    @contextlib.contextmanager
    def claimed(self) -> Iterator[None]:
        """The context of a call of `train` that saves here."""
        try:
            if self._is_writer:
                os.makedirs(self.path, exist_ok=True)
        except OSError as error:
            raise FileError(
                f"Cannot make the folder {self.path}: {error.strerror}. Give a folder as "
                "checkpoint=."
            ) from None
        yield

    def save(
        self,
        steps: int,
        write: Callable[[str, int], None],
        keep: int | None,
        needed: Collection[str],
    ) -> None:
        """Have `write(path, serial)` write a file, then delete old ones that are not `needed`."""
        name = f"step-{steps:08d}.ckpt"
        serial = int(max([0, *map(self._serial, self._names())])) + 1
        write(os.path.join(self.path, name), serial)
        self._serials[name] = serial
        if self._is_writer:
            stale = [old for old in self._names()[:-keep] if old not in needed] if keep else []
            for old in (*stale, *filter(_LEFT_BY_A_KILL.fullmatch, os.listdir(self.path))):
                self._delete(os.path.join(self.path, old))

    def _delete(self, path: str) -> None:
        """Training outlives a file that will not go, as on Windows one that is open will not."""
        try:
            os.remove(path)
        except FileNotFoundError:
            pass
        except OSError as error:
            if path not in self._undeleted:
                self._undeleted.add(path)
                warn(
                    f"Cannot delete the old checkpoint {path}: {error.strerror}. Each later save "
                    "tries again.",
                    TfBridgeWarning,
                )
