"""Starts each call of `loop.train`, and runs `loop.evaluate`."""

from __future__ import annotations

import os
from typing import Any, Callable, Iterator, Sequence

import numpy as np

from tfbridge._base.user_code import warn
from tfbridge._checkpoints.tracker import Tracker
from tfbridge._steps.loop_state import LoopState
from tfbridge._steps.result import StepResult
from tfbridge._steps.runner import StepRunner
from tfbridge._tracing.executor import Executor
from tfbridge._training.run import Plan, Run
from tfbridge._training.saving import Saver
from tfbridge._training.sources import check_count, make_source, rows_in
from tfbridge.errors import BatchError, ConfigurationError, TfBridgeWarning

Log = Callable[[StepResult], object]


class Trainer:
    def __init__(self, executor: Executor, state: LoopState, tracker: Tracker) -> None:
        self._executor, self._progress, self._tracker = executor, state, tracker
        self._train_calls = 0
        # The folders that have been resumed from, and the position that the last one gave.
        self._opened_folders: set[str] = set()
        self._resumed: dict[str, Any] | None = None

    def train(
        self,
        trained: Callable[[], StepRunner],
        batches: Any,
        epochs: int | None,
        steps_per_call: int,
        *,
        batch_size: int | None,
        shuffle: bool,
        seed: int,
        until_step: int | None,
        accumulate: int,
        progress: bool,
        log: Log | Sequence[Log],
        checkpoint: str | os.PathLike[str] | None,
        save_every: int | None,
        keep: int | None,
        save_on_sigterm: bool,
        resume: bool,
    ) -> Iterator[StepResult]:
        trained()
        counts = {
            "epochs": epochs,
            "until_step": until_step,
            "save_every": save_every,
            "keep": keep,
        }
        for name, count in counts.items():
            check_count(name, count, least=int(name in ("save_every", "keep")), optional=True)
        check_count("steps_per_call", steps_per_call)
        check_count("accumulate", accumulate)
        logs: list[Any] = list(log) if isinstance(log, (list, tuple)) else [log]
        for is_wrong, message in (
            (accumulate > 1 and steps_per_call > 1, "Give accumulate or steps_per_call, not both."),
            (
                checkpoint is None and (save_every or save_on_sigterm),
                "save_every and save_on_sigterm need a folder. Give it as checkpoint=.",
            ),
            (
                not all(map(callable, logs)),
                f"log takes functions of a result, such as tfbridge.logs.csv(path); got {log!r}.",
            ),
        ):
            if is_wrong:
                raise ConfigurationError(message)
        source = make_source(self._executor, batches, batch_size, shuffle, seed)
        saver = None
        if checkpoint is not None:
            saver = Saver(self._tracker, self._progress, checkpoint, save_every, keep)
        if saver and saver.folder not in self._opened_folders:
            resume = saver.restore_newest() or resume
            self._opened_folders |= {saver.folder}
        if resume:
            self._resumed = _checked_position(self._progress.position)
        plan = Plan(epochs, until_step, steps_per_call, accumulate, progress, logs, save_on_sigterm)
        self._train_calls += 1
        run = Run(trained, source, self._progress, plan, saver, self._train_calls)
        return Results(run.results(self._resumed))

    def evaluate(self, evaluated: StepRunner, batches: Any, batch_size: int | None) -> StepResult:
        source = make_source(self._executor, batches, batch_size)
        totals: dict[str, float] = {}
        samples = 0
        for batch in source.epoch(0, 0):
            args = evaluated.as_arrays(evaluated.arguments_of(batch))
            result, rows = evaluated.run(False, args, {}), rows_in(args)
            samples += rows
            for key, value in result.items():
                if key == "loss" or isinstance(value, (int, float)):
                    totals[key] = totals.get(key, 0.0) + rows * float(np.mean(value))
        if not samples:
            raise BatchError("There is no batch: the data is empty, or a generator that is spent.")
        means = {key: total / samples for key, total in totals.items()}
        return StepResult(means, self._progress.steps)


def _checked_position(position: Any) -> dict[str, Any] | None:
    is_whole = isinstance(position, dict) and "data" in position
    if position is not None and not (
        is_whole and all(type(position.get(key)) is int for key in ("call", "epoch", "batch"))
    ):
        raise ConfigurationError(
            f"The checkpoint's position {position!r} is not one of loop.train."
        )
    return position and dict(position)


class Results(Iterator[StepResult]):
    """It warns if it is dropped unread, since nothing has been trained then."""

    def __init__(self, results: Iterator[StepResult]) -> None:
        self._results, self._is_read = results, False

    def __iter__(self) -> Iterator[StepResult]:
        self._is_read = True
        return self._results

    def __next__(self) -> StepResult:
        return next(iter(self))

    def __del__(self) -> None:
        if not self._is_read:
            warn(
                "loop.train trains as its results are read, and none was. Write "
                "`for result in loop.train(...):`.",
                TfBridgeWarning,
            )
