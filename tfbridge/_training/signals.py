"""Makes Ctrl-C and SIGTERM wait until a step, its count and its place in the data agree."""

from __future__ import annotations

import contextlib
import functools
import os
import signal
import sys
import threading
import types
from typing import Any, Callable, Iterator

from tfbridge._base.user_code import warn
from tfbridge.errors import ConfigurationError, TfBridgeWarning

_ENDING = ("SIGINT", "SIGTERM", "SIGBREAK")
_OTHERS = ("SIGALRM", "SIGHUP", "SIGUSR1", "SIGUSR2")


def _is_main_thread() -> bool:
    """False too while Python exits, when a run that is still open is closed."""
    return not sys.is_finalizing() and threading.current_thread() is threading.main_thread()


class DeferredSignals:
    """While `is_holding`, a signal's Python handler waits for `deliver`. A second one does not."""

    def __init__(self) -> None:
        self.is_holding = self.has_interrupted = False
        self.pending: Callable[[], None] | None = None

    @contextlib.contextmanager
    def installed(self) -> Iterator[None]:
        ours = []
        for name in (*_ENDING, *_OTHERS) if _is_main_thread() else ():
            usual = signal.getsignal(getattr(signal, name)) if hasattr(signal, name) else None
            # A watchdog's alarm must still be able to break a hang.
            if usual is signal.default_int_handler or (callable(usual) and name in _ENDING):
                handler = functools.partial(self._handle, usual)
                signal.signal(getattr(signal, name), handler)
                ours.append((getattr(signal, name), handler, usual))
        try:
            yield
        finally:
            self.is_holding = False
            # Another thread cannot set a handler. Ours then stay, and pass every signal on.
            for number, handler, usual in ours if _is_main_thread() else ():
                if signal.getsignal(number) is handler:
                    signal.signal(number, usual)
            self.deliver()

    def _handle(self, usual: Any, number: int, frame: types.FrameType | None) -> None:
        is_first, self.pending = self.pending is None, functools.partial(usual, number, None)
        if not (self.is_holding and is_first):
            self.pending = functools.partial(usual, number, frame)
            self.deliver()

    def deliver(self) -> None:
        handler, self.pending = self.pending, None
        if handler is not None:
            try:
                handler()
            except KeyboardInterrupt:
                self.has_interrupted = True
                raise


class Termination:
    """Notes a SIGTERM, so that the run can save before it ends the program."""

    def __init__(self) -> None:
        self.is_asked_for = self._is_exiting = False

    def exit(self) -> None:
        self._is_exiting = True
        raise SystemExit(128 + signal.SIGTERM)

    @contextlib.contextmanager
    def installed(self) -> Iterator[None]:
        if not _is_main_thread():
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
            self.is_asked_for = True
            if not is_training:
                hand_back()

        def hand_back() -> None:
            signal.signal(signal.SIGTERM, usual)
            if self.is_asked_for and (callable(usual) or not self._is_exiting):
                os.kill(os.getpid(), signal.SIGTERM)  # It is not ours to swallow.

        signal.signal(signal.SIGTERM, note)
        try:
            yield
        finally:
            is_training = False
            # Another thread may end the run, and cannot set a handler. Then the next signal does.
            if _is_main_thread():
                hand_back()
            elif self.is_asked_for:
                os.kill(os.getpid(), signal.SIGTERM)
