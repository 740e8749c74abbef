"""Optimizers that add something before or after the update of another."""

from __future__ import annotations

import functools
from typing import Any, Callable, Iterable, Sequence, Tuple

from tfbridge._base.types import AnyOptimizer, Element, Gradient, Operation, Tensor, Variable
from tfbridge._v1.supplied._errors import ArgumentTypeError
from tfbridge._v1.supplied.contrib._train_op import dense_part
from tfbridge._v1.supplied.contrib.opt._base import Optimizer, tf
from tfbridge._v1.upstream import upstream
from tfbridge.errors import ConfigurationError, UnsupportedError

Pairs = Iterable[Tuple[Gradient, Variable]]


class _Wrapper(Optimizer):
    def __init__(self, opt: AnyOptimizer, use_locking: bool, name: str) -> None:
        super().__init__(use_locking, name)
        self._optimizer = opt

    def compute_gradients(self, *args: Any, **kwargs: Any) -> Pairs:
        return self._optimizer.compute_gradients(*args, **kwargs)

    def get_slot(self, var: Variable, name: str) -> Variable:
        return self._optimizer.get_slot(var, name)

    def get_slot_names(self) -> list[str]:
        return self._optimizer.get_slot_names()


class MovingAverageOptimizer(_Wrapper):
    """Keeps an average of each trained variable, which `swapping_saver` saves in its place."""

    def __init__(
        self,
        opt: AnyOptimizer,
        average_decay: Any = 0.9999,
        num_updates: Any = None,
        sequential_update: bool = True,
    ) -> None:
        super().__init__(opt, False, "MovingAverage")
        self._ema = tf.train.ExponentialMovingAverage(average_decay, num_updates)
        self._averages_afterwards = sequential_update
        # For the name of a variable that of its average, and the other way round.
        self._partners: dict[str, str] = {}

    def apply_gradients(
        self, grads_and_vars: Pairs, global_step: Variable = None, name: str | None = None
    ) -> Operation:
        pairs = list(grads_and_vars)
        trained = [variable for gradient, variable in pairs if gradient is not None]
        step = self._optimizer.apply_gradients(pairs, global_step=global_step, name=name)
        with tf.control_dependencies([step] if self._averages_afterwards else []):
            averaging = self._ema.apply(trained)
        names = [(v.op.name, self._ema.average(v).op.name) for v in trained]
        self._partners = dict(names + [(average, own) for own, average in names])
        return tf.group(step, averaging, name="train_with_avg")

    def swapping_saver(
        self, var_list: Any = None, name: str = "swapping_saver", **kwargs: Any
    ) -> Any:
        if not self._partners:
            raise UnsupportedError(
                "There are no averages to save. Call minimize or apply_gradients first."
            )
        entries = tf.global_variables() if var_list is None else var_list
        if not isinstance(entries, dict):
            entries = upstream("python.training.saving.saveable_object_util").op_list_to_dict(
                entries
            )
        # A partitioned variable is one entry, with a list of its parts.
        known = {}
        for key, entry in entries.items():
            known.update({v.op.name: v for v in entry} if _has_parts(entry) else {key: entry})

        def partner(key: str) -> Variable:
            other = self._partners.get(key, key)
            if other not in known:
                raise ConfigurationError(f"var_list has {key} but not {other}. Give it both.")
            return known[other]

        swapped = {
            key: [partner(v.op.name) for v in entry] if _has_parts(entry) else partner(key)
            for key, entry in entries.items()
        }
        return tf.train.Saver(swapped, name=name, **kwargs)


def _has_parts(entry: Any) -> bool:
    return isinstance(entry, (list, upstream("python.ops.variables").PartitionedVariable))


class VariableClippingOptimizer(_Wrapper):
    """Limits the norms of some variables, along the given axes, after each update."""

    def __init__(
        self,
        opt: AnyOptimizer,
        vars_to_clip_dims: dict[Variable, Sequence[int]],
        max_norm: Any,
        use_locking: bool = False,
        colocate_clip_ops_with_vars: bool = False,
        name: str = "VariableClipping",
    ) -> None:
        super().__init__(opt, use_locking, name)
        self._axes = {variable.name: list(axes) for variable, axes in vars_to_clip_dims.items()}
        self._max_norm, self._colocates = max_norm, colocate_clip_ops_with_vars

    def apply_gradients(
        self, grads_and_vars: Pairs, global_step: Variable = None, name: str | None = None
    ) -> Operation:
        pairs = list(grads_and_vars)
        with tf.name_scope(name, self.get_name()) as scope:
            step = self._optimizer.apply_gradients(pairs, global_step=global_step)
            with tf.control_dependencies([step]):
                clips = [
                    self._clip(g, v) for g, v in pairs if g is not None and v.name in self._axes
                ]
            return tf.group(step, *clips, name=scope)

    def _clip(self, gradient: Gradient, variable: Variable) -> Element:
        axes = self._axes[variable.name]
        with tf.device(variable.device if self._colocates else ""):
            values = variable.read_value()
            if isinstance(gradient, tf.IndexedSlices) and 0 not in axes:
                # As on 1.15, a row that the gradient names twice loses its excess twice.
                rows = tf.gather(values, gradient.indices)
                excess = rows - tf.clip_by_norm(rows, self._max_norm, axes)
                return tf.scatter_sub(variable, gradient.indices, excess, self._use_locking)
            clipped = tf.clip_by_norm(values, self._max_norm, axes)
            return tf.assign(variable, clipped, use_locking=self._use_locking)


class MultitaskOptimizerWrapper:
    """Leaves a variable and its slots as they are when its gradient is all zeros."""

    def __init__(self, opt: AnyOptimizer) -> None:
        if not isinstance(opt, Optimizer):
            raise ArgumentTypeError(f"opt is {opt!r}. Pass an optimizer of tf.train.")
        self._opt = opt
        for prefix in ("_apply", "_resource_apply"):
            for method in (f"{prefix}_dense", f"{prefix}_sparse"):
                setattr(opt, method, functools.partial(_unless_zero, getattr(opt, method)))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._opt, name)


def _unless_zero(update: Callable[..., Element], gradient: Gradient, *rest: Any) -> Operation:
    is_used = tf.reduce_any(tf.not_equal(dense_part(gradient), 0))
    return tf.cond(is_used, lambda: tf.group(update(gradient, *rest)), tf.no_op)


def clip_gradients_by_global_norm(
    gradients_variables: Pairs, clip_norm: Any = 20.0
) -> tuple[Pairs, Tensor]:
    """The clipped pairs, and the norm before clipping."""
    gradients, variables = zip(*gradients_variables)
    clipped, norm = tf.clip_by_global_norm(gradients, clip_norm)
    return list(zip(clipped, variables)), norm
