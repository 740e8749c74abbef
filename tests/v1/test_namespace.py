"""The namespace itself: its names, the ways to import it, and what it says about the rest."""

import importlib
import json
import os
import re
import runpy
import sys
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest
import tensorflow
from conftest import FORMAT_VERSION, HAS_KERAS_2, TF1

import tfbridge.v1 as tf
from tfbridge._base import installation
from tfbridge._tf import environment
from tfbridge._v1.overlay import Overlay, module_at
from tfbridge.errors import MissingKerasError, MissingModuleError, MissingNameError

PUBLIC_NAMES = Path(__file__).parent / "recordings" / "public_names.json"
# Not compared: parts with their own tests, other hardware and runtimes, and generated op lists.
ELSEWHERE = {
    *("compat", "compiler", "contrib", "core", "estimator", "examples", "python", "tools"),
    *("lite", "raw_ops", "tpu", "absolute_import", "division", "print_function", "tf_decorator"),
}
# What some TensorFlow 2 has lost and tfbridge does not bring back; the docs say so.
LOST = re.compile(
    r"(app\.)?flags\.(override_value|set_default)$"  # These depend on the version of absl.
    r"|data\.experimental\.(.*[sS]tats.*|CheckpointInputPipelineHook|MapVectorizationOptions)$"
    r"|keras\.(experimental\.|mixed_precision\.experimental|wrappers)"
    r"|keras\.utils\.(HDF5Matrix|convert_all_kernels_in_model|multi_gpu_model)$"
)


def public_names(module, path=""):
    names = [name for name in dir(module) if name[0] != "_" and name not in ELSEWHERE]
    found = {path: " ".join(names)}
    for name in names:
        value = getattr(module, name)
        if isinstance(value, ModuleType) and (
            "api" in value.__name__ or name in ("flags", "logging")
        ):
            found.update(public_names(value, f"{path}.{name}".lstrip(".")))
    return found


def is_there(path):
    value = tf
    try:
        for name in path.split("."):
            value = getattr(value, name)
    except MissingKerasError:
        assert not HAS_KERAS_2
    except AttributeError:
        return False
    return True


def test_the_public_names_of_1_15_are_there():
    if os.environ.get("TFBRIDGE_RECORD"):
        assert TF1, "Only real TensorFlow 1.15 may record."
        recording = {"version": FORMAT_VERSION, "modules": public_names(tensorflow)}
        PUBLIC_NAMES.write_text(json.dumps(recording, indent=0) + "\n")
    recorded = json.loads(PUBLIC_NAMES.read_text())
    assert recorded["version"] == FORMAT_VERSION
    paths = [
        f"{module}.{name}".lstrip(".")
        for module, names in recorded["modules"].items()
        for name in names.split()
    ]
    assert len(paths) > 2000
    assert [path for path in paths if not LOST.match(path) and not is_there(path)] == []


def executed(statement):
    names = {}
    exec(statement, names)
    return names


@pytest.mark.parametrize(
    ("statement", "path"),
    [
        ("from tfbridge import v1 as x", ""),
        ("from tfbridge.v1 import placeholder as x", "placeholder"),
        ("from tfbridge.v1 import train as x", "train"),
        ("import tfbridge.v1.train as x", "train"),
        ("import tfbridge.v1.train.queue_runner as x", "train.queue_runner"),
        ("from tfbridge.v1.train import AdamOptimizer as x", "train.AdamOptimizer"),
        ("from tfbridge.v1.compat.v1 import Session as x", "Session"),
        ("import tfbridge.v1.contrib.framework as x", "contrib.framework"),
        ("import tfbridge.v1.contrib.rnn; x = tfbridge.v1.contrib.rnn", "contrib.rnn"),
        ("from tfbridge.v1.contrib import layers as x", "contrib.layers"),
        ("from tfbridge.v1.python.ops import array_ops; x = array_ops.placeholder", "placeholder"),
        ("from tfbridge.v1.python.framework.ops import Graph as x", "Graph"),
        ("from tfbridge.v1.train import *; x = Saver", "train.Saver"),
        ("from tfbridge.v1 import *; x = placeholder", "placeholder"),
        *(
            pytest.param(statement, path, marks=pytest.mark.keras)
            for statement, path in [
                ("from tfbridge.v1.keras.layers import Dense as x", "keras.layers.Dense"),
                ("from tfbridge.v1.keras.layers import *; x = LSTM", "keras.layers.LSTM"),
                ("from tfbridge.v1.keras import Model as x", "keras.models.Model"),
                ("from tfbridge.v1.python.keras.models import Sequential as x", "keras.Sequential"),
                (
                    "from tfbridge.v1.python.keras.layers.core import Dense as x",
                    "keras.layers.Dense",
                ),
                ("from tfbridge.v1.python.keras.engine.training import Model as x", "keras.Model"),
                ("from tfbridge.v1.python.ops.rnn_cell import GRUCell as x", "nn.rnn_cell.GRUCell"),
                ("from tfbridge.v1.python.layers.core import Dense as x", "layers.Dense"),
            ]
        ),
    ],
)
def test_import_spellings(statement, path):
    assert executed(statement)["x"] is eval(f"tf.{path}".rstrip("."))


def test_compat_v2_is_the_real_one():
    assert tf.compat.v2.function is tensorflow.compat.v2.function
    assert not hasattr(tf.compat.v2, "placeholder")


@pytest.mark.overlay
def test_names_are_loaded_on_first_use(monkeypatch):
    source = "tfbridge._v1.supplied.config"
    monkeypatch.delitem(sys.modules, source, raising=False)
    config = Overlay("config")
    assert "experimental_list_devices" in dir(config)
    assert config.threading is tf.config.threading
    assert source not in sys.modules
    assert config.experimental_list_devices.__module__ == source
    assert source in sys.modules


@pytest.mark.overlay
def test_tensorflow_is_left_alone(monkeypatch):
    monkeypatch.setattr(tf.train, "Saver", None)
    importlib.import_module("tfbridge.v1.contrib.rnn")
    assert tensorflow.compat.v1.train.Saver is not None
    assert not hasattr(tensorflow, "contrib")
    assert not hasattr(tensorflow.compat.v1, "contrib")


def test_scripts_see_the_installed_version():
    assert tf.__version__ == tf.VERSION == tf.version.VERSION == tensorflow.version.VERSION


@pytest.mark.keras
def test_scripts_see_the_installed_keras_version():
    package = sys.modules[tf.keras.layers.Layer.__module__.partition(".")[0]]
    own = tensorflow.keras if package.__name__.startswith("tensorflow") else package
    assert tf.keras.__version__ == module_at("standalone_keras").__version__ == own.__version__


def test_variable_takes_its_arguments_in_the_order_of_1_15():
    step = tf.Variable(0, False, ["steps"], True, None, "step", None, tf.int64)
    assert (step.name, step.trainable, step.dtype.base_dtype) == ("step:0", False, tf.int64)
    assert (tf.get_collection("steps"), tf.global_variables()) == ([step], [])
    with pytest.raises(TypeError, match="trainable"):
        tf.Variable(0, False, trainable=True)


@pytest.mark.parametrize("op", ["random_normal", "random_uniform", "random.truncated_normal"])
def test_a_shape_may_be_computed_from_narrow_labels(op):
    classes = np.array([0, 9], np.uint8).max() + 1
    assert eval(f"tf.{op}")([classes], seed=1).shape.as_list() == [10]
    assert eval(f"tf.{op}")(shape=(2, classes)).shape.as_list() == [2, 10]


def test_every_kind_of_variable_is_a_variable():
    class Own(tf.Variable):
        def __init__(self, label):
            self.label = label

    plain, resource = tf.Variable(0.0), tf.get_variable("w", [], use_resource=True)
    assert all(isinstance(value, tf.Variable) for value in (plain, resource, Own("a")))
    assert not isinstance(plain, Own)
    assert not isinstance(plain + 1, tf.Variable)


@pytest.mark.parametrize("use_resource", [False, True])
def test_a_variable_starts_from_anothers_initialized_value(use_resource):
    first = tf.Variable(3.0, use_resource=use_resource)
    second = tf.Variable(first.initialized_value() * 2)
    with tf.Session() as session:
        session.run(second.initializer)
        assert session.run(second) == 6
        first.load(5.0, session)
        session.run(second.initializer)
        assert session.run(second) == 10


def test_importing_from_a_hidden_module_keeps_the_function_that_hides_it():
    names = executed("from tfbridge.v1.contrib.framework.python.ops.arg_scope import arg_scope")
    assert names["arg_scope"] is tf.contrib.framework.python.ops.arg_scope
    assert names["arg_scope"] is tf.contrib.slim.arg_scope


@pytest.mark.overlay
@pytest.mark.parametrize(
    ("path", "advice"),
    [
        ("contrib.boosted_trees", "sklearn"),
        ("contrib.kafka", "v1-names"),
        ("train.AdamOptimiser", "1.15 does not have it either.*spelling"),
        ("python.ops.rnn_cell_impl._linear", "1.15 does not have it either"),
    ],
)
def test_a_missing_name_comes_with_advice(path, advice):
    with pytest.raises(MissingNameError, match=f"tf.{path} .*{advice}"):
        eval(f"tf.{path}")
    with pytest.raises(MissingModuleError, match=advice):
        importlib.import_module(f"tfbridge.v1.{path}")
    with pytest.raises(MissingModuleError, match=advice):
        executed("from tfbridge.v1.{} import {}".format(*path.rsplit(".", 1)))


def test_a_function_is_not_a_module():
    with pytest.raises(MissingModuleError, match="not a module"):
        module_at("placeholder")


@pytest.mark.skipif(bool(HAS_KERAS_2), reason="Keras 2 is installed")
@pytest.mark.parametrize(
    "statement",
    [
        "tf.layers.dense",
        "tf.nn.rnn_cell.LSTMCell",
        "tf.keras",
        "from tfbridge.v1.keras.layers import Dense",
        "from tfbridge.v1 import layers",
        "from tfbridge.v1.standalone_keras.layers.core import Dense",
    ],
)
def test_without_tf_keras_the_error_gives_the_command(statement):
    release = ".".join(tensorflow.__version__.split(".")[:2])
    command = f"pip install 'tf-keras=={release}.*' --no-deps"
    with pytest.raises(MissingKerasError, match=re.escape(command)):
        exec(statement, {"tf": tf})


@pytest.mark.skipif(
    installation.release_of(tensorflow.__version__) < (2, 16), reason="Keras 2 is built in"
)
def test_another_release_of_tf_keras_is_refused(tmp_path, monkeypatch):
    record = tmp_path / "tf_keras-2.15.1.dist-info"
    record.mkdir()
    (record / "METADATA").write_text("Name: tf_keras\nVersion: 2.15.1\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(MissingKerasError, match=r"2\.15\.1 does not match. Run: pip install"):
        environment.legacy_keras_package("tf.layers")


def test_flags_and_app():
    seen = []
    tf.app.flags.DEFINE_integer(flag_name="namespace_test_steps", default_value=1, docstring="")
    try:
        with pytest.raises(SystemExit) as stop:
            tf.app.run(
                lambda argv: seen.append((argv, tf.flags.FLAGS.namespace_test_steps)) or 3,
                ["script", "--namespace_test_steps=7", "--unknown"],
            )
    finally:
        delattr(tf.flags.FLAGS, "namespace_test_steps")
    assert (stop.value.code, seen) == (3, [(["script", "--unknown"], 7)])


def test_logging_and_gfile(tmp_path):
    before = tf.logging.get_verbosity()
    tf.logging.set_verbosity(tf.logging.FATAL)
    assert tensorflow.get_logger().level == tf.logging.FATAL
    tf.logging.set_verbosity(before)
    tf.gfile.MakeDirs(str(tmp_path / "a"))
    with tf.gfile.GFile(str(tmp_path / "a" / "b"), "w") as file:
        file.write("text")
    assert tf.gfile.FastGFile(tf.gfile.Glob(str(tmp_path / "*" / "b"))[0]).read() == "text"


def test_shapes_and_devices_are_as_on_1_15(like_1_15):
    shape = tf.placeholder(tf.float32, [None, 3]).shape
    variable = tf.Variable(0.0)
    devices = [name for name in tf.config.experimental_list_devices() if ":CPU:" in name]
    like_1_15([shape[0].value, shape[1].value, variable.op.type, devices])


@pytest.mark.keras
def test_the_examples_in_the_docs_run(tmp_path):
    page = Path(__file__).parents[2] / "docs" / "reference" / "v1.md"
    blocks = re.findall(r"```py\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    assert blocks
    (tmp_path / "example.py").write_text("\n".join(blocks), "utf-8")
    runpy.run_path(str(tmp_path / "example.py"), run_name="__main__")
