"""The optimizers of contrib.opt that update within the graph."""

import numpy as np
import pytest
from test_contrib_rnn import digest, quick_session, wave

import tfbridge.v1 as tf


def sgd():
    return tf.train.GradientDescentOptimizer(0.1)


def fading(step):
    return 0.5  # The step is read while it is being counted, so its value would be a race.


OPTIMIZERS = {
    "AdamW": lambda opt: opt.AdamWOptimizer(0.05, 0.1, 0.8, 0.9, 0.01),
    "MomentumW": lambda opt: opt.MomentumWOptimizer(0.05, 0.1, 0.8, use_nesterov=True),
    "extended": lambda opt: opt.extend_with_decoupled_weight_decay(tf.train.AdagradOptimizer)(
        0.05, learning_rate=0.1
    ),
    "LazyAdam": lambda opt: opt.LazyAdamOptimizer(0.1, 0.8, 0.9, 0.01),
    "Nadam": lambda opt: opt.NadamOptimizer(0.1, 0.8, 0.9, 0.01),
    "AdaMax": lambda opt: opt.AdaMaxOptimizer(0.1, 0.8, 0.9, 0.01),
    "AdamGS": lambda opt: opt.AdamGSOptimizer(tf.constant(3), 0.1, 0.8, 0.9, 0.01),
    "LazyAdamGS": lambda opt: opt.LazyAdamGSOptimizer(tf.constant(3), 0.1, 0.8, 0.9, 0.01),
    "LARS": lambda opt: opt.LARSOptimizer(0.1, 0.8, 0.05, 0.5, 0.01, "L", ["dense_1"], True),
    "AddSign": lambda opt: opt.AddSignOptimizer(0.1, 1.5, 0.8, fading),
    "PowerSign": lambda opt: opt.PowerSignOptimizer(0.1, 3.0, 0.8),
    "RegAdagrad": lambda opt: opt.RegAdagradOptimizer(0.1, 0.3),
    "MovingAverage": lambda opt: opt.MovingAverageOptimizer(sgd(), 0.7),
    "Multitask": lambda opt: opt.MultitaskOptimizerWrapper(tf.train.MomentumOptimizer(0.1, 0.8)),
}


def model(sparse_resource=True):
    """Pairs of fed gradients, dense and sparse, with variables of both kinds; and three feeds."""
    values, rows = tf.placeholder(tf.float32, [3, 2]), tf.placeholder(tf.int32, [3])
    sparse = tf.IndexedSlices(values, rows, tf.constant([3, 2]))
    kinds = [("dense", values, False), ("dense", values, True), ("sparse", sparse, False)]
    kinds += [("sparse", sparse, True)] * sparse_resource
    pairs = [
        (gradient, tf.Variable(wave(3, 2), name=name, use_resource=resource))
        for name, gradient, resource in kinds
    ]
    named = [[0, 1, 2], [2, 0, 2], [1, 1, 0]]
    feeds = [{values: wave(3, 2, phase=2 * n + 1) * (n != 1), rows: named[n]} for n in range(3)]
    return pairs, feeds


def state_after(train, feeds):
    with quick_session() as session:
        session.run(tf.global_variables_initializer())
        for feed in feeds:
            session.run(train, feed)
        state = session.run({variable.name: variable for variable in tf.global_variables()})
    return {name: digest(value) if value.ndim else value for name, value in state.items()}


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_three_steps(name, like_1_15):
    # On 1.15 the two that go by signs have no sparse update for resource variables.
    pairs, feeds = model(sparse_resource="Sign" not in name)
    optimizer = OPTIMIZERS[name](tf.contrib.opt)
    train = optimizer.apply_gradients(pairs, tf.train.get_or_create_global_step())
    like_1_15(state_after(train, feeds), atol=1e-5)


def test_only_apply_gradients_heeds_the_list_of_decayed_variables(like_1_15, caplog):
    a, b, c, d = (tf.Variable([1.0], name=name) for name in "abcd")
    optimizer = tf.contrib.opt.MomentumWOptimizer(0.5, 0.0, 0.0)
    train = [
        optimizer.apply_gradients([(tf.ones([1]), a), (tf.ones([1]), b)], decay_var_list=[a]),
        optimizer.minimize(c + d, var_list=[c, d], decay_var_list=[c]),
    ]
    like_1_15(state_after(train, [{}]))
    assert tf.__version__.startswith("1.") or "decay_var_list" in caplog.text


def test_clipped_variables_and_paused_accumulators(like_1_15):
    pairs, feeds = model()
    axes = {variable: [1] for _, variable in pairs[1:]}
    adagrad = tf.contrib.opt.RegAdagradOptimizer(0.1)
    with adagrad.avoid_updating_slots():
        train = tf.contrib.opt.VariableClippingOptimizer(adagrad, axes, 0.6).apply_gradients(pairs)
    like_1_15(state_after(train, feeds), atol=1e-5)


def test_the_swapping_saver_writes_the_average_under_the_variables_name(tmp_path):
    weight = tf.Variable(1.0, name="weight")
    optimizer = tf.contrib.opt.MovingAverageOptimizer(sgd(), 0.75)
    with pytest.raises(RuntimeError):
        optimizer.swapping_saver()
    train = optimizer.minimize(4 * weight)
    with pytest.raises(ValueError, match="ExponentialMovingAverage"):
        optimizer.swapping_saver([weight])
    with quick_session() as session:
        session.run(tf.global_variables_initializer())
        session.run(train)
        path = optimizer.swapping_saver().save(session, str(tmp_path / "model"))
    saved = [
        tf.train.load_variable(path, f"weight{end}") for end in ("", "/ExponentialMovingAverage")
    ]
    np.testing.assert_allclose(saved, [0.9, 0.6], rtol=1e-6)


def test_clipping_by_the_global_norm():
    pairs = [(tf.constant([3.0, 4.0]), "a"), (None, "b"), (tf.zeros([1]), "c")]
    clipped, norm = tf.contrib.opt.clip_gradients_by_global_norm(pairs, 1.0)
    assert clipped[1] == (None, "b")
    with quick_session():
        np.testing.assert_allclose([*clipped[0][0].eval(), norm.eval()], [0.6, 0.8, 5], rtol=1e-6)
