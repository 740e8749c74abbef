"""A folder of checkpoints that a run writes as it goes, and resumes from."""

from __future__ import annotations

import contextlib
import os
import re
import signal
import threading
from typing import Any, Iterator

from tfbridge._base.user_code import warn
from tfbridge._checkpoints.tracker import Tracker
from tfbridge._steps.loop_state import LoopState
from tfbridge.errors import ConfigurationError, FileError, TfBridgeWarning

_NAME = re.compile(r"step-(\d+)\.ckpt")
_LEFT_BY_A_KILL = re.compile(r"step-\d+\.ckpt\.[0-9a-f]{8}\.partial")


class Saver:
    def __init__(
        self, tracker: Tracker, state: LoopState, folder: Any, every: int | None, keep: int | None
    ) -> None:
        self._tracker, self._progress, self.folder = tracker, state, os.path.abspath(folder)
        self._every, self._keep = every, keep
        self._saved_at = 0
        self._undeleted: set[str] = set()
        self._is_terminated = self._is_exiting = False
        try:
            if self._progress.is_chief:
                os.makedirs(self.folder, exist_ok=True)
        except OSError as error:
            raise FileError(
                f"Cannot make the folder {folder}: {error.strerror}. Give a folder as checkpoint=."
            ) from None

    def _names(self) -> list[str]:
        """Oldest first."""
        names = os.listdir(self.folder) if os.path.isdir(self.folder) else []
        found = filter(None, map(_NAME.fullmatch, names))
        return [match[0] for match in sorted(found, key=lambda match: int(match[1]))]

    def restore_newest(self) -> bool:
        names = self._names()
        if names:
            self._tracker.restore(os.path.join(self.folder, names[-1]))
        return bool(names)

    def start(self) -> None:
        self._saved_at = self._progress.steps

    def save_if_due(self, epoch_is_over: bool) -> None:
        steps, every = self._progress.steps, self._every
        is_due = epoch_is_over if every is None else steps // every > self._saved_at // every
        if is_due or self._is_terminated:
            self.save()
        if self._is_terminated:
            self._is_exiting = True
            raise SystemExit(128 + signal.SIGTERM)

    def save(self) -> None:
        self._saved_at = self._progress.steps
        self._tracker.save(os.path.join(self.folder, f"step-{self._saved_at:08d}.ckpt"))
        if not self._progress.is_chief:  # It has only read its variables, as the chief does.
            return
        stale = self._names()[: -self._keep] if self._keep else []
        for name in (*stale, *filter(_LEFT_BY_A_KILL.fullmatch, os.listdir(self.folder))):
            self._delete(os.path.join(self.folder, name))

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

    @contextlib.contextmanager
    def catching_sigterm(self) -> Iterator[None]:
        """The signal waits for the step to end and be saved, and then ends the program."""
        if threading.current_thread() is not threading.main_thread():
            raise ConfigurationError(
                "save_on_sigterm=True needs the main thread, which alone gets signals. Train there."
            )

        if os.name == "nt":
            warn(
                "save_on_sigterm=True has no effect on Windows, which ends a process without a "
                "signal. Use save_every= to limit what is lost.",
                TfBridgeWarning,
            )
            yield
            return
        # None stands for a handler that was set outside Python, and cannot be put back.
        usual = signal.getsignal(signal.SIGTERM) or signal.SIG_DFL
        is_training = True

        def note(*_: object) -> None:
            self._is_terminated = True
            if not is_training:
                hand_back()

        def hand_back() -> None:
            signal.signal(signal.SIGTERM, usual)
            if self._is_terminated and (callable(usual) or not self._is_exiting):
                os.kill(os.getpid(), signal.SIGTERM)  # It is not ours to swallow.

        signal.signal(signal.SIGTERM, note)
        try:
            yield
        finally:
            is_training = False
            # Another thread may end the run, and cannot set a handler. Then the next signal does.
            if threading.current_thread() is threading.main_thread():
                hand_back()
            elif self._is_terminated:
                os.kill(os.getpid(), signal.SIGTERM)
