"""The calls of `LoopSession` that save and restore."""

from __future__ import annotations

from typing import Any

from tfbridge._executors.base import Executor
from tfbridge._steps.progress import Progress


class CheckpointCalls:
    _executor: Executor
    _progress: Progress
    _tracked: dict[str, Any]
