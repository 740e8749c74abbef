"""Initialization, and the session that a loop shares with Keras and the user."""

import numpy as np
import pytest
import tensorflow as tf

from tfbridge import LoopSession, TfBridgeError

from support import EAGER, close_to, column, needs_graph_keras, sgd, unit_model, weight_of

v1 = tf.compat.v1
ONE, ZERO = column(1), column(0)


def placeholder_graph():
    x, weight = v1.placeholder(tf.float32, [None]), v1.Variable(1.0, use_resource=False)
    loss = tf.reduce_mean((weight * x) ** 2)
    with tf.control_dependencies([loss]):
        return x, weight, loss, v1.train.GradientDescentOptimizer(0.1).minimize(loss)


def test_a_placeholder_graph_needs_no_initializer(graph):
    x, weight, loss, train = placeholder_graph()
    with LoopSession() as loop:
        assert loop.run([loss, train], {x: [1]}) == [1, None]
        built = loop.stats
        assert loop.run({"loss": loss, "op": train}, {x: [1]})["loss"] == close_to(0.64)
        assert loop.run(weight) == close_to(0.64)
        assert loop.stats == built
        assert built.initializations == 1


def test_fetches_of_a_graph_get_a_session_whatever_the_default():
    with tf.Graph().as_default() as graph:
        x, weight, _, train = placeholder_graph()
    with LoopSession(graph=None if EAGER else graph) as loop:
        loop.assign(weight, 2.0)
        loop.run(train, {x: [1]})
        assert loop.run(weight) == close_to(1.6)


def test_late_variables_local_ones_and_tables_are_initialized_once(graph):
    counter = v1.Variable(0)
    with LoopSession() as loop:
        loop.run(counter.assign_add(5))
        local = v1.Variable(counter + 1, collections=[v1.GraphKeys.LOCAL_VARIABLES])
        table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a"], [3]), -1)
        assert loop.run([counter, local, table.lookup(tf.constant("a"))]) == [5, 6, 3]
        assert loop.function(table.lookup)(np.array(["a", "b"])).tolist() == [3, -1]
        assert loop.stats.initializations == 3


def test_a_finalized_graph_runs(graph):
    x, _, loss, _ = placeholder_graph()
    graph.finalize()
    with LoopSession() as loop:
        assert loop.run(loss, {x: [2]}) == 4
        with pytest.raises(TfBridgeError, match="finalized"):
            loop.function(lambda: 1)()


def test_the_users_initializer_runs_once_and_may_be_fed(graph):
    seeded = v1.Variable(v1.random_normal([], seed=1))
    source = v1.placeholder(tf.float32, [])
    fed = v1.Variable(source)
    initialize = v1.global_variables_initializer()
    with v1.Session() as session:
        session.run(initialize, {source: 3})
        expected = session.run([seeded, fed])
    with LoopSession() as loop:
        loop.run(initialize, {source: 3})
        assert loop.run([seeded, fed]) == expected


def test_an_adopted_session_keeps_its_values_and_stays_open(graph):
    weight, other = v1.Variable(1.0), v1.Variable(2.0)
    session = v1.Session()
    session.run(weight.assign(7.0))
    with LoopSession(session=session) as loop:
        assert loop.run([weight, other]) == [7, 2]
    assert session.run(other) == 2
    session.close()
    with pytest.raises(TfBridgeError, match="closed"):
        LoopSession(session=session)


def test_an_opened_session_gets_the_config_and_is_closed_by_its_last_loop(graph):
    weight = v1.Variable(1.0)
    first = LoopSession(config=v1.ConfigProto(device_count={"CPU": 2}))
    second = LoopSession()
    assert sum(device.device_type == "CPU" for device in first.session.list_devices()) == 2
    first.assign(weight, 7.0)
    first.close()
    assert second.run(weight) == 7
    session = second.session
    second.close()
    with pytest.raises(RuntimeError, match="closed"):
        session.run(weight)
    with LoopSession() as later:
        assert later.run(weight) == 7


def test_a_step_cannot_use_an_unfed_placeholder(graph):
    x = v1.placeholder(tf.float32, [], name="loose")
    with LoopSession() as loop, pytest.raises(TfBridgeError, match="loose"):
        loop.function(lambda: x + 1)()


def test_weights_set_before_between_and_after_are_kept(make_loop):
    model = unit_model()
    model.set_weights([column(7)])
    loop = make_loop(model, "mse", sgd())
    assert loop.train_step(ONE, ZERO).loss == 49
    model.set_weights([column(2)])
    assert loop.train_step(ONE, ZERO).loss == 4
    loop.close()
    assert weight_of(model) == close_to(1.6)
    assert make_loop(model).predict(ONE) == close_to([[1.6]])


def test_a_model_outlives_the_session_and_still_works_with_keras(make_loop):
    model = unit_model(activity_regularizer=tf.keras.regularizers.l2(0.5))
    with make_loop(model, "mse", sgd()) as loop:
        loop.train_step(ONE, ZERO)
    model.compile("sgd", "mse")
    assert model.train_on_batch(ONE, ZERO) == close_to(1.5 * 0.7**2)


def test_a_late_optimizer_initializes_only_its_own_state(make_loop):
    model = unit_model()
    loop = make_loop(model, "mse", sgd())
    loop.train_step(ONE, ZERO)
    for adam in (tf.keras.optimizers.Adam(0.1), v1.train.AdamOptimizer(0.1)):
        loop.step(lambda step, x, late: step.minimize(model(x), late, model)).train(ONE, adam)
    assert weight_of(model) == close_to(0.6)


@needs_graph_keras
@pytest.mark.parametrize("way", ["config", "session"])
def test_weights_follow_into_the_loops_session(graph, way):
    model = unit_model()
    model.set_weights([column(7)])
    options = {"config": v1.ConfigProto()} if way == "config" else {"session": v1.Session()}
    with LoopSession(model, "mse", sgd(), **options) as loop:
        assert loop.train_step(ONE, ZERO).loss == 49
    assert weight_of(model) == close_to(5.6)


@needs_graph_keras
def test_weights_left_in_a_closed_session_are_not_replaced_in_silence(graph):
    model = unit_model()
    with v1.Session():
        model.set_weights([column(7)])
    with LoopSession(model) as loop:
        with pytest.raises(TfBridgeError, match="another session"):
            loop.predict(ONE)
        model.set_weights([column(3)])
        assert loop.predict(ONE) == [[3]]


@needs_graph_keras
def test_two_loops_with_a_graph_each():
    models, loops = [], []
    for weight in (2, 3):
        with tf.Graph().as_default():
            models.append(unit_model())
            models[-1].set_weights([column(weight)])
            loops.append(LoopSession(models[-1]))
    assert [loop.predict(ONE).item() for loop in loops] == [2, 3]
    assert [weight_of(model) for model in models * 2] == [2, 3, 2, 3]
    with pytest.raises(TfBridgeError, match="not in the loop's graph"):
        LoopSession(models[0], graph=tf.Graph())
    for loop in loops:
        loop.close()
    assert [weight_of(model) for model in models * 2] == [2, 3, 2, 3]
