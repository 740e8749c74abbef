"""The state of every kind of optimizer, under the names that `tfbridge.Optimizer` gives it."""

from __future__ import annotations

import abc
from typing import Any, Mapping, Sequence

from tfbridge._optimizers import adapters, slot_order
from tfbridge._optimizers.named_optimizer import Optimizer
from tfbridge._tf.environment import keras_generation, tf
from tfbridge._tf.keras.layers import keras_class_names
from tfbridge._tf.variables import is_variable, unwrap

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
_RULES = {"gradientdescent": "sgd"}
_SLOTS = {
    "adam": {"momentums": "m", "velocities": "v", "velocity_hats": "vhat"},
    "sgd": {"momentums": "momentum"},
    "rmsprop": {"velocities": "rms", "momentums": "momentum", "average_gradients": "mg"},
    "adagrad": {"accumulators": "accumulator"},
    "adadelta": {
        "accumulated_grads": "accum_grad",
        "accumulated_delta_vars": "accum_var",
        "accum": "accum_grad",
        "accum_update": "accum_var",
    },
    "adamax": {"u": "v"},
    "ftrl": {"accumulators": "accumulator", "linears": "linear", "accum": "accumulator"},
    "lion": {"momentums": "m"},
}
_SLOTS["adamw"] = _SLOTS["nadam of Keras 2.11 on"] = _SLOTS["adam"]
_COUNTERS = {
    "m_cache": "momentum_product",
    "u_product": "momentum_product",
    "dynamic_scale": "loss_scale",
    "current_loss_scale": "loss_scale",
    "step_counter": "finite_steps",
    "counter": "finite_steps",
    "num_good_steps": "finite_steps",
}
_TRAIN_SETTINGS = {"beta_1": "_beta1", "beta_2": "_beta2", "nesterov": "_use_nesterov"}


def slot_name(rule: str, name: str) -> str:
    name = name.lstrip("_")
    return _SLOTS.get(rule, {}).get(name, name)


def state_of(optimizer: Any) -> OptimizerState:
    adapter = adapters.adapt_optimizer(optimizer)
    if isinstance(adapter.optimizer, Optimizer):
        return _Named(adapter)
    if isinstance(adapter.optimizer, tf.compat.v1.train.Optimizer):
        return _Train(adapter)
    if "OptimizerV2" in keras_class_names(adapter.inner):
        return _KerasWithSlots(adapter)
    return _KerasBuiltOnce(adapter)


class OptimizerState(abc.ABC):
    """Use it where the optimizer's variables belong: in their graph, or eagerly."""

    def __init__(self, adapter: adapters.OptimizerAdapter) -> None:
        self.adapter, self.optimizer, self._inner = adapter, adapter.optimizer, adapter.inner

    @property
    def rule(self) -> str:
        """Optimizers with the same rule can take over each other's state."""
        homes = ("tensorflow.", "keras.", "tf_keras.")
        kinds = type(self._inner).__mro__
        name = next(kind.__name__ for kind in kinds if kind.__module__.startswith(homes))
        name = name if not name.startswith("Optimizer") else kinds[0].__name__
        name = name.lower().replace("optimizer", "")
        return _RULES.get(name, name)

    def settings(self) -> dict[str, Any]:
        """The hyperparameters that bear on the state: numbers or variables."""
        found = {name: self._setting(name) for name in SETTINGS}
        return {k: v for k, v in found.items() if adapters.is_number(v) or is_variable(v)}

    def _setting(self, name: str) -> Any:
        return vars(self._inner).get(name)

    @abc.abstractmethod
    def build(
        self, variables: Sequence[Any], counters: Mapping[str, Any], objects: Sequence[Any] = ()
    ) -> None:
        """Make the state that updating `variables` would.

        `counters` has dtypes by name. A model among `objects` gives the order of the slots.
        """

    @abc.abstractmethod
    def slots(self, variable: Any) -> dict[str, Any]:
        """What is kept for this variable so far."""

    def counters(self) -> dict[str, Any]:
        """What is kept so far for no one variable."""
        scale = vars(self.optimizer).get("_loss_scale")
        holders = (getattr(scale, "__dict__", {}), vars(self.optimizer), vars(self._inner))
        return {
            _COUNTERS.get(name.lstrip("_"), name.lstrip("_")): value
            for holder in holders
            for name, value in holder.items()
            if is_variable(value) and "learning_rate" not in name and name not in SETTINGS
        }

    def slot_start(self, name: str) -> float:
        return float(self._setting("initial_accumulator_value") or 0) * (name == "accumulator")

    def _used(self, slots: Mapping[str, Any]) -> dict[str, Any]:
        """Some optimizers keep a momentum even when they have none."""
        named = {slot_name(self.rule, k): v for k, v in slots.items() if is_variable(v)}
        momentum = self._setting("momentum")
        if adapters.is_number(momentum) and not momentum and self.rule in ("sgd", "rmsprop"):
            named.pop("momentum", None)
        return named


class _Named(OptimizerState):
    @property
    def rule(self) -> str:
        return str(self.optimizer.name)

    def _setting(self, name: str) -> Any:
        return self.optimizer._settings.get(name)

    def _slot_names(self) -> list[str]:
        moments = ["m", "v"] + ["vhat"] * bool(self._setting("amsgrad"))
        momentum = ["momentum"] * bool(self._setting("momentum"))
        return {
            "sgd": momentum,
            "rmsprop": ["rms", *momentum] + ["mg"] * bool(self._setting("centered")),
            "adagrad": ["accumulator"],
            "adadelta": ["accum_grad", "accum_var"],
            "ftrl": ["accumulator", "linear"],
            "lion": ["m"],
        }.get(self.rule, moments)

    def build(
        self, variables: Sequence[Any], counters: Mapping[str, Any], objects: Sequence[Any] = ()
    ) -> None:
        self.optimizer._counter("iterations", 0)
        for name, dtype in counters.items():
            self.optimizer._counter(name, 1.0 if dtype.kind == "f" else 0)
        for variable in variables:
            for name in self._slot_names():
                self.optimizer._slot(unwrap(variable), name, self.slot_start(name))

    def slots(self, variable: Any) -> dict[str, Any]:
        return dict(self.optimizer._slots.get(id(unwrap(variable)), (None, {}))[1])

    def counters(self) -> dict[str, Any]:
        return dict(self.optimizer._counters)


class _Train(OptimizerState):
    def _setting(self, name: str) -> Any:
        own = "_decay" if (name, self.rule) == ("rho", "rmsprop") else f"_{name}"
        return vars(self._inner).get(_TRAIN_SETTINGS.get(name, own))

    def build(
        self, variables: Sequence[Any], counters: Mapping[str, Any], objects: Sequence[Any] = ()
    ) -> None:
        if variables:
            self.optimizer._create_slots([unwrap(variable) for variable in variables])

    def slots(self, variable: Any) -> dict[str, Any]:
        names = self.optimizer.get_slot_names()
        return self._used({name: self.optimizer.get_slot(unwrap(variable), name) for name in names})

    def counters(self) -> dict[str, Any]:
        return {name: value for (name, _), value in self.optimizer._non_slot_dict.items()}

    def slot_start(self, name: str) -> float:
        return 1.0 if name == "rms" else super().slot_start(name)


class _KerasWithSlots(OptimizerState):
    def _setting(self, name: str) -> Any:
        if name == "momentum" and vars(self._inner).get("_momentum") is False:
            return 0.0
        state = vars(self._inner)
        return self._inner._hyper.get(name, state.get(name, state.get(f"_{name}")))

    def build(
        self, variables: Sequence[Any], counters: Mapping[str, Any], objects: Sequence[Any] = ()
    ) -> None:
        self.adapter.iterations()
        if variables:
            self._inner._create_slots([unwrap(variable) for variable in variables])
            model = slot_order.model_trained_by(self.optimizer, variables, objects)
            slot_order.sort_slots(self._inner, model)

    def slots(self, variable: Any) -> dict[str, Any]:
        found = {}
        for name in self._inner.get_slot_names():
            try:
                found[name] = self._inner.get_slot(unwrap(variable), name)
            except KeyError:  # It has not been updated yet.
                continue
        return self._used(found)


class _KerasBuiltOnce(OptimizerState):
    @property
    def rule(self) -> str:
        # This generation's Nadam warms its momentum up 250 times as fast.
        return "nadam of Keras 2.11 on" if super().rule == "nadam" else super().rule

    def _own(self, variable: Any) -> Any:
        return variable if keras_generation(self._inner) == 3 else unwrap(variable)

    def build(
        self, variables: Sequence[Any], counters: Mapping[str, Any], objects: Sequence[Any] = ()
    ) -> None:
        if variables:
            self.adapter.admit(variables, objects)  # type: ignore[attr-defined]

    def slots(self, variable: Any) -> dict[str, Any]:
        index = slot_order.index_of(self._inner)
        place = index.get(self._inner._var_key(self._own(variable)))
        lists = {
            name: value
            for name, value in vars(self._inner).items()
            if isinstance(value, list) and len(value) == len(index)
            if not name.endswith(("_variables", "_dependencies", "_trackables"))
        }
        return {} if place is None else self._used({k: v[place] for k, v in lists.items()})
