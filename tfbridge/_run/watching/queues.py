"""Winds down the threads that fill a script's queues, once the script has been told to stop.

A script that ends by itself stops them after its loop. Stopping it early skips those lines.
"""

from __future__ import annotations

import contextlib
import functools
import logging
import os
import threading
import time
import weakref
from typing import Any, Callable, MutableSet

from tfbridge._base.types import Session
from tfbridge._run.lifetimes import RUNNING
from tfbridge._run.watching.graphs import adding_to
from tfbridge._tf import private
from tfbridge._tf.environment import tf
from tfbridge._tf.patches import Patch
from tfbridge._tf.quiet_logs import without_native_lines

_QUEUES = Patch(
    "`Session.close`, `Coordinator.request_stop` and `join`, and a filter on TensorFlow's logger",
    RUNNING,
    "To end the threads that fill queues quietly after `--steps` or a recording",
)
_QUEUE_TYPES = ("FIFOQueueV2", "PaddingFIFOQueueV2", "PriorityQueueV2", "RandomShuffleQueueV2")
_SECONDS_TO_WAIT = 2.0
_CANCELLATIONS = (
    rb"^.*Local rendezvous is aborting.*\n(\s+\[\[.*\n)*"
    rb"(=== Source Location.*\n(.*\.cc:\d+\n)*\n?)?"
    rb"|^.*Skipping cancelled (en|de)queue attempt.*\n"
)


class QueueThreads:
    def __init__(self) -> None:
        self._is_stopping = False
        self._sessions: MutableSet[Session] = weakref.WeakSet()
        self._threads: MutableSet[threading.Thread] = weakref.WeakSet()
        self._lock = threading.RLock()

    def call(self, run: Callable[..., Any], session: Session, *args: Any, **kwargs: Any) -> Any:
        """Make a run. After the stop, one that fails in another thread ends it in silence."""
        thread = threading.current_thread()
        if thread is threading.main_thread():
            return run(session, *args, **kwargs)
        with self._lock:
            self._threads.add(thread)
            if not self._is_stopping:
                self._sessions.add(session)
        try:
            return run(session, *args, **kwargs)
        except (tf.errors.OpError, RuntimeError):
            if self._is_stopping:
                raise SystemExit(0) from None
            raise

    def on_stop(self) -> None:
        """The queues stay open for now, because the script's `finally` blocks may read them."""
        if self._is_stopping:
            return
        self._is_stopping = True
        filters = logging.getLogger("tensorflow").filters
        _QUEUES.insert(filters, 0, _is_not_about_the_stop)
        coordinators = tf.compat.v1.train.Coordinator
        close, request, join = (
            private.BaseSession.close,
            coordinators.request_stop,
            coordinators.join,
        )

        @functools.wraps(close)
        def close_session(session: Session) -> None:
            if session in self._sessions:
                self.wind_down()
            close(session)

        @functools.wraps(request)
        def request_stop(*args: Any, **kwargs: Any) -> None:
            self.wind_down(functools.partial(request, *args, **kwargs))

        @functools.wraps(join)
        def join_threads(coordinator: Any, *args: Any, **kwargs: Any) -> None:
            coordinator.request_stop()
            join(coordinator, *args, **kwargs)

        _QUEUES.set(private.BaseSession, "close", close_session)
        _QUEUES.set(coordinators, "request_stop", request_stop)
        _QUEUES.set(coordinators, "join", join_threads)

    def wind_down(self, first: Callable[[], object] = lambda: None) -> None:
        """A thread that is still inside TensorFlow when Python ends can abort the process."""
        with self._lock:
            sessions = list(self._sessions) if self._is_stopping else []
            threads = set(self._threads) - {threading.current_thread()}
            self._sessions -= set(sessions)
        if not sessions:
            first()
            return
        # A Windows console does not survive the redirection of its descriptor.
        with contextlib.nullcontext() if os.name == "nt" else without_native_lines(_CANCELLATIONS):
            first()
            for session in sessions:
                with contextlib.suppress(tf.errors.OpError, RuntimeError):  # It is closed already.
                    _close_queues(session)
            deadline = time.monotonic() + _SECONDS_TO_WAIT
            for thread in threads:
                thread.join(max(deadline - time.monotonic(), 0))


def _close_queues(session: Session) -> None:
    """Closing the session alone would log a warning for each enqueue that is waiting."""
    graph = session.graph
    queues = [op.outputs[0] for op in graph.get_operations() if op.type in _QUEUE_TYPES]
    close: Callable[..., object] = tf.raw_ops.QueueCloseV2
    with adding_to(graph):
        ops = [close(handle=queue, cancel_pending_enqueues=True) for queue in queues]
    if ops:
        session.run(ops)


def _is_not_about_the_stop(record: logging.LogRecord) -> bool:
    """A coordinator logs whatever exception passes through it."""
    mentioned = (*(record.exc_info or ()), *(record.args or ()))
    return not any(item is SystemExit for item in mentioned)
