"""Its argument says whether two towers share, and a setting changes once the graph has read it."""

import sys
import types

import numpy as np
import tensorflow as tf

is_shared = sys.argv[1] == "shared"
np.random.seed(5)
config = types.SimpleNamespace(decay=0.01)
x = tf.placeholder(tf.float32, [None, 2])
seconds = tf.placeholder(tf.float64, [])


def tower(inputs, scope):
    start = tf.constant_initializer(0.4)
    with tf.variable_scope(scope, reuse=tf.AUTO_REUSE):
        params = {"inputs": inputs, "units": 2, "kernel_initializer": start, "name": "first"}
        hidden = tf.layers.dense(**params)
        params = {"inputs": hidden, "units": 1, "kernel_initializer": start, "name": "second"}
        return tf.layers.dense(**params)


def shifted(inputs, start):
    with tf.variable_scope("shift"):
        return inputs + tf.Variable(start)


def anneal(settings):
    settings.decay *= 3


gap = tower(x, "left") - tower(1 - x, "left" if is_shared else "right")
gap = shifted(2 * shifted(gap, 0.1), 0.2)
kernels = tf.add_n([tf.nn.l2_loss(v) for v in tf.trainable_variables() if "bias" not in v.name])
loss = tf.reduce_mean((gap - 1) ** 2) + config.decay * kernels
train_op = tf.train.GradientDescentOptimizer(0.1).minimize(loss)
age = seconds - 1600000000.0

with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    for _ in range(4):
        print(session.run([train_op, loss], {x: np.random.rand(4, 2)})[1])
        anneal(config)
    print(session.run(age, {seconds: 1600000001.5}))
