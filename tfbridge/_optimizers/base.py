"""What steps and checkpoints ask of an optimizer, whichever family it is from."""

from __future__ import annotations

import abc
import contextlib
import numbers
from typing import Any, Iterator, Mapping, Sequence, Tuple

import numpy as np

from tfbridge._base.types import AnyOptimizer, DType, Gradient, Tensor, Variable
from tfbridge._optimizers.named_optimizer import Rate, checked_rate
from tfbridge._optimizers.update_rules import RULES, as_dense
from tfbridge._tf.environment import tf
from tfbridge._tf.keras.generations import is_keras_3_variable
from tfbridge._tf.scope import Scope
from tfbridge._tf.variables import constraint_of, is_variable, unwrap
from tfbridge.errors import UnsupportedError

Pairs = Sequence[Tuple[Gradient, Variable]]

# The hyperparameters that a checkpoint records, to say if they have changed.
SETTINGS = (
    "beta_1",
    "beta_2",
    "epsilon",
    "rho",
    "momentum",
    "nesterov",
    "amsgrad",
    "centered",
    "initial_accumulator_value",
)
# This Nadam warms its momentum up 250 times as fast as the older one. Checkpoints hold the name.
NEWER_NADAM = "nadam of Keras 2.11 on"
_COUNTERS = {
    "m_cache": "momentum_product",
    "u_product": "momentum_product",
    "dynamic_scale": "loss_scale",
    "current_loss_scale": "loss_scale",
    "step_counter": "finite_steps",
    "counter": "finite_steps",
    "num_good_steps": "finite_steps",
}


def slot_name(rule: str, name: str) -> str:
    """What a named optimizer calls the slot that Keras or `tf.train` calls `name`."""
    name, known = name.lstrip("_"), RULES.get("adam" if rule == NEWER_NADAM else rule)
    return known.slot_aliases.get(name, name) if known else name


def is_schedule(rate: object) -> bool:
    return "LearningRateSchedule" in {base.__name__ for base in type(rate).__mro__}


def is_number(value: object) -> bool:
    return isinstance(value, numbers.Real) or (isinstance(value, np.ndarray) and value.ndim == 0)


class OptimizerAdapter(abc.ABC):
    """Updates with an optimizer, and gives its state the names that `tfbridge.Optimizer` uses.

    It holds no lasting state of its own, so one can be made for each use. Call `build`, `slots` and
    `counters` where the optimizer's variables belong: in their graph, or eagerly.
    """

    def __init__(self, optimizer: AnyOptimizer) -> None:
        self.optimizer = optimizer
        # A loss-scaling optimizer leaves the hyperparameters to the one that it wraps.
        state = getattr(optimizer, "__dict__", {})
        self.inner = state.get("inner_optimizer") or state.get("_optimizer") or optimizer
        # All that the update was asked to train, whether or not it has a gradient.
        self.targets: Sequence[Variable] = ()

    @abc.abstractmethod
    def apply(self, scope: Scope, pairs: Pairs) -> None:
        """Update from (gradient, variable) pairs, with clipping and constraints."""

    @abc.abstractmethod
    def rate_location(self) -> tuple[dict[str, Rate], str]:
        """The dict and the key under which the learning rate is kept."""

    def computes_its_own_gradients(self) -> bool:
        """Whether it clips, scales or otherwise changes gradients while it computes them."""
        return False

    def check_fit_for_minimize(self) -> None:
        if self.computes_its_own_gradients():
            raise UnsupportedError(
                f"{type(self.optimizer).__name__} changes the gradients in its own "
                "compute_gradients, which step.minimize would pass over. Give the optimizer that "
                "it wraps, or call its own minimize in a loop.step."
            )

    def get_rate(self) -> Rate:
        """A number, variable, tensor, schedule or function; None if there is none."""
        holder, key = self.rate_location()
        return holder.get(key)

    def set_rate(self, value: Rate) -> None:
        holder, key = self.rate_location()
        holder[key] = value

    def variables(self) -> list[Variable]:
        variables = self.optimizer.variables
        return list(variables if isinstance(variables, list) else variables())

    def iterations(self) -> Variable:
        return self.optimizer.iterations

    def absorb_settings(self) -> None:  # noqa: B027
        """Make settings take effect that this optimizer would ignore."""

    def scale_loss(self, loss: Tensor) -> Tensor:
        for name in ("scale_loss", "get_scaled_loss"):
            if hasattr(self.optimizer, name):
                return getattr(self.optimizer, name)(loss)
        return loss

    def _unscaled(self, pairs: Pairs) -> Pairs:
        if not hasattr(self.optimizer, "get_unscaled_gradients"):
            return pairs
        gradients = self.optimizer.get_unscaled_gradients([gradient for gradient, _ in pairs])
        return list(zip(gradients, (variable for _, variable in pairs)))

    def has_python_rate(self) -> bool:
        """Whether the rate is a Python number, or a function that gives one."""
        rate = self.get_rate()
        return not is_schedule(rate) and is_number(rate() if callable(rate) else rate)

    def rate_from_host(self, scope: Scope) -> Tensor | None:
        """A tensor for a rate that lives in Python, which a trace would freeze; else None."""
        if not self.has_python_rate():
            return None

        def read() -> float:
            rate = self.get_rate()
            return checked_rate(float(rate() if callable(rate) else rate))

        return scope.host_number(self.optimizer, read)

    @contextlib.contextmanager
    def _live_rate(self, scope: Scope) -> Iterator[None]:
        original, tensor = self.get_rate(), self.rate_from_host(scope)
        if tensor is None:
            yield
            return
        self.set_rate(lambda: tf.cast(tensor, tf.float32))
        try:
            yield
        finally:
            self.set_rate(original)

    @property
    def rule(self) -> str:
        """Optimizers with the same rule can take over each other's state."""
        homes = ("tensorflow.", "keras.", "tf_keras.")
        kinds = type(self.inner).__mro__
        name = next(kind.__name__ for kind in kinds if kind.__module__.startswith(homes))
        name = name if not name.startswith("Optimizer") else kinds[0].__name__
        name = name.lower().replace("optimizer", "")
        return "sgd" if name == "gradientdescent" else name

    def settings(self) -> dict[str, Any]:
        """The hyperparameters that bear on the state: numbers or variables."""
        found = {name: self._setting(name) for name in SETTINGS}
        return {k: v for k, v in found.items() if is_number(v) or is_variable(v)}

    def _setting(self, name: str) -> Any:
        return vars(self.inner).get(name)

    @abc.abstractmethod
    def build(
        self,
        variables: Sequence[Variable],
        counters: Mapping[str, DType],
        objects: Sequence[object],
    ) -> None:
        """Make the state that updating `variables` would.

        `counters` has dtypes by name. A model among `objects` gives the order of the slots.
        """

    @abc.abstractmethod
    def slots(self, variable: Variable) -> dict[str, Variable]:
        """This variable's slots so far, by name."""

    def counters(self) -> dict[str, Variable]:
        """The state so far that belongs to no one variable, such as the count of updates."""
        scale = vars(self.optimizer).get("_loss_scale")
        holders = (getattr(scale, "__dict__", {}), vars(self.optimizer), vars(self.inner))
        return {
            _COUNTERS.get(name.lstrip("_"), name.lstrip("_")): value
            for holder in holders
            for name, value in holder.items()
            if is_variable(value) and "learning_rate" not in name and name not in SETTINGS
        }

    def slot_start(self, name: str) -> float:
        """The value of a slot before the first update."""
        if name == "accumulator":
            return float(self._setting("initial_accumulator_value") or 0)
        return 0.0

    def _slots_in_use(self, slots: Mapping[str, object]) -> dict[str, Variable]:
        """Some optimizers keep a momentum even when they have none."""
        named = {slot_name(self.rule, k): v for k, v in slots.items() if is_variable(v)}
        momentum = self._setting("momentum")
        if is_number(momentum) and not momentum and self.rule in ("sgd", "rmsprop"):
            named.pop("momentum", None)
        return named


def for_tensorflow_variables(pairs: Pairs) -> Pairs:
    """Pairs for an optimizer that knows no Keras 3, nor a constraint with a sparse gradient."""
    return [
        (gradient if constraint_of(variable) is None else as_dense(gradient), unwrap(variable))
        for gradient, variable in pairs
    ]


def constrain_keras_3_variables(pairs: Pairs) -> None:
    for _, variable in pairs:
        if is_keras_3_variable(variable) and variable.constraint is not None:
            variable.assign(variable.constraint(variable))
