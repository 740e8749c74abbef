"""A run that moves from real 1.15 to the newest TensorFlow and back follows the unbroken curve."""

import json
import runpy
from pathlib import Path

import numpy as np

SCRIPT = Path(__file__).with_name("scripts") / "checkpoint_leg.py"


def test_a_run_crosses_and_returns_under_adam_with_batch_norm(on_1_15, tmp_path):
    unbroken = json.loads(on_1_15(SCRIPT, tmp_path, "-", "old"))
    here = runpy.run_path(str(SCRIPT))["leg"](tmp_path, "old", "new")
    back = json.loads(on_1_15(SCRIPT, tmp_path, "new", "-"))
    assert set(unbroken) == {"named", "keras"}
    for name, curve in unbroken.items():
        np.testing.assert_allclose(here[name][:10] + back[name][:10], curve[10:], rtol=1e-4)
