"""Keras's callbacks in `loop.train`: against the real `fit`, and across a checkpoint."""

import collections
import contextlib
import csv
import importlib.util
import random

import numpy as np
import pytest
import tensorflow as tf

import tfbridge
from tfbridge._training.callbacks.files import divert
from tfbridge.errors import ConfigurationError, UnsupportedError

from support import KERAS_3, close_to, column, sgd, unit_model, warnings_seen, weight_of

keras, callbacks = tf.keras, tf.keras.callbacks
RATE = "learning_rate" if KERAS_3 else "lr"
WEIGHTS = ".weights.h5" if KERAS_3 else ".h5"
# Training takes the weight from 1 towards 3, so the validation loss is least as it passes 2.
DATA = column(1, 1, 1, 1), column(3, 3, 3, 3)
HELD_OUT = column(1, 1), column(2, 2)


def train(loop, given, epochs=3, stop_at=None, **options):
    """Two batches to an epoch."""
    options = {"batch_size": 2, "validation_data": HELD_OUT, **options}
    results = loop.train(DATA, epochs, callbacks=given, **options)
    found = []
    for result in results:
        found.append(result.loss)
        if result.step == stop_at:
            iter(results).close()
    return found


def values(loop, key):
    return [entry[key] for entry in loop.history]


def get_value(variable):
    return float(variable.numpy() if KERAS_3 else keras.backend.get_value(variable))


def set_value(variable, value):
    return variable.assign(value) if KERAS_3 else keras.backend.set_value(variable, value)


def usual_callbacks():
    return [
        callbacks.LearningRateScheduler(lambda epoch, rate: rate * 0.9),
        callbacks.ReduceLROnPlateau(factor=0.5, patience=1),
        callbacks.EarlyStopping(patience=3, min_delta=1e-3, restore_best_weights=True),
    ]


def rows_of(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("kind", ["named", "keras", "compiled"])
def test_the_history_equals_that_of_fit(make_loop, kind, tmp_path):
    fitted = unit_model()
    # In a graph, fit takes only the older optimizers.
    older = keras.optimizers if KERAS_3 else getattr(keras.optimizers, "legacy", keras.optimizers)
    fitted.compile(older.SGD(0.1), "mse")
    logger = callbacks.CSVLogger(str(tmp_path / "fit.csv"))
    expected = fitted.fit(
        *DATA, 2, 20, 0, [*usual_callbacks(), logger], validation_data=HELD_OUT, shuffle=False
    ).history
    assert 3 < len(expected["loss"]) < 20

    model = unit_model()
    if kind == "compiled":
        model.compile(older.SGD(0.1), "mse")
        loop = make_loop(model)
    else:
        loop = make_loop(model, "mse", sgd() if kind == "named" else keras.optimizers.SGD(0.1))
    history, logger = callbacks.History(), callbacks.CSVLogger(str(tmp_path / "loop.csv"))
    train(loop, [*usual_callbacks(), logger, history], 20)
    assert set(loop.history[0]) == {"epoch", *expected}
    for key in expected:
        assert values(loop, key) == close_to(expected[key], 1e-4)
        assert history.history[key] == close_to(expected[key], 1e-4)
    assert weight_of(model) == close_to(weight_of(fitted))
    ours, theirs = rows_of(tmp_path / "loop.csv"), rows_of(tmp_path / "fit.csv")
    assert [(list(row), row["epoch"]) for row in ours] == [(list(r), r["epoch"]) for r in theirs]


def test_ones_own_callback_has_the_model_its_rate_and_the_logs(make_loop):
    model, seen = unit_model(), collections.defaultdict(list)
    loop = make_loop(model, "mse", sgd(0.25))

    class Own(callbacks.Callback):
        def on_train_batch_end(self, batch, logs=None):
            seen["batches"].append((batch, logs["loss"]))

        def on_test_batch_end(self, batch, logs=None):
            seen["validated"].append(logs["loss"])

        def on_epoch_end(self, epoch, logs=None):
            assert self.model is model
            assert (self.params["epochs"], self.params["steps"]) == (5, 2)
            assert set(logs) == {"loss", "val_loss"}
            assert len(self.model.history.epoch) == epoch
            logs["predicted"] = self.model.predict(column(1), verbose=0).item()
            assert loop.predict(column(1)).item() == logs["predicted"]
            rate = getattr(self.model.optimizer, RATE)
            set_value(rate, get_value(rate) / 2)
            seen["stats"].append(loop.stats)
            self.model.stop_training = epoch == 2

    optimizer, own_optimizer = loop.optimizer, getattr(model, "optimizer", None)
    losses = train(loop, Own(), 5)
    gaps = 2 * np.cumprod([1, 0.5, 0.5, 0.75, 0.75, 0.875, 0.875])
    assert losses == close_to(gaps[:-1] ** 2)
    assert seen["batches"] == list(zip([0, 1] * 3, losses))
    assert values(loop, "predicted") == close_to(3 - gaps[2::2])
    assert seen["validated"] == close_to((1 - gaps[2::2]) ** 2)
    assert seen["stats"][1] == seen["stats"][2]
    assert loop.learning_rate == 0.25 / 8
    assert loop.optimizer is optimizer
    assert getattr(model, "optimizer", None) is own_optimizer
    assert not hasattr(type(model), "optimizer")
    assert not getattr(model, "stop_training", False)


def test_no_epoch_adds_a_trace_or_an_op(make_loop, tmp_path):
    loop, stats = make_loop(unit_model(), "mse", sgd(0.01)), []
    saver = callbacks.ModelCheckpoint(str(tmp_path / f"last{WEIGHTS}"), save_weights_only=True)
    watcher = callbacks.LambdaCallback(on_epoch_end=lambda *_: stats.append(loop.stats))
    train(loop, [*usual_callbacks(), saver, watcher], 4)
    assert stats[1:] == stats[:1] * 3


def test_a_rate_that_a_callback_keeps_hold_of_is_live(make_loop):
    class Pause(callbacks.Callback):
        def on_train_begin(self, logs=None):
            self.rate = self.model.optimizer.learning_rate

        def on_train_batch_begin(self, batch, logs=None):
            set_value(self.rate, 0.25 * batch)

    assert train(make_loop(unit_model(), "mse", sgd()), Pause(), 2) == close_to([4, 4, 1, 1])


def test_a_tf_train_optimizer_follows_a_scheduler(make_loop):
    loop = make_loop(unit_model(), "mse", tf.compat.v1.train.GradientDescentOptimizer(0.1))
    scheduler = callbacks.LearningRateScheduler(lambda epoch: 0.25 * epoch)
    assert train(loop, scheduler, 2) == close_to([4, 4, 4, 1])


@pytest.mark.parametrize("optimizer", [sgd, lambda: keras.optimizers.SGD(0.1)])
def test_the_best_model_is_saved_and_keras_loads_it(make_loop, optimizer, tmp_path):
    path = str(tmp_path / ("best.keras" if KERAS_3 else "best.h5"))
    loop = make_loop(unit_model(), "mse", optimizer())
    train(loop, callbacks.ModelCheckpoint(path, save_best_only=True), 4)
    assert weight_of(keras.models.load_model(path)) == close_to(3 - 2 * 0.8**4)


def test_weights_are_saved_every_few_batches(make_loop, tmp_path):
    path = str(tmp_path / f"{{epoch}}{WEIGHTS}")
    saver = callbacks.ModelCheckpoint(path, save_weights_only=True, save_freq=3)
    train(make_loop(unit_model(), "mse", sgd()), saver)
    assert sorted(file.name[0] for file in tmp_path.iterdir()) == ["2", "3"]
    model = unit_model()
    model.load_weights(path.format(epoch=2))
    assert weight_of(model) == close_to(3 - 2 * 0.8**3)


def test_a_metric_is_monitored_in_its_own_direction(make_loop):
    loop = make_loop(unit_model(0.0), "mse", sgd(0.02), metrics=["accuracy", "mae"])
    data = column(1, 1), column(1, 1)
    stopper = callbacks.EarlyStopping("accuracy", patience=30)
    stopper_of_error = callbacks.EarlyStopping("mae", patience=1)
    list(loop.train([data], 25, callbacks=[stopper, stopper_of_error]))
    assert len(loop.history) == 25
    assert (values(loop, "accuracy")[0], stopper.best) == (0, 1)


def test_a_nan_ends_the_run(make_loop):
    loop = make_loop(unit_model(), "mse", sgd())
    batches = [(column(1), column(y)) for y in (1, np.nan, 1)]
    assert len(list(loop.train(batches, 3, callbacks=[callbacks.TerminateOnNaN()]))) == 2


def scalars_in(folder):
    found = collections.defaultdict(list)
    for path in sorted(folder.rglob("*tfevents*")):
        for event in tf.compat.v1.train.summary_iterator(str(path)):
            for value in event.summary.value:
                if value.tag.endswith("_loss"):
                    is_tensor = value.HasField("tensor")
                    number = tf.make_ndarray(value.tensor) if is_tensor else value.simple_value
                    is_held_out = path.parent.name == "validation"
                    tag = value.tag.replace("_", "_val_") if is_held_out else value.tag
                    found[tag].append((event.step, float(number)))
    return found


@pytest.mark.skipif(not importlib.util.find_spec("tensorboard"), reason="needs tensorboard")
@pytest.mark.parametrize("has_model", [True, False])
def test_tensorboard_gets_the_losses(make_loop, has_model, tmp_path):
    loop = make_loop(unit_model(), "mse", sgd()) if has_model else make_loop()
    step = None if has_model else loop.step(lambda step, x, y: tf.reduce_mean(x * y))
    board = callbacks.TensorBoard(str(tmp_path), update_freq="batch", profile_batch=0)
    losses = train(loop, board, 2, step=step)
    found = scalars_in(tmp_path)
    for key in ("loss", "val_loss"):
        assert [value for _, value in found[f"epoch_{key}"]] == close_to(values(loop, key))
    assert [value for _, value in found["batch_loss"]] == close_to(losses)
    # Early versions of Keras 3 write every batch at step 0, in fit too.
    if not isinstance(getattr(board, "_train_step", None), int):
        assert len({step for step, _ in found["batch_loss"]}) == 4


def test_a_custom_step_with_a_module_and_the_loops_optimizer(make_loop):
    class Scale(tf.Module):
        def __init__(self):
            self.weight = tf.Variable(1.0)

        def __call__(self, x):
            return self.weight * x

    module = Scale()
    loop = make_loop(module, optimizer=sgd())

    @loop.step
    def step(step, x, y):
        loss = tf.reduce_mean((module(x) - y) ** 2)
        step.minimize(loss, loop.optimizer, [module.weight])
        return loss

    stopper = callbacks.EarlyStopping(patience=1, restore_best_weights=True)
    train(loop, [stopper, callbacks.ReduceLROnPlateau(patience=1)], 9, step=step)
    assert len(loop.history) == 3
    assert loop.run(module.weight) == close_to(3 - 2 * 0.8**4)
    assert loop.learning_rate == close_to(0.01)


@pytest.mark.parametrize(
    ("make", "error", "advice"),
    [
        (lambda: print, ConfigurationError, "log="),
        (lambda: [callbacks.EarlyStopping], ConfigurationError, "instances"),
        (lambda: callbacks.ModelCheckpoint("model.keras"), ConfigurationError, "checkpoint="),
        (lambda: callbacks.EarlyStopping(restore_best_weights=True), ConfigurationError, "model"),
        (callbacks.ReduceLROnPlateau, ConfigurationError, "optimizer="),
        (callbacks.ProgbarLogger, UnsupportedError, "progress=True"),
    ],
)
def test_what_cannot_work_is_refused_at_once(make, error, advice):
    with tfbridge.LoopSession() as loop, pytest.raises(error, match=advice):
        loop.train([DATA], step=loop.step(lambda step, x, y: x), callbacks=make())


@pytest.mark.skipif(not hasattr(callbacks, "BackupAndRestore"), reason="this Keras has none")
def test_backup_and_restore_is_refused(tmp_path):
    loop = tfbridge.LoopSession(unit_model(), "mse", "sgd")
    with loop, pytest.raises(UnsupportedError, match="checkpoint="):
        train(loop, callbacks.BackupAndRestore(str(tmp_path)))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_monitored_key_that_is_missing_is_reported_once(make_loop):
    with warnings_seen() as messages:
        loop = make_loop(unit_model(), "mse", sgd())
        train(loop, callbacks.EarlyStopping(), validation_data=None)
    assert len(messages) == 1
    assert "monitors 'val_loss'" in messages[0]


class Keeper(callbacks.Callback):
    def __init__(self):
        super().__init__()
        self.recent = collections.deque(maxlen=2)
        self.by_batch = collections.defaultdict(list)
        self.total = np.zeros(2, np.float32)
        self.count = tf.Variable(0.0, trainable=False)

    def on_train_begin(self, logs=None):
        self.epochs = ()
        self.model.optimizer.learning_rate = 0.1

    def on_epoch_begin(self, epoch, logs=None):
        self.epochs += (epoch,)

    def on_train_batch_end(self, batch, logs=None):
        self.recent.append(np.float32(logs["loss"]))
        self.by_batch[batch].append(logs["loss"])
        self.total += logs["loss"]
        set_value(self.count, len(self.by_batch[0]))

    def kept(self):
        count = get_value(self.count)
        return self.epochs, list(self.recent), self.by_batch, list(self.total), count


@pytest.mark.parametrize("stop_at", [3, 9, 99])
def test_a_resumed_run_ends_as_the_unbroken_one(make_loop, stop_at, tmp_path):
    def run(name, stop_at=None):
        model, keeper = unit_model(), Keeper()
        loop = make_loop(model, "mse", sgd(0.5))
        loop.run(keeper.count)
        best = str(tmp_path / f"{name}{WEIGHTS}")
        saver = callbacks.ModelCheckpoint(best, save_best_only=True, save_weights_only=True)
        given = [*usual_callbacks(), keeper, saver, callbacks.CSVLogger(str(tmp_path / name))]
        train(loop, given, 20, stop_at, checkpoint=tmp_path / f"{name}-run", save_every=2)
        found = loop.history, weight_of(model), keeper.kept(), saver.best, loop.learning_rate
        loop.close()
        return found

    expected = run("whole")
    run("broken", stop_at)
    if stop_at < 99:
        with open(tmp_path / "broken", "a") as file:
            file.write("a row that is newer than the checkpoint\n")
    assert run("broken") == expected
    assert rows_of(tmp_path / "broken") == rows_of(tmp_path / "whole")


def test_a_setting_that_the_script_changes_wins(make_loop, tmp_path):
    for patience, stop_at in ((9, 7), (4, None)):
        with make_loop(unit_model(), "mse", sgd()) as loop:
            stopper = callbacks.EarlyStopping(patience=patience)
            train(loop, stopper, 20, stop_at, checkpoint=tmp_path, save_every=1)
            epochs = len(loop.history)
    assert (stopper.patience, epochs) == (4, 6)  # The second epoch is the best.


@pytest.mark.parametrize("is_saved", [False, True])
def test_state_that_cannot_be_stored_is_reported_if_the_run_is_saved(is_saved, tmp_path):
    class Drawing(callbacks.Callback):
        def on_train_begin(self, logs=None):
            self.random, self.unchanged = random.Random(0), object()

        def on_epoch_end(self, epoch, logs=None):
            self.random.random()

    with warnings_seen() as messages, tfbridge.LoopSession(unit_model(), "mse", "sgd") as loop:
        train(loop, Drawing(), checkpoint=tmp_path if is_saved else None)
    assert [message.split()[0] for message in messages] == ["Drawing.random"] * is_saved


def test_a_rate_for_each_batch_is_reported_if_steps_share_a_call():
    class Warming(callbacks.Callback):
        def on_train_batch_begin(self, batch, logs=None):
            self.model.optimizer.learning_rate = 0.01 * batch

    with warnings_seen() as messages, tfbridge.LoopSession(unit_model(), "mse", sgd()) as loop:
        train(loop, Warming(), steps_per_call=2)
    assert len(messages) == 1
    assert "steps_per_call" in messages[0]


def test_a_metric_object_of_any_name_can_be_monitored(make_loop):
    metric = keras.metrics.MeanAbsoluteError(name="gap")
    loop = make_loop(unit_model(), "mse", sgd(), metrics=[metric])
    train(loop, callbacks.EarlyStopping("val_gap", patience=1), 9)
    assert len(loop.history) == 3


def test_the_files_of_a_worker_that_is_not_the_chief_are_not_kept(make_loop, tmp_path):
    path = str(tmp_path / f"{{epoch}}{WEIGHTS}")
    saver = callbacks.ModelCheckpoint(path, save_weights_only=True)
    with contextlib.ExitStack() as stack:
        divert(saver, stack)
        train(make_loop(unit_model(), "mse", sgd()), saver, 1)
        diverted = saver.filepath
        assert tf.io.gfile.exists(diverted)
    assert not tf.io.gfile.exists(diverted)
    assert (saver.filepath, list(tmp_path.iterdir())) == (path, [])
