"""Shows how far training is: a bar on a terminal or in a notebook, else plain lines."""

from __future__ import annotations

import importlib
import importlib.util
import numbers
import sys
import time
from typing import Any, Mapping

from tfbridge._base.types import Data
from tfbridge._steps.events import Listener, Outline, State
from tfbridge._steps.result import StepResult

_SECONDS_BETWEEN_LINES = 10.0


def _is_in_notebook() -> bool:
    """A script that only imports ipykernel has no kernel."""
    get_shell = getattr(sys.modules.get("IPython"), "get_ipython", None)
    return get_shell is not None and hasattr(get_shell(), "kernel")


def _bar_class() -> Any:
    if _is_in_notebook() and importlib.util.find_spec("ipywidgets") is not None:
        return importlib.import_module("tqdm.notebook").tqdm
    # Without ipywidgets, `tqdm.auto` would warn in a notebook.
    if _is_in_notebook() or getattr(sys.stderr, "isatty", bool)():
        return importlib.import_module("tqdm").tqdm
    return None


class Display(Listener):
    """Each epoch has a bar of its own, which stays and shows the epoch's results."""

    _outline: Outline

    def __init__(self) -> None:
        self._bar: Any = None
        self._bar_class: Any = None
        self._title = ""
        self._done = self._trained = 0
        self._total: int | None = None
        # The length of an epoch, which a generator tells only by ending.
        self._length: int | None = None
        self._entry: Mapping[str, Data] = {}
        self._unshown: StepResult | None = None
        self._due = 0.0

    def on_train_begin(self, outline: Outline, state: State | None) -> None:
        self._outline, self._length = outline, outline.steps_per_epoch
        self._bar_class = _bar_class()

    def on_epoch_begin(self, epoch: int, batch: int | None) -> None:
        outline, self._done = self._outline, batch or 0
        self._title = f"epoch {outline.epoch_offset + epoch}"
        if outline.epochs is not None:
            self._title += f"/{outline.epoch_offset + outline.epochs - 1}"
        self._total = self._length
        if self._total is None and outline.steps_left is not None:
            self._total = self._done + max(outline.steps_left - self._trained, 0)
        if self._bar_class is not None:
            self._bar = self._bar_class(
                desc=self._title,
                initial=self._done,
                total=self._total,
                unit="batch",
                **_layout(),
            )

    def on_batch_end(self, batch: int, result: StepResult) -> None:
        self._done, self._trained, self._unshown = batch + 1, self._trained + 1, result
        if self._bar is not None:
            self._bar.set_postfix_str(_loss(result), refresh=False)
            self._bar.update()
        elif time.monotonic() >= self._due:
            self._print(_loss(result))

    def on_test_begin(self) -> None:
        if self._bar is not None:
            self._bar.set_postfix_str("validating")

    def on_epoch_end(self, epoch: int, entry: dict[str, Data]) -> None:
        self._entry = entry  # Callbacks may still add to it.

    def after_epoch(self, is_last: bool) -> None:
        values = "  ".join(
            f"{key} {float(value):.5g}"
            for key, value in self._entry.items()
            if key != "epoch" and isinstance(value, numbers.Real)
        )
        if self._outline.steps_per_epoch is None:
            self._length = self._total = self._done
        if self._bar is None:
            self._print(values)
            return
        # The bar itself gives way, since a line that is too long would lose its end.
        self._bar.total = self._total
        if not hasattr(self._bar, "container"):
            self._bar.bar_format = "{desc}  batch {n_fmt}/{total_fmt}  {elapsed}{postfix}"
            self._bar.dynamic_ncols = self._bar.ncols = None
        self._bar.set_postfix_str(values, refresh=False)
        self._unshown = None
        self.close()

    def _print(self, values: str) -> None:
        of = "" if self._total is None else f"/{self._total}"
        line = f"{self._title}  batch {self._done}{of}  {values}"
        print(line.rstrip(), file=sys.stderr, flush=True)
        self._unshown, self._due = None, time.monotonic() + _SECONDS_BETWEEN_LINES

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
        elif self._unshown is not None:
            self._print(_loss(self._unshown))
        self._bar = self._unshown = None


def _layout() -> dict[str, Any]:
    # A notebook's stream may report the width of the terminal that started its server.
    return {} if _is_in_notebook() else {"dynamic_ncols": True}


def _loss(result: StepResult) -> str:
    return f"loss {result.loss:.5g}" if "loss" in result else ""
