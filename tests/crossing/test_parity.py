"""What is recorded on real 1.15 verifies on TF2, and each planted fault is caught at its step."""

import json
import sys
from pathlib import Path

import pytest

from tfbridge.errors import ComparisonError, ScriptError
from tfbridge.testing import record, verify

from support import run_python

ROOT = Path(__file__).parents[2]
EXAMPLES, SCRIPTS = ROOT / "legacy_examples", ROOT / "tests/scripts"
OLD, PORT = SCRIPTS / "digits_old.py", SCRIPTS / "digits_port.py"
AFTER = [path for path in sorted(EXAMPLES.glob("*/after.py")) if "gpflow" not in path.parent.name]


@pytest.mark.parametrize("script", AFTER, ids=lambda path: path.parent.name)
def test_each_example_trains_the_same_on_both(recorded, script):
    assert verify(recorded(script), script)


@pytest.mark.parametrize("example", ["placeholder_loop", "carried_state", "gan"])
def test_a_placeholder_script_trains_the_same_unchanged(recorded, example):
    before = EXAMPLES / example / "before.py"
    assert verify(recorded(before), before)


@pytest.mark.parametrize(
    ("fault", "step", "cause", "variable"),
    [
        ("rate", 1, "the update", ""),
        ("sign", 1, "the forward pass", ""),
        ("statistics", 1, "the update", "batch_normalization/moving_"),
        ("epsilon", 1, "the update", ""),
        ("batch", 17, "different batches", ""),
        ("untrained", 1, "the update", "dense_1/bias"),
        ("nan", 9, "the forward pass", ""),
    ],
)
def test_a_planted_fault_is_caught_at_its_step(recorded, fault, step, cause, variable):
    verdict = verify(recorded(OLD), PORT, [fault])
    assert (verdict.same, verdict.first_step, verdict.cause) == (False, step, cause)
    assert verdict.variable.startswith(variable)


def test_a_script_that_ends_early_is_not_the_same(recorded):
    verdict = verify(recorded(OLD), PORT, ["short"])
    assert (verdict.same, verdict.first_step, verdict.cause) == (False, 31, "fewer steps")


def test_a_missing_variable_and_a_crash_cannot_be_compared(recorded):
    with pytest.raises(ValueError, match=r"unpaired.*dense_1/bias \[10\]"):
        verify(recorded(OLD), PORT, ["no bias"])
    with pytest.raises(ScriptError, match=r"(?s)after 3 steps.*the planted crash"):
        verify(recorded(OLD), PORT, ["crash"])


def test_dropout_is_replayed_or_named(recorded):
    trace = recorded(OLD, "dropout")
    assert verify(trace, OLD, ["dropout"])
    # Keras 3 draws its masks with other ops.
    verdict = verify(trace, PORT, ["dropout"])
    assert (verdict.same, verdict.first_step, verdict.cause) == (False, 1, "different randomness")


def test_a_weight_that_only_rounding_moves_is_named_and_excused(recorded):
    verdict = verify(recorded(OLD, "bias"), OLD, ["bias"])
    assert verdict
    assert "dense/bias" in verdict.set_by_rounding
    assert "dense/kernel" not in verdict.set_by_rounding


def test_shuffled_datasets_and_keras_fit_are_replayed(recorded):
    script = SCRIPTS / "random_training.py"
    assert verify(recorded(script), script)


def test_rounding_is_told_from_a_break(recorded):
    script = SCRIPTS / "chaotic.py"
    verdict = verify(recorded(script, steps=2000), script, ["nudged"])
    assert (verdict.same, verdict.cause) == (False, "rounding")
    assert verdict.first_step > 10


def test_against_compares_a_rewrite_in_one_command(python_1_15, tmp_path):
    picture = tmp_path / "curves.png"
    options = "--against", python_1_15, "--original", OLD, "--json", "--plot", picture
    done = run_python("-m", "tfbridge", "verify", *options, PORT)
    assert done.returncode == 0, done.stderr
    verdict = json.loads(done.stdout)
    assert (verdict["same"], verdict["steps"], verdict["recorded_on"]) == (True, 50, "1.15.5")
    assert verdict["pairs"]["dense_1/kernel"].endswith("scores/kernel")
    assert picture.read_bytes().startswith(b"\x89PNG")


def test_a_script_that_never_trains_is_not_recorded(tmp_path):
    script, trace = tmp_path / "idle.py", tmp_path / "idle.trace"
    script.write_text("print('nothing')")
    with pytest.raises((ComparisonError, ScriptError), match="no training step was seen"):
        record(trace, script)
    assert not trace.exists()


@pytest.mark.parametrize("has_tfbridge", [False, True])
def test_an_interpreter_that_lacks_a_package_is_named(tmp_path, monkeypatch, has_tfbridge):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    run_python("-m", "venv", "--without-pip", tmp_path / "bare", check=True)
    if has_tfbridge:
        (site,) = tmp_path.glob("bare/lib/*/site-packages")
        (site / "tfbridge").symlink_to(ROOT / "tfbridge")
        for name in ("numpy", "packaging"):
            __import__(name)
            (site / name).symlink_to(Path(sys.modules[name].__file__).parent)
    python = tmp_path / "bare/bin/python"
    done = run_python("-m", "tfbridge", "verify", "--against", python, OLD, cwd=tmp_path)
    assert done.returncode == 2
    assert ("TensorFlow is not installed" if has_tfbridge else "has no tfbridge") in done.stderr
