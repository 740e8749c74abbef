"""What `compile` gives a Keras model, made from the loop's loss and metrics on every version."""

from __future__ import annotations

import functools
import inspect
from typing import Any, Callable, Mapping, NamedTuple, Sequence

from tfbridge._base.types import AnyOptimizer, Data, Model, Tensor
from tfbridge._losses.metric_calls import MetricCalls
from tfbridge._losses.metric_state import KerasMetric, inner_metrics
from tfbridge._losses.metrics import Metric, rows_of
from tfbridge._losses.objective import Objective, total_of
from tfbridge._steps.model_steps import missing_loss, missing_optimizer
from tfbridge._steps.step import Step
from tfbridge._tf.environment import tf
from tfbridge._tf.keras.generations import keras_of
from tfbridge._tf.keras.layers import keras_class_names, layer_losses, layers_in
from tfbridge._tf.keras.step_members import unpacked
from tfbridge._tracing.executor import current_scope


def metrics_in(model: Model, of_inner_models: bool = True) -> list[KerasMetric]:
    """The metrics that a model and its layers hold, each once."""
    layers = layers_in(model)
    if not of_inner_models:
        layers = [model, *(layer for layer in layers if "Model" not in keras_class_names(layer))]
    found = (metric for layer in layers for metric in inner_metrics(layer))
    return list({id(metric): metric for metric in found}.values())


class _Listed(NamedTuple):
    """An item of `model.metrics`."""

    name: str
    update_state: Callable[..., object]
    result: Callable[[], Data]


class _CompiledLoss:
    def __init__(self, members: SuppliedMembers) -> None:
        self._members = members

    def __call__(
        self,
        y_true: Data,
        y_pred: Data,
        sample_weight: Data = None,
        regularization_losses: Sequence[Tensor] | None = None,
    ) -> Tensor:
        return self._members.loss(y_true, y_pred, sample_weight, regularization_losses or ())

    @property
    def metrics(self) -> list[_Listed]:
        return self._members.listed_losses()


class _CompiledMetrics:
    def __init__(self, members: SuppliedMembers) -> None:
        self._members = members

    def update_state(self, y_true: Data, y_pred: Data, sample_weight: Data = None) -> None:
        self._members.update_metrics(y_true, y_pred, sample_weight)

    @property
    def metrics(self) -> list[_Listed]:
        return self._members.listed_metrics()


class SuppliedMembers:
    """The members of the model for one run or trace of its step."""

    def __init__(
        self,
        model: Model,
        objective: Objective,
        step: Step,
        calls: MetricCalls,
        states: dict[str, KerasMetric],
        check_classes: Callable[[Data], Any],
    ) -> None:
        """`states` has the Keras metric that keeps each key's totals, and gains those it lacks."""
        self._model, self._objective, self._step = model, objective, step
        self._calls, self._states, self._check_classes = calls, states, check_classes
        self._scope, self._keras = current_scope(), keras_of(model)
        # The states that this step has updated, by their keys.
        self._losses: dict[str, KerasMetric] = {}
        self._metrics: dict[str, KerasMetric] = {}

    def by_name(self) -> dict[str, Callable[[], object]]:
        fixed = {
            "train_step": functools.partial(self._stock_step, True),
            "test_step": functools.partial(self._stock_step, False),
            "compute_loss": self._compute_loss,
            "compute_metrics": self._compute_metrics,
            "get_metrics_result": self._get_metrics_result,
            "compiled_loss": _CompiledLoss(self),
            "compiled_metrics": _CompiledMetrics(self),
        }
        members = {name: functools.partial(fixed.get, name) for name in fixed}
        return {**members, "metrics": self._listed}

    def _state(self, key: str, make: Callable[[], KerasMetric]) -> KerasMetric:
        if key not in self._states:
            with tf.init_scope():
                self._states[key] = make()
            self._calls.watch([self._states[key]])
        return self._states[key]

    def _track(self, key: str, loss: Tensor, rows: Tensor) -> None:
        self._losses[key] = self._state(key, tf.keras.metrics.Mean)
        self._losses[key].update_state(loss, sample_weight=rows)

    def loss(self, y: Data, predictions: Data, weights: Data, added: Sequence[Tensor]) -> Tensor:
        terms: list[Tensor] = []
        each: dict[str, Tensor] = {}
        if self._objective.has_loss:
            pairing = self._objective.pair(predictions, y, weights)
            terms, each = self._objective.losses(self._scope, pairing, self._check_classes(y))
        terms += [tf.reduce_sum(term) for term in added]
        if not terms:
            raise missing_loss()
        total, rows = total_of(terms), rows_of([y, predictions])
        for key, value in {"loss": total, **each}.items():
            self._track(key, value, rows)
        return total

    def _update_loss(self, values: Tensor, sample_weight: Tensor = None) -> None:
        """The step gives the loss to its tracker itself."""
        # Where Keras leaves that to the step, what `loss` has tracked must not count as well.
        key = "loss" if self._keras.compute_loss_tracks_it else "loss, as given"
        self._losses["loss"] = self._state(key, tf.keras.metrics.Mean)
        self._losses["loss"].update_state(values, sample_weight=sample_weight)

    def update_metrics(self, y_true: Data, y_pred: Data, sample_weight: Data = None) -> None:
        if not self._objective.has_metrics:
            return
        for paired in self._objective.pair(y_pred, y_true, sample_weight):
            for key, metric in paired.metrics.items():
                self._metrics[key] = self._state(key, functools.partial(self._state_for, metric))
                metric.update(self._scope, self._metrics[key], paired.batch)

    def _state_for(self, metric: Metric) -> KerasMetric:
        """The user's own Keras metric, unless another output has it already."""
        is_taken = any(state is metric.given for state in self._states.values())
        is_object = metric.has_state and not isinstance(metric.given, str)
        return metric.given if is_object and not is_taken else metric.new_state()

    def listed_losses(self) -> list[_Listed]:
        if not self._losses and not self._keras.always_tracks_the_loss:
            return []

        def result() -> Tensor:
            return self._losses["loss"].result() if "loss" in self._losses else None

        # A loop over `model.metrics` gives the labels and outputs to all but "loss".
        each = [(key, state) for key, state in self._losses.items() if key != "loss"]
        listed = [_Listed(key, lambda *_, **__: None, state.result) for key, state in each]
        return [_Listed("loss", self._update_loss, result), *listed]

    def listed_metrics(self) -> list[_Listed]:
        """Until it has been updated, one item stands for all: their keys depend on the outputs."""
        if self._metrics and not self._keras.lists_compiled_metrics_as_one:
            return [
                _Listed(key, functools.partial(self._update_one, key), state.result)
                for key, state in self._metrics.items()
            ]
        if not self._objective.has_metrics:
            return []

        def result() -> dict[str, Data]:
            return flattened({key: state.result() for key, state in self._metrics.items()})

        return [_Listed("compile_metrics", self.update_metrics, result)]

    def _update_one(self, key: str, y_true: Data, y_pred: Data, sample_weight: Data = None) -> None:
        for paired in self._objective.pair(y_pred, y_true, sample_weight):
            if key in paired.metrics:
                paired.metrics[key].update(self._scope, self._metrics[key], paired.batch)

    def _listed(self) -> list[Any]:
        own = metrics_in(self._model, self._keras.lists_metrics_of_inner_models)
        self._calls.watch(own, are_new=True)  # `add_metric` makes one at the first call.
        losses, metrics = self.listed_losses(), self.listed_metrics()
        if not self._losses and any(metric.name == "loss" for metric in own):
            losses = []
        return [*losses, *metrics, *own]

    def _get_metrics_result(self) -> dict[str, Data]:
        return flattened({metric.name: metric.result() for metric in self._model.metrics})

    def _compute_loss(
        self,
        x: Data = None,
        y: Data = None,
        y_pred: Data = None,
        sample_weight: Data = None,
        training: bool = True,
    ) -> Tensor:
        return self.loss(y, y_pred, sample_weight, layer_losses(self._model))

    def _compute_metrics(
        self, x: Data, y: Data, y_pred: Data, sample_weight: Data = None
    ) -> dict[str, Data]:
        self.update_metrics(y, y_pred, sample_weight)
        return self._scope.call(self._model.get_metrics_result)

    def _stock_step(self, training: bool, data: Data) -> dict[str, Data]:
        model, call = self._model, self._scope.call
        x, y, weights = unpacked(data)
        optimizer: AnyOptimizer = getattr(model, "optimizer", None)
        if training and optimizer is None:
            raise missing_optimizer()
        predictions = call(model, x, training=training)
        is_told = "training" in inspect.signature(model.compute_loss).parameters
        options = {"training": training} if is_told else {}
        loss = call(model.compute_loss, x, y, predictions, weights, **options)
        if not (self._keras.compute_loss_tracks_it and "loss" in self._losses):
            self._update_loss(loss, rows_of(x))
        if training:  # As Keras does, it lowers the sum of a loss that has several values.
            self._step._minimize(tf.reduce_sum(loss), optimizer, model, measures=False)
        results = call(model.compute_metrics, x, y, predictions, weights)
        return results if "loss" in results else {"loss": self._losses["loss"].result(), **results}


def flattened(results: Mapping[str, Data]) -> dict[str, Data]:
    """Results as Keras reports them, with a dict's items in its place."""
    flat = {}
    for key, value in results.items():
        if isinstance(value, Mapping):
            flat.update(flattened(value))
        elif value is not None:
            flat[key] = value
    return flat
