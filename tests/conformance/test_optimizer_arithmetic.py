"""A named optimizer has 1.15's arithmetic everywhere, and an optimizer object keeps its own."""

import numpy as np
import pytest
import tensorflow as tf

import tfbridge
from tfbridge._optimizers.update_rules import RULES

from . import optimizer_cases as cases
from . import storage
from .storage import TOLERANCE, gap
from support import ALL_MODES, KERAS_3, TF1, mode_context

v1 = tf.compat.v1
VARIANTS = {**cases.RECORDED, **cases.COMPUTED}


def descend(loop, optimizers):
    """Each optimizer's final dense and sparse variable. One step serves all, to save traces."""
    variables = {label: cases.make_variables() for label in optimizers}

    @loop.step
    def update_all(step, rows, slopes):
        for label, own in variables.items():
            step.minimize(cases.loss_of(own, rows, slopes), optimizers[label], own)

    for batch in cases.batches():
        update_all.train(*batch)
    return loop.run(variables)


# For speed, session mode is left to 1.15: elsewhere it runs the trace that function mode runs.
@pytest.fixture(scope="module", params=ALL_MODES[:2])
def final_weights(request):
    optimizers = {
        label: tfbridge.Optimizer(name, **settings) if settings else name
        for label, (name, settings) in VARIANTS.items()
    }
    with mode_context(request.param), tfbridge.LoopSession(mode=request.param) as loop:
        return descend(loop, optimizers)


def gradients(kind):
    for rows, slopes in cases.batches():
        yield slopes[:5].astype(float) if kind == "dense" else np.eye(5)[rows].T @ slopes[5:]


def adamw(
    kind,
    learning_rate=0.001,
    beta_1=0.9,
    beta_2=0.999,
    epsilon=1e-7,
    weight_decay=0.004,
    amsgrad=False,
):
    weights, mean, squares, peak = cases.start().astype(float), 0, 0, 0
    for number, gradient in enumerate(gradients(kind), 1):
        mean = beta_1 * mean + (1 - beta_1) * gradient
        squares = beta_2 * squares + (1 - beta_2) * gradient**2
        peak = np.maximum(peak, squares) if amsgrad else squares
        correction = np.sqrt(1 - beta_2**number) / (1 - beta_1**number)
        direction = correction * mean / (np.sqrt(peak) + epsilon)
        weights -= learning_rate * (direction + weight_decay * weights)
    return weights


def lion(kind, learning_rate=0.001, beta_1=0.9, beta_2=0.99):
    weights, mean = cases.start().astype(float), 0
    for gradient in gradients(kind):
        weights -= learning_rate * np.sign(beta_1 * mean + (1 - beta_1) * gradient)
        mean = beta_2 * mean + (1 - beta_2) * gradient
    return weights


def touched_gradients(kind):
    """Each gradient, with the rows that an update of `tf.train` moves."""
    for (rows, _), gradient in zip(cases.batches(), gradients(kind)):
        rows = np.arange(5) if kind == "dense" else np.unique(rows)
        yield rows, gradient[rows]


def summed_momentum(kind, learning_rate=0.001, momentum=0.9, nesterov=False):
    weights, total = cases.start().astype(float), np.zeros((5, 3))
    for rows, gradient in touched_gradients(kind):
        total[rows] = momentum * total[rows] + gradient
        ahead = gradient + momentum * total[rows]
        weights[rows] -= learning_rate * (ahead if nesterov else total[rows])
    return weights


def rmsprop_v1(kind, rho=0.9, momentum=0.0, epsilon=1e-10, centered=False):
    weights, squares = cases.start().astype(float), np.ones((5, 3))
    mean, speed = np.zeros((2, 5, 3))
    for rows, gradient in touched_gradients(kind):
        squares[rows] = rho * squares[rows] + (1 - rho) * gradient**2
        mean[rows] = rho * mean[rows] + (1 - rho) * gradient
        spread = np.sqrt(squares[rows] - centered * mean[rows] ** 2 + epsilon)
        speed[rows] = momentum * speed[rows] + 0.001 * gradient / spread
        weights[rows] -= speed[rows]
    return weights


BY_HAND = {"AdamW": adamw, "Lion": lion, "Momentum": summed_momentum, "RMSprop_v1": rmsprop_v1}


@pytest.mark.parametrize("kind", cases.KINDS)
@pytest.mark.parametrize("label", VARIANTS)
def test_a_named_optimizer(final_weights, label, kind, record_property):
    name, settings = VARIANTS[label]
    if label in cases.RECORDED:
        expected = storage.load("optimizers")[f"{label}/{kind}"]
    else:
        expected = BY_HAND[name](kind, **settings)
    found = gap(final_weights[label][cases.KINDS.index(kind)], expected, axis=0)
    record_property("gap", found)
    assert found <= TOLERANCE


def test_every_hyperparameter_of_every_named_optimizer_is_varied():
    varied = {(name.lower(), key) for name, settings in VARIANTS.values() for key in settings}
    assert varied >= {(name, key) for name, rule in RULES.items() for key in rule.defaults}


def optimizer_objects(mode):
    optimizers = {
        "train-adam": v1.train.AdamOptimizer(0.05),
        "train-momentum": v1.train.MomentumOptimizer(0.05, 0.9),
        "train-rmsprop": v1.train.RMSPropOptimizer(0.05),
    }
    if not (KERAS_3 and mode == "session"):
        # Those of Keras 2.11 and later do not work in a graph, even by hand.
        keras = tf.keras.optimizers
        keras = getattr(keras, "legacy", keras) if mode == "session" else keras
        # These are the ones that have drifted, so a named rule in their place would show.
        optimizers["adam"] = keras.Adam(0.05)
        optimizers["momentum"] = keras.SGD(0.05, momentum=0.9)
        optimizers["clipped"] = keras.SGD(0.05, clipvalue=0.5)
        optimizers["nadam"] = keras.Nadam(0.05)
        optimizers["rmsprop"] = keras.RMSprop(0.05)
    return optimizers


def descend_by_hand(optimizers, mode):
    variables = {key: cases.make_variables() for key in optimizers}

    def update(key, batch):
        with tf.GradientTape() as tape:
            loss = cases.loss_of(variables[key], *batch)
        found = tape.gradient(loss, variables[key])
        if TF1 and key == "clipped":  # There it clips like this in `fit`, but not by itself.
            found = [tf.clip_by_value(gradient, -0.5, 0.5) for gradient in found]
        return optimizers[key].apply_gradients(list(zip(found, variables[key])))

    def update_all(*batch):
        for key in optimizers:
            update(key, batch)

    if mode == "function":  # Keras 2.15's Nadam gives other numbers in a trace than eagerly.
        specs = tf.TensorSpec([None], tf.int32), tf.TensorSpec([None, 3])
        update_all = tf.function(update_all, specs, autograph=False)
    if mode != "session":
        for batch in cases.batches():
            update_all(*batch)
        return {key: [v.numpy() for v in own] for key, own in variables.items()}
    given = cases.placeholders()
    updates = [update(key, given) for key in optimizers]
    with v1.Session() as session:
        session.run(v1.global_variables_initializer())
        for batch in cases.batches():
            session.run(updates, dict(zip(given, batch)))
        return session.run(variables)


@pytest.mark.filterwarnings("ignore::tfbridge.VersionDifferenceWarning")
def test_optimizer_objects_keep_their_arithmetic(loop):
    with mode_context(loop.mode):
        expected = descend_by_hand(optimizer_objects(loop.mode), loop.mode)
    actual = descend(loop, optimizer_objects(loop.mode))
    found = {key: gap(actual[key], expected[key], axis=1) for key in expected}
    assert {key: size for key, size in found.items() if not size <= 1e-5} == {}
