"""What users stored with a release opens whole."""

import csv
import hashlib
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

from released import stored_run as run

from support import close_to, column, sgd, unit_model

TESTS = Path(__file__).parents[1]
SAMPLES = TESTS / "samples/release-0.1.0"
CHECKSUMS = (Path(__file__).parent / "samples.sha256").read_text("utf-8").splitlines()


@pytest.mark.parametrize("line", CHECKSUMS, ids=lambda line: line.split()[1])
def test_a_sample_is_never_rewritten(line):
    checksum, path = line.split()
    assert hashlib.sha256((TESTS / path).read_bytes()).hexdigest() == checksum


def unbroken_losses():
    x, weights = np.hstack([run.X, np.ones((10, 1))]), np.zeros((3, 1))
    velocity, losses = 0, []
    for epoch in range(run.EPOCHS):
        order = np.random.RandomState([run.SEED, epoch]).permutation(len(x))
        for rows in np.split(order, range(run.BATCH_SIZE, len(x), run.BATCH_SIZE)):
            error = x[rows] @ weights - run.Y[rows]
            losses.append(np.mean(error**2))
            velocity = run.MOMENTUM * velocity - run.RATE * 2 * x[rows].T @ error / len(rows)
            weights = weights + velocity
    return losses


@pytest.mark.parametrize("sample", ["release-0.1.0", "run-format-2"])
def test_a_half_finished_run_resumes_on_its_own_curve(mode, tmp_path, sample):
    folder = Path(shutil.copytree(TESTS / "samples" / sample, tmp_path / "copy"))
    with run.new_loop(mode=mode) as loop:
        losses = [result.loss for result in run.train(loop, folder)]
    assert losses == close_to(unbroken_losses()[run.STOPPED_AT :], rel=1e-4)
    with open(folder / "log.csv", newline="") as file:
        logged = {int(row["step"]): float(row["loss"]) for row in csv.DictReader(file)}
    assert [logged[step] for step in range(1, 10)] == close_to(unbroken_losses(), rel=1e-4)


def test_a_pickled_result_opens():
    result = pickle.loads((SAMPLES / "result.pickle").read_bytes())
    assert (result.loss, result.step, dict(result)) == (0.5, 3, {"loss": 0.5})


def test_what_a_loop_hands_back_keeps_its_members(make_loop, tmp_path):
    loop = make_loop(unit_model(), "mse", sgd())
    step = loop.step(lambda step, x: x)
    assert (step.train(2.0).loss, step.eval(3.0).loss) == (2, 3)
    assert loop.stats._fields[:3] == ("traces", "graph_ops", "initializations")
    loop.train_step(column(1), column(0))
    loop.save(tmp_path / "a")
    assert loop.restore(tmp_path / "a")._fields[:4] == ("path", "steps", "paired", "left")


def test_a_released_run_keeps_its_orders_in_later_calls(mode, tmp_path):
    """That release began the orders anew at each call, so its curve does."""
    folder = Path(shutil.copytree(SAMPLES, tmp_path / "copy"))
    with run.new_loop(mode=mode) as loop:
        list(run.train(loop, folder))
        look = loop.step(lambda step, rows: {"rows": rows})
        (result,) = loop.train((np.arange(10),), step=look, batch_size=10, shuffle=True, seed=3)
    assert result["rows"].tolist() == np.random.RandomState([3, 0]).permutation(10).tolist()
