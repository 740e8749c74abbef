"""`tf.contrib.tpu`, which became `tf.tpu` and `tf.estimator.tpu`."""

from tfbridge._v1.supplied._homes import found_in

# ruff: noqa: F822 (`__getattr__` gives the names)
__all__ = [
    "CrossShardOptimizer",
    "DeviceAssignment",
    "InfeedQueue",
    "InputPipelineConfig",
    "RunConfig",
    "TPUConfig",
    "TPUEstimator",
    "TPUEstimatorSpec",
    "Topology",
    "batch_parallel",
    "bfloat16_scope",
    "core",
    "cross_replica_sum",
    "device_assignment",
    "export_estimator_savedmodel",
    "infeed_dequeue",
    "infeed_dequeue_tuple",
    "infeed_enqueue",
    "infeed_enqueue_tuple",
    "initialize_system",
    "outfeed_dequeue",
    "outfeed_dequeue_tuple",
    "outfeed_enqueue",
    "outfeed_enqueue_tuple",
    "outside_compilation",
    "repeat",
    "replicate",
    "rewrite",
    "shard",
    "shutdown_system",
    "while_loop",
]

# Estimator's come last, so that the others work without its package.
__getattr__ = found_in(
    "contrib.tpu",
    __all__,
    [
        "tpu",
        "python.tpu.bfloat16",
        "python.tpu.device_assignment",
        "python.tpu.topology",
        "python.tpu.tpu_feed",
        "python.tpu.training_loop",
        "python.tpu.ops.tpu_ops",
        "estimator.tpu",
        "python.estimator.tpu.tpu_estimator",
    ],
)
