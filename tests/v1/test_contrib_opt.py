"""ScipyOptimizerInterface, on problems whose answers are known."""

import numpy as np
import pytest

import tfbridge.v1 as tf


@pytest.fixture
def session():
    with tf.Session() as session:
        yield session


def optimizer(loss, **options):
    return tf.contrib.opt.ScipyOptimizerInterface(loss, **options)


def solve(session, loss, **options):
    built = optimizer(loss, **options)
    session.run(tf.global_variables_initializer())
    built.minimize(session)


def test_fit_with_feeds_and_callbacks(session):
    x = tf.placeholder(tf.float32, [None, 2])
    kernel, bias = tf.Variable(tf.zeros([2, 1])), tf.Variable(1.0)
    unused = tf.Variable([7.0])
    loss = tf.reduce_mean((x @ kernel + bias - (x @ [[2.0], [-3.0]] + 0.5)) ** 2)
    built = optimizer(loss, options={"maxiter": 50, "ftol": np.finfo(float).eps})
    session.run(tf.global_variables_initializer())
    session.graph.finalize()
    seen, steps = [], []
    built.minimize(
        feed_dict={x: [[0, 0], [1, 0], [0, 1]]},
        fetches=[loss, bias],
        loss_callback=lambda *values: seen.append(values),
        step_callback=steps.append,
    )
    assert seen[0] == pytest.approx(((0.5**2 + 1.5**2 + 3.5**2) / 3, 1.0))
    assert seen[-1] == pytest.approx((0, 0.5), abs=1e-3)
    assert steps[-1] == pytest.approx([2, -3, 0.5, 7], abs=1e-3)
    assert kernel.eval().ravel() == pytest.approx([2, -3], abs=1e-3)
    assert unused.eval() == [7]


def test_the_path_is_that_of_1_15(session, like_1_15):
    x = tf.Variable([-1.2, 1.0])
    loss = 10 * (x[1] - x[0] ** 2) ** 2 + (1 - x[0]) ** 2
    built = optimizer(loss, options={"maxiter": 5})
    session.run(x.initializer)
    losses = []
    built.minimize(session, fetches=[loss], loss_callback=losses.append)
    like_1_15([losses, x.eval()], rtol=1e-3)


def test_bounds_and_var_list(session):
    a, b, c, fixed = (tf.Variable(tf.zeros([2])) for _ in range(4))
    loss = tf.reduce_sum((tf.stack([a, b, c, fixed]) - [3.0, -3.0]) ** 2)
    bounds = {a: (-1, 2), b: ([0, -2], [1, np.inf])}
    solve(session, loss, var_list=[a, b, c], var_to_bounds=bounds)
    expected = [[2, -1], [1, -2], [3, -3], [0, 0]]
    np.testing.assert_allclose(session.run([a, b, c, fixed]), expected, atol=1e-4)


def test_constraints(session):
    x = tf.Variable([5.0, 5.0, 5.0])
    constraints = {"equalities": [x[0] + x[1] - 2], "inequalities": [x[2] - 1, 9 - x[0]]}
    solve(session, tf.reduce_sum(x**2), method="SLSQP", **constraints)
    assert x.eval() == pytest.approx([1, 1, 1], abs=1e-3)


def test_sparse_gradients_in_float64(session):
    table = tf.Variable(np.ones((3, 1)))
    solve(session, tf.reduce_sum((tf.gather(table, [0, 2]) - 4) ** 2), method="BFGS")
    assert table.eval().ravel() == pytest.approx([4, 1, 4])


def test_a_subclass_gives_its_own_search(session):
    class OneStep(tf.contrib.opt.ExternalOptimizerInterface):
        def _minimize(self, initial_val, loss_grad_func, optimizer_kwargs, **rest):
            return initial_val - optimizer_kwargs["rate"] * loss_grad_func(initial_val)[1]

    x = tf.Variable(3.0)
    session.run(x.initializer)
    OneStep(x**2, rate=0.25).minimize(session)
    assert x.eval() == 1.5


def test_bounds_cannot_bypass_the_interface(session):
    with pytest.raises(ValueError, match="var_to_bounds"):
        solve(session, tf.Variable(1.0) ** 2, bounds=[(0, 1)])


@pytest.mark.overlay
def test_resource_variables_move(session):
    x, y = tf.Variable(0.0, use_resource=True), tf.Variable(0.0)
    solve(session, (x - 2) ** 2 + (y - x - 1) ** 2)
    assert session.run([x, y]) == pytest.approx([2, 3], abs=1e-3)


@pytest.mark.overlay
def test_a_vector_constraint_is_refused(session):
    x = tf.Variable([1.0, 2.0])
    with pytest.raises(ValueError, match=r"shape \(2,\)"):
        solve(session, tf.reduce_sum(x**2), inequalities=[x - 1], method="SLSQP")
