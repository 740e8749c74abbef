"""`tf.contrib.learn.preprocessing`: from text to rows of word ids, and back."""

from __future__ import annotations

import itertools
import re
from typing import Any, Iterable, Iterator

import numpy as np

from tfbridge._v1.supplied.contrib.learn.preprocessing import _storage
from tfbridge._v1.supplied.contrib.learn.preprocessing._vocabulary import CategoricalVocabulary
from tfbridge.errors import ConfigurationError

__all__ = ["CategoricalVocabulary", "VocabularyProcessor", "tokenizer"]

_ACRONYM = "[A-Z][A-Z]+(?![a-z])"
_CAMEL_HUMP = "[A-Z][a-z]+(?=[A-Z])"
_WORD = r"[-\w']+"
_TOKEN = re.compile(f"{_ACRONYM}|{_CAMEL_HUMP}|{_WORD}")


def tokenizer(iterator: Iterable[str]) -> Iterator[list[str]]:
    return (_TOKEN.findall(document) for document in iterator)


class VocabularyProcessor:
    """Turns each document into `max_document_length` ids, cut off or padded with 0."""

    def __init__(
        self,
        max_document_length: int,
        min_frequency: int = 0,
        vocabulary: Any = None,
        tokenizer_fn: Any = None,
    ) -> None:
        self.max_document_length, self.min_frequency = max_document_length, min_frequency
        self.vocabulary_ = vocabulary or CategoricalVocabulary()
        self._tokenizer = tokenizer_fn or tokenizer

    def fit(self, raw_documents: Any, unused_y: Any = None) -> VocabularyProcessor:
        for token in itertools.chain.from_iterable(self._tokenizer(raw_documents)):
            self.vocabulary_.add(token)
        if self.min_frequency > 0:
            self.vocabulary_.trim(self.min_frequency)
        self.vocabulary_.freeze()
        return self

    def fit_transform(self, raw_documents: Any, unused_y: Any = None) -> Iterator[Any]:
        return self.fit(raw_documents).transform(raw_documents)

    def transform(self, raw_documents: Any) -> Iterator[Any]:
        for tokens in self._tokenizer(raw_documents):
            length = self.max_document_length
            ids = [self.vocabulary_.get(token) for token in itertools.islice(tokens, length)]
            yield np.array(ids + [0] * (length - len(ids)), np.int64)

    def reverse(self, documents: Any) -> Iterator[str]:
        return (" ".join(map(self.vocabulary_.reverse, ids)) for ids in documents)

    def save(self, filename: Any) -> None:
        """Write JSON. Of a tokenizer of your own, only the name is kept."""
        name = getattr(self._tokenizer, "__name__", type(self._tokenizer).__name__)
        _storage.write(
            filename,
            self.vocabulary_,
            max_document_length=self.max_document_length,
            min_frequency=self.min_frequency,
            tokenizer=None if self._tokenizer is tokenizer else name,
        )

    @classmethod
    def restore(cls, filename: Any, tokenizer_fn: Any = None) -> VocabularyProcessor:
        vocabulary, fields = _storage.read(filename)
        if fields["tokenizer"] is not None and tokenizer_fn is None:
            raise ConfigurationError(
                f"{filename} was made with the tokenizer {fields['tokenizer']!r}, and the file "
                "holds no code. Pass that function: restore(filename, tokenizer_fn=...)."
            )
        return cls(fields["max_document_length"], fields["min_frequency"], vocabulary, tokenizer_fn)
