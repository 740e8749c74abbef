"""`tfbridge run`."""

from __future__ import annotations

import contextlib
import csv
import os
import sys
from typing import IO

from tfbridge._base.types import Session
from tfbridge._base.user_code import warn
from tfbridge._run.launch import Launch, run_observed
from tfbridge._run.watching.observer import Observer, TrainingStep
from tfbridge.errors import ScriptError, TfBridgeWarning


class Reporter(Observer):
    def __init__(self, show: bool, log: IO[str] | None, most_steps: int | None) -> None:
        self.wants_losses = show or log is not None
        self.steps = 0
        self._out = sys.stdout if show else None  # The script may redirect its own.
        self._log, self._most_steps = log, most_steps
        self._explained = self.has_lost_log = False
        if log is not None:
            self._rows = csv.writer(log, lineterminator="\n")
            self._write_row("step", "optimizer", "loss")

    def before_step(self, session: Session) -> None:
        # Not straight after the last step: the script should still see that step's results.
        if self._most_steps is not None and self.steps >= self._most_steps:
            self.stop()

    def after_step(self, session: Session, step: TrainingStep) -> None:
        self.steps += 1
        if not self.wants_losses:
            return
        for label, value in step.losses:
            if value is None:
                self._explain_missing_loss()
            if self._out is not None:
                shown = "unknown" if value is None else f"{value:.7g}"
                self._out.write(f"step {self.steps}: loss {shown} [{label}]\n")
                self._out.flush()
            self._write_row(self.steps, label, "" if value is None else f"{value:.9g}")

    def _write_row(self, *fields: object) -> None:
        if self._log is None or self.has_lost_log:
            return
        try:
            self._rows.writerow(fields)
            self._log.flush()
        except OSError as error:  # The training is worth more than its log.
            self.has_lost_log = True
            print(
                f"tfbridge: Cannot write --log {self._log.name}: {error.strerror}. The script goes "
                "on without it. Make room there, or give another file.",
                file=sys.stderr,
            )
            with contextlib.suppress(OSError):
                self._log.close()

    def _explain_missing_loss(self) -> None:
        if not self._explained:
            self._explained = True
            warn(
                "This step's loss is left out: its gradient was not taken in this process, or "
                "computing it would need another feed or change the run. Fetch the loss beside "
                "the train op.",
                TfBridgeWarning,
            )


def _open_log(path: str, script: str) -> IO[str]:
    if os.path.exists(path) and os.path.exists(script) and os.path.samefile(path, script):
        raise ScriptError(f"--log {path} would overwrite the script. Give another file.")
    try:
        return open(path, "w", encoding="utf-8", newline="")
    except OSError as error:
        raise ScriptError(f"Cannot write --log {path}: {error.strerror}.") from None


def run(launch: Launch, show: bool, log: str | None, steps: int | None) -> int:
    program = launch.program()  # A mistyped script must not cost an earlier log.
    with _open_log(log, program.path) if log else contextlib.nullcontext() as file:
        reporter = Reporter(show, file, steps)

        def conclude(status: int) -> int:
            if status == reporter.steps == 0 and (reporter.wants_losses or steps):
                print(
                    f"tfbridge: {launch.script} ended, and no training step was seen. Steps inside "
                    "a tf.function or another process are not observed.",
                    file=sys.stderr,
                )
            return 2 if status == 0 and reporter.has_lost_log else status

        return run_observed(launch, reporter, conclude)
