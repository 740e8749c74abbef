"""A metric's value for one batch, whether it is given by name, as an object or as a function."""

from __future__ import annotations

import functools
from typing import Any, Callable, NamedTuple

from tfbridge._base.names import look_up
from tfbridge._base.user_code import is_user_defined
from tfbridge._losses import metric_state
from tfbridge._losses.loss_functions import LOSS_ALIASES, LOSSES, cosine
from tfbridge._losses.losses import (
    aligned,
    class_ids,
    dimensions,
    mask_of,
    spread,
    weights_for,
)
from tfbridge._losses.metric_state import KerasMetric, Part
from tfbridge._tf.environment import tf
from tfbridge._tf.scope import Scope
from tfbridge.errors import ConfigurationError, UnsupportedError


def _binary_accuracy(y: Any, p: Any) -> Any:
    return tf.reduce_mean(tf.cast(tf.equal(y, tf.cast(p > 0.5, y.dtype)), p.dtype), axis=-1)


def _is_best(ids: Any, p: Any) -> Any:
    return tf.cast(tf.equal(ids, tf.argmax(p, axis=-1)), p.dtype)


def _is_in_top_five(ids: Any, p: Any) -> Any:
    own = tf.reduce_sum(p * tf.one_hot(ids, tf.shape(p)[-1], dtype=p.dtype), -1, keepdims=True)
    return tf.cast(tf.reduce_sum(tf.cast(p > own, tf.int32), axis=-1) < 5, p.dtype)


_PER_SAMPLE: dict[str, Callable[[Any, Any], Any]] = {
    **LOSSES,
    "cosine_similarity": cosine,  # As a metric, higher is better.
    "root_mean_squared_error": LOSSES["mean_squared_error"],
    "binary_accuracy": _binary_accuracy,
    "categorical_accuracy": lambda y, p: _is_best(tf.argmax(y, axis=-1), p),
    "sparse_categorical_accuracy": _is_best,
    "top_k_categorical_accuracy": lambda y, p: _is_in_top_five(tf.argmax(y, axis=-1), p),
    "sparse_top_k_categorical_accuracy": _is_in_top_five,
}
# Keras's own classes agree on every version for these.
_NATIVE = {
    "auc": "AUC",
    "precision": "Precision",
    "recall": "Recall",
    "true_positives": "TruePositives",
    "true_negatives": "TrueNegatives",
    "false_positives": "FalsePositives",
    "false_negatives": "FalseNegatives",
}
_ROOT = "root_mean_squared_error"
METRICS = (*_PER_SAMPLE, *_NATIVE, "accuracy", "crossentropy")
METRIC_ALIASES = {
    **LOSS_ALIASES,
    "acc": "accuracy",
    "ce": "crossentropy",
    "rmse": "root_mean_squared_error",
    "log_cosh_error": "log_cosh",
}


class Output(NamedTuple):
    """One output of a model for one batch."""

    y: Any
    prediction: Any
    weights: Any
    # What an error calls `y`.
    label: str
    # The kind of this output's loss, which decides what "accuracy" means.
    loss: str | None


def rows_of(values: Any) -> Any:
    first = next(value for value in tf.nest.flatten(values) if value is not None)
    if isinstance(first, tf.RaggedTensor):
        return first.nrows(tf.int32)
    return tf.constant(1) if first.shape.ndims == 0 else tf.shape(first)[0]


class Metric:
    def __init__(self, given: Any, weighted: bool) -> None:
        self.given, self.weighted = given, weighted
        self._kind: str | None = None
        self._native: KerasMetric = None
        if isinstance(given, str):
            self._kind = look_up("metric", given, METRICS, METRIC_ALIASES)
            name = given
        elif isinstance(given, type) or not callable(given):
            raise ConfigurationError(
                f"{given!r} is not a metric. Give a name such as 'mae', an instance of a Keras "
                "metric, or a function of (y_true, y_pred)."
            )
        else:
            name = getattr(given, "name", None) or getattr(given, "__name__", type(given).__name__)
        self.name = str(name)
        self.has_state = self._kind in _NATIVE or metric_state.is_keras_metric(given)

    def __call__(self, scope: Scope, batch: Output) -> tuple[Any, Part | None]:
        """Its value for this batch, and what that contributes to the value of the whole set."""
        if not self.has_state:
            return self.mean(scope, batch)
        arguments = self.arguments(batch)
        if scope.replica is None:
            return self._measure(scope, *arguments)
        # Such a metric has to see the whole batch, so the replicas' parts are put together.
        args, options = tf.nest.map_structure(functools.partial(_joined, scope), arguments)
        return scope.replica.once(functools.partial(self._measure_once, scope, args, options))

    def _measure(
        self, scope: Scope, args: tuple[Any, ...], options: dict[str, Any]
    ) -> tuple[Any, Part]:
        if self._native is None:
            self._native = self.given if self._kind is None else self.new_state()
        return _for_this_batch(scope, self._native, args, options)

    def _measure_once(
        self, scope: Scope, args: tuple[Any, ...], options: dict[str, Any]
    ) -> tuple[Any, Part]:
        with metric_state.undistributed():
            if self._native is None and not self._kind and metric_state.is_distributed(self.given):
                if is_user_defined(type(self.given)):  # Its config may not have all its settings.
                    raise UnsupportedError(
                        f"The metric {self.name} has a state for each replica, but must see the "
                        "whole batch. Make it outside `with strategy.scope():`."
                    )
                self._native = self.new_state()
            return self._measure(scope, args, options)

    def new_state(self) -> KerasMetric:
        """A Keras metric that can keep the totals of this one."""
        with tf.init_scope():
            if self._kind in _NATIVE:
                return getattr(tf.keras.metrics, _NATIVE[self._kind])()
            if self.has_state:
                return type(self.given).from_config(self.given.get_config())
            is_root = self._kind == _ROOT
            return tf.keras.metrics.RootMeanSquaredError() if is_root else tf.keras.metrics.Mean()

    def update(self, scope: Scope, state: KerasMetric, batch: Output) -> None:
        """Add a batch to the user's own Keras metric, or to one from `new_state`."""
        if self.has_state:
            args, options = self.arguments(batch)
        else:
            value, part = self.mean(scope, batch)
            weight = rows_of(batch.prediction) if part is None or part.data is None else part.data
            value = tf.reshape(value, [1])
            args = (tf.zeros_like(value), value) if self._kind == _ROOT else (value,)
            options = {"sample_weight": tf.cast(tf.reshape(weight, [1]), value.dtype)}
        state.update_state(*args, **options)

    def _matched(self, batch: Output) -> tuple[str | None, Any, Any]:
        """The kind of metric that the name means for this output, and its two arguments."""
        kind, y, prediction = self._kind, batch.y, batch.prediction
        if kind in ("accuracy", "crossentropy"):
            kind = f"{_label_style(y, prediction, batch.loss)}_{kind}"
        if kind is not None and kind.startswith("sparse_"):
            return kind, class_ids(y, prediction, batch.label), prediction
        return (kind, *aligned(y, prediction, batch.label, elementwise=kind is not None))

    def arguments(self, batch: Output) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """What a Keras metric's `update_state` is given."""
        _, y, prediction = self._matched(batch)
        rank = max((prediction.shape.ndims or 0) - 1, 1)
        given = batch.weights if self.weighted else None, mask_of(batch.prediction)
        factors = [spread(tf.cast(f, prediction.dtype), rank) for f in given if f is not None]
        if not factors:
            return (y, prediction), {}
        weights = factors[0] * factors[1] if factors[1:] else factors[0]
        return (y, prediction), {"sample_weight": weights}

    def mean(self, scope: Scope, batch: Output) -> tuple[Any, Part | None]:
        mask, weights = mask_of(batch.prediction), batch.weights if self.weighted else None
        kind, y, prediction = self._matched(batch)
        values = _PER_SAMPLE[kind](y, prediction) if kind else scope.call(self.given, y, prediction)
        values = tf.convert_to_tensor(values)
        if not values.dtype.is_floating:
            values = tf.cast(values, tf.float32)
        rank, count = values.shape.ndims, None
        if weights is not None or (mask is not None and rank != 0):
            shares = weights_for(values, weights, mask)
            total, count = tf.reduce_sum(values * shares), tf.reduce_sum(shares)
        elif rank == 0 or (rank == 1 and kind):  # It counts for as much as the batch has rows.
            mean = tf.reduce_mean(values)
        else:
            total, count = tf.reduce_sum(values), tf.cast(tf.size(values), values.dtype)
        if count is not None:
            mean = scope.ratio(total, count)
            if scope.replica is not None:
                count = scope.replica.total([count * tf.sign(scope.replica.share(count))])[0]
        if kind == _ROOT:
            return tf.sqrt(scope.global_mean(mean)), Part(metric_state.ROOT, count)
        return mean, None if count is None else Part(metric_state.MEAN, count)


def _label_style(y: Any, prediction: Any, loss: str | None) -> str:
    given, wanted = dimensions(y) or [], dimensions(prediction) or []
    if loss == "binary_crossentropy" or len(wanted) < 2 or wanted[-1] == 1:
        return "binary"
    return "sparse_categorical" if len(given) < len(wanted) or given[-1] == 1 else "categorical"


def _joined(scope: Scope, part: Any) -> Any:
    """The rows of all the replicas. What has a fixed length, as one weight for all, has no rows."""
    if (dimensions(part) or [1])[0] is not None:
        return part
    return tf.ensure_shape(scope.replica.joined(part), part.shape)


def _for_this_batch(
    scope: Scope, metric: KerasMetric, args: tuple[Any, ...], options: dict[str, Any]
) -> tuple[Any, Part]:
    """A Keras metric's result for this batch alone. Its running totals are put back afterwards."""
    with metric_state.holding(scope, metric, None):
        scope.call(metric.update_state, *args, **options)
        result = metric_state.as_tensors(scope.call(metric.result))
        if metric_state.is_additive(metric):
            return result, Part(metric_state.SUM, metric_state.read(metric), metric)
    if not metric_state.variables_of(metric):
        return result, Part(metric_state.UNKNOWN)
    return result, Part(metric_state.REPLAY, (metric_state.recorded(args, options),), metric)
