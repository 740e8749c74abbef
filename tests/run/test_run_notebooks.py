"""Saved notebooks under `tfbridge run`, and `%load_ext tfbridge` in a live IPython."""

import importlib.util
import json
import textwrap

import pytest
from test_run import losses, run, write

from tfbridge._cli import main
from tfbridge._run.launch import Launch

from support import EAGER, TF1, close_to, run_python

HAS_IPYTHON = importlib.util.find_spec("IPython") is not None

pytestmark = pytest.mark.skipif(TF1 and EAGER, reason="A subprocess is the same as in tf115")
needs_ipython = pytest.mark.skipif(not HAS_IPYTHON, reason="IPython is not installed")


def notebook(folder, *sources, **metadata):
    """Its first cell is prose, so its code cells count from 2."""
    cells = [{"cell_type": "code", "source": source.splitlines(True)} for source in sources]
    cells.insert(0, {"cell_type": "markdown", "source": "1 / 0"})
    return write(folder, "old.ipynb", json.dumps({"metadata": metadata, "cells": cells}))


def test_a_notebook_trains_in_its_own_folder(tmp_path):
    write(tmp_path, "rate.txt", "0.1")
    write(tmp_path, "helper.py", "import tensorflow as tf\nsgd = tf.train.GradientDescentOptimizer")
    path = notebook(
        tmp_path,
        "%tensorflow_version 1.x\n%matplotlib inline\n!pip install -q no-such-thing==1.15",
        "import helper, numpy as np, tensorflow as tf\nfrom __future__ import division",
        "  w = tf.Variable(np.float(1))\n  cost = w * w",
        "def halved(x):\n    while x > 2:\n        x /= 2\n    return x",
        "step = helper.sgd(float(open('rate.txt').read())).minimize(cost)",
        "session = tf.Session()\nsession.run(w.initializer)\nfor _ in 1, 2:\n    session.run(step)",
        "display(session.run(tf.autograph.to_graph(halved)(tf.constant(12.0))).item())\n6 * 7",
        "6 * 8;",
    )
    done = run("--loss", path)
    assert done.returncode == 0, done.stderr
    assert losses(done.stdout) == close_to([1, 0.64])
    assert done.stdout.endswith("[cost]\n1.5\n42\n")
    assert "`pip install -q no-such-thing==1.15` was left out" in done.stderr


def test_an_error_names_its_cells_and_ends_the_run(tmp_path):
    cells = "\n\ndef f():\n    return 1 / 0", "%matplotlib inline\nf()", "print('too far')"
    done = run(notebook(tmp_path, *cells))
    assert (done.returncode, done.stdout) == (1, "")
    assert [line.strip() for line in done.stderr.splitlines() if line.strip(" ~^")] == [
        "Traceback (most recent call last):",
        'File "<old.ipynb, cell 3>", line 2, in <module>',
        "f()",
        'File "<old.ipynb, cell 2>", line 4, in f',
        "return 1 / 0",
        "ZeroDivisionError: division by zero",
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_old_format_saved_on_windows_runs(tmp_path, encoding):
    cells = [
        {"cell_type": "heading", "source": ["Title"]},
        {"cell_type": "code", "input": ["%matplotlib inline\r\n", "word = 'caf\u00e9'"]},
        {"cell_type": "code", "input": "if word:\r\n    print(len(word))\r\n"},
    ]
    text = json.dumps({"worksheets": [{"cells": cells}]}, indent=1, ensure_ascii=False)
    (tmp_path / "OLD.IPYNB").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    done = run(tmp_path / "OLD.IPYNB")
    assert (done.returncode, done.stdout) == (0, "4\n"), done.stderr


def test_a_notebook_that_cannot_run_is_refused(tmp_path, capsys):
    in_r = notebook(tmp_path, "x <- 1", kernelspec={"language": "R"})
    for path, message in [
        (in_r, "no cell of Python code"),
        (write(tmp_path, "cut.ipynb", in_r.read_text()[:-9]), "not a whole notebook"),
        (tmp_path / "absent.ipynb", "Cannot read the notebook"),
    ]:
        assert main(["run", str(path)]) == 2
        assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("first", "call", "is_1x"),
    [
        ("!ls" if HAS_IPYTHON else "", "GradientTape", False),
        ("%tensorflow_version 1.x", "GradientTape", True),
        ("", "keras.Sequential", True),
        ("try:\n  %tensorflow_version 2.x\nexcept Exception:\n  pass", "keras.Sequential", False),
        ("%tensorflow_version 2.x", "Session", True),
    ],
)
def test_the_namespace_follows_the_cells_and_the_magic(tmp_path, first, call, is_1x):
    path = notebook(tmp_path, first, "import tensorflow as tf", f"tf.{call}()")
    assert Launch(str(path)).uses_v1() == is_1x


@pytest.mark.skipif(HAS_IPYTHON, reason="IPython is installed")
def test_a_magic_that_needs_ipython_says_so_before_anything_runs(tmp_path):
    done = run(notebook(tmp_path, "print(1)", "%%time\nprint(2)"))
    assert (done.returncode, done.stdout) == (2, "")
    assert "Cell 3" in done.stderr
    assert "-m pip install ipython" in done.stderr


@needs_ipython
def test_magics_and_shell_lines_run(tmp_path):
    write(tmp_path, "inner/helper.py", "VALUE = 5")
    path = notebook(
        tmp_path,
        "%%time\nname = 'world'",
        "print('first')\n!echo hello {name} && python -m pip uninstall -y no-such-thing",
        "found = !echo 3\n%time total = int(found[0]) + 1\nprint('total', total)",
        "%%capture kept\nprint('hidden')",
        "get_ipython().run_line_magic('matplotlib', 'inline')\n%cd -q inner\nimport helper",
        "display(kept.stdout.split(), helper.VALUE)",
    )
    done = run(path)
    assert done.returncode == 0, done.stderr
    shown = [line for line in done.stdout.splitlines() if not line.startswith(("CPU", "Wall"))]
    assert shown == ["first", "hello world", "total 4", "['hidden']", "5"]
    assert "`python -m pip uninstall -y no-such-thing` was left out" in done.stderr


@needs_ipython
@pytest.mark.parametrize("cell", ["%%time\n1 / 0", "%%capture\n1 / 0", "%run bad.py", "%no_such"])
def test_a_magic_does_not_swallow_an_error(tmp_path, cell):
    write(tmp_path, "bad.py", "1 / 0")
    done = run(notebook(tmp_path, cell, "print('too far')"))
    assert (done.returncode, "too far" in done.stdout) == (1, False)
    assert "<old.ipynb, cell 2>" in done.stderr


@needs_ipython
@pytest.mark.skipif(TF1, reason="1.15 has nothing to switch from")
def test_a_live_shell_is_switched_to_1x_and_back(tmp_path):
    program = '''
        import builtins, sys
        from IPython.core.interactiveshell import InteractiveShell

        shell = InteractiveShell.instance(ipython_dir=sys.argv[1])

        def cell(code):
            shell.run_cell(code).raise_error()

        def refusal(code):
            return str(shell.run_cell(code).error_in_exec)

        usual = builtins.__import__
        cell("%load_ext tfbridge\\n%tensorflow_version 1.x")
        assert "tensorflow" not in sys.modules
        cell("%tensorflow_version 2.x")
        cell("import tensorflow as tf\\nearly = tf.Variable(1.0)\\nassert early.numpy() == 1")
        assert "made early, which cannot" in refusal("%tensorflow_version 1.x")
        cell("del early\\n%tensorflow_version 1.x")
        assert "Restart the kernel" in refusal("%tensorflow_version 2.x")
        training = """
            w = tf.Variable(np.float(1))
            step = tf.train.GradientDescentOptimizer(0.1).minimize(w * w)
            with tf.Session() as session:
                session.run(w.initializer), step.run(), step.run()
        """
        cell("import numpy as np\\n%tfbridge --loss")
        cell(training)
        cell("%unload_ext tfbridge")
        assert builtins.__import__ is usual
        assert "not found" in refusal("%tensorflow_version 1.x")
        cell("import tensorflow\\nassert tf is tensorflow and not hasattr(tf, 'Session')")
        cell("assert not hasattr(np, 'float')\\n%load_ext tfbridge\\n%tfbridge --loss")
        cell(training)
    '''
    done = run_python("-c", textwrap.dedent(program), tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    assert losses(done.stdout) == close_to([1, 0.64] * 2)
