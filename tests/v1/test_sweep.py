"""1.15's ops give the same through `tfbridge.v1`, or `CHANGES` lists the difference.

The newest TensorFlow with Keras 3 runs the whole sweep but the layers, which run with tf-keras.
Other versions run the names that tfbridge restores. To record, run on 1.15 with TFBRIDGE_RECORD=1.
"""

import json
import os
import re
from pathlib import Path

import pytest
import sweep
import tensorflow

from tfbridge._v1.behaviour import CHANGES

RECORDING = Path(__file__).parent / "recordings" / "sweep.json"
RELEASE = tuple(map(int, tensorflow.__version__.split(".")[:2]))
RESTORED = ("maximum", "minimum", "multiply", "matmul", "image.non_max_suppression_padded")
CRASHES_1_15 = {
    "fingerprint": ["empty"],
    "histogram_fixed_width": ["nan"],
    "nn.max_pool_with_argmax": ["empty"],
}


def observe(name, call):
    seen = sweep.observe(name, call, CRASHES_1_15.get(name, ()))
    return {aspect: sweep.digest(value) for aspect, value in seen.items()}


def is_error(digest):
    return isinstance(digest, str) and digest.endswith("Error")


def differences(old, new):
    """The aspects that differ. To accept what 1.15 refused is no difference."""
    for aspect, was in old.items():
        now = new.get(aspect)
        if is_error(was) or was == now or (now is None and is_error(new.get(aspect.split()[0]))):
            continue
        if is_error(now):
            yield "error"
        elif not isinstance(now, list) or now[0] != was[0]:
            yield aspect if now is not None or not is_error(new["ordinary"]) else "error"
        elif abs(now[1] - was[1]) > 1e-3 + 1e-4 * was[2]:
            yield aspect


def assert_all_listed(wanted):
    recorded = json.loads(RECORDING.read_text())
    unlisted = [
        f"{name} {call}: {aspect}"
        for name, call in sweep.cases()
        if wanted(name, call)
        for aspect in differences(recorded[f"{name} {call}"], observe(name, call))
        if not any(
            name in change.names.split() and re.fullmatch(change.aspects, aspect)
            for change in CHANGES.values()
        )
    ]
    assert not unlisted, "\n".join(unlisted)


def needs_keras(name, call):
    return "layers." in name or "rnn_cell" in name + call or re.search(r"\.(he|lecun)_", name)


@pytest.mark.skipif(not os.environ.get("TFBRIDGE_RECORD"), reason="It only records")
def test_record():
    assert RELEASE == (1, 15), "Only real TensorFlow 1.15 may record."
    lines = [
        json.dumps({f"{name} {call}": observe(name, call)}, separators=",:")[1:-1]
        for name, call in sweep.cases()
    ]
    RECORDING.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def test_what_is_restored():
    assert_all_listed(lambda name, call: name in RESTORED)


@pytest.mark.skipif(RELEASE < (2, 22), reason="The table is of the newest TensorFlow")
@pytest.mark.skipif(bool(os.environ.get("TF_USE_LEGACY_KERAS")), reason="It runs with Keras 3")
def test_every_difference_of_an_op_is_listed():
    assert_all_listed(lambda name, call: name not in RESTORED and not needs_keras(name, call))


@pytest.mark.keras
@pytest.mark.skipif(RELEASE < (2, 22), reason="The table is of the newest TensorFlow")
def test_every_difference_of_a_layer_is_listed():
    assert_all_listed(needs_keras)
