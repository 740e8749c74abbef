"""Trains a few rows of an embedding of 128 MB, and prints its peak memory in MB."""

import resource

import numpy as np
import tensorflow as tf

ROWS = 1 << 19
ids = tf.placeholder(tf.int32, [None])
table = tf.get_variable("table", [ROWS, 64])
loss = tf.reduce_mean(tf.square(tf.gather(table, ids) - 1))
train_op = tf.train.GradientDescentOptimizer(0.1).minimize(loss)
with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    for _ in range(3):
        session.run(train_op, {ids: np.random.randint(ROWS, size=16)})
print("peak", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10)
