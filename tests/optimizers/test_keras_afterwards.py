"""A loop leaves a compiled model's optimizer fit for Keras's own save, load_model and fit."""

import numpy as np
import pytest
import tensorflow as tf

import tfbridge

from support import EAGER, KERAS_3, TF1, close_to, layers, model_of, sgd_for_fit, warnings_seen

keras = tf.keras
pytestmark = pytest.mark.skipif(TF1 and EAGER, reason="1.15 saves no optimizer that ran eagerly")

BUILT_ONCE = hasattr(keras.optimizers.Adam, "build")
X, Y = np.random.RandomState(0).rand(2, 4, 2).astype("float32")
OPTIMIZERS = {
    "adam": lambda: keras.optimizers.Adam(amsgrad=True),
    "nadam": keras.optimizers.Nadam,
    "rmsprop": lambda: keras.optimizers.RMSprop(momentum=0.5, centered=True),
}
if BUILT_ONCE:
    OPTIMIZERS["averaged"] = lambda: keras.optimizers.SGD(momentum=0.5, use_ema=True)
if KERAS_3:
    OPTIMIZERS["scaled"] = lambda: keras.optimizers.LossScaleOptimizer(keras.optimizers.Adam())


@pytest.fixture(autouse=True)
def own_graph():
    if EAGER:
        yield
    else:
        with tf.Graph().as_default():
            yield


def compiled(optimizer="adam", *between):
    """Its layers have the same shapes, so slots that are swapped would still load."""
    model = model_of(layers.Dense(2), *between, layers.Dense(2), shape=(2,))
    model.compile(OPTIMIZERS[optimizer](), "mse")
    return model


def train(loop):
    with warnings_seen():
        loop.train_step(X, Y)


def slots_of(model):
    """The values that the optimizer keeps for each trainable weight, found as its updates do."""
    optimizer = getattr(model.optimizer, "inner_optimizer", model.optimizer)
    if not BUILT_ONCE:
        names = optimizer.get_slot_names()
        slots = [optimizer.get_slot(w, name) for w in model.trainable_weights for name in names]
        return keras.backend.batch_get_value(slots)
    index = vars(optimizer).get("_index_dict") or optimizer._trainable_variables_indices
    endings = ("momentums", "velocities", "hats", "average_gradients", "moving_average")
    lists = [value for name, value in sorted(vars(optimizer).items()) if name.endswith(endings)]
    places = [index[optimizer._var_key(weight)] for weight in model.trainable_weights]
    return [slots[place].numpy() for place in places for slots in lists if slots]


def reloaded(model, folder):
    path = str(folder / ("model.keras" if BUILT_ONCE else "model.h5"))
    model.save(path)
    return keras.models.load_model(path)


def assert_loads_whole(model, folder):
    expected = slots_of(model)
    assert any(slot.any() for slot in expected)
    np.testing.assert_equal(slots_of(reloaded(model, folder)), expected)


def test_after_a_restore(tmp_path):
    first, second = compiled(), compiled()
    with tfbridge.LoopSession(first) as loop:
        train(loop)
        loop.save(tmp_path / "run.ckpt")
    with tfbridge.LoopSession(second) as loop:
        loop.restore(tmp_path / "run.ckpt")
        np.testing.assert_equal(slots_of(second), slots_of(first))
        train(loop)
    assert_loads_whole(second, tmp_path)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_after_unfreezing(tmp_path, optimizer):
    model = compiled(optimizer)
    model.layers[1].trainable = False
    with tfbridge.LoopSession(model) as loop:
        train(loop)
        count = len(slots_of(model))
        before = [slot.copy() for slot in slots_of(model)]
        model.layers[1].trainable, model.layers[2].trainable = True, False
        train(loop)
        model.layers[2].trainable = True
        if optimizer != "averaged":  # Keras 3 goes on averaging a frozen weight.
            np.testing.assert_equal(slots_of(model)[count:], before)
        train(loop)
    assert_loads_whole(model, tmp_path)
    if EAGER:
        tf.train.Checkpoint(optimizer=model.optimizer).save(str(tmp_path / "own"))
        model.fit(X, Y, verbose=0)
        assert_loads_whole(model, tmp_path)


@pytest.mark.skipif(not BUILT_ONCE, reason="Earlier optimizers make each slot when it is needed")
def test_with_a_variable_that_has_no_gradient(tmp_path):
    model = compiled("adam", layers.Dense(2))
    first, second, _ = model.layers[1:]
    with tfbridge.LoopSession() as loop, warnings_seen():
        loop.step(lambda step, x: step.minimize(second(first(x)), model.optimizer, model)).train(X)
    assert_loads_whole(model, tmp_path)
    model.fit(X, Y, verbose=0)


@pytest.mark.skipif(not BUILT_ONCE, reason="Earlier optimizers make each slot when it is needed")
def test_a_layer_that_is_frozen_later_loads_as_after_fit(tmp_path):
    models = compiled(), compiled()
    models[0].fit(X, Y, verbose=0)
    with tfbridge.LoopSession(models[1]) as loop:
        train(loop)
        for model in models:
            model.layers[1].trainable = False
        train(loop)
    with warnings_seen():  # Keras says that it starts the optimizer afresh.
        np.testing.assert_equal(*(slots_of(reloaded(model, tmp_path)) for model in models))


class Subclassed(tf.keras.Model):
    def __init__(self):
        super().__init__()
        self.dense = tf.keras.layers.Dense(1, "sigmoid", kernel_initializer="zeros")

    def call(self, x):
        return self.dense(x)


@pytest.mark.parametrize("kind", ["functional", "deferred", "subclassed"])
def test_fit_evaluate_and_predict_work_after_a_loop(make_loop, kind):
    model = Subclassed()
    if kind != "subclassed":
        first = [tf.keras.Input((1,))] if kind == "functional" else []
        model = tf.keras.Sequential([*first, model.dense])
    model.compile(sgd_for_fit(1.0), "mse", metrics=[tf.keras.metrics.Precision()])
    x = y = np.ones((2, 1), "float32")
    make_loop(model).train_step(x, y)
    # The kernel and the bias have each moved by 2 * 0.5 * 0.25.
    output = 1 / (1 + np.exp(-0.5))
    assert model.predict(x, verbose=0) == close_to([[output]] * 2)
    assert model.evaluate(x, y, verbose=0) == close_to([(1 - output) ** 2, 1])
    assert model.fit(x, y, verbose=0).history["loss"] == close_to([(1 - output) ** 2])
