"""Which scripts `tfbridge check` says that `run` stops in."""

import json

import pytest
from source_support import HEAD, notebook, write

from tfbridge._cli import main

OLD = HEAD + "tf.Session\n"
GONE = HEAD + "tf.contrib.kafka\n"
CALLS_GONE = HEAD + "def build():\n    tf.contrib.kafka\n"
TAPE = HEAD + "tf.GradientTape()\n"
PLACEHOLDER = "tf.compat.v1.placeholder(tf.float32)\n"
ADDS_PATH = "import os, sys\nsys.path.append(os.path.join(os.path.dirname(__file__), 'models'))\n"


@pytest.fixture
def check(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(files, *words):
        for name, content in files.items():
            write(tmp_path, name, content)
        status = main(["check", "--format", "json", *words])
        return {"status": status, **json.loads(capsys.readouterr().out)}

    return run


def codes(report):
    return [(found["path"], found["code"]) for found in report["findings"]]


# The script, its other files, and whether it runs.
PROGRAMS = {
    "not imported": (OLD, {"a.py": GONE}, True),
    "imported": ("import a", {"a.py": GONE}, False),
    "through a package": (
        "import p.b",
        {"p/__init__.py": "from . import a", "p/a.py": GONE, "p/b.py": ""},
        False,
    ),
    "a sibling in a package": ("from p import b", {"p/a.py": GONE, "p/b.py": OLD}, True),
    "on an added path": (ADDS_PATH + "import a", {"models/a.py": GONE}, False),
    "on no path": (OLD + "import a", {"models/a.py": GONE}, True),
    "by a flag's default": (
        ADDS_PATH + "import importlib\nflag('a')\nimportlib.import_module(flags.model).build()",
        {"models/a.py": CALLS_GONE},
        False,
    ),
    "a function that is called": ("import a\na.build()", {"a.py": CALLS_GONE}, False),
    "under another name": ("from a import build as b\nb()", {"a.py": CALLS_GONE}, False),
    "by reflection": ("import a\ngetattr(a, name)()", {"a.py": CALLS_GONE}, False),
    "one that nothing names": ("from a import *\nprint()", {"a.py": CALLS_GONE}, True),
    "also in one that is called": (
        "import a\na.second()",
        {"a.py": CALLS_GONE + "def second():\n    tf.contrib.kafka"},
        False,
    ),
    "a base class": ("import a", {"a.py": HEAD + "class A(tf.contrib.kafka.B): pass"}, False),
    "a default": ("import a", {"a.py": HEAD + "def f(x=tf.contrib.kafka): pass"}, False),
    "an unused import in a function": (
        OLD + "def f():\n    import a\nprint()",
        {"a.py": GONE},
        True,
    ),
    "the main of app.run": (HEAD + "def main(_):\n    tf.contrib.kafka\ntf.app.run()", {}, False),
    "a module's own test": (
        "import a",
        {"a.py": OLD + "if __name__ == '__main__':\n    tf.contrib.kafka"},
        True,
    ),
    "tf through a star": ("from a import *\ntf.contrib.kafka", {"a.py": OLD}, False),
    "an alias through two modules": (
        "from b import c\nc.kafka",
        {"a.py": HEAD + "c = tf.contrib", "b.py": "from a import *"},
        False,
    ),
    "not in __all__": ("from a import *\ntf.contrib.kafka", {"a.py": OLD + "__all__ = []"}, True),
    "Python 2": ("import a", {"a.py": "print 'old'"}, False),
    "a module of Python 2": (OLD + "import cPickle", {}, False),
    "with its fallback": (
        OLD + "try:\n    import cPickle\nexcept ImportError:\n    pass",
        {},
        True,
    ),
    "the user's own Queue": (OLD + "import Queue", {"Queue.py": ""}, True),
    "xrange": (OLD + "xrange(3)", {}, False),
    "six's xrange": (
        OLD + "from a import *\nxrange(3)",
        {"a.py": "from six.moves import xrange"},
        True,
    ),
    "restored": (OLD + "import imp, scipy.misc\nscipy.misc.imread", {}, True),
    "not restored": (OLD + "from sklearn.cross_validation import LabelKFold", {}, False),
    "a removed method": (OLD + "import numpy as np\nx = np.ones(2)\nx.itemset(0, 1)", {}, False),
    "a dtype's method": (OLD + "import numpy as np\nnp.dtype('u4').newbyteorder('>')", {}, True),
    "a placeholder in a test's session": (
        TAPE + f"with self.session():\n    {PLACEHOLDER}",
        {},
        True,
    ),
    "another's method": (OLD + "import pandas\nlayer.get_value()", {}, True),
    "an old networkx": (OLD + "import networkx as nx\nnx.Graph().node", {}, True),
    "a removed mode": (OLD + "open('a', 'rU')", {}, False),
    "a rare name of NumPy": (OLD + "import numpy as np\nnp.cast['float32'](1)", {}, False),
    "a rare name of SciPy": (OLD + "from scipy.integrate import simps", {}, False),
    "a star of Python 2": (OLD + "from Tkinter import *", {}, False),
    "a star of contrib": (OLD + "from tensorflow.contrib.kafka import *", {}, False),
    "a dict's old method": (OLD + "d = {}\nd.iteritems()", {}, False),
    "that of keywords": (OLD + "def f(**d):\n    d.has_key(1)\nf()", {}, False),
    "that of six": (OLD + "import six\nd = {}\nsix.iteritems(d)", {}, True),
    "that of a frame": (OLD + "d = {}\nd = frame(d)\nd.iteritems()", {}, True),
    "lr= in Keras 3": (TAPE + "tf.keras.optimizers.Adam(lr=0.1)", {}, False),
    "lr= under run": (OLD + "tf.keras.optimizers.Adam(lr=0.1)", {}, True),
    "nothing is restored for TF2": (TAPE + "import numpy as np\nnp.int", {}, False),
    "a placeholder beside a tape": (TAPE + PLACEHOLDER, {}, False),
}


@pytest.mark.parametrize("case", PROGRAMS)
def test_an_entry_is_judged_by_what_it_can_reach(check, case):
    script, others, runs = PROGRAMS[case]
    summary = check({"train.py": script, **others}, "--entry", "train.py", ".")["summary"]
    assert summary["runs"] is runs
    assert [(each["path"], each["runs"]) for each in summary["scripts"]] == [("train.py", runs)]


VERSIONS = OLD + "import sys, six\nfrom distutils.version import LooseVersion as V\n"
# Each test's value on TensorFlow 2.22 and Python 3.13 under `run`, if the source shows it.
TESTS = {
    "tf.__version__ >= '2'": True,
    "tf.__version__.startswith('1.')": False,
    "tf.VERSION[0] in ('0', '1')": False,
    "int(tf.__version__.split('.')[0]) == 2": True,
    "tuple(map(int, tf.version.VERSION.split('.')[:2])) < (1, 4)": False,
    "V(tf.__version__) >= V('2.3')": True,
    "tf.__version__ >= '2.3'": False,
    "V(tf.__version__) < '1.4'": False,
    "not six.PY2 and sys.version_info >= (3, 5)": True,
    "hasattr(tf, 'contrib')": True,
    "hasattr(tf.random, 'set_seed')": False,
    "hasattr(tf, 'pack') or tf.__version__ < '1'": False,
    "tf.__version__ >= '2' and flag": None,
    "tf.__version__ >= wanted": None,
    "tf.__version__ > 1": None,
    "tf.keras.__version__ >= '2'": None,
}


@pytest.mark.parametrize("test", TESTS)
def test_a_version_test_guards_only_the_branch_that_may_be_skipped(check, test):
    code = f"if {test}:\n    tf.contrib.kafka\nelse:\n    tf.contrib.kinesis"
    found = check({"a.py": VERSIONS + code}, "a.py")["findings"]
    blocked = [each["line"] for each in found if each["blocks"]]
    assert blocked == {True: [6], False: [8], None: []}[TESTS[test]]


@pytest.mark.parametrize(
    ("code", "blockers"),
    [
        ("if tf.__version__ >= '2':\n    tf.random.set_seed(1)", ["TB102"]),
        ("def f():\n  if tf.VERSION[0] == '1':\n    return\n  tf.concat_v2\nf()", ["TB102"]),
        ("if tf.__version__ >= '1' :\n    if flag:\n        tf.mul", []),
        ("NEW = sys.version_info[0] > 2\nif NEW:\n    import cPickle", ["TB104"]),
        ("assert tf.__version__.startswith('1.')", ["TB107"]),
        ("if V(tf.__version__) >= V('2.0'):\n    sys.exit(1)", ["TB107"]),
        ("if tf.VERSION < '2':\n    pass\nelse:\n    raise ImportError", ["TB107"]),
        ("assert V(tf.__version__) >= V('1.0')", []),
        ("assert False", []),
        (r"assert 'C:\Users' in path", []),
        ("try:\n    assert tf.VERSION < '2'\nexcept AssertionError:\n    pass", []),
        ("try:\n    tf.contrib.kafka\nexcept ImportError:\n    pass", ["TB102"]),
        ("try:\n    import other\n    tf.contrib.kafka\nexcept ImportError:\n    pass", []),
        ("try:\n    import tensorflow.contrib.kafka\nexcept AttributeError:\n    pass", ["TB102"]),
        ("try:\n    import tensorflow.contrib.kafka\nexcept ImportError:\n    pass", []),
        ("try:\n    from Tkinter import *\nexcept ImportError:\n    pass", []),
    ],
)
def test_a_guard_counts_only_if_it_works(check, code, blockers):
    found = check({"a.py": VERSIONS + code}, "a.py")["findings"]
    assert [each["code"] for each in found if each["blocks"]] == blockers


def test_the_summary_names_a_blocker_that_a_comment_hides(check):
    report = check({"a.py": OLD + "import tensorflow.contrib.kafka  # noqa"}, "a.py")
    assert codes(report) == [("a.py", "TB101")]
    assert report["summary"]["advice"][:2] == [
        "`# noqa` turns off 1 blocker, at which `tfbridge run` may still stop: a.py:3:1.",
        "Nothing else was found that stops `tfbridge run`.",
    ]


def test_a_missing_name_of_keras_is_not_judged_by_1_15(check):
    found = check({"a.py": "from keras.layers.recurrent import Recurrent"}, "--brief", "a.py")
    assert "not among the names of Keras 2.2.4" in found["findings"][0]["message"]


def test_an_entry_may_be_a_module_and_needs_no_path(check, capsys):
    files = {"p/__init__.py": "", "p/train.py": "from p import a", "p/a.py": GONE, "b.py": GONE}
    report = check(files, "--entry", "p.train")
    assert (codes(report), report["summary"]["files"]) == ([("p/a.py", "TB102")], 3)
    assert main(["check", "--entry", "absent.py", "."]) == 2
    assert "--entry absent.py is no file" in capsys.readouterr().err


def test_the_summary_names_the_scripts_and_the_loop_faults(check, capsys):
    growing = OLD + "for batch in batches:\n    sess.run(tf.square(batch))\n"
    files = {"export.py": "import tools", "tools.py": GONE, "train.py": growing, "README.py": ""}
    report = check(files, "--brief", ".")
    assert codes(report) == [("tools.py", "TB102"), ("train.py", "TB203")]
    assert report["summary"]["scripts"] == [
        {"path": "export.py", "runs": False, "blocked_by": ["tools.py"]},
        {"path": "train.py", "runs": True, "blocked_by": []},
    ]
    main(["check", "."])
    summary = capsys.readouterr().out.partition("\n\n")[2]
    assert "  export.py, at tools.py:2:1 (TB102)\nNot blocked: train.py.\n" in summary
    assert "  train.py:4:14: TB203 Ops built in a loop\n" in summary


def test_a_module_by_itself_and_a_ring_are_judged_whole(check):
    assert check({"a.py": CALLS_GONE}, "a.py")["summary"]["runs"] is False
    ring = {"b.py": "from c import *\n" + GONE, "c.py": "from b import *\nprint(x)"}
    assert check(ring, "b.py", "c.py")["summary"]["blocked"] == ["b.py"]


@pytest.mark.parametrize(
    ("files", "is_plain"),
    [
        ({"a.py": TAPE}, True),
        (
            {
                "a.py": HEAD + "import b\n" + PLACEHOLDER,
                "b.py": HEAD + "tf.compat.v1.disable_eager_execution()",
            },
            True,
        ),
        ({"a.py": HEAD + PLACEHOLDER}, False),
        ({"a.py": TAPE + PLACEHOLDER}, False),
        ({"a.py": TAPE + "tf.compat.v1.enable_eager_execution()"}, False),
        ({"a.py": TAPE + "tf.compat.v1.estimator.Estimator"}, False),
        ({"a.py": TAPE + "from tensorflow.python.ops.array_ops import stack"}, False),
        ({"a.py": TAPE + "import imp"}, False),
        ({"a.py": TAPE + "tf.keras.optimizers.SGD(lr=0.1)"}, False),
        ({"a.py": TAPE + "import b", "b.py": OLD}, False),
        ({"a.py": OLD + "import b", "b.py": TAPE}, False),
        ({"a.ipynb": notebook("%tensorflow_version 1.x", TAPE)}, False),
    ],
)
def test_plain_python_is_advised_only_where_it_works(check, files, is_plain):
    advice = " ".join(check(files, ".")["summary"]["advice"])
    assert ("plain `python`" in advice) is is_plain


def test_graph_code_with_eager_execution_on_is_reported(check):
    report = check({"a.py": HEAD + PLACEHOLDER}, ".")
    assert (codes(report), report["summary"]["runs"]) == ([("a.py", "TB106")], True)


def test_colabs_magic_is_reported_and_sets_the_version(check):
    report = check({"a.ipynb": notebook("%tensorflow_version 1.x", TAPE)}, ".")
    assert codes(report) == [("a.ipynb", "TB104")]
    assert (report["summary"]["runs"], report["summary"]["files_for_1x"]) == (True, 1)


def test_numpy_through_a_star_import(check):
    files = {"a.py": OLD + "from b import *\nnp.mat([1])\nimport imp", "b.py": "import numpy as np"}
    report = check(files, "--select", "TB104", ".")
    assert [found["line"] for found in report["findings"]] == [4, 5]
    assert report["summary"]["needs"] == ["zombie-imp"]
