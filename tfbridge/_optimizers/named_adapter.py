"""The adapter for `tfbridge.Optimizer`."""

from __future__ import annotations

import functools
from typing import Any, Mapping, Sequence

from tfbridge._base.types import DType, Tensor, Variable
from tfbridge._optimizers.base import OptimizerAdapter, Pairs, is_schedule
from tfbridge._optimizers.named_optimizer import Rate
from tfbridge._tf.environment import tf
from tfbridge._tf.scope import Scope
from tfbridge._tf.variables import unwrap


class NamedAdapter(OptimizerAdapter):
    def apply(self, scope: Scope, pairs: Pairs) -> None:
        rate = self.rate_from_host(scope)
        if rate is None:
            rate = self.get_rate()
            if is_schedule(rate):
                rate = scope.call(rate, self.iterations())
            elif callable(rate):
                rate = scope.call(rate)
        self.optimizer._apply(scope, tf.convert_to_tensor(unwrap(rate)), pairs)

    def get_rate(self) -> Rate:
        return self.optimizer._rate

    def rate_from_host(self, scope: Scope) -> Tensor | None:
        if type(self.get_rate()) is not float:
            return super().rate_from_host(scope)
        # It was checked when it was set.
        return scope.host_number(
            self.optimizer, functools.partial(getattr, self.optimizer, "_rate")
        )

    def rate_location(self) -> tuple[dict[str, Rate], str]:
        return {"rate": self.optimizer.learning_rate}, "rate"

    def set_rate(self, value: Rate) -> None:
        self.optimizer.learning_rate = value

    def variables(self) -> list[Variable]:
        return list(self.optimizer._variables())

    def iterations(self) -> Variable:
        return self.optimizer._counter("iterations", 0)

    @property
    def rule(self) -> str:
        return str(self.optimizer.name).replace("rmsprop_v1", "rmsprop")

    def _setting(self, name: str) -> Any:
        return self.optimizer._settings.get(name)

    def slot_start(self, name: str) -> float:
        return float(self.optimizer._slot_starts[name])

    def build(
        self,
        variables: Sequence[Variable],
        counters: Mapping[str, DType],
        objects: Sequence[object],
    ) -> None:
        self.optimizer._counter("iterations", 0)
        for name, dtype in counters.items():
            self.optimizer._counter(name, 1.0 if dtype.kind == "f" else 0)
        for variable in variables:
            for name in self.optimizer._slot_starts:
                self.optimizer._slot(unwrap(variable), name)

    def slots(self, variable: Variable) -> dict[str, Variable]:
        return dict(self.optimizer._slots.get(id(unwrap(variable)), (None, {}))[1])

    def counters(self) -> dict[str, Variable]:
        return dict(self.optimizer._counters)
