"""`use_train_step=True` runs a model's own `train_step`, `test_step` and `compute_loss`."""

import numpy as np
import pytest
import tensorflow as tf

from tfbridge import LoopSession
from tfbridge.errors import ConfigurationError, StepError

from support import EAGER, KERAS_3, TF1, close_to, column, sgd, unit_layer, warnings_seen

keras = tf.keras
X, Y = column(1, 2, -1, 3, 0.5), column(2, 3, 0, 1, -1)
W = np.array([1, 0.5, 2, 1, 3], np.float32)
RATE = 0.05


class Line(keras.Model):
    def __init__(self):
        super().__init__()
        self.dense = unit_layer()

    def call(self, x):
        return self.dense(x)

    def descend(self, tape, loss):
        weights = self.trainable_variables
        self.optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))


class WithCompiled(Line):
    def train_step(self, data):
        x, y, weights = keras.utils.unpack_x_y_sample_weight(data)
        with tf.GradientTape() as tape:
            guess = self(x, training=True)
            loss = self.compiled_loss(y, guess, weights, regularization_losses=self.losses)
        self.descend(tape, loss)
        self.compiled_metrics.update_state(y, guess, weights)
        return {metric.name: metric.result() for metric in self.metrics}


class WithALoop(Line):
    def train_step(self, data):
        x, y, weights = data if len(data) == 3 else (*data, None)
        with tf.GradientTape() as tape:
            guess = self(x, training=True)
            loss = self.compute_loss(y=y, y_pred=guess, sample_weight=weights)
        self.optimizer.apply(tape.gradient(loss, self.trainable_weights), self.trainable_weights)
        for metric in self.metrics:
            if metric.name == "loss":
                metric.update_state(loss, sample_weight=tf.shape(x)[0])
            else:
                metric.update_state(y, guess, sample_weight=weights)
        return {metric.name: metric.result() for metric in self.metrics}


class WithSuper(Line):
    def train_step(self, data):
        return super().train_step(data)


class WithMinimize(Line):
    def train_step(self, data):
        x, y, weights = data
        with tf.GradientTape() as tape:
            guess = self(x, training=True)
            loss = self.compute_loss(x, y, guess, weights)
        self.optimizer.minimize(loss, self.trainable_variables, tape=tape)
        return self.compute_metrics(x, y, guess, weights)


class WithTrackers(Line):
    def __init__(self):
        super().__init__()
        self.tracker = keras.metrics.Mean(name="loss")
        self.rmse = keras.metrics.RootMeanSquaredError(name="rmse")

    @property
    def metrics(self):
        return [self.tracker, self.rmse]

    def train_step(self, data):
        x, y = data
        with tf.GradientTape() as tape:
            guess = self(x, training=True)
            loss = tf.reduce_mean(tf.square(y - guess))
        self.descend(tape, loss)
        self.tracker.update_state(loss)
        self.rmse.update_state(y, guess)
        return {"loss": self.tracker.result(), "rmse": self.rmse.result()}


class WithOwnLoss(Line):
    def compute_loss(self, x=None, y=None, y_pred=None, sample_weight=None):
        return tf.reduce_mean(tf.square(y - y_pred))


def batches(*arrays):
    return [tuple(array[start : start + 2] for array in arrays) for start in (0, 2, 4)]


def by_hand(weights):
    """Each batch's loss, and each sample's error, under gradient descent from a slope of 1."""
    slope, losses, errors = 1.0, [], []
    for x, y, w in batches(X[:, 0], Y[:, 0], weights):
        errors.extend(slope * x - y)
        losses.append(np.mean(w * (slope * x - y) ** 2))
        slope -= RATE * np.mean(2 * w * (slope * x - y) * x)
    return losses, np.array(errors)


def epoch(loop, data, **options):
    results = list(loop.train(data, **options))
    totals = loop._runner(None, "train").new_totals(True)
    for result, batch in zip(results, data):
        totals.add(result, len(batch[0]))
    return results, totals.values()


@pytest.mark.parametrize("kind", [WithCompiled, WithALoop, WithSuper, WithMinimize])
def test_the_loops_settings_reach_an_uncompiled_model(make_loop, kind):
    model, own = kind(), keras.metrics.MeanAbsoluteError(name="mae")
    options = {"weighted_metrics": ["mse"], "use_train_step": True}
    loop = make_loop(model, "mse", sgd(RATE), ["rmse", own], **options)
    with warnings_seen() as messages:
        results, values = epoch(loop, batches(X, Y, W))
    losses, errors = by_hand(W)
    assert not messages
    assert [result.loss for result in results] == close_to(losses)
    assert results[-1]["mae"] == close_to(abs(errors[-1]))
    assert values == {
        "loss": close_to(np.average(losses, weights=[2, 2, 1])),
        "rmse": close_to(np.mean(errors**2) ** 0.5),
        "mae": close_to(np.mean(abs(errors))),
        "mse": close_to(np.average(errors**2, weights=W)),
    }
    assert list(loop.eval_step(X, Y, W)) == list(values)
    assert loop.run(list(own.variables)) == [0, 0]
    assert getattr(model, "optimizer", None) is None
    assert hasattr(keras.Model, "train_step") != TF1


@pytest.mark.parametrize("options", [{}, {"steps_per_call": 2}])
def test_own_trackers_give_this_batchs_values(make_loop, options):
    loop = make_loop(WithTrackers(), optimizer=sgd(RATE), use_train_step=True)
    results, values = epoch(loop, batches(X.astype(float), Y.astype(float)), **options)
    losses, errors = by_hand(np.ones(5))
    assert [result.loss for result in results] == close_to(losses)
    assert list(values.values()) == close_to([np.mean(losses), np.mean(errors**2) ** 0.5])


def test_an_overridden_compute_loss(make_loop):
    loop = make_loop(WithOwnLoss(), optimizer=sgd(RATE), metrics=["mae"], use_train_step=True)
    assert dict(loop.eval_step(X, Y)) == {"loss": close_to(1.85), "mae": close_to(1.3)}
    results, _ = epoch(loop, batches(X, Y))
    assert [result.loss for result in results] == close_to(by_hand(np.ones(5))[0])


@pytest.mark.skipif(TF1 or not EAGER, reason="This Keras has no train_step to compare with")
@pytest.mark.parametrize("kind", [WithSuper, WithTrackers, WithALoop if KERAS_3 else WithCompiled])
def test_an_epoch_equals_that_of_fit(kind):
    def compiled():
        model = kind()
        settings = {} if kind is WithTrackers else {"loss": "mse", "metrics": ["mae"]}
        model.compile(optimizer=keras.optimizers.SGD(RATE), **settings)
        return model

    history = compiled().fit(X, Y, batch_size=2, shuffle=False, verbose=0).history
    with LoopSession(compiled(), use_train_step=True) as loop:
        _, values = epoch(loop, batches(X, Y))
    assert values == {key: close_to(value[0]) for key, value in history.items()}


def test_python_loops_over_tensors(make_loop):
    class RowByRow(WithTrackers):
        def train_step(self, data):
            with tf.GradientTape() as tape:
                loss = tf.constant(0.0)
                for row in data["x"]:
                    if row[0] > 0:
                        loss += tf.reduce_sum(self(row[None]))
                        self.tracker.update_state(row[0])
            self.descend(tape, loss)
            return {"loss": loss, "positive": self.tracker.result()}

    model = RowByRow()
    model(tf.zeros((1, 1)))
    loop = make_loop(model, optimizer=sgd(0.1), use_train_step=True)
    results, values = epoch(loop, [({"x": x},) for (x,) in batches(X)])
    assert [result.loss for result in results] == close_to([3, 0.7 * 3, 0.4 * 0.5])
    assert values["positive"] == close_to(6.5 / 4)


class Gan(keras.Model):
    def __init__(self):
        super().__init__()
        self.generator, self.critic = unit_layer(0.5), unit_layer(1.0)
        self.gap = keras.metrics.Mean(name="gap")

    def compile(self, for_generator, for_critic):
        super().compile(optimizer="sgd")
        self.for_generator, self.for_critic = for_generator, for_critic

    def train_step(self, real):
        for part, optimizer, sign in [
            (self.critic, self.for_critic, -1),
            (self.generator, self.for_generator, 1),
        ]:
            with tf.GradientTape() as tape:
                gap = tf.reduce_mean(self.critic(real) - self.critic(self.generator(real)))
                loss = sign * gap
            weights = part.trainable_weights
            optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))
        self.gap.update_state(gap)
        return {"gap": self.gap.result()}


def test_a_checkpoint_has_the_optimizers_that_the_model_holds(make_loop, tmp_path):
    def new_loop():
        model = Gan()
        model.critic(model.generator(tf.zeros((1, 1))))
        model.compile(*[keras.optimizers.SGD(0.1, momentum=0.5) for _ in range(2)])
        return make_loop(model, use_train_step=True)

    critic, generator, speeds, expected = 1.0, 0.5, [0.0, 0.0], []
    for _ in range(4):
        speeds[0] = 0.5 * speeds[0] + 0.1 * (1 - generator)
        critic += speeds[0]
        expected.append(critic * (1 - generator))
        speeds[1] = 0.5 * speeds[1] + 0.1 * critic
        generator += speeds[1]
    first, second = new_loop(), new_loop()
    gaps = [first.train_step(column(1))["gap"] for _ in range(2)]
    first.save(tmp_path / "gan.npz")
    second.restore(tmp_path / "gan.npz")
    gaps += [second.train_step(column(1))["gap"] for _ in range(2)]
    assert gaps == close_to(expected)
    with pytest.raises(ConfigurationError, match="Give it a test_step"):
        first.eval_step(column(1))


def test_the_loops_clipping_and_skipping_apply(make_loop):
    options = {"clip_norm": 1.0, "nonfinite": "skip", "use_train_step": True}
    loop = make_loop(WithTrackers(), optimizer=sgd(0.25), **options)
    with warnings_seen():
        results = [loop.train_step(column(x), column(0)) for x in (10, np.nan, 1)]
    assert [result.skipped for result in results] == [False, True, False]
    assert results[2].loss == close_to(0.75**2)


def test_a_setting_that_the_step_reads_is_followed(make_loop):
    class Scaled(Line):
        factor = 1.0

        def test_step(self, data):
            return {"loss": self.factor * tf.reduce_sum(data)}

    loop = make_loop(Scaled(), use_train_step=True)
    assert loop.eval_step(column(2)).loss == 2
    loop.model.factor = 3.0
    assert loop.eval_step(column(2)).loss == 6


def test_mistakes(make_loop):
    class Bare(Line):
        def test_step(self, data):
            return tf.reduce_sum(data)

    with pytest.raises(StepError, match="Return a dict"):
        make_loop(Bare(), use_train_step=True).eval_step(X)
    with pytest.raises(ConfigurationError, match=r"needs a tf\.keras\.Model"):
        make_loop(use_train_step=True)
    with warnings_seen() as messages:
        make_loop(WithSuper(), "mse", "sgd").train_step(X, Y)
    assert ["use_train_step=True" in message for message in messages] == [True]
