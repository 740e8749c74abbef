"""Finds a script's weights as they are made, and reads and sets them."""

from __future__ import annotations

import functools
import weakref
from typing import Any, Callable, Collection, Sequence

import numpy as np

from tfbridge import _graph, _optimizers
from tfbridge._base.types import Array, Session, Variable
from tfbridge._executors import graph_as_functions
from tfbridge._graph import graph_variables
from tfbridge._run.lifetimes import RECORDING
from tfbridge._tf import private, variables
from tfbridge._tf.environment import tf
from tfbridge._tf.keras import optimizers as keras_optimizers
from tfbridge._tf.patches import Patch
from tfbridge._verify.stack import library_calls, module_of

# These make the loop's own state, and copies of weights.
_OWN_MAKERS = tuple(
    f"{module.__name__}."
    for module in (_graph, _optimizers, graph_as_functions, keras_optimizers, variables)
)
# Every optimizer has one of the first two, and every Keras metric the third.
_METHODS_OF_STATE_OWNERS = ("apply_gradients", "get_updates", "update_state")
# The methods in which each Keras makes the state of a stateful recurrent layer.
_RECURRENT_STATE_MAKERS = ("reset_state", "reset_states", "_create_state_variables")
_CREATION = Patch(
    "The constructors of variables",
    RECORDING,
    "To find a script's weights, in the order in which they are made",
)


class Weights:
    """The float variables, but for optimizers' and metrics' state and untrained scalars."""

    def __init__(self) -> None:
        self._made: list[Callable[[], Variable]] = []

    def install(self) -> None:
        for kind in {*tf.compat.v1.Variable.__subclasses__(), private.ResourceVariable}:
            for name in ("_init_from_args", "_init_from_proto"):
                if name in vars(kind):
                    _CREATION.set(kind, name, self._noting(vars(kind)[name]))

    def _noting(self, original: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(original)
        def initialize(variable: Variable, *args: Any, **kwargs: Any) -> None:
            original(variable, *args, **kwargs)
            shape = variable.shape
            is_array = variable.dtype.is_floating and shape.is_fully_defined()
            is_weight = is_array and (variable.trainable or shape.ndims)
            if is_weight and not _is_state(kwargs.get("collections") or ()):
                self._made.append(weakref.ref(variable))

        return initialize

    def has_more(self, keys: Collection[int]) -> bool:
        return len(self._made) > len(keys)

    def read(self, session: Session) -> dict[int, tuple[Variable, Array]]:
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


def _is_state(collections: Collection[str]) -> bool:
    """Whether the variable that is being made is state that each version keeps differently.

    A fault in such state shows in the weights soon enough.
    """
    return tf.compat.v1.GraphKeys.METRIC_VARIABLES in collections or any(
        f"{module_of(frame)}.".startswith(_OWN_MAKERS)
        or frame.f_code.co_name in _RECURRENT_STATE_MAKERS
        or any(hasattr(type(frame.f_locals.get("self")), m) for m in _METHODS_OF_STATE_OWNERS)
        for frame in library_calls()[0]
    )


def _array(value: Array) -> Array:
    return np.array(value, None if value.dtype.name.startswith("float") else np.float32)


def write(session: Session, values: Sequence[tuple[Variable, Array]]) -> None:
    fitted = [
        (v, value.reshape(v.shape.as_list()).astype(v.dtype.as_numpy_dtype)) for v, value in values
    ]
    if session is not None:
        graph_variables.write_values(session, fitted)
        return
    with tf.init_scope():
        for variable, value in fitted:
            variable.assign(value)
