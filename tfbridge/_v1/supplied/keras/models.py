"""Models whose `compile` reads names and masks as 1.15's does."""

from __future__ import annotations

from tfbridge._v1.supplied.keras import losses, optimizers
from tfbridge._v1.supplied.keras._loss_functions import BY_NAME
from tfbridge._v1.supplied.keras._model_family import Dialect, ModelFamily
from tfbridge._v1.upstream import upstream

__all__ = [
    "Model",
    "Sequential",
    "clone_model",
    "load_model",
    "model_from_config",
    "model_from_json",
]


class _TensorFlow115(Dialect):
    _optimizer_names = optimizers.NAMES
    _functions_by_name = BY_NAME
    _loss_wrapper = losses.LossFunctionWrapper
    _restored = staticmethod(losses.restored)


FAMILY = ModelFamily(_TensorFlow115)
Model, Sequential = FAMILY.Model, FAMILY.Sequential
clone_model = FAMILY.adopting(upstream("keras.models.clone_model"))
load_model = FAMILY.load_model
model_from_config, model_from_json = FAMILY.model_from_config, FAMILY.model_from_json
