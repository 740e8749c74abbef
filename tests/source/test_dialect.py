"""`run`, `verify`, `check` and `migrate` agree on whether a file is for 1.x or TF2."""

import json
import subprocess
import sys

import pytest
from source_support import HEAD, write

from tfbridge._cli import main
from tfbridge._run.launch import Launch

FIT = "model = tf.keras.Sequential()\nmodel.fit(x)\n"
LOOP = HEAD + "from tfbridge import LoopSession\n"
TREATED_AS_1X = {
    "no sign": HEAD,
    "a session": HEAD + "tf.Session()",
    "a removed name": HEAD + "def f():\n    tf.log(x).numpy()",
    "a name imported alone": HEAD + "from tensorflow import placeholder\ntf.function",
    "a starred name": HEAD + "from tensorflow.train import *\nAdamOptimizer\ntf.GradientTape",
    "an alias": HEAD + "train = tf.train\ntrain.Saver\ntf.GradientTape",
    "an import after its use": "def f():\n    tf.log(x).numpy()\n" + HEAD,
    "guarded contrib": HEAD + "try:\n    tf.contrib\nexcept ImportError:\n    tf.function",
    "compat.v1 as tf": "import tensorflow.compat.v1 as tf\ntf.function",
    "a session that needs graph mode": HEAD + "tf.compat.v1.Session()",
    "1.x eager": HEAD + "tf.compat.v1.enable_eager_execution()\ntf.GradientTape()",
    "Keras with a tf.function": HEAD + FIT + "tf.function(f)",
    "Keras with a py_function": HEAD + FIT + "tf.py_function(lambda x: x.numpy())",
    "a loop on a graph": LOOP + "def f():\n    tf.placeholder",
    "a loop and a removed name": LOOP + "tf.log",
    "a loop and tfbridge.v1": LOOP + "from tfbridge import v1",
    "a 1.x module": HEAD + "import old",
    "either mode": HEAD + FIT + "print(t.numpy() if tf.executing_eagerly() else t)",
    "a tape in Keras's graph": HEAD + "tape = tf.GradientTape()\ntf.keras.backend.function([], [])",
    "a tape in an Estimator": HEAD + "def f():\n    tf.GradientTape()\ntf.estimator.Estimator(f)",
    "an Estimator and a module's tape": HEAD + "import new\ntf.compat.v1.estimator.Estimator",
    "Keras and an unused TF2 module": HEAD + FIT + "import new",
}
FOR_TF2 = {
    "a loop": LOOP + "tf.keras",
    "a loop with a branch for 1.15": LOOP + "if is_old:\n    tf.train.AdamOptimizer",
    "a loop in a module": HEAD + "from package import looping",
    "a tape": HEAD + "tf.GradientTape()",
    "a guarded Estimator": HEAD + "tf.GradientTape\nif hasattr(tf, 'estimator'):\n    tf.estimator",
    "an Estimator and a name of TF2": HEAD + "tf.estimator.Estimator\ntf.optimizers.Adam()",
    "a tf.function": HEAD + "@tf.function\ndef f(): pass",
    "eager values": HEAD + FIT + "model(x).numpy()",
    "a name of TF2": HEAD + FIT + "tf.optimizers.Adam()",
    "Keras 3": HEAD + "from keras import ops",
    "its own graph mode": HEAD + "tf.compat.v1.disable_eager_execution()\ntf.compat.v1.Session()",
    "a guarded 1.x name": HEAD + "if hasattr(tf, 'log'):\n    tf.log\ntf.GradientTape",
    "a parameter named tf": HEAD + "def f(tf):\n    tf.log\ntf.GradientTape",
    "1.x in a comment": HEAD + "tf.GradientTape  # Not tf.Session.",
    "syntax of a later Python": HEAD + "if (y := f(x).numpy()): pass",
    "a TF2 module": HEAD + "import new",
}


@pytest.fixture
def folder(tmp_path):
    write(tmp_path, "old.py", HEAD + "tf.placeholder")
    write(tmp_path, "new.py", HEAD + "def f():\n    tf.GradientTape()")
    write(tmp_path, "package/looping.py", "from . import inner")
    write(tmp_path, "package/inner.py", LOOP)
    return tmp_path


@pytest.mark.parametrize("case", [*TREATED_AS_1X, *FOR_TF2])
def test_the_commands_agree(folder, capsys, case):
    source = {**TREATED_AS_1X, **FOR_TF2}[case]
    script = write(folder, "script.py", source)
    main(["check", "--format", "json", str(script)])
    summary = json.loads(capsys.readouterr().out)["summary"]
    answers = {"run and verify": Launch(str(script)).uses_v1(), "check": summary["files_for_1x"]}
    assert main(["migrate", "--write", str(script)]) == 0
    answers["migrate"] = "import tfbridge.v1 as tf" in script.read_text()
    assert answers == dict.fromkeys(answers, case in TREATED_AS_1X)


def test_one_1x_module_gives_the_whole_program_the_1_15_namespace(folder):
    assert Launch(str(write(folder, "script.py", LOOP + "import old"))).uses_v1()


def test_run_decides_without_libcst_or_tensorflow(folder):
    script = write(folder, "script.py", HEAD + "tf.nn.relu")
    code = (
        "import sys; from tfbridge._v1.dialect import needs_v1; assert needs_v1(sys.argv[1]); "
        "assert not {'libcst', 'tensorflow', 'numpy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, str(script)], check=True)
