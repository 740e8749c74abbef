"""Relatives of Adam. They keep its slots, `m` and `v`."""

from __future__ import annotations

from typing import Any

from tfbridge._base.types import Element, Operation, Tensor, Variable
from tfbridge._v1.supplied.contrib.opt._base import UpdateRule, number, run_kernel, tf

_Adam: Any = tf.train.AdamOptimizer


class _Variant(UpdateRule, _Adam):
    """Adam's update of a dense gradient. A subclass says what a sparse one does."""

    _looks_ahead = False

    def _powers(self) -> dict[str, Any]:
        return dict(zip(("beta1_power", "beta2_power"), self._get_beta_accumulators()))

    def _numbers(self, variable: Variable) -> dict[str, Tensor]:
        """The hyperparameters, by the names that the kernels give them."""
        given = dict(lr=self._lr_t, beta1=self._beta1_t, beta2=self._beta2_t, **self._powers())
        given["epsilon"] = self._epsilon_t
        return {name: number(value, variable) for name, value in given.items()}

    def _state(self, variable: Variable) -> dict[str, Variable]:
        return {"var": variable, **{name: self.get_slot(variable, name) for name in "mv"}}

    def _update(self, gradient: Tensor, variable: Variable) -> Element:
        return run_kernel(
            "ApplyAdam",
            self._state(variable),
            grad=gradient,
            use_nesterov=self._looks_ahead,
            use_locking=self._use_locking,
            **self._numbers(variable),
        )


def _adam_step(first: Tensor, second: Tensor, numbers: dict[str, Tensor]) -> Tensor:
    correction = tf.sqrt(1 - numbers["beta2_power"]) / (1 - numbers["beta1_power"])
    return numbers["lr"] * correction * first / (tf.sqrt(second) + numbers["epsilon"])


def _moved_rows(slot: Variable, rows: Tensor, decay: Tensor, values: Tensor) -> Tensor:
    return decay * tf.gather(slot, rows) + (1 - decay) * values


class LazyAdamOptimizer(_Variant):
    """Leaves alone the rows that a sparse gradient does not name, and their moments."""

    def _update_rows(self, gradient: Tensor, variable: Variable, rows: Tensor) -> Element:
        state, numbers = self._state(variable), self._numbers(variable)
        first = _moved_rows(state["m"], rows, numbers["beta1"], gradient)
        second = _moved_rows(state["v"], rows, numbers["beta2"], tf.square(gradient))
        return tf.group(
            self._set_rows(state["m"], rows, first),
            self._set_rows(state["v"], rows, second),
            self._lower_rows(variable, rows, _adam_step(first, second, numbers)),
        )


class NadamOptimizer(_Variant):
    """With a sparse gradient, all moments decay but only the named rows move."""

    _looks_ahead = True

    def _update_rows(self, gradient: Tensor, variable: Variable, rows: Tensor) -> Element:
        state, numbers = self._state(variable), self._numbers(variable)
        beta1, beta2 = numbers["beta1"], numbers["beta2"]
        set_first, first = self._decay_and_add(state["m"], beta1, rows, gradient)
        set_second, second = self._decay_and_add(state["v"], beta2, rows, tf.square(gradient))
        step = _adam_step(beta1 * first + (1 - beta1) * gradient, second, numbers)
        return tf.group(set_first, set_second, self._lower_rows(variable, rows, step))


class AdaMaxOptimizer(_Variant):
    """`v` is a decaying maximum, which needs no correction, so there is no `beta2_power`."""

    def __init__(
        self,
        learning_rate: Any = 0.001,
        beta1: Any = 0.9,
        beta2: Any = 0.999,
        epsilon: Any = 1e-8,
        use_locking: bool = False,
        name: str = "AdaMax",
    ) -> None:
        super().__init__(learning_rate, beta1, beta2, epsilon, use_locking, name)

    def _create_slots(self, var_list: list[Variable]) -> None:
        host = min(var_list, key=lambda variable: variable.name)
        self._power = self._create_non_slot_variable(self._beta1, "beta1_power", host)
        _create_moments(self, var_list)

    def _powers(self) -> dict[str, Any]:
        return {"beta1_power": self._power}

    def _update(self, gradient: Tensor, variable: Variable) -> Element:
        state, numbers = self._state(variable), self._numbers(variable)
        return run_kernel(
            "ApplyAdaMax", state, grad=gradient, use_locking=self._use_locking, **numbers
        )

    def _update_rows(self, gradient: Tensor, variable: Variable, rows: Tensor) -> Element:
        state, numbers = self._state(variable), self._numbers(variable)
        first = _moved_rows(state["m"], rows, numbers["beta1"], gradient)
        peak = tf.maximum(numbers["beta2"] * tf.gather(state["v"], rows), tf.abs(gradient))
        rate = numbers["lr"] / (1 - numbers["beta1_power"])
        return tf.group(
            self._set_rows(state["m"], rows, first),
            self._set_rows(state["v"], rows, peak),
            self._lower_rows(variable, rows, rate * first / (peak + numbers["epsilon"])),
        )

    def _finish(self, update_ops: list[Element], name_scope: str) -> Operation:
        with tf.control_dependencies(update_ops):
            decayed = tf.assign(self._power, self._power * self._beta1_t)
        return tf.group(decayed, name=name_scope)


def _create_moments(optimizer: Any, variables: list[Variable]) -> None:
    for variable in variables:
        for slot in "mv":
            optimizer._zeros_slot(variable, slot, optimizer.get_name())


class AdamGSOptimizer(_Adam):
    """Takes its bias correction from `global_step`, and so keeps no powers of its own."""

    def __init__(
        self,
        global_step: Any = 0,
        learning_rate: Any = 0.001,
        beta1: Any = 0.9,
        beta2: Any = 0.999,
        epsilon: Any = 1e-8,
        use_locking: bool = False,
        name: str = "Adam",
    ) -> None:
        super().__init__(learning_rate, beta1, beta2, epsilon, use_locking, name)
        self._steps_done = global_step

    def _create_slots(self, var_list: list[Variable]) -> None:
        _create_moments(self, var_list)

    def _prepare(self) -> None:
        super()._prepare()
        step = tf.cast(self._steps_done, tf.float32) + 1
        self._step_powers = self._beta1_t**step, self._beta2_t**step

    def _get_beta_accumulators(self) -> tuple[Tensor, Tensor]:
        return self._step_powers

    def _finish(self, update_ops: list[Element], name_scope: str) -> Operation:
        return tf.group(update_ops, name=name_scope)


class LazyAdamGSOptimizer(AdamGSOptimizer, LazyAdamOptimizer):
    """`LazyAdamOptimizer`'s update, with `AdamGSOptimizer`'s correction."""
