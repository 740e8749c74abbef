"""Keras 2.2 reduces each batch to one number, and weighs that by the size of the batch."""

from __future__ import annotations

import contextlib
import functools
from typing import Any, Callable, Iterator

from tfbridge._base.types import Model, Tensor
from tfbridge._tf.environment import tf


def _batch_size(model: Model) -> Tensor:
    return tf.shape(tf.nest.flatten(model.inputs)[0])[0]


@contextlib.contextmanager
def output_losses_by_batch(model: Model) -> Iterator[None]:
    """Inside the block, what Keras adds to the mean loss of an output counts once per sample."""
    means = [(endpoint, endpoint.output_loss_metric) for endpoint in model._training_endpoints]
    try:
        for endpoint, mean in means:
            if mean is not None:
                size = _batch_size(model)
                endpoint.output_loss_metric = functools.partial(mean, sample_weight=size)
        yield
    finally:
        for endpoint, mean in means:
            endpoint.output_loss_metric = mean


@contextlib.contextmanager
def metric_by_batch(model: Model, metric: Any, factors: Any) -> Iterator[None]:
    """Inside the block, a metric's function gives every sample the mean of its batch.

    `factors` are the mask and the sample weights, each of which may be None.
    """
    function: Callable[..., Tensor] = metric._fn

    def for_each_sample(*args: Any, **kwargs: Any) -> Tensor:
        values = tf.cast(function(*args, **kwargs), metric.dtype)
        for factor in (factor for factor in factors if factor is not None):
            # Both start with the batch axis, and transposing lets that one broadcast.
            factor = tf.cast(factor, metric.dtype)
            values = tf.transpose(tf.transpose(values) * tf.transpose(factor))
        return tf.fill([_batch_size(model)], tf.reduce_mean(values))

    vars(metric)["_fn"] = tf.autograph.experimental.do_not_convert(for_each_sample)
    try:
        yield
    finally:
        vars(metric)["_fn"] = function
