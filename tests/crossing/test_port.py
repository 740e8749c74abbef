"""What `port` writes is the user's program, is native, and computes what real 1.15 does."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from tfbridge._cli import main
from tfbridge._port import tables
from tfbridge._port.program import Program

from support import run_python

ROOT = Path(__file__).parents[2]
SCRIPTS = Path(__file__).parent / "scripts/port"
NUMBER = r"-?\d+\.\d+"
# Runs a port with every step eager, where tf-keras cannot be imported.
EAGERLY = """
import functools, runpy, sys, tfbridge
sys.modules["tf_keras"] = None
tfbridge.LoopSession = functools.partial(tfbridge.LoopSession, mode="eager")
sys.path.insert(0, "out")
sys.argv.pop(0)
runpy.run_path(sys.argv[0], run_name="__main__")
"""


@pytest.fixture
def port(python_1_15, tmp_path, monkeypatch, capsys):
    """`port(script, *args)` ports into `out`, and gives the status, the report and the source."""
    monkeypatch.chdir(tmp_path)

    def run(script, *args):
        options = ["-o", "out", "--steps=6", "--against", python_1_15]
        status = main(["port", *options, str(script), *args])
        code = "".join(path.read_text("utf-8") for path in sorted(Path("out").rglob("*.py")))
        assert not re.search(r"compat\.v1|tfbridge\.v1|tf_keras", code)
        return status, "".join(capsys.readouterr()), code

    return run


def eagerly(script, *args):
    done = run_python("-c", EAGERLY, f"out/{script}", *args)
    assert done.returncode == 0, done.stderr
    return done.stdout


def assert_close(new, old, **tolerance):
    """Compare two lists of printed numbers."""
    assert list(map(float, new)) == pytest.approx(list(map(float, old)), **tolerance)


def resumed_on_1_15(on_1_15, script, checkpoint):
    """What it prints when it goes on from the checkpoint of a first run, which stays in `old`."""
    on_1_15(script)
    Path("saved").rename("old")
    printed = on_1_15(script, checkpoint).split()
    shutil.rmtree("saved")
    return printed


@pytest.mark.parametrize("example", ["placeholder_loop", "carried_state", "gan"])
def test_an_example_is_whole_and_prints_the_same_eagerly(port, on_1_15, example):
    before = Path(shutil.copy(ROOT / "legacy_examples" / example / "before.py", "."))
    status, report, code = port(before)
    assert status == 0, report
    assert "recorded on TensorFlow 1.15.5" in report
    assert "Not verified" not in report
    assert not re.search(r"tf\.(placeholder|Session|train)|session\.", code)
    kept = re.findall(r"(?m)^ *(#.*|def .*|for .*)$", before.read_text())
    assert [line for line in kept if line not in code] == []
    old, new = (re.findall(NUMBER, text) for text in (on_1_15(before), eagerly(before)))
    assert len(old) >= 20
    assert_close(new, old, abs=2e-3)


def test_a_class_in_another_module_and_no_file_of_the_users_is_touched(port):
    shutil.copytree(SCRIPTS / "classifier", "project")
    Path("first_run").mkdir()
    Path("runs").symlink_to("first_run")
    Path("runs/model-6").write_text("mine")
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    status, report, code = port("project/train.py", "--rate=0.1")
    assert status == 0, report
    assert re.findall(r"Not verified.*\nproject/train.py:\d+: (.*)", report) == ["if latest:"]
    assert "    @loop.function\n    def eval_predictions(self, tokens, lengths):" in code
    after = (path for path in Path().rglob("*") if path.is_file() and path.parts[0] != "out")
    assert {path: path.read_bytes() for path in after} == before
    assert sorted(path.name for path in Path("out").iterdir()) == [
        "model.py",
        "port_helpers.py",
        "train.py",
    ]


def test_layers_made_in_a_loop_and_a_file_with_tabs_and_windows_line_ends(port):
    text = (
        (SCRIPTS / "agent.py").read_text().replace("    ", "\t").replace("Q-learning", "Q-léarning")
    )
    Path("agent.py").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    status, report, _ = port("agent.py")
    assert status == 0, report
    data = Path("out/agent.py").read_bytes()
    assert data.startswith('"""Q-léarning'.encode("utf-8-sig"))
    assert not re.search(rb"(?<!\r)\n|\n ", data)


@pytest.mark.parametrize("script", ["habits.py", "returned.py", "sentences.py"])
def test_other_layouts_of_code(port, script):
    status, report, _ = port(shutil.copy(SCRIPTS / script, "."))
    assert status == 0, report
    assert "Recorded inputs for which none was seen" not in report


def test_with_a_flag_that_the_run_did_not_have_it_still_prints_what_1_15_does(port, on_1_15):
    status, report, _ = port(shutil.copy(SCRIPTS / "unseen.py", "."))
    assert status == 0, report
    assert "unseen.py:26: if args.bias:" in report
    old = on_1_15("unseen.py", "--bias").splitlines()[-9:]
    shutil.rmtree("saved")
    new = eagerly("unseen.py", "--bias").splitlines()
    assert new[-1] == old[-1] == "['saved/best-0', 'saved/model-2', 'saved/model-3']"
    assert_close(new[:-1], old[:-1], rel=1e-4)


def test_objects_with_graphs_of_their_own_share_nothing(port, on_1_15):
    status, report, _ = port(shutil.copy(SCRIPTS / "ensemble.py", "."))
    assert (status, report.splitlines()[-1]) == (
        1,
        "The port is written, but it cannot be compared.",
    )
    old = on_1_15("ensemble.py").split()[-4:]
    shutil.rmtree("saved")
    new = eagerly("ensemble.py").split()
    assert_close(new, old, rel=1e-4)


def test_a_saver_restores_only_its_own_variables_from_new_files_and_old(port, on_1_15):
    status, report, _ = port(shutil.copy(SCRIPTS / "savers.py", "."))
    assert status == 0, report
    old = resumed_on_1_15(on_1_15, "savers.py", "old/whole")[-14:]
    new = eagerly("savers.py", "old/whole").split()
    assert_close(new, old, rel=1e-3)


def test_cells_that_only_their_scopes_tell_apart_are_restored_by_names(port, on_1_15):
    status, report, _ = port(shutil.copy(SCRIPTS / "two_cells.py", "."))
    assert status == 0, report
    old = resumed_on_1_15(on_1_15, "two_cells.py", "old/model")[-3:]
    assert "more than one way to pair" in run_python("out/two_cells.py", "old/model").stderr
    parts = {"candidate": "", "gates/kernel": "/gates_kernel", "gates/bias": "/gates_bias"}
    names = {
        f"{cell}/rnn/gru_cell/{old_part}": cell + new_part
        for cell in ("encoder", "decoder")
        for old_part, new_part in parts.items()
    }
    script = Path("out/two_cells.py")
    script.write_text(script.read_text().replace("restore(path)", f"restore(path, {names})"))
    new = eagerly("two_cells.py", "old/model").split()
    assert_close(new, old, rel=1e-4)


def test_sharing_follows_the_arguments_and_the_graphs_constants_stay_constant(port, on_1_15):
    status, report, _ = port(shutil.copy(SCRIPTS / "settings.py", "."), "shared")
    assert status == 0, report
    old, new = on_1_15("settings.py", "apart").split()[-5:], eagerly("settings.py", "apart").split()
    assert_close(new, old, rel=1e-4)
    assert new[-1] == "1.5"


@pytest.mark.parametrize("script", ["afterwards.py", "in_place.py"])
def test_a_setting_that_other_code_changes_later_keeps_its_first_value(port, on_1_15, script):
    shutil.copy(SCRIPTS / "shared_settings.py", ".")
    status, report, _ = port(shutil.copy(SCRIPTS / script, "."))
    assert status == 0, report
    old, new = on_1_15(script).split()[-12:], eagerly(script).split()[-12:]
    assert_close(new, old, rel=1e-4)


@pytest.mark.parametrize("script", ["left.py", "choices.py"])
def test_what_the_run_passes_and_another_would_not_is_left(port, script):
    status, report, code = port(shutil.copy(SCRIPTS / script, "."))
    lines = Path(script).read_text().splitlines()
    marked = [str(n) for n, line in enumerate(lines, start=1) if line.endswith("# left")]
    listed = re.findall(rf"(?m)^\S*{script}:(\d+): .* Write ", report)
    assert (status, listed) == (1, marked), report
    assert code.count("# TODO(port):") >= len(marked)


def test_the_conversions_of_functions_give_what_1_15_gives(port, on_1_15):
    status, report, _ = port(shutil.copy(SCRIPTS / "conversions.py", "."), "unused.npz")
    assert status == 0, report
    on_1_15("conversions.py", "old.npz")
    eagerly("conversions.py", "new.npz")
    old, new = np.load("old.npz"), np.load("new.npz")
    assert len(new) == len(old) >= 100
    for name in old:
        assert new[name].dtype == old[name].dtype, name
        np.testing.assert_allclose(new[name], old[name], rtol=1e-5, atol=1e-6, err_msg=name)


def test_the_conversions_of_layers_and_optimizers_train_as_1_15_does(port):
    status, report, _ = port(shutil.copy(SCRIPTS / "layers.py", "."))
    assert status == 0, report


def test_each_of_the_conversions_has_a_case_and_the_parameters_of_1_15(on_1_15):
    trees = [
        Program(str(SCRIPTS / name)).sources[0].tree for name in ("conversions.py", "layers.py")
    ]
    used = [
        row for tree in trees for call in tree.calls for row in tables.rows_for(tree.tf_name(call))
    ]
    assert [row.old for row in tables.ROWS if row not in used] == []
    ours = [(name, row.old_parameters()) for row in tables.ROWS for name in row.old.split()]
    script = Path(__file__).parent / "scripts/signatures.py"
    real = json.loads(on_1_15(script, *dict(ours)).splitlines()[-1])
    assert [(name, real[name]) for name, parameters in ours if parameters != real[name]] == []


LINEAR = """
import numpy as np
import tensorflow as tf

x = tf.placeholder(tf.float32, [None, 2])
{model}
train_op = tf.train.GradientDescentOptimizer(0.1).minimize(tf.reduce_mean((y - 1) ** 2))
with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    losses = []
    for _ in range(50):
        losses.append(session.run(train_op, {{x: np.random.rand(4, 2)}}))
    {rest}
"""


def test_what_is_left_is_marked_and_listed_and_the_rest_is_ported(port):
    model = "queue = tf.train.slice_input_producer([[1]])\n"
    model += "y = tf.contrib.layers.maxout(tf.layers.dense(x, 2), 1)"
    rest = "session.run(tf.global_variables_initializer()); tf.train.Saver(); print('a.meta')"
    rest += "\ndef reset():\n    session.run(tf.global_variables_initializer())"
    rest += "\ntf.train.Saver({'renamed': tf.trainable_variables()[0]})"
    rest += "\ntf.train.Saver([v for v in tf.trainable_variables() if 'bias' in v.name])"
    rest += "\ntf.train.Saver(tf.trainable_variables()[: len(losses) // 50 + 1])"
    rest += "\nimport sys\nscope = (sys.argv + ['dense'])[1]\ntf.trainable_variables(scope)"
    rest += "\ntuned = [v for v in tf.trainable_variables() if scope in v.name]"
    rest += "\npart = 'dense'\nif sys.argv[1:]:\n    part = 'other'\ntf.trainable_variables(part)"
    Path("train.py").write_text(LINEAR.format(model=model, rest=rest))
    status, report, code = port("train.py")
    assert status == 1
    assert "train.py:17: This Saver's `var_list` is not ported." in report
    assert "train.py:18: This Saver lacks dense/kernel," in report
    assert "train.py:19: This Saver's `var_list` is not ported." in report
    assert "train.py:22: A setting chooses these variables" in report
    assert "train.py:23: A setting chooses these variables" in report
    assert "train.py:27: A setting chooses these variables" in report
    assert "train.py:6: Input queues are not ported. Write a `tf.data.Dataset`" in report
    assert "train.py:7: tf.contrib.layers.maxout has no counterpart" in report
    assert "train.py:14: This sets variables back to their first values." in report
    assert "train.py:16: This sets variables back to their first values." in report
    assert "train.py:14: A checkpoint is now one file." in report
    assert report.endswith("The port is partial.\n")
    assert re.search(
        r"# TODO\(port\): tf.contrib.layers.maxout .*\n +y = .*maxout\(dense\(x\)", code
    )


def test_what_is_made_within_a_return_is_made_once(port, on_1_15):
    script = "made_in_a_return.py"
    status, report, _ = port(shutil.copy(SCRIPTS / script, "."))
    assert status == 0, report
    old, new = on_1_15(script).split()[-12:], eagerly(script).split()
    assert_close(new, old, rel=1e-4)


def test_statements_that_share_a_line_are_ported_and_lines_keep_their_numbers(port):
    model = "a = 1; b = 2\nunfed = tf.placeholder(tf.bool); y = tf.layers.dense(x, a); z = y * b"
    rest = "if not losses:\n        print(session.run(z, {x: np.ones((1, 2))}))"
    Path("train.py").write_text(LINEAR.format(model=model, rest=rest))
    status, report, code = port("train.py")
    assert status == 0, report
    assert "train.py:14: if not losses:" in report
    assert "\na = 1; b = 2\n" in code


def test_a_port_that_differs_is_not_passed_and_a_failing_end_is_not_verified(port):
    """The original gathers BatchNorm's updates and leaves them out of its train op."""
    model = "y = tf.layers.batch_normalization(x, training=True)\n"
    model += "updates = tf.get_collection(tf.GraphKeys.UPDATE_OPS)"
    Path("train.py").write_text(LINEAR.format(model=model, rest="print(losses[40])"))
    status, report, _ = port("train.py")
    assert status == 1
    assert re.search(r"Differs: .*\n.*moving_(mean|variance)", report)
    assert (
        "train.py:14: From here on. With its loops cut short, the original fails with Index"
        in report
    )


def test_what_cannot_run_writes_nothing(port, capsys):
    Path("train.py").write_text("print('reading')\nopen('absent.csv')\n")
    status, report, _ = port("train.py")
    assert status == 2
    assert "open('absent.csv')" in report
    assert not Path("out").exists()
    Path("out").mkdir()
    Path("out/notes.txt").write_text("mine")
    status, report, _ = port("train.py")
    assert status == 2
    assert "out is not an empty folder" in report


def test_a_checkpoint_that_the_copy_cannot_protect_is_not_overwritten(port, tmp_path):
    Path("model.index").write_text("mine")
    rest = f"tf.train.Saver().save(session, {str(tmp_path / 'model')!r})"
    Path("train.py").write_text(LINEAR.format(model="y = tf.layers.dense(x, 1)", rest=rest))
    status, report, _ = port("train.py")
    assert status == 2
    assert f"train.py saves to {tmp_path}, and a trial run would overwrite" in report
    assert sorted(path.name for path in Path().iterdir()) == ["model.index", "train.py"]
    assert Path("model.index").read_text() == "mine"
