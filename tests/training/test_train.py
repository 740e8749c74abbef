"""loop.train and loop.evaluate: data, logs, accumulation, clipping, NaNs and resuming."""

import csv
import gc
import io
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf

import tfbridge
from tfbridge.errors import BatchError, ConfigurationError, FileError, NonFiniteError

from support import (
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

X = column(1, 2, 3, 4, 5)
Y = 0 * X
ZERO, ONE = column(0), column(1)
# The mean squares of X in batches of two.
LOSSES = [2.5, 12.5, 25]


def pairs():
    return ((X[i : i + 2], Y[i : i + 2]) for i in (0, 2, 4))


class Batches(tf.keras.utils.Sequence):
    ended = 0

    def __len__(self):
        return 3

    def __getitem__(self, index):
        return list(pairs())[index]

    def on_epoch_end(self):
        self.ended += 1


def losses(results):
    return [result.loss for result in results]


def test_each_kind_of_data_gives_the_same_batches(make_loop):
    loop, sequence = make_loop(unit_model(), "mse", sgd(0), ["mae"]), Batches()
    dataset = tf.data.Dataset.from_tensor_slices((X, Y)).batch(2)
    for data, options in (
        ((X, Y), {"batch_size": 2}),
        ([X, Y], {"batch_size": 2}),
        (list(pairs()), {}),
        (pairs, {}),
        (sequence, {}),
        (dataset, {}),
    ):
        assert losses(loop.train(data, epochs=2, **options)) == LOSSES * 2
        assert dict(loop.evaluate(data, **options)) == {"loss": 11, "mae": 3}
    assert sequence.ended == 2
    before = loop.stats
    assert losses(loop.train(dataset)) == LOSSES
    assert loop.stats == before


def test_shuffling_is_seeded_and_new_in_each_epoch(loop):
    seen = loop.step(lambda step, x, y: {"loss": tf.reduce_sum(x - y), "x": x})

    def order(seed):
        results = loop.train((X, X), 2, step=seen, batch_size=2, shuffle=True, seed=seed)
        return [value for r in results if r.loss == 0 for value in r["x"].ravel().tolist()]

    # Each epoch of the loop has its own order, whichever call it is in.
    wanted = [np.random.RandomState([1, epoch]).permutation(5) + 1 for epoch in range(4)]
    assert order(1) + order(1) == np.concatenate(wanted).tolist()


def test_it_stops_at_a_step_and_refuses_a_spent_generator(make_loop):
    loop = make_loop(unit_model(), "mse", sgd(0))
    assert losses(loop.train(pairs, None, 2, until_step=4)) == [*LOSSES, 2.5]
    results = loop.train(pairs(), epochs=2)
    assert [next(results).step for _ in range(3)] == [5, 6, 7]
    with pytest.raises(BatchError, match=r"Epoch 2 has no batch.*spent"):
        next(results)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ((X, Y), {}, "need a batch size"),
        ((X, Y[1:]), {"batch_size": 2}, r"\[5, 4\] rows"),
        (pairs, {"shuffle": True}, "are for arrays"),
        (pairs, {"steps_per_call": 0}, "steps_per_call must be"),
        (pairs, {"save_every": 2}, "need a folder"),
        (pairs, {"log": "log.csv"}, "functions of a result"),
        (pairs, {"step": len}, "a step of this loop"),
        (3, {}, "gives no batches"),
    ],
)
def test_a_wrong_call_is_refused_at_once(data, options, message):
    with tfbridge.LoopSession() as loop, pytest.raises(tfbridge.TfBridgeError, match=message):
        loop.train(data, **{"step": loop.step(lambda step, x, y: x), **options})


def test_results_that_nobody_reads_get_a_warning(loop):
    with warnings_seen() as seen:
        loop.train(pairs, step=loop.step(lambda step, x, y: x))
        gc.collect()
    assert "none was" in seen[0]


def test_logs_hold_every_batch(loop, tmp_path):
    noted = loop.step(lambda step, x, y: {"loss": x * x, "note": "=1+1"})
    path = tmp_path / "log.csv"
    for _ in range(2):
        logs = [tfbridge.logs.csv(path), tfbridge.logs.tensorboard(tmp_path / "board")]
        list(loop.train(pairs, step=noted, log=logs))
    rows = [list(row.values()) for row in csv.DictReader(path.read_text().splitlines())]
    assert rows == [[str(n), str(float(v)), "'=1+1"] for n, v in enumerate(LOSSES * 2, 1)]
    events = [
        (event.step, value.tag, value.simple_value)
        for file in (tmp_path / "board").iterdir()
        for event in tf.compat.v1.train.summary_iterator(str(file))
        for value in event.summary.value
    ]
    assert sorted(events) == [(n, "loss", v) for n, v in enumerate(LOSSES * 2, 1)]
    path.write_text("precious")
    with pytest.raises(FileError, match="Give another file"):
        list(loop.train(pairs, step=noted, log=tfbridge.logs.csv(path)))
    assert path.read_text() == "precious"


@pytest.mark.parametrize("is_terminal", [False, True])
def test_progress_is_a_bar_or_plain_lines(monkeypatch, is_terminal):
    class Stream(io.StringIO):
        def isatty(self):
            return is_terminal

    monkeypatch.setattr(sys, "stderr", Stream())
    with tfbridge.LoopSession() as loop:
        list(loop.train(Batches(), step=loop.step(lambda step, x, y: x * x), progress=True))
    shown = sys.stderr.getvalue()
    assert ("\r" in shown) == is_terminal
    # The epoch ends with its mean over the five samples.
    assert all(part in shown for part in ("epoch 1", "3/3", "loss 11"))


def test_accumulation_equals_the_large_batch(make_loop):
    model = unit_model()
    loop = make_loop(model, "mse", sgd(0.01))
    assert losses(loop.train(pairs, accumulate=3)) == LOSSES
    assert weight_of(model) == close_to(1 - 0.01 * 22)
    # The last group of an epoch is short, and is still applied.
    list(loop.train(pairs, accumulate=2))
    assert weight_of(model) == close_to(0.78 * (1 - 0.01 * 15) * (1 - 0.01 * 50))


def test_accumulated_sparse_gradients_touch_only_their_rows(make_loop):
    def trained(batch_size, accumulate):
        model = model_of(layers.Embedding(4, 1, "ones"), dtype="int32")
        loop = make_loop(model, "mse", sgd(0.1, momentum=0.9))
        data = np.int32([[0], [1], [0], [2], [2], [1]]), np.zeros((6, 1, 1))
        list(loop.train(data, batch_size=batch_size, accumulate=accumulate))
        return loop.run(model.weights[0]).ravel()

    assert trained(1, 3) == close_to(trained(3, 1))
    assert trained(1, 3)[[0, 3]] == close_to([1 - 0.4 / 3, 1])


@pytest.mark.parametrize("optimizer", [sgd, tf.keras.optimizers.SGD])
def test_clipping_by_global_norm(make_loop, optimizer):
    model = model_of(layers.Dense(1, kernel_initializer="zeros"))
    loop = make_loop(model, "mse", optimizer(1.0), clip_norm=0.5)
    loop.train_step(column(0.75), column(2))  # The gradients are -3 and -4.
    assert [w.item() for w in loop.run(list(model.weights))] == close_to([0.3, 0.4])


@pytest.mark.parametrize("policy", ["raise", "skip"])
def test_a_step_that_is_not_finite_changes_nothing(make_loop, policy):
    model = model_of(layers.BatchNormalization(), layers.Dense(1))
    loop = make_loop(model, lambda y, p: tf.sqrt(y * (1 + p * p)), "adam", nonfinite=policy)
    loop.train_step(X, X)
    before = loop.run(list(model.weights))
    with warnings_seen() as seen:
        for bad_gradient_or_loss in (Y, -X):
            if policy == "raise":
                with pytest.raises(NonFiniteError, match="step 2"):
                    loop.train_step(X, bad_gradient_or_loss)
            else:
                assert loop.train_step(X, bad_gradient_or_loss).skipped
    assert len(seen) == (policy == "skip")
    np.testing.assert_equal(loop.run(list(model.weights)), before)
    result = loop.train_step(X, X)
    assert (result.step, result.skipped) == (2, False)


@pytest.mark.filterwarnings("ignore::tfbridge.TfBridgeWarning")
def test_a_skipped_batch_drops_its_update_and_poisons_no_other(make_loop):
    model = unit_model()
    loop = make_loop(model, "mse", sgd(), nonfinite="skip")
    batches = [(x, ZERO) for x in (ONE, ONE * np.nan, ONE, ONE)]
    results = list(loop.train(batches, accumulate=2, until_step=2))
    assert [(r.step, r.skipped) for r in results] == [(0, True), (0, True), (1, False), (2, False)]
    assert weight_of(model) == close_to(0.8)


@pytest.mark.skipif(TF1, reason="The policy is TF2's")
def test_mixed_precision_keeps_small_gradients_and_survives_large_ones(make_loop):
    policy = tf.keras.mixed_precision.Policy("mixed_float16")
    model = unit_model(dtype=policy)
    loop = make_loop(model, lambda y, p: y * p, sgd(1e7))
    loop.train_step(ONE, column(1e-8))  # float16 rounds 1e-8 to 0.
    assert weight_of(model) == close_to(0.9, rel=1e-3)
    loop.learning_rate = 0.1
    # 3 * 2**15 overflows, so the first of these only halves the scale.
    for expected in (0.9, 0.6):
        loop.train_step(ONE, column(3))
        assert weight_of(model) == close_to(expected, rel=1e-3)


def job(make_loop, folder, stop_at=None, **options):
    """Two calls of train, as one script would make them."""
    loop = make_loop(unit_model(), "mse", tfbridge.Optimizer("adam", 0.05))
    seen = {}
    for epochs in (1, 3):
        settings = {"batch_size": 2, "shuffle": True, "checkpoint": folder, **options}
        for result in loop.train((X, Y), epochs, **settings):
            seen[result.step] = result.loss
            if result.step == stop_at:
                return seen
    return seen


@pytest.mark.filterwarnings("ignore:The checkpoint was saved during call 2")
def test_running_again_resumes_in_the_middle_of_an_epoch(make_loop, tmp_path):
    unbroken = job(make_loop, None)
    job(make_loop, tmp_path, stop_at=9, save_every=2, keep=2)
    assert sorted(os.listdir(tmp_path)) == ["step-00000006.ckpt", "step-00000008.ckpt"]
    with pytest.raises(ConfigurationError, match="Give the same data"):
        job(make_loop, tmp_path, batch_size=3)
    resumed = job(make_loop, tmp_path, save_every=2)
    assert list(resumed) == [9, 10, 11, 12]
    assert list(resumed.values()) == close_to([unbroken[step] for step in resumed])
    with pytest.warns(tfbridge.TfBridgeWarning, match="train nothing"):
        assert job(make_loop, tmp_path) == {}


def test_sigterm_saves_and_ends_the_program(make_loop, tmp_path):
    loop = make_loop(unit_model(), "mse", sgd(0))
    usual = signal.getsignal(signal.SIGTERM)
    results = loop.train(pairs, 5, checkpoint=tmp_path, save_on_sigterm=True)
    assert next(results).step == 1
    os.kill(os.getpid(), signal.SIGTERM)
    with pytest.raises(SystemExit, match="143"):
        next(results)
    assert signal.getsignal(signal.SIGTERM) is usual
    again = make_loop(unit_model(), "mse", sgd(0))
    assert losses(again.train(pairs, checkpoint=tmp_path)) == LOSSES[1:]


def test_a_run_that_another_thread_ends_gives_sigterm_back(tmp_path):
    received = []
    usual = signal.signal(signal.SIGTERM, lambda *_: received.append("the program's own"))
    try:
        with tfbridge.LoopSession(unit_model(), "mse", sgd(0)) as loop:
            results = loop.train(pairs, checkpoint=tmp_path, save_on_sigterm=True)
            next(results)
            with ThreadPoolExecutor(1) as pool:
                assert pool.submit(losses, results).result() == LOSSES[1:]
        os.kill(os.getpid(), signal.SIGTERM)
    finally:
        signal.signal(signal.SIGTERM, usual)
    assert received == ["the program's own"]


def test_an_old_checkpoint_that_cannot_be_deleted_does_not_end_the_run(tmp_path):
    stuck = tmp_path / "step-00000001.ckpt"
    with tfbridge.LoopSession(unit_model(), "mse", sgd(0)) as loop, warnings_seen() as seen:
        for _ in loop.train(pairs, checkpoint=tmp_path, save_every=1, keep=1):
            if stuck.is_file():
                stuck.unlink()
                stuck.mkdir()
    assert ["Cannot delete the old checkpoint" in message for message in seen] == [True]
    assert sorted(os.listdir(tmp_path)) == [stuck.name, "step-00000003.ckpt"]


def test_saving_follows_a_second_compile(make_loop, tmp_path):
    model = unit_model()
    model.compile(tf.keras.optimizers.SGD(0.1), "mse")
    loop = make_loop(model)
    loop.train_step(ONE, ZERO)
    model.compile(tf.keras.optimizers.SGD(0.01), "mse")
    list(loop.train([(ONE, ZERO)], checkpoint=tmp_path))
    restored = unit_model()
    make_loop(restored, "mse", "sgd").restore(tmp_path / "step-00000002.ckpt")
    assert weight_of(restored) == close_to(0.8 * 0.98)
