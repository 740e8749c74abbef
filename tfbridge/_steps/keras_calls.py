"""Shows the table of differences which parts of Keras a step calls."""

from __future__ import annotations

import contextlib
from typing import Iterator

from tfbridge._tf import patches
from tfbridge._tf.differences import KerasCalls
from tfbridge._tf.extensions import observing_ops
from tfbridge._tf.keras.layers import is_layer
from tfbridge._tf.patches import Patch
from tfbridge._tracing.executor import ExecutorScope

_TRAINING_VALUE = "_get_training_value"


_NORMALIZATION = Patch(
    "`BatchNormalization._get_training_value`",
    patches.STEP,
    "To warn of a frozen layer, which acts in another way on 1.15",
)


@contextlib.contextmanager
def checking_keras_calls(scope: ExecutorScope) -> Iterator[None]:
    calls, watching = KerasCalls(), scope.watching
    kinds = {kind for layer in filter(is_layer, scope.reached()) for kind in type(layer).__mro__}

    @contextlib.contextmanager
    def watching_too() -> Iterator[None]:
        with watching(), observing_ops(calls.note_op):
            yield

    with contextlib.ExitStack() as stack:
        for kind in kinds:
            if _TRAINING_VALUE in vars(kind):
                stack.enter_context(
                    _NORMALIZATION.intercept(kind, _TRAINING_VALUE, calls.note_normalization)
                )
        stack.enter_context(observing_ops(calls.note_op))
        stack.callback(setattr, scope, "watching", watching)
        scope.watching = watching_too
        yield
    calls.check(scope)
