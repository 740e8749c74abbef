"""Weight decay that shrinks a variable before its update, whatever the learning rate is."""

from __future__ import annotations

from typing import Any, Iterable

from tfbridge._base.types import Element, Gradient, Operation, Tensor, Variable
from tfbridge._v1.supplied.contrib.opt._base import Optimizer, number, tf

_Adam: Any = tf.train.AdamOptimizer
_Momentum: Any = tf.train.MomentumOptimizer


class DecoupledWeightDecayExtension:
    """Goes before an optimizer among the bases of a class."""

    _use_locking: bool

    def __init__(self, weight_decay: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._weight_decay = weight_decay
        self._decayed_ids: set[int] = set()

    @property
    def _undecayed(self) -> Any:
        """The optimizer that comes next among the bases."""
        return super()

    def minimize(
        self,
        loss: Any,
        global_step: Variable = None,
        var_list: list[Variable] | None = None,
        gate_gradients: int = Optimizer.GATE_OP,
        aggregation_method: Any = None,
        colocate_gradients_with_ops: bool = False,
        name: str | None = None,
        grad_loss: Tensor = None,
        decay_var_list: list[Variable] | None = None,
    ) -> Operation:
        trained = var_list or tf.trainable_variables()
        if decay_var_list and set(map(id, trained)) - set(map(id, decay_var_list)):
            tf.logging.warning(
                "minimize decays every variable in spite of decay_var_list, as it did on "
                "TensorFlow 1.15. To decay only some, give the list to apply_gradients."
            )
        how = gate_gradients, aggregation_method, colocate_gradients_with_ops
        return self._undecayed.minimize(loss, global_step, var_list, *how, name, grad_loss)

    def apply_gradients(
        self,
        grads_and_vars: Iterable[tuple[Gradient, Variable]],
        global_step: Variable = None,
        name: str | None = None,
        decay_var_list: list[Variable] | None = None,
    ) -> Operation:
        self._decayed_ids = set(map(id, decay_var_list or ()))
        return self._undecayed.apply_gradients(grads_and_vars, global_step, name)

    def _after_decay(self, variable: Variable, rows: Tensor = None) -> Any:
        """A context whose ops wait until the variable, or these rows of it, have shrunk."""
        if self._decayed_ids and id(variable) not in self._decayed_ids:
            return tf.control_dependencies([])
        decay = number(self._weight_decay, variable)
        if rows is None:
            shrink = tf.assign_sub(variable, decay * variable, self._use_locking)
        else:
            lost = decay * tf.gather(variable, rows)
            shrink = tf.scatter_sub(variable, rows, lost, self._use_locking)
        return tf.control_dependencies([shrink])

    def _apply_dense(self, grad: Tensor, var: Variable) -> Element:
        with self._after_decay(var):
            return self._undecayed._apply_dense(grad, var)

    def _apply_sparse(self, grad: Gradient, var: Variable) -> Element:
        with self._after_decay(var, grad.indices):
            return self._undecayed._apply_sparse(grad, var)

    def _resource_apply_dense(self, grad: Tensor, var: Variable) -> Element:
        with self._after_decay(var):
            return self._undecayed._resource_apply_dense(grad, var)

    def _resource_apply_sparse(self, grad: Tensor, var: Variable, indices: Tensor) -> Element:
        with self._after_decay(var, indices):
            return self._undecayed._resource_apply_sparse(grad, var, indices)


def extend_with_decoupled_weight_decay(base_optimizer: type) -> type:
    """A subclass of an optimizer that takes `weight_decay` as its first argument."""
    bases = DecoupledWeightDecayExtension, base_optimizer
    return type("OptimizerWithDecoupledWeightDecay", bases, {})


class AdamWOptimizer(DecoupledWeightDecayExtension, _Adam):
    def __init__(
        self,
        weight_decay: Any,
        learning_rate: Any = 0.001,
        beta1: Any = 0.9,
        beta2: Any = 0.999,
        epsilon: Any = 1e-8,
        use_locking: bool = False,
        name: str = "AdamW",
    ) -> None:
        super().__init__(weight_decay, learning_rate, beta1, beta2, epsilon, use_locking, name)


class MomentumWOptimizer(DecoupledWeightDecayExtension, _Momentum):
    def __init__(
        self,
        weight_decay: Any,
        learning_rate: Any,
        momentum: Any,
        use_locking: bool = False,
        name: str = "MomentumW",
        use_nesterov: bool = False,
    ) -> None:
        super().__init__(weight_decay, learning_rate, momentum, use_locking, name, use_nesterov)
