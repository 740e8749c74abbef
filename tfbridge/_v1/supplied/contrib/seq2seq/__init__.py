"""`tf.contrib.seq2seq`: decoders, their helpers, attention and beam search."""

import importlib
from typing import Any

from tfbridge._v1.catalog import supplied_names

__all__ = [
    "AttentionMechanism",
    "AttentionWrapper",
    "AttentionWrapperState",
    "BahdanauAttention",
    "BahdanauMonotonicAttention",
    "BasicDecoder",
    "BasicDecoderOutput",
    "BeamSearchDecoder",
    "BeamSearchDecoderOutput",
    "BeamSearchDecoderState",
    "CustomHelper",
    "Decoder",
    "FinalBeamSearchDecoderOutput",
    "GreedyEmbeddingHelper",
    "Helper",
    "InferenceHelper",
    "LuongAttention",
    "LuongMonotonicAttention",
    "SampleEmbeddingHelper",
    "ScheduledEmbeddingTrainingHelper",
    "ScheduledOutputTrainingHelper",
    "TrainingHelper",
    "dynamic_decode",
    "gather_tree",
    "hardmax",
    "monotonic_attention",
    "safe_cumprod",
    "sequence_loss",
    "tile_batch",
]

_SOURCES = (
    "attention_wrapper",
    "basic_decoder",
    "beam_search_decoder",
    "beam_search_ops",
    "decoder",
    "helper",
    "loss",
)


def __getattr__(name: str) -> Any:
    # Each part loads by itself, because attention needs Keras 2 and the rest does not.
    for source in _SOURCES:
        if name in supplied_names(f"contrib.seq2seq.python.ops.{source}"):
            return getattr(importlib.import_module(f".python.ops.{source}", __name__), name)
    raise AttributeError(name)
