"""Uses a Keras metric's code on a state of our choosing, and leaves its running totals alone."""

from __future__ import annotations

import contextlib
import functools
import inspect
from typing import Any, Callable, ContextManager, Iterator, Mapping, NamedTuple, Sequence

from tfbridge._base.types import Data, Tensor, Variable
from tfbridge._base.user_code import is_user_defined
from tfbridge._losses.losses import mask_of
from tfbridge._tf import patches, private
from tfbridge._tf.environment import tf
from tfbridge._tf.keras.layers import keras_class_names, members
from tfbridge._tf.patches import Patch
from tfbridge._tf.scope import Scope, active
from tfbridge._tf.variables import copies_of, is_variable, unique, unwrap

KerasMetric = Any
RESETS = ("reset_state", "reset_states")
METHODS = ("update_state", "result", *RESETS)

# The kinds of `Part`.
MEAN = "mean"  # `data` is the batch's weight in the mean.
ROOT = "root"  # The same for the root of a mean. None stands for the batch's rows.
SUM = "sum"  # `data` is the metric's state after this batch alone, and such states add up.
REPLAY = "replay"  # `data` is the arguments of each `update_state`, to be given to it again.
SHARED = "shared"  # `data` is the key of another value, whose part is this one's too.
UNKNOWN = "unknown"  # It comes from a metric, in a way that cannot be followed.

_METHODS = Patch(
    "`update_state`, `result` and `reset_state` of a Keras metric that a step uses",
    patches.STEP,
    "To find the metric's value over a whole data set",
)


class Part(NamedTuple):
    """What one batch contributes to a value of the whole set, if its rows do not say enough."""

    kind: str
    data: Data = None
    metric: KerasMetric = None
    # Where the value is in the metric's result, if that is a dict.
    item: str | None = None


def is_keras_metric(value: object) -> bool:
    return "Metric" in keras_class_names(value)


def _is_users(metric: KerasMetric, name: str) -> bool:
    owners = [base for base in type(metric).__mro__ if name in vars(base)]
    return bool(owners) and is_user_defined(owners[0])


def is_additive(metric: KerasMetric) -> bool:
    """Each of Keras's own updates adds to a state that starts at zero. A user's may do anything."""
    return not any(_is_users(metric, name) for name in ("update_state", *RESETS))


def inner_metrics(holder: object) -> list[KerasMetric]:
    """The metrics that a layer or another metric holds."""
    return list(filter(is_keras_metric, [*vars(holder).get("_metrics", ()), *members(holder)]))


def variables_of(metric: KerasMetric) -> list[Variable]:
    return [unwrap(v) for v in unique([*metric.variables, *filter(is_variable, members(metric))])]


def is_distributed(metric: KerasMetric) -> bool:
    return any(copies_of(variable)[0] is not variable for variable in variables_of(metric))


def undistributed() -> ContextManager[object]:
    """The context in which a new variable has one copy, even under a strategy."""
    accepted = inspect.signature(private.ResourceVariable.__init__).parameters

    def create(_: object, **options: Any) -> Variable:
        with tf.init_scope():
            return private.ResourceVariable(**{k: v for k, v in options.items() if k in accepted})

    return tf.variable_creator_scope(create)


def read(metric: KerasMetric) -> tuple[Tensor, ...]:
    return tuple(variable.read_value() for variable in variables_of(metric))


def write(metric: KerasMetric, state: Sequence[Tensor]) -> None:
    for variable, value in zip(variables_of(metric), state):
        variable.assign(tf.cast(value, variable.dtype))


def replacing(metric: KerasMetric, name: str, wrap: Callable[..., Any]) -> ContextManager[None]:
    """Send this step's calls of one metric's method to `wrap(original, ...)`."""
    state: dict[str, Any] = metric.__dict__
    scope, original = active.scope, getattr(metric, name, None)
    undo = functools.partial(state.pop, name)
    if name in state:
        undo = functools.partial(state.__setitem__, name, state[name])

    def method(*args: Any, **kwargs: Any) -> Any:
        if active.scope is scope or original is None:
            return wrap(original, *args, **kwargs)
        return original(*args, **kwargs)

    _METHODS.mark(metric, name, method)
    return _METHODS.until_exit(undo)


def reset(scope: Scope, metric: KerasMetric) -> None:
    """Keras's own reset goes through NumPy in graph mode, and so cannot be traced."""
    own = [name for name in RESETS if _is_users(metric, name)]
    if not own:
        for variable in variables_of(metric):
            variable.assign(tf.zeros_like(variable))
        return
    with contextlib.ExitStack() as stack:
        for inner in {id(inner): inner for inner in inner_metrics(metric)}.values():
            for name in RESETS:
                stack.enter_context(replacing(inner, name, lambda _, m=inner: reset(scope, m)))
        scope.call(getattr(type(metric), own[0]), metric)


@contextlib.contextmanager
def holding(scope: Scope, metric: KerasMetric, state: Sequence[Tensor] | None) -> Iterator[None]:
    """Give a metric this state, or a fresh one, and put its own back afterwards."""
    own = read(metric)
    if state is not None:
        write(metric, state)
    elif own:
        reset(scope, metric)
    yield
    if own:
        write(metric, own)
    elif variables_of(metric):  # Some make their variables at the first update.
        reset(scope, metric)


def as_tensors(result: Data) -> Data:
    """A metric may return one of its variables, which will not keep its value."""
    return tf.nest.map_structure(lambda value: tf.identity(unwrap(value)), result)


def recorded(args: Sequence[Data], kwargs: Mapping[str, Data]) -> Data:
    """The arguments of an `update_state`, in the form that `updated` takes."""
    call = tuple(args), dict(kwargs)
    call = tf.nest.map_structure(lambda v: tf.identity(unwrap(v)) if is_variable(v) else v, call)
    return call, tuple(map(mask_of, tf.nest.flatten(call)))


def updated(
    scope: Scope, metric: KerasMetric, state: Sequence[Tensor] | None, calls: Sequence[Data]
) -> tuple[Tensor, ...]:
    """The state after these recorded updates."""
    with holding(scope, metric, state):
        for (args, kwargs), masks in calls:
            for value, mask in zip(tf.nest.flatten((args, kwargs)), masks):
                if mask is not None:
                    value._keras_mask = mask
            scope.call(metric.update_state, *args, **kwargs)
        return read(metric)


def result_of(scope: Scope, metric: KerasMetric, state: Sequence[Tensor]) -> Data:
    with holding(scope, metric, state):
        return as_tensors(scope.call(metric.result))
