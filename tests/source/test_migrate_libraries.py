"""Whatever `tfbridge run` supplies is rewritten by `migrate`, or reported."""

import ast
import random
import re
from pathlib import Path

import numpy as np
import pytest
from source_support import HEAD, write

from tfbridge._cli import main
from tfbridge._run import old_libraries
from tfbridge._run.aliases import _missing_names
from tfbridge._run.old_libraries import for_numpy, for_python
from tfbridge._source.rewrites.old_calls import FUNCTIONS, MEMBERS
from tfbridge._source.rewrites.renames import HIDDEN_BY_NUMPY
from tfbridge._v1.library_names import MOVED_MODULES

GRAPH = HEAD + "tf.placeholder\n"


@pytest.fixture
def migrate(tmp_path, capsys, monkeypatch):
    """Migrates a.py alone. Gives its lines after `GRAPH`, those reported, and all that was said."""
    monkeypatch.chdir(tmp_path)

    def run(code, head=GRAPH):
        path = write(tmp_path, "a.py", head + code)
        assert main(["migrate", "--write", "a.py"]) == 0
        said, skipped = capsys.readouterr().err, head.count("\n")
        numbers = {int(number) - skipped for number in re.findall(r"(?m)^a\.py:(\d+):", said)}
        lines = path.read_text().splitlines()[skipped:]
        return lines, [line for n, line in enumerate(lines, start=1) if n in numbers], said

    return run


def restored_names():
    names = [f"{module}.{name}" for module, each in _missing_names().items() for name in each]
    names += [f"numpy.{name}" for name in for_numpy.removed_names()]
    return sorted(set(names) - {"scipy.misc"})


SPELLINGS = {
    "an attribute": ("", "import {module}; {module}.{name}"),
    "an import": ("", "from {module} import {name}"),
    "a star": ("", "from {module} import *; {name}"),
    "a lookup": ("", "import {module} as m{n}; getattr(m{n}, '{name}')"),
    "the user's star": ("import {module} as m{n}", "from parts import *; m{n}.{name}"),
    "the user's import": ("import {module} as m{n}", "from parts import m{n}; m{n}.{name}"),
    "the user's module": ("import {module} as m{n}", "import parts; parts.m{n}.{name}"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_no_restored_name_passes_in_silence(migrate, tmp_path, spelling):
    pairs = [name.rpartition(".")[::2] for name in restored_names()]
    if spelling == "a star":  # NumPy's star never brought its `int`.
        pairs = [pair for pair in pairs if pair[1] not in __builtins__]
    helper, lines = (
        [form.format(module=module, name=name, n=n) for n, (module, name) in enumerate(pairs)]
        for form in SPELLINGS[spelling]
    )
    write(tmp_path, "parts/__init__.py", "\n".join(helper))
    after, reported, _ = migrate("\n".join(lines))
    assert len(lines) > 100
    assert [old for old, new in zip(lines, after) if old == new and new not in reported] == []


def test_no_restored_module_passes_in_silence(migrate):
    lines = [f"import {module}" for module in MOVED_MODULES]
    after, reported, _ = migrate("\n".join(lines))
    assert [old for old, new in zip(lines, after) if old == new and new not in reported] == []


def test_every_function_and_method_that_run_restores_is_known():
    functions = {name for name, _ in FUNCTIONS}
    replaced = {f"numpy.{each.__name__}" for each in for_numpy._needed(np)}
    replaced |= {f"numpy.random.{each.__name__}" for each in for_numpy._needed(np.random)}
    replaced |= {f"random.{name}" for name in for_python.restore(random, None)}
    assert replaced - functions == set()
    assert HIDDEN_BY_NUMPY == for_numpy._NOT_STARRED
    offered = set()
    for path in Path(old_libraries.__file__).parent.glob("for_*.py"):
        for call in ast.walk(ast.parse(path.read_text("utf-8"))):
            kind = getattr(getattr(call, "func", None), "attr", "")
            if kind == "offer_members":
                offered.update(keyword.arg for keyword in call.keywords)
            elif kind == "adapt" and not isinstance(call.args[1], ast.Name):
                name = ast.literal_eval(call.args[1])
                offered.add(call.args[0].attr if name == "__init__" else name)
    assert len(offered) > 15
    assert offered - {*MEMBERS, *(name.rpartition(".")[2] for name in functions)} == set()


CALLS = """\
import h5py, os, pandas, random, threading, yaml, numpy as np, scipy.sparse, PIL, matplotlib
from numpy import *
np.array([[1], [1, 2]])  #!
np.array([[1], [1, 2]], object), np.array([[1, -2], [1, 2]]), np.random.choice(len(rows))
np.array(np.zeros(2), copy=False)  #!
linspace(0, 1, size / 2)  #!
np.linspace(0, 1, int(size / 2)), np.linspace(0.5, 1.5)
np.vstack(f(row) for row in rows)  #!
np.vstack([f(row) for row in rows])
np.set_printoptions(threshold=np.nan)  #!
max(1, 0)  #!
random.randint(0, 1e3)  #!
random.sample(names.keys(), 2)  #!
random.seed((1, 2))  #!
random.shuffle(rows, draw)  #!
random.randint(0, len(rows) - 1), random.sample(range(3), 2), random.seed(1), random.shuffle(rows)
h5py.File(path)  #!
h5py.File(path, "r"), yaml.load(file, Loader=loader), yaml.safe_load(file)
yaml.load(file)  #!
file["images"].value  #!
x.shape[0].value, summary.value.add()
frame.as_matrix()  #!
frame = frame.append(row)  #!
rows.append(row)
frame.drop("a", 1)  #!
frame.drop("a", axis=1), np.append(rows, row), os.path.getsize(path), figure.gca()
font.getsize("a")  #!
figure.gca(projection="3d")  #!
thread.isAlive()  #!
matrix.A  #!
import sys, importlib; sys.modules["tensorflow"]  #!
importlib.import_module(f"tensorflow.contrib.{name}")  #!
exec("import keras")  #!
importlib.import_module("tensorflow_hub"), print("tensorflow")
"""


def test_calls_that_need_run_are_reported_and_others_are_not(migrate):
    after, reported, said = migrate(CALLS)
    assert after == CALLS.splitlines()
    assert reported == [line for line in after if line.endswith("#!")]
    assert "Not checked" not in said


def test_a_method_is_not_put_down_to_a_library_that_the_project_lacks(migrate):
    assert migrate("size.value, agent.A, (rows.append(1),)")[1] == []


def test_what_depends_on_the_data_is_said_once(migrate):
    _, reported, said = migrate("import numpy as np\nrows = []\nnp.array(rows)\nnp.save(f, rows)")
    assert reported == []
    assert said.splitlines()[0] == (
        "Not checked, in 2 places from a.py:5:1: whether numpy.array or numpy.save gets rows of "
        "unequal length. That may work only under `tfbridge run`. Give it `np.array(rows, "
        "dtype=object)` if so."
    )


def test_installed_packages_and_objects_from_other_files_are_said_to_be_unchecked(
    migrate, tmp_path
):
    write(tmp_path, "reader.py", "import h5py")
    _, reported, said = migrate("import reader, tflearn, networkx, json\nreader.load().value")
    assert reported == []
    assert "an installed package (tflearn or networkx) is written for 1.x" in said
    assert "whether `.value` is h5py's" in said


def test_numpy_from_the_users_star_is_renamed(migrate, tmp_path):
    write(tmp_path, "parts/__init__.py", "from .inner import *")
    write(tmp_path, "parts/inner.py", "import numpy as np\nstr = repr")
    after, reported, _ = migrate("from parts import *\nnp.mat(np.int)\nnp.str")
    assert after[1:] == ["np.asmatrix(int)", "np.str"]
    assert reported == ["np.str"]


def test_a_name_that_the_project_assigns_is_not_renamed(migrate, tmp_path):
    write(tmp_path, "main.py", "import time\ntime.clock = time.perf_counter\nimport a")
    after, _, said = migrate("import time\ntime.clock()")
    assert after[1] == "time.clock()"
    assert "main.py assigns to it" in said


@pytest.mark.parametrize(
    ("helper", "said"),
    [
        (HEAD + "tf.log", "lib/deep.py, which needs `tfbridge run` and is not among the paths"),
        ("import numpy\nnumpy.int", "lib/deep.py, which needs `tfbridge run`"),
        ("print 'old'", "lib/deep.py, which cannot be read"),
        (HEAD + "tf.GradientTape()", "lib/deep.py, which is for TensorFlow 2"),
        ("import numpy", "Changed 1 of 1 file."),
    ],
)
def test_an_imported_file_that_is_not_migrated_is_reported(migrate, tmp_path, helper, said):
    write(tmp_path, "lib/__init__.py", "from . import deep")
    write(tmp_path, "lib/deep.py", helper)
    assert said in migrate("import lib")[2].replace("\\", "/")


def test_a_tf2_script_that_imports_1x_code_is_reported(migrate, tmp_path):
    write(tmp_path, "old.py", GRAPH)
    assert migrate("import old", HEAD + "tf.GradientTape\n")[1] == ["import old"]


def test_estimator_s_package_before_the_namespace_is_reported(migrate):
    assert migrate(f"import tensorflow_estimator\n{GRAPH}", "")[1] == [
        "import tensorflow_estimator"
    ]
