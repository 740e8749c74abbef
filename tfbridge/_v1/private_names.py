"""What the installed TensorFlow has at the private paths of 1.15."""

from __future__ import annotations

import importlib
from typing import Any

from tfbridge._tf.environment import is_tf1
from tfbridge._v1.upstream import keras_source, upstream

_KERAS = "python.keras."


def in_place(path: str) -> Any:
    """The object at a path that starts with `python`; None if there is none."""
    if is_tf1() or not f"{path}.".startswith(_KERAS):
        return upstream(path)
    # TensorFlow 2 keeps a stale copy of Keras there, whose classes `tf.keras` does not accept.
    rest = path[len(_KERAS) :]
    if not rest:
        return importlib.import_module(keras_source("backend").__package__)
    parent, _, name = path.rpartition(".")
    owner = in_place(parent)
    module = keras_source(rest) if hasattr(owner, "__path__") else None
    return module or getattr(owner, name, None)
