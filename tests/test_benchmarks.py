"""The speed benchmark runs, and its ways compute the same losses. Nothing here is timed."""

import json
from pathlib import Path

import pytest

from support import EAGER, KERAS_3, TF1, run_python

SPEED = Path(__file__).parents[1] / "benchmarks/speed.py"


@pytest.mark.skipif(not (KERAS_3 or (TF1 and not EAGER)), reason="It is for 1.15 and the newest")
def test_each_way_computes_the_same_losses(tmp_path):
    done = run_python(SPEED, "small", "--rounds", 1, "--json", tmp_path / "figures.json")
    assert done.returncode == 0, done.stderr[-2000:]
    ways = json.loads((tmp_path / "figures.json").read_text())["workloads"]["small"]
    assert {"Session.run", "loop.run", "train_on_batch", "train_step", "floor"} <= set(ways)
    assert max(way["loss_gap"] for way in ways.values()) < 1e-5
