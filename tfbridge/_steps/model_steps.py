"""`train_step`, `eval_step` and `predict`: an ordinary step and function over one model."""

from __future__ import annotations

import functools
from typing import Sequence

from tfbridge._base import nest
from tfbridge._base.types import Data, Model, Tensor
from tfbridge._base.user_code import is_user_defined
from tfbridge._data.batches import BatchReader, Origins, check_class_ids
from tfbridge._losses.objective import Objective, per_output
from tfbridge._optimizers.adapters import adapt_optimizer
from tfbridge._optimizers.named_optimizer import Optimizer
from tfbridge._steps import events
from tfbridge._steps.loop_state import LoopState
from tfbridge._steps.runner import StepRunner
from tfbridge._steps.step import Step
from tfbridge._tf.environment import tf
from tfbridge._tf.keras import models
from tfbridge._tf.keras.layers import forget_losses, is_module, keras_class_names, layer_losses
from tfbridge._tracing.compiled import Compiled
from tfbridge._tracing.executor import Executor, current_scope
from tfbridge.errors import BatchError, ConfigurationError, TfBridgeWarning


def resolve_settings(model: Model, given: models.CompileSettings) -> models.CompileSettings:
    """The constructor's arguments, with those left out taken from `model.compile`."""
    if model is None:
        for name, value in given._asdict().items():
            if value is not None and name != "optimizer":
                raise ConfigurationError(f"{name}= needs a model. Give one, or use it in a step.")
    elif not (is_module(model) and callable(model)):
        raise ConfigurationError(
            f"{model!r} is not a model. Give a tf.keras model or layer, or a callable tf.Module; "
            "train anything else with loop.step."
        )
    compiled = models.compiled_settings(model)
    settings = models.CompileSettings(*(c if g is None else g for g, c in zip(given, compiled)))
    if isinstance(settings.optimizer, str):
        return settings._replace(optimizer=Optimizer(settings.optimizer))
    if settings.optimizer is None:
        return settings
    adapter = adapt_optimizer(settings.optimizer)
    adapter.check_fit_for_minimize()
    return settings._replace(optimizer=adapter.optimizer)


class ModelSteps(StepRunner):
    def __init__(
        self, executor: Executor, state: LoopState, model: Model, settings: models.CompileSettings
    ) -> None:
        self._model, self.optimizer = model, settings.optimizer
        self._objective = Objective(settings, models.output_names(model))
        self._reader = BatchReader(model, executor.run)
        self._takes_training = models.takes_training(model)
        reads = [("the model", model), ("the optimizer", settings.optimizer)]
        reads += [("the loss or a metric", given) for given in self._objective.user_objects]
        reads.append(("loss_weights", settings.loss_weights))
        name = "The model's step"
        super().__init__(
            executor, state, self._compute, name=name, read=self._read, also_reads=reads
        )
        self.predict = Compiled(
            executor,
            self._forward,
            name="predict",
            read=lambda args, origins: self._reader.read(args[0], None, None, origins)[:1],
            around=events.announcing,
            also_reads=reads[:1],
        )

    def _read(self, args: Sequence[Data], origins: Origins) -> tuple[Data, Data, Data]:
        x, y, weights = args
        if not self._objective.has_loss and (y is not None or weights is not None):
            raise _missing_loss()
        return self._reader.read(x, y, weights, origins)

    def arguments_of(self, batch: Data) -> tuple[Data, ...]:
        parts = super().arguments_of(batch)
        if not 1 <= len(parts) <= 3:
            raise BatchError(
                f"A batch has {len(parts)} parts. Give (x, y), (x, y, sample_weight) or x alone."
            )
        return (*parts, None, None)[:3]

    def as_arrays(self, args: tuple[Data, ...]) -> tuple[Data, ...]:
        return self._read(args, {})

    def _forward(self, x: Tensor, training: bool = False) -> Tensor:
        scope = current_scope()
        return scope.call(
            self._model, x, **({"training": training} if self._takes_training else {})
        )

    def _compute(
        self, step: Step, x: Tensor, y: Tensor, sample_weight: Tensor
    ) -> dict[str, Tensor]:
        scope = current_scope()
        if step.training and self.optimizer is None:
            raise _missing_optimizer()
        self._warn_of_unused_overrides()
        forget_losses(self._model)
        predictions = self._forward(x, step.training)
        added = layer_losses(self._model)  # At once: under a strategy, replicas share the layers.
        if scope.replica is not None:
            scope.replica.check_own(added)
        terms, report = self._objective.evaluate(
            scope, predictions, y, sample_weight, functools.partial(self._check_classes, y)
        )
        terms += [tf.reduce_sum(term) for term in added]
        if not terms:
            raise _missing_loss()
        dtype = tf.float64 if any(term.dtype == tf.float64 for term in terms) else tf.float32
        loss = tf.add_n([tf.cast(term, dtype) for term in terms])
        step.minimize(loss, self.optimizer, self._model)
        return {"loss": loss, **report}

    @staticmethod
    def _check_classes(
        y: Data, names: Sequence[str], index: int, classes: int | None, label: str
    ) -> None:
        scope = current_scope()
        paths = nest.with_leaves(y, [path for path, _ in nest.labelled_leaves(y, "y")])
        scope.check_argument(
            per_output(paths, names, "y", BatchError)[index],
            per_output(y, names, "y", BatchError)[index],
            functools.partial(check_class_ids, classes=classes, label=label),
        )

    def _warn_of_unused_overrides(self) -> None:
        if "Model" not in keras_class_names(self._model):
            return
        for name in ("train_step", "compute_loss"):
            method = getattr(type(self._model), name, None)
            if method is not None and is_user_defined(method):
                message = (
                    f"{type(self._model).__name__}.{name} is not used: the loop computes the loss "
                    "and the update itself. Put that code in a loop.step."
                )
                self.executor.warn_once(message, message, TfBridgeWarning)


def _missing_optimizer() -> ConfigurationError:
    return ConfigurationError(
        "train_step needs an optimizer. Give one, as in LoopSession(model, loss='mse', "
        "optimizer='adam'), or compile the model first."
    )


def _missing_loss() -> ConfigurationError:
    return ConfigurationError(
        "This loop has no loss. Give one, as in LoopSession(model, loss='mse', optimizer='adam'), "
        "or compile the model first."
    )
