"""Computes one value without touching the user's graph or session."""

from __future__ import annotations

from typing import Callable

from tfbridge._base.types import Array, Tensor
from tfbridge._tf.environment import tf


def evaluate(make_tensor: Callable[[], Tensor]) -> Array:
    if tf.executing_eagerly():
        with tf.device("/cpu:0"):
            return make_tensor().numpy()
    config = tf.compat.v1.ConfigProto(device_count={"GPU": 0})
    with tf.Graph().as_default(), tf.compat.v1.Session(config=config) as session:
        return session.run(make_tensor())
