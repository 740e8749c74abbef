"""Image ops whose results have changed since 1.15."""

from __future__ import annotations

from typing import Any

from tfbridge._base.types import Tensor
from tfbridge._tf.environment import tf

__all__ = ["non_max_suppression_padded"]


def non_max_suppression_padded(
    boxes: Any,
    scores: Any,
    max_output_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = float("-inf"),
    pad_to_max_output_size: bool = False,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """The indices of the boxes that are kept, and their number, by 1.15's kernel."""
    with tf.compat.v1.name_scope(name, "non_max_suppression_padded"):
        return tf.raw_ops.NonMaxSuppressionV4(
            boxes=boxes,
            scores=scores,
            max_output_size=max_output_size,
            iou_threshold=iou_threshold,
            score_threshold=score_threshold,
            pad_to_max_output_size=pad_to_max_output_size,
        )
