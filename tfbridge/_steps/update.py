"""From a loss to an update: scaling, replicas, the check for NaN, accumulation and clipping."""

from __future__ import annotations

import functools
import threading
from typing import Any, Callable, Hashable, Sequence

from tfbridge._base.types import Gradient, Tensor, Variable
from tfbridge._optimizers.adapters import OptimizerAdapter
from tfbridge._optimizers.named_optimizer import Optimizer, clipped
from tfbridge._optimizers.update_rules import as_dense, summed_rows
from tfbridge._steps.loop_state import LoopState, Update
from tfbridge._tf import differences
from tfbridge._tf.environment import tf
from tfbridge._tf.keras.layers import layers_in
from tfbridge._tf.variables import beside, name_of, new_variable, unwrap
from tfbridge._tracing.executor import ExecutorScope
from tfbridge.errors import StepError, TfBridgeWarning, UnsupportedError

_FIRST_SCALE, _STEPS_BEFORE_DOUBLING = 2.0**15, 2000


class Updater:
    """Makes the updates of one form of a step.

    With `accumulates`, gradients are added to those of earlier batches, and only a form that
    `applies` goes on to change the weights.
    """

    def __init__(
        self, state: LoopState, training: bool, accumulates: bool = False, applies: bool = True
    ) -> None:
        self.state, self.is_training = state, training
        self.accumulates, self.applies = accumulates, applies
        self._thread = threading.local()

    def is_applying(self) -> bool:
        """Whether a call that an optimizer now gets comes from here, and not from the user."""
        return bool(vars(self._thread).get("is_applying"))

    def minimize(
        self,
        scope: ExecutorScope,
        adapter: OptimizerAdapter,
        update: Update,
        loss: Tensor,
        measures: bool,
    ) -> Tensor | None:
        """With `measures`, it gives the global norm of this batch's gradients."""
        scale = _own_loss_scale(scope, adapter, update.targets)
        objective = adapter.scale_loss(loss) if scale is None else loss * tf.cast(scale, loss.dtype)
        if scope.replica is not None:
            objective *= scope.replica.share(objective)
        pairs = zip(scope.gradients(objective, update.variables), update.variables)
        gradients, variables = _present_gradients(scope, list(pairs))
        if scale is not None:
            gradients = [_times(gradient, 1 / scale) for gradient in gradients]
        is_scaled = scale is not None
        return self._update(scope, adapter, update, loss, gradients, variables, is_scaled, measures)

    def apply_gradients(
        self, scope: ExecutorScope, adapter: OptimizerAdapter, pairs: Sequence[tuple[Any, Any]]
    ) -> None:
        """Update from the (gradient, variable) pairs that the user's code has computed."""
        targets = [variable for _, variable in pairs]
        gradients, variables = _present_gradients(scope, pairs)
        gradients = [
            g if isinstance(g, tf.IndexedSlices) else tf.convert_to_tensor(g, unwrap(v).dtype)
            for g, v in zip(gradients, variables)
        ]
        if hasattr(adapter.optimizer, "get_unscaled_gradients"):
            # The user has unscaled them, and the adapter will do that again.
            scale = adapter.scale_loss(tf.constant(1.0))
            gradients = [_times(gradient, scale) for gradient in gradients]
        if scope.replica is not None:
            gradients = [_times(gradient, scope.replica.share(gradient)) for gradient in gradients]
        loss = scope.differentiated.get(id(unwrap(variables[0])))
        is_usable = isinstance(loss, tf.Tensor) and (
            tf.executing_eagerly()
            or getattr(loss, "graph", None) is tf.compat.v1.get_default_graph()
        )
        loss = tf.reduce_mean(loss) if is_usable else tf.constant(0.0)
        update = Update(adapter.optimizer, targets, targets)
        self._update(scope, adapter, update, loss, gradients, variables, False)

    def _update(
        self,
        scope: ExecutorScope,
        adapter: OptimizerAdapter,
        update: Update,
        loss: Tensor,
        gradients: list[Gradient],
        variables: list[Variable],
        has_own_scale: bool,
        measures: bool = False,
    ) -> Tensor | None:
        state, replica = self.state, scope.replica
        state.note_update(update)
        scope.updates.append(update.variables)
        adapter.targets = update.variables
        differences.check_update(scope, adapter.inner, gradients)
        if replica is not None:
            replica.check_mirrored(update.variables)
            loss, gradients = (
                scope.global_mean(loss),
                _combined(gradients, variables, replica.total),
            )
        needs = [loss, *map(_values, gradients)]
        if state.nonfinite != "allow":
            # Under loss scaling, gradients overflow now and then by design.
            is_scaled = has_own_scale or adapter.inner is not adapter.optimizer
            is_finite = _are_finite(needs[:1] if is_scaled else needs)
            needs.append(_failing_unless(is_finite, state.nonfinite_flag))
        with scope.updating([*variables, *adapter.variables()], needs):
            norm = _global_norm(gradients, adapter) if measures else None
            if self.accumulates:
                gradients = self._accumulate(scope, gradients, variables)
            if not self.applies:
                return norm
            if state.clip_norm is not None:
                limit = adapter.scale_loss(tf.constant(state.clip_norm, loss.dtype))
                gradients = clipped(list(map(summed_rows, gradients)), {"global_clipnorm": limit})
            self._thread.is_applying = True
            try:
                _apply(scope, adapter, gradients, variables, has_own_scale)
            finally:
                self._thread.is_applying = False
        return norm

    def _accumulate(
        self, scope: ExecutorScope, gradients: list[Gradient], variables: list[Variable]
    ) -> list[Any]:
        # A sparse gradient has two sums: of its values, and of the rows that it touches.
        counts = [1 + isinstance(gradient, tf.IndexedSlices) for gradient in gradients]
        owners = [variable for variable, n in zip(variables, counts) for _ in range(n)]
        key = (len(scope.updates), *map(id, variables))
        add = functools.partial(_accumulated, scope, self.state, key, owners)
        return _once(scope, functools.partial(_combined, gradients, variables, add))


def _global_norm(gradients: Sequence[Gradient], adapter: OptimizerAdapter) -> Tensor:
    """Squares are taken in float64, where those of an exploding gradient still fit."""
    values = [_values(summed_rows(gradient)) for gradient in gradients]
    values = [tf.abs(value) if value.dtype.is_complex else value for value in values]
    squares = [tf.reduce_sum(tf.square(tf.cast(value, tf.float64))) for value in values]
    scale = tf.cast(adapter.scale_loss(tf.constant(1.0)), tf.float64)
    dtype = tf.float64 if any(value.dtype == tf.float64 for value in values) else tf.float32
    return tf.cast(tf.sqrt(tf.add_n(squares)) / scale, dtype)


def _once(scope: ExecutorScope, action: Callable[[], Any]) -> Tensor:
    return action() if scope.replica is None else scope.replica.once(action)


def _apply(
    scope: ExecutorScope,
    adapter: OptimizerAdapter,
    gradients: list[Gradient],
    variables: list[Variable],
    has_own_scale: bool,
) -> None:
    if isinstance(adapter.optimizer, Optimizer):
        apply = functools.partial(adapter.apply, scope, list(zip(gradients, variables)))
        checked = functools.partial(_apply_if_finite, adapter, gradients, apply)
        _once(scope, checked if has_own_scale else apply)
        return
    if scope.replica is not None:  # These optimizers add the replicas' gradients up themselves.
        _check_fit_for_replicas(adapter)
        gradients = [_times(gradient, 1 / scope.replica.count) for gradient in gradients]
    adapter.apply(scope, list(zip(gradients, variables)))


def _present_gradients(
    scope: ExecutorScope, pairs: Sequence[tuple[Any, Any]]
) -> tuple[list[Any], list[Any]]:
    """The gradients that are not None, and their variables."""
    names = ", ".join(name_of(variable) for gradient, variable in pairs if gradient is None)
    pairs = [pair for pair in pairs if pair[0] is not None]
    if not pairs:
        raise StepError(
            f"The loss has no gradient for any variable of the target ({names}). Compute the loss "
            "from them inside the step, with differentiable TensorFlow ops."
        )
    if names:
        message = (
            f"The loss has no gradient for {names}, which will not be trained. Leave out of the "
            "target whatever the loss does not use."
        )
        scope.warn_once(message, message, TfBridgeWarning)
    return [gradient for gradient, _ in pairs], [variable for _, variable in pairs]


def _values(gradient: Gradient) -> Tensor:
    return getattr(gradient, "values", gradient)


def _times(gradient: Gradient, factor: Tensor) -> Tensor:
    values = _values(gradient) * tf.cast(factor, gradient.dtype)
    if isinstance(gradient, tf.IndexedSlices):
        return tf.IndexedSlices(values, gradient.indices, gradient.dense_shape)
    return values


def _failing_unless(is_finite: Tensor, flag: Variable) -> Tensor:
    """An op that fails the step. It first sets `flag`, which tells this failure from any other."""
    with tf.control_dependencies([flag.assign(tf.where(is_finite, 0.0, 1.0), read_value=False)]):
        return tf.debugging.check_numerics(tf.where(is_finite, 0.0, float("nan")), "not finite")


def _are_finite(tensors: Sequence[Any]) -> Tensor:
    return tf.reduce_all([tf.reduce_all(tf.math.is_finite(tensor)) for tensor in tensors])


def _combined(
    gradients: Sequence[Any], variables: Sequence[Any], add: Callable[[list[Any]], list[Any]]
) -> list[Any]:
    """Gradients after `add`, which sums dense tensors. A sparse one keeps to its rows."""
    dense = []
    for gradient, variable in zip(gradients, variables):
        shape = unwrap(variable).shape
        dense.append(tf.ensure_shape(as_dense(gradient), shape))
        if isinstance(gradient, tf.IndexedSlices):
            ones = tf.ones_like(gradient.indices, gradient.dtype)
            dense.append(tf.math.unsorted_segment_sum(ones, gradient.indices, shape[0]))
    sums, results = iter(add(dense)), []
    for gradient in gradients:
        total = next(sums)
        if isinstance(gradient, tf.IndexedSlices):
            rows = tf.cast(tf.where(next(sums) > 0)[:, 0], gradient.indices.dtype)
            total = tf.IndexedSlices(tf.gather(total, rows), rows, gradient.dense_shape)
        results.append(total)
    return results


def _accumulated(
    scope: ExecutorScope, state: LoopState, key: Hashable, owners: Sequence[Any], parts: list[Any]
) -> list[Any]:
    """The weighted sums so far. The first batch of an update overwrites whatever was left."""
    share = scope.host_number(state.sums, lambda: state.share)
    carry = scope.host_number(state, lambda: state.carry)
    results = []
    for index, part in enumerate(parts):
        own = key, index, tuple(part.shape.as_list()), part.dtype
        if own not in state.sums:
            zeros = functools.partial(tf.zeros, part.shape, part.dtype)
            with beside(owners[index]):
                state.sums[own] = new_variable(zeros, "gradient_sum", local=True)
        kept = tf.math.multiply_no_nan(state.sums[own], tf.cast(carry, part.dtype))
        results.append(kept + _times(part, share))
        state.sums[own].assign(results[-1], read_value=False)
    return results


def _own_loss_scale(
    scope: ExecutorScope, adapter: OptimizerAdapter, targets: Sequence[Any]
) -> Tensor:
    """A named optimizer's scale, where float16 gradients would underflow without one."""
    layers = (layer for target in targets for layer in layers_in(target))
    policies = (getattr(layer, "dtype_policy", None) for layer in layers)
    if not any(getattr(policy, "name", "") == "mixed_float16" for policy in policies):
        return None
    if isinstance(adapter.optimizer, Optimizer):
        return adapter.optimizer._counter("loss_scale", _FIRST_SCALE).read_value()
    if adapter.inner is adapter.optimizer:
        message = (
            f"This {type(adapter.optimizer).__name__} scales no loss, so small float16 gradients "
            "become 0. Wrap it in a LossScaleOptimizer, or give the optimizer by name."
        )
        scope.warn_once(message, message, TfBridgeWarning)
    return None


def _apply_if_finite(
    adapter: OptimizerAdapter, gradients: Sequence[Any], apply: Callable[[], None]
) -> None:
    """After an overflow the scale is halved instead. It doubles after many steps without one."""
    scale = adapter.optimizer._counter("loss_scale", _FIRST_SCALE)
    streak = adapter.optimizer._counter("finite_steps", 0)

    def update() -> Tensor:
        apply()
        return streak + 1

    is_finite = _are_finite(list(map(_values, gradients)))
    steps = tf.cond(is_finite, update, lambda: tf.zeros((), tf.int64))
    factor = tf.where(is_finite, tf.where(steps < _STEPS_BEFORE_DOUBLING, 1.0, 2.0), 0.5)
    scale.assign(tf.clip_by_value(scale * factor, 1.0, 2.0**64), read_value=False)
    streak.assign(steps % _STEPS_BEFORE_DOUBLING, read_value=False)


def _check_fit_for_replicas(adapter: OptimizerAdapter) -> None:
    if isinstance(adapter.optimizer, tf.compat.v1.train.Optimizer):
        raise UnsupportedError(
            "With strategy=, a tf.train optimizer does not keep its state right inside a step. "
            "Give the optimizer by name, or a Keras one."
        )
    for name in ("clipnorm", "clipvalue", "global_clipnorm"):
        if getattr(adapter.inner, name, None):
            raise UnsupportedError(
                f"With strategy=, some versions apply an optimizer's {name} to each replica's "
                "part. Give clip_norm= to the loop, or use a tfbridge.Optimizer."
            )
