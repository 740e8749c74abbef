"""What is told about a script's training, however the script does it."""

from __future__ import annotations

import threading
import traceback
import warnings
from typing import Any, Callable, Mapping, NamedTuple, Sequence, TypeVar

from tfbridge._base.types import (
    AnyOptimizer,
    Array,
    Data,
    FeedDict,
    Fetches,
    Gradient,
    Session,
    Tensor,
    Variable,
)
from tfbridge._base.user_code import last_user_line
from tfbridge._run.watching.graphs import RunEffects
from tfbridge.errors import TfBridgeWarning

_Result = TypeVar("_Result")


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
    # Outside a placeholder graph: each optimizer that may have run, with its variables.
    optimizers: Sequence[tuple[AnyOptimizer, Sequence[Variable]]] = ()


class Observer:
    """`session` is where the variables have their values; None for eager ones."""

    wants_losses = False
    wants_details = False
    stop: Callable[[], None]
    shield: Shielded

    def loss_value(self, values: Sequence[Array], is_summed: bool) -> float:
        """One number for the tensors, of any shape, that a gradient was taken of.

        `is_summed` says whether the gradient is that of their sum, and not of their mean.
        """
        return sum(float(value.mean() if value.shape else value) for value in values)

    def around_run(
        self,
        session: Session,
        plan: RunEffects,
        fetches: Fetches,
        feed: FeedDict,
        run: Callable[[FeedDict], Any],
    ) -> Any:
        """Make one of the script's runs. It is not shielded: what it raises, the script gets."""
        return run(feed)

    def on_gradients(
        self, sources: Sequence[Tensor], gradients: Sequence[Gradient]
    ) -> Sequence[Gradient]:
        """What the script gets in place of the gradients that it has just asked for."""
        return gradients

    def on_tensorflow(self) -> None:
        """TensorFlow has just been imported."""

    def before_use(self, session: Session) -> None:
        """Variables are about to be read, by a call that does not train. For `wants_details`."""

    def before_step(self, session: Session) -> None:
        """A training step is about to run."""

    def after_step(self, session: Session, step: TrainingStep) -> None:
        """A training step has run."""

    def on_fault(self, fault: str) -> None:
        """Watching has failed for the first time, so steps may be missed from here on."""
        message = (
            f"tfbridge could not watch this call ({fault}). The script goes on, but its steps may "
            "be missing from --loss and --log, and uncounted by --steps. Please report this."
        )
        line = last_user_line(tuple(frame)[:2] for frame in traceback.extract_stack())
        # Past the script's filters, which could hide this or turn it into an exception.
        warnings.showwarning(TfBridgeWarning(message), TfBridgeWarning, *(line or ("tfbridge", 0)))


class Shielded:
    """Stands between the script and whatever watches it.

    It tells an observer one thing at a time, keeps the observer's own runs from being observed,
    and keeps every fault in watching from the script.
    """

    def __init__(self, observer: Observer) -> None:
        self.observer, observer.shield = observer, self
        self._lock = threading.Lock()
        self._thread: int | None = None
        self._has_failed = False

    def attempt(self, watch: Callable[..., _Result], *arguments: object) -> _Result | None:
        """Call code that only watches. The result is None if it fails."""
        try:
            return watch(*arguments)
        except (BrokenPipeError, TfBridgeWarning):  # The reader has left, or -W error was given.
            raise
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            fault = f"{type(error).__name__}: {error}, at {place.filename}:{place.lineno}"
        if not self._has_failed:
            self._has_failed = True
            self.observer.on_fault(fault)
        return None

    def is_own_call(self) -> bool:
        return self._thread == threading.get_ident()

    def tell(self, event: Callable[..., None], *arguments: object) -> None:
        with self._lock:
            self._thread = threading.get_ident()
            try:
                self.attempt(event, *arguments)
            finally:
                self._thread = None
