"""The one interface through which anything hears of a loop's work.

The bar, the logs, the saves and Keras's callbacks listen to one call of `loop.train`. The watchers
of `tfbridge run`, `record` and `verify` listen to every loop in the process.
"""

from __future__ import annotations

import contextlib
import functools
from typing import Any, Callable, Dict, Iterable, Iterator, Mapping, NamedTuple, Sequence

from tfbridge._base.types import Data, Session, Tensor
from tfbridge._steps.result import StepResult
from tfbridge._tracing.executor import ExecutorScope

# JSON's values, with NumPy arrays and floats that are not finite allowed among them.
State = Dict[str, Any]


class Outline(NamedTuple):
    """What a call of `loop.train` is about to do. None stands for a number that is not known."""

    epochs: int | None
    steps_per_epoch: int | None
    validation_steps: int | None
    # The steps that are left before `until_step`.
    steps_left: int | None
    # Add this to an event's `epoch` to get the number that results and the history show.
    epoch_offset: int


class Listener:
    """Override the events that matter. They are listed in the order in which they happen."""

    # Each step and function tells these to the listeners in `watchers`.

    def before_call(self, session: Session, trains: bool) -> None:
        """A function has been traced, and is about to run."""

    def extra_results(self, losses: Sequence[Tensor], result: Mapping[str, Tensor]) -> Data:
        """What a training step is to return for `after_step`, given the losses it minimized."""

    def after_step(self, session: Session, step: object, arguments: Data, extra: Data) -> None:
        """A training step has run."""

    # A call of `loop.train` tells these to its own listeners. As in Keras, `epoch` counts that
    # call's epochs from 0, and `batch` the epoch's batches.

    def on_train_begin(self, outline: Outline, state: State | None) -> None:
        """The first result is asked for. If the call is resumed, `state` is what `state()` gave."""

    def on_epoch_begin(self, epoch: int, batch: int | None) -> None:
        """`batch` is None for a new epoch. One that had begun before goes on from that batch."""

    def on_batch_begin(self, batch: int) -> None:
        """A batch has been read, and will be trained on."""

    def on_batch_end(self, batch: int, result: StepResult) -> None:
        """This result is about to be yielded."""

    def on_pause(self) -> None:
        """The user's code has dealt with every result so far, and the epoch goes on."""

    def on_test_begin(self) -> None:
        """The epoch's validation starts."""

    def on_test_batch_begin(self, batch: int) -> None:
        """A batch of the validation data has been read."""

    def on_test_batch_end(self, batch: int, result: StepResult) -> None:
        """It has been evaluated."""

    def on_test_end(self, values: Mapping[str, Data]) -> None:
        """The validation has given these values, whose keys have no `val_` yet."""

    def on_epoch_end(self, epoch: int, entry: dict[str, Data]) -> None:
        """`entry` is about to be added to `loop.history`. A listener may add keys to it."""

    def after_epoch(self, is_last: bool) -> None:
        """Every listener has heard of the epoch's end, and the history has it."""

    def on_train_end(self, entry: Mapping[str, Data]) -> None:
        """The call has trained all that it will. `entry` is its last epoch's, or empty."""

    def after_train(self) -> None:
        """Every listener has heard of that end."""

    def before_save(self) -> None:
        """A checkpoint is about to be written. This can be told between any two events."""

    def close(self) -> None:
        """The call is over, whether it ended, failed or was left."""

    # It asks them these.

    def wants_to_stop(self) -> bool:
        """Asked after each batch and each epoch. The epoch under way is then ended."""
        return False

    def state(self) -> State | None:
        """What a checkpoint must hold for this listener to go on."""
        return None

    def on_passed_over(self, state: State) -> None:
        """An earlier run has finished this call, with this state. No other event is told."""


watchers: list[Listener] = []


def overriding(listeners: Iterable[Listener], event: str) -> list[Callable[..., Any]]:
    """The handlers of an event that do something, so that the others cost a batch nothing."""
    default = getattr(Listener, event)
    return [getattr(each, event) for each in listeners if getattr(type(each), event) is not default]


@contextlib.contextmanager
def announcing(scope: ExecutorScope, trains: bool = False) -> Iterator[None]:
    """Have the watchers told before each call of the function that is being traced."""
    for watcher in watchers:
        session = scope.executor.session
        scope.before_each_call(functools.partial(watcher.before_call, session, trains))
    yield
