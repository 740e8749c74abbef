"""`BatchNormalization` with Keras 2.2's moving averages, which do not lean towards their start."""

from __future__ import annotations

import functools
import warnings
from typing import Any

from tfbridge._base.types import Tensor, Variable
from tfbridge._tf.environment import tf
from tfbridge._v1.upstream import upstream
from tfbridge.errors import VersionDifferenceWarning

_Real = upstream("keras.layers.BatchNormalization")


class BatchNormalization(_Real):  # type: ignore[misc,valid-type]
    _drops_updates = False

    def add_update(self, *args: Any, **kwargs: Any) -> None:
        if not self._drops_updates:
            super().add_update(*args, **kwargs)

    @tf.autograph.experimental.do_not_convert
    def call(self, inputs: Tensor, training: Any = None) -> Tensor:
        phase = self._get_training_value(training)
        is_inference = not tf.is_tensor(phase) and not phase
        # Keras 2.2 has none of these options, so they keep `tf.keras`'s meaning.
        if is_inference or self.renorm or self.virtual_batch_size or len(self.axis) > 1:
            return super().call(inputs, training=training)
        if tf.executing_eagerly() or tf.compat.v1.get_default_graph().building_function:
            _warn_of_plain_averages()
            return super().call(inputs, training=training)
        self._drops_updates = True
        try:
            outputs = super().call(inputs, training=training)
        finally:
            self._drops_updates = False
        mean, variance = self._batch_statistics(tf.cast(inputs, self.moving_mean.dtype))
        self.add_update(_debiased_update(self.moving_mean, mean, self.momentum))
        self.add_update(_debiased_update(self.moving_variance, variance, self.momentum))
        return outputs

    def _batch_statistics(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        rank, channels = len(inputs.shape), self.axis[0]
        others = [axis for axis in range(rank) if axis != channels]
        mean, variance = tf.nn.moments(inputs, others)
        count = tf.cast(tf.reduce_prod(tf.gather(tf.shape(inputs), others)), inputs.dtype)
        # Images went through the fused kernel, whose variance is corrected once already.
        if rank == 4 and (channels == 3 or (channels == 1 and _has_gpu())):
            variance *= count / tf.maximum(count - 1, 1)
        return mean, variance * count / (count - 1 - self.epsilon)


def _has_gpu() -> bool:
    return bool(tf.config.experimental.list_physical_devices("GPU"))


def _debiased_update(average: Variable, value: Tensor, momentum: float) -> Tensor:
    """Set `average` to the weighted mean of the values so far. What it held does not count."""
    total = _decayed_sum(value, average.shape, momentum)
    weight = _decayed_sum(tf.ones((), value.dtype), (), momentum)
    return tf.compat.v1.assign(average, total / weight)


def _decayed_sum(value: Tensor, shape: Any, momentum: float) -> Tensor:
    """Its variable is in no collection and needs no initializer, so that no file has to hold it."""
    with tf.init_scope():
        zeros = tf.zeros(shape, value.dtype)
        state = tf.compat.v1.Variable(
            zeros, trainable=False, collections=[], name="decayed_sum", use_resource=True
        )
    before = tf.cond(state.is_initialized(), state.read_value, lambda: zeros)
    after = before * momentum + value
    with tf.control_dependencies([state.assign(after, read_value=False)]):
        return tf.identity(after)


@functools.lru_cache(maxsize=None)
def _warn_of_plain_averages() -> None:
    warnings.warn(
        "Eagerly and inside a function, standalone Keras's BatchNormalization keeps `tf.keras`'s "
        "moving averages, which approach the data more slowly than Keras 2.2's. Predictions early "
        "in training differ. Call the layer in a plain graph to get Keras 2.2's.",
        VersionDifferenceWarning,
        stacklevel=2,
    )
