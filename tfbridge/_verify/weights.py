"""Finds a script's weights as they are made, and reads and sets them."""

from __future__ import annotations

import functools
import importlib
import re
import weakref
from typing import Any, Callable, Collection, Sequence

import numpy as np

from tfbridge._graph import graph_variables
from tfbridge._tf.environment import tf
from tfbridge._verify.stack import library_calls

# What these make is kept differently by each version, and shows in the weights soon enough.
_MAKES_NO_WEIGHT = re.compile(
    r"optimiz|metrics|:reset_state|_state_variables|_tf/variables|_graph/|graph_as_functions/"
)


class Weights:
    """The float variables, but for optimizers' and metrics' state and untrained scalars."""

    def __init__(self) -> None:
        self._made: list[Callable[[], Any]] = []

    def install(self) -> None:
        resources = importlib.import_module("tensorflow.python.ops.resource_variable_ops")
        for kind in {*tf.compat.v1.Variable.__subclasses__(), resources.ResourceVariable}:
            for name in ("_init_from_args", "_init_from_proto"):
                if name in vars(kind):
                    setattr(kind, name, self._noting(vars(kind)[name]))

    def _noting(self, original: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(original)
        def initialize(variable: Any, *args: Any, **kwargs: Any) -> None:
            original(variable, *args, **kwargs)
            shape = variable.shape
            is_array = variable.dtype.is_floating and shape.is_fully_defined()
            is_weight = is_array and (variable.trainable or shape.ndims)
            if is_weight and not _MAKES_NO_WEIGHT.search(library_calls()[0]):
                self._made.append(weakref.ref(variable))

        return initialize

    def has_more(self, keys: Collection[int]) -> bool:
        return len(self._made) > len(keys)

    def read(self, session: Any) -> dict[int, tuple[Any, Any]]:
        """Each that has a value in `session`, with it, under a key that is in order of creation."""
        graph = session and session.graph
        here = {}
        for key, reference in enumerate(self._made):
            variable = reference()
            if variable is not None and getattr(variable.initializer, "graph", None) is graph:
                here[key] = variable
        if session is None:
            return {key: (v, _array(v.numpy())) for key, v in here.items()}
        found = {id(v): a for v, a in graph_variables.read_values(session, list(here.values()))}
        return {key: (v, _array(found[id(v)])) for key, v in here.items() if id(v) in found}


def _array(value: Any) -> Any:
    return np.array(value, None if value.dtype.name.startswith("float") else np.float32)


def write(session: Any, values: Sequence[tuple[Any, Any]]) -> None:
    fitted = [
        (v, value.reshape(v.shape.as_list()).astype(v.dtype.as_numpy_dtype)) for v, value in values
    ]
    if session is not None:
        graph_variables.write_values(session, fitted)
        return
    with tf.init_scope():
        for variable, value in fitted:
            variable.assign(value)
