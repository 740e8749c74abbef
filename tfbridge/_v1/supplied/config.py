"""The part of `tf.config` that TensorFlow 2 dropped."""

from __future__ import annotations

from tfbridge._environment import tf

__all__ = ["experimental_list_devices"]


def experimental_list_devices() -> list[str]:
    return [device.name for device in tf.config.list_logical_devices()]
