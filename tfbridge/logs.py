"""Logs of every batch, for `loop.train(log=...)`. Each is a plain function of a result."""

from __future__ import annotations

import csv as _csv
import os
import secrets
import time
from typing import Any, Callable

from tfbridge._environment import tf
from tfbridge._steps.result import StepResult
from tfbridge.errors import FileError

__all__ = ["csv", "tensorboard"]


def _single_values(result: StepResult) -> dict[str, Any]:
    found = {str(key): result.loss if key == "loss" else value for key, value in result.items()}
    return {k: v for k, v in found.items() if isinstance(v, (int, float, str, bytes))}


def _cell(value: Any) -> Any:
    """A spreadsheet must not take text for a formula."""
    value = value.decode(errors="replace") if isinstance(value, bytes) else value
    is_risky = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if is_risky else value


def csv(path: str | os.PathLike[str]) -> Callable[[StepResult], None]:
    """Add a row to this file for each result: its step, and each of its single values."""
    columns: list[str] = []

    def write(result: StepResult) -> None:
        row = {
            _cell(k): _cell(v) for k, v in {**_single_values(result), "step": result.step}.items()
        }
        if result.skipped and not columns:  # It has no columns to go by.
            return
        try:
            with open(path, "a", encoding="utf-8", newline="") as file:
                rows = _csv.writer(file, lineterminator="\n")
                if not file.tell():
                    columns[:] = ["step", *(name for name in row if name != "step")]
                    rows.writerow(columns)
                elif not columns:
                    columns[:] = _header(path, row, file)
                _refuse_other_columns(path, columns, row)
                rows.writerow([row.get(name, "") for name in columns])
        except FileError:
            raise
        except OSError as error:
            raise FileError(f"Cannot write the log {path}: {error.strerror}.") from None

    return write


def _header(path: Any, row: dict[str, Any], appending: Any) -> list[str]:
    with open(path, "rb") as file:
        first = file.readline(1 << 20).decode("utf-8-sig", "replace")
        file.seek(-1, os.SEEK_END)
        is_torn = file.read(1) != b"\n"
    columns = next(_csv.reader(first.replace("\0", "").splitlines()[:1]), [])
    _refuse_other_columns(path, columns, row)
    appending.write("\n" * is_torn)
    return columns


def _refuse_other_columns(path: Any, columns: list[str], row: dict[str, Any]) -> None:
    if not set(row) <= set(columns):
        raise FileError(
            f"The log {path} has the columns {columns[:20]}, and this result needs {list(row)}. "
            "Give another file."
        )


def tensorboard(folder: str | os.PathLike[str]) -> Callable[[StepResult], None]:
    """Write each result's single numbers as scalars, to a new event file in this folder."""
    writers: list[Any] = []

    def write(result: StepResult) -> None:
        v1, now = tf.compat.v1, time.time()
        if not writers:
            name = f"events.out.tfevents.{int(now)}.tfbridge.{secrets.token_hex(4)}"
            try:
                os.makedirs(folder, exist_ok=True)
                writers.append(tf.io.TFRecordWriter(os.path.join(folder, name)))
            except (OSError, tf.errors.OpError) as error:
                raise FileError(f"Cannot write a log in {folder}: {error}.") from None
            writers[0].write(
                v1.Event(wall_time=now, file_version="brain.Event:2").SerializeToString()
            )
        event = v1.Event(wall_time=now, step=result.step)
        for tag, value in _single_values(result).items():
            if isinstance(value, (int, float)):
                event.summary.value.add(tag=tag, simple_value=value)
        writers[0].write(event.SerializeToString())
        writers[0].flush()

    return write
