"""What is made inside a graph's `while_loop`, such as that of `dynamic_rnn`, works as on 1.15."""

from __future__ import annotations

import functools
from typing import Any, Callable

from tfbridge._base.types import Tensor
from tfbridge._tf.environment import tf
from tfbridge._tf.patches import Patch
from tfbridge._v1.lifetimes import WITH_V1
from tfbridge._v1.upstream import upstream

_PENALTIES = Patch(
    "`_LazyEvalTensor`, in which `get_variable` keeps a regularizer's penalty",
    WITH_V1,
    "In graph mode the penalty is a tensor outside every loop, so that it can be fetched",
)
_DRAWS = Patch(
    "`random_seed.get_seed`, and a 1.x `while_loop` in which an op has a seed of its own",
    WITH_V1,
    "That loop runs one iteration at a time, so that each step gets the same draws in every run",
)


def enclosing_loop() -> Any:
    """The context of the innermost 1.x `while_loop` that is being built, if there is one."""
    context = tf.compat.v1.get_default_graph()._get_control_flow_context()
    return upstream("python.ops.control_flow_util").GetContainingWhileContext(context)


def _serialize(loop: Any) -> None:
    """Keep the iterations of a loop that is being built from overlapping."""
    if loop.parallel_iterations == 1:
        return
    loop._parallel_iterations = 1  # Ops that enter the loop later take it from here.
    one = tf.compat.v1.AttrValue(i=1)
    graph = tf.compat.v1.get_default_graph()
    for name in loop._values:
        op = graph.get_operation_by_name(name.partition(":")[0])
        if op.type in ("Enter", "RefEnter") and op.get_attr("frame_name").decode() == loop.name:
            op._set_attr("parallel_iterations", one)


def _order_seeded_draws() -> None:
    seeds = upstream("python.framework.random_seed")
    original = seeds.get_seed

    @functools.wraps(original)
    def get_seed(op_seed: int | None) -> Any:
        # Overlapping iterations share the op's generator, and take from it in any order.
        loop = None if op_seed is None or tf.executing_eagerly() else enclosing_loop()
        while loop is not None:
            _serialize(loop)
            loop = loop.outer_context and loop.outer_context.GetWhileContext()
        return original(op_seed)

    _DRAWS.set(seeds, "get_seed", get_seed)


def _lift_penalties() -> None:
    scopes = upstream("python.ops.variable_scope")
    lazy = getattr(scopes, "_LazyEvalTensor", None)
    if lazy is None:  # This release makes the penalty as 1.15 does.
        return

    def penalty(make: Callable[[], Tensor]) -> Tensor:
        if tf.compat.v1.executing_eagerly_outside_functions():
            return lazy(make)
        with tf.init_scope():
            return make()

    _PENALTIES.set(scopes, "_LazyEvalTensor", penalty)


def install() -> None:
    """Make both changes to TensorFlow 2."""
    _order_seeded_draws()
    _lift_penalties()
