"""An encoder and a decoder, whose variables only their scopes tell apart in a checkpoint."""

import sys

import numpy as np
import tensorflow as tf

np.random.seed(0)
x = tf.placeholder(tf.float32, [None, 3, 2])
with tf.variable_scope("encoder"):
    encoder = tf.nn.rnn_cell.GRUCell(2)
    outputs, state = tf.nn.dynamic_rnn(encoder, x, dtype=tf.float32)
with tf.variable_scope("decoder"):
    decoder = tf.nn.rnn_cell.GRUCell(2)
    outputs, _ = tf.nn.dynamic_rnn(decoder, outputs, initial_state=state)
loss = tf.reduce_mean((outputs - x) ** 2)
train_op = tf.train.AdamOptimizer(0.1).minimize(loss)
saver = tf.train.Saver()

with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    for path in sys.argv[1:]:
        saver.restore(session, path)
    for _ in range(3):
        print(session.run([train_op, loss], {x: np.random.rand(4, 3, 2)})[1])
    saver.save(session, "saved/model")
