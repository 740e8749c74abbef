"""Gives resource variables the `initialized_value` that recent versions have taken from them."""

from __future__ import annotations

from tfbridge._tf.environment import tf
from tfbridge._tf.patches import Patch
from tfbridge._v1.lifetimes import WITH_V1
from tfbridge._v1.upstream import upstream

_INITIALIZED_VALUE = Patch(
    "`BaseResourceVariable.initialized_value`",
    WITH_V1,
    "To let one variable start from another, where only reference variables still have the method",
)


def install() -> None:
    # A release whose 1.x class has no method of its own still shares one among all variables.
    method = vars(tf.compat.v1.Variable).get("initialized_value")
    if method is not None:
        base = upstream("python.ops.resource_variable_ops").BaseResourceVariable
        _INITIALIZED_VALUE.set(base, "initialized_value", method)
