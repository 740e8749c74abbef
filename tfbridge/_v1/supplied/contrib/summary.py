"""`tf.contrib.summary`. TensorFlow 2 keeps its ops in a private module."""

from __future__ import annotations

from tfbridge._base.types import Tensor
from tfbridge._tf.environment import tf
from tfbridge._v1.supplied._homes import found_in
from tfbridge._v1.upstream import upstream

# ruff: noqa: F822 (`__getattr__` gives the names that are not defined here)
__all__ = [
    "SummaryWriter",
    "all_summary_ops",
    "always_record_summaries",
    "audio",
    "create_file_writer",
    "create_summary_file_writer",
    "eval_dir",
    "flush",
    "generic",
    "graph",
    "histogram",
    "image",
    "import_event",
    "initialize",
    "never_record_summaries",
    "record_summaries_every_n_global_steps",
    "scalar",
    "should_record_summaries",
    "summary_writer_initializer_op",
]

_HOME = "python.ops.summary_ops_v2"
__getattr__ = found_in(
    "contrib.summary",
    __all__,
    [_HOME],
    renamed={"all_summary_ops": "all_v2_summary_ops", "graph": "graph_v1"},
)


def should_record_summaries() -> Tensor:
    """False until a block turns recording on, with a writer or without. TF2's starts as True."""
    state = upstream(f"{_HOME}._summary_state")
    asked, on_this_replica = (
        condition() if callable(condition) else condition
        for condition in (state.is_recording, state.is_recording_distribution_strategy)
    )
    return tf.logical_and(on_this_replica, False if asked is None else asked)
