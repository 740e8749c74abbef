"""Finds the training steps of a script that knows nothing of tfbridge, and tells an observer."""

from __future__ import annotations

from tfbridge._run.watching.gradients import GradientWatch
from tfbridge._run.watching.labels import Labels
from tfbridge._run.watching.loops import LoopWatch
from tfbridge._run.watching.observer import Observer, Shielded
from tfbridge._run.watching.sessions import SessionWatch
from tfbridge._steps.events import watchers


def install(observer: Observer) -> None:
    """Hook TensorFlow for the rest of the process."""
    shielded, labels = Shielded(observer), Labels()
    SessionWatch(shielded, labels).install()
    GradientWatch(shielded, labels).install()
    watchers.append(LoopWatch(shielded, labels))
    observer.on_tensorflow()
