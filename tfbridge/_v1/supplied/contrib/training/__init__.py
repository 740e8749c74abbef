"""`tf.contrib.training`. `train` and the repeated evaluation come from the tf-slim package."""

from tfbridge._v1.supplied.contrib._hparams import HParams, parse_values
from tfbridge._v1.supplied.contrib._train_op import (
    add_gradients_summaries,
    clip_gradient_norms,
    clip_gradient_norms_fn,
    create_train_op,
    multiply_gradients,
)
from tfbridge._v1.supplied.contrib.training._buckets import bucket, bucket_by_sequence_length
from tfbridge._v1.supplied.contrib.training._placement import (
    GreedyLoadBalancingStrategy,
    RandomStrategy,
    byte_size_load_fn,
)
from tfbridge._v1.supplied.contrib.training._sampling import (
    rejection_sample,
    resample_at_rate,
    stratified_sample,
    weighted_resample,
)
from tfbridge._v1.upstream import upstream

__all__ = [
    "GreedyLoadBalancingStrategy",
    "HParams",
    "RandomStrategy",
    "StopAfterNEvalsHook",
    "add_gradients_summaries",
    "bucket",
    "bucket_by_sequence_length",
    "byte_size_load_fn",
    "checkpoints_iterator",
    "clip_gradient_norms",
    "clip_gradient_norms_fn",
    "create_train_op",
    "evaluate_once",
    "get_or_create_eval_step",
    "multiply_gradients",
    "parse_values",
    "rejection_sample",
    "resample_at_rate",
    "stratified_sample",
    "wait_for_new_checkpoint",
    "weighted_resample",
]

_checkpoints = upstream("python.training.checkpoint_utils")
checkpoints_iterator = _checkpoints.checkpoints_iterator
wait_for_new_checkpoint = _checkpoints.wait_for_new_checkpoint

_evaluation = upstream("python.training.evaluation")
StopAfterNEvalsHook = _evaluation._StopAfterNEvalsHook
evaluate_once = _evaluation._evaluate_once
get_or_create_eval_step = _evaluation._get_or_create_eval_step
