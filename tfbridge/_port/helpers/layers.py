"""Layers and initializers whose arithmetic is not Keras's."""

from __future__ import annotations

import math
from typing import Any, Callable, Sequence

import keras
import tensorflow as tf


def dropout(
    inputs: tf.Tensor,
    rate: Any = 0.5,
    noise_shape: Any = None,
    seed: int | None = None,
    training: Any = False,
) -> tf.Tensor:
    """Unlike in Keras's layer, `rate` and `training` may be tensors."""
    if tf.is_tensor(training):
        rate = tf.cast(rate, inputs.dtype) * tf.cast(training, inputs.dtype)
    elif not training:
        return inputs
    return tf.nn.dropout(inputs, rate, noise_shape, seed)


class FusedBatchNormalization(keras.layers.BatchNormalization):
    """For inputs of `fused_ranks`, the moving variance is that of a sample, as it was in 1.x."""

    def __init__(self, *args: Any, fused_ranks: Sequence[int] = (4,), **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fused_ranks = fused_ranks

    def call(self, inputs: tf.Tensor, training: bool | None = None) -> tf.Tensor:
        outputs = super().call(inputs, training=training)
        rank = len(inputs.shape)
        if training and self.trainable and rank in self.fused_ranks:
            axes = [axis for axis in range(rank) if axis != self.axis % rank]
            _, variance = tf.nn.moments(inputs, axes)
            count = tf.cast(tf.size(inputs) // tf.size(variance), variance.dtype)
            correction = variance / tf.maximum(count - 1, 1)
            self.moving_variance.assign_add((1 - self.momentum) * correction)
        return outputs


class LayerNorm(keras.layers.Layer):
    """Normalizes each sample as a whole, and has a weight for each channel."""

    def __init__(self, center: bool = True, scale: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.center, self.scale = center, scale

    def build(self, shape: Sequence[Any]) -> None:
        self.beta = self.add_weight(shape[-1:], "zeros", name="beta") if self.center else None
        self.gamma = self.add_weight(shape[-1:], "ones", name="gamma") if self.scale else None

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        mean, variance = tf.nn.moments(inputs, list(range(1, len(inputs.shape))), keepdims=True)
        return tf.nn.batch_normalization(inputs, mean, variance, self.beta, self.gamma, 1e-12)


def resize_images(
    images: Any, size: Any, method: int | str = "bilinear", align_corners: bool = False
) -> tf.Tensor:
    """`tf.image.resize` puts the pixels' centres half a pixel further."""
    ops = {
        "bilinear": tf.raw_ops.ResizeBilinear,
        "nearest": tf.raw_ops.ResizeNearestNeighbor,
        "bicubic": tf.raw_ops.ResizeBicubic,
        "area": tf.raw_ops.ResizeArea,
    }
    images = tf.convert_to_tensor(images)
    if images.shape.rank == 3:
        return resize_images(images[None], size, method, align_corners)[0]
    resize = list(ops.values())[method] if isinstance(method, int) else ops[method]
    return resize(images=images, size=tf.cast(size, tf.int32), align_corners=align_corners)


class StreamingAccuracy(tf.Module):
    """Gives the accuracy of all batches so far: without this one, and with it."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(name)
        self.right = tf.Variable(0.0, trainable=False)
        self.seen = tf.Variable(0.0, trainable=False)

    def __call__(self, labels: tf.Tensor, predictions: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        predictions = tf.reshape(tf.cast(predictions, labels.dtype), tf.shape(labels))
        hits = tf.cast(tf.equal(predictions, labels), tf.float32)
        before = tf.math.divide_no_nan(self.right, self.seen)
        right = self.right.assign_add(tf.reduce_sum(hits))
        return before, right / self.seen.assign_add(tf.cast(tf.size(hits), tf.float32))


def drawn_anew(initializer: keras.Initializer) -> Callable[..., tf.Tensor]:
    """A Keras initializer gives the same values each time, and this gives new ones."""

    def initialize(shape: Sequence[int], dtype: Any = None) -> tf.Tensor:
        return initializer.from_config(initializer.get_config())(shape, dtype)

    return initialize


def variance_scaling(
    factor: float = 2.0, mode: str = "FAN_IN", uniform: bool = False, seed: int | None = None
) -> Callable[..., tf.Tensor]:
    """The initializer of `tf.contrib.layers`, whose normal draws are scaled in its own way."""

    def initialize(shape: Sequence[int], dtype: Any = None) -> tf.Tensor:
        sizes = list(shape) or [1]
        area = math.prod(sizes[:-2])
        fan_in, fan_out = area * sizes[-2:][0], area * sizes[-1]
        fan = {"FAN_IN": fan_in, "FAN_OUT": fan_out, "FAN_AVG": (fan_in + fan_out) / 2}[mode]
        if uniform:
            limit = math.sqrt(3 * factor / fan)
            return tf.random.uniform(shape, -limit, limit, dtype or tf.float32, seed)
        spread = math.sqrt(1.3 * factor / fan)
        return tf.random.truncated_normal(shape, 0, spread, dtype or tf.float32, seed)

    return initialize
