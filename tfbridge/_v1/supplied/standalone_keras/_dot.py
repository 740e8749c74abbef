"""The `Dot` layer, over Keras 2.2's `batch_dot`."""

from __future__ import annotations

from typing import Sequence

from tfbridge._base.types import Tensor
from tfbridge._tf.environment import tf
from tfbridge._v1.supplied.standalone_keras.backend import batch_dot
from tfbridge._v1.upstream import upstream

_Real = upstream("keras.layers.Dot")


class Dot(_Real):  # type: ignore[misc,valid-type]
    @tf.autograph.experimental.do_not_convert
    def _merge_function(self, inputs: Sequence[Tensor]) -> Tensor:
        given = [self.axes] * 2 if isinstance(self.axes, int) else self.axes
        axes = [axis % len(each.shape) for axis, each in zip(given, inputs)]
        if self.normalize:
            inputs = [tf.math.l2_normalize(each, axis) for axis, each in zip(axes, inputs)]
        left, right = inputs
        return batch_dot(left, right, axes)
