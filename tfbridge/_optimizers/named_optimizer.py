"""Optimizers given by name, which follow one definition on every version."""

from __future__ import annotations

import math
import numbers
from typing import Any, Iterable, Mapping, Sequence

from tfbridge._base.names import look_up
from tfbridge._base.types import Gradient, Tensor, Variable
from tfbridge._optimizers.update_rules import RULES, RuleContext, Settings, as_dense, summed_rows
from tfbridge._tf.environment import tf
from tfbridge._tf.scope import Scope
from tfbridge._tf.variables import beside, constraint_of, copies_of, name_of, new_variable, unwrap
from tfbridge.errors import ConfigurationError, StepError

_CLIPPING = ("clipnorm", "clipvalue", "global_clipnorm")
_FLAGS = {k for rule in RULES.values() for k, value in rule.defaults.items() if type(value) is bool}

# A number, a variable, a tensor, a function without arguments or a Keras schedule.
Rate = Any


class Optimizer:
    """An optimizer that is given by name, and computes the same on every TensorFlow version.

    It holds its own state, such as Adam's moments, which `loop.save` stores. The manual's page of
    names lists each optimizer's hyperparameters and their defaults.

    Args:
        name: "sgd", "adam", "adamw", "rmsprop", "adagrad", "adadelta", "adamax", "nadam", "ftrl"
            or "lion"; or "momentum" or "rmsprop_v1", which are those of `tf.train`. Case and
            underscores do not matter.
        learning_rate: A number, a variable, a function without arguments or a Keras schedule. The
            default is 0.01 for "sgd" and 0.001 for the others. It may also be given as `lr`, and
            the attribute of the same name can be set at any time.
        **hyperparameters: The optimizer's own, under Keras's names, such as `momentum` or
            `beta_1`. Every optimizer also takes `clipnorm` (the largest norm of each gradient),
            `global_clipnorm` (the largest norm of all gradients together) and `clipvalue` (the
            largest absolute value of an element).

    Raises:
        ConfigurationError: The name or a hyperparameter is unknown, or a value is out of range.

    Example:
        >>> optimizer = tfbridge.Optimizer("sgd", learning_rate=0.25, momentum=0.9)
        >>> dense = tf.keras.layers.Dense(1, use_bias=False, kernel_initializer="zeros")
        >>> model = tf.keras.Sequential([tf.keras.Input((1,)), dense])
        >>> with LoopSession(model, "mse", optimizer) as loop:
        ...     _ = loop.train_step(np.ones((1, 1)), np.ones((1, 1)))
        ...     print(loop.predict(np.ones((1, 1))))
        [[0.5]]
        >>> optimizer.learning_rate = 0.01
    """

    __slots__ = ("__weakref__", "_counters", "_rate", "_rule", "_settings", "_slots", "name")

    def __init__(
        self, name: str, learning_rate: Rate = None, **hyperparameters: float | None
    ) -> None:
        self.name = look_up("optimizer", name, RULES)
        self._rule = RULES[self.name]
        self._settings = {**self._rule.defaults, **dict.fromkeys(_CLIPPING)}
        if learning_rate is None:
            learning_rate = hyperparameters.pop("lr", self._rule.learning_rate)
        self.learning_rate = learning_rate
        for key, value in hyperparameters.items():
            if key not in self._settings:
                raise ConfigurationError(
                    f"The optimizer {self.name!r} has no hyperparameter {key!r}. It has "
                    f"learning_rate, {', '.join(self._settings)}."
                )
            if value is not None:
                self._settings[key] = checked_setting(key, value)
        if self._settings["clipnorm"] and self._settings["global_clipnorm"]:
            raise ConfigurationError("Give clipnorm or global_clipnorm, not both.")
        self._slots: dict[int, tuple[Variable, dict[str, Variable]]] = {}
        self._counters: dict[str, Variable] = {}

    def __repr__(self) -> str:
        return f"Optimizer({self.name!r}, learning_rate={self._rate!r})"

    @property
    def learning_rate(self) -> Rate:
        """The number, function or schedule that the next update uses. It can be set."""
        return self._rate

    @learning_rate.setter
    def learning_rate(self, value: Rate) -> None:
        self._rate = value if callable(value) or _is_tensor(value) else checked_rate(value)

    def apply_gradients(self, grads_and_vars: Iterable[tuple[Gradient, Variable]]) -> None:
        """Inside a `loop.step`, update from (gradient, variable) pairs as `step.minimize` does.

        Args:
            grads_and_vars: The pairs. A variable whose gradient is None gets a warning.

        Example:
            >>> loop, weight = LoopSession(), tf.Variable(1.0)
            >>> sgd = tfbridge.Optimizer("sgd", learning_rate=0.25)
            >>> def shrink(step):
            ...     sgd.apply_gradients([(tf.constant(2.0), weight)])
            >>> _ = loop.step(shrink).train()
            >>> float(loop.run(weight))
            0.5
        """
        raise _outside_a_step("apply_gradients")

    def minimize(self, loss: Tensor, var_list: Iterable[Variable] | None = None) -> None:
        """Inside a `loop.step`, update the variables in `var_list` to lower the sum of `loss`.

        Args:
            loss: A tensor that was computed in the step, or a function that computes one.
            var_list: The variables to train. It defaults to all that the loss depends on.

        Example:
            >>> loop, weight = LoopSession(), tf.Variable(1.0)
            >>> sgd = tfbridge.Optimizer("sgd", learning_rate=0.25)
            >>> def shrink(step):
            ...     sgd.minimize(weight * weight, [weight])
            >>> _ = loop.step(shrink).train()
            >>> float(loop.run(weight))
            0.5
        """
        raise _outside_a_step("minimize")

    @property
    def _slot_starts(self) -> Mapping[str, float]:
        return self._rule.slots(self._settings)

    def _variables(self) -> list[Variable]:
        slots = [slot for _, own in self._slots.values() for slot in own.values()]
        return [*self._counters.values(), *slots]

    def _counter(self, name: str, start: float) -> Variable:
        if name not in self._counters:
            dtype = tf.int64 if isinstance(start, int) else tf.float32
            self._counters[name] = new_variable(
                lambda: tf.constant(start, dtype), f"{self.name}/{name}"
            )
        return self._counters[name]

    def _slot(self, variable: Variable, name: str) -> Variable:
        _, slots = self._slots.setdefault(id(variable), (variable, {}))
        if name not in slots:
            start = self._slot_starts[name]
            with beside(variable):
                slots[name] = new_variable(
                    lambda: tf.fill(variable.shape, tf.constant(start, variable.dtype)),
                    f"{name_of(variable)}/{self.name}/{name}",
                )
        return slots[name]

    def _apply(
        self, scope: Scope, rate: Tensor, pairs: Sequence[tuple[Gradient, Variable]]
    ) -> None:
        iterations = self._counter("iterations", 0)
        gradients = [gradient for gradient, _ in pairs]
        if any(self._settings[name] for name in _CLIPPING):
            # A norm over repeated rows would not be the norm of the gradient.
            gradients = clipped([summed_rows(gradient) for gradient in gradients], self._settings)
        # Of a mirrored variable, one copy is updated and the others follow it.
        owners = {id(copies_of(variable)[0]): unwrap(variable) for _, variable in pairs}

        def slot(copy: Variable, name: str) -> Variable:
            return self._slot(owners[id(copy)], name)

        update = RuleContext(self._settings, rate, iterations + 1, slot, self._counter)
        for gradient, (_, variable) in zip(gradients, pairs):
            first, *others = copies_of(variable)
            self._rule.apply(update, first, gradient)
            if constraint_of(variable) is not None:
                first.assign(scope.call(constraint_of(variable), tf.identity(first)))
            for other in others:
                other.assign(first.read_value(), read_value=False)
        iterations.assign_add(1)


def _outside_a_step(method: str) -> StepError:
    return StepError(
        f"A tfbridge.Optimizer's {method} works only inside a loop.step, which takes it over. "
        "Decorate the function with @loop.step."
    )


def _is_tensor(value: object) -> bool:
    # A number must not cost the import of TensorFlow.
    return not isinstance(value, (numbers.Real, str, type(None))) and tf.is_tensor(unwrap(value))


def checked_rate(value: object) -> float:
    if type(value) is float and 0 <= value < math.inf:  # This runs at every step.
        return value
    return checked_setting("learning_rate", value)


def checked_setting(name: str, value: object) -> float:
    if isinstance(value, bool) and name in _FLAGS:
        return value
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        number = float(value)
        if name == "learning_rate_power":
            fits, wanted = number <= 0, "at most 0"
        elif name in ("beta_1", "beta_2"):
            fits, wanted = 0 <= number < 1, "from 0 to below 1"
        elif name in ("rho", "momentum"):
            fits, wanted = 0 <= number <= 1, "from 0 to 1"
        elif name in (*_CLIPPING, "clip_norm"):
            fits, wanted = number > 0, "above 0"
        else:
            fits, wanted = number >= 0, "at least 0"
        if fits and math.isfinite(number):
            return number
        raise ConfigurationError(f"{name} must be finite and {wanted}; got {value!r}.")
    raise ConfigurationError(f"{name} must be a number; got {value!r}.")


def clipped(gradients: Sequence[Gradient], limits: Settings) -> list[Gradient]:
    """Gradients clipped by `global_clipnorm`, `clipnorm` and `clipvalue`, in that order."""
    if all(limits.get(name) is None for name in _CLIPPING):
        return list(gradients)
    values = [g.values if isinstance(g, tf.IndexedSlices) else as_dense(g) for g in gradients]
    if limits.get("global_clipnorm") is not None:
        limit = tf.cast(limits["global_clipnorm"], tf.float64)
        norm = tf.sqrt(tf.add_n([tf.reduce_sum(tf.cast(v, tf.float64) ** 2) for v in values]))
        values = [v * tf.cast(limit / tf.maximum(norm, limit), v.dtype) for v in values]
    if limits.get("clipnorm"):
        values = [tf.clip_by_norm(value, limits["clipnorm"]) for value in values]
    if limits.get("clipvalue"):
        values = [tf.clip_by_value(v, -limits["clipvalue"], limits["clipvalue"]) for v in values]
    return [
        tf.IndexedSlices(value, g.indices, g.dense_shape)
        if isinstance(g, tf.IndexedSlices)
        else value
        for g, value in zip(gradients, values)
    ]
