"""contrib.rnn and the sequence decoders and losses."""

import itertools

import numpy as np
import pytest

import tfbridge.v1 as tf


def wave(*shape, phase=0.0):
    return np.sin(1.7 * np.arange(np.prod(shape)) + phase).reshape(shape).astype(np.float32)


def steps(count=2):
    return [tf.constant(wave(2, 3, phase=step)) for step in range(count)]


def digest(array):
    """Two numbers that depend on each element and its place."""
    return [list(array.shape), np.abs(array).sum(), (array * wave(*array.shape, phase=1)).sum()]


def quick_session():
    """Optimizing a graph as small as these takes longer than running it."""
    config = tf.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = tf.OptimizerOptions.L0
    return tf.Session(config=config)


def observe(results):
    """Variables, collections, random ops and constant starts; then results and gradients."""
    graph = tf.get_default_graph()
    variables = tf.global_variables()
    tensors = tf.nest.flatten(results)
    loss = tf.add_n([tf.reduce_sum(tf.sin(tensor + 1)) for tensor in tensors])
    gradients = tf.gradients(loss, variables, unconnected_gradients="zero")
    gradients = [tf.convert_to_tensor(gradient) for gradient in gradients]
    random_ops = [op for op in graph.get_operations() if op.type.startswith("Random")]
    with quick_session() as session:
        # With every draw fixed, a start shows its initializer's range.
        draws = {
            op.outputs[0]: np.abs(wave(*op.outputs[0].shape.as_list(), phase=n))
            for n, op in enumerate(random_ops)
            if "Initializer" in op.name
        }
        starts = session.run([v.initial_value for v in variables], draws)
        moved = {v.initial_value: s + wave(*s.shape) / 4 for v, s in zip(variables, starts)}
        session.run([v.initializer for v in variables], moved)
        values, gradients = session.run([tensors, gradients])
    return {
        "variables": [
            [v.name, digest(s), digest(g)] for v, s, g in zip(variables, starts, gradients)
        ],
        "trainable": len(tf.trainable_variables()),
        "model": len(tf.model_variables()),
        "random": [op.type for op in random_ops],
        "results": [digest(value) for value in values],
    }


def basic(rnn):
    return rnn.BasicRNNCell(3)


CELLS = {
    "core": lambda rnn: rnn.MultiRNNCell(
        [rnn.BasicLSTMCell(3), rnn.ResidualWrapper(rnn.GRUCell(3)), rnn.LSTMCell(2)]
    ),
    "layer norm": lambda rnn: rnn.LayerNormBasicLSTMCell(3),
    "layer norm options": lambda rnn: rnn.LayerNormBasicLSTMCell(
        3, 0.5, None, tf.nn.elu, True, 2.0, 0.1, dropout_keep_prob=0.7, dropout_prob_seed=4
    ),
    "layer norm off": lambda rnn: rnn.LayerNormBasicLSTMCell(2, layer_norm=False),
    "nas": lambda rnn: rnn.NASCell(3),
    "nas options": lambda rnn: rnn.NASCell(3, num_proj=2, use_bias=True),
    "lstm block": lambda rnn: rnn.LSTMBlockCell(2),
    "lstm block options": lambda rnn: rnn.LSTMBlockCell(2, 0.3, cell_clip=0.1, use_peephole=True),
    "gru block": lambda rnn: rnn.MultiRNNCell([rnn.GRUBlockCell(2), rnn.GRUBlockCellV2(2)]),
    "input projection": lambda rnn: rnn.InputProjectionWrapper(basic(rnn), 2, tf.tanh),
    "output projection": lambda rnn: rnn.OutputProjectionWrapper(basic(rnn), 2),
    "highway": lambda rnn: rnn.HighwayWrapper(basic(rnn)),
    "highway options": lambda rnn: rnn.HighwayWrapper(basic(rnn), False, 0.5),
    "attention": lambda rnn: rnn.AttentionCellWrapper(rnn.BasicLSTMCell(2), 2),
    "attention options": lambda rnn: rnn.AttentionCellWrapper(basic(rnn), 3, 2, 4, 5, False),
}


@pytest.mark.keras
@pytest.mark.parametrize("name", CELLS)
def test_cell(name, like_1_15):
    cell = CELLS[name](tf.contrib.rnn)
    results = tf.contrib.rnn.static_rnn(cell, steps(), dtype=tf.float32)
    sizes = [tf.nest.flatten(cell.state_size), cell.output_size]
    like_1_15([sizes, observe(results)], rtol=1e-3, atol=1e-4)


@pytest.mark.keras
def test_cells_in_a_dynamic_loop(like_1_15):
    rnn = tf.contrib.rnn
    cell = rnn.NASCell(2)
    cell = rnn.EmbeddingWrapper(rnn.OutputProjectionWrapper(cell, 2), 4, 3)
    symbols = tf.constant([[[0], [3], [1]], [[2], [2], [0]]])
    state = tf.nest.map_structure(lambda s: s + 0.1, cell.zero_state(2, tf.float32))
    like_1_15(observe(tf.nn.dynamic_rnn(cell, symbols, [3, 2], state)), atol=1e-4)


@pytest.mark.keras
@pytest.mark.parametrize("name", ["stack_bidirectional_rnn", "stack_bidirectional_dynamic_rnn"])
def test_stack(name, like_1_15):
    rnn = tf.contrib.rnn
    forward, backward = ([rnn.BasicRNNCell(2), rnn.BasicRNNCell(1)] for _ in range(2))
    inputs = tf.stack(steps(), 1) if "dynamic" in name else steps()
    start = [tf.ones([2, 2]), tf.ones([2, 1])]
    stack = getattr(rnn, name)
    with pytest.raises(ValueError, match="initial_states_bw"):
        stack(forward, backward, inputs, initial_states_bw=start[:1])
    results = stack(forward, backward, inputs, start, dtype=tf.float32, sequence_length=[2, 1])
    like_1_15(observe(results), atol=1e-4)


@pytest.mark.keras
def test_the_private_linear_function(like_1_15):
    from tfbridge.v1.contrib.rnn.python.ops.core_rnn_cell import _linear

    with tf.variable_scope("first"):
        hidden = _linear(steps(), 2, True, tf.ones_initializer(), tf.constant_initializer(0.5))
    like_1_15(observe(_linear(hidden, 1, False)), atol=1e-4)


def feed_back(output, step):
    return output * float(step + 1)


DECODERS = {
    "plain": lambda s, cell: s.rnn_decoder(steps(), tf.ones([2, 3]), cell),
    "loop": lambda s, cell: s.rnn_decoder(steps(3), tf.ones([2, 3]), cell, feed_back, "own"),
    "basic": lambda s, cell: s.basic_rnn_seq2seq(steps(), steps(), cell),
    "basic, wrapped": lambda s, cell: s.basic_rnn_seq2seq(
        steps(),
        steps(),
        tf.contrib.rnn.OutputProjectionWrapper(tf.contrib.rnn.MultiRNNCell([cell]), 2),
    ),
    "tied": lambda s, cell: s.tied_rnn_seq2seq(steps(), steps(), cell, feed_back),
    "embedding": lambda s, cell: s.embedding_rnn_decoder(
        [[0, 1], [3, 2]], tf.ones([2, 3]), cell, 4, 2
    ),
    "embedding, fed": lambda s, cell: s.embedding_rnn_decoder(
        [[0, 1], [3, 2]], tf.ones([2, 3]), cell, 4, 2, (wave(3, 4), wave(4)), True, False
    ),
}


@pytest.mark.keras
@pytest.mark.parametrize("name", DECODERS)
def test_decoder(name, like_1_15):
    results = DECODERS[name](tf.contrib.legacy_seq2seq, basic(tf.contrib.rnn))
    like_1_15(observe(results), atol=1e-4)


def squared(labels, logits):
    return (logits[:, 0] - tf.cast(labels, tf.float32)) ** 2


def loss_inputs():
    weights = [[1.0, 0.5, 0.0], [0.0, 0.0, 0.0], [2.0, 1.0, 0.0]]
    targets = [[0, 1, 1], [1, 0, 0], [1, 1, 0]]
    return tf.constant(wave(3, 3, 2)), tf.constant(targets), tf.constant(weights)


def with_gradients(losses, logits):
    with tf.Session() as session:
        gradients = session.run([tf.gradients(loss, logits)[0] for loss in losses])
        return [session.run(losses), [digest(gradient) for gradient in gradients]]


def test_sequence_loss(like_1_15):
    inputs = loss_inputs()
    sequence_loss = tf.contrib.seq2seq.sequence_loss
    losses = [sequence_loss(*inputs), sequence_loss(*inputs, softmax_loss_function=squared)]
    for flags in itertools.product([False, True], repeat=4):
        if (flags[0] and flags[2]) or (flags[1] and flags[3]):
            with pytest.raises(ValueError, match="sum_over"):
                sequence_loss(*inputs, *flags)
        else:
            losses.append(sequence_loss(*inputs, *flags))
    with pytest.raises(ValueError, match=r"(?i)logits"):
        sequence_loss(inputs[0][0], *inputs[1:])
    like_1_15(with_gradients(losses, inputs[0]))


def test_legacy_sequence_losses(like_1_15):
    inputs = loss_inputs()
    lists = [tf.unstack(tensor, axis=1) for tensor in inputs]
    legacy = tf.contrib.legacy_seq2seq
    losses = [legacy.sequence_loss_by_example(*lists), legacy.sequence_loss(*lists)]
    losses.append(legacy.sequence_loss_by_example(*lists, False, squared))
    losses += [legacy.sequence_loss(*lists, flag, not flag) for flag in (False, True)]
    with pytest.raises(ValueError, match="weights"):
        legacy.sequence_loss_by_example(*lists[:2], lists[2][1:])
    like_1_15(with_gradients(losses, inputs[0]))
