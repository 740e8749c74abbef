"""contrib.learn.preprocessing, and the file that a vocabulary is saved in."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import tensorflow

import tfbridge.v1 as tf
from tfbridge import TfBridgeError
from tfbridge._v1.supplied.contrib.learn import preprocessing as supplied

SAMPLE = Path(__file__).parent / "samples" / "vocabulary-1.json"
SAMPLE_TEXT = ["café b a", "b café b"]
TEXT = ["the HTTPServer isn't well-known, the end", "CamelCaseWord z y z y the USA2 naïve_1", ""]


def processor(*arguments, **options):
    return tf.contrib.learn.preprocessing.VocabularyProcessor(*arguments, **options)


def restore(path, **options):
    return tf.contrib.learn.preprocessing.VocabularyProcessor.restore(str(path), **options)


def letters(documents):
    return (list(document) for document in documents)


@pytest.mark.parametrize("options", [{}, {"min_frequency": 1}, {"tokenizer_fn": letters}])
def test_ids(options, like_1_15):
    fitted = processor(6, **options)
    ids = np.array([*fitted.fit_transform(TEXT), *fitted.transform(["z unseen the"])])
    vocabulary = fitted.vocabulary_
    like_1_15(
        [ids, ids.dtype.name, list(fitted.reverse(ids)), len(vocabulary), vocabulary._mapping]
    )


def test_transform_before_fit_learns_only_what_fits():
    unfitted = processor(2)
    assert np.array(list(unfitted.transform(["a b c", "d a"]))).tolist() == [[1, 2], [3, 1]]


def test_trim():
    vocabulary = tf.contrib.learn.preprocessing.CategoricalVocabulary("?")
    for word, count in [("rare", 1), ("b", 2), ("a", 2), (7, 2), ("c", 3), ("often", 4), ("?", 3)]:
        vocabulary.add(word, count)
    vocabulary.trim(1, 4)
    assert [vocabulary.reverse(i) for i in range(len(vocabulary))] == ["?", "c", 7, "a", "b"]


def test_save_and_restore(tmp_path):
    processor(np.int64(4), 1).fit(SAMPLE_TEXT).save(str(tmp_path / "vocab"))
    assert next(restore(tmp_path / "vocab").transform(["a café b"])).tolist() == [0, 2, 1, 0]


@pytest.mark.overlay
def test_the_committed_sample_is_read_and_written(tmp_path):
    assert list(restore(SAMPLE).reverse([[2, 1, 0]])) == ["café b <UNK>"]
    for source in (restore(SAMPLE), processor(4, 1).fit(SAMPLE_TEXT)):
        source.save(tmp_path / "vocab")
        assert json.loads((tmp_path / "vocab").read_text()) == json.loads(SAMPLE.read_text())


@pytest.mark.overlay
def test_an_own_tokenizer_must_be_given_again(tmp_path):
    processor(2, tokenizer_fn=letters).fit(["ab"]).save(tmp_path / "vocab")
    with pytest.raises(ValueError, match=r"'letters'.*tokenizer_fn="):
        restore(tmp_path / "vocab")
    assert next(restore(tmp_path / "vocab", tokenizer_fn=letters).transform(["ba"])).tolist() == [
        2,
        1,
    ]


@pytest.mark.overlay
def test_tokens_that_json_would_change_are_refused(tmp_path):
    with pytest.raises(TypeError, match=r"\(1, 2\)"):
        processor(2, tokenizer_fn=letters).fit([[(1, 2)]]).save(tmp_path / "vocab")
    assert not (tmp_path / "vocab").exists()


@pytest.mark.overlay
@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ('"version": 1', '"version": 2', "version is 2"),
        ("]}", "", "Expecting"),
        ('"frozen"', '"cold"', "frozen is missing"),
        ('"b"', '"<UNK>"', "once"),
        ('"b"', "[]", "strings or numbers"),
        ("3, 2", '"3", 2', "counts"),
    ],
)
def test_a_damaged_file_is_named(tmp_path, old, new, problem):
    (tmp_path / "vocab").write_text(SAMPLE.read_text().replace(old, new))
    with pytest.raises(TfBridgeError, match=f"vocab is not.*{problem}"):
        restore(tmp_path / "vocab")


@pytest.mark.overlay
def test_a_pickle_is_not_loaded(tmp_path):
    class LeavesAMark:
        def __reduce__(self):
            return open, (str(tmp_path / "mark"), "w")

    (tmp_path / "vocab").write_bytes(pickle.dumps(LeavesAMark()))
    with pytest.raises(TfBridgeError, match="is a pickle"):
        restore(tmp_path / "vocab")
    assert not (tmp_path / "mark").exists()


@pytest.mark.skipif(
    not tensorflow.__version__.startswith("1."), reason="Only 1.15 writes the pickle"
)
def test_the_conversion_in_the_error_works_on_1_15(tmp_path):
    processor(4, 1).fit(SAMPLE_TEXT).save(str(tmp_path / "vocab"))
    with pytest.raises(TfBridgeError, match="is a pickle") as caught:
        supplied.VocabularyProcessor.restore(tmp_path / "vocab")
    exec(str(caught.value).partition("\n\n")[2], {})
    assert json.loads((tmp_path / "vocab.json").read_text()) == json.loads(SAMPLE.read_text())
