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
from tfbridge._tracing.guards.code_reads import reads_of

_INLINED = Patch(
    "Calls of the user's own `tf.function`s",
    patches.STEP,
    "They run as a part of the step, so that they keep no trace of their own",
)
_UPDATES = frozenset({"apply_gradients", "minimize"})
_ONLY_IN_A_GRAPH = frozenset({"gradients", "hessians", "op", "graph"})


def inlining_functions(scope: ExecutorScope) -> ContextManager[None]:
    return _INLINED.intercept(private.Function, "__call__", functools.partial(_call, scope))


def _call(
    __scope: ExecutorScope,
    __original: Callable[..., Any],
    __function: Any,
    *args: Any,
    **kwargs: Any,
) -> Any:
    if not _is_inlined(__scope, inspect.unwrap(__function.python_function)):
        return __original(__function, *args, **kwargs)
    args, kwargs = _as_arguments(__function, args, kwargs)
    result = __scope.call(__function.python_function, *args, **kwargs)
    return nest.map_leaves(_as_result, result, _is_foreign)


def _is_inlined(scope: ExecutorScope, code: Any) -> bool:
    if not is_user_defined(code):
        return False
    if not _UPDATES.isdisjoint(scope.survey.names):  # It may be the one that trains.
        return True
    names = reads_of(code.__code__).attributes if hasattr(code, "__code__") else frozenset()
    needs_a_graph = tf.executing_eagerly() and not _ONLY_IN_A_GRAPH.isdisjoint(names)
    return not (needs_a_graph or installed_package(code))


def _is_foreign(value: object) -> bool:
    """A subclass of a container is the user's own object, and is passed on as it is."""
    return type(value) not in (list, tuple, dict) and not hasattr(value, "_fields")


def _as_arguments(function: Any, args: Any, kwargs: Any) -> tuple[Any, Any]:
    """As `tf.function` does, give new containers, with tensors for arrays and declared inputs."""
    args, kwargs = nest.map_leaves(_as_tensor, (args, kwargs), _is_foreign)
    specs = list(function.input_signature or ())
    if not specs:
        return args, kwargs
    parameters = list(
        inspect.signature(inspect.unwrap(function.python_function)).parameters.values()
    )
    is_bound = function.python_function is not inspect.unwrap(function.python_function)
    if is_bound and parameters and parameters[0].name == "self":
        del parameters[0]
    given = inspect.Signature(parameters).bind(*args, **kwargs)
    given.apply_defaults()
    declared = [_as_declared(value, spec) for value, spec in zip(given.args, specs)]
    return (*declared, *given.args[len(specs) :]), given.kwargs


def _as_tensor(value: Data) -> Data:
    return tf.convert_to_tensor(value) if isinstance(value, (np.ndarray, np.generic)) else value


def _as_declared(value: Data, spec: Any) -> Data:
    if isinstance(spec, tf.TensorSpec):
        tensor = tf.convert_to_tensor(value, spec.dtype)
        if not spec.shape.is_compatible_with(tensor.shape):
            raise ValueError(f"An input of shape {tensor.shape} does not fit the signature {spec}.")
        return tensor if tf.executing_eagerly() else tf.ensure_shape(tensor, spec.shape)
    if isinstance(spec, dict):
        return {key: _as_declared(value[key], inner) for key, inner in spec.items()}
    if isinstance(spec, (list, tuple)):
        return nest.with_leaves(spec, map(_as_declared, value, spec), lambda v: v is not spec)
    return value


def _as_result(value: Data) -> Tensor:
    is_data = isinstance(value, (int, float, str, bytes, np.ndarray, np.generic, tf.Variable))
    return tf.convert_to_tensor(value) if is_data else value
