"""Trains w from 1 on the loss w² with SGD at 0.1, twice, in each way that 1.x scripts do.

The losses are 1 and 0.64 each time, and w ends at 0.64. Each way prints its name first.
"""

import sys
import tempfile

import numpy as np
import tensorflow as tf

WAYS = []


def way(function):
    WAYS.append(function)
    return function


def problem(scale=1.0):
    w = tf.Variable(1.0)
    return w, tf.square(w * scale)


def sgd():
    return tf.train.GradientDescentOptimizer(0.1)


def started():
    session = tf.Session()
    session.run([tf.global_variables_initializer(), tf.local_variables_initializer()])
    return session


def twice(train, w, feed=None):
    with started() as session:
        for _ in range(2):
            session.run(train, feed)
        return session.run(w)


@way
def minimize():
    x = tf.placeholder(tf.float32)
    w, cost = problem(x)
    return twice(sgd().minimize(cost), w, {x: 1})


@way
def clipped_gradients():
    w, cost = problem()
    gradients, _ = tf.clip_by_global_norm(tf.gradients(cost, [w]), 100)
    return twice({"nested": [sgd().apply_gradients(zip(gradients, [w]))]}, w)


@way
def update_by_hand():
    w, cost = problem()
    return twice(w.assign(w - 0.1 * tf.gradients(cost, w)[0]), w)


@way
def sparse_update():
    table = tf.get_variable("table", initializer=[1.0, 5.0], use_resource=True)
    cost = tf.reduce_sum(tf.square(tf.gather(table, [0])))
    return twice(sgd().minimize(cost).name, table)[0]


@way
def gradients_fed_back():
    w, cost = problem()
    gradient, fed = tf.gradients(cost, w)[0], tf.placeholder(tf.float32, ())
    train = sgd().apply_gradients([(fed, w)])
    with started() as session:
        for _ in range(2):
            session.run(train, {fed: session.run(gradient)})
        return session.run(w)


@way
def inner_gradient():
    w, _ = problem()
    x = tf.constant(0.5)
    cost = tf.square(tf.gradients(w * x * x, x)[0])
    return twice(sgd().minimize(cost), w)


@way
def interactive_session():
    w, cost = problem()
    train = sgd().minimize(cost)
    session = tf.InteractiveSession()
    tf.global_variables_initializer().run()
    train.run()
    session.make_callable(train)()
    result = w.eval()
    session.close()
    return result


@way
def monitored_session():
    w, cost = problem()
    train = sgd().minimize(cost, tf.train.get_or_create_global_step())
    tf.summary.scalar("cost", cost)
    with tempfile.TemporaryDirectory() as folder:
        hooks = [tf.train.StopAtStepHook(2)]
        with tf.train.MonitoredTrainingSession(checkpoint_dir=folder, hooks=hooks) as session:
            while not session.should_stop():
                session.run(train)
        return tf.train.load_variable(folder, w.op.name)


@way
def iterator():
    """It has two batches, so an extra one would fail."""
    x = tf.data.Dataset.from_tensor_slices([1.0, -1.0]).make_one_shot_iterator().get_next()
    w, cost = problem(x)
    return twice(sgd().minimize(cost), w)


@way
def queue_runner():
    w, cost = problem(tf.train.input_producer([1.0, -1.0], num_epochs=1).dequeue())
    train, coordinator = sgd().minimize(cost), tf.train.Coordinator()
    with started() as session:
        threads = tf.train.start_queue_runners(session, coordinator)
        session.run(train)
        session.run(train)
        coordinator.request_stop()
        coordinator.join(threads)
        return session.run(w)


@way
def one_forward_pass():
    passes, unrun = [], tf.Variable(0, trainable=False)
    x = tf.py_func(lambda: passes.append(1) or np.float32(1), [], tf.float32)
    x.set_shape(())
    w, cost = problem(x)
    with tf.control_dependencies([unrun.assign_add(1)]):
        cost = tf.identity(cost)
    w, unrun = twice(sgd().minimize(cost), [w, unrun])
    assert (len(passes), unrun) == (2, 0)
    return w


def keras_model(keras):
    model = keras.models.Sequential()
    model.add(keras.layers.Dense(1, use_bias=False, kernel_initializer="ones", input_shape=(1,)))
    model.compile(keras.optimizers.SGD(lr=0.1), "mse")
    return model


@way
def keras_fit():
    model = keras_model(tf.keras)
    model.fit(np.ones((2, 1)), np.zeros((2, 1)), batch_size=1, verbose=0)
    return model.get_weights()[0].item()


@way
def keras_train_on_batch():
    import keras

    model = keras_model(keras)
    for _ in range(2):
        model.train_on_batch(np.ones((1, 1)), np.zeros((1, 1)))
        model.test_on_batch(np.ones((1, 1)), np.zeros((1, 1)))
    return model.get_weights()[0].item()


for function in WAYS:
    if "keras" not in function.__name__ or "--keras" in sys.argv:
        print("way", function.__name__)
        with tf.Graph().as_default():
            print("w", function())
