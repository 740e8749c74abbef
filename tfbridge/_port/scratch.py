"""A stand-in for the user's folders, so that a trial run's checkpoints and logs replace nothing."""

from __future__ import annotations

import collections
import contextlib
import os
import shutil
import tempfile
from pathlib import Path
from typing import Iterator, Mapping

from tfbridge.errors import FileError

# What is beyond these limits is linked to, and not copied.
MOST_ENTRIES, MOST_BYTES = 5000, 200 << 20


@contextlib.contextmanager
def working_in_a_copy(root: Path, files: Mapping[Path, bytes]) -> Iterator[Path]:
    """Work in a copy of the current folder, and give that of `root` with `files` put into it.

    The folders above them have links to all else that they hold, so `../data` is still found.
    """
    here = Path.cwd().resolve()
    with tempfile.TemporaryDirectory(prefix="tfbridge-port-") as folder:
        top = Path(folder).resolve()

        def twin(path: Path) -> Path:
            return top.joinpath(*path.parts[1:])

        try:
            _copy([here, root, *((root / path).parent for path in files)], top)
            for path, data in files.items():
                with contextlib.suppress(FileNotFoundError):  # It may be a link to the original.
                    twin(root / path).unlink()
                twin(root / path).write_bytes(data)
        except OSError as error:
            raise FileError(
                f"Cannot copy {here} to a temporary folder for the trial runs: {error}. Set TMPDIR "
                "to a folder that has room and allows links."
            ) from None
        os.chdir(twin(here))
        try:
            yield twin(root)
        finally:
            os.chdir(here)


def top_of(twin: Path, original: Path) -> Path:
    """The temporary folder that holds this copy of a folder."""
    return Path(*twin.parts[: len(twin.parts) - len(original.parts) + 1])


class SaveGuard:
    """Ends a trial run before it saves over a checkpoint that the copy does not stand in for."""

    def __init__(self, top: str) -> None:
        self._top = Path(top)
        self._allowed: set[Path] = set()
        self.refused = ""

    def check(self, prefix: str) -> None:
        folder, name = os.path.split(prefix)
        real = Path(folder).resolve()
        if self._top in real.parents or real in self._allowed:
            return
        if any(path.name.startswith(name) or path.name == "checkpoint" for path in _listed(real)):
            self.refused = str(real)
            raise SystemExit
        self._allowed.add(real)


def _copy(folders: list[Path], top: Path) -> None:
    needed = {above for folder in folders for above in (folder, *folder.parents)}
    pending = collections.deque(sorted(needed, key=lambda path: (path not in folders, path)))
    entries, size = MOST_ENTRIES, MOST_BYTES
    while pending:
        folder = pending.popleft()
        twin = top.joinpath(*folder.parts[1:])
        twin.mkdir(parents=True, exist_ok=True)
        is_copied = folder in folders or folder not in needed
        for path in _listed(folder):
            if path in needed or path == top:
                continue
            is_plain = is_copied and not path.is_symlink() and os.access(path, os.R_OK)
            count = len(_listed(path)) if is_plain and path.is_dir() else 0
            if is_plain and path.is_dir() and count <= entries and not _is_tooling(path):
                entries -= count
                pending.append(path)
            elif is_plain and path.is_file() and path.stat().st_size <= size // 2:
                size -= path.stat().st_size
                shutil.copy2(path, twin / path.name)
            else:
                # A link of the user's that stays within their folders stays within the copy.
                target = path.resolve() if path.is_symlink() else path
                is_inner = path.is_symlink() and not set(folders).isdisjoint(target.parents)
                (twin / path.name).symlink_to(top.joinpath(*target.parts[1:]) if is_inner else path)


def _listed(folder: Path) -> list[Path]:
    return sorted(folder.iterdir()) if os.access(folder, os.R_OK) else []


def _is_tooling(folder: Path) -> bool:
    return folder.name.startswith(".") or (folder / "pyvenv.cfg").exists()
