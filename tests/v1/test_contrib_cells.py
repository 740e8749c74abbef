"""The less usual cells of contrib.rnn, and the fused ones."""

import pytest
from test_contrib_rnn import observe, steps, wave

import tfbridge.v1 as tf

pytestmark = pytest.mark.keras

HALVES = tf.constant_initializer(0.5)
WINDOWS = {"feature_size": 2, "frequency_skip": 1}
BANDS = {"start_freqindex_list": [0, 1], "end_freqindex_list": [2, 3], **WINDOWS}
FAMILIES = {
    "independent": lambda rnn: [
        rnn.SRUCell(2, tf.nn.elu),
        rnn.IndRNNCell(2),
        rnn.IndyGRUCell(2),
        rnn.IndyLSTMCell(2, 0.3, tf.nn.elu, None, HALVES, tf.ones_initializer()),
    ],
    "update gate": lambda rnn: [
        rnn.UGRNNCell(2, HALVES, 0.3, tf.nn.elu),
        rnn.IntersectionRNNCell(3),
        rnn.IntersectionRNNCell(2, 2, HALVES, 0.3, tf.tanh),
        rnn.CompiledWrapper(rnn.UGRNNCell(2)),
    ],
    "coupled": lambda rnn: [
        rnn.CoupledInputForgetGateLSTMCell(3, layer_norm=True, norm_gain=2.0, norm_shift=0.1),
        rnn.CoupledInputForgetGateLSTMCell(3, True, HALVES, 2, 0.05, 2, 2, 0.3, False, tf.nn.elu),
    ],
    "grouped": lambda rnn: [rnn.GLSTMCell(2), rnn.GLSTMCell(6, HALVES, 3, 3, 0.3, tf.nn.elu)],
    "cudnn": lambda rnn: [
        tf.contrib.cudnn_rnn.CudnnCompatibleGRUCell(2),
        tf.contrib.cudnn_rnn.CudnnCompatibleLSTMCell(2),
    ],
}
SPECTRAL = {
    "time and frequency": lambda rnn: rnn.TimeFreqLSTMCell(2, True, 0.4, None, 2, 0.3, **WINDOWS),
    "grid": lambda rnn: rnn.GridLSTMCell(2, True, False, 0.4, num_frequency_blocks=[2], **WINDOWS),
    "grid joined": lambda rnn: rnn.GridLSTMCell(
        2, True, True, num_frequency_blocks=[1, 1], state_is_tuple=False, **BANDS
    ),
    "both ways": lambda rnn: rnn.BidirectionalGridLSTMCell(
        2,
        num_frequency_blocks=[2],
        couple_input_forget_gates=True,
        backward_slice_offset=1,
        **WINDOWS,
    ),
}


def some_state(sizes):
    flat = [
        tf.constant(wave(2, *tf.TensorShape(size).as_list(), phase=n))
        for n, size in enumerate(tf.nest.flatten(sizes))
    ]
    return tf.nest.pack_sequence_as(sizes, flat)


def one_step_of_each(cells, inputs):
    results = []
    for number, (cell, value) in enumerate(zip(cells, inputs)):
        with tf.variable_scope(f"case_{number}"):
            results.append(cell(value, some_state(cell.state_size)))
    sizes = [[str(cell.state_size), str(cell.output_size)] for cell in cells]
    return [sizes, observe(results)]


@pytest.mark.parametrize("family", FAMILIES)
def test_cells(family, like_1_15):
    cells = FAMILIES[family](tf.contrib.rnn)
    like_1_15(one_step_of_each(cells, steps(len(cells))), rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("name", SPECTRAL)
def test_cells_for_spectra(name, like_1_15):
    cell = SPECTRAL[name](tf.contrib.rnn)
    state = some_state(8 if name == "time and frequency" else cell.state_size)
    results = cell(steps()[0], state)
    like_1_15([str(cell.state_size), cell.output_size, observe(results)], rtol=1e-3, atol=1e-4)


def test_convolutional_cells(like_1_15):
    rnn = tf.contrib.rnn
    cells = [
        rnn.Conv1DLSTMCell(input_shape=[3, 2], output_channels=2, kernel_shape=[2], use_bias=False),
        rnn.Conv2DLSTMCell(input_shape=[3, 2, 1], output_channels=2, kernel_shape=[2, 3]),
        rnn.Conv3DLSTMCell(input_shape=[2, 2, 2, 1], output_channels=1, kernel_shape=[2, 1, 2]),
        rnn.ConvLSTMCell(1, [3, 2], 1, [3], skip_connection=True, forget_bias=0.3),
    ]
    inputs = [tf.constant(wave(2, *s)) for s in ([3, 2], [3, 2, 1], [2, 2, 2, 1], [3, 2])]
    like_1_15(one_step_of_each(cells, inputs), rtol=1e-3, atol=1e-4)


def test_the_phased_cell_in_a_loop(like_1_15):
    cell = tf.contrib.rnn.PhasedLSTMCell(4, True, 0.05, 0.6, False, 2.0, 5.0)
    times = tf.constant(7.0 * abs(wave(2, 3, 1)), tf.float64)
    inputs = times, tf.constant(wave(2, 3, 2))
    results = tf.nn.dynamic_rnn(cell, inputs, initial_state=some_state(cell.state_size))
    like_1_15(observe(results), rtol=1e-3, atol=1e-4)


def test_fused_cells(like_1_15):
    rnn, sequence = tf.contrib.rnn, tf.stack(steps(3))
    clipped = rnn.LSTMBlockFusedCell(2, 0.3, 0.4, True, name="clipped")
    start = some_state(rnn.LSTMStateTuple(2, 2))
    backwards = rnn.TimeReversedFusedRNN(rnn.LSTMBlockFusedCell(2))
    results = [
        clipped(sequence, start, sequence_length=[0, 2]),
        clipped(sequence, dtype=tf.float32),
        backwards(sequence, dtype=tf.float32, sequence_length=[3, 2], scope="back"),
        rnn.TimeReversedFusedRNN(rnn.FusedRNNCellAdaptor(rnn.GRUCell(2)))(
            steps(), start.h, scope="list"
        ),
        rnn.FusedRNNCellAdaptor(rnn.BasicRNNCell(2))(sequence, start.h, scope="static"),
        rnn.FusedRNNCellAdaptor(rnn.BasicRNNCell(2), True)(steps(), start.h, None, [1, 2]),
    ]
    forms = [
        [type(outputs) is list, type(state) is rnn.LSTMStateTuple] for outputs, state in results
    ]
    like_1_15([forms, observe(results)], rtol=1e-3, atol=1e-4)


def test_sizes_that_cannot_work_are_refused():
    rnn = tf.contrib.rnn
    with pytest.raises(ValueError, match="num_units"):
        rnn.GLSTMCell(3, number_of_groups=2)
    with pytest.raises(ValueError, match="num_in_proj"):
        rnn.IntersectionRNNCell(2)(steps()[0], some_state(2))
    with pytest.raises(ValueError, match="dtype"):
        rnn.LSTMBlockFusedCell(2)(tf.stack(steps()))


def test_the_private_linear_class_makes_its_variables_where_it_is_made(like_1_15):
    from tfbridge.v1.contrib.rnn.python.ops.core_rnn_cell import _Linear

    with tf.variable_scope("gates"):
        linear = _Linear(steps(), 2, True, tf.ones_initializer())
    like_1_15(observe(linear(steps())), atol=1e-4)
