"""The one interface through which anything hears of a loop's work.

The bar, the logs, the saves and Keras's callbacks listen to one call of `loop.train`. The watchers
of `tfbridge run`, `record` and `verify` listen to every loop in the process.
"""

from __future__ import annotations

import contextlib
import functools
from typing import Callable, Iterable, Iterator, Mapping, Sequence

from tfbridge._base.types import Data, Session, Tensor
from tfbridge._steps.result import StepResult
from tfbridge._tracing.executor import ExecutorScope


class Listener:
    """Override the events that matter. They are listed in the order in which they happen."""

    # Each step and function tells these to the listeners in `watchers`.

    def before_call(self, session: Session, trains: bool) -> None:
        """A function has been traced, and is about to run."""

    def extra_results(self, losses: Sequence[Tensor], result: Mapping[str, Tensor]) -> Data:
        """What a training step is to return for `after_step`, given the losses it minimized."""

    def after_step(self, session: Session, step: object, arguments: Data, extra: Data) -> None:
        """A training step has run."""

    # A call of `loop.train` tells these to its own listeners.

    def on_train_begin(self) -> None:
        """The first result has been asked for."""

    def on_batch_end(self, epoch: int, result: StepResult) -> None:
        """This result is about to be yielded."""

    def on_pause(self) -> None:
        """The user's code has dealt with every result so far, and the epoch goes on."""

    def on_epoch_end(self, is_last: bool) -> None:
        """The data has been gone through once more."""

    def on_train_end(self) -> None:
        """The call has trained all that it was asked to."""

    def close(self) -> None:
        """The call is over, whether it ended, failed or was left."""


watchers: list[Listener] = []


def overriding(listeners: Iterable[Listener], event: str) -> list[Callable[..., None]]:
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
