"""Optimizers with one slot: LARS, the two that go by signs, and an Adagrad that can pause."""

from __future__ import annotations

import contextlib
import math
from typing import Any, Callable, Iterable, Iterator, Sequence

from tfbridge._base.types import Element, Gradient, Operation, Tensor, Variable
from tfbridge._v1.supplied.contrib.opt._base import Optimizer, UpdateRule, number, run_kernel, tf
from tfbridge.errors import ConfigurationError

_Adagrad: Any = tf.train.AdagradOptimizer
_Momentum: Any = tf.train.MomentumOptimizer


class LARSOptimizer(_Momentum):
    """Momentum with a rate scaled for each variable. A sparse gradient gets plain momentum."""

    def __init__(
        self,
        learning_rate: Any,
        momentum: float = 0.9,
        weight_decay: float = 0.0001,
        eeta: float = 0.001,
        epsilon: float = 0.0,
        name: str = "LARSOptimizer",
        skip_list: Sequence[str] | None = None,
        use_nesterov: bool = False,
    ) -> None:
        if min(momentum, weight_decay) < 0:
            raise ConfigurationError(
                f"momentum is {momentum} and weight_decay is {weight_decay}. Give 0 or more."
            )
        super().__init__(learning_rate, momentum, name=name, use_nesterov=use_nesterov)
        self._weight_decay, self._eeta, self._epsilon = weight_decay, eeta, epsilon
        self._skip_list = skip_list

    def compute_lr(self, grad: Tensor, var: Variable) -> tuple[Tensor, Tensor]:
        """The variable's own rate, and its gradient with the weight decay in it."""
        rate = number(self._learning_rate, var)
        if any(part in var.name for part in self._skip_list or ()):
            return rate, grad
        size, slope = tf.norm(var), tf.norm(grad)
        trust = self._eeta * size / (slope + self._weight_decay * size + self._epsilon)
        rate = tf.where((size > 0) & (slope > 0), rate * trust, rate)
        return rate, grad + self._weight_decay * var

    def _apply_dense(self, grad: Tensor, var: Variable) -> Element:
        rate, gradient = self.compute_lr(grad, var)
        # The rate goes into the velocity, so the kernel's own is 1.
        return run_kernel(
            "ApplyMomentum",
            {"var": var, "accum": self.get_slot(var, "momentum")},
            grad=rate * gradient,
            lr=number(1.0, var),
            momentum=number(self._momentum, var),
            use_nesterov=self._use_nesterov,
        )

    _resource_apply_dense = _apply_dense


class _BySign(UpdateRule, Optimizer):
    """Takes a longer step where the gradient has the sign of its moving average (Bello, 2017)."""

    _kernel: str

    def __init__(
        self,
        numbers: dict[str, Any],
        sign_decay_fn: Callable[[Any], Any] | None,
        use_locking: bool,
        name: str,
    ) -> None:
        super().__init__(use_locking, name)
        self._given, self._sign_decay_fn = numbers, sign_decay_fn

    def apply_gradients(
        self,
        grads_and_vars: Iterable[tuple[Gradient, Variable]],
        global_step: Variable = None,
        name: str | None = None,
    ) -> Operation:
        self._given["sign_decay"] = self._sign_decay_fn(global_step) if self._sign_decay_fn else 1.0
        return super().apply_gradients(grads_and_vars, global_step, name)

    def _create_slots(self, var_list: list[Variable]) -> None:
        for variable in var_list:
            self._zeros_slot(variable, "m", self.get_name())

    def _numbers(self, variable: Variable) -> dict[str, Tensor]:
        return {name: number(value, variable) for name, value in self._given.items()}

    def _factor(self, agreement: Tensor, numbers: dict[str, Tensor]) -> Tensor:
        raise NotImplementedError

    def _update(self, gradient: Tensor, variable: Variable) -> Element:
        state, numbers = (
            {"var": variable, "m": self.get_slot(variable, "m")},
            self._numbers(variable),
        )
        return run_kernel(
            self._kernel, state, grad=gradient, use_locking=self._use_locking, **numbers
        )

    def _update_rows(self, gradient: Tensor, variable: Variable, rows: Tensor) -> Element:
        slot, numbers = self.get_slot(variable, "m"), self._numbers(variable)
        set_average, average = self._decay_and_add(slot, numbers["beta"], rows, gradient)
        agreement = numbers["sign_decay"] * tf.sign(average) * tf.sign(gradient)
        step = numbers["lr"] * self._factor(agreement, numbers) * gradient
        return tf.group(set_average, self._lower_rows(variable, rows, step))


class AddSignOptimizer(_BySign):
    _kernel = "ApplyAddSign"

    def __init__(
        self,
        learning_rate: Any = 0.1,
        alpha: Any = 1.0,
        beta: Any = 0.9,
        sign_decay_fn: Callable[[Any], Any] | None = None,
        use_locking: bool = False,
        name: str = "AddSignOptimizer",
    ) -> None:
        numbers = {"lr": learning_rate, "alpha": alpha, "beta": beta}
        super().__init__(numbers, sign_decay_fn, use_locking, name)

    def _factor(self, agreement: Tensor, numbers: dict[str, Tensor]) -> Tensor:
        return numbers["alpha"] + agreement


class PowerSignOptimizer(_BySign):
    _kernel = "ApplyPowerSign"

    def __init__(
        self,
        learning_rate: Any = 0.1,
        base: float = math.e,
        beta: Any = 0.9,
        sign_decay_fn: Callable[[Any], Any] | None = None,
        use_locking: bool = False,
        name: str = "PowerSignOptimizer",
    ) -> None:
        numbers = {"lr": learning_rate, "logbase": math.log(base), "beta": beta}
        super().__init__(numbers, sign_decay_fn, use_locking, name)

    def _factor(self, agreement: Tensor, numbers: dict[str, Tensor]) -> Tensor:
        return tf.exp(numbers["logbase"] * agreement)


class RegAdagradOptimizer(UpdateRule, _Adagrad):
    """Adagrad that can apply a regularizer's gradients without accumulating them."""

    _accumulates = True

    def __init__(
        self,
        learning_rate: Any,
        initial_accumulator_value: float = 0.1,
        use_locking: bool = False,
        name: str = "RegAdagrad",
    ) -> None:
        super().__init__(learning_rate, initial_accumulator_value, use_locking, name)

    @contextlib.contextmanager
    def avoid_updating_slots(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            stack.callback(setattr, self, "_accumulates", self._accumulates)
            self._accumulates = False
            yield

    def _update(self, gradient: Tensor, variable: Variable) -> Element:
        return self._run("ApplyAdagrad", variable, grad=gradient)

    def _update_rows(self, gradient: Tensor, variable: Variable, rows: Tensor) -> Element:
        return self._run("SparseApplyAdagrad", variable, grad=gradient, indices=rows)

    def _run(self, kernel: str, variable: Variable, **gradient: Tensor) -> Element:
        return run_kernel(
            kernel,
            {"var": variable, "accum": self.get_slot(variable, "accumulator")},
            lr=number(self._learning_rate, variable),
            update_slots=self._accumulates,
            use_locking=self._use_locking,
            **gradient,
        )
