"""A metric's value for one batch, whether it is given by name, as an object or as a function."""

from __future__ import annotations

from typing import Any, Callable

from tfbridge._base.names import look_up
from tfbridge._base.user_code import is_user_defined
from tfbridge._losses.loss_functions import LOSS_ALIASES, LOSSES, cosine
from tfbridge._losses.losses import (
    aligned,
    class_ids,
    dimensions,
    mask_of,
    spread,
    weights_for,
)
from tfbridge._tf.environment import tf
from tfbridge._tf.keras.layers import keras_class_names, members
from tfbridge._tf.scope import Scope
from tfbridge._tf.variables import is_variable, unique, unwrap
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
METRICS = (*_PER_SAMPLE, *_NATIVE, "accuracy", "crossentropy")
METRIC_ALIASES = {
    **LOSS_ALIASES,
    "acc": "accuracy",
    "ce": "crossentropy",
    "rmse": "root_mean_squared_error",
    "log_cosh_error": "log_cosh",
}


class Metric:
    def __init__(self, given: Any, weighted: bool) -> None:
        self.given, self.weighted = given, weighted
        self._kind = self._native = None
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

    def __call__(
        self, scope: Scope, y: Any, prediction: Any, weights: Any, label: str, loss: str | None
    ) -> Any:
        """`loss` is the kind of this output's loss, which decides what "accuracy" means."""
        mask, weights = mask_of(prediction), weights if self.weighted else None
        kind = self._kind
        if kind in ("accuracy", "crossentropy"):
            kind = f"{_label_style(y, prediction, loss)}_{kind}"
        if kind is not None and kind.startswith("sparse_"):
            y = class_ids(y, prediction, label)
        else:
            y, prediction = aligned(y, prediction, label, elementwise=kind is not None)
        if kind in _NATIVE:
            if self._native is None:
                with tf.init_scope():
                    self._native = getattr(tf.keras.metrics, _NATIVE[kind])()
            return _for_this_batch(scope, self._native, y, prediction, weights, mask)
        if "Metric" in keras_class_names(self.given):
            return _for_this_batch(scope, self.given, y, prediction, weights, mask)
        values = _PER_SAMPLE[kind](y, prediction) if kind else scope.call(self.given, y, prediction)
        values = tf.convert_to_tensor(values)
        if not values.dtype.is_floating:
            values = tf.cast(values, tf.float32)
        if weights is None and (mask is None or values.shape.ndims == 0):
            mean = tf.reduce_mean(values)
        else:
            shares = weights_for(values, weights, mask)
            mean = scope.ratio(tf.reduce_sum(values * shares), tf.reduce_sum(shares))
        return tf.sqrt(scope.global_mean(mean)) if kind == "root_mean_squared_error" else mean


def _label_style(y: Any, prediction: Any, loss: str | None) -> str:
    given, wanted = dimensions(y) or [], dimensions(prediction) or []
    if loss == "binary_crossentropy" or len(wanted) < 2 or wanted[-1] == 1:
        return "binary"
    return "sparse_categorical" if len(given) < len(wanted) or given[-1] == 1 else "categorical"


def _state_of(metric: Any) -> list[Any]:
    return [unwrap(v) for v in unique([*metric.variables, *filter(is_variable, members(metric))])]


def _for_this_batch(
    scope: Scope, metric: Any, y: Any, prediction: Any, weights: Any, mask: Any
) -> Any:
    """A Keras metric's result for this batch alone. Its running totals are put back afterwards."""
    if scope.replica is not None:
        raise UnsupportedError(
            f"With strategy=, the metric {metric.name} would see only a part of the batch. Give "
            "one that is a mean over samples, by name or as a function."
        )
    rank = max((prediction.shape.ndims or 0) - 1, 1)
    factors = [spread(tf.cast(f, prediction.dtype), rank) for f in (weights, mask) if f is not None]
    options = (
        {"sample_weight": factors[0] * factors[-1] if factors[1:] else factors[0]}
        if factors
        else {}
    )
    if not _state_of(metric):  # Some make their variables at the first update.
        scope.call(metric.update_state, y, prediction, **options)
    state = _state_of(metric)
    totals = [variable.read_value() for variable in state]
    resets = [getattr(metric, name, None) for name in ("reset_state", "reset_states")]
    own_resets = [reset for reset in resets if reset and is_user_defined(reset)]
    if own_resets:
        scope.call(own_resets[0])
    else:  # Keras's own reset goes through NumPy in graph mode.
        for variable in state:
            variable.assign(tf.zeros_like(variable))
    scope.call(metric.update_state, y, prediction, **options)
    result = tf.nest.map_structure(tf.identity, scope.call(metric.result))
    for variable, total in zip(state, totals):
        variable.assign(total)
    return result
