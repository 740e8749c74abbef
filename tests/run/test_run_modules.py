"""`-m MODULE`, compared with `python -m`."""

import pytest
from test_run import run, write

from tfbridge._cli import main
from tfbridge._run.launch import Launch

from support import EAGER, TF1, run_python

pytestmark = pytest.mark.skipif(TF1 and EAGER, reason="A subprocess is the same as in tf115")

REPORT = """
import atexit, sys
from . import rates
print(__name__, __package__, __spec__.name, __file__, sys.argv, sys.path[0], rates.RATE)
atexit.register(lambda: print(vars(sys.modules["__main__"]) is globals(), rates.RATE))
sys.exit(3)
"""
FILES = {
    "toy/__init__.py": "import sys; print('package', sys.argv[0])",
    "toy/__main__.py": REPORT,
    "toy/fit.py": REPORT,
    "toy/rates.py": "RATE = 0.1",
    "toy/fails.py": "from toy import rates\n1 / 0",
    "bare/inner/fit.py": REPORT,
    "bare/inner/rates.py": "RATE = 0.2",
    "nets/__init__.py": "",
    "nets/model.py": "import tensorflow as tf\nw = tf.get_variable('w', initializer=1.0)",
    "nets/modern.py": "import tensorflow as tf\ntf.GradientTape()",
    "nets/mixed.py": "import tensorflow as tf\nimport nets.model\ntf.GradientTape()",
    "nets/train.py": """
        import sys
        import tensorflow as tf
        from .model import w

        loss = w * w
        gradient, = tf.gradients(loss, [w])
        with tf.Session() as session:
            session.run(w.initializer)
            while True:
                w.load(w.eval() - float(sys.argv[2]) * gradient.eval())
    """,
}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "bare").mkdir()
    for name, text in FILES.items():
        write(tmp_path, name, text)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("module", ["toy", "toy.fit", "bare.inner.fit", "toy.fails"])
def test_a_module_runs_as_under_python(module):
    words = "-m", module, "--loss", "-m", "a b", "--", "-h"
    ours, pythons = run(*words), run_python(*words)
    assert pythons.returncode in (1, 3)
    assert (ours.returncode, ours.stdout) == (pythons.returncode, pythons.stdout)
    assert ours.stderr == pythons.stderr


@pytest.mark.parametrize(
    ("module", "message"),
    [
        ("absent", "No module named absent"),
        ("toy.absent", "No module named toy.absent"),
        ("toy/fit.py", "Give a dotted name"),
        (".fit", "Give a dotted name"),
        ("nets", "no __main__.py"),
    ],
)
def test_a_module_that_cannot_run_is_named(capsys, module, message):
    assert main(["run", "-m", module]) == 2
    assert message in capsys.readouterr().err


def test_the_dialect_follows_imports_from_the_top_of_the_package():
    assert not Launch("nets.modern", module=True).uses_v1()
    assert Launch("nets.mixed", module=True).uses_v1()


def test_a_module_is_recorded_and_verified(capsys):
    assert main(["record", "-o", "trace", "--steps=3", "-m", "nets.train", "--rate", "0.1"]) == 0
    assert "Recorded 3 steps and 1 variable in" in capsys.readouterr().out
    assert main(["verify", "trace", "-m", "nets.train", "--rate", "0.1"]) == 0
