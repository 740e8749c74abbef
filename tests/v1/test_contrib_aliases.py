"""contrib.data, distributions, util and staging, the mode keys, and a few private names."""

import importlib.util

import numpy as np
import pytest

import tfbridge.v1 as tf
from tfbridge._v1.catalog import supplied_names


def elements(dataset):
    element = tf.data.make_one_shot_iterator(dataset).get_next()
    found = []
    with tf.Session() as session:
        while True:
            try:
                found.append(session.run(element))
            except tf.errors.OutOfRangeError:
                return found


@pytest.mark.parametrize("module", ["data", "util"])
def test_every_alias_leads_somewhere(module):
    """On 1.15 this shows that none of them is invented."""
    names = supplied_names(f"contrib.{module}")
    assert names
    assert [name for name in names if not hasattr(getattr(tf.contrib, module), name)] == []


def pairs(x):
    return tf.data.Dataset.from_tensors(x).repeat(2)


TRANSFORMATIONS = {
    "map and batch": lambda data: data.map_and_batch(lambda x: x * 2, 2, drop_remainder=True),
    "drop remainder": lambda data: data.batch_and_drop_remainder(2),
    "interleave": lambda data: data.parallel_interleave(pairs, cycle_length=2),
    "enumerate": lambda data: data.enumerate_dataset(3),
    "window": lambda data: data.sliding_window_batch(3),
    "window, shifted": lambda data: data.sliding_window_batch(2, window_shift=2, window_stride=2),
    "window, older": lambda data: data.sliding_window_batch(2, stride=3),
}


@pytest.mark.parametrize("name", TRANSFORMATIONS)
def test_transformation(name, like_1_15):
    like_1_15(elements(tf.data.Dataset.range(5).apply(TRANSFORMATIONS[name](tf.contrib.data))))


def test_nested_ragged_and_unordered_elements():
    data, numbers = tf.contrib.data, tf.data.Dataset.range(3)
    nested = numbers.map(lambda x: (x, {"twice": 2 * x})).apply(data.sliding_window_batch(3))
    np.testing.assert_equal(elements(nested), [([0, 1, 2], {"twice": [0, 2, 4]})])
    padding = data.padded_batch_and_drop_remainder(2, [None], np.int64(9))
    ragged = numbers.map(lambda x: tf.range(x + 1))
    np.testing.assert_equal(elements(ragged.apply(padding)), [[[0, 9], [0, 1]]])
    assert sorted(elements(numbers.apply(data.sloppy_interleave(pairs, 2)))) == [0, 0, 1, 1, 2, 2]
    with pytest.raises(ValueError, match="window_shift"):
        data.sliding_window_batch(2, stride=1, window_shift=1)


def test_distributions(like_1_15):
    d = tf.contrib.distributions
    loc = tf.constant([0.5, -1.0])
    normal, soft = d.Normal(loc, 2.0), d.NormalWithSoftplusScale(0.0, 1.0)
    values = [normal.log_prob(0.1), d.kl_divergence(normal, soft), normal.sample(2, seed=3)]
    values += [d.Categorical(loc).entropy(), d.Bernoulli(loc).log_prob([1, 0])]
    values += [d.Beta(2.0, 3.0).prob(0.2), d.fill_triangular(tf.range(3.0))]
    with tf.Session() as session:
        like_1_15(session.run([values, tf.gradients(values[:2], loc)]))


def test_util():
    util = tf.contrib.util
    assert util.make_ndarray(util.make_tensor_proto([1, 2], shape=[2, 1])).tolist() == [[1], [2]]
    assert util.constant_value(tf.constant(4)) == 4
    assert util.ops_used_by_graph_def(tf.get_default_graph().as_graph_def()) == ["Const"]


def test_staging_area():
    area = tf.contrib.staging.StagingArea([tf.int32, tf.float32])
    with tf.Session() as session:
        session.run(area.put([tf.constant(4), tf.constant(0.5)]))
        assert session.run(area.get()) == [4, 0.5]


def test_mode_keys():
    new, old = tf.estimator.ModeKeys, tf.contrib.learn.ModeKeys
    assert [new.TRAIN, new.EVAL, new.PREDICT] == ["train", "eval", "infer"]
    assert [old.TRAIN, old.EVAL, old.INFER] == ["train", "eval", "infer"]
    old.validate("eval")
    with pytest.raises(ValueError, match="predict"):
        old.validate("predict")


def test_mode_keys_neither_hide_nor_fake_estimator():
    if importlib.util.find_spec("tensorflow_estimator"):
        assert tf.estimator.Estimator.__module__.startswith("tensorflow_estimator")
        assert tf.estimator.ModeKeys.__module__.startswith("tensorflow")
    else:
        with pytest.raises(ImportError, match="pip install tensorflow-estimator"):
            tf.estimator.Estimator  # noqa: B018


def test_private_names(tmp_path):
    from tfbridge.v1.python import pywrap_tensorflow
    from tfbridge.v1.python.framework import tensor_shape
    from tfbridge.v1.python.util import nest

    shapes = [tensor_shape.scalar(), tensor_shape.vector(None), tensor_shape.matrix(2, 3)]
    assert [shape.as_list() for shape in shapes] == [[], [None], [2, 3]]
    assert tensor_shape.TensorShape is tf.TensorShape
    assert [nest.is_sequence(value) for value in ((1,), "ab")] == [True, False]
    writer = pywrap_tensorflow.EventsWriter(tf.compat.as_bytes(str(tmp_path / "events")))
    writer.WriteEvent(tf.Event(step=7))
    writer.Close()
    (file,) = tmp_path.iterdir()
    assert [event.step for event in tf.train.summary_iterator(str(file))] == [0, 7]
