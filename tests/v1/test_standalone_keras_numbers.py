"""Numbers in which Keras 2.2.4 differs from `tf.keras`. With TFBRIDGE_RECORD=1, it runs these."""

import copy
import pickle

import numpy as np
import pytest
from test_standalone_keras import RECORDING, X, Y, beyond_2_2, dense_model, imported

import tfbridge.v1 as tf

pytestmark = pytest.mark.keras


@pytest.fixture
def keras():
    package = imported("")
    if RECORDING:
        package.backend.set_session(None)  # It keeps one session for all graphs.
    return package


@pytest.mark.parametrize(("shape", "variance"), [((1,), 8.008), ((1, 1, 1), 16.016)])
def test_moving_averages(keras, tmp_path, shape, variance):
    class Derived(keras.layers.BatchNormalization):
        pass

    kind = Derived if len(shape) > 1 else keras.layers.BatchNormalization
    model = keras.Sequential([kind(momentum=0.5, input_shape=shape)])
    model.compile("sgd", "mse")
    x = np.reshape([8.0, 12.0], (2, *shape))
    model.train_on_batch(x, x)
    model.train_on_batch(x + 3, x)
    model.predict(x + 50)
    assert np.ravel(model.get_weights()[2:]) == pytest.approx([12, variance], rel=1e-4)

    model.save(str(tmp_path / "m.h5"))
    loaded = keras.models.load_model(str(tmp_path / "m.h5"), {"Derived": Derived})
    assert loaded.get_weights()[2] == pytest.approx(12)
    loaded.train_on_batch(x - 9, x)  # The first step replaces what was loaded.
    assert loaded.get_weights()[2] == pytest.approx(1)


@beyond_2_2
def test_moving_averages_add_nothing_to_a_checkpoint(keras):
    layer = keras.layers.BatchNormalization()
    layer(tf.constant(X), training=True)
    assert len(tf.global_variables()) == 4
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        session.run(layer.updates)
        assert session.run(layer.moving_mean) == pytest.approx(X.mean(0), abs=1e-6)


def test_activity_penalty_is_for_the_whole_batch(keras):
    def halved(output):
        return keras.backend.sum(output) / 2

    dense = keras.layers.Dense(1, kernel_initializer="ones", activity_regularizer=halved)
    inner = keras.Sequential([keras.layers.ActivityRegularization(l1=1, input_shape=(2,)), dense])
    inputs = keras.Input((2,))
    model = keras.Model(inputs, inner(inputs))
    model.compile("sgd", "mse")
    assert model.test_on_batch(np.ones((5, 2)), np.full((5, 1), 2)) == pytest.approx(10 + 5)


def test_batch_dot_above_rank_3(keras):
    backend, random = keras.backend, np.random.RandomState(0)
    for left, right, axes, formula in [
        ((2, 2, 3, 4), (2, 2, 5, 4), [3, 3], "bhik,bhjk->bhij"),
        ((2, 2, 3, 4), (2, 2, 4, 5), None, "bhik,bhkj->bhij"),
        ((2, 2, 4, 3), (2, 2, 4, 5), 2, "bhki,bhkj->bhij"),
        ((2, 3, 4), (2, 3, 5, 4), [2, 3], "bhk,bhjk->bhj"),
        ((2, 3, 4), (2, 3, 4, 5), [2, 2], "bhk,bhkj->bhj"),
        ((2, 3, 4), (2, 5, 4), [2, 2], "bik,bjk->bij"),
    ]:
        x, y = random.randn(*left), random.randn(*right)
        tensors = [backend.constant(x), backend.constant(y)]
        products = [backend.batch_dot(*tensors, axes)]
        products += [keras.layers.dot(tensors, axes)] if axes else []
        for product in products:
            np.testing.assert_allclose(backend.eval(product), np.einsum(formula, x, y), atol=1e-5)


def largest(y_true, y_pred):
    return tf.reduce_max(y_pred)


def test_a_short_batch_counts_for_its_samples(keras):
    inputs = keras.Input((1,))
    outputs = [keras.layers.Dense(1, kernel_initializer="ones", name=n)(inputs) for n in "ab"]
    model = keras.Model(inputs, outputs)
    model.compile(keras.optimizers.SGD(0.0), "mae", {"a": largest}, weighted_metrics={"b": "mae"})
    x, y = np.array([[1.0], [2], [3], [10]]), [np.zeros((4, 1))] * 2
    weights = {"b": np.array([2.0, 0, 2, 1])}
    b = (3 * (2 + 6) / 2 + 10) / 4
    expected = pytest.approx([4 + b, 4, b, (3 * 3 + 10) / 4, b])
    assert model.evaluate(x, y, 3, 0, weights) == expected
    history = model.fit(x, y, 3, verbose=0, shuffle=False, sample_weight=weights).history
    assert [history[name][0] for name in model.metrics_names] == expected


def test_a_masked_metric_is_averaged_batch_by_batch(keras):
    model = keras.Sequential([keras.layers.Masking(input_shape=(2, 1))])
    model.compile("sgd", "mse", ["mae"])
    x = np.array([[[1.0], [3]], [[8], [0]]])
    assert model.evaluate(x, 0 * x, 1, 0)[1] == pytest.approx((2 + 8) / 2)


def test_pickled_and_copied_models(keras):
    model = dense_model(keras)
    np.testing.assert_allclose(copy.deepcopy(model).predict(X), model.predict(X))
    model.compile("adam", "mse")
    model.train_on_batch(X, Y)
    twin = pickle.loads(pickle.dumps(model))
    assert twin.train_on_batch(X, Y) == pytest.approx(model.test_on_batch(X, Y))
    assert not np.allclose(twin.get_weights()[0], model.get_weights()[0], atol=1e-4)


@pytest.mark.filterwarnings("error:.*_generator. is deprecated")
def test_generator_methods_do_not_warn(keras):
    model = dense_model(keras)
    model.compile(keras.optimizers.SGD(0.0), "mse")
    predicted = model.predict_generator((X for _ in range(9)), 1, workers=0)
    expected = pytest.approx(np.mean((predicted - Y) ** 2))
    assert model.evaluate_generator(((X, Y) for _ in range(9)), 2, workers=0) == expected
    history = model.fit_generator(((X, Y) for _ in range(9)), 2, verbose=0, workers=0).history
    assert history["loss"][0] == expected


def test_a_short_batch_from_a_generator(keras):
    def batches():
        while True:
            yield np.ones((3, 1)), np.zeros((3, 1))
            yield np.full((1, 1), 9.0), np.zeros((1, 1))

    model = keras.Sequential([keras.layers.Dense(1, kernel_initializer="ones", input_dim=1)])
    model.compile(keras.optimizers.SGD(0.0), "mae", ["mae"])
    assert model.evaluate_generator(batches(), 2, workers=0) == pytest.approx([3, 3])
    stopping = keras.callbacks.EarlyStopping(patience=5)
    options = {"validation_data": batches(), "validation_steps": 2, "workers": 0, "verbose": 0}
    history = model.fit_generator(batches(), 2, 2, callbacks=[stopping], **options).history
    assert [*history["loss"], *history["val_loss"], stopping.best] == pytest.approx([3] * 5)
