"""`train_step`, `eval_step` and `predict`: an ordinary step and function over one model."""

from __future__ import annotations

import contextlib
from typing import Any, Hashable, Iterator, Sequence

import numpy as np

from tfbridge._base.user_code import is_user_defined
from tfbridge._data.batches import BatchReader, check_class_ids
from tfbridge._losses.objective import Objective, per_output
from tfbridge._optimizers.adapters import adapt_optimizer
from tfbridge._optimizers.named_optimizer import Optimizer
from tfbridge._steps.grouping import Trainable
from tfbridge._steps.loop_state import LoopState
from tfbridge._steps.result import StepResult
from tfbridge._steps.step import Step
from tfbridge._steps.step_function import StepFunction, refuse_inside_a_step
from tfbridge._tf.environment import tf
from tfbridge._tf.keras import models
from tfbridge._tf.keras.layers import forget_losses, is_module, keras_class_names, layer_losses
from tfbridge._tracing.compiled import Compiled
from tfbridge._tracing.executor import Executor, active_scope
from tfbridge.errors import BatchError, ConfigurationError, TfBridgeWarning

_MOST_SHORTCUTS = 2048


def resolve_settings(model: Any, given: models.CompileSettings) -> models.CompileSettings:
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


class ModelSteps(Trainable):
    def __init__(
        self, executor: Executor, progress: LoopState, model: Any, settings: models.CompileSettings
    ) -> None:
        self._executor, self._model, self._optimizer = executor, model, settings.optimizer
        self._objective = Objective(settings, models.output_names(model))
        self._progress = progress
        self._shortcuts: dict[Hashable, Any] = {}
        self._has_loss = self._objective.has_loss
        self._reader = BatchReader(model, executor.run)
        self._takes_training = models.takes_training(model)
        self._calls: Sequence[tuple[Any, ...]] = ()  # The arguments of the steps under way.
        reads = [("the model", model), ("the optimizer", settings.optimizer)]
        reads += [("the loss or a metric", given) for given in self._objective.user_objects]
        reads.append(("loss_weights", settings.loss_weights))
        options: dict[str, Any] = {"may_keep_inputs": False}
        self._step = StepFunction(
            executor, progress, self._compute, name="The model's step", also_reads=reads, **options
        )
        self._predict = Compiled(
            executor, self._forward, name="predict", also_reads=reads[:1], **options
        )

    def train(self, x: Any, y: Any, weights: Any) -> StepResult:
        """`run_one` on a batch, by a straight road for arrays that need no cast."""
        if weights is not None or type(x) is not np.ndarray or type(y) is not np.ndarray:
            return self.run_one(True, self.read(x, y, weights))
        signature = x.shape, x.dtype, y.shape, y.dtype
        with self._executor.lock:
            trace = self._shortcuts.get(signature)
            if trace is None or not trace.survey.guards.are_valid() or active_scope() is not None:
                result = self.run_one(True, self.read(x, y))
                if len(self._shortcuts) >= _MOST_SHORTCUTS:
                    self._shortcuts.clear()
                if self._reader.passes_as_it_is(x, y):
                    self._shortcuts[signature] = self._step.shortcut((x, y, None))
                return result
            self._calls = ((x, y, None),)
            try:
                values = trace.run((x, y))
            except Exception as error:
                self._step.fail(error, (x, y, None))
            finally:
                self._calls = ()
            self._progress.steps += 1
            return StepResult(values, self._progress.steps)

    def read(self, x: Any, y: Any = None, weights: Any = None) -> tuple[Any, ...]:
        refuse_inside_a_step(
            "loop.train_step or eval_step", "Call the model there, and use step.minimize."
        )
        if not self._has_loss and (y is not None or weights is not None):
            raise _missing_loss()
        return self._reader.read(x, y, weights)

    def arguments_of(self, batch: Any) -> tuple[Any, ...]:
        if not isinstance(batch, (tuple, list)):
            return self.read(batch)
        if not 1 <= len(batch) <= 3:
            raise BatchError(
                f"A batch has {len(batch)} parts. Give (x, y), (x, y, sample_weight) or x alone."
            )
        return self.read(*batch)

    def run_one(self, training: bool, args: tuple[Any, ...]) -> StepResult:
        if training and self._optimizer is None:
            raise _missing_optimizer()
        with self._executor.lock:
            self._calls = (args,)
            try:
                return self._step.run_locked(training, args, {})
            finally:
                self._calls = ()

    def train_multi_step(
        self, calls: Sequence[tuple[Any, ...]], data: Sequence[Any]
    ) -> list[StepResult] | None:
        with self._training_on(calls):
            return self._step.train_multi_step(calls, data)

    def train_accumulated(
        self, calls: Sequence[tuple[Any, ...]], rows: Sequence[int]
    ) -> list[StepResult]:
        with self._training_on(calls):
            return self._step.train_accumulated(calls, rows)

    @contextlib.contextmanager
    def _training_on(self, calls: Sequence[tuple[Any, ...]]) -> Iterator[None]:
        if self._optimizer is None:
            raise _missing_optimizer()
        with self._executor.lock:
            self._calls = calls
            try:
                yield
            finally:
                self._calls = ()

    def predict(self, x: Any) -> Any:
        refuse_inside_a_step("loop.predict", "Call the model there.")
        return self._predict(self._reader.read(x)[0])

    def _forward(self, x: Any, training: bool = False) -> Any:
        scope: Any = active_scope()
        return scope.call(
            self._model, x, **({"training": training} if self._takes_training else {})
        )

    def _compute(self, step: Step, x: Any, y: Any, sample_weight: Any) -> dict[str, Any]:
        scope: Any = active_scope()
        self._warn_of_unused_overrides()
        forget_losses(self._model)
        predictions = self._forward(x, step.training)
        added = layer_losses(self._model)  # At once: under a strategy, replicas share the layers.
        if scope.replica is not None:
            scope.replica.check_own(added)
        terms, report = self._objective.evaluate(
            scope, predictions, y, sample_weight, self._check_classes
        )
        terms += [tf.reduce_sum(term) for term in added]
        if not terms:
            raise _missing_loss()
        dtype = tf.float64 if any(term.dtype == tf.float64 for term in terms) else tf.float32
        loss = tf.add_n([tf.cast(term, dtype) for term in terms])
        step.minimize(loss, self._optimizer, self._model)
        return {"loss": loss, **report}

    def _check_classes(
        self, names: Sequence[str], index: int, classes: int | None, label: str
    ) -> None:
        def check() -> None:
            for _, y, _ in self._calls:
                is_bare = len(names) == 1 and type(y) is np.ndarray
                labels = y if is_bare else per_output(y, names, "y", BatchError)[index]
                check_class_ids(labels, classes, label)

        scope: Any = active_scope()
        scope.before_each_call(check)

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
                self._executor.warn_once(message, message, TfBridgeWarning)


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
