"""The listeners that write a run's logs and its checkpoints."""

from __future__ import annotations

import contextlib
from typing import Callable, Sequence

from tfbridge._checkpoints.folder import CheckpointFolder
from tfbridge._steps.events import Listener, Outline, State
from tfbridge._steps.loop_state import LoopState
from tfbridge._steps.result import StepResult
from tfbridge._training.signals import Termination

Log = Callable[[StepResult], object]


class Logs(Listener):
    def __init__(self, logs: Sequence[Log]) -> None:
        self._logs = logs

    def on_batch_end(self, batch: int, result: StepResult) -> None:
        for log in self._logs:
            log(result)


class Saves(Listener):
    """It saves only once the user's code has dealt with a result, so that none of that is lost."""

    def __init__(
        self,
        folder: CheckpointFolder,
        save: Callable[[], None],
        state: LoopState,
        every: int | None,
        on_sigterm: bool,
    ) -> None:
        self._folder, self._write, self._state = folder, save, state
        self._every, self._on_sigterm = every, on_sigterm
        self._saved_at = 0
        self._termination, self._contexts = Termination(), contextlib.ExitStack()

    def on_train_begin(self, outline: Outline, state: State | None) -> None:
        self._saved_at = self._state.steps
        self._contexts.enter_context(self._folder.claimed())
        if self._on_sigterm:
            self._contexts.enter_context(self._termination.installed())

    def on_pause(self) -> None:
        steps, every = self._state.steps, self._every
        self._save_if(every is not None and steps // every > self._saved_at // every)

    def after_epoch(self, is_last: bool) -> None:
        self._save_if(self._every is None and not is_last)

    def after_train(self) -> None:
        self._save_if(True)

    def close(self) -> None:
        self._contexts.close()

    def _save_if(self, is_due: bool) -> None:
        if is_due or self._termination.is_asked_for:
            self._saved_at = self._state.steps
            self._write()
        if self._termination.is_asked_for:
            self._termination.exit()
