"""On 1.15 a recurrent step has the graph's own loops where they are right, and is right anyway."""

import numpy as np
import pytest
import tensorflow as tf

import tfbridge
from tfbridge.errors import StepError

from support import EAGER, TF1, close_to, layers, sgd

pytestmark = pytest.mark.skipif(not TF1 or EAGER, reason="Only a 1.15 session has these loops")
v1 = tf.compat.v1
ONES = np.ones((1, 3, 1), "float32")


def loops_in(graph):
    """Which kinds of loop the graph's functions have."""
    ops = {node.op for f in graph.as_graph_def().library.function for node in f.node_def}
    return {
        "own" if op == "LoopCond" else "v2" for op in ops & {"LoopCond", "While", "StatelessWhile"}
    }


class Scaling(layers.Layer):
    """A cell with state = weight * state + x. From 0, three ones give weight² + weight + 1."""

    state_size = 1

    def __init__(self, at_each_time=lambda: None):
        super().__init__()
        self.weight, self.at_each_time = (
            self.add_weight("weight", (), initializer="ones"),
            at_each_time,
        )

    def call(self, x, states):
        self.at_each_time()
        state = self.weight * states[0] + x
        return state, [state]


def test_a_masked_layer_trains_as_a_placeholder_graph_does(graph):
    random = np.random.RandomState(0)
    x, y = random.rand(4, 5, 2).astype("f"), random.rand(4, 1).astype("f")
    x[1, 3:] = 0
    model = tf.keras.Sequential([layers.Masking(input_shape=(None, 2)), layers.SimpleRNN(1)])
    with tfbridge.LoopSession(model, "mse", sgd()) as loop:
        start = model.get_weights()
        loss = tf.reduce_mean((model.output - y) ** 2)
        gradients, expected = tf.gradients(loss, model.weights), []
        for _ in range(3):
            value, slopes = loop.session.run([loss, gradients], {model.input: x})
            model.set_weights([w - 0.1 * g for w, g in zip(model.get_weights(), slopes)])
            expected.append(value)
        model.set_weights(start)
        assert [r.loss for r in loop.train([(x, y)] * 3, steps_per_call=2)] == close_to(expected)
        assert "own" in loops_in(graph)


def test_the_loop_reads_the_weights_from_before_the_update_and_a_failure_leaves_them(graph):
    rnn, optimizer, loop = layers.RNN(Scaling()), sgd(), tfbridge.LoopSession()

    @loop.step
    def fit(step, x, long):
        unrelated = rnn(long)  # Nothing but its place in the code orders it before the update.
        loss = tf.debugging.check_numerics(tf.reduce_sum(rnn(x)), "bad")
        step.minimize(loss, optimizer, rnn)
        return {"loss": loss, "unrelated": unrelated[0, 0], "after": rnn.cell.weight * 1}

    long = np.ones((1, 2000, 1), "float32")
    assert dict(fit.train(ONES, long)) == close_to({"loss": 3, "unrelated": 2000, "after": 0.7})
    assert loops_in(graph) == {"own"}
    with pytest.raises(StepError, match="bad"):
        fit.train(ONES * np.nan, long)
    assert loop.run(rnn.cell.weight) == close_to(0.7)


def under_a_tape(step, rnn, x):
    with tf.GradientTape() as tape:
        y = rnn(x)
    return tape.gradient(y, rnn.cell.weight)


def second_derivative(step, rnn, x):
    (slope,) = tf.gradients(rnn(x), [rnn.cell.weight])
    return tf.gradients(slope, [rnn.cell.weight])[0]


def after_a_write(step, rnn, x):
    rnn.cell.weight.assign(2.0)
    return rnn(x)[0, 0]


@pytest.mark.parametrize(
    ("function", "expected"), [(under_a_tape, 3), (second_derivative, 2), (after_a_write, 7)]
)
def test_what_those_loops_would_get_wrong_has_control_flow_v2(graph, function, expected):
    rnn, loop = layers.RNN(Scaling()), tfbridge.LoopSession()
    assert loop.step(function).train(rnn, ONES).loss == close_to(expected)
    assert loops_in(graph) == {"v2"}


def test_a_cell_that_writes_does_so_at_each_time(graph):
    count = tf.Variable(0.0, use_resource=True)
    rnn, loop = layers.RNN(Scaling(lambda: count.assign_add(1.0))), tfbridge.LoopSession()
    assert loop.function(rnn)(ONES) == close_to(np.array([[3]]))
    assert loop.run(count) == 4  # Keras calls the cell once more, to learn its output's shape.


def test_dynamic_rnn_has_them_too(graph):
    cell, loop = v1.nn.rnn_cell.BasicRNNCell(1, tf.identity), tfbridge.LoopSession()
    with v1.variable_scope("", initializer=v1.ones_initializer(), use_resource=True):
        cell(tf.zeros((1, 1)), tf.zeros((1, 1)))

    @loop.function
    def sum_of_two(x):
        return v1.nn.dynamic_rnn(cell, x, sequence_length=[2], dtype=tf.float32)[1][0, 0]

    assert sum_of_two(ONES) == 2
    assert loops_in(graph) == {"own"}
