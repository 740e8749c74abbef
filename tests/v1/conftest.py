"""Tests of tfbridge.v1. Run them on their own: `pytest tests/v1`.

On 1.15 `tfbridge.v1` is real TensorFlow, so the same test that records what 1.15 does checks the
overlay against it on TensorFlow 2. To record, run on 1.15 with TFBRIDGE_RECORD=1.
"""

import importlib.util
import json
import os
from pathlib import Path

import tfbridge

# oneDNN is on for some CPUs only, and its kernels treat NaN and empty input in another way.
# TensorFlow reads this when it is imported, which `quiet_logs` does.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
tfbridge.quiet_logs()

import numpy as np
import pytest
import tensorflow

import tfbridge.v1 as tf

FORMAT_VERSION = 1
TF1 = tensorflow.__version__.startswith("1.")
HAS_KERAS_2 = not hasattr(tensorflow.keras, "StatelessScope") or importlib.util.find_spec(
    "tf_keras"
)


def pytest_configure(config):
    config.addinivalue_line("markers", "keras: needs Keras 2, which is tf-keras from 2.16 on")
    config.addinivalue_line("markers", "overlay: is about tfbridge's own code, unused on 1.15")


def pytest_runtest_setup(item):
    if item.get_closest_marker("keras") and not HAS_KERAS_2:
        pytest.skip("tf-keras is not installed; the tfkeras environment runs this")
    if item.get_closest_marker("overlay") and TF1:
        pytest.skip("On 1.15 the namespace is TensorFlow's own")


@pytest.fixture(autouse=True)
def _fresh_graph():
    with tf.Graph().as_default():
        yield


def plain(value):
    """`value` as JSON holds it."""
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, (np.ndarray, np.generic)):
        return plain(value.tolist())
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return float(f"{value:.7g}")
    return value.decode("latin-1") if isinstance(value, bytes) else value


def assert_alike(actual, expected, where, rtol, atol):
    if isinstance(expected, (dict, list)):
        keys = (lambda v: sorted(v)) if isinstance(expected, dict) else (lambda v: range(len(v)))
        assert type(actual) is type(expected), where
        assert keys(actual) == keys(expected), f"{where}: {actual} != {expected}"
        for key in keys(expected):
            assert_alike(actual[key], expected[key], f"{where}[{key!r}]", rtol, atol)
    elif isinstance(expected, float):
        assert actual == pytest.approx(expected, rel=rtol, abs=atol, nan_ok=True), where
    else:
        assert actual == expected, where


@pytest.fixture
def like_1_15(request):
    """`like_1_15(observed)` asserts that this test observed the same on real 1.15."""
    path = Path(__file__).parent / "recordings" / f"{request.module.__name__}.json"
    name = request.node.name

    def check(observed, rtol=1e-4, atol=1e-6):
        empty = {"version": FORMAT_VERSION, "tensorflow": tensorflow.__version__}
        recorded = json.loads(path.read_text()) if path.exists() else empty
        assert recorded["version"] == FORMAT_VERSION
        if os.environ.get("TFBRIDGE_RECORD"):
            assert TF1, "Only real TensorFlow 1.15 may record."
            recorded[name] = plain(observed)
            lines = [f"{json.dumps(k)}: {json.dumps(v)}" for k, v in sorted(recorded.items())]
            path.write_text("{\n" + ",\n".join(lines) + "\n}\n")
        assert name in recorded, "Record this test on 1.15 first."
        assert_alike(plain(observed), recorded[name], name, rtol, atol)

    return check
