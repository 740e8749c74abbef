"""Chooses the adapter for an optimizer. Each family of optimizers has a file of its own."""

from __future__ import annotations

from tfbridge._base.types import AnyOptimizer
from tfbridge._optimizers.base import OptimizerAdapter, is_number, is_schedule
from tfbridge._optimizers.keras_adapter import KerasAdapter
from tfbridge._optimizers.legacy_keras_adapter import LegacyKerasAdapter
from tfbridge._optimizers.named_adapter import NamedAdapter
from tfbridge._optimizers.named_optimizer import Optimizer
from tfbridge._optimizers.train_adapter import TrainAdapter
from tfbridge._tf.environment import tf
from tfbridge._tf.keras.generations import keras_of
from tfbridge._tf.keras.layers import keras_class_names
from tfbridge.errors import ConfigurationError

__all__ = ["OptimizerAdapter", "adapt_optimizer", "is_number", "is_optimizer", "is_schedule"]


def is_optimizer(value: object) -> bool:
    kinds = {"OptimizerV2", "_BaseOptimizer", "BaseOptimizer", "TFOptimizer"}
    return isinstance(value, (Optimizer, tf.compat.v1.train.Optimizer)) or bool(
        kinds & keras_class_names(value)
    )


def adapt_optimizer(optimizer: AnyOptimizer) -> OptimizerAdapter:
    kinds = keras_class_names(optimizer)
    if isinstance(optimizer, Optimizer):
        return NamedAdapter(optimizer)
    if "TFOptimizer" in kinds and keras_of(optimizer).wraps_train_optimizers:
        return adapt_optimizer(optimizer.optimizer)
    if isinstance(optimizer, tf.compat.v1.train.Optimizer):
        return TrainAdapter(optimizer)
    if "OptimizerV2" in kinds:
        return LegacyKerasAdapter(optimizer)
    if kinds & {"_BaseOptimizer", "BaseOptimizer"}:
        return KerasAdapter(optimizer)
    hint = " Make an instance by calling it." if isinstance(optimizer, type) else ""
    raise ConfigurationError(
        f"{optimizer!r} is not an optimizer.{hint} Give a name such as 'adam', a "
        "tfbridge.Optimizer, a tf.keras optimizer or a tf.compat.v1.train optimizer."
    )
