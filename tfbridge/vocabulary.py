"""`tf.contrib.learn.preprocessing` of 1.15, for ported scripts. It leaves eager execution on."""

from tfbridge._v1.supplied.contrib.learn.preprocessing import (
    CategoricalVocabulary,
    VocabularyProcessor,
    tokenizer,
)

__all__ = ["CategoricalVocabulary", "VocabularyProcessor", "tokenizer"]
