"""`step.minimize` returns the global norm of the gradients."""

import numpy as np
import pytest
import tensorflow as tf

from tfbridge import LoopSession

from support import KERAS_3, TF1, close_to, sgd


def test_it_is_taken_before_clipping_and_is_zero_under_eval(any_mode):
    with LoopSession(mode=any_mode, clip_norm=1.0) as loop:
        a, b = tf.Variable([1.0, 1.0]), tf.Variable(1.0)

        @loop.step
        def fit(step, x):
            return {"norm": step.minimize(tf.reduce_sum(a * x[:2]) + b * x[2], "sgd", [a, b])}

        assert fit.train(np.float32([3, 4, 12]))["norm"] == close_to(13)
        assert fit.train(np.float32([3e30, 4e30, 0]))["norm"] == close_to(5e30)
        assert fit.eval(np.float32([3, 4, 12]))["norm"] == 0


def test_repeated_rows_are_summed_first(loop):
    table, optimizer = tf.Variable(np.ones((4, 1), np.float32)), sgd()

    @loop.step
    def fit(step, rows):
        return {"norm": step.minimize(tf.reduce_sum(tf.gather(table, rows)), optimizer, table)}

    assert fit.train(np.array([0, 0, 0, 2, 2, 2, 2]))["norm"] == close_to(5)


@pytest.mark.skipif(TF1, reason="Its Keras has another LossScaleOptimizer")
def test_a_loss_scale_is_taken_out():
    weight, inner = (tf.keras.Variable if KERAS_3 else tf.Variable)(3.0), tf.keras.optimizers.SGD()
    optimizer = tf.keras.mixed_precision.LossScaleOptimizer(inner)
    with LoopSession() as loop:
        fit = loop.step(lambda step: {"norm": step.minimize(weight * weight, optimizer, weight)})
        assert fit.train()["norm"] == close_to(6)
