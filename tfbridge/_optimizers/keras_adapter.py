"""The adapter for Keras's optimizers from TensorFlow 2.11 on."""

from __future__ import annotations

from typing import Mapping, Sequence

from tfbridge._base.types import DType, Variable
from tfbridge._optimizers.base import (
    NEWER_NADAM,
    OptimizerAdapter,
    Pairs,
    constrain_keras_3_variables,
    for_tensorflow_variables,
    is_number,
)
from tfbridge._optimizers.named_optimizer import Rate, checked_rate
from tfbridge._tf import differences
from tfbridge._tf.environment import tf
from tfbridge._tf.keras import optimizers as keras_optimizers
from tfbridge._tf.keras.generations import keras_of
from tfbridge._tf.keras.given_rates import given_rate
from tfbridge._tf.scope import Scope
from tfbridge._tf.variables import is_variable, new_variable
from tfbridge.errors import UnsupportedError


class KerasAdapter(OptimizerAdapter):
    """These optimizers are built once, so they are rebuilt when new variables are to be trained."""

    def apply(self, scope: Scope, pairs: Pairs) -> None:
        scope.before_each_call(self.absorb_settings)
        self.build([*self.targets, *(variable for _, variable in pairs)], {}, scope.reached())
        if keras_of(self.optimizer).calls_rate_functions:
            with self._live_rate(scope):
                self.optimizer.apply_gradients(pairs)
        else:
            self._follow_given_rate(scope)
            self.optimizer.apply_gradients(for_tensorflow_variables(self._unscaled(pairs)))
            constrain_keras_3_variables(pairs)

    def rate_location(self) -> tuple[dict[str, Rate], str]:
        return vars(self.inner), "_learning_rate"

    def variables(self) -> list[Variable]:
        last_seen = getattr(given_rate(self.get_rate()), "last_seen", None)
        return [*super().variables(), *filter(is_variable, [self.get_rate(), last_seen])]

    def absorb_settings(self) -> None:
        # Keras 3 has no `lr`: setting it only makes an attribute that nothing reads.
        if "lr" in vars(self.optimizer):
            with tf.init_scope():
                self.optimizer.learning_rate = self.optimizer.__dict__.pop("lr")
        self._absorb_lr_argument()
        self._refuse_unrun_assignment()

    def _absorb_lr_argument(self) -> None:
        rate = self.get_rate()
        given = given_rate(rate)
        if given is None or not given.is_lr_argument or not is_number(given.source):
            return
        with tf.init_scope():
            if tf.executing_eagerly():
                if rate.numpy() == given.start.numpy():  # Else it has been set since.
                    rate.assign(given.source)
                given.source = None

    def _follow_given_rate(self, scope: Scope) -> None:
        """Whenever the variable or function that Keras copied the rate from changes, copy again."""
        rate = self.get_rate()
        given = given_rate(rate)
        if given is None:
            return
        self._absorb_lr_argument()
        source = given.source
        if given.is_lr_argument:
            if source is not None:
                differences.warn_of(scope, "lr-argument")
            return
        is_constant = isinstance(source, tf.Tensor) and tf.get_static_value(source) is not None
        if is_constant or not (callable(source) or tf.is_tensor(source)):
            return
        if scope.replica is not None:  # A replica may not assign a mirrored variable.
            differences.warn_of(scope, "callable-rate")
            return
        if callable(source) and is_number(source()):
            value = scope.host_number(given, lambda: checked_rate(float(source())))
        else:
            value = scope.call(source) if callable(source) else source
        value = tf.cast(tf.convert_to_tensor(value), rate.dtype)
        if given.last_seen is None:
            given.last_seen = new_variable(given.start, "given_rate", local=True)
        # A rate that was set on the optimizer since stands until the source changes.
        rate.assign(tf.where(tf.equal(value, given.last_seen), rate, value), read_value=False)
        given.last_seen.assign(value, read_value=False)

    def _refuse_unrun_assignment(self) -> None:
        """In a graph, setting this optimizer's rate only makes an op, which nothing runs."""
        rate = self.get_rate()
        if not isinstance(rate, tf.Variable) or rate.initializer is None:
            return
        for op in rate.handle.consumers():
            if op.type == "AssignVariableOp" and not hasattr(op, "tfbridge_checked"):
                op.tfbridge_checked = True
                if keras_optimizers.is_made_by_rate_setter(op, self.inner):
                    raise UnsupportedError(
                        "In a graph, setting the learning rate on this Keras optimizer has no "
                        "effect. Set loop.learning_rate, or use tf.keras.optimizers.legacy."
                    )

    @property
    def rule(self) -> str:
        return NEWER_NADAM if super().rule == "nadam" else super().rule

    def build(
        self,
        variables: Sequence[Variable],
        counters: Mapping[str, DType],
        objects: Sequence[object],
    ) -> None:
        if variables:
            keras_optimizers.build_for(self.optimizer, self.inner, variables, objects)

    def slots(self, variable: Variable) -> dict[str, Variable]:
        index = keras_optimizers.index_of(self.inner)
        place = index.get(keras_optimizers.key_of(self.inner, variable))
        lists = {
            name: value
            for name, value in vars(self.inner).items()
            if isinstance(value, list) and len(value) == len(index)
            if not name.endswith(("_variables", "_dependencies", "_trackables"))
        }
        return {} if place is None else self._slots_in_use({k: v[place] for k, v in lists.items()})
