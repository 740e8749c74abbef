"""Logs of every batch, for `loop.train(log=...)`. Each is a plain function of a result."""

from __future__ import annotations

import os
import secrets
import time
from typing import Any, Callable

from tfbridge._steps.result import StepResult
from tfbridge._tf import file_systems
from tfbridge._tf.environment import tf
from tfbridge._training.csv_file import CsvFile, escaped
from tfbridge.errors import FileError

__all__ = ["csv", "tensorboard"]


class _Names:
    """Gives each key of the results a name of its own, and the same one every time."""

    def __init__(self, *reserved: str) -> None:
        self._names: dict[Any, str] = {}
        self._taken = set(reserved)
        self.changed: set[str] = set()

    def single_values(self, result: StepResult) -> dict[str, Any]:
        found = {key: result.loss if key == "loss" else value for key, value in result.items()}
        found = {k: v for k, v in found.items() if isinstance(v, (int, float, str, bytes))}
        new = sorted(found.keys() - self._names.keys(), key=lambda k: (type(k) is not str, repr(k)))
        for key in new:  # First those that can keep their names.
            if self._is_free(str(key)):
                self._give(key, str(key))
        for key in new:
            if key not in self._names:
                name = str(key)
                while not self._is_free(name):
                    name = f"result_{name}"
                self._give(key, name)
                self.changed.add(name)
        return {self._names[key]: value for key, value in found.items()}

    def _is_free(self, name: str) -> bool:
        return escaped(name) not in self._taken

    def _give(self, key: Any, name: str) -> None:
        self._names[key] = name
        self._taken.add(escaped(name))


def csv(path: str | os.PathLike[str]) -> Callable[[StepResult], None]:
    """Add a row to this file for each result: its step, and each of its single values.

    Args:
        path: The file, as a path or a URL. One that is there already is continued.

    Example:
        >>> log = tfbridge.logs.csv("losses.csv")
        >>> log(tfbridge.StepResult({"loss": 0.5}, step=1))
        >>> np.loadtxt("losses.csv", delimiter=",", skiprows=1).tolist()
        [1.0, 0.5]
    """
    names, file = _Names("step"), CsvFile(file_systems.resolved(path))

    def write(result: StepResult) -> None:
        if file.columns or not result.skipped:  # A skipped result has no columns to go by.
            file.append({"step": result.step, **names.single_values(result)}, names.changed)

    return write


def tensorboard(folder: str | os.PathLike[str]) -> Callable[[StepResult], None]:
    """Write each result's single numbers as scalars, to a new event file in this folder.

    Args:
        folder: TensorBoard's log folder, as a path or a URL. It is made if it is missing.

    Example:
        >>> log = tfbridge.logs.tensorboard("board")
        >>> log(tfbridge.StepResult({"loss": 0.5}, step=1))
    """
    writers: list[Any] = []
    names, place = _Names(), file_systems.resolved(folder)

    def write(result: StepResult) -> None:
        v1, now = tf.compat.v1, time.time()
        if not writers:
            name = f"events.out.tfevents.{int(now)}.tfbridge.{secrets.token_hex(4)}"
            try:
                file_systems.make_folder(place)
                writers.append(tf.io.TFRecordWriter(file_systems.join(place, name)))
            except (OSError, tf.errors.OpError) as error:
                raise FileError(f"Cannot write a log in {folder}: {error}.") from None
            writers[0].write(
                v1.Event(wall_time=now, file_version="brain.Event:2").SerializeToString()
            )
        event = v1.Event(wall_time=now, step=result.step)
        for tag, value in names.single_values(result).items():
            if isinstance(value, (int, float)):
                event.summary.value.add(tag=tag, simple_value=value)
        writers[0].write(event.SerializeToString())
        writers[0].flush()

    return write
