"""`loop.run` gives the loss from before the update, and takes the feeds that steps take."""

import numpy as np
import pytest
import scipy.sparse
import tensorflow as tf

from tfbridge import LoopSession
from tfbridge.errors import BatchError

from support import TF1, close_to, warnings_seen

v1 = tf.compat.v1
STEPS = 200


@pytest.fixture(params=["session"] if TF1 else ["session", "function"])
def graph_loop(request, graph):
    with LoopSession(graph=graph, mode=request.param) as loop:
        yield loop


def slowly(value):
    """The same value, late enough for an update to overtake whatever waits for it."""
    delay = v1.placeholder_with_default(np.zeros((40, 40), "float32"), None)
    for _ in range(4):
        delay = delay @ delay
    return value + tf.reduce_sum(delay)


def plain(loss, optimizer):
    return [loss, optimizer.minimize(loss, v1.train.get_or_create_global_step())]


def in_a_branch(loss, optimizer):
    pairs, flag = optimizer.compute_gradients(loss), v1.placeholder_with_default(True, ())
    return [loss, v1.cond(flag, lambda: optimizer.apply_gradients(pairs), tf.no_op)]


def as_one_tensor(loss, optimizer):
    with tf.control_dependencies([optimizer.minimize(loss)]):
        return [tf.identity(loss)]


@pytest.mark.parametrize("form", [plain, as_one_tensor])
@pytest.mark.parametrize("use_resource", [False, True])
def test_the_loss_is_from_before_the_update(graph_loop, form, use_resource):
    weight = v1.Variable(0.0, use_resource=use_resource)
    fetches = form(slowly(1.0) + tf.reshape(weight, ()), v1.train.GradientDescentOptimizer(1.0))
    losses = [graph_loop.run(fetches)[0] for _ in range(3)]
    built = graph_loop.stats
    losses += [graph_loop.run(fetches)[0] for _ in range(STEPS - 3)]
    assert (losses, graph_loop.stats) == (list(range(1, 1 - STEPS, -1)), built)


@pytest.mark.skipif(
    not TF1, reason="a branch of control flow v2 cannot update a reference variable"
)
def test_an_update_in_a_branch(graph_loop):
    fetches = in_a_branch(slowly(1.0) + v1.Variable(0.0), v1.train.GradientDescentOptimizer(1.0))
    assert [graph_loop.run(fetches)[0] for _ in range(STEPS)] == list(range(1, 1 - STEPS, -1))


def test_a_regularizer_in_a_finalized_graph_with_a_step_counter(graph_loop):
    weight, x = v1.Variable([1.0], use_resource=False), v1.placeholder(tf.float32, ())
    with tf.control_dependencies([slowly(0.0)]):
        loss = tf.nn.l2_loss(weight) + x
    fetches = dict(zip("ab", plain(loss, v1.train.GradientDescentOptimizer(0.01))))
    graph_loop.run(v1.global_variables_initializer())
    graph_loop.run(weight)
    graph_loop.graph.finalize()
    losses = [graph_loop.run(fetches, {x: 1})["a"] for _ in range(STEPS)]
    assert losses == close_to(1 + 0.99 ** (2 * np.arange(STEPS)) / 2)
    assert graph_loop.run(v1.train.get_global_step()) == STEPS
    assert graph_loop.graph.finalized


def test_a_graph_that_is_in_order_does_not_grow(graph_loop):
    weight = v1.Variable(1.0, use_resource=False)
    fetches = plain((weight - 3) ** 2, v1.train.GradientDescentOptimizer(0.25))
    graph_loop.run(weight)
    ops = len(graph_loop.graph.get_operations())
    assert [graph_loop.run(fetches)[0] for _ in range(2)] == [4, 1]
    assert len(graph_loop.graph.get_operations()) == ops


@pytest.mark.parametrize("value", [[0.5, 2], np.array([1.0, 2.5]), np.array([2**40, 1])], ids=str)
def test_a_number_that_an_integer_placeholder_cannot_hold(graph_loop, value):
    ids = v1.placeholder(tf.int32, [None], name="ids")
    total = tf.reduce_sum(ids)
    assert [graph_loop.run(total, {ids: np.array([1.0, 2.0])}) for _ in range(2)] == [3, 3]
    with warnings_seen() as seen:
        for key in (ids, "ids:0"):
            graph_loop.run(total, {key: value})
    assert ["ids:0 is int32" in message for message in seen] == [True]


@pytest.mark.parametrize(
    ("rows", "sums"),
    [
        ([[1, 2], [3]], [3, 3]),
        ([[1], [2]], [1, 2]),
        ([[], []], [0, 0]),
        (np.eye(2, dtype=int), [1, 1]),
    ],
)
def test_lists_for_a_ragged_placeholder(graph_loop, rows, sums):
    given = v1.ragged.placeholder(tf.int32, 1, [])
    assert graph_loop.run(tf.reduce_sum(given, 1), {given: rows}).tolist() == sums


def test_a_ragged_feed_of_the_wrong_depth(graph_loop):
    given = v1.ragged.placeholder(tf.int32, 2, [])
    assert graph_loop.run(tf.reduce_sum(given), {given: [[[1], [2, 3]], []]}) == 6
    with pytest.raises(BatchError, match="one list for each row"):
        graph_loop.run(tf.reduce_sum(given), {given: [1, 2]})


def test_a_scipy_matrix_for_a_sparse_placeholder(graph_loop):
    given = v1.sparse_placeholder(tf.float32)
    matrix = scipy.sparse.csr_matrix(np.eye(2))
    assert graph_loop.run(tf.sparse.to_dense(given), {given: matrix}).tolist() == [[1, 0], [0, 1]]
