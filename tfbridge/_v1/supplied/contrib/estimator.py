"""The commonly used part of `tf.contrib.estimator`."""

from __future__ import annotations

from typing import Any, Callable, Iterable, Sequence

from tfbridge._base.types import AnyOptimizer, Gradient, Operation, Tensor, Variable
from tfbridge._tf.environment import tf
from tfbridge._v1.supplied._homes import found_in
from tfbridge._v1.upstream import upstream

# ruff: noqa: F822 (`__getattr__` gives the names that are not defined here)
__all__ = [
    "InMemoryEvaluatorHook",
    "SavedModelEstimator",
    "add_metrics",
    "binary_classification_head",
    "build_raw_supervised_input_receiver_fn",
    "call_logit_fn",
    "clip_gradients_by_norm",
    "dnn_logit_fn_builder",
    "linear_logit_fn_builder",
    "make_early_stopping_hook",
    "make_stop_at_checkpoint_step_hook",
    "multi_class_head",
    "read_eval_metrics",
    "regression_head",
    "stop_if_higher_hook",
    "stop_if_lower_hook",
    "stop_if_no_decrease_hook",
    "stop_if_no_increase_hook",
]

__getattr__ = found_in(
    "contrib.estimator",
    __all__,
    [
        "estimator",
        "estimator.experimental",
        "python.estimator.early_stopping",
        "python.estimator.canned.saved_model_estimator",
    ],
)

_Head = Any
# The heads of canned estimators sum their losses. These take the mean.
_MEAN = tf.compat.v1.losses.Reduction.SUM_OVER_BATCH_SIZE


def multi_class_head(
    n_classes: int,
    weight_column: object = None,
    label_vocabulary: Sequence[str] | None = None,
    loss_reduction: str = _MEAN,
    loss_fn: Callable[..., Tensor] | None = None,
    name: str | None = None,
) -> _Head:
    make = upstream(
        "python.estimator.canned.head._multi_class_head_with_softmax_cross_entropy_loss"
    )
    return make(n_classes, weight_column, label_vocabulary, loss_reduction, loss_fn, name)


def binary_classification_head(
    weight_column: object = None,
    thresholds: Sequence[float] | None = None,
    label_vocabulary: Sequence[str] | None = None,
    loss_reduction: str = _MEAN,
    loss_fn: Callable[..., Tensor] | None = None,
    name: str | None = None,
) -> _Head:
    heads = upstream("python.estimator.canned.head")
    make = heads._binary_logistic_head_with_sigmoid_cross_entropy_loss
    return make(weight_column, thresholds, label_vocabulary, loss_reduction, loss_fn, name)


def regression_head(
    weight_column: object = None,
    label_dimension: int = 1,
    loss_reduction: str = _MEAN,
    loss_fn: Callable[..., Tensor] | None = None,
    inverse_link_fn: Callable[[Tensor], Tensor] | None = None,
    name: str | None = None,
) -> _Head:
    make = upstream("python.estimator.canned.head._regression_head")
    return make(weight_column, label_dimension, loss_reduction, loss_fn, inverse_link_fn, name)


class _Clipping(tf.compat.v1.train.Optimizer):
    def __init__(self, inner: AnyOptimizer, limit: float) -> None:
        super().__init__(False, f"ClipByNorm{inner.get_name()}")
        self._inner, self._limit = inner, limit
        for method in ("compute_gradients", "get_slot", "get_slot_names"):
            setattr(self, method, getattr(inner, method))

    def apply_gradients(
        self,
        grads_and_vars: Iterable[tuple[Gradient, Variable]],
        global_step: Variable = None,
        name: str | None = None,
    ) -> Operation:
        pairs = list(grads_and_vars)
        clipped, _ = tf.clip_by_global_norm([gradient for gradient, _ in pairs], self._limit)
        pairs = [(gradient, pair[1]) for gradient, pair in zip(clipped, pairs)]
        return self._inner.apply_gradients(pairs, global_step, name)


def clip_gradients_by_norm(optimizer: AnyOptimizer, clip_norm: float) -> AnyOptimizer:
    """An optimizer that limits the global norm of the gradients, and passes them on."""
    return _Clipping(optimizer, clip_norm)
