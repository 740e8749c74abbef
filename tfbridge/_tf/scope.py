"""What an adapter may ask of the executor that is running or tracing it."""

from __future__ import annotations

import abc
import threading
from typing import Any, Callable, ContextManager, Hashable, Sequence

from tfbridge._base.types import Gradient, Tensor, Variable
from tfbridge._tf.environment import tf


class _Active(threading.local):
    """The scope whose Python code this thread is running, and its replica under a strategy."""

    scope: Any = None
    replica: Any = None


active = _Active()


class Scope(abc.ABC):
    """One run or trace of a function."""

    @property
    @abc.abstractmethod
    def replica(self) -> Any:
        """Under a strategy, the replica whose code is running; else None."""

    @abc.abstractmethod
    def reached(self) -> list[Any]:
        """The objects that the function can reach."""

    def global_mean(self, mean: Tensor) -> Tensor:
        """The mean over the whole batch, from a mean over this replica's part."""
        if self.replica is None:
            return mean
        return self.replica.total([tf.math.multiply_no_nan(mean, self.replica.share(mean))])[0]

    def ratio(self, total: Tensor, count: Tensor) -> Tensor:
        """`total / count`, in such a way that its `global_mean` is the ratio of the sums."""
        if self.replica is not None:
            share = self.replica.share(count)
            count = self.replica.total([count * tf.sign(share)])[0] * share
        return tf.math.divide_no_nan(total, count)

    @abc.abstractmethod
    def call(self, __function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Call the user's code, so that its Python control flow works on tensors."""

    @abc.abstractmethod
    def gradients(self, y: Tensor, sources: Sequence[Tensor]) -> list[Gradient]:
        """The derivative of the sum of `y` by each source; None where there is no path."""

    @abc.abstractmethod
    def updating(
        self, variables: Sequence[Variable], needs: Sequence[Tensor]
    ) -> ContextManager[None]:
        """The context of an update, which leaves no mark if one of the tensors `needs` fails."""

    @abc.abstractmethod
    def host_number(self, owner: object, read: Callable[[], float]) -> Tensor:
        """A float64 tensor that holds what `read` returns at each call, without a new trace."""

    @abc.abstractmethod
    def before_each_call(self, action: Callable[[], None]) -> None:
        """Run Python code before this call's update, and before every later one."""

    @abc.abstractmethod
    def warn_once(self, key: Hashable, message: str, category: type[Warning]) -> None:
        """Give this warning unless the loop has given one with the same key."""
