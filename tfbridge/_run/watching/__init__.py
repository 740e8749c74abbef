"""Finds the training steps of a script that knows nothing of tfbridge, and tells an observer."""

from __future__ import annotations

from tfbridge._run.lifetimes import RUNNING
from tfbridge._run.watching.gradients import GradientWatch
from tfbridge._run.watching.labels import Labels
from tfbridge._run.watching.loops import LoopWatch
from tfbridge._run.watching.observer import Observer, Shielded
from tfbridge._run.watching.queues import QueueThreads
from tfbridge._run.watching.sessions import SessionWatch
from tfbridge._steps.events import watchers
from tfbridge._tf.patches import Patch

_LOOPS = Patch("The listeners of every `LoopSession`", RUNNING, "To hear of its training steps")


def install(observer: Observer, queues: QueueThreads | None = None) -> None:
    """Hook TensorFlow for the rest of the process."""
    shielded, labels = Shielded(observer), Labels()
    shielded.attempt(SessionWatch(shielded, labels, queues or QueueThreads()).install)
    shielded.attempt(GradientWatch(shielded, labels).install)
    _LOOPS.insert(watchers, len(watchers), LoopWatch(shielded, labels))
    shielded.attempt(observer.on_tensorflow)
