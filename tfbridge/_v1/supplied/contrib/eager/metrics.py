"""`tfe.metrics`: running means that are called with each batch."""

from __future__ import annotations

from typing import Any

from tfbridge._tf.environment import tf
from tfbridge._v1.supplied.contrib.eager._mode import require_eager
from tfbridge._v1.upstream import upstream
from tfbridge.errors import UnsupportedArgumentError

__all__ = ["Accuracy", "Mean"]


class Mean(tf.Module):
    def __init__(
        self, name: str | None = None, dtype: Any = tf.float64, use_global_variables: bool = False
    ) -> None:
        require_eager(f"tfe.metrics.{type(self).__name__}", instead="tf.metrics")
        if use_global_variables:
            raise UnsupportedArgumentError(
                "use_global_variables=True concerns graphs, where tfe.metrics is not supplied. "
                "Leave it out."
            )
        super().__init__()
        self._label, self.dtype = name or type(self).__name__, dtype
        self.numer = tf.Variable(0, trainable=False, name="numer", dtype=dtype)
        self.denom = tf.Variable(0, trainable=False, name="denom", dtype=dtype)

    @property
    def name(self) -> str:
        return self._label

    @property
    def variables(self) -> list[Any]:
        return [self.numer, self.denom]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.call(*args, **kwargs)

    def call(self, values: Any, weights: Any = None) -> Any:
        if weights is None:
            values = tf.convert_to_tensor(values)
            total, count = tf.reduce_sum(values), tf.size(values)
            returned = total
        else:
            weights = tf.cast(weights, self.dtype)
            weighted = tf.cast(values, self.dtype) * weights
            total, count = tf.reduce_sum(weighted), tf.reduce_sum(weights)
            returned = weighted, weights
        self.numer.assign_add(tf.cast(total, self.dtype))
        self.denom.assign_add(tf.cast(count, self.dtype))
        return returned

    def value(self) -> Any:
        return self.result()

    def result(self, write_summary: bool = True) -> Any:
        mean = self.numer / self.denom
        if write_summary:
            upstream("python.ops.summary_ops_v2").scalar(self.name, mean)
        return mean

    def init_variables(self) -> None:
        for variable in self.variables:
            variable.assign(0)


class Accuracy(Mean):
    def __init__(self, name: str | None = None, dtype: Any = tf.float64) -> None:
        super().__init__(name, dtype)

    def call(self, labels: Any, predictions: Any, weights: Any = None) -> Any:  # type: ignore[override]
        tf.debugging.assert_equal(
            tf.shape(labels), tf.shape(predictions), "Give one prediction for each label."
        )
        super().call(tf.cast(tf.equal(labels, predictions), self.dtype), weights)
        return (labels, predictions) if weights is None else (labels, predictions, weights)
