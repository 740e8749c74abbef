"""Mistakes that TensorFlow accepts get a warning, and the correct code beside them gets none."""

import numpy as np
import pytest
import tensorflow as tf

import tfbridge
from tfbridge.errors import BatchError, StepError

from support import (
    close_to,
    column,
    layers,
    model_of,
    sgd,
    unit_layer,
    unit_model,
    warnings_seen,
    weight_of,
)

X, Y = column(1, 2, 3), np.array([1, 2, 3], "float32")


class Subclassed(tf.keras.Model):
    def __init__(self):
        super().__init__()
        self.drop, self.dense = layers.Dropout(0.5), unit_layer()

    def call(self, x, training=False):
        return self.dense(self.drop(x, training=training))


MODELS = {
    "batchnorm": lambda: model_of(layers.BatchNormalization()),
    "dropout": lambda: model_of(model_of(layers.Dropout(0.5)), unit_layer()),
    "subclassed": Subclassed,
}


@pytest.mark.parametrize("model", MODELS)
def test_training_without_the_flag(make_loop, model):
    model, optimizer = MODELS[model](), sgd()

    loop = make_loop()

    @loop.step
    def fit(step, x, options):
        step.minimize(model(x, **options), optimizer, model)

    fit.train(X, {"training": True})
    fit.train(X, {"training": False})
    fit.eval(X, {})
    with warnings_seen() as seen:
        fit.train(X, {})
        fit.train(X, {})
    assert ["training=step.training" in message for message in seen] == [True]


def test_a_teacher_and_a_plain_model_need_no_flag(make_loop):
    teacher, student, optimizer = MODELS["batchnorm"](), unit_model(2.0), sgd()

    loop = make_loop()

    @loop.step
    def fit(step, x):
        step.minimize((student(x) - tf.stop_gradient(teacher(x))) ** 2, optimizer, student)

    fit.train(column(1))
    assert weight_of(student) == close_to(2 - 0.2 * (2 - 1.001**-0.5))


MISTAKES = {
    "difference": lambda p, y: p - y,
    "swapped": lambda p, y: tf.math.squared_difference(y, p),
    "crossentropy": lambda p, y: y * tf.math.log(p),
    "target": lambda p, y: y + 0.9 * p,
    "weights": lambda p, y: tf.reduce_sum(p, 1) * tf.cast(p > 0, p.dtype),
}
MEANT = {
    "same shape": lambda p, y: p - y[:, None],
    "all pairs": lambda p, y: p - y[None, :],
    "new axis": lambda p, y: 2 * y[:, None] - y,
    "distances": lambda p, y: tf.reduce_sum(p**2, 1, keepdims=True) + tf.reduce_sum(p**2, 1),
    "constants": lambda p, y: p * tf.constant([1.0, 2.0, 3.0]),
    "positions": lambda p, y: p * tf.cast(tf.range(tf.shape(y)[0]), p.dtype),
}


@pytest.mark.parametrize("name", [*MISTAKES, *MEANT])
def test_a_column_that_meets_a_vector(make_loop, name):
    model, combine = unit_model(), {**MISTAKES, **MEANT}[name]
    fit = make_loop().step(lambda step, x, y: tf.reduce_mean(combine(model(x), y)))
    with warnings_seen() as seen:
        fit.train(X, Y)
        fit.eval(X, Y)
    assert [f'"{name}": lambda' in message for message in seen] == [True] * (name in MISTAKES)


def test_a_column_and_a_vector_of_another_length(loop):
    assert loop.step(lambda step, x, z: tf.reduce_sum(x * z)).eval(X, Y[:2]).loss == 18


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("lr", "loop.learning_rate"),
        ("learningrate", "loop.learning_rate"),
        ("clipnorm", "clip_norm="),
    ],
)
def test_a_misspelt_setting(loop, name, advice):
    with pytest.warns(tfbridge.TfBridgeWarning, match=advice):
        setattr(loop, name, 0.01)


def test_a_subclass_keeps_attributes_of_its_own(any_mode):
    with type("Own", (tfbridge.LoopSession,), {})(mode=any_mode) as loop:
        loop.best = 1
        assert loop.best == 1


def test_steps_and_functions_as_methods(make_loop):
    loop = make_loop()

    class Trainer:
        def __init__(self, factor):
            self.model, self.factor, self.optimizer = unit_model(), factor, sgd()

        @loop.function(static=["axis"])
        def scaled(self, x, axis):
            return tf.reduce_sum(self.factor * self.model(x), axis)

        @loop.step
        def fit(self, step, x):
            loss = tf.reduce_sum(self.scaled(x, 0))
            step.minimize(loss, self.optimizer, self.model)
            return loss

        @loop.step
        def plain(step, x):
            return x

    one, two = Trainer(1.0), Trainer(2.0)
    assert [one.fit.train(column(1)).loss, two.fit.train(column(1)).loss] == [1, 2]
    traces = loop.stats.traces
    assert [r.loss for r in loop.train([column(1)], step=one.fit)] == close_to([0.9])
    assert loop.stats.traces == traces
    two.factor = 3.0
    assert two.scaled(column(1), axis=0) == close_to([2.4])
    assert one.plain.eval(4.0).loss == 4


def test_unused_keys_of_a_dict(make_loop):
    given = {"a": tf.keras.Input((1,), name="a"), "b": tf.keras.Input((1,), name="b")}
    model = tf.keras.Model(given, layers.Add(name="sum")([given["a"], given["b"]]))
    loop = make_loop(model, "mse")
    columns = {"a": Y, "b": Y, "sum": Y, "id": np.array(["p", "q", "r"])}
    data = tf.data.Dataset.from_tensor_slices((columns, columns)).batch(2)
    assert loop.evaluate(data).loss == close_to(14 / 3)
    with pytest.raises(BatchError, match="inputs are named"):
        loop.eval_step({"a": Y, "B": Y}, Y)


@pytest.mark.parametrize(
    "compute",
    [
        lambda w, x, y: tf.matmul(y, w),
        lambda w, x, y: x * w - y,
        lambda w, x, y: tf.concat([x, y], 1),
        lambda w, x, y: tf.where(x > 0, x, y),
        lambda w, x, y: tf.nn.sigmoid_cross_entropy_with_logits(labels=y, logits=x * w),
        lambda w, x, y: w.assign(y[:1]),
    ],
)
def test_float64_data_that_meets_float32_weights_is_named(loop, compute):
    weight = tf.compat.v2.Variable([[1.0]])
    fit = loop.step(lambda step, x, y: compute(weight, x, y))
    with pytest.raises(StepError, match=r"y is float64.*y\.astype\('float32'\)"):
        fit.train(X, X.astype("float64"))
