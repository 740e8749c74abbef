"""Calls a concrete function with eager execution on: by its name in the runtime, or publicly."""

from __future__ import annotations

from typing import Any, Callable, Sequence

import numpy as np

from tfbridge._base.types import Array, ConcreteFunction, Tensor, TensorSpec
from tfbridge._executors import inline_policy
from tfbridge._executors.eager_values import eagerly
from tfbridge._tf import capabilities, private, self_tests
from tfbridge._tf.environment import tf
from tfbridge._tracing.outputs import to_numpy

Call = Callable[[Sequence[Any]], Sequence[Any]]

_ONE_THREAD = "SINGLE_THREADED_EXECUTOR"


def make_call(concrete: ConcreteFunction, specs: Sequence[TensorSpec], is_small: bool) -> Call:
    """A function from host values to the host values of the results."""

    def publicly(parts: Sequence[Array]) -> list[Array]:
        with eagerly():
            tensors = [tf.convert_to_tensor(part, spec.dtype) for part, spec in zip(parts, specs)]
            return [to_numpy(result) for result in concrete(*tensors)]

    if why_not_by_name() or not _has_fixed_captures(concrete):
        return publicly
    return _by_name(concrete, specs, is_small)


def _has_fixed_captures(concrete: ConcreteFunction) -> bool:
    """A distributed variable or a value that is captured at call time needs TensorFlow's care."""
    return not concrete.graph.deferred_external_captures and not any(
        getattr(tensor, "is_packed", False) for tensor in concrete.captured_inputs
    )


def _attributes(options: Any, concrete: ConcreteFunction, is_small: bool) -> tuple[Any, ...]:
    config = tf.compat.v1.ConfigProto.FromString(options.config_proto_serialized)
    executor = options.executor_type or ""
    can_choose = capabilities.takes_options_for_each_call()
    if can_choose and inline_policy.is_cpu_only(tf.config.list_logical_devices()):
        inline_policy.without_fusion(config)
        is_free = is_small and not (executor or inline_policy.has_thread_settings(config))
        ops = concrete.graph.get_operations()
        # That executor can wait for ever on a function within a function, such as a branch.
        if is_free and not any(map(inline_policy.may_call, ops)) and inline_policy.never_waits(ops):
            executor = config.experimental.executor_type = _ONE_THREAD
    return "executor_type", executor, "config_proto", config.SerializeToString()


def _by_name(concrete: ConcreteFunction, specs: Sequence[TensorSpec], is_small: bool) -> Call:
    context, execute, tensor_of = private.context(), private.quick_execute, private.EagerTensor
    name, count = tf.compat.as_str(concrete.name), len(concrete.outputs)
    captured, dtypes = list(concrete.captured_inputs), [s.dtype.as_datatype_enum for s in specs]
    # The user's options, which `tf.config` replaces, and the attributes that were made from them.
    settings: tuple[Any, Any] = (None, None)
    to_host = tensor_of.numpy if capabilities.numpy_method_copies() else to_numpy

    def call(parts: Sequence[Array]) -> Sequence[Array]:
        nonlocal settings
        options = context.function_call_options
        if options is not settings[0]:
            settings = options, _attributes(options, concrete, is_small)
        # Given a device, even the empty default, a new tensor is copied there at great cost.
        device = context.device_name or None
        inputs = [
            part if type(part) is tensor_of else tensor_of(part, device, dtype)
            for part, dtype in zip(parts, dtypes)
        ]
        try:
            return list(map(to_host, execute(name, count, inputs + captured, settings[1], context)))
        except tf.errors.OpError:
            if settings[1][1] == _ONE_THREAD:
                _fail_again(concrete, inputs)
            raise

    return call


def _fail_again(concrete: ConcreteFunction, inputs: Sequence[Tensor]) -> None:
    """The one-thread executor does not name the op. The other does, and is then undone."""
    with eagerly():
        saved = [(variable, variable.read_value()) for variable in concrete.variables]
        try:
            concrete(*inputs)
        except tf.errors.OpError as error:
            raise error from None
        finally:
            for variable, value in saved:
                variable.assign(value, read_value=False)


def _probe() -> bool:
    with eagerly():
        offset, specs = tf.constant(1.0), [tf.TensorSpec([None]), tf.TensorSpec(())]
        function = tf.function(lambda x, n: [(x + offset) * n, x[1]], specs, autograph=False)
        concrete = function.get_concrete_function()
        parts = [np.arange(4, dtype="float32")[::2], np.array(4, "float32")]
        values, last = _by_name(concrete, specs, True)(parts)
        return bool(values.tolist() == [4, 12] and last == 2 and _has_fixed_captures(concrete))


def why_not_by_name() -> str | None:
    return self_tests.why_not(_probe)
