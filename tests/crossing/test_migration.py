"""What `migrate` writes trains as the original did on real 1.15, and the guide can be followed."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from tfbridge._cli import main
from tfbridge.testing import verify

from support import run_python

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("example", ["placeholder_loop", "carried_state", "gan"])
def test_a_migrated_example_trains_the_same(recorded, example, tmp_path):
    before = ROOT / "legacy_examples" / example / "before.py"
    script = Path(shutil.copy(before, tmp_path))
    assert main(["migrate", "--write", str(script)]) == 0
    is_replaced = example != "placeholder_loop"  # That one prints the number of its graph's ops.
    assert ("with LoopSession() as session:" in script.read_text()) == is_replaced
    assert ("variables_initializer" not in script.read_text()) == is_replaced
    assert verify(recorded(before), script, namespace="native")


def test_migrated_imports_work_under_plain_python(on_1_15, tmp_path):
    script = tmp_path / "imports.py"
    script.write_text(
        "import keras, numpy as np, tensorflow.contrib.rnn\n"
        "import tensorflow.contrib.slim as slim\n"
        "from keras.layers.core import Dense\n"
        "from tensorflow.contrib.layers import flatten\n"
        "from tensorflow.examples.tutorials.mnist import input_data\n"
        "from tensorflow.python.ops import math_ops\n"
        "slim.conv2d, input_data.read_data_sets, tensorflow.contrib.rnn.GRUCell\n"
        "rate = keras.optimizers.SGD(lr=np.float(0.5)).lr\n"
        "print(Dense(1).name, keras.backend.get_value(rate))\n"
    )
    assert main(["migrate", "--write", str(script)]) == 0
    done = run_python(script)
    assert done.stdout.split() == ["dense_1", "0.5"], done.stderr
    assert on_1_15(script).split()[-2:] == ["dense_1", "0.5"]


def test_check_agrees_with_the_namespace():
    script = Path(__file__).parent / "scripts/compare_names.py"
    done = run_python(script, ROOT / "tests/v1/recordings/public_names.json")
    assert done.stdout == "True\n", f"Run scripts/generate_name_table.py.\n{done.stderr}"


def test_the_guide(on_1_15, python_1_15, tmp_path, monkeypatch):
    """Its scripts are saved and its commands run. Each line that it shows must be printed."""
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs/guide/migration.md").read_text("utf-8")
    for name, code in re.findall(r"(?s)```py\n# (\S+)\n(.*?)```", page):
        Path(name).write_text(code)
    sessions = "".join(re.findall(r"(?s)```console\n(.*?)```", page))
    printed = {}
    for command, shown in re.findall(r"(?m)^\$ (.*)\n((?:[^$].*\n)*)", sessions):
        program, *words = shlex.split(command)
        words = [python_1_15 if word == "old/bin/python" else word for word in words]
        words = ["-m", "tfbridge", *words] if program.endswith("tfbridge") else words
        if program.startswith("old/"):
            printed[command] = on_1_15(*words)
        else:
            done = run_python(*words)
            assert done.returncode == ("check" in words), done.stdout + done.stderr
            printed[command] = done.stdout + done.stderr
        for line in shown.splitlines():
            pattern = ".*".join(map(re.escape, line.split("...")))
            assert re.search(f"(?m)^{pattern}$", printed[command]), printed[command]
    trained = re.search(r"loss after: (\S+)", printed["old/bin/python train.py"])
    restored = re.search(
        r"loss before: (\S+)", printed["new/bin/python ported/train.py saved/model"]
    )
    assert float(restored[1]) == pytest.approx(float(trained[1]), rel=1e-4)
    assert re.findall(r"(?s)```py\n(@loop.*?)```", page)[0] in Path("ported/train.py").read_text()
