"""`tfbridge check`. In a case, `#!` and a code mark each line that must be reported."""

import json
import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from source_support import HEAD, notebook, write

from tfbridge._cli import main
from tfbridge._source.findings import CODES
from tfbridge._tf.differences import DIFFERENCES

ROOT = Path(__file__).parents[2]


@pytest.fixture
def check(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*words):
        status = main(["check", "--format", "json", *map(str, words or ["."])])
        return {"status": status, **json.loads(capsys.readouterr().out)}

    return run


def places(report, kind="findings"):
    return [(found["path"], found["line"], found["code"]) for found in report[kind]]


NAMES = {
    "aliases": """
        import tensorflow as flow, numpy as num, collections, time
        from tensorflow.contrib import slim as s  #! TB101
        from tensorflow.contrib.slim import bow_encoder  #! TB102
        layers = flow.layers  #! TB101
        layers.dense(flow.matmul(a, b), 1)  #! TB101
        layers.dense(a, 2), flow.compat.v1.Session(), flow.python.ops.array_ops.ones
        s.conv2d  #! TB101
        flow.estimator.BoostedTreesClassifier  #! TB102
        flow.scalar_summary  #! TB102
        flow.random.set_seed  #! TB102
        num.float, num.float32  #! TB104
        collections.Mapping, collections.deque  #! TB104
        time.clock()  #! TB104
        def other(flow, num):
            return flow.pack, num.int, "tf.contrib.tpu"
        flow.model = 1
        flow.model.add(2)
    """,
    "guarded": """
        import tensorflow as tf
        try:
            stack = tf.pack
        except AttributeError:
            stack = tf.stack
        if tf.__version__ < "1":
            tf.mul
    """,
    "guards of any length and kind": """
        import contextlib, tensorflow as tf
        try:
            a = tf.add
            b = tf.sub
            c = tf.mul
            from tensorflow.contrib import kafka
        except:
            kafka = None
        kafka.KafkaDataset
        if "kinesis" in dir(tf.nn):
            def pile(parts):
                return tf.contrib.kinesis
        IS_OLD = tf.__version__ < "1"
        if IS_OLD:
            tf.contrib.ignite
        with contextlib.suppress(AttributeError):
            tf.contrib.igfs
        hasattr(tf, "pack") and tf.contrib.hadoop
        def either():
            if hasattr(tf, "stack"):
                return tf.stack
            return tf.contrib.cloud
        try:
            stack = tf.stack
        except Exception:
            stack = tf.contrib.bigtable
    """,
    "what only looks like a guard": """
        import tensorflow as tf
        if hasattr(options, "resume") or options.VERSION:
            tf.contrib.kafka  #! TB102
        try:
            tf.contrib.kinesis  #! TB102
        except KeyboardInterrupt:
            pass
        try:
            tf.contrib.hadoop  #! TB102
        except ImportError:
            raise SystemExit("It needs 1.x.")
        try:
            import an_internal_copy
        except ImportError:
            from tensorflow.contrib import cloud  #! TB102
        try:
            sess.run(tf.contrib.bigtable)  #! TB102
        except Exception as error:
            print(error)
    """,
    "1.15 lacks it too": """
        import tensorflow as tf
        tf.Session()  #! TB101
        def unused():
            return tf.mul  #! TB105
        if flag:
            tf.random.set_seed  #! TB105
        if __name__ == "__main__":
            tf.sub  #! TB102
    """,
    "compat and other packages": """
        import tensorflow as tf
        tf.Session  #! TB101
        tf.compat.as_str, tf.compat.v2.summary.scalar, tf.compat.v1.compat.as_bytes
        tf.compat.as_string  #! TB102
        tf.compat.v2.placeholder  #! TB102
        tf.compat.v1.estimator.Estimator  #! TB101
        from tensorflow.core.framework.graph_pb2 import GraphDef
        from tensorflow.tools.graph_transforms import TransformGraph  #! TB102
        from tensorflow.python.framework import graph_util
        graph_util.convert_variables_to_constants  #! TB104
    """,
    "star imports of libraries": """
        from tensorflow.contrib.slim import *  #! TB101
        from numpy import *
        bow_encoder(1)  #! TB102
        asscalar(array(float(1)))  #! TB104
    """,
    "standalone keras": """
        from keras.layers.core import *  #! TB103
        from keras.utils import np_utils, to_categorial  #! TB102
        np_utils.to_categorical(Dense(1))
    """,
    "migrated": """
        import tfbridge.v1 as tf
        tf.placeholder, tf.contrib.rnn.LSTMCell, tf.keras.layers.LSTM(1)
        tf.contrib.kafka  #! TB102
    """,
    "inner names": """
        import tensorflow as tf
        from tensorflow.python.ops import array_ops, control_flow_ops, variables
        from tensorflow.python.ops.control_flow_ops import cond, group  #! TB104
        from tensorflow.contrib.seq2seq.python.ops.helper import Helper  #! TB101
        from tensorflow.contrib.seq2seq.python.ops.helper import Helpr  #! TB102
        from tensorflow.contrib.slim.nets import vgg  #! TB101
        from tensorflow.python.ops.rnn_cell_impl import _linear  #! TB102
        variables.AbstractVariable  #! TB102
    """,
}
FAULTS = {
    "rebuilding": """
        sess, init = tf.Session(), tf.global_variables_initializer()
        for batch in batches:
            with tf.Session() as other:  #! TB201
                pass
            sess.run(init)  #! TB202
            sess.run(tf.reduce_mean(tf.square(loss)))  #! TB203
            sess.run(rate.assign(batch))  #! TB203
            sess.run([train, tf.get_collection("more")])
            tf.logging.info("done")
        for size in sizes:
            hidden = tf.layers.dense(hidden, size)
    """,
    "experiments": """
        for fold in folds:
            with tf.Session() as sess:
                sess.run(tf.global_variables_initializer())
                for batch in fold:
                    sess.run(train)
        for rate in rates:
            tf.reset_default_graph()
            tf.Session().run(tf.constant(rate))
        for depth in depths:
            model = tf.keras.Sequential()
            model.fit(x, y)
        for member in range(3):
            model = tf.keras.Sequential()
            ensemble.append(model)
    """,
    "once, or too seldom to matter": """
        sess, init = tf.Session(), tf.global_variables_initializer()
        def reset():
            tf.reset_default_graph()
        for epoch in range(100):
            if epoch == 0:
                sess.run(init)
            sess.run(train)
        for name, value in stored.items():
            sess.run(tf.get_variable(name).assign(value))
            load = tf.assign(variables[name], value)
            sess.run(load)
        for variable in tf.trainable_variables():
            print(sess.run(tf.reduce_mean(variable)))
        for epoch in range(100):
            sess.run(rate.assign(0.9**epoch))
            for step, batch in enumerate(batches):
                sess.run(train)
                if step % 1000 == 0:
                    sess.run(tf.assign(is_training, False))
        for index in range(10):
            sess.run(tf.argmax(logits))
        for size in sizes:
            reset()
            sess.run(tf.layers.dense(x, size))
    """,
    "seldom, but costly or many": """
        sess, init = tf.Session(), tf.global_variables_initializer()
        for step in range(1000):
            sess.run(train)
            if step % 100 == 0:
                tf.train.Saver().save(sess, path)  #! TB203
            for target, source in pairs:
                sess.run(target.assign(source))  #! TB203
        for step in range(1000):
            sess.run(train)
            if step % 100 == 0:
                sess.run(init)  #! TB202
    """,
    "not for this file to run": """
        def build():
            h = tf.layers.batch_normalization(tf.placeholder(tf.float32), training=True)
            train = optimizer.minimize(h)
            return locals()
    """,
    "retracing": """
        while True:
            model = tf.keras.Sequential()  #! TB208
            @tf.function  #! TB207
            def step():
                pass
    """,
    "loading": """
        def wrong(sess):
            if resume:
                saver.restore(sess, path)
            sess.run(tf.global_variables_initializer())  #! TB204
        def pretrained():
            base = tf.keras.applications.VGG16()
            tf.global_variables_initializer().run(session=session)  #! TB204
        def either(sess):
            if resume:
                saver.restore(sess, path)
            else:
                sess.run(tf.global_variables_initializer())
        def early(sess):
            if resume:
                saver.restore(sess, path)
                return
            sess.run(tf.global_variables_initializer())
    """,
    "never run": """
        import scipy.optimize
        w, sess = tf.Variable(1.0), tf.Session()
        h = tf.layers.batch_normalization(w, training=is_training)  #! TB206
        w.assign(2.0)  #! TB205
        optimizer.minimize(h)  #! TB205
        forgotten = optimizer.minimize(h)  #! TB205
        train = optimizer.minimize(h)
        sess.run(train)
        scipy.optimize.minimize(f, 0), frame.assign(a=1)
        lbfgs.minimize(sess)
    """,
    "run": """
        h = tf.layers.batch_normalization(tf.placeholder(tf.float32), training=flag)
        with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
            train = optimizer.minimize(h)
    """,
    "eager": """
        tf.enable_eager_execution()
        w = tf.Variable(1.0)
        for batch in batches:
            w.assign(tf.square(w))
            optimizer.apply_gradients(pairs)
    """,
    "tensor loops": """
        @tf.function
        def compiled(x, n):
            seen, array = [], tf.TensorArray(tf.float32, 3)
            for i in tf.range(n):
                inner = []
                inner.append(i)
                seen.append(x)  #! TB210
                array.write(i, x)  #! TB211
                array = array.write(i, x)
            while tf.reduce_sum(x) > 1:
                return x  #! TB209
            for i in range(n):
                seen.append(x)
                return x
        def eager(n):
            seen = []
            for i in tf.range(n):
                seen.append(i)
    """,
    "steps": """
        from tfbridge import LoopSession
        loop = LoopSession()
        @loop.step
        def fit(step, n):
            seen = []
            for i in range(n):
                seen.append(i)  #! TB210
    """,
}


def assert_marked_lines_are_found(check, folder, source, *options):
    source = textwrap.dedent(source)
    write(folder, "a.py", source)
    marked = [re.search(r"#! (\w+)", line) for line in source.split("\n")]
    expected = [("a.py", line, mark[1]) for line, mark in enumerate(marked, start=1) if mark]
    report = check(*options, "a.py")
    assert (places(report), report["status"]) == (expected, 1 if expected else 0)


@pytest.mark.parametrize("case", NAMES)
def test_names(check, tmp_path, case):
    assert_marked_lines_are_found(check, tmp_path, NAMES[case])


@pytest.mark.parametrize("case", FAULTS)
def test_loop_faults(check, tmp_path, case):
    source = HEAD + textwrap.dedent(FAULTS[case])
    assert_marked_lines_are_found(check, tmp_path, source, "--select", "TB2")


@pytest.mark.parametrize(
    ("code", "key"),
    [
        ("loss = k.losses.cosine_similarity", "cosine-sign"),
        ("model.compile('adagrad', 'mse')", "adagrad-start"),
        ("k.optimizers.Adam(lr=0.1)", "lr-argument"),
        ("k.optimizers.SGD(decay=0.1)", "optimizer-decay"),
        ("k.optimizers.SGD(lambda: rate)", "callable-rate"),
        ("k.optimizers.RMSprop()", "rmsprop-epsilon"),
        ("k.optimizers.Nadam()", "nadam-schedule"),
        ("k.layers.GRU(3)", "hard-sigmoid"),
        ("k.losses.Huber(reduction=k.losses.Reduction.SUM)", "huber-sum"),
        ("k.regularizers.l1_l2()", "l1-l2-defaults"),
        (
            "k.Sequential([Dense(1, 'sigmoid')]), k.losses.BinaryCrossentropy(from_logits=True)",
            "logits-twice",
        ),
        ("k.optimizers.RMSprop(momentum=0.9, decay=0.0), k.regularizers.l1_l2(1, 1)", None),
        ("k.layers.LSTM(3, recurrent_activation='sigmoid'), k.losses.Huber()", None),
    ],
)
def test_differences_are_those_of_the_warnings(check, tmp_path, code, key):
    write(tmp_path, "a.py", f"from tensorflow import keras as k\n{code}")
    messages = [found["message"] for found in check("--select", "TB3", ".")["findings"]]
    row = DIFFERENCES.get(key)
    assert messages == ([f"[{key}] {row.subject}. {row.differs} {row.remedy}"] if key else [])


def test_the_examples(check):
    found = {}
    for path, _, code in places(check(ROOT / "legacy_examples")):
        found.setdefault("/".join(Path(path).parts[-2:]), set()).add(code[2:])
    # That self_made_targets retraces follows from its data, and not from its source.
    assert found == {
        "carried_state/before.py": {"101"},
        "control_flow/before.py": {"210"},
        "gan/before.py": {"101"},
        "gpflow_batches/before.py": {"207", "208", "213"},
        "per_batch_loss/before.py": {"101", "201", "202", "203", "205", "301"},
        "placeholder_loop/before.py": {"101", "203"},
        "train_and_evaluate/before.py": {"212"},
    }


def test_selection_noqa_and_the_summary(check, tmp_path, capsys):
    lines = "tf.log  # noqa\ntf.div  # NOQA: E501, TB101\ntf.assign  # noqa: E501\nx = tf.pack\n"
    write(tmp_path, "a.py", HEAD + lines)
    assert places(check()) == [("a.py", 4, "TB101"), ("a.py", 5, "TB102")]
    report = check("--select", "tb1", "--ignore", "TB101,TB102", ".")
    assert (report["status"], report["summary"]["runs"]) == (0, False)
    assert main(["check", "a.py"]) == 1
    printed = capsys.readouterr().out
    assert "\na.py:5:5: TB102 tf.pack is not" in printed
    assert "`tfbridge run` will stop" in printed
    assert main(["check", "--select", "TB9", "a.py"]) == 2
    assert "No code starts with TB9" in capsys.readouterr().err


def test_the_page_has_every_code_and_a_true_sample(check, tmp_path):
    page = (ROOT / "docs/reference/check.md").read_text("utf-8")
    assert [code for code, title in CODES.items() if f"| {code} | {title} |" not in page] == []
    write(tmp_path, "train.py", HEAD + "tf.contrib.factorization\n")
    sample = json.loads(re.search(r"(?s)```json\n(.*?)```", page)[1])
    assert check() == {"status": 1, **sample}


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_notebooks(check, tmp_path, version):
    cells = [
        "%matplotlib inline\n!pip install it's \\\n  more\nfiles = !ls\n" + HEAD + "tf.mul?",
        "%%bash\ntf.pack (",
        "%%time\ntext = ('%s'\n  %name)\nif text:\n    !ls\n%time x = tf.log(1)",
        "  tf.div",
    ]
    write(tmp_path, "a.ipynb", notebook(*cells, version=version))
    found = [(f["cell"], f["line"], f["column"], f["code"]) for f in check()["findings"]]
    assert found == [(4, 6, 11, "TB101"), (5, 1, 3, "TB101")]


@pytest.mark.parametrize(
    ("name", "content", "line", "reason"),
    [
        ("b.py", b"x = 1\nprint 'old'\n", 2, "Python 2"),
        ("b.py", b"\n# caf\xe9\n", 1, "Line 2 is not utf-8"),
        ("b.py", b"# coding: nonsense\n", 1, "coding line"),
        ("b.py", "x = 1".encode("utf-16"), 1, "UTF-16"),
        ("b.py", b"x = 1\n" * 90_000, 1, "500,000 bytes"),
        ("b.py", b"\nx = " + b"(" * 5000 + b")" * 5000, 2, "too deep"),
        ("b.py", b"x = 1" + b" + 1" * 50_000, 1, "too deep"),
        ("b.py", b"x = f'{" + b"-" * 50_000 + b"1}'", 1, "too deep"),
        ("b.py", b"if x: pass\n" + b"elif x: pass\n" * 5000, 302, "too deep"),
        ("b.ipynb", notebook("x")[:-9], 1, "not a whole notebook"),
        ("b.ipynb", b'{"cells": [{"cell_type": "Code"}]}', 1, "unknown type 'Code'"),
        ("b.ipynb", b'{"cells": 3}', 1, "not a whole notebook"),
        ("b.ipynb", b"[" * 100_000, 1, "not a whole notebook"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_and_the_rest_are_done(check, tmp_path, name, content, line, reason):
    write(tmp_path, name, content)
    write(tmp_path, "c.py", HEAD + "tf.log")
    report = check()
    assert (report["status"], places(report, "errors")) == (2, [(name, line, "TB001")])
    assert reason in report["errors"][0]["message"]
    assert (places(report), report["summary"]["runs"]) == ([("c.py", 2, "TB101")], None)


def test_a_file_just_within_the_limits_is_read(check, tmp_path):
    write(tmp_path, "a.py", f"{HEAD}x = {'[' * 30}tf.log{' + 1' * 260}{']' * 30}")
    assert places(check()) == [("a.py", 2, "TB101")]


def test_which_files_are_read(check, tmp_path):
    skipped = ["env/a.py", ".hidden/a.py", "build/a.py", "src/a_pb2.py", "src/local.py", "a.txt"]
    for name in ("src/a.py", "src/kept_pb2.py", *skipped):
        write(tmp_path, name, HEAD + "tf.log")
    write(tmp_path, "env/pyvenv.cfg", "")
    write(tmp_path, ".git/HEAD", "")
    write(tmp_path, ".gitignore", "build/\n*_pb2.py\n")
    write(tmp_path, "src/.gitignore", "/local.py\n!kept_pb2.py\n")
    (tmp_path / "src/circle").symlink_to(tmp_path)
    for given in (["."], ["src", "src/a.py"]):
        assert [path for path, _, _ in places(check(*given))] == ["src/a.py", "src/kept_pb2.py"]
    assert len(places(check("build", "env/a.py"))) == 2
    os.mkfifo("pipe.py")
    assert len(check("pipe.py", "absent.py")["errors"]) == 2


def test_what_git_tracks_is_read_although_it_is_ignored(check, tmp_path):
    write(tmp_path, "lib/net.py", HEAD + "tf.log")
    subprocess.run(["git", "init", "-q"], check=True)
    subprocess.run(["git", "add", "."], check=True)
    write(tmp_path, "lib/untracked.py", HEAD + "tf.log")
    write(tmp_path, ".gitignore", "lib/\n")
    assert places(check()) == [("lib/net.py", 2, "TB101")]


def test_neither_command_imports_tensorflow_or_runs_the_code(tmp_path):
    write(tmp_path, "a.py", HEAD + "open('ran', 'w')\ntf.Session()")
    script = """
import sys
from tfbridge._cli import main
assert not {"libcst", "numpy"} & set(sys.modules)
assert (main(["check", "."]), main(["migrate", "."])) == (1, 0)
assert not {"tensorflow", "keras", "tf_keras"} & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert os.listdir(tmp_path) == ["a.py"]
