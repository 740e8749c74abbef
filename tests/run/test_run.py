"""`tfbridge run`, on scripts written for 1.15. Expected losses are worked out by hand."""

import csv
import importlib.util
import re
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from support import EAGER, KERAS_3, TF1, close_to, run_python

SCRIPTS = Path(__file__).parents[1] / "scripts"
HAS_KERAS_2 = not KERAS_3 or importlib.util.find_spec("tf_keras") is not None

pytestmark = pytest.mark.skipif(TF1 and EAGER, reason="A subprocess is the same as in tf115")


def run(*arguments, **options):
    return run_python("-m", "tfbridge", "run", *arguments, **options)


def write(folder, name, text):
    path = folder / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(textwrap.dedent(text))
    return path


def sections(output, marker):
    parts = (part.partition("\n") for part in output.split(f"{marker} ")[1:])
    return {name: body for name, _, body in parts}


def losses(output):
    return [float(value) for value in re.findall(r"^step \d+: loss ([-\d.e]+) ", output, re.M)]


@pytest.fixture(scope="module")
def ways(tmp_path_factory):
    log = tmp_path_factory.mktemp("ways") / "losses.csv"
    done = run("--loss", "--log", log, SCRIPTS / "ways_to_train.py", *["--keras"][:HAS_KERAS_2])
    assert done.returncode == 0, done.stderr
    assert "TfBridgeWarning" not in done.stderr
    return done.stdout, log


@pytest.mark.parametrize(
    "way", re.findall(r"@way\ndef (\w+)", (SCRIPTS / "ways_to_train.py").read_text())
)
def test_each_way_to_train_shows_its_losses_and_keeps_its_result(ways, way):
    if "keras" in way and not HAS_KERAS_2:
        pytest.skip("tf-keras is not installed; the tfkeras environment runs this")
    output = sections(ways[0], "way")[way]
    assert losses(output) == close_to([1, 0.64])
    assert float(re.search(r"^w (.*)", output, re.M)[1]) == close_to(0.64)


def test_the_log_has_a_header_and_a_row_for_each_step(ways):
    output, log = ways
    rows = list(csv.DictReader(log.read_text().splitlines()))
    assert [int(row["step"]) for row in rows] == list(range(1, 2 * output.count("way ") + 1))
    assert [float(row["loss"]) for row in rows] == close_to([1, 0.64] * (len(rows) // 2))
    assert rows[0]["optimizer"] == "cost"


@pytest.fixture(scope="module")
def awkward():
    done = run("--loss", SCRIPTS / "awkward_graphs.py")
    assert done.returncode == 0, done.stderr
    return sections(done.stdout, "part"), done.stderr


def test_each_optimizer_is_labelled(awkward):
    assert awkward[0]["two optimizers"].splitlines() == [
        "step 1: loss 1 [d_loss]",
        "step 2: loss 4 [g_loss]",
        "step 3: loss 0.64 [d_loss]",
        "step 3: loss 2.56 [g_loss]",
    ]


def test_the_loss_is_from_before_the_update(awkward):
    assert losses(awkward[0]["race"]) == close_to([-step for step in range(50)], rel=1e-3)


def test_a_loss_that_needs_another_feed_is_left_out_and_says_so(awkward):
    assert "loss unknown [shifted]" in awkward[0]["unfed"]
    assert losses(awkward[0]["unfed"]) == close_to([10 + 0.64**2])
    assert awkward[1].count("This step's loss is left out") == 1


@pytest.mark.parametrize(("mark", "words"), [("grows", "adds ops"), ("resets", "re-initializes")])
def test_a_faulty_loop_gets_one_warning_with_its_line(awkward, mark, words):
    source = (SCRIPTS / "awkward_graphs.py").read_text().splitlines()
    line = next(number for number, text in enumerate(source, 1) if text.endswith(f"# {mark}"))
    found = re.findall(rf"awkward_graphs.py:(\d+): TfBridgeWarning: This line {words}", awkward[1])
    assert found == [str(line)]


def test_steps_stops_an_eager_script_cleanly():
    done = run("--loss", "--steps", 2, SCRIPTS / "eager_script.py")
    assert done.returncode == 0, done.stderr
    assert losses(done.stdout) == close_to([1, 0.64])
    assert done.stdout.splitlines()[-2:] == ["w 0.64", "cleaned up"]


def test_steps_stops_a_loop_session_that_swallows_everything(tmp_path):
    script = """
        import tensorflow as tf
        from tfbridge import LoopSession

        w, loop = tf.Variable(1.0), LoopSession()
        print("native", tf.executing_eagerly())
        sgd = tf.compat.v1.train.GradientDescentOptimizer(0.1)

        @loop.step
        def train(step):
            step.minimize(w * w, sgd, w)

        while True:
            try:
                assert dict(train.train()) == {}
            except AssertionError:
                raise
            except:
                pass
    """
    done = run("--loss", "--steps", 2, write(tmp_path, "script.py", script))
    assert done.returncode == 0, done.stderr
    assert f"native {not TF1}" in done.stdout
    assert losses(done.stdout) == close_to([1, 0.64])


def test_the_users_modules_get_1_15_and_libraries_the_real_thing(tmp_path):
    probe = "import tensorflow as tf\nhas_session = hasattr(tf, 'Session')\n"
    for name in ("helper.py", "modern.py", "site-packages/library.py", "site-packages/old.py"):
        write(tmp_path, name, probe)
    script = """
        import importlib, os, sys
        assert "tensorflow" not in sys.modules
        sys.path.append(os.path.join(sys.path[0], "site-packages"))
        import helper, modern, library, old
        import tensorflow.contrib.slim as slim
        from tensorflow.contrib import layers
        from tensorflow.python.framework import ops
        import tensorflow.examples.tutorials.mnist.input_data as input_data
        assert slim.fully_connected is layers.fully_connected
        assert ops.get_default_graph() is importlib.import_module("tensorflow").get_default_graph()
        if "--keras" in sys.argv:
            helper.tf.layers.dense(helper.tf.ones([1, 1]), 1)
        print(helper.has_session, old.has_session, modern.has_session, library.has_session)
        try:
            from tensorflow.contrib import no_such_part
        except ImportError as error:
            print(error)
    """
    path = write(tmp_path, "script.py", script)
    done = run("--legacy", "old", "--native", "modern", path, *["--keras"][:HAS_KERAS_2])
    assert "is deprecated" not in done.stderr
    assert done.stdout.startswith(f"True True {TF1} {TF1}\n"), done.stderr
    assert "no_such_part" in done.stdout
    assert TF1 or "cannot import name" not in done.stdout


@pytest.mark.parametrize(
    "script",
    [
        "import sys; print(__name__, sys.argv, sys.path[0], sys.modules['__main__'].__dict__ is globals())",  # noqa: E501
        "import sys; sys.exit(3)",
        "import sys; sys.exit('a message')",
        "def f():\n    import no_such_module\ntry:\n    f()\nexcept ImportError:\n    1 / 0",
        "print 'Python 2'",
        "import atexit, threading; atexit.register(print, 2); threading.Timer(0.1, print, [1]).start()",  # noqa: E501
        "from concurrent import futures; pool = futures.ThreadPoolExecutor(1, 'w'); pool.submit(print, 1)",  # noqa: E501
        "import pickle\nclass A: pass\nprint(type(pickle.loads(pickle.dumps(A()))))",
        "\ufeffprint('caf\u00e9')\r\n",
    ],
)
def test_a_script_runs_as_under_python(tmp_path, script):
    path = tmp_path / "script.py"
    path.write_bytes(script.encode())
    words = path, "--loss", "a b", "--", "-h"
    ours, pythons = run(*words), run_python(*words)
    assert (ours.returncode, ours.stdout) == (pythons.returncode, pythons.stdout)
    assert ours.stderr == pythons.stderr


def test_ctrl_c_interrupts_the_script(tmp_path):
    script = "import time\ntry:\n  print(1, flush=True); time.sleep(60)\nfinally:\n  print(2)"
    command = [sys.executable, "-m", "tfbridge", "run", write(tmp_path, "script.py", script)]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        # A shell's background job, such as this suite may be, ignores the signal.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        output, errors = process.communicate()
    assert (process.returncode, output) == (-signal.SIGINT, b"2\n")
    assert errors.endswith(b"KeyboardInterrupt\n")


def test_removed_aliases_work(tmp_path):
    script = """
        import collections, numpy as np
        assert np.int is int and np.float is float and np.NINF == -np.Inf
        assert np.product([2, 3]) == 6 and np.asscalar(np.ones(1)) == 1
        assert np.reshape([1, 2], newshape=(2, 1)).shape == np.reshape([1, 2], (2, 1)).shape
        for ragged in np.array([[1], [2, 3]]), np.asarray([[1], [2, 3]]):
            assert ragged.dtype == object and ragged[1] == [2, 3]
        try:
            print(np.array([[1], [2, 3]], dtype=float))
        except ValueError:
            pass
        print(isinstance([], collections.Iterable))
    """
    assert run(write(tmp_path, "script.py", script)).stdout == "True\n"


def test_bad_input_loses_nothing(tmp_path):
    script, log = write(tmp_path, "script.py", "pass"), write(tmp_path, "log.csv", "kept")
    for words, message in [
        (["--log", log, tmp_path / "typo.py"], "Cannot read the script"),
        (["--log", script, script], "would overwrite the script"),
        (["--log", tmp_path / "no" / "log.csv", script], "Cannot write --log"),
        (["--steps", "0", script], "at least 1"),
        (["--loss"], "script to run is missing"),
    ]:
        done = run(*words)
        assert (done.returncode, message in done.stderr) == (2, True), done.stderr
    assert (script.read_text(), log.read_text()) == ("pass", "kept")
    assert "no training step was seen" in run("--loss", script).stderr


def test_the_patches_of_a_recording_can_be_undone(tmp_path):
    program = """
        import builtins, importlib, multiprocessing.spawn, random, sys, time, warnings
        import numpy as np, tensorflow as tf
        from tfbridge._run.launch import Launch, run_observed
        from tfbridge._tf import patches, private
        from tfbridge._verify import child

        def hooked():
            return [
                builtins.__import__, importlib.import_module, warnings.showwarning,
                multiprocessing.spawn.get_preparation_data, random.randint, np.random.randint,
                vars(time).get("__getattr__"), private.BaseSession.run,
                private.gradients_util._GradientsHelper, private.random_seed.get_seed,
                private.ResourceVariable._init_from_args, private.random_ops.random_uniform,
                tf.GradientTape.__enter__, tf.Graph._as_graph_def,
                tf.compat.v1.train.Optimizer.apply_gradients,
                [type(finder).__module__ for finder in sys.meta_path].count("tfbridge._v1.overlay"),
            ]

        before = hooked()
        launch = Launch(sys.argv[1])
        recorder, _ = child.record(launch, sys.argv[1] + ".trace", "trace", 1, 0, 1)
        run_observed(launch, recorder, int)
        assert not [old for old, new in zip(before, hooked()) if old == new]
        patches.undo_all()
        assert hooked() == before
    """
    script = write(tmp_path, "script.py", "import tensorflow")
    done = run_python("-c", textwrap.dedent(program), script)
    assert done.returncode == 0, done.stderr
