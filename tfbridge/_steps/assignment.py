"""Makes, reads and sets variables and learning rates from outside a step."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfbridge._base.types import AnyOptimizer, Data, DType, Variable
from tfbridge._data import values
from tfbridge._optimizers.adapters import adapt_optimizer, is_number, is_schedule
from tfbridge._optimizers.named_optimizer import checked_rate
from tfbridge._tf.environment import eager_is_on, tf
from tfbridge._tf.variables import is_variable, name_of, new_variable, unwrap
from tfbridge._tracing.compiled import Compiled
from tfbridge._tracing.executor import Executor, active_scope
from tfbridge.errors import BatchError, ConfigurationError


def _dense(executor: Executor, value: Data, label: str) -> Any:
    array = values.to_host(unwrap(value), label, executor.run)
    if not isinstance(array, np.ndarray):
        raise BatchError(f"{label} is sparse or ragged, but a variable holds a dense array.")
    return array


def make_variable(executor: Executor, value: Data, shape: Any, dtype: DType, name: str) -> Any:
    array = _dense(executor, value, "The variable's value")
    if dtype is not None:
        array = values.cast(array, tf.as_dtype(dtype).as_numpy_dtype, "The variable's value")
    elif not hasattr(value, "dtype") and not values.is_frame(value):
        array = values.narrowed(array)
    shape = tf.TensorShape(array.shape if shape is None else shape)
    if not shape.is_compatible_with(array.shape):
        raise ConfigurationError(f"The value has shape {array.shape}, which does not fit {shape}.")
    with executor.building():
        variable = new_variable(array.copy(), name, shape)
    executor.adopt_variable(variable)
    return variable


def assign(executor: Executor, variable: Variable, value: Data) -> None:
    if not is_variable(variable):
        if isinstance(variable, tf.Module) and hasattr(variable, "assign") and eager_is_on():
            # A transformed variable, as in GPflow, must invert its transform.
            variable.assign(value)
            return
        raise ConfigurationError(f"assign needs a variable; got {variable!r}.")
    label, variable = f"The value for {name_of(variable)}", unwrap(variable)
    if active_scope() is not None:
        variable.assign(value)
        return
    array = values.cast(_dense(executor, value, label), variable.dtype.as_numpy_dtype, label)
    if not variable.shape.is_compatible_with(array.shape):
        raise BatchError(
            f"{label} has shape {array.shape}, but the variable has {variable.shape}. For a "
            "length that changes, make it with loop.variable(value, shape=(None, ...))."
        )
    executor.assign(variable, array.copy())  # The variable could share the caller's memory.


class LearningRate:
    def __init__(self, executor: Executor, optimizer: AnyOptimizer) -> None:
        self._executor, self._adapter = executor, adapt_optimizer(optimizer)
        self._compute = Compiled(
            executor,
            self._evaluate,
            name="The learning rate",
            also_reads=[("optimizer", optimizer)],
        )

    def _evaluate(self) -> Any:
        scope: Any = active_scope()
        rate = self._adapter.get_rate()
        if is_schedule(rate):
            return scope.call(rate, unwrap(self._adapter.iterations()))
        number = self._adapter.rate_from_host(scope)
        return scope.call(rate) if number is None else number

    def _current(self) -> Any:
        self._adapter.absorb_settings()
        rate = self._adapter.get_rate()
        if rate is None:
            kind = type(self._adapter.optimizer).__name__
            raise ConfigurationError(f"The learning rate of a {kind} cannot be found.")
        return rate

    def can_be_set(self) -> bool:
        rate = self._adapter.get_rate()
        return is_number(rate) or is_variable(rate)

    def get(self) -> float:
        rate = self._current()
        if callable(rate):
            rate = self._compute()  # Called out here, it could add ops to the graph each time.
        if not is_number(rate):
            rate = self._executor.run(unwrap(rate))
        return float(str(rate))  # As it was written: 0.1, not float32's 0.10000000149.

    def set(self, value: Data) -> None:
        rate, value = self._current(), checked_rate(value)
        if is_variable(rate):
            assign(self._executor, rate, value)
        elif is_number(rate):
            self._adapter.set_rate(value)
        else:
            raise ConfigurationError(
                f"The learning rate comes from {rate!r}, so it cannot be set. Make the optimizer "
                "with a number."
            )
