"""What callbacks get where the loop has no Keras optimizer, or no Keras model."""

from __future__ import annotations

from typing import Any, Callable, Sequence

import numpy as np

from tfbridge._base.types import AnyOptimizer, Array, Variable
from tfbridge._optimizers.adapters import adapt_optimizer
from tfbridge._steps import assignment
from tfbridge._tf.environment import tf
from tfbridge._tf.keras.callbacks import ABSENT_MODEL
from tfbridge._tf.variables import new_variable, unwrap
from tfbridge._tracing.executor import Executor
from tfbridge.errors import UnsupportedError

# A key that is no string keeps the collection out of exported graphs.
_KEY = ("tfbridge", "callback_rate")


class RateMirror:
    """A variable with an optimizer's rate, which is what `get_value` and `set_value` need."""

    def __init__(self, executor: Executor, optimizer: AnyOptimizer) -> None:
        self._executor, self.rate = executor, assignment.LearningRate(executor, optimizer)
        self._variable: Variable = None
        self._shown = np.float32(0)

    def variable(self) -> Variable:
        if self._variable is None:
            with self._executor.building():
                # A graph keeps one for all calls of `train`, so that it does not grow.
                kept = [] if tf.executing_eagerly() else tf.compat.v1.get_collection_ref(_KEY)
                if not kept:
                    kept.append(new_variable(np.float32(0), "callback_rate", local=True))
            self._variable = kept[0]
            self._executor.adopt_variable(self._variable)
        else:
            self.apply()
        self.refresh()
        return self._variable

    def refresh(self) -> None:
        """Give the variable the optimizer's rate."""
        if self._variable is not None:
            self._shown = np.float32(self.rate.get())
            self._executor.assign(self._variable, np.array(self._shown))

    def apply(self) -> None:
        """Give the optimizer what a callback has written to the variable."""
        if self._variable is not None:
            value = np.float32(self._executor.run(self._variable))
            if value != self._shown:
                self._shown = value
                self.rate.set(float(str(value)))

    def set(self, value: Any) -> None:
        is_tensor = tf.is_tensor(unwrap(value))
        self.rate.set(float(self._executor.run(unwrap(value)) if is_tensor else value))
        self.refresh()


class OptimizerView:
    """A named or a `tf.train` optimizer, with the attributes that callbacks use on Keras's."""

    _executor: Executor
    _mirror: RateMirror
    _optimizer: AnyOptimizer

    def __init__(self, executor: Executor, optimizer: AnyOptimizer, mirror: RateMirror) -> None:
        vars(self).update(_executor=executor, _optimizer=optimizer, _mirror=mirror)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name in ("lr", "learning_rate"):
            return self._mirror.variable()
        adapter = adapt_optimizer(self._optimizer)
        if name == "iterations" and hasattr(self._optimizer, "learning_rate"):
            with self._executor.building():
                iterations = adapter.iterations()
            self._executor.run(iterations)  # A session initializes it.
            return iterations
        settings = adapter.settings()
        if name in settings:
            return settings[name]
        if hasattr(self._optimizer, name):
            return getattr(self._optimizer, name)
        raise AttributeError(
            f"The loop's {self._optimizer!r} has no {name!r}. Give the loop a Keras optimizer."
        )

    def __setattr__(self, name: str, value: object) -> None:
        if name not in ("lr", "learning_rate"):
            raise UnsupportedError(
                f"A callback can set only the learning rate of {self._optimizer!r}, not {name!r}. "
                "Give the loop a Keras optimizer."
            )
        self._mirror.set(value)


class EpochLogs:
    """What `model.history` is during `fit`."""

    def __init__(self) -> None:
        self.epoch: list[int] = []
        self.history: dict[str, list[Any]] = {}

    def add(self, epoch: int, logs: dict[str, Any]) -> None:
        self.epoch.append(epoch)
        for key, value in logs.items():
            self.history.setdefault(key, []).append(value)


class ModelView:
    """`self.model` where the loop's model is a layer, a module or a function, or is missing."""

    def __init__(
        self, executor: Executor, model: Any, optimizer: Callable[[], Any], history: EpochLogs
    ) -> None:
        self._executor, self._model, self._optimizer = executor, model, optimizer
        self.history, self.stop_training = history, False
        self.distribute_strategy = tf.distribute.get_strategy()
        vars(self).update(ABSENT_MODEL)

    @property
    def optimizer(self) -> Any:
        return self._optimizer()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(self._model, name):
            raise AttributeError(
                f"A callback uses self.model.{name}, and this loop has no Keras model. Give one, "
                "as in LoopSession(model)."
            )
        return getattr(self._model, name)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self._model is None:
            raise UnsupportedError(
                "A callback calls self.model, and this loop has none. Give one, as in "
                "LoopSession(model)."
            )
        return self._model(*args, **kwargs)

    def get_weights(self) -> list[Array]:
        return list(self._executor.run([unwrap(variable) for variable in self.variables]))

    def set_weights(self, weights: Sequence[Array]) -> None:
        for variable, value in zip(self.variables, weights):
            assignment.assign(self._executor, variable, value)
