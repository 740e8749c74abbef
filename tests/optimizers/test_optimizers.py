"""Learning rates, clipping and constraints, with each family of optimizers."""

import numpy as np
import pytest
import tensorflow as tf

import tfbridge

from support import (
    KERAS_3,
    TF1,
    close_to,
    column,
    layers,
    model_of,
    sgd,
    unit_model,
    warnings_seen,
    weight_of,
)

FAMILIES = {
    "named": sgd,
    "keras": lambda rate=0.1, **options: tf.keras.optimizers.SGD(rate, **options),
    "train": lambda rate=0.1: tf.compat.v1.train.GradientDescentOptimizer(rate),
}
every_family = pytest.mark.parametrize("family", FAMILIES)


def output(y, prediction):
    """A loss whose gradient by a unit model's weight is the input."""
    return prediction


def descend(loop, x=1):
    loop.train_step(column(x), column(0))


@every_family
def test_the_rate_is_read_and_set_with_no_growth(make_loop, family):
    model = unit_model(0.0)
    loop = make_loop(model, output, FAMILIES[family](0.5))
    loop.learning_rate = 0.1
    descend(loop)
    built = loop.stats
    assert loop.learning_rate == 0.1
    loop.learning_rate = 0.01
    descend(loop)
    assert (loop.learning_rate, loop.stats) == (0.01, built)
    assert weight_of(model) == close_to(-0.11)


@every_family
def test_a_function_as_the_rate_is_asked_at_every_step(make_loop, family):
    rate, model = 0.1, unit_model(0.0)
    optimizer = FAMILIES[family](lambda: rate)
    loop = make_loop(model, output, optimizer)
    descend(loop)
    built = loop.stats
    rate = 0.01
    descend(loop)
    assert loop.stats == built
    assert loop.learning_rate == 0.01
    assert weight_of(model) == close_to(-0.11)


@pytest.mark.parametrize("family", ["named", "train"] + ["keras"] * (not KERAS_3))
@pytest.mark.parametrize("through_a_function", [False, True])
def test_a_variable_as_the_rate_is_read_at_every_step(make_loop, family, through_a_function):
    model = unit_model(0.0)
    rate = tf.compat.v1.Variable(0.1, trainable=False, use_resource=True)
    optimizer = FAMILIES[family]((lambda: rate * 1.0) if through_a_function else rate)
    loop = make_loop(model, output, optimizer)
    with warnings_seen() as seen:
        descend(loop)
        loop.assign(rate, 0.01)
        descend(loop)
    assert (weight_of(model), seen) == (close_to(-0.11), [])


@pytest.mark.skipif(KERAS_3, reason="Keras 3 refuses a variable")
def test_a_rate_that_is_set_stands_until_its_variable_changes(make_loop):
    model = unit_model(0.0)
    rate = tf.compat.v1.Variable(0.1, trainable=False, use_resource=True)
    loop = make_loop(model, output, FAMILIES["keras"](rate))
    descend(loop)
    loop.learning_rate = 0.01
    descend(loop)
    loop.assign(rate, 1.0)
    descend(loop)
    assert weight_of(model) == close_to(-1.11)


@pytest.mark.skipif(KERAS_3, reason="Keras 3 refuses lr=")
def test_the_lr_argument_takes_effect_or_gets_a_warning(make_loop, mode):
    model, optimizer = unit_model(0.0), tf.keras.optimizers.SGD(lr=0.1)
    loop = make_loop(model, output, optimizer)
    with warnings_seen() as seen:
        descend(loop)
        loop.learning_rate = 1.0
        descend(loop)
    if mode == "session" and not hasattr(optimizer, "_hyper"):
        assert [message.split()[0] for message in seen] == ["[lr-argument]"]
    else:
        assert (weight_of(model), seen) == (close_to(-1.1), [])


@pytest.mark.parametrize("attribute", ["lr", "learning_rate"])
def test_setting_the_rate_on_a_keras_optimizer_takes_effect(make_loop, mode, attribute):
    model = unit_model(0.0)
    optimizer = FAMILIES["keras"]()
    loop = make_loop(model, output, optimizer)
    descend(loop)
    setattr(optimizer, attribute, 0.01)
    if mode == "session" and not hasattr(optimizer, "_hyper"):
        with pytest.raises(tfbridge.TfBridgeError, match=r"Set loop\.learning_rate"):
            descend(loop)
        loop.learning_rate = 0.01
    descend(loop)
    assert weight_of(model) == close_to(-0.11)


@every_family
def test_a_new_optimizer_object_takes_effect(make_loop, family):
    model, optimizer = unit_model(0.0), FAMILIES[family](0.1)
    update = make_loop().step(lambda step, x: step.minimize(model(x), optimizer, model))
    update.train(column(1))
    optimizer = FAMILIES[family](0.01)
    update.train(column(1))
    assert weight_of(model) == close_to(-0.11)


@pytest.mark.parametrize("family", ["named", "keras"])
def test_a_schedule_advances_and_cannot_be_set(make_loop, family):
    model = unit_model(0.0)
    schedule = tf.keras.optimizers.schedules.ExponentialDecay(0.1, 1, 0.1)
    loop = make_loop(model, output, FAMILIES[family](schedule))
    descend(loop)
    assert loop.learning_rate == close_to(0.01)
    descend(loop)
    assert weight_of(model) == close_to(-0.11)
    with pytest.raises(tfbridge.TfBridgeError, match="cannot be set"):
        loop.learning_rate = 1


@pytest.mark.parametrize("family", ["named", "keras"])
@pytest.mark.parametrize("limit", ["clipnorm", "clipvalue"])
def test_clipping_happens(make_loop, family, limit):
    model = unit_model(0.0)
    descend(make_loop(model, output, FAMILIES[family](1.0, **{limit: 2.0})), x=10)
    assert weight_of(model) == close_to(-2)


@every_family
def test_constraints_hold_for_dense_and_sparse_gradients(make_loop, family):
    constraint = tf.keras.constraints.NonNeg()
    dense = unit_model(kernel_constraint=constraint)
    table = layers.Embedding(2, 1, embeddings_initializer="ones", embeddings_constraint=constraint)
    for model in (dense, model_of(table, layers.Flatten())):
        descend(make_loop(model, output, FAMILIES[family](5.0)))
    assert weight_of(dense) == 0
    assert np.ravel(table.get_weights()[0]).tolist() == [1, 0]


@pytest.mark.skipif(TF1, reason="Keras's loss scaling is for TensorFlow 2")
def test_a_loss_scaling_optimizer_makes_the_unscaled_update(make_loop):
    model = unit_model(0.0)
    optimizer = tf.keras.mixed_precision.LossScaleOptimizer(FAMILIES["keras"]())
    descend(make_loop(model, output, optimizer))
    assert weight_of(model) == close_to(-0.1)


def test_an_optimizer_that_computes_its_own_gradients_is_refused(make_loop):
    class Clipping(tf.compat.v1.train.GradientDescentOptimizer):
        def compute_gradients(self, *args, **kwargs):
            raise NotImplementedError

    with pytest.raises(tfbridge.TfBridgeError, match="compute_gradients"):
        make_loop(unit_model(), "mse", Clipping(0.1))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"momentum": 0.9}, "no hyperparameter 'momentum'"),
        ({"learning_rate": -1}, "at least 0"),
        ({"learning_rate": float("nan")}, "finite"),
        ({"learning_rate": "0.1"}, "must be a number"),
        ({"beta_1": 1.5}, "below 1"),
    ],
)
def test_bad_hyperparameters_are_refused(settings, message):
    with pytest.raises(tfbridge.TfBridgeError, match=message):
        tfbridge.Optimizer("adam", **settings)
