"""Checks the arguments of `loop.train`."""

from __future__ import annotations

import os
from typing import Sequence

from tfbridge._base.types import Data, PathLike
from tfbridge._tracing.executor import Executor
from tfbridge._training.evaluation import Evaluation
from tfbridge._training.listeners import Log
from tfbridge._training.run import Schedule
from tfbridge._training.sources import Source, check_count, is_uncut, make_source
from tfbridge._training.trainer import Saving
from tfbridge.errors import ConfigurationError

_VALIDATION_BATCH_SIZE = 32


def check_schedule(schedule: Schedule, source: Source) -> None:
    check_count("epochs", schedule.epochs, least=0, optional=True)
    check_count("until_step", schedule.until_step, least=0, optional=True)
    check_count("steps_per_epoch", schedule.steps_per_epoch, optional=True)
    check_count("steps_per_call", schedule.steps_per_call)
    check_count("accumulate", schedule.accumulate)
    if schedule.accumulate > 1 and schedule.steps_per_call > 1:
        raise ConfigurationError("Give accumulate or steps_per_call, not both.")
    if schedule.validation and source.is_infinite and schedule.steps_per_epoch is None:
        raise ConfigurationError(
            "The dataset repeats for ever, so no epoch would end and be validated. Give "
            "steps_per_epoch=."
        )


def validation_of(
    executor: Executor, data: Data, steps: int | None, batch_size: int | None, default: int | None
) -> Evaluation | None:
    """Arrays are cut by `batch_size`, or else as the training data is."""
    if data is None:
        if steps is not None or batch_size is not None:
            raise ConfigurationError(
                "validation_steps and validation_batch_size need data. Give validation_data=."
            )
        return None
    is_listed_pair = isinstance(data, list) and len(data) in (2, 3) and default is not None
    if is_uncut(tuple(data) if is_listed_pair else data) or (type(data) is tuple and default):
        batch_size = batch_size or default or _VALIDATION_BATCH_SIZE
    return Evaluation(make_source(executor, data, batch_size), steps).check("validation_steps")


def saving_of(
    folder: PathLike | None, every: int | None, keep: int | None, on_sigterm: bool
) -> Saving | None:
    check_count("save_every", every, optional=True)
    check_count("keep", keep, optional=True)
    if folder is None and (every or on_sigterm):
        raise ConfigurationError(
            "save_every and save_on_sigterm need a folder. Give it as checkpoint=."
        )
    return None if folder is None else Saving(os.fspath(folder), every, keep, on_sigterm)


def logs_of(log: Log | Sequence[Log]) -> list[Log]:
    logs = list(log) if isinstance(log, (list, tuple)) else [log]
    if not all(map(callable, logs)):
        raise ConfigurationError(
            f"log takes functions of a result, such as tfbridge.logs.csv(path); got {log!r}."
        )
    return logs  # type: ignore[return-value]
