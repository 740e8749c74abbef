"""The model's step, when that is the model's own `train_step` and `test_step`."""

from __future__ import annotations

import collections
import functools
from typing import Any, Callable, Mapping, Sequence

from tfbridge._base.types import Array, Data, Model, Tensor
from tfbridge._data.batches import BatchReader, Origins
from tfbridge._losses.metric_calls import MetricCalls
from tfbridge._losses.metric_state import METHODS, KerasMetric, is_keras_metric
from tfbridge._optimizers.adapters import adapt_optimizer, is_optimizer
from tfbridge._steps.loop_state import LoopState
from tfbridge._steps.model_steps import ModelSteps
from tfbridge._steps.own_steps.supplied import SuppliedMembers, flattened, metrics_in
from tfbridge._steps.step import Step
from tfbridge._tf.keras import models
from tfbridge._tf.keras.layers import is_module, keras_class_names, layers_in
from tfbridge._tf.keras.step_members import own_member, supplying
from tfbridge._tracing.executor import Executor, current_scope
from tfbridge.errors import ConfigurationError, StepError, TfBridgeWarning, UnsupportedError

_STEPS = ("train_step", "test_step")
_OVERRIDABLE = (*_STEPS, "compute_loss", "compute_metrics", "get_metrics_result", "metrics")


def check_fit_for_own_steps(model: Model, strategy: object) -> None:
    if "Model" not in keras_class_names(model):
        raise ConfigurationError(
            f"use_train_step=True needs a tf.keras.Model; got {model!r}. Subclass that, or put the "
            "code in a loop.step."
        )
    if strategy is not None:
        raise UnsupportedError(
            "use_train_step=True cannot be combined with strategy=, because a train_step's "
            "metrics would see only a part of each batch. Put its code in a loop.step."
        )


class _AsFitReads(BatchReader):
    """As in `fit`, all floats get the model's width. A step of its own may take any input."""

    def __init__(self, model: Model, read: Callable[[Data], Array], has_own_step: bool) -> None:
        super().__init__(model, read)
        self._is_stack = self._takes_ids = False
        if has_own_step:
            self._inputs = self._outputs = None

    def read(self, x: Data, y: Data, weights: Data, origins: Origins) -> tuple[Data, Data, Data]:
        x, y, weights = super().read(x, y, weights, origins)
        return x, self._undeclared(y, origins), self._undeclared(weights, origins)


class OwnSteps(ModelSteps):
    def __init__(
        self, executor: Executor, state: LoopState, model: Model, settings: models.CompileSettings
    ) -> None:
        super().__init__(executor, state, model, settings)
        has_own_step = any(own_member(model, name) for name in _STEPS)
        self._step_reader = _AsFitReads(model, executor.run, has_own_step)
        self._states: dict[str, KerasMetric] = {}
        # What the loop was given in place of the model's own.
        self._settings = {"optimizer": settings.optimizer}
        if settings.loss is not models.compiled_settings(model).loss:
            self._settings["loss"] = settings.loss

    def _own_code(self) -> list[tuple[str, object]]:
        found = [(f"the model's {name}", own_member(self._model, name)) for name in _OVERRIDABLE]
        for metric in metrics_in(self._model):
            found.append((f"the metric {metric.name}", metric))
            found += [(metric.name, getattr(type(metric), name, None)) for name in METHODS]
        return found

    def held_optimizers(self) -> dict[str, object]:
        """Each has the shortest path of attributes that leads to it from the model."""
        found: dict[str, object] = {}
        seen, pending = {id(self.optimizer)}, collections.deque([("model", self._model)])
        while pending:
            path, value = pending.popleft()
            value = adapt_optimizer(value).optimizer if is_optimizer(value) else value
            if id(value) in seen or (path == "model.optimizer" and self.optimizer is not None):
                continue
            seen.add(id(value))
            if is_optimizer(value):
                found[path] = value
            else:
                pending.extend((f"{path}.{name}", item) for name, item in _items_of(value))
        return found

    def _read(self, args: Sequence[Data], origins: Origins) -> tuple[Data, Data, Data]:
        x, y, weights = args
        return self._step_reader.read(x, y, weights, origins)

    def _compute(
        self, step: Step, x: Tensor, y: Tensor, sample_weight: Tensor
    ) -> dict[str, Tensor]:
        scope, model = current_scope(), self._model
        name = "train_step" if step.training else "test_step"
        if not step.training:
            self._check_testable()
        calls = MetricCalls(scope, afresh=True)

        def check_classes(labels: Data) -> Any:
            return functools.partial(self._check_classes, y) if labels is y else None

        supplied = SuppliedMembers(model, self._objective, step, calls, self._states, check_classes)
        members = supplied.by_name()
        for own in _OVERRIDABLE:
            if own in vars(model):  # It was set on the model itself.
                del members[own]
        for setting, value in self._settings.items():
            if value is not None:
                members[setting] = functools.partial(self._settings.get, setting)
        with calls.watching(self._known_metrics(scope.reached())), supplying(model, members):
            results = scope.call(getattr(model, name), _packed(x, y, sample_weight))
        if not isinstance(results, Mapping):
            raise StepError(
                f"{type(model).__name__}.{name} returned a {type(results).__name__}. Return a "
                "dict of results, such as {'loss': loss}."
            )
        if calls.is_from_a_metric(list(scope.differentiated.values())):
            message = (
                f"{type(model).__name__}.{name} computes its loss from a metric's result(), which "
                "is this batch's here and a running value in fit. Keep such a value in a variable."
            )
            scope.warn_once(message, message, TfBridgeWarning)
        self._metrics.find_parts = calls.parts
        return flattened(results)

    def _known_metrics(self, reached: Sequence[object]) -> list[KerasMetric]:
        inner = [m for m in layers_in(self._model)[1:] if "Model" in keras_class_names(m)]
        compiled = [metric for model in inner for metric in model.metrics]
        found = [*self._states.values(), *metrics_in(self._model), *compiled, *reached]
        return list(filter(is_keras_metric, found))

    def _check_testable(self) -> None:
        model = self._model
        has_loss = self._objective.has_loss or own_member(model, "compute_loss")
        is_callable = own_member(model, "call") or models.declared_inputs(model)
        is_callable = is_callable or "Sequential" in keras_class_names(model)
        if not (own_member(model, "test_step") or has_loss or is_callable):
            raise ConfigurationError(
                f"{type(model).__name__} has no test_step, no call and no loss, so it cannot be "
                "evaluated. Give it a test_step."
            )


def _packed(x: Data, y: Data, weights: Data) -> Data:
    """A batch as `fit` gives it."""
    if weights is not None:
        return x, y, weights
    if y is not None:
        return x, y
    return (x,) if isinstance(x, tuple) else x


def _items_of(value: Any) -> list[tuple[object, object]]:
    if isinstance(value, dict):
        return [(key, item) for key, item in value.items() if isinstance(key, (str, int))]
    if isinstance(value, (list, tuple)):
        return list(enumerate(value))
    if not is_module(value):
        return []
    # TensorFlow's own records, under `_self_`, keep attributes that have since been replaced.
    names = [name for name in vars(value) if not name.startswith("_self_")]
    return [(name, vars(value)[name]) for name in sorted(names, key=lambda n: (n[0] == "_", n))]
