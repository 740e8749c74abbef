"""Warns of what a run depends on and no checkpoint holds."""

from __future__ import annotations

from typing import Callable

from tfbridge._base.pairing import listing
from tfbridge._base.user_code import warn
from tfbridge._checkpoints.tracker import Tracker
from tfbridge._steps.events import Listener
from tfbridge._steps.result import StepResult
from tfbridge._steps.runner import StepRunner
from tfbridge._tf.keras.layers import keras_class_names
from tfbridge._tf.variables import is_variable, unwrap
from tfbridge._training.cursor import checksum
from tfbridge._training.journal import Call
from tfbridge._training.sources import Source
from tfbridge.errors import TfBridgeWarning

_LARGEST_WATCHED = 100_000


class UnsavedState(Listener):
    """Its subjects are the data's order, the step's random ops, and values that the step reads."""

    def __init__(
        self,
        runner: Callable[[], StepRunner],
        tracker: Tracker,
        call: Call,
        source: Source,
        validation: Source | None,
    ) -> None:
        self._runner, self._tracker, self._call = runner, tracker, call
        self._saved: set[int] = set()
        self._at_first: dict[str, float] | None = None
        self._on_resuming = self._values() if call.unsaved else None
        self._batches = 0
        reason = source.why_not_repeatable()
        if validation is not None and validation.is_iterator:
            reason = "its validation data is a generator; give a function that makes it"
        if reason is not None:
            self._warn_once(
                f"If this run is resumed, it will not end as an unbroken one: {reason}."
            )

    def _warn_once(self, message: str) -> None:
        self._runner().executor.warn_once(message, message, TfBridgeWarning)

    def _values(self) -> dict[str, float]:
        """The Python numbers that the step reads, and a checksum of each untracked variable."""
        runner = self._runner()
        survey = runner.survey()
        reached = survey.labelled()
        metrics = [value for _, value in reached if "Metric" in keras_class_names(value)]
        saved = self._saved = self._saved or self._tracker.saved_variables()
        saved.update(id(unwrap(variable)) for metric in metrics for variable in metric.variables)
        untracked = {
            label: unwrap(value)
            for label, value in reached
            if is_variable(value) and id(unwrap(value)) not in saved
            if (unwrap(value).shape.num_elements() or 0) <= _LARGEST_WATCHED
        }
        arrays = runner.executor.run(untracked) if untracked else {}
        return {**survey.guards.numbers(), **{k: checksum(v) for k, v in arrays.items()}}

    def on_batch_begin(self, batch: int) -> None:
        if self._on_resuming is not None:
            before, now, self._on_resuming = self._on_resuming, self._values(), None
            # One that a callback has set since is that callback's to decide.
            lost = [k for k, v in self._call.unsaved.items() if before.get(k) == now.get(k, v) != v]
            if lost:
                warn(
                    f"The step reads {listing(lost)}, which had changed during the run that is "
                    "resumed, and which no checkpoint holds. So this run will not end as an "
                    "unbroken one. Change such a value between calls of train, or keep it in a "
                    "loop.variable and give that to loop.track.",
                    TfBridgeWarning,
                )

    def on_batch_end(self, batch: int, result: StepResult) -> None:
        self._batches += 1
        if self._at_first is None:
            self._saved.clear()  # The first step may have made variables.
            self._at_first = self._values()
        kinds = self._runner().random_ops.found if self._batches <= 2 else None
        if kinds:
            self._warn_once(
                f"The step draws random numbers ({', '.join(kinds)}), as dropout does before Keras "
                "3, and no checkpoint can hold those ops' state. A resumed run draws other "
                "numbers, so it will not end with exactly the weights of an unbroken one. Draws "
                "from a tracked tf.random.Generator, or stateless ones, do resume."
            )

    def before_save(self) -> None:
        first, known = self._at_first, self._call.unsaved
        if first is not None:
            now = self._values().items()
            self._call.unsaved = {k: v for k, v in now if first.get(k, v) != v or k in known}
