"""Finds a script's variables as they are made, and reads and sets them."""

from __future__ import annotations

import functools
import weakref
from typing import Any, Callable, Collection, Iterator, Sequence

import numpy as np

from tfbridge import _graph, _optimizers
from tfbridge._base.types import Array, Graph, Session, Variable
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
# Every optimizer has one of the first two, every Keras metric the third, and TensorFlow's and
# Keras 3's random generators the last two.
_METHODS_OF_STATE_OWNERS = ("apply_gradients", "get_updates", "update_state", "make_seeds", "next")
# The methods in which each Keras makes the state of a stateful recurrent layer.
_RECURRENT_STATE_MAKERS = ("reset_state", "reset_states", "_create_state_variables")
_ELEMENTS_IN_ONE_RUN = 1 << 23
_CREATION = Patch(
    "The constructors of variables",
    RECORDING,
    "To find a script's variables, in the order in which they are made",
)


class Tracked:
    """One of the script's variables. Until it is first read, the script may let go of it."""

    def __init__(self, variable: Variable) -> None:
        self.get: Callable[[], Variable] = weakref.ref(variable)
        self.name, self.is_trainable = variables.name_of(variable), bool(variable.trainable)
        self.shape = tuple(variable.shape.as_list())
        self.size = int(np.prod(self.shape))
        self.is_weight = variable.dtype.is_floating and (self.is_trainable or bool(self.shape))
        # The sessions in which it is known to have a value.
        self.sessions: weakref.WeakSet[Session] = weakref.WeakSet()

    def hold(self) -> None:
        variable = self.get()
        self.get = lambda: variable

    @property
    def graph(self) -> Graph | None:
        return getattr(self.get().initializer, "graph", None)


class Variables:
    """Those of a fixed shape that hold real numbers, but for optimizers' and metrics' state."""

    def __init__(self, on_creation: Callable[[Tracked], None] = lambda _: None) -> None:
        self.made: list[Tracked] = []
        self._on_creation = on_creation

    def install(self) -> None:
        for kind in {*tf.compat.v1.Variable.__subclasses__(), private.ResourceVariable}:
            for name in ("_init_from_args", "_init_from_proto"):
                if name in vars(kind):
                    _CREATION.set(kind, name, self._noting(vars(kind)[name]))

    def _noting(self, original: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(original)
        def initialize(variable: Variable, *args: Any, **kwargs: Any) -> None:
            original(variable, *args, **kwargs)
            dtype, collections = variable.dtype, kwargs.get("collections") or ()
            is_real = dtype.is_floating or dtype.is_integer or dtype.is_bool
            if is_real and variable.shape.is_fully_defined() and not _is_state(collections):
                tracked = Tracked(variable)
                # A local counter is a queue's or an evaluation's, and no part of the model.
                if tracked.is_weight or tf.compat.v1.GraphKeys.LOCAL_VARIABLES not in collections:
                    self.made.append(tracked)
                    self._on_creation(tracked)

        return initialize

    def of_graph(self, graph: Graph | None) -> list[Tracked]:
        return [each for each in self.made if each.get() is not None and each.graph is graph]

    def with_values(self, session: Session) -> list[Tracked]:
        """In the order of their creation. `session` is None for the eager ones."""
        here = self.of_graph(session and session.graph)
        if session is None:
            return here
        unknown = [each for each in here if session not in each.sessions]
        answers = graph_variables.which_have_values(session, [each.get() for each in unknown])
        for each in (each for each, has_value in zip(unknown, answers) if has_value):
            each.sessions.add(session)
        return [each for each in here if session in each.sessions]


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


def read(session: Session, wanted: Sequence[Tracked]) -> Iterator[tuple[Tracked, Array]]:
    """A few at a time, so that there is never a second copy of a large model."""
    group: list[Tracked] = []
    size = 0
    for position, each in enumerate(wanted):
        group.append(each)
        size += each.size
        if size >= _ELEMENTS_IN_ONE_RUN or position + 1 == len(wanted):
            yield from zip(group, values_of(session, [member.get() for member in group]))
            group, size = [], 0


def values_of(session: Session, wanted: Sequence[Variable]) -> list[Array]:
    if session is None:
        with tf.init_scope():
            return [plain(variable.numpy()) for variable in wanted]
    return list(map(plain, session.run(list(wanted))))


def plain(value: Array) -> Array:
    """An array with one of NumPy's own dtypes."""
    return np.asarray(value, np.float32 if value.dtype.name == "bfloat16" else None)


def write(session: Session, values: Sequence[tuple[Variable, Array]]) -> None:
    fitted = [
        (v, np.asarray(value, v.dtype.as_numpy_dtype).reshape(v.shape.as_list()))
        for v, value in values
    ]
    # Copied, because a variable can share the memory of the array that it was given.
    fitted = [(variable, value.copy()) for variable, value in fitted]
    if session is not None:
        graph_variables.write_values(session, fitted)
        return
    with tf.init_scope():
        for variable, value in fitted:
            variable.assign(value)
