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


def found(verdict):
    return [(finding.link, finding.step, finding.name) for finding in verdict.findings]


def test_one_run_lists_all_the_faults(recorded):
    faults = ["epsilon", "statistics", "untrained", "batch", "short"]
    verdict = verify(recorded(OLD), PORT, faults)
    assert [(link, step) for link, step, _ in found(verdict)] == [
        ("data", 17),
        ("gradients", 1),
        ("update", 1),
        ("update", 1),
        ("steps", 31),
    ]
    names = [name for _, _, name in found(verdict)]
    assert names[:2] == ["Placeholder", "dense_1/bias"]
    assert names[3].startswith("batch_normalization/moving_")
    assert (verdict.same, verdict.first_step, verdict.cause) == (False, 1, "the gradients")


def test_a_wrong_forward_pass_is_blamed_on_no_other_link(recorded):
    verdict = verify(recorded(OLD), PORT, ["sign", "short"])
    assert found(verdict) == [("forward", 1, "loss"), ("steps", 31, None)]
    assert (verdict.cause, "Its sign is flipped" in verdict.detail) == ("the forward pass", True)


def test_a_nan_on_one_side_differs(recorded):
    verdict = verify(recorded(OLD), PORT, ["nan"])
    assert found(verdict) == [("update", 8, "dense_1/bias")]
    assert verdict.as_json()["findings"][0]["gap"] == "inf"


def test_a_trace_of_format_1_still_catches_a_fault():
    verdict = verify(ROOT / "tests/samples/digits-1.trace", PORT, ["batch"])
    assert (verdict.same, verdict.first_step, verdict.cause) == (False, 17, "different batches")


def test_a_missing_variable_and_a_crash_cannot_be_compared(recorded):
    with pytest.raises(ValueError, match=r"unpaired.*dense_1/bias \[10\]"):
        verify(recorded(OLD), PORT, ["no bias"])
    with pytest.raises(ScriptError, match=r"(?s)after 3 steps.*the planted crash"):
        verify(recorded(OLD), PORT, ["crash"])


def test_shuffled_datasets_and_keras_fit_are_replayed(recorded):
    script = SCRIPTS / "random_training.py"
    assert verify(recorded(script), script)


def test_rounding_does_not_build_up(recorded):
    """Left to themselves, these two runs part. Each also has a bias before BatchNorm."""
    script = SCRIPTS / "chaotic.py"
    verdict = verify(recorded(script, steps=200), script, ["nudged"])
    assert (verdict.same, verdict.steps, verdict.set_by_rounding) == (True, 200, [])


def test_against_compares_a_rewrite_in_one_command(python_1_15, tmp_path):
    picture = tmp_path / "curves.png"
    options = "--against", python_1_15, "--original", OLD, "--json", "--plot", picture
    done = run_python("-m", "tfbridge", "verify", *options, PORT)
    assert done.returncode == 0, done.stderr
    verdict = json.loads(done.stdout)
    assert (verdict["same"], verdict["steps"], verdict["recorded_on"]) == (True, 50, "1.15.5")
    assert verdict["pairs"]["dense_1/kernel"].endswith("scores/kernel")
    assert "a free run, whose losses stay within the tolerance" in verdict["compared"]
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
