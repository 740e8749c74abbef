"""A loss given by name, as a Keras object or as a function, reduced to one number for a batch."""

from __future__ import annotations

from typing import Any

from tfbridge._base.names import find, look_up
from tfbridge._base.types import Tensor
from tfbridge._base.user_code import is_user_defined
from tfbridge._losses.loss_functions import LOSS_ALIASES, LOSSES, mean_of_all
from tfbridge._tf import differences
from tfbridge._tf.environment import tf
from tfbridge._tf.keras.layers import keras_class_names
from tfbridge._tf.logits import with_last_axis
from tfbridge._tf.scope import Scope
from tfbridge.errors import BatchError, ConfigurationError


def dimensions(tensor: Tensor) -> list[int | None] | None:
    return None if tensor.shape.ndims is None else list(tensor.shape.as_list())


def stock_name(given: Any) -> str:
    """The name of Keras's own class or function; empty for the user's."""
    definition = given if hasattr(given, "__name__") else type(given)
    homes = ("tensorflow.", "keras.", "tf_keras.")
    is_stock = str(definition.__module__).startswith(homes) and not is_user_defined(definition)
    return str(definition.__name__) if is_stock else ""


def _mismatch(y: Tensor, prediction: Tensor, label: str, fix: str) -> BatchError:
    return BatchError(
        f"{label} has shape {y.shape}, but the model's output has shape {prediction.shape}. {fix}"
    )


def class_ids(y: Tensor, prediction: Tensor, label: str) -> Tensor:
    """Labels as integers, with one axis fewer than the prediction."""
    given, wanted = dimensions(y), dimensions(prediction)
    if given and wanted:
        if len(given) == len(wanted) and given[-1] == 1:
            y = tf.squeeze(y, -1)
        if not y.shape.is_compatible_with(wanted[:-1]):
            fix = "Give one class number a sample; one-hot rows need 'categorical_crossentropy'."
            raise _mismatch(y, prediction, label, fix)
    return tf.cast(y, tf.int64)


def aligned(y: Tensor, prediction: Tensor, label: str, elementwise: bool) -> tuple[Tensor, Tensor]:
    """Labels in the prediction's dtype and rank, so that (n,) against (n, 1) does not broadcast."""
    if not (isinstance(y, tf.Tensor) and isinstance(prediction, tf.Tensor)):
        return y, prediction
    if y.dtype != tf.string and prediction.dtype.is_floating:
        y = tf.cast(y, prediction.dtype)
    elif elementwise:
        raise BatchError(
            f"{label} is {y.dtype.name} and the model's output is {prediction.dtype.name}. This "
            "loss or metric needs numbers, and a floating-point output."
        )
    given, wanted = dimensions(y), dimensions(prediction)
    if given is None:
        return y, prediction
    if wanted is None:  # As after a bare tf.squeeze: only the run can tell.
        return y, tf.reshape(prediction, tf.shape(y)) if elementwise else prediction
    if len(given) + 1 == len(wanted) and wanted[-1] == 1:
        y = tf.expand_dims(y, -1)
    elif len(given) == len(wanted) + 1 and given[-1] == 1:
        y = tf.squeeze(y, -1)
    if not elementwise:
        return y, prediction
    if not y.shape.is_compatible_with(prediction.shape):
        fix = (
            "This loss or metric compares them element by element. Reshape the labels, or use "
            "'sparse_categorical_crossentropy' for class numbers."
        )
        raise _mismatch(y, prediction, label, fix)
    if None in (*y.shape.as_list()[1:], *wanted[1:]):  # A length of 1 there would broadcast.
        message = f"{label} and the model's output must have the same shape. Reshape the labels."
        same = tf.debugging.assert_equal(tf.shape(y), tf.shape(prediction), message=message)
        with tf.control_dependencies([same]):
            y = tf.identity(y)
    if len(wanted) == 1:  # The last axis is averaged away, and must not be the batch.
        return tf.expand_dims(y, -1), with_last_axis(prediction)
    return y, prediction


def spread(weights: Tensor, rank: int) -> Tensor:
    """Weights with `rank` axes, matched from the batch axis on."""
    while weights.shape.ndims > max(rank, 1) and dimensions(weights)[-1] == 1:  # type: ignore[index]
        weights = tf.squeeze(weights, -1)
    while weights.shape.ndims < rank:
        weights = tf.expand_dims(weights, -1)
    return weights


def weights_for(values: Tensor, weights: Tensor, mask: Tensor) -> Tensor:
    """One weight for each of `values`, which is zero where `mask` is false."""
    result = tf.ones_like(values)
    for factor in (weights, mask):
        if factor is None:
            continue
        rank = values.shape.ndims
        factor = spread(tf.cast(factor, values.dtype), factor.shape.ndims if rank is None else rank)
        if rank is not None and factor.shape.ndims > rank:
            raise BatchError(
                f"sample_weight or the mask has shape {factor.shape}, but the loss or metric "
                f"gives shape {values.shape}. It must give one value for each weight."
            )
        result *= factor
    return result


def mask_of(prediction: Tensor) -> Tensor:
    return getattr(prediction, "_keras_mask", None)


def widened(prediction: Tensor) -> Tensor:
    """A half-precision output as float32, with its mask."""
    if not isinstance(prediction, tf.Tensor) or prediction.dtype not in (tf.float16, tf.bfloat16):
        return prediction
    result = tf.cast(prediction, tf.float32)
    result._keras_mask = mask_of(prediction)
    return result


class BatchLoss:
    """The loss of one output of a model."""

    def __init__(self, given: Any) -> None:
        self.given = given
        self._is_object = "Loss" in keras_class_names(given)
        if isinstance(given, str):
            self.kind: str | None = look_up("loss", given, LOSSES, LOSS_ALIASES)
        elif isinstance(given, type) or not callable(given):
            raise ConfigurationError(
                f"{given!r} is not a loss. Give a name such as 'mse', an instance of a Keras "
                "loss, or a function of (y_true, y_pred)."
            )
        else:
            self.kind = find(stock_name(given), LOSSES, LOSS_ALIASES)
        self.takes_class_ids = self.kind == "sparse_categorical_crossentropy" and (
            self._option("axis", -1) == -1 and self._option("ignore_class", None) is None
        )

    def _option(self, name: str, default: object) -> object:
        return getattr(self.given, "_fn_kwargs", {}).get(name, default)

    def __call__(
        self, scope: Scope, y: Tensor, prediction: Tensor, weights: Tensor, label: str
    ) -> Tensor:
        mask = mask_of(prediction)
        if self._is_object:
            differences.check_loss_call(scope, self.given, prediction, mask)
        if self.takes_class_ids:
            y = class_ids(y, prediction, label)
        else:
            elementwise = self.kind not in (None, "sparse_categorical_crossentropy")
            y, prediction = aligned(y, prediction, label, elementwise)
        if self._is_object:
            if weights is not None:
                rank = prediction.shape.ndims or 0
                weights = spread(tf.cast(weights, prediction.dtype), max(rank - 1, 1))
            return tf.reduce_mean(scope.call(self.given, y, prediction, weights))
        if isinstance(self.given, str):
            values = LOSSES[str(self.kind)](y, prediction)
        else:
            values = tf.convert_to_tensor(scope.call(self.given, y, prediction))
        if values.shape.ndims == 0:
            mask = None  # The function has reduced already, and has seen the mask.
        if weights is None and mask is None:
            return mean_of_all(values)
        total = tf.reduce_sum(values * weights_for(values, weights, mask))
        return scope.ratio(total, tf.reduce_sum(weights_for(values, None, mask)))
