"""Makes a step's own calls of `apply_gradients` and `minimize` behave as `step.minimize` does."""

from __future__ import annotations

import contextlib
import inspect
import threading
import types
from typing import Any, Callable, Iterator, Sequence

from tfbridge._base.types import AnyOptimizer, Data, Tensor, Variable
from tfbridge._optimizers.adapters import adapt_optimizer, is_optimizer
from tfbridge._optimizers.named_optimizer import Optimizer
from tfbridge._steps.update import Updater
from tfbridge._tf import patches, private
from tfbridge._tf.environment import tf
from tfbridge._tf.keras.layers import is_layer
from tfbridge._tf.patches import Patch
from tfbridge._tf.variables import is_variable, name_of, unwrap
from tfbridge._tracing.executor import ExecutorScope
from tfbridge.errors import StepError, TfBridgeWarning

_UPDATES = ("apply_gradients", "minimize", "apply")
_Method = Callable[..., Any]


_UPDATE_CALLS = Patch(
    "Optimizers' `apply_gradients`, `apply` and `minimize`, and `GradientTape.gradient`",
    patches.STEP,
    "So that a step's own update behaves as `step.minimize` does",
)
_ASSIGNS = Patch(
    "A variable's `assign`, `assign_add` and `assign_sub`, under `eval`",
    patches.STEP,
    "To warn of a hand-written update that would train while it evaluates",
)


@contextlib.contextmanager
def intercepting_optimizers(scope: ExecutorScope, updater: Updater) -> Iterator[None]:
    """While the step's code runs, send its optimizers' updates to `updater`."""
    reached = scope.survey.reached()
    for method in reached:
        if isinstance(method, types.MethodType) and is_optimizer(method.__self__):
            _refuse_bound_method(method)
    calls = _DirectCalls(scope, updater)
    with contextlib.ExitStack() as stack:
        # The step may get one of ours from a function, where the survey does not see it.
        for kind in dict.fromkeys([Optimizer, *map(type, filter(is_optimizer, reached))]):
            stack.enter_context(
                _UPDATE_CALLS.intercept(kind, "apply_gradients", calls.apply_gradients)
            )
            stack.enter_context(_UPDATE_CALLS.intercept(kind, "minimize", calls.minimize))
            # Keras 3's `apply` is public. An optimizer that has none gains it.
            if hasattr(kind, "stateless_apply") or not hasattr(kind, "apply"):
                stack.enter_context(_UPDATE_CALLS.intercept(kind, "apply", calls.apply))
        # A `tf.train` optimizer is often made in the very line that uses it.
        made_here = tf.compat.v1.train.Optimizer
        stack.enter_context(
            _UPDATE_CALLS.intercept(made_here, "apply_gradients", calls.apply_gradients)
        )
        stack.enter_context(_UPDATE_CALLS.intercept(made_here, "minimize", calls.minimize))
        stack.enter_context(_UPDATE_CALLS.intercept(tf.GradientTape, "gradient", calls.gradient))
        if not updater.is_training:
            for name in ("assign", "assign_add", "assign_sub"):
                stack.enter_context(
                    _ASSIGNS.intercept(private.ResourceVariable, name, calls.assign)
                )
        yield


def _refuse_bound_method(method: types.MethodType) -> None:
    if method.__name__ in _UPDATES:
        raise StepError(
            f"The step holds an optimizer's {method.__name__} as a bound method, whose updates "
            f"the loop cannot see. Write optimizer.{method.__name__}(...) inside the step."
        )


class _DirectCalls:
    """Each method stands in for one of TensorFlow's, which it is given as `original`."""

    def __init__(self, scope: ExecutorScope, updater: Updater) -> None:
        self._scope, self._updater = scope, updater
        # The user's further arguments, such as `global_step`, for the optimizer that is updating.
        self._forwarded = threading.local()

    def _is_ours(self) -> bool:
        return self._updater.is_applying() or tf.distribute.in_cross_replica_context()

    def apply_gradients(
        self,
        original: _Method,
        optimizer: AnyOptimizer,
        grads_and_vars: Any,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        if self._is_ours():
            args, kwargs = vars(self._forwarded).pop("arguments", (args, kwargs))
            return original(optimizer, grads_and_vars, *args, **kwargs)
        if self._updater.is_training:
            pairs = list(grads_and_vars)
            self._forwarded.arguments = args, kwargs
            try:
                self._updater.apply_gradients(self._scope, adapt_optimizer(optimizer), pairs)
            finally:
                vars(self._forwarded).clear()
        return tf.no_op()

    def apply(
        self,
        original: _Method,
        optimizer: AnyOptimizer,
        grads: Data,
        trainable_variables: Any = None,
    ) -> Any:
        if self._is_ours():
            return original(optimizer, grads, trainable_variables)
        if trainable_variables is None:
            trainable_variables = optimizer._trainable_variables
        grads, variables = list(grads), list(trainable_variables)
        if len(grads) != len(variables):
            raise StepError(f"apply got {len(grads)} gradients for {len(variables)} variables.")
        return optimizer.apply_gradients(zip(grads, variables))

    def minimize(
        self,
        original: _Method | None,
        optimizer: AnyOptimizer,
        loss: Tensor,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        """The optimizer's own is used only for what it alone does. It ends in `apply_gradients`."""
        if not self._updater.is_training:
            return tf.no_op()
        signature = inspect.signature(original or Optimizer.minimize)
        if "tape" not in signature.parameters:  # The loop finds the gradients without one.
            kwargs.pop("tape", None)
        given = dict(signature.bind(optimizer, loss, *args, **kwargs).arguments)
        if original is not None:
            is_special = set(list(given)[2:]) - {"var_list", "global_step", "name"}
            if is_special or adapt_optimizer(optimizer).computes_its_own_gradients():
                return original(optimizer, loss, *args, **kwargs)
        loss = self._scope.call(loss) if callable(loss) else loss
        targets = given.get("var_list")
        targets = targets() if isinstance(targets, types.FunctionType) else targets
        variables = self._trainable() if targets is None else tf.nest.flatten(list(targets))
        # TensorFlow's optimizers lower the sum of a loss that has several values.
        loss = tf.reduce_sum(loss)
        self._note_loss(loss, variables)
        self._scope.minimized.append(loss)
        pairs = list(zip(self._scope.gradients(loss, variables), variables))
        if targets is None:
            pairs = [pair for pair in pairs if pair[0] is not None] or pairs
        options = {"global_step": given["global_step"]} if "global_step" in given else {}
        return optimizer.apply_gradients(pairs, **options)

    def _trainable(self) -> list[Any]:
        reached = [*self._scope.survey.reached(), *tf.compat.v1.trainable_variables()]
        # A layer that this very step has built had no variables when it was reached.
        reached += [weight for layer in reached if is_layer(layer) for weight in layer.weights]
        # A reference variable and its stand-in are two objects with one handle.
        variables = filter(is_variable, reversed(reached))
        found = {id(getattr(unwrap(v), "handle", v)): v for v in variables}
        return [v for v in found.values() if v.trainable and unwrap(v).dtype.is_floating][::-1]

    def gradient(
        self, original: _Method, tape: Any, target: Tensor, sources: Data, *args: Any, **kwargs: Any
    ) -> Any:
        self._note_loss(target, tf.nest.flatten(sources))
        return original(tape, target, sources, *args, **kwargs)

    def _note_loss(self, loss: Tensor, sources: Sequence[Any]) -> None:
        for variable in filter(is_variable, sources):
            self._scope.differentiated[id(unwrap(variable))] = loss

    def assign(self, original: _Method, variable: Variable, *args: Any, **kwargs: Any) -> Any:
        if id(variable) in self._scope.differentiated:
            message = (
                f"The step takes a gradient by {name_of(variable)} and assigns to it under eval, "
                "so evaluating trains. Put that update under `if step.training:`."
            )
            self._scope.warn_once("assigns under eval", message, TfBridgeWarning)
        return original(variable, *args, **kwargs)
