"""Each kind of batch is checked in full once, and its values every time."""

import collections

import numpy as np
import pytest
import tensorflow as tf

from tfbridge._data.batches import BatchReader
from tfbridge._training import datasets
from tfbridge.errors import BatchError

from support import close_to, layers, model_of, sgd, unit_model

Pair = collections.namedtuple("Pair", "x y")


@pytest.fixture(params=["float64", "tensor", "float64 tensor"])
def given(request, mode):
    """It makes a batch of that kind from nested lists."""
    if "tensor" in request.param and not tf.executing_eagerly():
        pytest.skip("There are no eager tensors here")
    dtype = "float64" if "float64" in request.param else "float32"
    return lambda rows: (tf.constant if "tensor" in request.param else np.array)(rows, dtype)


def test_later_batches_are_not_read_again_and_give_their_own_losses(make_loop, given, monkeypatch):
    loop, one = make_loop(unit_model(), "mse", sgd()), given([[1]])
    assert loop.train_step(one, one, given([1])).loss == 0
    monkeypatch.delattr(BatchReader, "read")
    assert loop.train_step(given([[1]]), given([[0]]), given([0.5])).loss == close_to(0.5)
    assert loop.train_step(given([[2]]), given([[0]]), given([1])).loss == close_to(1.8**2)


def test_later_batches_have_their_values_checked(make_loop, given):
    model = model_of(layers.Embedding(4, 2), layers.Flatten(), layers.Softmax())
    loop = make_loop(model, "sparse_categorical_crossentropy", "sgd")
    loop.train_step(given([[1]]), given([1]))
    with pytest.raises(BatchError, match=r"holds 0\.5"):
        loop.train_step(given([[0.5]]), given([1]))
    with pytest.raises(BatchError, match="holds the class 2"):
        loop.train_step(given([[1]]), given([2]))


@pytest.mark.parametrize("rows", [2, 10_000])
def test_a_float64_that_overflows_is_refused_and_any_other_is_cast(make_loop, rows):
    loop = make_loop(unit_model())
    for value in (1.0, 3e38, np.inf, np.nan):
        np.testing.assert_array_equal(loop.predict(np.full((rows, 1), value)), np.float32(value))
    for value in (-4e38, 1e300):
        with pytest.raises(BatchError, match="float32 cannot represent"):
            loop.predict(np.full((rows, 1), value))


def seen_by(loop, dataset):
    echo = loop.step(lambda step, *batch: {"loss": tf.constant(0.0), "batch": batch})
    return (result["batch"] for result in loop.train(dataset, step=echo))


def test_a_dataset_keeps_its_order_and_its_nesting(loop):
    numbers = np.arange(75)
    element = {"b": numbers, "a": Pair(-numbers, numbers.astype(str))}, 2 * numbers
    batches = list(seen_by(loop, tf.data.Dataset.from_tensor_slices(element).batch(2)))
    columns = zip(*((named["b"], named["a"].x, named["a"].y, last) for named, last in batches))
    expected = numbers, -numbers, numbers.astype(bytes), 2 * numbers
    assert [np.concatenate(c).tolist() for c in columns] == [e.tolist() for e in expected]


def test_a_dataset_that_fails_does_so_in_its_turn(loop):
    pairs, triples = (tf.data.Dataset.from_tensors(np.ones(size)) for size in (2, 3))
    batches = seen_by(loop, pairs.repeat(7).concatenate(triples).batch(2))
    assert [next(batches)[0].shape for _ in range(3)] == [(2, 2)] * 3
    with pytest.raises(tf.errors.InvalidArgumentError, match="different shapes"):
        next(batches)


def test_a_dataset_with_code_of_its_own_is_not_read_ahead(loop):
    calls = []

    def note(number):
        calls.append(number)
        return number

    dataset = tf.data.Dataset.range(50).map(lambda n: tf.numpy_function(note, [n], tf.int64))
    batches = seen_by(loop, dataset)
    assert [next(batches) for _ in range(3)] == [(0,), (1,), (2,)]
    assert len(calls) < 25  # TensorFlow may prefetch a few.
    batches.close()


def test_a_scalar_tensor_and_an_unused_handle_are_taken(make_loop):
    if not tf.executing_eagerly():
        pytest.skip("There are no eager tensors here")
    assert make_loop().function(lambda x, k: x * k)(np.ones(1, "f"), tf.constant(2.0)) == [2]
    given = tf.keras.Input((1,), name="x")
    loop = make_loop(tf.keras.Model({"x": given}, unit_model()(given)), "mse", sgd(0))
    handle = tf.data.experimental.to_variant(tf.data.Dataset.range(2))
    for value in (2, 3):
        assert loop.train_step({"x": np.full((1, 1), value), "h": handle}, [0]).loss == value**2


@pytest.mark.parametrize("large", [np.zeros(1 << 17, "f"), np.array([b"text"], object)])
def test_no_batch_is_read_past_a_large_one(large):
    small = np.zeros(1, "f")
    left = [small, small, large, small]
    assert next(datasets._in_bursts(lambda: left.pop(0))) is small
    assert len(left) == 1
