"""Notes what the optimizers of Keras 2.11 to 2.15 and of tf-keras are given as a learning rate.

They copy a variable, call a function once and drop `lr=`, and keep no trace of any of the three.
An optimizer is usually made before its loop, so its constructor is the only place to learn of them.
Nothing here imports Keras or changes what an optimizer does outside a loop.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import weakref
from types import ModuleType
from typing import Any

from tfbridge._base.types import AnyOptimizer, Tensor, Variable
from tfbridge._tf.patches import Patch

_MODULES = (
    "tf_keras.src.optimizers.optimizer",
    "keras.src.optimizers.optimizer",
    "keras.optimizers.optimizer",
    "keras.optimizers.optimizer_experimental.optimizer",
)
_ATTRIBUTE = "_tfbridge_given_rate"
_lr_arguments: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()


_GIVEN_RATES = Patch(
    "Optimizers' constructor in Keras 2.11 to 2.15 and tf-keras, through an import hook",
    "From `import tfbridge` on",
    "It keeps no trace of `lr=`, or of a rate that is a function or a variable",
)


class GivenRate:
    def __init__(self, source: Any, start: Tensor, is_lr_argument: bool) -> None:
        self.source = source
        # The tensor that the optimizer's own variable started from.
        self.start = start
        self.is_lr_argument = is_lr_argument
        # A variable with the source's value at the last update, once there has been one.
        self.last_seen: Any = None


def given_rate(variable: Variable) -> GivenRate | None:
    """What the optimizer that owns this rate variable was given, if that was noted."""
    given: GivenRate | None = getattr(variable, "__dict__", {}).get(_ATTRIBUTE)
    return given


def watch_keras() -> None:
    """Start taking notes, now or when such a Keras is imported."""
    with contextlib.suppress(ImportError):  # It comes with TensorFlow.
        wrapt = importlib.import_module("wrapt")
        watchers = [_watch]  # A hook cannot be taken back from wrapt, but it can be emptied.
        _GIVEN_RATES.on_undo(watchers.clear)
        for name in _MODULES:
            wrapt.register_post_import_hook(lambda module: [w(module) for w in watchers], name)


def _watch(module: ModuleType) -> None:
    base = getattr(module, "_BaseOptimizer", None)
    if base is None or not {"_process_kwargs", "_build_learning_rate"} <= set(vars(base)):
        return
    process, build = base._process_kwargs, base._build_learning_rate

    @functools.wraps(process)
    def process_kwargs(optimizer: AnyOptimizer, kwargs: dict[str, Any]) -> Any:
        if kwargs.get("lr") is not None:
            _lr_arguments[optimizer] = kwargs["lr"]
        return process(optimizer, kwargs)

    @functools.wraps(build)
    def build_learning_rate(optimizer: AnyOptimizer, learning_rate: object) -> Variable:
        variable, lr = build(optimizer, learning_rate), _lr_arguments.pop(optimizer, None)
        if variable is not learning_rate:  # A schedule is kept as it is.
            source = learning_rate if lr is None else lr
            if given_rate(source) is not None:  # Another optimizer's rate is meant as a number.
                source = None
            with module.tf.init_scope():
                is_eager = module.tf.executing_eagerly()
                start = variable.read_value() if is_eager else variable.initial_value
            _GIVEN_RATES.mark(variable, _ATTRIBUTE, GivenRate(source, start, lr is not None))
        return variable

    _GIVEN_RATES.set(base, "_process_kwargs", process_kwargs)
    _GIVEN_RATES.set(base, "_build_learning_rate", build_learning_rate)
