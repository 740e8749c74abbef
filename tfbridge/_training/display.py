"""Shows how far training is: a bar on a terminal or in a notebook, else plain lines."""

from __future__ import annotations

import importlib
import sys
import time
from typing import Any

from tfbridge._steps.result import StepResult

_SECONDS_BETWEEN_LINES = 10.0


def _is_live() -> bool:
    return bool(getattr(sys.stderr, "isatty", bool)()) or "ipykernel" in sys.modules


class Display:
    def __init__(self, done: int, total: int | None) -> None:
        self._done, self._total = done, total
        self._bar: Any = None
        self._due = 0.0
        self._unshown: tuple[int, StepResult] | None = None
        if _is_live():
            tqdm = importlib.import_module("tqdm.auto").tqdm
            self._bar = tqdm(initial=done, total=total, unit="batch", dynamic_ncols=True)

    def show(self, epoch: int, result: StepResult) -> None:
        self._done += 1
        self._unshown = epoch, result
        if self._bar is not None:
            self._bar.set_description(f"epoch {epoch + 1}", refresh=False)
            self._bar.set_postfix_str(_loss(result), refresh=False)
            self._bar.update()
        elif time.monotonic() >= self._due:
            self._print()

    def _print(self) -> None:
        if self._unshown is not None:
            (epoch, result), self._unshown = self._unshown, None
            of = "" if self._total is None else f"/{self._total}"
            line = f"epoch {epoch + 1}  batch {self._done}{of}  {_loss(result)}"
            print(line.rstrip(), file=sys.stderr, flush=True)
            self._due = time.monotonic() + _SECONDS_BETWEEN_LINES

    def close(self) -> None:
        if self._bar is None:
            self._print()
        else:
            self._bar.close()


def _loss(result: StepResult) -> str:
    return f"loss {result.loss:.5g}" if "loss" in result else ""
