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

_MODULES = (
    "tf_keras.src.optimizers.optimizer",
    "keras.src.optimizers.optimizer",
    "keras.optimizers.optimizer",
    "keras.optimizers.optimizer_experimental.optimizer",
)
_ATTRIBUTE = "_tfbridge_given_rate"
_lr_arguments: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()


class GivenRate:
    def __init__(self, source: Any, start: Any, is_lr_argument: bool) -> None:
        self.source = source
        # The tensor that the optimizer's own variable started from.
        self.start = start
        self.is_lr_argument = is_lr_argument
        # A variable with the source's value at the last update, once there has been one.
        self.last_seen: Any = None


def given_rate(variable: Any) -> GivenRate | None:
    """What the optimizer that owns this rate variable was given, if it was made in our sight."""
    given: GivenRate | None = getattr(variable, "__dict__", {}).get(_ATTRIBUTE)
    return given


def watch_keras() -> None:
    """Start taking notes, now or when such a Keras is imported."""
    with contextlib.suppress(ImportError):  # It comes with TensorFlow.
        wrapt = importlib.import_module("wrapt")

        for name in _MODULES:
            wrapt.register_post_import_hook(_watch, name)


def _watch(module: ModuleType) -> None:
    base = getattr(module, "_BaseOptimizer", None)
    if base is None or not {"_process_kwargs", "_build_learning_rate"} <= set(vars(base)):
        return
    process, build = base._process_kwargs, base._build_learning_rate

    @functools.wraps(process)
    def process_kwargs(optimizer: Any, kwargs: dict[str, Any]) -> Any:
        if kwargs.get("lr") is not None:
            _lr_arguments[optimizer] = kwargs["lr"]
        return process(optimizer, kwargs)

    @functools.wraps(build)
    def build_learning_rate(optimizer: Any, learning_rate: Any) -> Any:
        variable, lr = build(optimizer, learning_rate), _lr_arguments.pop(optimizer, None)
        if variable is not learning_rate:  # A schedule is kept as it is.
            source = learning_rate if lr is None else lr
            if given_rate(source) is not None:  # Another optimizer's rate is meant as a number.
                source = None
            with module.tf.init_scope():
                is_eager = module.tf.executing_eagerly()
                start = variable.read_value() if is_eager else variable.initial_value
            vars(variable)[_ATTRIBUTE] = GivenRate(source, start, lr is not None)
        return variable

    base._process_kwargs, base._build_learning_rate = process_kwargs, build_learning_rate
