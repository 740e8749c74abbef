"""What is told about a script's training, however the script does it."""

from __future__ import annotations

import threading
from typing import Callable, Mapping, NamedTuple, Sequence

from tfbridge._base.types import Data, Session


class LabelledLoss(NamedTuple):
    """One optimizer's loss. The value is None where it cannot be had without changing the run."""

    label: str
    value: float | None


class TrainingStep(NamedTuple):
    """One call that updated variables. All but the losses is there only for `wants_details`."""

    losses: Sequence[LabelledLoss]
    batch: Sequence[Data] = ()
    random_ops: Sequence[str] = ()
    # An optimizer outside TensorFlow feeds the weights, by name, instead of assigning them.
    fed_weights: Mapping[str, Data] = {}


class Observer:
    """`session` is where the variables have their values; None for eager ones."""

    wants_losses = False
    wants_details = False
    stop: Callable[[], None]

    def on_tensorflow(self) -> None:
        """TensorFlow has just been imported."""

    def before_use(self, session: Session) -> None:
        """Variables are about to be read, by a call that does not train. For `wants_details`."""

    def before_step(self, session: Session) -> None:
        """A training step is about to run."""

    def after_step(self, session: Session, step: TrainingStep) -> None:
        """A training step has run."""


class Shielded:
    """Tells an observer one thing at a time, and keeps its own runs from being observed."""

    def __init__(self, observer: Observer) -> None:
        self.observer = observer
        self._lock = threading.Lock()
        self._thread: int | None = None

    def is_own_call(self) -> bool:
        return self._thread == threading.get_ident()

    def tell(self, event: Callable[..., None], *arguments: object) -> None:
        with self._lock:
            self._thread = threading.get_ident()
            try:
                event(*arguments)
            finally:
                self._thread = None
