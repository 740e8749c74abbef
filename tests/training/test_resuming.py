"""A script that is stopped anywhere, and run again, ends as the unbroken run does."""

import contextlib
import os
import random
import shutil
import signal

import numpy as np
import pytest
import tensorflow as tf

import tfbridge
from tfbridge.errors import TfBridgeError

from support import (
    ALL_MODES,
    KERAS_3,
    close_to,
    layers,
    mode_context,
    model_of,
    sgd,
    unit_model,
    warnings_seen,
    weight_of,
)

pytestmark = pytest.mark.filterwarnings("ignore:The checkpoint was saved during call")

X = np.linspace(-1, 1, 10, dtype="float32").reshape(-1, 1)
Y = 3 * X + np.cos(9 * X)
callbacks = tf.keras.callbacks


def nothing(result):
    pass


def two_phases(folder, visit=nothing, **options):
    """A script with two optimizers, rates that change, validation and two callbacks."""
    with mode_context(ALL_MODES[0]):
        model = unit_model()
        model.compile(tf.keras.optimizers.SGD(0.1, momentum=0.5), "mse", metrics=["mae"])
        with tfbridge.LoopSession(model) as loop:
            common = {"batch_size": 4, "shuffle": True, "checkpoint": folder, **options}
            for result in loop.train((X, Y), 2, **common):
                visit(result)
                if result.step == 2:
                    loop.learning_rate /= 2
            rate = loop.learning_rate
            model.compile(tf.keras.optimizers.Adam(rate), "mse", metrics=["mae"])
            loop.learning_rate *= 4
            # The validation loss rises as the weight nears 3, so both callbacks act.
            watching = [
                callbacks.ReduceLROnPlateau(factor=0.5, patience=1),
                callbacks.EarlyStopping(patience=3, restore_best_weights=True),
            ]
            held_out = X, 2.3 * X
            for result in loop.train(
                (X, Y), 20, validation_data=held_out, callbacks=watching, **common
            ):
                visit(result)
            return weight_of(model), loop.learning_rate, list(loop.history)


def assert_same_end(resumed, unbroken):
    assert resumed[:2] == close_to(unbroken[:2])
    assert resumed[2] == [pytest.approx(entry, rel=1e-4) for entry in unbroken[2]]


@pytest.fixture(scope="module")
def unbroken():
    steps = []
    end = two_phases(None, lambda result: steps.append(result.step))
    assert 12 < len(steps) < 60, "EarlyStopping must end the second phase."
    assert end[1] < 0.2, "ReduceLROnPlateau must have lowered the rate."
    return end, len(steps)


@pytest.mark.parametrize("seed", range(6))
def test_stopped_at_any_step_and_run_again(unbroken, tmp_path, seed):
    """What SIGKILL leaves is the folder as it was, so a copy of it stands for that."""
    (end, steps), draw = unbroken, random.Random(seed)
    how = ["copy", "SIGINT", "SIGTERM"][seed % 3]
    options = {"save_every": draw.choice([None, 1, 2, 5]), "keep": draw.choice([1, 3, None])}
    stop, folder = draw.randint(1, steps), tmp_path / "run"

    def visit(result):
        if result.step == stop and how == "copy":
            shutil.copytree(folder, tmp_path / "copy")
            raise SystemExit
        if result.step == stop:
            os.kill(os.getpid(), getattr(signal, how))

    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises((SystemExit, KeyboardInterrupt)):
            two_phases(folder, visit, save_on_sigterm=how == "SIGTERM", **options)
    finally:
        signal.signal(signal.SIGINT, usual)
    again = tmp_path / "copy" if how == "copy" else folder
    assert_same_end(two_phases(again, **options), end)


def test_a_finished_script_trains_nothing_more(unbroken, tmp_path):
    two_phases(tmp_path)
    assert_same_end(two_phases(tmp_path, pytest.fail), unbroken[0])


@pytest.fixture
def ctrl_c():
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda: os.kill(os.getpid(), signal.SIGINT)
    signal.signal(signal.SIGINT, usual)


def test_ctrl_c_inside_a_step_waits_for_its_count(make_loop, ctrl_c, tmp_path):
    model, calls = unit_model(0.0), []

    def rate():  # It is read inside each step.
        if calls == [1]:
            calls.append("sent")
            ctrl_c()
        return 1.0

    loop = make_loop(model, lambda y, p: p, tfbridge.Optimizer("sgd", rate))
    data = [(np.full((1, 1), n, "float32"), Y[:1]) for n in (1, 10, 100)]
    with pytest.raises(KeyboardInterrupt):
        calls.extend(result.step for result in loop.train(data))
    assert (calls, weight_of(model)) == ([1, "sent", 2], -11)
    loop.save(tmp_path / "stopped")
    loop.restore(tmp_path / "stopped")
    assert [result.step for result in loop.train(data, resume=True)] == [3]
    assert weight_of(model) == -111
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@pytest.mark.filterwarnings("ignore:This call of loop.train is taken for one")
@pytest.mark.parametrize("stops", [(2,), (5,), (8,), (4, 5, 11)])
@pytest.mark.parametrize("compiles_again", [False, True])
def test_an_interrupted_cell_is_run_again(ctrl_c, tmp_path, stops, compiles_again):
    def notebook(folder, stops):
        model, stops = unit_model(), list(stops)
        model.compile(tf.keras.optimizers.Adam(0.1), "mse")
        loop = tfbridge.LoopSession(model)
        options = {"batch_size": 4, "shuffle": True, "checkpoint": folder}

        def cell():
            for epochs in (1, 3):
                if compiles_again:
                    model.compile(tf.keras.optimizers.Adam(0.1), "mse")
                loop.learning_rate = 0.1 / epochs
                for result in loop.train((X, Y), epochs, save_every=1, **options):
                    if stops[:1] == [result.step]:
                        del stops[0]
                        ctrl_c()

        for _ in list(stops):
            with pytest.raises(KeyboardInterrupt):
                cell()
        cell()
        return weight_of(model), loop.learning_rate, loop.history

    with mode_context(ALL_MODES[0]):
        assert_same_end(notebook(tmp_path / "a", stops), notebook(tmp_path / "b", ()))


def test_a_break_is_no_interruption_and_a_raise_is(make_loop, tmp_path):
    loop, steps = make_loop(unit_model(), "mse", sgd()), []

    def cell(stop=None, leave=None):
        for result in loop.train((X, Y), 2, batch_size=4, checkpoint=tmp_path):
            steps.append(result.step)
            if result.step == stop and leave == "break":
                break
            if result.step == stop:
                raise KeyboardInterrupt

    cell(2, "break")
    cell()
    assert steps == list(range(1, 9))
    loop, steps = make_loop(unit_model(), "mse", sgd()), []
    tmp_path = tmp_path / "other"
    with pytest.raises(KeyboardInterrupt):
        cell(2)
    cell()
    assert steps == list(range(1, 7))


def shuffling_function():
    generator = np.random.RandomState(3)
    return lambda: ((X[rows], Y[rows]) for rows in generator.permutation(10).reshape(5, 2))


def drawing_generator():
    while True:
        rows = np.random.randint(10, size=2)
        yield X[rows], Y[rows]


class Shuffling(tf.keras.utils.Sequence):
    order = tuple(range(10))

    def __len__(self):
        return 5

    def __getitem__(self, index):
        rows = list(self.order[2 * index : 2 * index + 2])
        return X[rows] + np.random.rand(), Y[rows]

    def on_epoch_end(self):
        self.order = np.random.permutation(self.order)


DATA = {
    "function": shuffling_function,
    "generator": drawing_generator,
    "sequence": Shuffling,
    "dataset": lambda: tf.data.Dataset.from_tensor_slices((X, Y)).shuffle(10, seed=1).batch(2),
}


@pytest.mark.filterwarnings("ignore:With eager execution on, this TensorFlow gives a seeded")
@pytest.mark.parametrize("stop", [7, 11, 14, 17])
@pytest.mark.parametrize("kind", DATA)
def test_each_kind_of_data_resumes_in_its_own_order(tmp_path, kind, stop):
    def script(folder, stop=None):
        np.random.seed(0)
        with mode_context(ALL_MODES[0]):
            # It has no variables until its first batch.
            dense = layers.Dense(1, use_bias=False, kernel_initializer="ones")
            loop, data = (
                tfbridge.LoopSession(tf.keras.Sequential([dense]), "mse", sgd()),
                DATA[kind](),
            )
            saving = {"checkpoint": folder, "save_every": 1, "keep": 1}
            for until in (8, 12, 18):
                for result in loop.train(data, None, until_step=until, **saving):
                    if result.step == stop:
                        return None
            return weight_of(dense)

    script(tmp_path / "a", stop)
    assert script(tmp_path / "a") == close_to(script(tmp_path / "b"))


def test_what_cannot_be_resumed_is_said_at_the_start(make_loop, tmp_path):
    unseeded = tf.data.Dataset.from_tensor_slices((X, Y)).shuffle(10).batch(5)
    model = model_of(layers.Dropout(0.5), layers.Dense(1))
    model_loop = make_loop(model, "mse", sgd())
    assert len(list(model_loop.train(unseeded))) == 2
    with warnings_seen() as seen:
        list(model_loop.train(unseeded, checkpoint=tmp_path))
    assert "shuffle has no seed" in seen[0]
    assert ["draws random numbers" in message for message in seen[1:]] == [True] * (not KERAS_3)


def test_data_in_another_order_gets_a_warning(make_loop, tmp_path):
    next(
        r
        for r in make_loop(unit_model(), "mse", sgd()).train(
            [(X, Y)] * 3, checkpoint=tmp_path, save_every=1
        )
        if r.step == 3
    )
    with pytest.warns(tfbridge.TfBridgeWarning, match="does not come in the order"):
        list(make_loop(unit_model(), "mse", sgd()).train([(-X, Y)] * 3, checkpoint=tmp_path))


def test_going_back_to_earlier_weights_keeps_the_new_checkpoints(make_loop, tmp_path):
    def script(stop=None):
        model = unit_model()
        loop = make_loop(model, "mse", sgd())
        options = {
            "batch_size": 5,
            "checkpoint": tmp_path / str(stop is None and not ran),
            "keep": 2,
        }
        for result in loop.train((X, Y), 5, **options):
            if result.step == 1:
                loop.save(tmp_path / "best.ckpt")
        loop.restore(tmp_path / "best.ckpt")
        for result in loop.train((X, Y), 3, **options):
            if result.step == stop:
                return sorted(os.listdir(options["checkpoint"]))
        return weight_of(model), [entry["epoch"] for entry in loop.history]

    ran = False
    weight, epochs = script()
    ran = True
    assert script(stop=6) == ["step-00000003.ckpt", "step-00000005.ckpt"]
    assert script() == (close_to(weight), epochs)
    assert epochs == [1, 2, 3]


def test_a_damaged_position_is_refused(make_loop, tmp_path):
    loop = make_loop(unit_model(), "mse", sgd())
    loop._state.position = {"call": "first"}
    loop.save(tmp_path / "step-00000000.ckpt")
    with pytest.raises(TfBridgeError, match=r"not one of loop\.train"):
        loop.train([(X, Y)], checkpoint=tmp_path)


@pytest.mark.parametrize("kept_in", ["a number", "a variable", "a tracked variable"])
def test_a_value_that_the_checkpoint_lacks_gets_a_warning(make_loop, tmp_path, kept_in):
    def script(stop=None):
        loop, model, beta = make_loop(), unit_model(), 1.0
        temperature, optimizer = loop.variable(1.0), sgd()
        loop.track(model=model, optimizer=optimizer)
        if kept_in == "a tracked variable":
            loop.track(temperature=temperature)

        @loop.step
        def fit(step, x):
            step.minimize(beta * temperature * model(x), optimizer, model)

        for result in loop.train([X] * 4, step=fit, checkpoint=tmp_path, save_every=1):
            if result.step == stop:
                return
            if result.step == 1 and kept_in == "a number":
                beta = 2.0
            elif result.step == 1:
                loop.assign(temperature, 2.0)

    script(stop=3)
    with warnings_seen() as seen:
        script()
    name = {"a number": ["beta"], "a variable": ["temperature"]}.get(kept_in, [])
    assert [message.split(",")[0] for message in seen] == [f"The step reads {n}" for n in name]


@pytest.mark.parametrize("change", ["rate", "optimizer", "data"])
def test_ctrl_c_can_end_one_phase_of_a_script(ctrl_c, tmp_path, change):
    with mode_context(ALL_MODES[0]):
        model = unit_model()
        model.compile(tf.keras.optimizers.Adam(0.1), "mse")
        loop, options = tfbridge.LoopSession(model), {"batch_size": 4, "checkpoint": tmp_path}
        with contextlib.suppress(KeyboardInterrupt):
            for result in loop.train((X, Y), 3, **options):
                if result.step == 7:
                    ctrl_c()
        if change == "optimizer":
            model.compile(tf.keras.optimizers.SGD(0.1), "mse")
        loop.learning_rate = 0.001 if change == "rate" else 0.1
        data = (-X, Y) if change == "data" else (X, Y)
        assert [result.step for result in loop.train(data, 3, **options)] == list(range(8, 17))


def test_a_later_phase_on_a_new_loop_gets_a_warning(make_loop, tmp_path):
    model = unit_model()
    list(make_loop(model, "mse", sgd(0.1)).train([(X, Y)], checkpoint=tmp_path))
    with pytest.warns(tfbridge.TfBridgeWarning, match=r"rate of 0\.1 and not 0\.001"):
        list(make_loop(model, "mse", sgd(0.001)).train([(X, Y)], checkpoint=tmp_path))


def test_code_between_calls_decides_as_it_did_before(tmp_path):
    def script(folder, stop=None):
        np.random.seed(0)
        with mode_context(ALL_MODES[0]):
            model, best, decisions = unit_model(), np.inf, []
            model.compile(tf.keras.optimizers.Adam(0.3), "mse")
            loop = tfbridge.LoopSession(model)
            while len(decisions) < 20:
                for result in loop.train([(X, Y)], checkpoint=folder, keep=1):
                    np.random.rand()
                    if result.step == stop:
                        return None
                decisions.append((loop.evaluate([(X, 2 * X)]).loss, np.random.rand()))
                if decisions[-1][0] > best + 0.05:
                    break
                if decisions[-1][0] < best:
                    best = decisions[-1][0]
                    loop.save(folder / "best")
            loop.restore(folder / "best")
            model.compile(tf.keras.optimizers.SGD(0.1), "mse")
            for result in loop.train([(X, Y)], 3, checkpoint=folder, keep=1):
                loop.save(folder / "best")
                if result.step == stop:
                    return None
            return weight_of(model), decisions

    weight, decisions = script(tmp_path / "unbroken")
    assert len(decisions) == 5
    script(tmp_path / "a", stop=5)
    for _ in range(2):  # The second time it has finished, and "best" is the second phase's.
        assert script(tmp_path / "a") == (close_to(weight), close_to(decisions))
