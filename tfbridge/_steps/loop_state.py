"""What the steps of one loop share."""

from __future__ import annotations

from typing import Any, Hashable, Iterable, NamedTuple, Sequence

import numpy as np

from tfbridge._base.types import AnyOptimizer, NonFinite, Variable
from tfbridge._data.given_inputs import GivenInputs
from tfbridge._optimizers.named_optimizer import checked_setting
from tfbridge._tf.variables import new_variable
from tfbridge._tracing.executor import Executor
from tfbridge.errors import ConfigurationError, UnsupportedError


class Update(NamedTuple):
    """One use of `minimize`."""

    optimizer: AnyOptimizer
    targets: Sequence[Any]
    variables: Sequence[Any]


class LoopState:
    def __init__(self, clip_norm: float | None = None, nonfinite: NonFinite = "allow") -> None:
        if nonfinite not in ("allow", "raise", "skip"):
            raise ConfigurationError(f"nonfinite is 'allow', 'raise' or 'skip'; got {nonfinite!r}.")
        self.clip_norm = None if clip_norm is None else checked_setting("clip_norm", clip_norm)
        self.nonfinite = nonfinite
        self.steps = self.skips_in_a_row = 0
        # Accumulated gradients; this batch's weight among them; and 0 to start them afresh, else 1.
        self.sums: dict[Hashable, Any] = {}
        self.share = self.carry = 0.0
        # Where `loop.train` is in its data. A checkpoint keeps it, as JSON.
        self.position: dict[str, Any] | None = None
        # The optimizer that a name stands for, with its targets, by the name and their ids.
        self.named_optimizers: dict[Any, Any] = {}
        self.updates: dict[Hashable, Update] = {}
        # The Keras metrics that traces refer to by name, since a trace cannot return an object.
        self.metrics: dict[str, Any] = {}
        self.is_chief = True
        # For `export`: what the model has been given, and the calls that it has added to a graph.
        self.given_inputs = GivenInputs()
        self.exported_calls: list[Any] = []
        # A failed step sets this to 1 if its loss or a gradient was not finite.
        self.nonfinite_flag: Variable = None

    def fit_to(self, executor: Executor) -> None:
        replicas = executor.replicas
        self.is_chief = replicas is None or replicas.is_chief
        if self.nonfinite != "allow" and executor.compiles_each_shape:
            raise UnsupportedError("XLA drops the check that nonfinite= needs. Leave jit out.")
        if self.nonfinite == "skip" and replicas and replicas.has_many_workers:
            raise UnsupportedError(
                "Several workers cannot go on after a failed step. Give nonfinite='raise'."
            )
        if self.nonfinite != "allow":
            with executor.building():
                self.nonfinite_flag = new_variable(np.float32(0), "nonfinite", local=True)
            executor.adopt_variable(self.nonfinite_flag)

    def has_met_nonfinite(self, executor: Executor) -> bool:
        """Whether that is why the last step failed."""
        if self.nonfinite_flag is None or not executor.run(self.nonfinite_flag):
            return False
        executor.assign(self.nonfinite_flag, np.array(0, np.float32))
        return True

    def note_update(self, update: Update) -> None:
        self.updates[(id(update.optimizer), *map(id, update.variables))] = update

    def forget_updates_by(self, replaced: Iterable[Any]) -> None:
        """These optimizers and targets are no longer in use, so a checkpoint does without them."""
        gone = set(map(id, replaced))
        for key, update in list(self.updates.items()):
            if gone & set(map(id, (update.optimizer, *update.targets))):
                del self.updates[key]

    def release(self) -> None:
        self.named_optimizers.clear()
        self.updates.clear()
        self.sums.clear()
        self.metrics.clear()
        self.exported_calls.clear()
        self.nonfinite_flag = None
