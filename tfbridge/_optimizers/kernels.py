"""Plain ops in the place of the update kernels that a build of TensorFlow lacks on a GPU.

Such a kernel cannot fall back to the CPU, because it must run where its variables are.
"""

from __future__ import annotations

import functools
from typing import Callable, Dict, Mapping

from tfbridge._base.types import Gradient, Tensor, Variable
from tfbridge._tf import private
from tfbridge._tf.environment import tf

# The new values of a variable and of its slots, by the names of the kernel's inputs.
Values = Dict[str, Tensor]


def has_gpu_kernel(op: str) -> bool:
    return any(kernel.device_type == "GPU" for kernel in private.kernels_for_op(op).kernel)


@functools.lru_cache(maxsize=None)
def is_missing_on_gpu(op: str) -> bool:
    """False in a build without GPU support, where every variable is on a CPU."""
    return has_gpu_kernel("MatMul") and not has_gpu_kernel(op)


def apply_formula(
    name: str, variable: Variable, gradient: Gradient, inputs: Mapping[str, Tensor]
) -> None:
    """Do what the kernel does. A sparse gradient must list each row once.

    A slot that is given as a number has that value before each update, and is not kept.
    """
    state = {"var": variable, **{k: v for k, v in inputs.items() if isinstance(v, tf.Variable)}}
    if isinstance(gradient, tf.IndexedSlices):
        rows = gradient.indices
        old = {key: tf.gather(value, rows) for key, value in state.items()}
        for key, value in FORMULAS[name](grad=gradient.values, **{**inputs, **old}).items():
            if key in state:
                state[key].scatter_update(tf.IndexedSlices(value, rows))
    else:
        old = {key: value.read_value() for key, value in state.items()}
        for key, value in FORMULAS[name](grad=gradient, **{**inputs, **old}).items():
            if key in state:
                state[key].assign(value, read_value=False)


def _momentum(
    var: Tensor, grad: Tensor, accum: Tensor, lr: Tensor, momentum: Tensor, use_nesterov: bool
) -> Values:
    accum = momentum * accum - lr * grad
    return {"accum": accum, "var": var + (momentum * accum - lr * grad if use_nesterov else accum)}


def _summed_momentum(
    var: Tensor, grad: Tensor, accum: Tensor, lr: Tensor, momentum: Tensor, use_nesterov: bool
) -> Values:
    accum = momentum * accum + grad
    return {"accum": accum, "var": var - lr * (grad + momentum * accum if use_nesterov else accum)}


def _rmsprop(
    var: Tensor,
    grad: Tensor,
    ms: Tensor,
    mom: Tensor,
    lr: Tensor,
    rho: Tensor,
    momentum: Tensor,
    epsilon: Tensor,
    mg: Tensor = None,
) -> Values:
    new = {"ms": rho * ms + (1 - rho) * tf.square(grad)}
    spread = new["ms"]
    if mg is not None:
        new["mg"] = rho * mg + (1 - rho) * grad
        spread = spread - tf.square(new["mg"])
    mom = momentum * mom + lr * grad * tf.math.rsqrt(spread + epsilon)
    return {**new, "mom": mom, "var": var - mom}


def _adagrad(var: Tensor, grad: Tensor, accum: Tensor, lr: Tensor, epsilon: Tensor) -> Values:
    accum = accum + tf.square(grad)
    return {"accum": accum, "var": var - lr * grad / (tf.sqrt(accum) + epsilon)}


def _adadelta(
    var: Tensor,
    grad: Tensor,
    accum: Tensor,
    accum_update: Tensor,
    lr: Tensor,
    rho: Tensor,
    epsilon: Tensor,
) -> Values:
    accum = rho * accum + (1 - rho) * tf.square(grad)
    step = tf.sqrt(accum_update + epsilon) * tf.math.rsqrt(accum + epsilon) * grad
    accum_update = rho * accum_update + (1 - rho) * tf.square(step)
    return {"accum": accum, "accum_update": accum_update, "var": var - lr * step}


def _ftrl(
    var: Tensor,
    grad: Tensor,
    accum: Tensor,
    linear: Tensor,
    lr: Tensor,
    l1: Tensor,
    l2: Tensor,
    lr_power: Tensor,
    l2_shrinkage: Tensor = 0.0,
) -> Values:
    grown = accum + tf.square(grad)
    pace, earlier_pace = grown**-lr_power / lr, accum**-lr_power / lr
    linear = linear + grad + 2 * l2_shrinkage * var - (pace - earlier_pace) * var
    beyond_l1 = tf.clip_by_value(linear, -l1, l1) - linear
    var = tf.math.divide_no_nan(beyond_l1, pace + 2 * l2)
    return {"accum": grown, "linear": linear, "var": var}


FORMULAS: Mapping[str, Callable[..., Values]] = {
    "KerasMomentum": _momentum,
    "Momentum": _summed_momentum,
    "RMSProp": _rmsprop,
    "CenteredRMSProp": _rmsprop,
    "AdagradV2": _adagrad,
    "Adadelta": _adadelta,
    "Ftrl": _ftrl,
    "FtrlV2": _ftrl,
}
