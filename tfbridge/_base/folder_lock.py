"""Gives a folder one writer at a time, with no lock file that a kill could leave behind.

Between processes it is `flock` on the folder itself, which the system releases when the process
ends. Within a process the newest claim wins, since an abandoned generator may hold the older one.
"""

from __future__ import annotations

import contextlib
import os
import sys
import threading

# A generator that is collected releases its claim, which can happen while this lock is held.
_mutex = threading.RLock()
_claims: dict[str, Claim] = {}


class Claim:
    def __init__(self, folder: str, is_local: bool) -> None:
        """Raises `BlockingIOError` if another process holds the folder."""
        self._folder = folder
        self._descriptor: int | None = None
        with _mutex:
            older = _claims.get(folder)
            if older is not None:
                older.release()
            if is_local:
                self._descriptor = _locked(folder)
            _claims[folder] = self

    @property
    def is_held(self) -> bool:
        return _claims.get(self._folder) is self

    def release(self) -> None:
        with _mutex:
            descriptor, self._descriptor = self._descriptor, None
            if self.is_held:
                del _claims[self._folder]
                if descriptor is not None:
                    _unlock(descriptor)
            if descriptor is not None:
                os.close(descriptor)


def is_held_elsewhere(folder: str) -> bool:
    """Whether another process holds this local folder now."""
    with _mutex:
        try:
            if folder not in _claims:
                Claim(folder, is_local=True).release()
        except BlockingIOError:
            return True
    return False


def _locked(folder: str) -> int | None:
    """The descriptor that holds the lock; None where a folder cannot be locked."""
    if sys.platform == "win32":
        return None
    import fcntl

    with contextlib.ExitStack() as undo:
        try:
            descriptor = os.open(folder, os.O_RDONLY)
            undo.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise
        except OSError:
            return None
        undo.pop_all()
    return descriptor


def _unlock(descriptor: int) -> None:
    """Closing is not enough while a child that has just been forked still has its copy."""
    if sys.platform != "win32":
        import fcntl

        with contextlib.suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_UN)


def _forget_in_child() -> None:
    """A forked data worker shares the lock, and would keep it after its parent was killed."""
    inherited = list(_claims.values())
    _claims.clear()  # So they close their descriptors without unlocking the parent's.
    for claim in inherited:
        claim.release()
    _mutex.release()


if sys.platform != "win32":
    os.register_at_fork(
        before=_mutex.acquire, after_in_parent=_mutex.release, after_in_child=_forget_in_child
    )
