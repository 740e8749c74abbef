"""Each before.py shows its trouble and each after.py its cure, run as a user would run them."""

import functools
import importlib.util
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from sklearn.datasets import load_digits

ROOT = Path(__file__).resolve().parent.parent
EXAMPLES = ROOT / "legacy_examples"

TF1 = tf.__version__.startswith("1.")
TF1_EAGER = TF1 and os.environ.get("TFBRIDGE_TEST_EAGER") == "1"
# Where GPflow is claimed, its absence must fail rather than skip.
GPFLOW = "TFBRIDGE_CLAIM_GPFLOW" in os.environ or importlib.util.find_spec("gpflow") is not None

on_tf1_graph = pytest.mark.skipif(not TF1 or TF1_EAGER, reason="a trouble of 1.15 in graph mode")
on_tf2 = pytest.mark.skipif(TF1, reason="a trouble of TF2")
with_gpflow = pytest.mark.skipif(not GPFLOW, reason="runs in the gpflow environment")

RUN_EAGERLY = (
    "import runpy, sys, tensorflow as tf; tf.compat.v1.enable_eager_execution(); "
    "runpy.run_path(sys.argv[1], run_name='__main__')"
)
# Losses are printed to four decimals.
PRINTED = 2e-4


class Output:
    """What a script printed: `batch N: name value  name value` lines, and `label: value` lines."""

    def __init__(self, process):
        self.process = process

    @property
    def stdout(self):
        assert self.process.returncode == 0, self.process.stderr
        return self.process.stdout

    def per_batch(self, name):
        values = re.findall(rf"^batch \d+:.* {name} (\S+)", self.stdout, re.MULTILINE)
        assert values, self.stdout
        return np.array(values, dtype=float)

    def __getitem__(self, label):
        (value,) = re.findall(rf"^{label}: (.*)$", self.stdout, re.MULTILINE)
        return value


@functools.lru_cache(maxsize=None)
def run(example, script):
    eagerly = ["-c", RUN_EAGERLY] if TF1_EAGER and script == "after" else []
    env = {**os.environ, "PYTHONPATH": str(ROOT)}
    env.pop("TF_CPP_MIN_LOG_LEVEL", None)  # A script that wants quiet has to ask for it.
    command = [sys.executable, *eagerly, str(EXAMPLES / example / f"{script}.py")]
    return Output(subprocess.run(command, env=env, capture_output=True, text=True, timeout=600))


def assert_same_numbers(example, name):
    before, after = (run(example, script).per_batch(name) for script in ("before", "after"))
    np.testing.assert_allclose(after, before, rtol=0, atol=PRINTED)


def test_every_example_is_complete_indexed_and_tested():
    folders = {script.parent for script in EXAMPLES.glob("*/*.py")}
    index = (EXAMPLES / "README.md").read_text(encoding="utf-8")
    assert len(folders) >= 6
    for folder in folders:
        assert f"Test{folder.name.title().replace('_', '')}" in globals()
        for script in ("before.py", "after.py"):
            assert (folder / script).is_file()
            assert f"({folder.name}/{script})" in index


class TestPerBatchLoss:
    @on_tf1_graph
    def test_before_never_trains_while_its_graph_grows(self):
        before = run("per_batch_loss", "before")
        # Untrained, predictions are unrelated to the labels: a cosine near 0, not near 1 or -1.
        assert abs(before.per_batch("loss")[-10:].mean()) < 0.2
        assert np.diff(before.per_batch("ops")).min() > 50

    @on_tf1_graph
    def test_before_has_a_loss_that_is_hard_to_read(self):
        before = run("per_batch_loss", "before")
        assert before["a fresh session"] == "FailedPreconditionError"
        assert before["formatting the loss"] == "TypeError"
        assert before["loss of a perfect prediction"] == "1.0"
        assert "cpu_feature_guard" in before.process.stderr

    def test_after_trains_like_a_hand_written_loop(self):
        after = run("per_batch_loss", "after")
        # Batches 1, 10 and 20 of a placeholder loop on 1.15.5 that minimizes the negated cosine.
        expected = [0.0167, -0.4524, -0.6421]
        assert after.per_batch("loss")[[0, 9, 19]] == pytest.approx(expected, abs=PRINTED)
        assert float(after["accuracy on the training set"]) > 0.75

    def test_after_adds_no_op_even_for_the_short_batch(self):
        ops = run("per_batch_loss", "after").per_batch("ops")
        assert ops.tolist() == [ops[0]] * 20

    def test_after_is_quiet_and_in_the_expected_mode(self):
        after = run("per_batch_loss", "after")
        mode = "session" if TF1 and not TF1_EAGER else "function"
        assert after.stdout.startswith(f"TensorFlow {tf.__version__}, {mode} mode\n")
        assert "cpu_feature_guard" not in after.process.stderr
        assert "deprecated" not in after.process.stderr


class TestSelfMadeTargets:
    @on_tf2
    def test_before_retraces_both_functions_for_every_size(self):
        assert np.diff(run("self_made_targets", "before").per_batch("traces")).tolist() == [2] * 19

    @on_tf2
    def test_both_compute_the_same_losses(self):
        assert_same_numbers("self_made_targets", "loss")

    def test_after_trains_on_twenty_sizes_without_retracing(self):
        after = run("self_made_targets", "after")
        assert after.per_batch("size").tolist() == list(range(40, 140, 5))
        traces = after.per_batch("traces")
        assert traces.tolist() == [traces[0]] * 20
        assert 2 <= traces[0] <= 4
        # The first and last losses of the hand-written before.py, for 1.15 to match as well.
        assert after.per_batch("loss")[[0, -1]] == pytest.approx([2.3083, 1.2361], abs=PRINTED)


class TestTrainAndEvaluate:
    @on_tf2
    def test_before_records_and_changes_things_while_evaluating(self):
        before = run("train_and_evaluate", "before")
        assert before["weights changed by evaluation"] == "2"  # The moving mean and variance.
        assert int(before["variables recorded during evaluation"]) >= 6

    @on_tf2
    @pytest.mark.parametrize("loss", ["denoising", "classifying"])
    def test_both_train_the_same(self, loss):
        assert_same_numbers("train_and_evaluate", loss)

    def test_after_trains_both_models(self):
        after = run("train_and_evaluate", "after")
        # The first and last losses of the hand-written before.py, for 1.15 to match as well.
        for loss, expected in (("denoising", [0.3969, 0.0587]), ("classifying", [2.3040, 1.4322])):
            assert after.per_batch(loss)[[0, -1]] == pytest.approx(expected, abs=PRINTED)

    def test_after_changes_nothing_while_evaluating(self):
        after = run("train_and_evaluate", "after")
        assert after["weights changed by evaluation"] == "0"
        assert float(after["held-out loss"]) < 0.8 * np.log(10)  # Guessing scores log(10).


@with_gpflow
class TestGpflowBatches:
    def test_before_retraces_for_every_batch_then_edits_its_data(self):
        before = run("gpflow_batches", "before")
        assert np.diff(before.per_batch("traces")).tolist() == [1] * 11
        # Adam's first step is as long as its learning rate.
        assert float(before["largest change to the batch"]) == pytest.approx(0.2, abs=1e-3)

    def test_both_compute_the_same_losses(self):
        assert_same_numbers("gpflow_batches", "loss")

    def test_after_trains_without_retracing_or_editing_its_data(self):
        after = run("gpflow_batches", "after")
        epochs = after.per_batch("loss").reshape(3, 4).mean(axis=1)
        assert epochs[0] > epochs[1] > epochs[2]
        traces = after.per_batch("traces")
        assert traces.tolist() == [traces[0]] * 12
        assert 1 <= traces[0] <= 2
        assert after["largest change to the batch"] == "0.0000"


class TestControlFlow:
    def test_before_fails_once_compiled(self):
        before = run("control_flow", "before")
        assert before["in a graph"] == "TypeError"
        assert before["in a tf.function"] == "InaccessibleTensorError"

    def test_after_loops_breaks_and_collects(self):
        after = run("control_flow", "after")
        assert after["stopped by the limit"] == "[2.0, 4.0, 8.0, 16.0]"
        assert after["stopped by the years"] == "[3.0, 9.0]"

    def test_after_differentiates_through_the_loop_without_retracing(self):
        rate, expected = 1.0, []
        for years in [2, 3, 4] * 4:
            error = rate**years - 1.2**years
            expected.append(error**2)
            rate -= 0.02 * 2 * error * years * rate ** (years - 1)

        after = run("control_flow", "after")
        assert after.per_batch("loss") == pytest.approx(expected, abs=PRINTED)
        assert after["learned rate"] == "1.200"
        traces = after.per_batch("traces")
        assert traces.tolist() == [traces[0]] * 12


def softmax_regression_losses():
    """The placeholder example, in NumPy."""
    digits = load_digits()
    weights, bias, losses = np.zeros((64, 10)), np.zeros(10), []
    for index, rows in enumerate(np.array_split(np.arange(len(digits.data)), 20)):
        x, y = digits.data[rows] / 16, np.eye(10)[digits.target[rows]]
        scores = np.exp(x @ weights + bias)
        probabilities = scores / scores.sum(axis=1, keepdims=True)
        losses.append(-np.log(probabilities[y == 1]).mean())
        update = 0.95**index * (probabilities - y) / len(x)
        weights -= x.T @ update
        bias -= update.sum(axis=0)
    return losses


class TestPlaceholderLoop:
    @on_tf1_graph
    def test_before_trains_but_grows_by_two_ops_a_step(self):
        before = run("placeholder_loop", "before")
        assert before.per_batch("loss") == pytest.approx(softmax_regression_losses(), abs=PRINTED)
        assert np.diff(before.per_batch("ops")).tolist() == [2] * 19

    @on_tf2
    def test_before_does_not_start_on_tf2(self):
        process = run("placeholder_loop", "before").process
        assert process.returncode == 1
        assert "has no attribute 'placeholder'" in process.stderr

    def test_after_trains_the_same_without_growing(self):
        after = run("placeholder_loop", "after")
        assert after.per_batch("loss") == pytest.approx(softmax_regression_losses(), abs=PRINTED)
        ops = after.per_batch("ops")
        assert ops.tolist() == [ops[0]] * 20


class TestCarriedState:
    @on_tf1_graph
    def test_both_compute_the_same_losses(self):
        assert_same_numbers("carried_state", "loss")

    def test_after_trains_as_before_does_on_1_15(self):
        losses = run("carried_state", "after").per_batch("loss")
        assert losses[[0, 1, 9, 29]] == pytest.approx([3.3693, 3.2219, 2.6395, 1.2820], abs=PRINTED)


class TestGan:
    @on_tf1_graph
    @pytest.mark.parametrize("loss", ["discriminator", "generator"])
    def test_both_compute_the_same_losses(self, loss):
        assert_same_numbers("gan", loss)

    def test_after_trains_as_before_does_on_1_15(self):
        after = run("gan", "after")
        for loss, expected in (("discriminator", [1.4538, 1.3353]), ("generator", [0.693, 0.6955])):
            assert after.per_batch(loss)[[0, -1]] == pytest.approx(expected, abs=PRINTED)
        # An untrained generator's points lie around the origin, 2.2 away.
        assert float(after["distance from the real mean"]) == pytest.approx(0.6605, abs=PRINTED)
