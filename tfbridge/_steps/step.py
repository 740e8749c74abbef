"""The `step` that a step function is given: its updates and its derivatives."""

from __future__ import annotations

from typing import Any

from tfbridge._base import nest
from tfbridge._base.types import AnyOptimizer, Data, Model, Tensor
from tfbridge._optimizers.adapters import adapt_optimizer
from tfbridge._optimizers.named_optimizer import Optimizer
from tfbridge._optimizers.update_rules import as_dense
from tfbridge._steps.loop_state import Update
from tfbridge._steps.update import Updater
from tfbridge._tf import differences
from tfbridge._tf.environment import tf
from tfbridge._tf.keras.layers import is_module, trainable_variables
from tfbridge._tf.variables import is_variable, name_of, unique, unwrap
from tfbridge._tracing.executor import ExecutorScope, active_scope
from tfbridge._tracing.python_number import PythonNumber
from tfbridge.errors import ConfigurationError, StepError, TfBridgeWarning


class Step:
    """The first argument of a function given to `loop.step`.

    Example:
        >>> LoopSession().step(lambda step: {"training": step.training}).eval()["training"]
        False
    """

    def __init__(self, updater: Updater) -> None:
        self._updater, self._training = updater, updater.is_training
        self._named_optimizers = updater.state.named_optimizers

    @property
    def training(self) -> bool:
        """True under `train`, False under `eval`."""
        return self._training

    def minimize(self, loss: Tensor, optimizer: AnyOptimizer, target: Model) -> Tensor:
        """Update `target` to lower the mean of `loss`. Under `eval` it does nothing.

        The update happens here: later lines see the new weights.

        Args:
            loss: A tensor that was computed in the step. Add `model.losses` to it yourself.
            optimizer: A `tfbridge.Optimizer`, a Keras or `tf.train` optimizer, or a name. A name
                stands for one optimizer for each target.
            target: A model, a module, a variable, or a list of them.

        Returns:
            The global norm of this batch's gradients, before any clipping. Under `eval` it is 0.

        Example:
            >>> loop, weight = LoopSession(), tf.Variable(1.0)
            >>> sgd = tfbridge.Optimizer("sgd", learning_rate=0.25)
            >>> shrink = loop.step(lambda step: {"norm": step.minimize(weight**2, sgd, weight)})
            >>> shrink.train()["norm"]
            2.0
            >>> float(loop.run(weight))
            0.5
        """
        _scope("minimize")
        norm = self._minimize(loss, optimizer, target, measures=True)
        return tf.constant(0.0) if norm is None else norm

    def _minimize(
        self, loss: Tensor, optimizer: AnyOptimizer, target: Model, measures: bool
    ) -> Tensor | None:
        scope = _scope("minimize")
        if not self._training:
            return None
        targets = list(nest.leaves(target))
        adapter = adapt_optimizer(self._resolve(optimizer, targets))
        adapter.check_fit_for_minimize()
        variables = _variables_to_train(scope, targets)
        update = Update(adapter.optimizer, targets, variables)
        loss = _float_tensor(loss, "The loss given to minimize")
        scope.minimized.append(loss)
        if loss.shape.ndims != 0:
            loss = tf.reduce_mean(loss)
        return self._updater.minimize(scope, adapter, update, loss, measures)

    def gradients(
        self, y: Tensor, x: Data, unconnected: str = "raise", sparse: bool = False
    ) -> Data:
        """Compute the derivative of the sum of `y` by `x`. It nests, and works under `eval`.

        Args:
            y: A tensor that was computed from `x` in the step.
            x: A tensor or a variable, or a list, tuple or dict of them.
            unconnected: What happens if `y` does not depend on `x`: "raise", or "zero" for zeros.
            sparse: Whether an embedding's gradient stays a `tf.IndexedSlices`, as a tape gives it.

        Example:
            >>> slope = LoopSession().step(lambda step, x: step.gradients(x * x, x))
            >>> slope.eval(np.float32(3)).loss
            6.0
        """
        scope = _scope("gradients")
        if unconnected not in ("raise", "zero"):
            raise ConfigurationError(f"unconnected must be 'raise' or 'zero'; got {unconnected!r}.")
        may_be_zero = unconnected == "zero" or id(y) in scope.derivatives
        y = _float_tensor(y, "The y given to gradients")
        given = tf.nest.flatten(x)
        sources = [_source(value) for value in given]
        results = []
        for value, source, gradient in zip(given, sources, scope.gradients(y, sources)):
            if gradient is None and not may_be_zero:
                raise StepError(
                    "gradients(y, x) found no differentiable path from x to y. Give the very "
                    "tensor that y was computed from, not a slice or copy of it made afterwards; "
                    "or give unconnected='zero'."
                )
            gradient = tf.zeros_like(source) if gradient is None else gradient
            gradient = gradient if sparse else as_dense(gradient)
            if isinstance(value, PythonNumber):
                gradient = tf.cast(gradient, y.dtype)
            scope.derivatives[id(gradient)] = gradient
            if is_variable(value):
                scope.differentiated[id(source)] = y
            results.append(gradient)
        return tf.nest.pack_sequence_as(x, results)

    def _resolve(self, optimizer: AnyOptimizer, targets: list[Model]) -> AnyOptimizer:
        """A name stands for one optimizer for each target."""
        if not isinstance(optimizer, str):
            return optimizer
        key = (optimizer.lower(), *map(id, targets))
        if key not in self._named_optimizers:
            self._named_optimizers[key] = Optimizer(optimizer), targets
        return self._named_optimizers[key][0]


def _scope(call: str) -> ExecutorScope:
    scope = active_scope()
    if scope is None:
        raise StepError(f"step.{call} works only inside a step, called through train or eval.")
    return scope


def _float_tensor(value: Data, what: str) -> Tensor:
    if is_variable(value) or tf.is_tensor(value):
        tensor = tf.convert_to_tensor(unwrap(value))
        if tensor.dtype.is_floating:
            return tensor
    raise StepError(f"{what} must be a floating-point tensor computed in the step; got {value!r}.")


def _source(value: Data) -> Tensor:
    if isinstance(value, PythonNumber):
        return _float_tensor(value.exact, "The x given to gradients")
    return unwrap(value) if is_variable(value) else _float_tensor(value, "The x given to gradients")


def _variables_to_train(scope: ExecutorScope, targets: list[Any]) -> list[Any]:
    variables: list[Any] = []
    skipped: list[Any] = []
    for target in targets:
        if is_variable(target):
            (variables if target.trainable else skipped).append(target)
        elif is_module(target):
            variables.extend(trainable_variables(target))
        elif hasattr(target, "trainable_variables"):
            variables.extend(target.trainable_variables)
        else:
            raise ConfigurationError(
                f"minimize cannot train {target!r}. The target is a tf.keras model or layer, a "
                "tf.Module, a variable or a list of them."
            )
    differences.check_targets(scope, targets, variables)
    names = ", ".join(map(name_of, skipped))
    if not variables:
        frozen = f" (not trainable: {names})" if names else ""
        raise ConfigurationError(
            f"The target of minimize has no trainable variables{frozen}. "
            "Unfreeze a layer, or call the model before minimize so that it is built."
        )
    if skipped:
        message = f"minimize leaves {names} alone: not trainable."
        scope.warn_once(message, message, TfBridgeWarning)
    return unique(variables)
