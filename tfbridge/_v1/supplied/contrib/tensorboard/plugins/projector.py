"""The settings of TensorBoard's embedding projector, which the tensorboard package supplies."""

from __future__ import annotations

import importlib
import importlib.util

from tfbridge._v1.supplied._errors import MissingPackageError

# ruff: noqa: F822 (`__getattr__` gives the names)
__all__ = [
    "EmbeddingInfo",
    "ProjectorConfig",
    "SpriteMetadata",
    "projector_config_pb2",
    "visualize_embeddings",
]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(name)
    if importlib.util.find_spec("tensorboard") is None:
        raise MissingPackageError(
            f"tf.contrib.tensorboard.plugins.projector.{name} comes from the tensorboard package, "
            "which is not installed. Run: pip install tensorboard"
        )
    projector = "tensorboard.plugins.projector"
    if name == "projector_config_pb2":
        return importlib.import_module(f"{projector}.{name}")
    return getattr(importlib.import_module(projector), name)
