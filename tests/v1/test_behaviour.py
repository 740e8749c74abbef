"""The type and the names of tensors, and the namespace of a converted file."""

import pickle

import numpy as np
import pytest

import tfbridge.v1 as tf
from tfbridge._v1.converted import Namespaces
from tfbridge.errors import VersionDifferenceWarning

COMPAT = "import tensorflow as tf\nx = tf.compat.v1.placeholder(tf.float32)\n"


def test_a_graph_tensor_has_the_very_type_and_an_eager_one_is_an_instance():
    x = tf.constant(1.0)
    assert type(x) is type(x * 2) is tf.Tensor
    assert not isinstance(tf.Variable(1.0), tf.Tensor)
    with tf.Session() as session:
        assert session.run(tf.py_function(lambda e: isinstance(e, tf.Tensor), [x], tf.bool))


def test_restored_names_can_be_pickled():
    for value in (tf.Tensor, tf.matmul, tf.maximum, tf.multiply):
        assert pickle.loads(pickle.dumps(value)) is value


def test_the_gradient_of_a_maximum_can_be_overridden():
    @tf.RegisterGradient("ToBothArguments")
    def to_both(op, gradient):
        return gradient, gradient

    x = tf.constant([-1.0, 2.0], shape=[1, 1, 1, 1, 1, 2])
    with tf.get_default_graph().gradient_override_map({"Maximum": "ToBothArguments"}):
        y = tf.maximum(x, 0.25 * x)
    with tf.Session() as session:
        assert session.run(tf.gradients(y, x))[0].ravel().tolist() == [1.25, 1.25]


def test_a_constant_factor_takes_no_name():
    product = tf.math.multiply(2.0, tf.multiply(tf.constant(3.0), 2.0))
    assert [tf.placeholder(tf.float32, name=name).name for name in "xy"] == ["x:0", "y:0"]
    assert product.name == "Mul_1:0"


@pytest.mark.overlay
def test_a_converted_file_drops_the_share_that_it_gives(tmp_path):
    file = tmp_path / "model.py"
    file.write_text(COMPAT + "tf.nn.dropout(x, 1 - (keep))")
    converted = Namespaces().module_at("", {"__file__": str(file)})
    assert converted.compat.v1 is tf
    with tf.Session() as session:
        assert 0.85 < np.mean(session.run(converted.nn.dropout(tf.ones(9999), 0.1)) > 0) < 0.95


@pytest.mark.overlay
def test_a_file_that_could_be_either_is_warned_of(tmp_path):
    file = tmp_path / "model.py"
    file.write_text(COMPAT + "tf.nn.dropout(x, share)")
    with pytest.warns(VersionDifferenceWarning, match="tf.compat.v2.nn.dropout"):
        assert Namespaces().module_at("", {"__file__": str(file)}) is tf
