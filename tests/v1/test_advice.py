"""Each replacement that the error of a missing name advises is followed here, and does the job."""

import importlib.util
import inspect
import re

import numpy as np
import pytest
from conftest import HAS_KERAS_2

import tfbridge.v1 as tf
from tfbridge._v1 import inventory
from tfbridge._v1.availability import Kind, availability
from tfbridge._v1.catalog import ADVICE, join, why_missing

pytestmark = pytest.mark.overlay
POINTS, SIDES = np.float32([[0], [1], [10], [11]]), [0, 0, 1, 1]


def evaluated(value, after=()):
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        session.run(after)
        return session.run(value).tolist()


def need_keras():
    if not HAS_KERAS_2:
        pytest.skip("tf-keras is not installed; the tfkeras environment runs this")


def line():
    need_keras()
    model = tf.keras.Sequential([tf.keras.layers.Dense(1, None, False, "ones", input_shape=[1])])
    model.compile("sgd", "mse")
    return model


def trees(folder):
    pytest.importorskip("sklearn")
    import sklearn.ensemble

    model = sklearn.ensemble.GradientBoostingClassifier(n_estimators=2).fit(POINTS, SIDES)
    assert model.predict([[2], [9]]).tolist() == [0, 1]


def clusters(folder):
    pytest.importorskip("sklearn")
    import sklearn.cluster

    centres = sklearn.cluster.KMeans(2, n_init=3).fit(POINTS).cluster_centers_
    assert sorted(centres.ravel()) == [0.5, 10.5]


def graph_copy(folder):
    x = tf.placeholder(tf.float32)
    doubled = 2 * x
    (copy,) = tf.import_graph_def(
        x.graph.as_graph_def(), {x.name: tf.constant(4.0)}, [doubled.name]
    )
    assert evaluated(copy) == 8


def sparse_lookup(folder):
    ids = tf.SparseTensor([[0, 0], [0, 1]], tf.constant([1, 3], tf.int64), [2, 2])
    assert evaluated(tf.nn.safe_embedding_lookup_sparse(tf.constant(POINTS), ids)) == [[6], [0]]


def columns(folder):
    column = tf.feature_column.bucketized_column(tf.feature_column.numeric_column("x"), [5])
    assert evaluated(tf.feature_column.input_layer({"x": POINTS}, [column])[:, 1]) == SIDES


def estimator(folder):
    if not importlib.util.find_spec("tensorflow_estimator"):
        pytest.skip("tensorflow-estimator is not installed; the tfkeras environment runs this")

    def model(features, mode):
        step = tf.train.get_global_step().assign_add(1)
        return tf.estimator.EstimatorSpec(mode, loss=tf.reduce_sum(features), train_op=step)

    trained = tf.estimator.Estimator(model, str(folder)).train(lambda: tf.ones([1]), steps=2)
    assert trained.get_variable_value("global_step") == 2


def loss_scale(folder):
    weight, plain = tf.Variable(1.0), tf.train.GradientDescentOptimizer(0.25)
    optimizer = tf.train.experimental.MixedPrecisionLossScaleOptimizer(plain, 128)
    assert evaluated(weight, after=optimizer.minimize(weight**2)) == 0.5


def keras_files(folder):
    pytest.importorskip("h5py")
    line().save(str(folder / "model.h5"))
    loaded = tf.keras.models.load_model(str(folder / "model.h5"))
    assert loaded.predict(POINTS).tolist() == POINTS.tolist()


def cudnn_layer(folder):
    need_keras()
    outputs, _ = tf.contrib.cudnn_rnn.CudnnGRU(1, 2)(tf.zeros([1, 1, 3]))
    assert evaluated(outputs) == [[[0, 0]]]


def decay(folder):
    assert evaluated(tf.train.linear_cosine_decay(1.0, 5, 10)) == pytest.approx(0.251)


def hdf5(folder):
    h5py = pytest.importorskip("h5py")
    with h5py.File(folder / "data.h5", "w") as file:
        file["x"] = POINTS
    with h5py.File(folder / "data.h5", "r") as file:
        history = line().fit(file["x"][:], file["x"][:] + 2, verbose=0)
    assert history.history["loss"] == [4]


FOLLOWED = {
    "contrib.boosted_trees": trees,
    "contrib.cudnn_rnn.python.ops.cudnn_rnn_ops.CudnnGRU": cudnn_layer,
    "contrib.factorization": clusters,
    "contrib.graph_editor": graph_copy,
    "contrib.layers.safe_embedding_lookup_sparse": sparse_lookup,
    "contrib.layers.joint_weighted_sum_from_feature_columns": columns,
    "contrib.learn.DynamicRnnEstimator": estimator,
    "contrib.mixed_precision": loss_scale,
    "contrib.saved_model": keras_files,
    "keras.experimental.LinearCosineDecay": decay,
    "keras.utils.HDF5Matrix": hdf5,
}
NAME = re.compile(r"\b(?:tf|sklearn|h5py)(?:\.\w+)+")


@pytest.mark.parametrize("missing", FOLLOWED)
def test_the_advice_works(missing, tmp_path):
    advised = NAME.findall(why_missing(missing))[1:]
    assert advised
    assert [name for name in advised if name not in inspect.getsource(FOLLOWED[missing])] == []
    FOLLOWED[missing](tmp_path)


def test_all_advice_is_followed_and_none_is_stale():
    messages = " ".join(map(why_missing, FOLLOWED))
    replacements = {text for text in ADVICE.values() if set(NAME.findall(text)) - {"tf.contrib"}}
    assert [text for text in replacements if text not in messages] == []
    assert [path for path in FOLLOWED if availability(path).kind is not Kind.MISSING] == []
    assert [path for path in ADVICE if inventory.entry(path) is None] == []


def test_no_public_name_of_1_15_is_blamed_on_spelling():
    modules = [module for module in inventory.modules() if "python" not in module]
    paths = [join(module, name) for module in modules for name in inventory.members(module)]
    assert len(paths) > 5000
    assert [path for path in paths if "spelling" in why_missing(path)] == []
    assert "spelling" not in why_missing("contrib.slim.nets.vgg.vgg_16.some_attribute")
    assert "spelling" in why_missing("contrib.slim.nets.vgg.vgg_61")
