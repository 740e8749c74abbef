"""`tf.contrib.cluster_resolver`, which became `tf.distribute.cluster_resolver`."""

from tfbridge._v1.supplied._homes import found_in

# ruff: noqa: F822 (`__getattr__` gives the names)
__all__ = [
    "ClusterResolver",
    "GCEClusterResolver",
    "KubernetesClusterResolver",
    "SimpleClusterResolver",
    "SlurmClusterResolver",
    "TFConfigClusterResolver",
    "TPUClusterResolver",
    "UnionClusterResolver",
]

__getattr__ = found_in(
    "contrib.cluster_resolver",
    __all__,
    ["distribute.cluster_resolver"],
    renamed={"UnionClusterResolver": "UnionResolver"},
)
