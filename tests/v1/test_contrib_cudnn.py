"""contrib.cudnn_rnn.

1.15 runs its layers only on a GPU. So there the same weights go through its own converter into its
compatible cells, whose results are what the layers must give.
"""

import numpy as np
import pytest
from test_contrib_rnn import digest, quick_session, wave

import tfbridge.v1 as tf
from tfbridge.errors import UnsupportedArgumentError

pytestmark = pytest.mark.keras

TF1 = tf.__version__.startswith("1.")
CASES = {
    "LSTM": ("CudnnLSTM", 2, "unidirectional"),
    "GRU both ways": ("CudnnGRU", 2, "bidirectional"),
    "tanh": ("CudnnRNNTanh", 1, "unidirectional"),
    "relu": ("CudnnRNNRelu", 1, "unidirectional"),
}
LENGTHS = [3, 1]


def gate_by_gate(layer):
    weights = [wave(*s, phase=n) for n, s in enumerate(layer.canonical_weight_shapes)]
    return weights, [wave(*s, phase=n / 3) for n, s in enumerate(layer.canonical_bias_shapes)]


def compatible_cells(layer, inputs, start):
    """The layer's results, from ordinary cells under the names that its checkpoints have."""
    cudnn, rnn = tf.contrib.cudnn_rnn, tf.contrib.rnn
    make = {
        "lstm": cudnn.CudnnCompatibleLSTMCell,
        "gru": cudnn.CudnnCompatibleGRUCell,
        "rnn_tanh": rnn.BasicRNNCell,
        "rnn_relu": lambda units: rnn.BasicRNNCell(units, tf.nn.relu),
    }[layer.rnn_mode]
    cells = [make(2) for _ in start[0]]
    is_lstm = len(start) == 2
    states = [tf.constant(h) for h in start[0]]
    if is_lstm:
        states = [rnn.LSTMStateTuple(tf.constant(c), h) for c, h in zip(start[1], states)]
    how = {"sequence_length": LENGTHS, "time_major": True}
    if layer.num_dirs == 1:
        stack = rnn.MultiRNNCell(cells)
        outputs, ends = tf.nn.dynamic_rnn(stack, inputs, initial_state=tuple(states), **how)
    else:
        outputs, forward, backward = rnn.stack_bidirectional_dynamic_rnn(
            cells[::2], cells[1::2], inputs, states[::2], states[1::2], **how
        )
        ends = [state for pair in zip(forward, backward) for state in pair]
    return outputs, [tf.stack(part) for part in zip(*(e[::-1] if is_lstm else [e] for e in ends))]


@pytest.mark.parametrize("case", CASES)
def test_a_layer_computes_and_saves_what_the_compatible_cells_do(case, like_1_15):
    kind, depth, direction = CASES[case]
    layer = getattr(tf.contrib.cudnn_rnn, kind)(depth, 2, direction=direction)
    start = tuple(wave(*shape, phase=n) for n, shape in enumerate(layer.state_shape(2)))
    inputs = tf.constant(wave(3, 2, 3))
    results = layer(inputs, start, LENGTHS)
    names = [spec.name for spec in layer.saveable.specs]
    variables = [variable.name for variable in tf.trainable_variables()]
    weights, biases = gate_by_gate(layer)
    if TF1:
        with tf.Graph().as_default(), quick_session() as session:
            parts = layer.saveable.format_converter._cu_canonical_to_tf_canonical(
                *([tf.constant(array) for array in arrays] for arrays in (weights, biases))
            )
            saved, inputs = session.run(parts[0] + parts[1]), tf.constant(wave(3, 2, 3))
            with tf.variable_scope(layer.scope_name):
                results = compatible_cells(layer, inputs, start)
            by_name = {variable.op.name: variable for variable in tf.global_variables()}
            feed = {by_name[name]: value for name, value in zip(names, saved)}
            values = session.run(results, feed)
    else:
        with quick_session() as session:
            layer.kernel.load(np.concatenate([array.ravel() for array in weights + biases]))
            saved = session.run([spec.tensor for spec in layer.saveable.specs])
            values = session.run(results)
    arrays = saved + tf.nest.flatten(values)
    like_1_15([variables, names, [digest(array) for array in arrays]], rtol=1e-3, atol=1e-4)


@pytest.mark.overlay
@pytest.mark.parametrize("kind", ["CudnnLSTM", "CudnnGRU"])
def test_checkpoints_pass_between_a_trained_layer_and_the_cells(kind, tmp_path):
    path, inputs = str(tmp_path / "model"), wave(3, 2, 3)
    layer = getattr(tf.contrib.cudnn_rnn, kind)(1, 2, name="net")
    outputs, _ = layer(tf.constant(inputs), sequence_lengths=LENGTHS)
    train = tf.train.GradientDescentOptimizer(0.5).minimize(tf.reduce_sum(outputs))
    with quick_session() as session:
        session.run(tf.global_variables_initializer())
        untrained, _ = session.run(outputs), session.run(train)
        trained = session.run(outputs)
        assert trained.sum() < untrained.sum()
        tf.train.Saver().save(session, path)
        session.run(layer.kernel.initializer)
        tf.train.Saver([layer.saveable]).restore(session, path)
        np.testing.assert_allclose(session.run(outputs), trained, atol=1e-6)
    with tf.Graph().as_default(), quick_session() as session:
        zeros = [np.zeros(shape, np.float32) for shape in layer.state_shape(2)]
        with tf.variable_scope("net"):
            outputs, _ = compatible_cells(layer, tf.constant(inputs), zeros)
        tf.train.Saver().restore(session, path)
        np.testing.assert_allclose(session.run(outputs), trained, atol=1e-6)


@pytest.mark.overlay
def test_dropout_acts_between_layers_and_only_in_training():
    ones = tf.ones_initializer()
    layer = tf.contrib.cudnn_rnn.CudnnRNNRelu(2, 1, dropout=0.5, seed=1, kernel_initializer=ones)
    inputs = tf.placeholder(tf.float32, [None, None, 1])
    results = [layer(inputs, time_major=False, training=mode) for mode in (True, False)]
    with quick_session() as session:
        session.run(tf.global_variables_initializer())
        (dropped, _), (whole, [state]) = session.run(results, {inputs: np.ones([50, 1, 1])})
    assert set(dropped.ravel()) == {0, 2}
    assert whole.tolist() == [[[1]]] * 50
    assert state.shape == (50, 2, 1)


def test_a_shared_layer_is_saved_once(like_1_15):
    for reuse in (False, True):
        with tf.variable_scope("model", reuse=reuse):
            tf.contrib.cudnn_rnn.CudnnGRU(1, 2)(tf.zeros([3, 2, 3]))
    with tf.variable_scope("built"):
        tf.contrib.cudnn_rnn.CudnnRNNTanh(1, 2).build([3, 2, 3])
    saveables = tf.get_collection(tf.GraphKeys.SAVEABLE_OBJECTS)
    saved = [[one.name, one.specs[0].name] for one in saveables]
    like_1_15([saved, [variable.name for variable in tf.global_variables()]])


@pytest.mark.overlay
def test_what_is_not_supplied_is_refused():
    with pytest.raises(UnsupportedArgumentError, match="skip_input"):
        tf.contrib.cudnn_rnn.CudnnGRU(1, 2, "skip_input")
    with pytest.raises(TypeError, match=r"\(h, c\)"):
        tf.contrib.cudnn_rnn.CudnnLSTM(1, 2)(tf.zeros([3, 2, 3]), (tf.zeros([1, 2, 2]),))
