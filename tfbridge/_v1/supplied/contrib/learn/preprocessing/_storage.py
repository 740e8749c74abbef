"""The file of a `VocabularyProcessor`: JSON, where 1.15 wrote a pickle."""

from __future__ import annotations

import json
import os
from typing import Any

import numpy as np

from tfbridge._tf.environment import tf
from tfbridge._v1.supplied._errors import ArgumentTypeError, FileFormatError, MissingFileError
from tfbridge._v1.supplied.contrib.learn.preprocessing._vocabulary import CategoricalVocabulary

FORMAT_VERSION = 1
_WORD_TYPES = (str, int, float)
_FIELDS: dict[str, Any] = {
    "max_document_length": int,
    "min_frequency": (int, float),
    "tokenizer": (str, type(None)),  # The name of the user's own; it is never looked up.
    "frozen": bool,
    "reversible": bool,
    "words": list,  # By id, so the first is the unknown token.
    "counts": list,
}
# How Python 3 and Python 2 began the pickle.
_PICKLE_STARTS = (b"\x80", b"ccopy_reg\n")
_CONVERSION = """\
import json, tensorflow as tf
text = tf.contrib.learn.preprocessing
p = text.VocabularyProcessor.restore({path!r})
v = p.vocabulary_
words = sorted(v._mapping, key=v._mapping.get)
fields = dict(version=1, max_document_length=int(p.max_document_length),
    min_frequency=p.min_frequency, frozen=v._freeze, reversible=v._support_reverse,
    tokenizer=None if p._tokenizer is text.tokenizer else p._tokenizer.__name__,
    words=words, counts=[v._freq.get(word, 0) for word in words])
with open({path!r} + ".json", "w") as file:
    json.dump(fields, file)"""


def write(filename: Any, vocabulary: Any, **settings: Any) -> None:
    words = (
        sorted(vocabulary._mapping, key=vocabulary._mapping.get) if _is_plain(vocabulary) else []
    )
    if not words or [vocabulary._mapping[word] for word in words] != list(range(len(words))):
        raise ArgumentTypeError(
            f"{vocabulary!r} cannot be saved. Use a CategoricalVocabulary whose ids count from 0."
        )
    for word in words:
        if not isinstance(_native(word), _WORD_TYPES):
            raise ArgumentTypeError(f"The token {word!r} cannot be saved. Use strings or numbers.")
    fields = {
        "version": FORMAT_VERSION,
        **settings,
        "frozen": bool(vocabulary._freeze),
        "reversible": bool(vocabulary._support_reverse),
        "words": words,
        "counts": [vocabulary._freq.get(word, 0) for word in words],
    }
    content = json.dumps(fields, default=_native)
    with tf.io.gfile.GFile(os.fspath(filename), "wb") as file:
        file.write(content.encode("ascii") + b"\n")


def _is_plain(vocabulary: Any) -> bool:
    """A subclass's behaviour would be lost in the file."""
    return type(vocabulary) is CategoricalVocabulary


def _native(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def read(filename: Any) -> tuple[CategoricalVocabulary, dict[str, Any]]:
    """The vocabulary, and all the fields."""
    path = os.fspath(filename)
    if not tf.io.gfile.exists(path):
        raise MissingFileError(f"There is no vocabulary at {path}. Give the path that save got.")
    with tf.io.gfile.GFile(path, "rb") as file:
        content = file.read()
    if content.startswith(_PICKLE_STARTS):
        raise FileFormatError(
            f"{path} is a pickle, as TensorFlow 1.x wrote them. Loading one can run any code, so "
            "tfbridge does not. If you trust it, run this on TensorFlow 1.15 and use the .json "
            f"file in its place:\n\n{_CONVERSION.format(path=path)}"
        )
    try:
        fields = _checked(json.loads(content))
    except ValueError as error:
        raise FileFormatError(
            f"{path} is not a vocabulary that this tfbridge can read: {error}. Save it again."
        ) from None
    unknown, *words = fields["words"]
    vocabulary = CategoricalVocabulary(unknown, fields["reversible"])
    for word, count in zip(words, fields["counts"][1:]):
        if count:
            vocabulary.add(word, count)
        else:
            vocabulary.get(word)
    vocabulary.freeze(fields["frozen"])
    return vocabulary, fields


def _checked(fields: Any) -> dict[str, Any]:
    version = fields.get("version") if isinstance(fields, dict) else None
    if version != FORMAT_VERSION:
        raise ValueError(f"its version is {version}, not {FORMAT_VERSION}")
    for name, kind in _FIELDS.items():
        if name not in fields or not isinstance(fields[name], kind):
            raise ValueError(f"{name} is missing or of the wrong type")
    words, counts = fields["words"], fields["counts"]
    if not (words and all(isinstance(word, _WORD_TYPES) for word in words)):
        raise ValueError("words must list strings or numbers")
    if not len(set(words)) == len(words) == len(counts):
        raise ValueError("each word must be there once, with one count")
    if not all(isinstance(count, (int, float)) for count in counts):
        raise ValueError("counts must list numbers")
    return fields
