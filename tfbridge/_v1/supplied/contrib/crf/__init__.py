"""`tf.contrib.crf`: linear-chain conditional random fields."""

import importlib
from typing import Any

__all__ = [
    "CrfDecodeBackwardRnnCell",
    "CrfDecodeForwardRnnCell",
    "CrfForwardRnnCell",
    "crf_binary_score",
    "crf_decode",
    "crf_log_likelihood",
    "crf_log_norm",
    "crf_multitag_sequence_score",
    "crf_sequence_score",
    "crf_unary_score",
    "viterbi_decode",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(name)
    # Only the cells need Keras 2.
    source = "._cells" if name.endswith("Cell") else "._chain"
    return getattr(importlib.import_module(source, __name__), name)
