"""One layer function applied several times, each in a numbered scope."""

from __future__ import annotations

from typing import Any

from tfbridge._v1.overlay import module_at
from tfbridge.errors import ConfigurationError

tf = module_at("")


def _chain(kind: str, inputs: Any, layer: Any, calls: list[Any], options: dict[str, Any]) -> Any:
    scope = options.pop("scope", None)
    function = layer if hasattr(layer, "__name__") else getattr(layer, "func", None)
    stem = getattr(function, "__name__", kind.lower()) if scope is None else scope
    with tf.variable_scope(scope, kind, [inputs]):
        outputs = tf.convert_to_tensor(inputs)
        for number, arguments in enumerate(calls, start=1):
            outputs = layer(outputs, *arguments, scope=stem + f"_{number}", **options)
    return outputs


def repeat(inputs: Any, repetitions: int, layer: Any, *args: Any, **kwargs: Any) -> Any:
    return _chain("Repeat", inputs, layer, [args] * repetitions, kwargs)


def stack(inputs: Any, layer: Any, stack_args: Any, **kwargs: Any) -> Any:
    """Apply `layer` once for each entry of `stack_args`, which holds its positional arguments."""
    if not isinstance(stack_args, (list, tuple)):
        raise ConfigurationError(
            f"stack_args must list each layer's arguments; got {stack_args!r}."
        )
    calls = [entry if isinstance(entry, (list, tuple)) else [entry] for entry in stack_args]
    return _chain("Stack", inputs, layer, calls, kwargs)
