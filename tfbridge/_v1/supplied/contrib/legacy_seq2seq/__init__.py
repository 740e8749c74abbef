"""`tf.contrib.legacy_seq2seq`: decoders and losses over lists with a tensor for each time step."""

from tfbridge._v1.supplied.contrib.legacy_seq2seq._attention import attention_decoder
from tfbridge._v1.supplied.contrib.legacy_seq2seq._losses import (
    model_with_buckets,
    sequence_loss,
    sequence_loss_by_example,
)
from tfbridge._v1.supplied.contrib.legacy_seq2seq._plain import (
    basic_rnn_seq2seq,
    rnn_decoder,
    tied_rnn_seq2seq,
)
from tfbridge._v1.supplied.contrib.legacy_seq2seq._symbols import (
    embedding_attention_decoder,
    embedding_attention_seq2seq,
    embedding_rnn_decoder,
    embedding_rnn_seq2seq,
    embedding_tied_rnn_seq2seq,
    greedy_feedback,
    one2many_rnn_seq2seq,
)

__all__ = [
    "_extract_argmax_and_embed",
    "attention_decoder",
    "basic_rnn_seq2seq",
    "embedding_attention_decoder",
    "embedding_attention_seq2seq",
    "embedding_rnn_decoder",
    "embedding_rnn_seq2seq",
    "embedding_tied_rnn_seq2seq",
    "model_with_buckets",
    "one2many_rnn_seq2seq",
    "rnn_decoder",
    "sequence_loss",
    "sequence_loss_by_example",
    "tied_rnn_seq2seq",
]

_extract_argmax_and_embed = greedy_feedback
