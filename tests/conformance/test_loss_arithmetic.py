"""Each named loss and metric has one definition, in every spelling."""

from typing import Any, NamedTuple

import numpy as np
import pytest
import tensorflow as tf

import tfbridge
from tfbridge._base.names import look_up
from tfbridge._losses import loss_functions, metrics

from . import arithmetic
from .registry import random_for
from .storage import gap
from support import EAGER, KERAS_MODES, TF1, mode_context, sgd

# For speed, session mode is left to 1.15: elsewhere it runs the trace that function mode runs.
MODES = KERAS_MODES[:2]

ROWS, CLASSES = 4, 7
WEIGHTS = np.float32([0.5, 2, 1, 3])
SHAPES = {2: (ROWS, CLASSES), 3: (ROWS, 2, CLASSES)}

# Beside the main name and its class's, as in MeanSquaredError: those of 1.15 and of Keras 3.
OTHER_SPELLINGS = {
    "mean_squared_error": ["mse", "MSE"],
    "mean_absolute_error": ["mae", "MAE"],
    "mean_absolute_percentage_error": ["mape", "MAPE"],
    "mean_squared_logarithmic_error": ["msle", "MSLE"],
    "huber": ["huber_loss"],
    "log_cosh": ["logcosh"],
    "kl_divergence": ["kld", "KLD", "KLDivergence", "kullback_leibler_divergence"],
    "cosine_similarity": ["cosine", "cosine_proximity"],
    "binary_crossentropy": ["bce", "BCE"],
    "auc": ["AUC"],
    "root_mean_squared_error": ["rmse"],
}
ACTIVATIONS = {
    "softmax": {
        "keras": tf.keras.activations.softmax,
        "layer": lambda z: tf.keras.layers.Softmax()(z),
        "nn": tf.nn.softmax,
    },
    "sigmoid": {"keras": tf.keras.activations.sigmoid, "nn": tf.nn.sigmoid},
}


def spellings(name):
    return [name, name.title().replace("_", ""), *OTHER_SPELLINGS.get(name, [])]


def sample(name, shape):
    """Labels and predictions of the sort that this loss or metric is for."""
    random = random_for(f"{name}{shape}")
    ids = random.randint(0, shape[-1], shape[:-1])
    amounts = np.float32(random.normal(0.3, 1.5, (2, *shape)))
    # Each is distinct and far from the next, so that AUC's 200 thresholds give the exact area.
    chances = np.float32(random.permutation(np.linspace(0.05, 0.95, amounts[0].size))).reshape(
        shape
    )
    flags = np.float32(random.uniform(size=shape) < chances / 2 + 0.25)
    if "categorical" in name or name == "kl_divergence":
        return (ids if "sparse" in name else np.eye(shape[-1], dtype=np.float32)[ids]), chances
    if "hinge" in name:
        return (flags if len(shape) == 2 else 2 * flags - 1), amounts[1]
    if name.endswith(("error", "huber", "cosh", "similarity")):
        return tuple(amounts)
    return flags, chances


class Output(NamedTuple):
    loss: str
    formula: Any
    y: Any
    x: Any
    activation: Any = None


def outputs():
    for name, formula in arithmetic.LOSSES.items():
        # Rank 2 is covered by the metrics, which share these definitions.
        yield name, Output(spellings(name)[-1], formula, *sample(name, SHAPES[3]))
    for name, formula in arithmetic.FROM_LOGITS.items():
        ways = ACTIVATIONS["sigmoid" if name.startswith("binary") else "softmax"]
        if name.startswith("sparse"):  # It finds its logits as the one-hot form does.
            ways = {"keras": ways["keras"]}
        for rank, shape in SHAPES.items():
            y, p = sample(name, shape)
            logits = 120 * (p - p.flat[0])  # The first is exactly 0, where a kink can hide.
            for way, activation in ways.items():
                label = f"{name}-saturated-{way}-rank{rank}"
                yield label, Output(name, formula, y, logits, activation)
        # With no logits behind them, probabilities of exactly 0 and 1 are clipped.
        y, p = sample(name, SHAPES[2])
        p[:2] = np.eye(CLASSES)[:2]
        yield f"{name}-clipped", Output(name, arithmetic.LOSSES[name], y, p)
    y, p = sample("binary_crossentropy", (ROWS,))
    name, formula = "binary_crossentropy", arithmetic.FROM_LOGITS["binary_crossentropy"]
    by_sample = lambda y, z: formula(y[:, None], z[:, None])  # noqa: E731
    yield f"{name}-saturated-rank1", Output(name, by_sample, y, 120 * (p - 0.5), tf.nn.sigmoid)


OUTPUTS = dict(outputs())


class Nudged(tf.Module):
    """Adds a zero to each input. After a step of SGD at rate 1, those are minus the gradients."""

    def __init__(self, inputs):
        super().__init__()
        self.sizes = [x.size for x in inputs.values()]
        self.nudges = tf.compat.v1.Variable(np.zeros(sum(self.sizes), "f4"), use_resource=True)

    @tf.autograph.experimental.do_not_convert()
    def __call__(self, inputs):
        outputs = {}
        for (key, output), nudge in zip(OUTPUTS.items(), tf.split(self.nudges, self.sizes)):
            value = inputs[key] + tf.reshape(nudge, output.x.shape)
            outputs[key] = output.activation(value) if output.activation else value
        return outputs


def column_of(field):
    return {key: getattr(output, field) for key, output in OUTPUTS.items()}


@pytest.fixture(scope="module", params=MODES)
def values_and_gradients(request):
    """One model has an output for each case, to save traces."""
    with mode_context(request.param):
        model = Nudged(column_of("x"))
        with tfbridge.LoopSession(model, column_of("loss"), sgd(1.0), mode=request.param) as loop:
            result = loop.train_step(column_of("x"), column_of("y"))
            gradients = np.split(-loop.run(model.nudges), np.cumsum(model.sizes))
    return {key: (result[f"{key}_loss"], gradient) for key, gradient in zip(OUTPUTS, gradients)}


@pytest.mark.parametrize("key", OUTPUTS)
def test_a_named_loss_and_its_gradient(values_and_gradients, key, record_property):
    _, formula, y, x, _ = OUTPUTS[key]
    value, gradient = values_and_gradients[key]

    def loss(x):
        return formula(y.astype(float), x).mean()

    # The step is below the 1e-7 at which probabilities are clipped.
    expected = arithmetic.slope(loss, x.astype(float), 2e-8)
    found = gap(value, loss(x.astype(float))), gap(gradient.reshape(x.shape), expected)
    record_property("gap", max(found))
    assert np.max(found) <= 1e-5


class Echo(tf.Module):
    @tf.autograph.experimental.do_not_convert()
    def __call__(self, inputs):
        return inputs


def test_a_loss_object_on_a_saturated_output_of_rank_1_keeps_its_arithmetic(make_loop):
    class Sigmoid(tf.Module):
        def __call__(self, x):
            return tf.nn.sigmoid(x)

    x, y, loss = np.float32([40, -40]), np.float32([0, 1]), tf.keras.losses.BinaryCrossentropy()
    by_hand = make_loop().function(lambda x, y: loss(y, tf.nn.sigmoid(x)))
    assert make_loop(Sigmoid(), loss).eval_step(x, y).loss == pytest.approx(by_hand(x, y))


def expected_metric(name, y, p, weights):
    y, p = y.astype(float), p.astype(float)
    if name in arithmetic.BATCH_METRICS:
        return arithmetic.BATCH_METRICS[name](y, p, weights)
    return np.average(arithmetic.METRICS[name](y, p), weights=weights)


@pytest.mark.parametrize("mode", MODES, indirect=True)
def test_each_named_metric(make_loop):
    names = [*arithmetic.METRICS, *arithmetic.BATCH_METRICS]
    weighted = {name: [spellings(name)[-1]] for name in names}
    plain = {name: [name] for name in ("root_mean_squared_error", "precision")}
    for style in ("binary", "categorical", "sparse_categorical"):
        plain[f"{style}_accuracy"], plain[f"{style}_crossentropy"] = ["acc"], ["crossentropy"]
    y, p = ({name: sample(name, SHAPES[2])[side] for name in names} for side in (0, 1))
    # With several columns, only the loss can tell that labels are binary.
    losses = {name: "bce" for name in names if name.startswith("binary")}
    loop = make_loop(Echo(), losses, metrics=plain, weighted_metrics=weighted)
    result = loop.eval_step(p, y, WEIGHTS)
    expected = {
        f"{name}_{spelling}": expected_metric(name, y[name], p[name], weights)
        for given, weights in ((plain, np.ones(ROWS)), (weighted, WEIGHTS))
        for name, (spelling,) in given.items()
    }
    assert {key: result[key] for key in expected} == pytest.approx(expected, rel=1e-5)


def test_every_spelling_leads_to_its_definition():
    losses = {spelling: name for name in arithmetic.LOSSES for spelling in spellings(name)}
    known = loss_functions.LOSSES, loss_functions.LOSS_ALIASES
    assert {spelling: look_up("loss", spelling, *known) for spelling in losses} == losses

    names = [*arithmetic.METRICS, *arithmetic.BATCH_METRICS]
    expected = {spelling: name for name in names for spelling in spellings(name)}
    expected.update(LogCoshError="log_cosh", acc="accuracy", ce="crossentropy")
    known = metrics.METRICS, metrics.METRIC_ALIASES
    assert {spelling: look_up("metric", spelling, *known) for spelling in expected} == expected


def test_no_name_is_left_out():
    assert set(arithmetic.LOSSES) == set(loss_functions.LOSSES)
    names = {*arithmetic.METRICS, *arithmetic.BATCH_METRICS, "accuracy", "crossentropy"}
    assert names == set(metrics.METRICS)


@pytest.mark.skipif(not TF1 or EAGER, reason="It needs 1.15, and once is enough")
def test_the_arithmetic_is_that_of_1_15_but_for_the_sign_of_cosine(graph):
    old_names = {
        "huber": "huber_loss",
        "log_cosh": "logcosh",
        "kl_divergence": "kullback_leibler_divergence",
    }
    actual, expected, feed = {}, {}, {}
    for key, (_, formula, y, p, activation) in OUTPUTS.items():
        if activation is None:
            name, given = key.split("-")[0], tf.compat.v1.placeholder(tf.float32, p.shape)
            feed[given] = p
            function = tf.keras.losses.get(old_names.get(name, name))
            actual[key] = tf.reduce_mean(function(tf.constant(y), given))
            sign = -1 if name == "cosine_similarity" else 1  # The table's row "cosine-sign".
            expected[key] = sign * formula(y.astype(float), p.astype(float)).mean()
    with tf.compat.v1.Session() as session:
        assert session.run(actual, feed) == pytest.approx(expected, rel=1e-5)
