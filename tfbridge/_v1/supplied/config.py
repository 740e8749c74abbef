"""The part of `tf.config` that TensorFlow 2 dropped."""

from __future__ import annotations

from tfbridge._tf.environment import tf

__all__ = ["experimental_list_devices"]


def experimental_list_devices() -> list[str]:
    task = "/job:localhost/replica:0/task:0"
    names = [device.name for device in tf.config.list_logical_devices()]
    return [name if name.startswith("/job:") else task + name for name in names]
