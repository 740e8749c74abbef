"""`tf.contrib.staging`."""

from tfbridge._v1.upstream import upstream

__all__ = ["StagingArea"]

StagingArea = upstream("python.ops.data_flow_ops").StagingArea
