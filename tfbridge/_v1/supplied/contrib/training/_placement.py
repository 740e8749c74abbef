"""Strategies for `replica_device_setter`, which choose the parameter server of each variable."""

from __future__ import annotations

import hashlib
from typing import Callable

from tfbridge._base.types import Operation
from tfbridge._v1.overlay import module_at
from tfbridge.errors import ConfigurationError

tf = module_at("")


class RandomStrategy:
    """Goes by a hash of the op's name, so that every worker makes the same choice."""

    def __init__(self, num_ps_tasks: int, seed: int = 0) -> None:
        self._servers, self._seed = num_ps_tasks, seed

    def __call__(self, op: Operation) -> int:
        digest = hashlib.md5(f"{op.name}_{self._seed}".encode()).digest()
        return int.from_bytes(digest, "big") % self._servers


class GreedyLoadBalancingStrategy:
    """Takes the server that has the least load so far."""

    def __init__(self, num_tasks: int, load_fn: Callable[[Operation], float]) -> None:
        self._loads, self._measure = [0.0] * num_tasks, load_fn

    def __call__(self, op: Operation) -> int:
        lightest = self._loads.index(min(self._loads))
        self._loads[lightest] += self._measure(op)
        return lightest


def byte_size_load_fn(op: Operation) -> int:
    """The size of the op's one output."""
    shapes = [output.shape for output in op.outputs]
    if len(shapes) == 1 and not shapes[0].is_fully_defined():
        # A variable is placed before its shape is inferred.
        shapes = [tf.TensorShape(op.get_attr("shape"))]
    if len(shapes) != 1 or not shapes[0].is_fully_defined():
        raise ConfigurationError(
            f"{op.name} has outputs of the shapes {shapes}, so its size is unknown. Use another "
            "load_fn, or leave the op out of ps_ops."
        )
    return op.outputs[0].dtype.size * shapes[0].num_elements()
