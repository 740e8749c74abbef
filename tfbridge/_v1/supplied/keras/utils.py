"""What Keras 2 has dropped from `keras.utils`."""

from __future__ import annotations

from typing import Any

from tfbridge._base.types import Model
from tfbridge._v1.supplied.keras import models
from tfbridge._v1.supplied.keras._towers import on_gpus

__all__ = ["multi_gpu_model"]


def multi_gpu_model(
    model: Model, gpus: Any, cpu_merge: bool = True, cpu_relocation: bool = False
) -> Model:
    return on_gpus(models, model, gpus, cpu_merge, cpu_relocation)
