"""Attention, with the base classes and functions from which users build their own mechanisms."""

from tfbridge._v1.supplied.contrib.seq2seq import _attention_cell, _mechanisms, _scores, _shared
from tfbridge._v1.supplied.contrib.seq2seq._attention_cell import AttentionWrapper
from tfbridge._v1.supplied.contrib.seq2seq._attention_state import AttentionWrapperState
from tfbridge._v1.supplied.contrib.seq2seq._mechanisms import (
    AttentionMechanism,
    BahdanauAttention,
    BahdanauMonotonicAttention,
    LuongAttention,
    LuongMonotonicAttention,
)
from tfbridge._v1.supplied.contrib.seq2seq._scores import hardmax, monotonic_attention, safe_cumprod

__all__ = [
    "AttentionMechanism",
    "AttentionWrapper",
    "AttentionWrapperState",
    "BahdanauAttention",
    "BahdanauMonotonicAttention",
    "LuongAttention",
    "LuongMonotonicAttention",
    "_BaseAttentionMechanism",
    "_BaseMonotonicAttentionMechanism",
    "_bahdanau_score",
    "_compute_attention",
    "_luong_score",
    "_maybe_mask_score",
    "_monotonic_probability_fn",
    "_prepare_memory",
    "_zero_state_tensors",
    "hardmax",
    "monotonic_attention",
    "safe_cumprod",
]

_BaseAttentionMechanism = _mechanisms.BaseMechanism
_BaseMonotonicAttentionMechanism = _mechanisms.BaseMonotonicMechanism
_bahdanau_score = _scores.bahdanau_score
_compute_attention = _attention_cell.compute_attention
_luong_score = _scores.luong_score
_maybe_mask_score = _scores.mask_score
_monotonic_probability_fn = _scores.monotonic_alignments
_prepare_memory = _scores.prepare_memory
_zero_state_tensors = _shared.zeros_for
