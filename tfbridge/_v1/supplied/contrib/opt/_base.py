"""One update rule for both kinds of variable, where `tf.train.Optimizer` asks for one for each."""

from __future__ import annotations

from typing import Any

from tfbridge._base.types import Element, Gradient, Tensor, Variable
from tfbridge._v1.overlay import module_at

tf = module_at("")
Optimizer: Any = tf.train.Optimizer


def is_resource(variable: Variable) -> bool:
    return hasattr(variable, "handle")


def number(value: Any, variable: Variable) -> Tensor:
    """A hyperparameter in the variable's type. It may be a number, a tensor or a function."""
    return tf.cast(value() if callable(value) else value, variable.dtype.base_dtype)


def run_kernel(name: str, variables: dict[str, Variable], **arguments: Any) -> Element:
    """TensorFlow's update op `name`, or its twin for resource variables."""
    if is_resource(variables["var"]):
        name, variables = f"Resource{name}", {key: v.handle for key, v in variables.items()}
    return getattr(tf.raw_ops, name)(**variables, **arguments)


class UpdateRule:
    """Goes before an optimizer among the bases. The rows of a sparse gradient are distinct."""

    _use_locking: bool

    def _update(self, gradient: Tensor, variable: Variable) -> Element:
        raise NotImplementedError

    def _update_rows(self, gradient: Tensor, variable: Variable, rows: Tensor) -> Element:
        raise NotImplementedError

    def _set_rows(self, variable: Variable, rows: Tensor, values: Tensor) -> Element:
        return tf.scatter_update(variable, rows, values, self._use_locking)

    def _lower_rows(self, variable: Variable, rows: Tensor, values: Tensor) -> Element:
        return tf.scatter_sub(variable, rows, values, self._use_locking)

    def _decay_and_add(
        self, slot: Variable, decay: Tensor, rows: Tensor, values: Tensor
    ) -> tuple[Element, Tensor]:
        """A moving average's step in which the other rows count as 0; and the rows' new values."""
        added = tf.scatter_nd(
            rows[:, None], (1 - decay) * values, tf.shape(slot, out_type=rows.dtype)
        )
        moved = decay * slot + added
        return tf.assign(slot, moved, use_locking=self._use_locking), tf.gather(moved, rows)

    def _apply_dense(self, grad: Tensor, var: Variable) -> Element:
        return self._update(grad, var)

    def _apply_sparse(self, grad: Gradient, var: Variable) -> Element:
        return self._update_rows(grad.values, var, grad.indices)

    def _resource_apply_dense(self, grad: Tensor, var: Variable) -> Element:
        return self._update(grad, var)

    def _resource_apply_sparse(self, grad: Tensor, var: Variable, indices: Tensor) -> Element:
        return self._update_rows(grad, var, indices)
