"""What counts as a step, how `--steps` ends a script, and faults in watching."""

import os
import re

import pytest
from test_run import SCRIPTS, losses, run, sections, write

from tfbridge.errors import ComparisonError
from tfbridge.testing import record

from support import EAGER, TF1, close_to

pytestmark = pytest.mark.skipif(TF1 and EAGER, reason="A subprocess is the same as in tf115")

BY_HAND = SCRIPTS / "updates_by_hand.py"
# The watcher reads the collection of trainable variables, and this is no variable.
UNWATCHABLE = """
import warnings
import tensorflow as tf

class Stranger:
    @property
    def initializer(self):
        raise ZeroDivisionError("no initializer here")

def train(*strangers):
    with tf.Graph().as_default(), tf.Session() as session:
        w = tf.Variable(1.0)
        step = tf.train.GradientDescentOptimizer(0.1).minimize(w * w)
        for stranger in strangers:
            tf.add_to_collection(tf.GraphKeys.TRAINABLE_VARIABLES, stranger)
        session.run(w.initializer)
        with warnings.catch_warnings():
            warnings.simplefilter("error", UserWarning)
            session.run(step)
        print("w %.2f" % session.run(w))

train()
train(Stranger())
train(Stranger())
train()
"""


@pytest.fixture(scope="module")
def by_hand():
    done = run("--loss", BY_HAND)
    assert done.returncode == 0, done.stderr
    assert "could not watch" not in done.stderr
    return sections(done.stdout, "part")


def test_each_gradient_that_is_applied_in_numpy_is_one_step(by_hand):
    trained = {name: losses(text) for name, text in by_hand.items() if name.startswith("trains")}
    assert len(trained) == 7
    assert trained == dict.fromkeys(trained, close_to([4, 4 * 0.64]))
    assert losses(by_hand["leaves one variable"]) == close_to([4, 1 + 3 * 0.64, 1 + 3 * 0.64**2])


def test_looking_at_a_gradient_and_loading_weights_is_no_step(by_hand):
    assert by_hand["only looks"] == ""


def test_a_loss_that_is_built_again_in_a_new_graph_keeps_its_label(by_hand):
    assert set(re.findall(r"loss [\d.]+ \[(.*)\]", "".join(by_hand.values()))) == {"loss"}


def test_an_imported_graph_runs_and_its_train_op_is_a_step(by_hand):
    assert re.fullmatch(r"step \d+: loss unknown \[loss\]\nw 0.8\n", by_hand["imported"])


def test_an_eager_gradient_that_is_applied_by_hand_is_one_step(tmp_path):
    script = """
        import tensorflow as tf

        tf.compat.v1.enable_eager_execution()
        w, b, x = tf.Variable(1.0), tf.Variable(1.0), tf.constant(1.0)

        def gradients(*by):
            with tf.GradientTape() as tape:
                tape.watch(x)
                cost = x * w * w + b * b
            return tape.gradient(cost, by)

        gradients(x)
        w.assign(1.0)
        sgd = tf.compat.v1.train.GradientDescentOptimizer(0.1)
        sgd.apply_gradients(zip(gradients(w, b), [w, b]))
        w.assign(w * 1)
        while True:
            for_w, for_b = gradients(w, b)
            w.assign_sub(0.1 * for_w)
            b.assign(b.numpy() - 0.1 * for_b.numpy())
    """
    done = run("--loss", "--steps", 3, write(tmp_path, "script.py", script))
    assert done.returncode == 0, done.stderr
    assert losses(done.stdout) == close_to([2, 2 * 0.64, 2 * 0.64**2])


def test_steps_ends_a_script_with_queues_quietly():
    done = run("--loss", "--steps", 5, SCRIPTS / "queue_script.py")
    assert done.returncode == 0, done.stderr
    assert losses(done.stdout) == close_to([1, 1, 1, 1, 0.64])
    assert done.stdout.endswith("cleaned up\n")
    assert not re.search("Traceback|Error|ERROR|cancel|SystemExit", done.stderr), done.stderr


def test_a_fault_in_watching_warns_once_and_the_script_goes_on(tmp_path):
    done = run("--loss", write(tmp_path, "script.py", UNWATCHABLE))
    assert (done.returncode, done.stdout.count("w 0.80\n")) == (0, 4), done.stderr
    assert done.stderr.count("could not watch this call (ZeroDivisionError") == 1


def test_a_fault_in_watching_leaves_no_recording(tmp_path):
    with pytest.raises(ComparisonError, match="could not watch the script after 1 steps"):
        record(tmp_path / "trace", write(tmp_path, "script.py", UNWATCHABLE))
    assert not (tmp_path / "trace").exists()


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="It stands for a full disk")
def test_a_log_that_cannot_be_written_is_named_and_the_script_goes_on(tmp_path):
    script = tmp_path / "idle.py"
    script.write_text("print('done')")
    done = run("--log", "/dev/full", script)
    assert (done.returncode, done.stdout) == (2, "done\n")
    assert "Cannot write --log /dev/full: No space left" in done.stderr
    assert "Traceback" not in done.stderr
