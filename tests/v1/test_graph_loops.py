"""Penalties and seeded draws that are made inside `dynamic_rnn`'s loop."""

import numpy as np
import pytest

import tfbridge.v1 as tf

pytestmark = pytest.mark.keras


def test_a_scopes_penalties_can_be_fetched():
    regularizer = tf.contrib.layers.l2_regularizer(0.1)
    with tf.variable_scope("model", regularizer=regularizer):
        tf.nn.dynamic_rnn(tf.nn.rnn_cell.GRUCell(2), tf.ones([1, 3, 2]), dtype=tf.float32)
    penalties, variables = tf.losses.get_regularization_losses(), tf.global_variables()
    assert [p.name for p in penalties] == [
        f"{v.op.name}/Regularizer/l2_regularizer:0" for v in variables
    ]
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        penalties, values = session.run([penalties, variables])
    np.testing.assert_allclose(penalties, [0.05 * (v**2).sum() for v in values], rtol=1e-5)


def dropped(seed, **options):
    cell = tf.nn.rnn_cell.DropoutWrapper(tf.nn.rnn_cell.GRUCell(4), 0.9, 0.5, seed=seed)
    return tf.nn.dynamic_rnn(cell, tf.ones([2, 12, 3]), dtype=tf.float32, **options)[0]


def test_seeded_masks_come_in_the_order_of_the_steps(like_1_15):
    # 1.15 itself keeps to that order for certain only if its iterations do not overlap.
    outputs = dropped(1, parallel_iterations=1 if tf.__version__.startswith("1.") else 32)
    gradients = tf.gradients(outputs, tf.global_variables())
    with tf.Session() as session:
        session.run([v.initializer for v in tf.global_variables()])
        session.run([v.assign(tf.fill(v.shape, 0.1)) for v in tf.global_variables()])
        values, gradients = session.run([outputs, gradients])
    like_1_15([values != 0, [gradient.sum() for gradient in gradients]])


def test_a_loop_without_seeds_still_overlaps():
    tf.set_random_seed(1)
    dropped(None)
    entries = [op for op in tf.get_default_graph().get_operations() if op.type == "Enter"]
    assert {op.get_attr("parallel_iterations") for op in entries} == {32}
