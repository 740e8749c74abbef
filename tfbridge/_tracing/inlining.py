"""Runs the user's own `tf.function`s as plain code inside a step or function.

Called as it is, one would keep its first trace: it would miss a Python value that has changed, do
under `eval` what it did under `train`, and hide its writes from the check for NaN.
"""

from __future__ import annotations

import functools
import inspect
from typing import Any, Callable, ContextManager

import numpy as np

from tfbridge._base import nest
from tfbridge._base.types import Data, Tensor
from tfbridge._base.user_code import installed_package, is_user_defined
from tfbridge._tf import patches, private
from tfbridge._tf.environment import tf
from tfbridge._tf.patches import Patch
from tfbridge._tracing.executor import ExecutorScope

_INLINED = Patch(
    "Calls of the user's own `tf.function`s",
    patches.STEP,
    "They run as a part of the step, so that they keep no trace of their own",
)
_UPDATES = frozenset({"apply_gradients", "minimize"})


def inlining_functions(scope: ExecutorScope) -> ContextManager[None]:
    return _INLINED.intercept(private.Function, "__call__", functools.partial(_call, scope))


def _call(
    __scope: ExecutorScope,
    __original: Callable[..., Any],
    __function: Any,
    *args: Any,
    **kwargs: Any,
) -> Any:
    code = inspect.unwrap(__function.python_function)
    # An installed package's function keeps its trace, unless it may be one that trains.
    may_train = not _UPDATES.isdisjoint(__scope.survey.names)
    if not is_user_defined(code) or (installed_package(code) and not may_train):
        return __original(__function, *args, **kwargs)
    specs = list(__function.input_signature or ())
    tensors = [_as_argument(value, spec) for value, spec in zip(args, specs + [None] * len(args))]
    named = {name: _as_argument(value, None) for name, value in kwargs.items()}
    result = __scope.call(__function.python_function, *tensors, **named)
    return nest.map_leaves(_as_result, result)


def _as_argument(value: Data, spec: object) -> Data:
    """As `tf.function` does, turn arrays and what a signature declares into tensors."""
    if isinstance(spec, tf.TensorSpec):
        return tf.convert_to_tensor(value, spec.dtype)
    return tf.convert_to_tensor(value) if isinstance(value, (np.ndarray, np.generic)) else value


def _as_result(value: Data) -> Tensor:
    is_data = isinstance(value, (int, float, np.ndarray, np.generic, tf.Variable))
    return tf.convert_to_tensor(value) if is_data else value
