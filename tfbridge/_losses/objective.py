"""Pairs a model's outputs with their labels, losses and metrics."""

from __future__ import annotations

from typing import Any, Callable, Mapping, NamedTuple, Sequence

import numpy as np

from tfbridge._losses.losses import BatchLoss, dimensions, widened
from tfbridge._losses.metrics import Metric, Output
from tfbridge._tf.environment import tf
from tfbridge._tf.keras.models import CompileSettings, is_in_sorted_order
from tfbridge._tf.scope import Scope
from tfbridge.errors import BatchError, ConfigurationError


def _converted(convert: Callable[[Any], Any], given: Any) -> Any:
    if isinstance(given, Mapping):
        return {key: _converted(convert, item) for key, item in given.items()}
    if isinstance(given, (list, tuple)):
        return [_converted(convert, item) for item in given]
    return None if given is None else convert(given)


def _loss_weights(given: Any) -> Any:
    def checked(weight: Any) -> Any:
        if (
            isinstance(weight, str)
            or callable(weight)
            or np.prod(getattr(weight, "shape", ())) != 1
        ):
            raise ConfigurationError(
                f"loss_weights must hold one number or variable for each output; got {weight!r}."
            )
        return weight

    return _converted(checked, given.tolist() if isinstance(given, np.ndarray) else given)


def _refuse_unclear_order(names: Sequence[str], settings: Mapping[str, Any]) -> None:
    """Keras pairs a list with a dict of outputs by sorted key, not as the dict is written."""
    for what, given in settings.items():
        if isinstance(given, (list, tuple)) and not is_in_sorted_order(names):
            error = BatchError if what in ("y", "sample_weight") else ConfigurationError
            raise error(
                f"The model gives a dict of outputs, {list(names)}, so the order of {what} is "
                "unclear. Give a dict with those keys."
            )


def _is_one_for_all(metrics: Any) -> bool:
    return isinstance(metrics, list) and not any(isinstance(item, list) for item in metrics)


def per_output(given: Any, names: Sequence[str], what: str, error: type[Exception]) -> list[Any]:
    """One item for each output, from a dict by name, a sequence in order, or one item for all."""
    if isinstance(given, Mapping):
        has_spare_columns = error is BatchError and set(names) <= set(given)
        if not (set(given) <= set(names) or has_spare_columns):
            raise error(f"{what} has the keys {list(given)}, but the outputs are {list(names)}.")
        return [given.get(name) for name in names]
    if type(given) in (list, tuple) or hasattr(given, "_fields"):
        if len(given) != len(names):
            raise error(
                f"{what} has {len(given)} items, but the model has {len(names)} outputs: "
                f"{list(names)}. Give one for each."
            )
        return list(given)
    return [given] * len(names)


class Paired(NamedTuple):
    """One output with its labels, its loss and its metrics by their keys."""

    names: Sequence[str]  # Those of all the outputs.
    position: int
    batch: Output
    loss: BatchLoss | None
    factor: Any
    loss_key: str | None
    metrics: dict[str, Metric]


class Objective:
    def __init__(self, settings: CompileSettings, declared_names: Sequence[str] | None) -> None:
        self._declared_names = declared_names
        self._losses = _converted(BatchLoss, settings.loss)
        _loss_weights(settings.loss_weights)
        self._loss_weights = settings.loss_weights  # The user's own, who may change it in place.
        self._metrics = [
            _converted(lambda metric: Metric(metric, weighted=False), settings.metrics),
            _converted(lambda metric: Metric(metric, weighted=True), settings.weighted_metrics),
        ]
        self.has_loss = bool(tf.nest.flatten(self._losses) != [None] and self._losses)
        self.has_metrics = any(part is not None for part in tf.nest.flatten(self._metrics))
        # What the survey must follow; our own wrappers hide it.
        parts = tf.nest.flatten([self._losses, self._metrics])
        self.user_objects = [part.given for part in parts if part is not None]

    def _outputs(self, predictions: Any) -> tuple[list[str], list[Any]]:
        if isinstance(predictions, Mapping):
            return list(predictions), list(predictions.values())
        outputs = list(predictions) if isinstance(predictions, (list, tuple)) else [predictions]
        if self._declared_names and len(self._declared_names) == len(outputs):
            return list(self._declared_names), outputs
        return [f"output_{number}" for number in range(1, len(outputs) + 1)], outputs

    def _metrics_for(self, names: Sequence[str]) -> list[list[Metric]]:
        found: list[list[Metric]] = [[] for _ in names]
        for given in self._metrics:
            groups = (
                [given] * len(names)
                if _is_one_for_all(given)
                else per_output(given, names, "metrics", ConfigurationError)
            )
            for metrics, group in zip(found, groups):
                metrics.extend(metric for metric in tf.nest.flatten(group) if metric is not None)
        return found

    def losses(
        self,
        scope: Scope,
        pairing: Sequence[Paired],
        check_classes: Callable[[Sequence[str], int, int | None, str], None] | None = None,
    ) -> tuple[list[Any], dict[str, Any]]:
        """The terms of the loss, and each output's loss by its key if there are several.

        `check_classes(names, index, classes, label)` is told of each output with class numbers.
        """
        terms, report = [], {}
        for paired in pairing:
            loss, batch = paired.loss, paired.batch
            if loss is None:
                continue
            if loss.takes_class_ids and check_classes is not None:
                classes = (dimensions(batch.prediction) or [None])[-1]
                check_classes(paired.names, paired.position, classes, batch.label)
            value = loss(scope, batch.y, batch.prediction, batch.weights, batch.label)
            terms.append(value if paired.factor is None else value * _like(paired.factor, value))
            if paired.loss_key is not None:
                report[paired.loss_key] = value
        return terms, report

    def pair(self, predictions: Any, y: Any, weights: Any) -> list[Paired]:
        """Each output that has labels, with what is computed from it."""
        names, outputs = self._outputs(predictions)
        several, factors = len(names) > 1, _loss_weights(self._loss_weights)
        if isinstance(predictions, Mapping):
            ordered = {"y": y, "sample_weight": weights, "loss": self._losses}
            for what, given in zip(("metrics", "weighted_metrics"), self._metrics):
                ordered[what] = None if _is_one_for_all(given) else given
            _refuse_unclear_order(names, {**ordered, "loss_weights": factors})
        losses = per_output(self._losses, names, "loss", ConfigurationError)
        if several and sum(loss is not None for loss in losses) > 1 and tf.is_tensor(y):
            raise BatchError(
                f"The model has the outputs {names}, but y is one array. Give a tuple in that "
                "order, or a dict by name."
            )
        rows = zip(
            names,
            outputs,
            losses,
            per_output(factors, names, "loss_weights", ConfigurationError),
            self._metrics_for(names),
            per_output(y, names, "y", BatchError),
            per_output(weights, names, "sample_weight", BatchError),
        )
        pairing, taken = [], {"loss"}
        for index, (name, output, loss, factor, metrics, labels, weight) in enumerate(rows):
            label, prefix = (f"y[{name!r}]", f"{name}_") if several else ("y", "")
            if labels is None:
                if loss is None:
                    continue
                raise BatchError(f"{label} is missing, and the loss needs it. Give the labels.")
            loss_key = f"{name}_loss" if several and loss is not None else None
            taken.add(loss_key or "loss")
            keyed = {}
            for metric in metrics:
                key = prefix + metric.name
                while key in taken:
                    key = (
                        f"{prefix}weighted_{metric.name}"
                        if metric.weighted and "weighted_" not in key
                        else f"{key}_"
                    )
                taken.add(key)
                keyed[key] = metric
            batch = Output(labels, widened(output), weight, label, loss and loss.kind)
            pairing.append(Paired(names, index, batch, loss, factor, loss_key, keyed))
        return pairing


def total_of(terms: Sequence[Any]) -> Any:
    dtype = tf.float64 if any(term.dtype == tf.float64 for term in terms) else tf.float32
    return tf.add_n([tf.cast(term, dtype) for term in terms])


def _like(factor: Any, value: Any) -> Any:
    return (
        factor if isinstance(factor, (int, float)) else tf.reshape(tf.cast(factor, value.dtype), ())
    )
