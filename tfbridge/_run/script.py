"""Executes a program as `__main__`, and ends as `python` would."""

from __future__ import annotations

import atexit
import builtins
import os
import signal
import sys
import threading
import time
from types import ModuleType, TracebackType
from typing import Sequence

from tfbridge._run.lifetimes import RUNNING
from tfbridge._run.old_libraries.advice import advice_for
from tfbridge._run.programs import Program
from tfbridge._tf.patches import Patch

# Tracebacks leave out the frames of these packages.
_TOOLS = ("tfbridge._run.", "tfbridge._verify.")
INTERRUPTED = -signal.SIGINT
MAIN = Patch(
    "`__main__`, `sys.argv` and `sys.path[0]`",
    RUNNING,
    "To run the script as `python` would. It is not undone, because the script's threads and exit"
    " handlers still need them.",
)


def execute(program: Program, argv: Sequence[str]) -> int:
    """The program's exit status, or `INTERRUPTED`. Its errors are printed, not raised."""
    main = ModuleType("__main__")
    vars(main).update(__builtins__=builtins)
    # The old one is kept, because its code is still running.
    sys.modules["tfbridge_main"], sys.modules["__main__"] = sys.modules["__main__"], main
    sys.argv[:] = argv
    try:
        program.run(main)
    except SystemExit as end:
        if end.code is None or isinstance(end.code, int):
            status = (end.code or 0) % 256
            # Windows keeps the higher bits, so there a multiple of 256 is a failure too.
            return status or int(os.name == "nt" and bool(end.code))
        print(end.code, file=sys.stderr)
        return 1
    except BaseException as error:
        advice = advice_for(error)
        _hide_own_frames(error, set())
        program.show_error(error)
        if advice:
            print(f"tfbridge: {advice}", file=sys.stderr)
        return INTERRUPTED if isinstance(error, KeyboardInterrupt) else 1
    return 0


def _hide_own_frames(error: BaseException | None, seen: set[int]) -> None:
    if error is None or id(error) in seen:
        return
    seen.add(id(error))
    entries, entry = [], error.__traceback__
    while entry is not None:
        if not f"{entry.tb_frame.f_globals.get('__package__')}.".startswith(_TOOLS):
            entries.append(entry)
        entry = entry.tb_next
    shown = None
    for kept in reversed(entries):
        shown = TracebackType(shown, kept.tb_frame, kept.tb_lasti, kept.tb_lineno)
    error.__traceback__ = shown
    _hide_own_frames(error.__cause__, seen)
    _hide_own_frames(error.__context__, seen)


def close_pools() -> None:
    """Tell thread and process pools to end, as `python` does before it waits for threads.

    Before Python 3.9 there is no such list, and the threads of pools are daemons.
    """
    handlers = getattr(threading, "_threading_atexits", [])

    def call_handlers() -> None:
        while handlers:
            handlers.pop()()

    if handlers:  # They wait for their workers, which after `--steps` may never finish.
        threading.Thread(target=call_handlers, daemon=False).start()


def wait_for_threads(seconds: float) -> bool:
    """Wait for the threads that would keep `python` from ending. False if some still run."""
    deadline = time.monotonic() + seconds
    threads = [
        thread
        for thread in threading.enumerate()
        if not thread.daemon and thread is not threading.current_thread()
    ]
    for thread in threads:
        thread.join(max(deadline - time.monotonic(), 0))
    return not any(thread.is_alive() for thread in threads)


def end_now(status: int) -> None:
    """End the process without waiting for its threads."""
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    if status == INTERRUPTED and os.name == "posix":  # So that a calling shell stops too.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.kill(os.getpid(), signal.SIGINT)
    os._exit(130 if status == INTERRUPTED else status)
