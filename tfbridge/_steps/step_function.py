"""What `loop.step` returns."""

from __future__ import annotations

import functools
from typing import Any, Callable, Iterable

from tfbridge._base.types import Data
from tfbridge._steps.loop_state import LoopState
from tfbridge._steps.result import StepResult
from tfbridge._steps.runner import StepRunner
from tfbridge._tracing.executor import Executor
from tfbridge._tracing.methods import Methods
from tfbridge.errors import step_error


class StepFunction:
    """A function with a `train` and an `eval` form. `LoopSession.step` makes one.

    Example:
        >>> square = LoopSession().step(lambda step, x: x * x)
        >>> isinstance(square, tfbridge.StepFunction)
        True
    """

    def __init__(
        self,
        executor: Executor,
        state: LoopState,
        function: Callable[..., Any],
        static: Iterable[str],
    ) -> None:
        self._runner = StepRunner(executor, state, function, static=static)
        self._methods = Methods(function)
        self._bind = functools.partial(StepFunction, executor, state, static=static)
        self.__name__, self.__doc__ = self._runner.name, getattr(function, "__doc__", None)

    def __get__(self, instance: object, owner: type | None = None) -> StepFunction:
        return self._methods.bind(instance, self._bind) or self

    def train(self, *args: Data, **kwargs: Data) -> StepResult:
        """Run the step with its updates, and count it.

        Args:
            *args: The function's arguments, without `step`.
            **kwargs: Its keyword arguments.

        Returns:
            What the function returned, as NumPy values and Python numbers.

        Example:
            >>> square = LoopSession().step(lambda step, x: x * x)
            >>> square.train(3.0)
            StepResult({'loss': 9.0}, step=1)
        """
        return self._runner.run(True, args, kwargs)

    def eval(self, *args: Data, **kwargs: Data) -> StepResult:
        """Run the same code with `step.training` false, and with no update.

        Args:
            *args: The function's arguments, without `step`.
            **kwargs: Its keyword arguments.

        Returns:
            What the function returned, as NumPy values and Python numbers.

        Example:
            >>> square = LoopSession().step(lambda step, x: x * x)
            >>> square.eval(3.0)
            StepResult({'loss': 9.0}, step=0)
        """
        return self._runner.run(False, args, kwargs)

    def __call__(self, *args: object, **kwargs: object) -> StepResult:
        name = self.__name__
        raise step_error(f"Call {name}.train(...) or {name}.eval(...), not {name}(...).", TypeError)
