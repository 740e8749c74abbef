"""The adapter for Keras's optimizers up to TensorFlow 2.10, and `optimizers.legacy` after it."""

from __future__ import annotations

import contextlib
from typing import Any, Mapping, Sequence

from tfbridge._base.types import DType, Variable
from tfbridge._optimizers.base import (
    OptimizerAdapter,
    Pairs,
    constrain_keras_3_variables,
    for_tensorflow_variables,
)
from tfbridge._optimizers.named_optimizer import Rate, clipped
from tfbridge._tf.keras import optimizers as keras_optimizers
from tfbridge._tf.keras.generations import keras_of
from tfbridge._tf.scope import Scope
from tfbridge._tf.variables import unwrap


class LegacyKerasAdapter(OptimizerAdapter):
    def apply(self, scope: Scope, pairs: Pairs) -> None:
        updates = for_tensorflow_variables(self._unscaled(pairs))
        # Those of 1.15 clip in `fit`, not in `apply_gradients`, and so do those of `tfbridge.v1`.
        usually_clips = keras_of(self.optimizer).clips_in_apply_gradients
        if not getattr(self.inner, "clips_in_apply_gradients", usually_clips):
            limits = {name: vars(self.inner).get(name) for name in ("clipnorm", "clipvalue")}
            gradients = clipped([gradient for gradient, _ in updates], limits)
            updates = list(zip(gradients, (variable for _, variable in updates)))
        count = len(self.inner._weights)
        # A plain number becomes a variable of the optimizer's own.
        with self._live_rate(scope) if callable(self.get_rate()) else contextlib.nullcontext():
            self.optimizer.apply_gradients(updates)
        if len(self.inner._weights) != count:
            variables = [variable for _, variable in pairs]
            model = keras_optimizers.model_trained_by(self.optimizer, variables, scope.reached())
            keras_optimizers.sort_slots(self.inner, model)
        constrain_keras_3_variables(pairs)

    def rate_location(self) -> tuple[dict[str, Rate], str]:
        return self.inner._hyper, "learning_rate"

    def _setting(self, name: str) -> Any:
        if name == "momentum" and vars(self.inner).get("_momentum") is False:
            return 0.0
        state = vars(self.inner)
        return self.inner._hyper.get(name, state.get(name, state.get(f"_{name}")))

    def build(
        self,
        variables: Sequence[Variable],
        counters: Mapping[str, DType],
        objects: Sequence[object],
    ) -> None:
        self.iterations()
        if variables:
            self.inner._create_slots([unwrap(variable) for variable in variables])
            model = keras_optimizers.model_trained_by(self.optimizer, variables, objects)
            keras_optimizers.sort_slots(self.inner, model)

    def slots(self, variable: Variable) -> dict[str, Variable]:
        found = {}
        for name in self.inner.get_slot_names():
            try:
                found[name] = self.inner.get_slot(unwrap(variable), name)
            except KeyError:  # It has not been updated yet.
                continue
        return self._slots_in_use(found)
