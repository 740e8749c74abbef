"""Tests that need real 1.15 and the newest TensorFlow at once. `scripts/test crossing` runs them.

This process is the newest; TFBRIDGE_TF115_PYTHON names the interpreter that has 1.15.
"""

import os
import subprocess

import pytest


@pytest.fixture(scope="session")
def python_1_15():
    python = os.environ["TFBRIDGE_TF115_PYTHON"]
    ask = "import pkg_resources as p; print(p.get_distribution('tensorflow').version)"
    assert subprocess.check_output([python, "-c", ask], text=True).strip() == "1.15.5"
    return python


@pytest.fixture(scope="session")
def on_1_15(python_1_15):
    """`on_1_15(*arguments)` runs that interpreter, and gives what it printed."""
    # Importing TF2 has set this, and it would turn eager execution on there.
    variables = {name: value for name, value in os.environ.items() if name != "TF2_BEHAVIOR"}

    def run(*arguments):
        command = [python_1_15, *map(str, arguments)]
        done = subprocess.run(command, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="session")
def recorded(on_1_15, tmp_path_factory):
    """`recorded(script, *arguments)` is the path of that script's trace on 1.15."""
    traces = {}

    def record(*words, steps=50):
        if (words, steps) not in traces:
            path = tmp_path_factory.mktemp("trace") / "recorded.trace"
            on_1_15("-m", "tfbridge", "record", "-o", path, "--steps", steps, *words)
            traces[words, steps] = path
        return traces[words, steps]

    return record
