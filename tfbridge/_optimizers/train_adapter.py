"""The adapter for the optimizers of `tf.compat.v1.train`."""

from __future__ import annotations

import contextlib
from typing import Any, Iterator, Mapping, Sequence

from tfbridge._base.types import DType, Variable
from tfbridge._optimizers.base import (
    OptimizerAdapter,
    Pairs,
    constrain_keras_3_variables,
    for_tensorflow_variables,
)
from tfbridge._optimizers.named_optimizer import Rate
from tfbridge._tf.environment import tf
from tfbridge._tf.scope import Scope
from tfbridge._tf.variables import unwrap

_TRAIN_SETTINGS = {"beta_1": "_beta1", "beta_2": "_beta2", "nesterov": "_use_nesterov"}


class TrainAdapter(OptimizerAdapter):
    def computes_its_own_gradients(self) -> bool:
        usual = tf.compat.v1.train.Optimizer.compute_gradients
        return type(self.optimizer).compute_gradients is not usual

    def apply(self, scope: Scope, pairs: Pairs) -> None:
        with self._live_rate(scope):
            self.optimizer.apply_gradients(for_tensorflow_variables(pairs))
        constrain_keras_3_variables(pairs)

    def rate_location(self) -> tuple[dict[str, Rate], str]:
        state = self.optimizer.__dict__
        return state, "_lr" if "_lr" in state else "_learning_rate"

    @contextlib.contextmanager
    def _live_rate(self, scope: Scope) -> Iterator[None]:
        if not any(value is self.optimizer for value in scope.reached()):
            yield  # It was made inside the step, from values that the trace is guarded by.
            return
        # Not all of these accept a function for a rate, but all accept a tensor.
        original = self.get_rate()
        with super()._live_rate(scope):
            if self.get_rate() is not original:
                self.set_rate(self.get_rate()())
            yield

    def _setting(self, name: str) -> Any:
        own = "_decay" if (name, self.rule) == ("rho", "rmsprop") else f"_{name}"
        return vars(self.inner).get(_TRAIN_SETTINGS.get(name, own))

    def build(
        self,
        variables: Sequence[Variable],
        counters: Mapping[str, DType],
        objects: Sequence[object],
    ) -> None:
        if variables:
            self.optimizer._create_slots([unwrap(variable) for variable in variables])

    def slots(self, variable: Variable) -> dict[str, Variable]:
        names = self.optimizer.get_slot_names()
        return self._slots_in_use(
            {name: self.optimizer.get_slot(unwrap(variable), name) for name in names}
        )

    def counters(self) -> dict[str, Variable]:
        return {name: value for (name, _), value in self.optimizer._non_slot_dict.items()}

    def slot_start(self, name: str) -> float:
        return 1.0 if name == "rms" else super().slot_start(name)
