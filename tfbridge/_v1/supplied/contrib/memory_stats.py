"""`tf.contrib.memory_stats`: tensors that report on a GPU's memory each time they are run."""

from __future__ import annotations

from typing import Callable

import numpy as np

from tfbridge._base.types import Tensor
from tfbridge._tf.environment import tensorflow_version, tf
from tfbridge._v1.upstream import upstream
from tfbridge.errors import UnsupportedError

__all__ = ["BytesInUse", "BytesLimit", "MaxBytesInUse"]


def BytesInUse() -> Tensor:
    return _gauge("BytesInUse", lambda gpu: _memory_info(gpu)["current"])


def MaxBytesInUse() -> Tensor:
    return _gauge("MaxBytesInUse", lambda gpu: _memory_info(gpu)["peak"])


def BytesLimit() -> Tensor:
    def limit(gpu: str) -> int:
        devices = upstream("python.client.device_lib").list_local_devices()
        return int({device.name: device.memory_limit for device in devices}[f"/device:{gpu}"])

    return _gauge("BytesLimit", limit)


def _memory_info(gpu: str) -> dict[str, int]:
    if not hasattr(tf.config.experimental, "get_memory_info"):
        raise UnsupportedError(
            f"TensorFlow {tensorflow_version()} does not report on the memory of {gpu}. "
            "tf.contrib.memory_stats needs 2.5 or later."
        )
    return dict(tf.config.experimental.get_memory_info(gpu))


def _gauge(name: str, measure: Callable[[str], int]) -> Tensor:
    """Measures the GPU of the enclosing `tf.device`, or the first. With no such GPU it is 0."""
    device = tf.DeviceSpec.from_string(tf.identity(0).device)
    index = device.device_index or 0

    def read() -> np.int64:
        exists = index < len(tf.config.get_visible_devices("GPU"))
        return np.int64(measure(f"GPU:{index}") if exists and device.device_type != "CPU" else 0)

    with tf.device("/cpu:0"):
        return tf.reshape(tf.numpy_function(read, [], tf.int64), [], name=name)
