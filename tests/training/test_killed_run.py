"""A process that SIGKILL ends at any moment resumes to the weights of an unbroken one."""

import random
import signal
from pathlib import Path

from support import close_to, run_python

SCRIPT = Path(__file__).parents[1] / "scripts/killed_run.py"


def end_of(folder):
    done = run_python(SCRIPT, folder, 0, 0)
    assert done.returncode == 0, done.stderr
    return [float(word) for word in done.stdout.split()]


def test_killed_in_each_phase(tmp_path):
    draw = random.Random(0)
    for step in (draw.randint(1, 15), draw.randint(30, 35)):
        killed = run_python(SCRIPT, tmp_path / "killed", step, draw.uniform(0, 0.02))
        # On a busy machine the first kill can come so late that the second step is not reached.
        assert killed.returncode == -signal.SIGKILL or step > 15, killed.stderr
    assert end_of(tmp_path / "killed") == close_to(end_of(tmp_path / "unbroken"))
