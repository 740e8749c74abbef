"""`train_step`, `eval_step` and `predict`: an ordinary step and function over one model."""

from __future__ import annotations

import functools
from typing import Sequence

from tfbridge._base import nest
from tfbridge._base.types import Data, Model, Tensor
from tfbridge._base.user_code import is_user_defined
from tfbridge._data.batches import BatchReader, Origins, check_class_ids
from tfbridge._losses.objective import Objective, per_output, total_of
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
    _finds_parts = True

    def __init__(
        self, executor: Executor, state: LoopState, model: Model, settings: models.CompileSettings
    ) -> None:
        self._model, self.optimizer = model, settings.optimizer
        self._objective = Objective(settings, models.output_names(model))
        self._reader = BatchReader(model, executor.run, state.given_inputs)
        self._takes_training = models.takes_training(model)
        reads = [("the model", model), ("the optimizer", settings.optimizer)]
        reads += [("the loss or a metric", given) for given in self._objective.user_objects]
        reads.append(("loss_weights", settings.loss_weights))
        reads += self._own_code()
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

    def _own_code(self) -> list[tuple[str, object]]:
        """The model's methods that the step calls, other than `call`."""
        return []

    def held_optimizers(self) -> dict[str, object]:
        """The optimizers, other than the loop's, that a checkpoint must have."""
        return {}

    def _read(self, args: Sequence[Data], origins: Origins) -> tuple[Data, Data, Data]:
        x, y, weights = args
        if not self._objective.has_loss and (y is not None or weights is not None):
            raise missing_loss()
        return self._reader.read(x, y, weights, origins)

    def arguments_of(self, batch: Data) -> tuple[Data, ...]:
        if type(batch) is tuple and len(batch) == 2:
            return batch[0], batch[1], None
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
            raise missing_optimizer()
        self._warn_of_unused_overrides()
        forget_losses(self._model)
        predictions = self._forward(x, step.training)
        added = layer_losses(self._model)  # At once: under a strategy, replicas share the layers.
        if scope.replica is not None:
            scope.replica.check_own(added)
        pairing = self._objective.pair(predictions, y, sample_weight)
        check_classes = functools.partial(self._check_classes, y)
        terms, losses = self._objective.losses(scope, pairing, check_classes)
        terms += [tf.reduce_sum(term) for term in added]
        if not terms:
            raise missing_loss()
        report, parts, whole = {"loss": total_of(terms)}, {}, {}
        for paired in pairing:
            if paired.loss_key is not None:
                report[paired.loss_key] = losses[paired.loss_key]
            for key, metric in paired.metrics.items():
                report[key], part = metric(scope, paired.batch)
                if part is not None:
                    parts[key] = part
                if metric.has_state and scope.replica is not None:
                    whole[key], report[key] = report[key], None
        step._minimize(report["loss"], self.optimizer, self._model, measures=False)
        self._metrics.find_parts, self._metrics.of_all_replicas = lambda _: parts, whole
        return report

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
        for name in ("train_step", "test_step", "compute_loss"):
            method = getattr(type(self._model), name, None)
            if method is not None and is_user_defined(method):
                message = (
                    f"{type(self._model).__name__}.{name} is not used: the loop computes the loss "
                    "and the update itself. Give use_train_step=True to run it."
                )
                self.executor.warn_once(message, message, TfBridgeWarning)


def missing_optimizer() -> ConfigurationError:
    return ConfigurationError(
        "train_step needs an optimizer. Give one, as in LoopSession(model, loss='mse', "
        "optimizer='adam'), or compile the model first."
    )


def missing_loss() -> ConfigurationError:
    return ConfigurationError(
        "This loop has no loss. Give one, as in LoopSession(model, loss='mse', optimizer='adam'), "
        "or compile the model first."
    )
