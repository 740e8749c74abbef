"""A step that is split over devices or workers gives what it gives on one device."""

import csv
import json
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import pytest

from support import TF1, close_to, run_python

HERE = Path(__file__).parent
ISOLATED = ["unshare", "--map-root-user", "--net"]
ONLY_LOOPBACK = "import socket; assert len(socket.if_nameindex()) == 1"


@pytest.fixture(scope="module")
def two_devices(tmp_path_factory):
    path = tmp_path_factory.mktemp("devices") / "saved.ckpt"
    done = run_python(HERE / "two_devices.py", path, timeout=600)
    assert done.returncode == 0, done.stderr[-3000:]
    return json.loads(done.stdout)


@pytest.mark.parametrize(
    "case",
    [
        "named",
        "whole_set_metrics",
        "keras_objects",
        "masked_and_sparse",
        "custom_step",
        "statistics_and_checkpoint",
    ],
)
def test_two_devices_equal_one(two_devices, case):
    mirrored, alone = two_devices["cases"][case]
    assert any(alone)
    assert mirrored == close_to(alone, rel=1e-5)


def test_what_cannot_be_split_is_refused(two_devices):
    other, unmirrored, total, old = two_devices["refusals"]
    assert "cannot be a OneDeviceStrategy" in other
    assert "strategy.scope()" in unmirrored
    assert "must be a mean" in total
    assert "a tf.train optimizer" in old


@pytest.mark.skipif(TF1, reason="Several workers need TF2")
def test_two_workers_follow_one_devices_curve_through_a_kill(tmp_path):
    probe = [*ISOLATED, sys.executable, "-c", ONLY_LOOPBACK]
    if not shutil.which("unshare") or subprocess.run(probe, capture_output=True).returncode:
        reason = "NOT RUN: this machine allows no network namespace with only loopback"
        warnings.warn(reason, stacklevel=1)  # A skip alone shows no reason.
        pytest.skip(reason)
    alone = run_python(HERE / "worker.py", tmp_path / "alone", check=True)
    curve = [json.loads(line) for line in alone.stdout.splitlines()]
    command = [*ISOLATED, sys.executable, HERE / "two_workers.py", tmp_path / "shared"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=3000)
    assert done.returncode == 0, done.stderr[-3000:]
    found = json.loads(done.stdout)
    assert len(curve) == 12
    assert found["before"][1] == close_to(curve[:8])
    for losses in found["after"]:
        assert losses == close_to(curve[6:])
    # Only the chief has written the log: each step once in each run.
    rows = csv.DictReader((tmp_path / "shared/log.csv").read_text().splitlines())
    steps = [int(row["step"]) for row in rows]
    assert steps[:7] + steps[-6:] == [*range(1, 8), *range(7, 13)]
    assert len(steps) <= 14
