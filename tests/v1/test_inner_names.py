"""Names of `tensorflow.python` and of contrib's source modules. On 1.15 they are the real ones."""

import importlib
import operator

import pytest

import tfbridge.v1 as tf
from tfbridge._v1 import inventory
from tfbridge._v1.overlay import look_up, module_at


def imported(path):
    module, _, name = path.rpartition(".")
    return getattr(importlib.import_module(f"tfbridge.v1.{module}"), name)


SAME = {
    "python.framework.ops.Tensor": "Tensor",
    "python.framework.ops.IndexedSlices": "IndexedSlices",
    "python.framework.graph_util.convert_variables_to_constants": (
        "graph_util.convert_variables_to_constants"
    ),
    "python.ops.array_ops.stack": "stack",
    "python.ops.control_flow_ops.cond": "cond",
    "python.ops.control_flow_ops.Assert": "Assert",
    "python.ops.math_ops.maximum": "maximum",
    "python.ops.random_ops.random_normal": "random_normal",
    "python.ops.variables.VariableV1": "Variable",
    "python.pywrap_tensorflow.NewCheckpointReader": "train.NewCheckpointReader",
    "python.training.tracking.util.CheckpointV1": "train.Checkpoint",
    "contrib.signal.stft": "signal.stft",
    "contrib.framework.python.ops.variables.get_variables": "contrib.slim.get_variables",
    "contrib.layers.python.layers.layers.batch_norm": "contrib.layers.batch_norm",
    "contrib.layers.python.layers.utils.n_positive_integers": (
        "contrib.slim.utils.n_positive_integers"
    ),
    "contrib.slim.python.slim.learning.train": "contrib.slim.learning.train",
}
SAME_WITH_KERAS = {
    "python.ops.rnn_cell_impl.LSTMCell": "nn.rnn_cell.LSTMCell",
    "python.layers.base.InputSpec": "keras.layers.InputSpec",
    "python.keras.optimizer_v2.adam.Adam": "keras.optimizers.Adam",
    "contrib.keras.api.keras.layers.Dense": "keras.layers.Dense",
    "contrib.rnn.python.ops.lstm_ops.LSTMBlockCell": "contrib.rnn.LSTMBlockCell",
    "contrib.seq2seq.python.ops.helper.Helper": "contrib.seq2seq.Helper",
}


@pytest.mark.parametrize(
    ("inner", "public"),
    [
        *SAME.items(),
        *(pytest.param(*pair, marks=pytest.mark.keras) for pair in SAME_WITH_KERAS.items()),
    ],
)
def test_an_inner_name_is_its_public_name(inner, public):
    assert imported(inner) is operator.attrgetter(public)(tf)


def test_private_names_that_have_no_public_one():
    variable = imported("python.ops.variable_scope.variable")(1.0, name="v")
    assert isinstance(variable, imported("python.ops.variables.RefVariable"))
    swapped = imported("python.ops.rnn._transpose_batch_time")(tf.zeros([2, 3, 4]))
    assert swapped.shape.as_list() == [3, 2, 4]
    assert (
        imported("contrib.tpu.python.tpu.tpu_function.get_tpu_context")().number_of_shards is None
    )
    assert imported("python.ops.rnn_cell_impl._WEIGHTS_VARIABLE_NAME") == "kernel"
    assert imported("python.ops.rnn_cell_impl._concat")(2, 3, static=True) == [2, 3]


@pytest.mark.keras
def test_private_names_of_keras_and_the_cells():
    zeros = imported("python.ops.rnn_cell_impl._zero_state_tensors")((2, 3), 4, tf.float32)
    assert [state.shape.as_list() for state in zeros] == [[4, 2], [4, 3]]
    assert imported("python.keras.utils.conv_utils.conv_output_length")(7, 3, "valid", 2) == 3
    with pytest.raises(TypeError):
        imported("python.ops.rnn_cell_impl.assert_like_rnncell")("cell", 1)


def test_star_imports():
    names = {}
    exec("from tfbridge.v1.python.ops.array_ops import *", names)
    exec("from tfbridge.v1.contrib.layers.python.layers.regularizers import *", names)
    assert (names["unstack"], names["l2_regularizer"]) == (
        tf.unstack,
        tf.contrib.layers.l2_regularizer,
    )


def test_what_1_15_lacks_is_absent():
    assert not hasattr(module_at("python.ops.array_ops"), "pack_")
    assert not hasattr(module_at("python.ops.rnn_cell_impl"), "_like_rnncell")
    assert not hasattr(tf.contrib.signal, "dct")


@pytest.mark.overlay
def test_a_scripts_replacement_of_a_public_name_does_not_reach_the_inner_one(monkeypatch):
    original = tf.gradients
    monkeypatch.setattr(tf, "gradients", lambda *args: None)
    assert look_up("python.ops.gradients", "gradients") is original


@pytest.mark.overlay
def test_public_names_do_not_read_the_inventory(monkeypatch):
    monkeypatch.setattr(inventory, "members", None)
    assert look_up("train", "Saver") is tf.train.Saver
    assert look_up("contrib", "layers") is tf.contrib.layers
    assert look_up("contrib.layers", "flatten") is tf.contrib.layers.flatten
