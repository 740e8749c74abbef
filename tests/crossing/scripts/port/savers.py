"""Savers of some of the variables. What one lacks stays as it is when it restores."""

import sys

import numpy as np
import tensorflow as tf

np.random.seed(3)
x = tf.placeholder(tf.float32, [None, 2])
with tf.variable_scope("body"):
    hidden = tf.layers.dense(x, 2, tf.tanh, kernel_initializer=tf.constant_initializer(0.3))
head = tf.Variable([0.5, -1.0], name="head")
scale = tf.Variable([1.0, 2.0])
shift = tf.Variable([0.1, 0.2])
loss = tf.reduce_mean((tf.reduce_sum(hidden * head * scale + shift, 1) - x[:, 0]) ** 2)
before_the_optimizer = tf.train.Saver()
train_op = tf.train.AdamOptimizer(0.1).minimize(loss)
whole = tf.train.Saver()
weights = tf.train.Saver(tf.trainable_variables())
body = tf.train.Saver([v for v in tf.trainable_variables() if v.name.startswith("body")])
by_name = tf.train.Saver({"head": head})
unnamed = tf.train.Saver([shift])


def train(session):
    for _ in range(2):
        print(session.run([train_op, loss], {x: np.random.rand(4, 2)})[1])


with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    for path in sys.argv[1:]:
        unnamed.restore(session, path)
        body.restore(session, path)
    train(session)
    whole.save(session, "saved/whole")
    weights.save(session, "saved/weights")
    train(session)
    before_the_optimizer.restore(session, "saved/weights")
    train(session)
    body.restore(session, "saved/whole")
    train(session)
    by_name.restore(session, "saved/weights")
    train(session)
    weights.restore(session, "saved/whole")
    train(session)
    whole.restore(session, "saved/whole")
    train(session)
