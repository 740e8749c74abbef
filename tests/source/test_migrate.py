"""`tfbridge migrate`. tests/crossing shows that what it writes trains the same."""

import os
import textwrap

import pytest
from source_support import HEAD, notebook, write

from tfbridge._cli import main

NEW_HEAD = "import tfbridge.v1 as tf\n"
LOOP_HEAD = NEW_HEAD + "from tfbridge import LoopSession\n"
INIT = "sess.run(tf.global_variables_initializer())"


@pytest.fixture
def migrate(tmp_path, capsys, monkeypatch):
    """Gives the file afterwards and what was reported, having seen a second run change nothing."""
    monkeypatch.chdir(tmp_path)

    def run(content, name="a.py"):
        path = write(tmp_path, name, content)
        assert main(["migrate", "--write", name]) == 0
        once, reported = path.read_bytes(), capsys.readouterr().err
        assert main(["migrate", name]) == 0
        assert capsys.readouterr().out == ""
        return once if isinstance(content, bytes) else once.decode(), reported

    return run


def sides(diff):
    """The code before and after, from lines that start with "-", "+" or a space."""
    lines = textwrap.dedent(diff).lstrip("\n").splitlines(True)
    return ["".join(line[1:] for line in lines if line[0] != other) for other in "+-"]


REWRITES = {
    "imports": """
        -import os, tensorflow as tf  # noqa: E401
        +import os, tfbridge.v1 as tf  # noqa: E401
        -import tensorflow.contrib.slim
        +import tfbridge.v1 as tensorflow
        -import tensorflow.compat.v1 as v1, keras
        +import tfbridge.v1 as v1, tfbridge.v1.standalone_keras as keras
        -from tensorflow.examples.tutorials.mnist import (input_data,)
        +from tfbridge.v1.examples.tutorials.mnist import (input_data,)
         import tensorflow.compat.v2 as v2, tensorflow_hub, keras_tuner
         from .tensorflow import own
         def later():
        -    from keras.layers.core import *
        +    from tfbridge.v1.standalone_keras.layers.core import *
    """,
    "renames": """
         import numpy as n, time, collections
        -from collections import Mapping, Sized
        +from collections.abc import Mapping, Sized
        -from tensorflow.keras.optimizers import Adam
        +from tfbridge.v1.keras.optimizers import Adam
        -Adam(lr = 1), own(lr=1), Adam(lr=1, learning_rate=2), Adam(lr=1, **more)
        +Adam(learning_rate = 1), own(lr=1), Adam(lr=1, learning_rate=2), Adam(lr=1, **more)
        -"é", n.int, n.NINF ** 2, n.product(x), n.reshape(x, newshape=(1,)), f"{n.Inf}"
        +"é", int, (-n.inf) ** 2, n.prod(x), n.reshape(x, (1,)), f"{n.inf}"
        -time.clock(), collections.Iterable
        +time.process_time(), collections.abc.Iterable
         def hidden(float):
             return n.float, n.asscalar(float), n.trapz
    """,
    "tensorflow 2": """
         import tensorflow as tf
         step = tf.function(tf.compat.v1.Session)
        -tf.keras.optimizers.SGD(lr=1)
        +tf.keras.optimizers.SGD(learning_rate=1)
    """,
    "a session": """
        -import tensorflow as tf
        +import tfbridge.v1 as tf
        +from tfbridge import LoopSession
        -init = tf.group(tf.global_variables_initializer(), tf.local_variables_initializer())
         def show(session):
             print(session.run(loss))
         def main(_):
        -    with tf.Session(config=config) as sess:
        +    with LoopSession(config=config) as sess:
                 writer = tf.summary.FileWriter("logs", sess.graph)
                 # Above.
        -        sess.run(init)  # Beside.
        +        # Beside.
                 show(sess)
                 saver.save(sess, "model")
         if __name__ == "__main__":
             tf.app.run()
    """,
    "starting again": """
        -import tensorflow as tf
        +import tfbridge.v1 as tf
        +from tfbridge import LoopSession
         init, train = tf.global_variables_initializer(), optimizer.minimize(loss)
        -sess = tf.Session()
        +sess = LoopSession()
        -sess.run(init)
         sess.run(train)
         sess.run(init)
    """,
}


@pytest.mark.parametrize("case", REWRITES)
def test_rewrites(migrate, case):
    before, after = sides(REWRITES[case])
    assert migrate(before)[0] == after


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("sess = tf.InteractiveSession()", "default session only inside"),
        ("sess = tf.Session('grpc://worker')", "only `graph=` and `config=`"),
        ("a = tf.Session()\nb = tf.Session()", "has several"),
        ("for fold in folds:\n    sess = tf.Session()", "more than once"),
        ("def f():\n    sess = tf.Session()\nf()\nf()", "more than once"),
        ("def f():\n    sess = tf.Session()\nlist(map(f, folds))", "more than once"),
        ("class A:\n    def __init__(self):\n        self.sess = tf.Session()", "more than once"),
        ("sess = tf.Session()\ntf.keras.layers.Dense(1)", "session of its own"),
        ("sess = tf.Session()\nwrapped = debugger(sess)", "line 3 may need a real"),
        ("sess = tf.Session()\nsess._closed", "line 3 may need a real"),
        ("sess = tf.Session()\nsess.run(tf.report_uninitialized_variables())", "uninitialized"),
        ("tf.set_random_seed(1)\nsess = tf.Session()\ntf.random_normal([])", "their seeds"),
        ("LoopSession = 1\nsess = tf.Session()", "no one place"),
        ("import helper\nsess = tf.Session()", "`helper` may open another"),
    ],
)
def test_a_session_that_might_behave_otherwise_stays(migrate, tmp_path, code, reason):
    write(tmp_path, "helper.py", "import deeper")
    write(tmp_path, "deeper.py", HEAD + "tf.Session()")
    after, reported = migrate(f"{HEAD}{code}\n{INIT}\n")
    assert after == f"{NEW_HEAD}{code}\n{INIT}\n"
    assert reason in reported
    assert "LoopSession()" in reported


def test_the_session_of_an_imported_module_stays(migrate, tmp_path):
    write(tmp_path, "main.py", "from a import sess")
    after, reported = migrate(HEAD + "sess = tf.Session()\n")
    assert after == NEW_HEAD + "sess = tf.Session()\n"
    assert "main.py imports this file" in reported


@pytest.mark.parametrize(
    "code",
    [
        f"saver.restore(sess, path)\n{INIT}",
        f"prepare()\n{INIT}",
        f"if fresh:\n    print()\n    {INIT}",
        f"for fold in folds:\n    {INIT}\n    sess.run(train)",
        f"{INIT}\n{INIT}",
        f"{INIT}; x = 1",
        "sess.run(tf.global_variables_initializer(), {start: 1})",
        "sess.run([tf.global_variables_initializer(), iterator.initializer])",
    ],
)
def test_an_initializer_that_may_matter_stays(migrate, code):
    after, reported = migrate(f"{HEAD}sess = tf.Session()\n{code}\n")
    assert after == f"{LOOP_HEAD}sess = LoopSession()\n{code}\n"
    assert "This initializer stays" in reported


def test_what_only_run_supplies_is_reported(migrate):
    code = "import importlib, numpy\nimportlib.import_module('keras')\nnumpy.in1d\n"
    code += "tf.contrib.factorization"
    reported = migrate(HEAD + code)[1]
    for fix in ("import_module('tfbridge.v1.standalone_keras')", "np.isin", "KMeans"):
        assert fix in reported


def test_a_file_of_no_clear_version_follows_those_that_import_it(migrate, tmp_path):
    helper = HEAD + "tf.nn.dropout(x, 0.9)\n"
    after, reported = migrate(helper)
    assert after.startswith(NEW_HEAD)
    assert "it gets 1.15's behaviour" in reported
    write(tmp_path, "main.py", HEAD + "import a\ntf.GradientTape()")
    assert migrate(helper)[0] == helper


def test_a_module_of_the_users_named_keras_is_left(migrate, tmp_path):
    write(tmp_path, "keras.py", "")
    assert migrate("import keras\n")[0] == "import keras\n"


@pytest.mark.parametrize(
    ("first", "encoding", "ending"),
    [
        ("# é", "utf-8", "\r\n"),
        ("# é \u2028", "utf-8-sig", "\n"),
        ("# coding: latin-1 é", "latin-1", "\r"),
        ("#!/bin/python\n# -*- coding: gbk -*-\n\f\n# 训练", "gbk", "\r\n"),
    ],
)
def test_encoding_line_ends_and_tabs_survive(migrate, first, encoding, ending):
    def stored(head, opening, start):
        text = f"{first}\n{head}with {opening}( ) as sess :\n{start}\tsess.run( 'é' )  # End"
        return text.replace("\n", ending).encode(encoding)

    assert migrate(stored(HEAD, "tf.Session", f"\t{INIT}\n"))[0] == stored(
        LOOP_HEAD, "LoopSession", ""
    )


@pytest.mark.parametrize("version", [1, 2, 3, 4])
@pytest.mark.parametrize("layout", [{}, {"indent": 1, "ensure_ascii": False}])
def test_only_the_code_of_a_notebook_changes(migrate, version, layout):
    def stored(head, kind):
        cells = f"%env A=é\n{head}import numpy", "", f"!ls\n{kind}\nsess = tf.Session()"
        return notebook(*cells, version=version, **layout)

    after, reported = migrate(stored(HEAD, "numpy.int"), "a.ipynb")
    assert after == stored(NEW_HEAD, "int")
    assert "a.ipynb:cell 4:3:8: TB401 This session stays: its cell can be run again" in reported


def test_without_write_it_prints_a_diff_and_changes_nothing(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = write(tmp_path, "a b.py", HEAD + "tf.log")
    assert main(["migrate", "."]) == 0
    diff = f"--- a b.py\t\n+++ a b.py\t\n@@ -1,2 +1,2 @@\n-{HEAD}+{NEW_HEAD} tf.log\n"
    assert capsys.readouterr().out == diff + "\\ No newline at end of file\n"
    assert path.read_text() == HEAD + "tf.log"


def test_a_file_that_fails_is_untouched_and_the_rest_are_done(tmp_path, capsys):
    old = write(tmp_path, "a.py", HEAD + "print 'old'")
    # The temporary file beside this one would have too long a name.
    unwritable = write(tmp_path, "b" * 250 + ".py", HEAD)
    script = write(tmp_path, "c.py", HEAD)
    script.chmod(0o750)
    assert main(["migrate", "--write", str(tmp_path)]) == 2
    reported = capsys.readouterr().err
    assert "a.py:2:1: TB001" in reported
    assert "Cannot write" in reported
    assert (old.read_text(), unwritable.read_text()) == (HEAD + "print 'old'", HEAD)
    assert (script.read_text(), script.stat().st_mode & 0o777) == (NEW_HEAD, 0o750)
    assert len(os.listdir(tmp_path)) == 3
