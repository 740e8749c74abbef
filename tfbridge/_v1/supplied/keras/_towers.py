"""One model that shares each batch out among several devices."""

from __future__ import annotations

import functools
from typing import Any, Sequence

from tfbridge._base.types import Model, Tensor
from tfbridge._tf.environment import tf
from tfbridge._v1.upstream import upstream
from tfbridge.errors import ConfigurationError


def _share(batch: Tensor, tower: int, towers: int) -> Tensor:
    """The last tower also takes what is left over."""
    size = tf.shape(batch)[0] // towers
    return batch[tower * size : None if tower == towers - 1 else (tower + 1) * size]


def on_devices(models: Any, model: Model, devices: Sequence[str], merge_on: str | None) -> Model:
    layers = upstream("keras.layers")
    results = []
    for tower, device in enumerate(devices):
        place = {"tower": tower, "towers": len(devices)}
        with tf.device(device):
            shares = [layers.Lambda(_share, arguments=place)(given) for given in model.inputs]
            results.append(tf.nest.flatten(model(shares if len(shares) > 1 else shares[0])))
    names = list(model.output_names)
    names = [
        f"{name}_{names[: index + 1].count(name)}" if names.count(name) > 1 else name
        for index, name in enumerate(names)
    ]
    with tf.device(merge_on or devices[0]):
        join = functools.partial(layers.concatenate, axis=0)
        outputs = [join(list(parts), name=name) for name, parts in zip(names, zip(*results))]
    return models.Model(model.inputs, outputs)


def on_gpus(models: Any, model: Model, gpus: Any, cpu_merge: bool, cpu_relocation: bool) -> Model:
    """`models` is the module whose `Model` and `clone_model` are to be used."""
    session = upstream("keras.backend").get_session()
    present = sum(device.device_type == "GPU" for device in session.list_devices())
    count = present if gpus is None else gpus
    numbers = list(count if isinstance(count, (list, tuple)) else range(count))
    if len(numbers) < 2 or max(numbers) >= present:
        raise ConfigurationError(
            f"multi_gpu_model needs two or more GPUs of this machine, which has {present}, and was "
            f"given gpus={gpus!r}. With fewer, use the model itself."
        )
    if cpu_relocation:
        with tf.device("/cpu:0"):
            model = models.clone_model(model)
    devices = [f"/gpu:{number}" for number in numbers]
    return on_devices(models, model, devices, "/cpu:0" if cpu_merge else None)
