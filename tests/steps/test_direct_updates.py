"""A step that calls its optimizer itself behaves as one that calls `step.minimize`."""

import numpy as np
import pytest
import tensorflow as tf

from tfbridge.errors import ConfigurationError, NonFiniteError, StepError

from support import (
    KERAS_3,
    close_to,
    column,
    layers,
    model_of,
    sgd,
    unit_model,
    warnings_seen,
    weight_of,
)

OPTIMIZERS = {
    "named": lambda: sgd(momentum=0.5),
    "keras": lambda: tf.keras.optimizers.SGD(0.1, momentum=0.5),
    "train": lambda: tf.compat.v1.train.MomentumOptimizer(0.1, 0.5),
}


def with_a_tape(model, optimizer, x):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(model(x))
    weights = model.trainable_weights
    optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))
    return loss


def with_a_tensor(model, optimizer, x):
    loss = tf.reduce_mean(model(x))
    optimizer.minimize(loss, var_list=model.trainable_weights)
    return loss


def with_a_function(model, optimizer, x):
    loss = tf.reduce_mean(model(x))
    optimizer.minimize(lambda: tf.reduce_mean(model(x)), var_list=model.trainable_weights)
    return loss


WAYS = [with_a_tape, with_a_tensor, with_a_function, tf.function(with_a_tape)]


def step_of(loop, model, optimizer, way=with_a_tape):
    return loop.step(lambda step, x: way(model, optimizer, x))


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize("way", WAYS, ids=["tape", "tensor", "function", "tf.function"])
def test_it_is_clipped_checked_and_left_out_of_eval(make_loop, optimizer, way):
    model = unit_model()
    fit = step_of(make_loop(clip_norm=2, nonfinite="raise"), model, OPTIMIZERS[optimizer](), way)
    assert fit.train(column(1)).loss == 1
    assert fit.eval(column(1)).loss == close_to(0.9)
    with pytest.raises(NonFiniteError):
        fit.train(column(np.nan))
    assert weight_of(model) == close_to(0.9)
    fit.train(column(50))
    assert weight_of(model) == close_to(0.9 - 0.1 * (0.5 * 1 + 2))


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_save_asks_for_the_optimizer_and_keeps_its_state(make_loop, optimizer, tmp_path):
    loop, model, optimizer = make_loop(), unit_model(), OPTIMIZERS[optimizer]()
    fit = step_of(loop, model, optimizer)
    fit.train(column(1))
    loop.track(model=model)
    with pytest.raises(ConfigurationError, match="track"):
        loop.save(tmp_path / "a")
    loop.track(optimizer=optimizer)
    loop.save(tmp_path / "a")
    fit.train(column(7))
    loop.restore(tmp_path / "a")
    fit.train(column(1))
    assert weight_of(model) == close_to(1 - 0.1 - 0.15)


def test_it_accumulates(make_loop):
    loop, model = make_loop(), unit_model()
    fit = step_of(loop, model, tf.keras.optimizers.SGD(0.1))
    list(loop.train([column(1), column(3)], step=fit, accumulate=2))
    assert weight_of(model) == close_to(0.8)


def test_the_loops_own_model_and_optimizer(make_loop):
    loop = make_loop(unit_model(), optimizer=sgd())
    fit = loop.step(lambda step, x: with_a_tape(loop.model, loop.optimizer, x))
    assert [fit.eval(column(1)).loss, fit.train(column(1)).loss] == [1, 1]
    assert weight_of(loop.model) == close_to(0.9)


def test_a_tf_train_line_with_a_global_step_and_no_variable_list(loop):
    weight, count = tf.Variable(1.0), loop.variable(0, dtype="int64")

    @loop.step
    def fit(step, x):
        loss = weight * x
        tf.compat.v1.train.GradientDescentOptimizer(0.1).minimize(loss, global_step=count)
        return loss

    losses = [fit.train(1.0).loss, fit.eval(1.0).loss, fit.train(1.0).loss]
    assert (losses, loop.run(count)) == (close_to([1, 0.9, 0.9]), 2)


def test_a_method_that_is_a_tf_function(make_loop):
    class Trainer:
        def __init__(self):
            self.model, self.optimizer = unit_model(), tf.keras.optimizers.SGD(0.1)

        @tf.function
        def train_step(self, x):
            return with_a_tape(self.model, self.optimizer, x)

    trainer = Trainer()
    fit = make_loop().step(lambda step, x: trainer.train_step(x))
    losses = [run(column(1)).loss for run in (fit.train, fit.eval, fit.train, fit.eval)]
    assert losses == close_to([1, 0.9, 0.9, 0.8])


@pytest.mark.skipif(not KERAS_3, reason="only Keras 3's optimizers have apply")
def test_keras_3s_apply(make_loop):
    model, optimizer = unit_model(), tf.keras.optimizers.SGD(0.1)
    fit = make_loop(clip_norm=1).step(
        lambda step: optimizer.apply([tf.constant([[5.0]])], model.trainable_weights)
    )
    fit.eval()
    fit.train()
    assert weight_of(model) == close_to(0.9)


def test_a_bound_method_is_refused(make_loop):
    model, apply = unit_model(), tf.keras.optimizers.SGD(0.1).apply_gradients
    fit = make_loop().step(lambda step: apply([(tf.ones((1, 1)), model.trainable_weights[0])]))
    with pytest.raises(StepError, match="bound method"):
        fit.eval()


def test_an_update_by_hand_under_eval_gets_a_warning(loop):
    weight = tf.compat.v2.Variable(1.0)

    @loop.step
    def fit(step, x, guarded):
        gradient = step.gradients(weight * x, weight)
        if step.training or not guarded:
            weight.assign_sub(gradient)

    fit.eval(1.0, True)
    with warnings_seen() as seen:
        fit.eval(1.0, False)
    assert ["if step.training" in message for message in seen] == [True]


def test_a_named_optimizer_works_only_in_a_step():
    with pytest.raises(StepError, match=r"loop\.step"):
        sgd().apply_gradients([])


@pytest.mark.parametrize("first", ["train", "eval"])
def test_a_tf_function_that_updates_through_its_argument(make_loop, first):
    class Trainer:
        model, optimizer = unit_model(), sgd()

        def update(self, x):
            return with_a_tape(self.model, self.optimizer, x)

    trainer, update = Trainer(), tf.function(lambda trainer, x: trainer.update(x))
    fit = make_loop().step(lambda step, x: update(trainer, x))
    for form in (fit.train, fit.eval) if first == "train" else (fit.eval, fit.train):
        form(column(1))
    assert weight_of(trainer.model) == close_to(0.9)


@pytest.mark.filterwarnings("ignore:The loss or a gradient")
def test_a_skipped_batch_leaves_statistics_and_metrics_alone(make_loop):
    model, optimizer = model_of(layers.BatchNormalization(momentum=0.5)), sgd(0)
    tracker, forward = tf.keras.metrics.Mean(), tf.function(lambda x: model(x, training=True))
    loop = make_loop(nonfinite="skip")

    @loop.step
    def fit(step, x):
        loss = tf.reduce_mean(forward(x) + x)
        step.minimize(loss, optimizer, model)
        tracker.update_state(loss)
        return tracker.result()

    assert [fit.train(column(1, x)).skipped for x in (3, np.nan)] == [False, True]
    assert fit.train(column(3, 5)).loss == close_to(3)
    assert loop.run(model.weights[2]) == close_to([0.5 * 1 + 0.5 * 4])
