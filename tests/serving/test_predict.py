"""`predict` over many batches."""

import pytest
import tensorflow as tf

from tfbridge.errors import BatchError, ConfigurationError

from support import column, layers, unit_model

X = column(1, 2, 3, 4, 5)


class Computes(tf.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def __call__(self, x):
        return self.function(x)


class Batches(tf.keras.utils.Sequence):
    def __len__(self):
        return 3

    def __getitem__(self, index):
        return X[2 * index : 2 * index + 2], -X[2 * index : 2 * index + 2]


def dataset(data):
    return tf.data.Dataset.from_tensor_slices(data).batch(2)


def difference_model():
    given = [tf.keras.Input((1,), name=name) for name in "ab"]
    return tf.keras.Model(given, layers.Subtract()(given))


def test_every_form_of_data_gives_all_rows_in_order(make_loop):
    loop = make_loop(unit_model(2.0))
    streams = [dataset(X), dataset((X, -X)), dataset((X, -X, X)), Batches(), iter([X[:4], X[4:]])]
    for data in streams:
        assert loop.predict(data).tolist() == (2 * X).tolist()
    for data in (X, X.tolist(), [X], X[:, 0]):
        assert loop.predict(data, batch_size=2).tolist() == (2 * X).tolist()


def test_steps_limit_the_batches_and_an_infinite_dataset_needs_them(make_loop):
    loop, endless = make_loop(unit_model()), dataset(X).repeat()
    assert loop.predict(endless, steps=4).ravel().tolist() == [1, 2, 3, 4, 5, 1, 2]
    assert loop.predict(X, 2, steps=1).tolist() == [[1], [2]]
    with pytest.raises(ConfigurationError, match="infinite"):
        loop.predict(endless)
    with pytest.raises(ConfigurationError, match="batch_size"):
        loop.predict(X, steps=1)
    with pytest.raises(BatchError, match="no batch"):
        loop.predict(iter([]))


def test_several_inputs_are_told_from_inputs_with_labels(make_loop):
    loop, named = make_loop(difference_model()), {"b": X, "a": 3 * X}
    for data in ((3 * X, X), ((3 * X, X), X), named, (named, X)):
        assert loop.predict(dataset(data)).tolist() == (2 * X).tolist()
    for data in ([3 * X[:, 0], X[:, 0]], (3 * X, X), named):
        assert loop.predict(data, batch_size=2).tolist() == (2 * X).tolist()


def test_a_model_without_declared_inputs_is_given_what_it_had_before(make_loop):
    loop = make_loop(Computes(lambda pair: pair[0] - pair[1]))
    assert loop.predict([3 * X[:, 0], X[:, 0]], batch_size=2).tolist() == [2, 4, 6, 8, 10]
    assert loop.predict(dataset((3 * X, X))).tolist() == (2 * X).tolist()


def test_nested_ragged_and_sparse_outputs_are_joined(make_loop):
    def compute(x):
        ranges = tf.ragged.range(tf.cast(x[:, 0], tf.int32))
        return {"pair": (x, [-x]), "ragged": ranges, "sparse": ranges.to_sparse(), "none": None}

    found = make_loop(Computes(compute)).predict(X[:3], batch_size=2)
    assert isinstance(found["pair"], tuple)
    assert found["pair"][1][0].tolist() == [[-1], [-2], [-3]]
    assert found["ragged"].to_list() == [[0], [0, 1], [0, 1, 2]]
    assert found["sparse"].indices.tolist() == [[0, 0], [1, 0], [1, 1], [2, 0], [2, 1], [2, 2]]
    assert found["sparse"].dense_shape.tolist() == [3, 3]
    assert found["none"] is None


@pytest.mark.parametrize(
    ("compute", "message"),
    [
        (lambda x: tf.reduce_sum(x), "no row for each sample"),
        (lambda x: tf.transpose(x), "no row for each sample"),
        (lambda x: x * tf.transpose(x), r"\(2, 2\) in one batch and \(1, 1\)"),
    ],
)
def test_outputs_that_cannot_be_joined_are_refused(make_loop, compute, message):
    with pytest.raises(BatchError, match=message):
        make_loop(Computes(compute)).predict(X, batch_size=2)


def test_predicting_again_builds_nothing(make_loop):
    loop, data = make_loop(unit_model()), dataset(X)
    loop.predict(data)
    before = loop.stats
    loop.predict(data)
    loop.predict(X, batch_size=3)
    assert loop.stats == before
