"""What the recorder, and the follower of a recording, are told of a script."""

from __future__ import annotations

import abc
from typing import Any, Sequence

from tfbridge._base.types import Array, Session
from tfbridge._run.watching.observer import LabelledLoss
from tfbridge._verify.probes.gradients import OwnGradient
from tfbridge._verify.probes.inputs import Input
from tfbridge._verify.probes.rates import Rate
from tfbridge._verify.probes.variables import Tracked

Outputs = Sequence["tuple[str, Array]"]


class Events(abc.ABC):
    """They are listed in the order in which they happen."""

    @abc.abstractmethod
    def on_host_state(self, kind: str, state: Array) -> Array:
        """The state that Python's or NumPy's generator is to have at the first call of a kind."""

    @abc.abstractmethod
    def wants_a_step(self) -> bool:
        """A step is about to begin. If the answer is no, the script is stopped."""

    @abc.abstractmethod
    def on_step_begin(self) -> None:
        """It may take several calls."""

    @abc.abstractmethod
    def on_inputs(self, inputs: Sequence[Input]) -> None:
        """These go into a call of the step."""

    def on_upcoming_inputs(self, inputs: Sequence[Input]) -> None:  # noqa: B027
        """These may go into the next step, and can be replaced only now."""

    @abc.abstractmethod
    def on_step_state(self, session: Session) -> None:
        """The variables are about to be read by the step."""

    @abc.abstractmethod
    def on_late_variable(self, tracked: Tracked) -> None:
        """An eager variable has been made in the middle of a call."""

    @abc.abstractmethod
    def on_own_gradients(self, found: Sequence[OwnGradient]) -> Sequence[Array] | None:
        """The values that the script is to go on with, or None for its own."""

    @abc.abstractmethod
    def note_rate(self, session: Session, rate: Rate) -> None:
        """This rate's optimizer makes an update in this step."""

    @abc.abstractmethod
    def on_step_end(self, losses: Sequence[LabelledLoss]) -> None:
        """It has made one update for each of these."""

    @abc.abstractmethod
    def begin_evaluation(self, inputs: Sequence[Input], results: Sequence[str]) -> Any:
        """What stands for this evaluation in the next two events, or None to pass it over."""

    @abc.abstractmethod
    def on_evaluation_state(self, session: Session, evaluation: Any) -> None:
        """The variables are about to be read by it. This is told even if it is passed over."""

    @abc.abstractmethod
    def on_outputs(self, evaluation: Any, outputs: Outputs) -> None:
        """It has given these."""

    @abc.abstractmethod
    def on_end_state(self, session: Session) -> None:
        """No further step will read the variables that the last one left."""

    @abc.abstractmethod
    def prepare_step(self) -> None:
        """TensorFlow has been imported, or a step has ended and been counted."""
