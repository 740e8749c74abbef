"""`tfbridge migrate`. tests/crossing shows that what it writes trains the same."""

import os
import subprocess
import sys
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
    "helpers that draw first values, under a seed": """
        -import tensorflow as tf
        +import tfbridge.v1 as tf
        +from tfbridge import LoopSession
         tf.set_random_seed(1)
         def weight(shape, spread=0.1):
             start = tf.truncated_normal(shape, stddev=spread)
             return tf.Variable(start)
         w = weight([2], 0.5 / 2)
        -init = tf.global_variables_initializer()
        -sess = tf.Session()
        +sess = LoopSession()
        -sess.run(init)
         print(sess.run(tf.reduce_mean(w)).round())
         import matplotlib.pyplot as plt
         figure, axes = plt.subplots(2)
         axes[0].imshow(sess.run(w))
    """,
    "an op that a later seed counts": """
        -import tensorflow as tf
        +import tfbridge.v1 as tf
        +from tfbridge import LoopSession
         tf.set_random_seed(1)
         init = tf.global_variables_initializer()
         noise = tf.random_normal([])
        -sess = tf.Session()
        +sess = LoopSession()
        -sess.run(init)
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
        ("import helper\nsess = tf.Session()", "line 2 of deeper.py, may open"),
        ("import tflearn\nsess = tf.Session()", "`tflearn` has not been read"),
        ("import python2\nsess = tf.Session()", "python2.py cannot be read"),
        ("import sys\nsys.path.append('..')\nsess = tf.Session()", "does not name"),
        ("exec(settings)\nsess = tf.Session()", "does not name"),
        ("configure(tf)\nsess = tf.Session()", "does not name"),
        ("tf.Session.run = logged\nsess = tf.Session()", "changes a part of TensorFlow"),
        ("sess = tf.Session()\nisinstance(x, tf.Session)", "test for a real"),
        ("sess = tf.Session()\ntf.get_default_session()", "test for a real"),
        ("sess = tf.Session()\nsess.run = logged", "line 3 may need a real"),
        ("def save(_, s):\n    s._closed\nsess = tf.Session()\nsave(1, sess)", "line 3 may need"),
        (
            "class A:\n  def save(self, s):\n    s._closed\nsess = tf.Session()\na.save(sess)",
            "line 4 may need a real",
        ),
        ("tf.lookup.StaticHashTable(words, 0)\nsess = tf.Session()", "may make a table"),
        ("tf.train.import_meta_graph(path)\nsess = tf.Session()", "cannot be seen"),
        ("sess = tf.Session()\nsess.graph.get_operations()", "a loop adds a few"),
        ("sess = tf.Session()\ntry:\n    sess.run(w)\nexcept:\n    pass", "may fail unseen"),
        ("import seeds\nsess = tf.Session()\nlayer(x)", "line 4 may build a random op"),
        ("from seeds import *\nsess = tf.Session()\ndraw()", "line 4 of seeds.py may build"),
        ("import seeds\nsess = tf.Session()\nlist(map(layer, xs))", "line 4 may build"),
        (
            "def main():\n    sess = tf.Session()\ntry:\n    main()\nexcept:\n    pass",
            "may fail unseen",
        ),
        ("graph.seed = 1\nsess = tf.Session()\ntf.nn.dropout(x, 0.5)", "their seeds"),
        ("sess = tf.Session()\nsaver.restore(sess, path)", "before line 4 does"),
        ("sess = tf.Session()\nprepare()", "before line 4 does"),
    ],
)
def test_a_session_that_might_behave_otherwise_stays(migrate, tmp_path, code, reason):
    write(tmp_path, "helper.py", "import deeper")
    write(tmp_path, "deeper.py", HEAD + "tf.Session()")
    write(tmp_path, "python2.py", "print 'old'")
    seeds = "from tensorflow import set_random_seed as fix\nfix(1)\n"
    write(tmp_path, "seeds.py", f"{HEAD}{seeds}def draw(): tf.random_normal([])")
    after, reported = migrate(f"{HEAD}{code}\n{INIT}\n")
    assert after == f"{NEW_HEAD}{code}\n{INIT}\n"
    assert reason in reported
    assert "LoopSession()" in reported


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("lib/main.py", "from a import sess"),
        ("lib/main.py", "from . import (\n    b,\n    a,\n)"),
        ("lib/main.py", "import a\nprint 'old'"),
        ("tools/deep/main.py", "import lib.a"),
        ("tools/main.py", "import runpy\nrunpy.run_path('lib/a.py')"),
        ("main.py", "import importlib\nimportlib.import_module(options.model)"),
        ("main.ipynb", notebook("%run lib/a.py")),
        ("lib/ignored.py", "import a"),
    ],
    ids=range(8),
)
def test_the_session_of_an_imported_module_stays(migrate, tmp_path, name, content):
    (tmp_path / ".git").mkdir()
    write(tmp_path, ".gitignore", "ignored.py")
    write(tmp_path, name, content)
    after, reported = migrate(HEAD + "sess = tf.Session()\n", "lib/a.py")
    assert after == NEW_HEAD + "sess = tf.Session()\n"
    assert f"{os.path.basename(name)} imports this file" in reported


def test_comments_and_strings_are_no_evidence(migrate, tmp_path):
    write(tmp_path, "sizes.py", "# As in the keras tutorial's Session.\nWIDTH, NAME = 3, 'keras'")
    write(tmp_path, "notes.py", "# Do not import a.\n'from a import sess'")
    after, reported = migrate(f"{HEAD}import sizes\nsess = tf.Session()\n{INIT}\n")
    assert after == f"{LOOP_HEAD}import sizes\nsess = LoopSession()\n"
    assert reported == "Changed 1 of 1 file.\n"


@pytest.mark.parametrize(
    ("graph", "later", "reason"),
    [
        ("", INIT, "line 6 initializes too"),
        ("", "sess.run(w.initializer)", "line 6 initializes too"),
        ("", "w.load(7, sess)", "line 6 may load"),
        ("", "saver.restore(sess, path)", "line 6 may load"),
        ("", "sess.run('init')", "line 6 may ask for its op by name"),
        ("", "tf.train.write_graph(sess.graph, '.', 'g.pb')", "line 6 may ask for its op"),
        ("tf.Variable(w.initialized_value())", "", "the variable at line 3"),
        ("tf.Variable(tf.py_func(f, [], 'float32'))", "", "the variable at line 3"),
        ("tf.get_variable('v', initializer=batches.get_next())", "", "the variable at line 3"),
        ("r = tf.random_normal([]); tf.Variable(r)", "sess.run(r)", "the variable at line 3"),
    ],
)
def test_an_initializer_that_may_matter_stays(migrate, graph, later, reason):
    after, reported = migrate(
        f"{HEAD}w = tf.Variable(1)\n{graph}\nsess = tf.Session()\n{INIT}\n{later}"
    )
    assert after == f"{LOOP_HEAD}w = tf.Variable(1)\n{graph}\nsess = LoopSession()\n{INIT}\n{later}"
    assert f"This initializer stays: {reason}" in reported


@pytest.mark.parametrize(
    "code",
    [
        f"if fresh:\n    print()\n    {INIT}",
        f"for fold in folds:\n    {INIT}\n    sess.run(train)",
        "sess.run(tf.global_variables_initializer(), {start: 1})",
        f"{INIT}\nv = tf.Variable(0)\nsess.run(w)\nsess.run(v.initializer)",
    ],
)
def test_a_session_stays_if_a_loop_could_initialize_before_the_script_does(migrate, code):
    after, reported = migrate(f"{HEAD}sess = tf.Session()\n{code}\n")
    assert after == f"{NEW_HEAD}sess = tf.Session()\n{code}\n"
    assert "a loop initializes every variable at the first use of one" in reported


def test_a_variable_that_main_makes_after_the_initializer_keeps_the_session(migrate):
    code = """\
        init = tf.global_variables_initializer()
        def main(_):
            sess = tf.Session()
            sess.run(init)
            late = tf.Variable(tf.random_normal([], seed=1))
            sess.run(w)
            sess.run(late.initializer)
        tf.app.run()
    """
    assert "before line 8 does" in migrate(HEAD + textwrap.dedent(code))[1]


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
    (tmp_path / ".git").mkdir()
    write(tmp_path, "keras.py", "")
    assert migrate("import keras\n") == ("import keras\n", "Changed 0 of 1 file.\n")
    after, reported = migrate("import keras\n", "lib/b.py")
    assert after == "import keras\n"
    assert "it may mean your own `keras`" in reported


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


def test_a_file_keeps_its_owner_and_hard_links(tmp_path):
    script = write(tmp_path, "a.py", HEAD)
    os.link(script, tmp_path / "b.py")
    os.link(script, tmp_path / "c.txt")
    alone = write(tmp_path, "d.py", HEAD)
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        os.chown(alone, 1234, 1235)
    owner = alone.stat().st_uid, alone.stat().st_gid
    assert main(["migrate", "--write", str(tmp_path)]) == 0
    assert [path.read_text() for path in tmp_path.iterdir()] == [NEW_HEAD] * 4
    assert script.stat().st_nlink == 3
    assert (alone.stat().st_uid, alone.stat().st_gid) == owner


def test_a_read_only_file_is_not_rewritten(tmp_path, capsys):
    script = write(tmp_path, "a.py", HEAD)
    script.chmod(0o444)
    assert main(["migrate", "--write", str(script)]) == 2
    assert "read-only" in capsys.readouterr().err
    assert script.read_text() == HEAD


def test_a_linked_file_that_cannot_grow_gets_its_text_back(tmp_path):
    pytest.importorskip("resource")
    script = write(tmp_path, "a.py", HEAD)
    os.link(script, tmp_path / "b.txt")
    code = (
        "import resource, sys, tfbridge._cli, tfbridge._source.migrate\n"
        f"resource.setrlimit(resource.RLIMIT_FSIZE, ({len(HEAD)}, {len(HEAD)}))\n"
        "sys.exit(tfbridge._cli.main(sys.argv[1:]))"
    )
    command = [sys.executable, "-B", "-c", code, "migrate", "--write", str(script)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2
    assert "Cannot write this, so it is unchanged" in done.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == [HEAD] * 2
