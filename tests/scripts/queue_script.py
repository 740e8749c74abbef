"""Trains for ever from full queues, inside every kind of owner of threads at once."""

import threading

import tensorflow as tf

tf.logging.set_verbosity(tf.logging.INFO)


def build():
    w = tf.Variable(1.0)
    ones = tf.train.batch(tf.train.slice_input_producer([[1.0, 1.0]]), 2, num_threads=2, capacity=2)
    loss = w * w * tf.reduce_mean(ones)
    step = tf.train.get_or_create_global_step()
    return tf.train.GradientDescentOptimizer(0.1).minimize(loss, step)


def bare():
    train, own = build(), tf.FIFOQueue(1, tf.float32)
    put = own.enqueue(1.0)

    def feed():
        while True:
            session.run(put)

    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        tf.train.start_queue_runners()
        threading.Thread(target=feed).start()
        session.run(train)
        in_a_new_graph(monitored)


def monitored():
    train = build()
    with tf.train.MonitoredTrainingSession() as session:
        session.run(train)
        in_a_new_graph(supervised)


def supervised():
    train = build()
    with tf.train.Supervisor().managed_session() as session:
        session.run(train)
        in_a_new_graph(coordinated)


def coordinated():
    train, session, coordinator = build(), tf.Session(), tf.train.Coordinator()
    session.run(tf.global_variables_initializer())
    threads = tf.train.start_queue_runners(session, coordinator)
    try:
        with coordinator.stop_on_exception():
            while True:
                session.run(train)
    finally:
        print("cleaned up")
        coordinator.join(threads)


def in_a_new_graph(function):
    with tf.Graph().as_default():
        function()


bare()
