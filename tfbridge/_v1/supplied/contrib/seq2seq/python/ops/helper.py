"""The helpers of `BasicDecoder`."""

from tfbridge._v1.supplied.contrib.seq2seq._helpers import (
    CustomHelper,
    GreedyEmbeddingHelper,
    Helper,
    InferenceHelper,
    SampleEmbeddingHelper,
    bernoulli_sample,
    categorical_sample,
)
from tfbridge._v1.supplied.contrib.seq2seq._shared import swap_batch_and_time
from tfbridge._v1.supplied.contrib.seq2seq._teacher_forcing import (
    ScheduledEmbeddingTrainingHelper,
    ScheduledOutputTrainingHelper,
    TrainingHelper,
    array_of_steps,
)

__all__ = [
    "CustomHelper",
    "GreedyEmbeddingHelper",
    "Helper",
    "InferenceHelper",
    "SampleEmbeddingHelper",
    "ScheduledEmbeddingTrainingHelper",
    "ScheduledOutputTrainingHelper",
    "TrainingHelper",
    "_transpose_batch_time",
    "_unstack_ta",
    "bernoulli_sample",
    "categorical_sample",
]

_transpose_batch_time = swap_batch_and_time
_unstack_ta = array_of_steps
