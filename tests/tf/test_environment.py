"""Versions, quiet logs and `tfbridge env`."""

import os
import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import tfbridge
from tfbridge._base.installation import bad_pairings, check_supported, command_to_add, release_of

from support import KERAS_3, TF1, run_python


@pytest.mark.parametrize(
    ("version", "release"),
    [
        ("1.15.5+nv22.12", (1, 15)),
        ("1.15.0-rc3", (1, 15)),
        ("2.4.0rc1", (2, 4)),
        ("2.10.1", (2, 10)),
        ("2.23.0-dev20261201", (2, 23)),
        ("2.4.1-dlenv_tfe", (2, 4)),
    ],
)
def test_supported_versions(version, release):
    assert release_of(version) == release
    check_supported(version)


def test_unsupported_versions():
    for version in ("2.0.0rc0", "2.3.4"):
        with pytest.warns(tfbridge.TfBridgeWarning, match="untested"):
            check_supported(version)
    for version, message in (("1.14.0", "too old"), ("1.9", "too old"), ("main", "Cannot read")):
        with pytest.raises(tfbridge.TfBridgeError, match=message):
            check_supported(version)


@pytest.mark.parametrize(
    ("versions", "legacy", "fixes"),
    [
        ({"tensorflow": "1.15.5", "protobuf": "3.20.3", "gast": "0.2.2"}, False, []),
        ({"tensorflow": "1.15.5", "protobuf": "4.24", "gast": "0.3"}, False, ["3.21", "0.2.2"]),
        ({"tensorflow": "2.22.0", "numpy": "1.26.4"}, False, ["numpy>=2"]),
        ({"tensorflow": "2.22.1", "numpy": "2.5.5"}, False, []),
        ({"tensorflow": "2.22.1", "numpy": "2.6.0"}, False, ["<2.6"]),
        ({"tensorflow": "2.22.0", "tf_keras": "2.19.0"}, True, ["tf-keras==2.22.*"]),
        ({"tensorflow": "2.22.0"}, True, ["'tf-keras==2.22.*' --no-deps"]),
        ({"tensorflow": "2.23.0.dev20261201"}, True, ["'tf-keras-nightly==2.23.*' --no-deps"]),
        ({"tensorflow": "2.10.1", "tf_keras": "2.19.0"}, False, []),
    ],
)
def test_bad_pairings(versions, legacy, fixes):
    problems = bad_pairings(versions, legacy)
    assert len(problems) == len(fixes)
    assert all(fix in problem for fix, problem in zip(fixes, problems))


def test_env_reports_this_environment():
    result = run_python("-m", "tfbridge", "env")
    report = dict(line.split(maxsplit=1) for line in result.stdout.splitlines())
    assert (result.returncode, result.stderr, report["TensorFlow"]) == (0, "", tf.__version__)
    assert report["Keras"].startswith("Keras 3") == KERAS_3
    assert [report[mode] == "available" for mode in ("session", "function")] == [TF1, not TF1]


def test_a_missing_tensorflow_is_a_clear_error(tmp_path):
    """In a real interpreter whose only packages are ours and what we require."""
    for name in ("numpy", "packaging", "tfbridge"):
        package = Path(__import__(name).__file__).parent
        for folder in package.parent.glob(f"{name}*"):
            (tmp_path / folder.name).symlink_to(folder)
    options = {"env": {**os.environ, "PYTHONPATH": str(tmp_path)}, "cwd": tmp_path}
    result = run_python("-S", "-c", "import tfbridge; tfbridge.LoopSession()", **options)
    assert f"TensorFlow is not installed in {sys.executable}" in result.stderr
    result = run_python("-S", "-m", "tfbridge", "env", **options)
    assert (result.returncode, result.stderr) == (1, "")
    assert "pip install" in result.stdout


def test_a_tensorflow_that_fails_to_import_is_not_to_be_installed_again(tmp_path):
    """The installed TensorFlow meets a broken package that it needs."""
    (tmp_path / "absl.py").write_text("raise ImportError('half installed')")
    result = run_python("-c", "import tfbridge; tfbridge.LoopSession()", cwd=tmp_path)
    message = result.stderr.rpartition("MissingTensorFlowError: ")[2]
    assert message.startswith("TensorFlow cannot be imported")
    assert not re.search(r"pip install .?tensorflow", message)


def test_the_advice_to_add_a_package_keeps_numpy():
    assert shlex.split(command_to_add("scipy"))[2:] == ["scipy", f"numpy=={np.__version__}"]


QUIET_SCRIPT = """
import os, sys
from tfbridge import LoopSession, Optimizer, quiet_logs
Optimizer("adam", learning_rate=0.1)
assert "tensorflow" not in sys.modules
quiet_logs()
import tensorflow as tf
assert os.environ["TF_CPP_MIN_LOG_LEVEL"] == "1" and "TF_ENABLE_ONEDNN_OPTS" not in os.environ
model = tf.keras.Sequential([tf.keras.layers.Dense(1)])
LoopSession(model, "mse", "adam").train_step([[1.0]], [1.0])
tf.get_logger().error("a deprecated thing failed")
"""


def test_quiet_logs_leaves_only_errors():
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("TF_CPP", "TF_ENABLE"))}
    result = run_python("-c", QUIET_SCRIPT, env=environment)
    assert result.returncode == 0, result.stderr
    assert {line.split(":")[-1].split("] ")[-1] for line in result.stderr.splitlines()} == {
        "a deprecated thing failed"
    }
