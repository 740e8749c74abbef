"""What a step would do otherwise than the session did. Each such line says `left`."""

import numpy as np
import tensorflow as tf

x = tf.placeholder(tf.float32, [None, 3, 2])
is_gated = True
with tf.name_scope("head"):
    scale = tf.Variable(0.1, name="scale")
seen = tf.Variable(0.0, trainable=False)


def make_cell():
    if is_gated:
        return tf.nn.rnn_cell.GRUCell(2)
    return tf.nn.rnn_cell.BasicRNNCell(2)


def scaled(inputs):
    clip = tf.assign(scale, tf.minimum(scale, 9.0))  # left
    with tf.control_dependencies([seen.assign_add(1.0)]):
        return inputs * scale, clip


decoder = make_cell()
encoder = tf.nn.rnn_cell.GRUCell(2)  # left
outputs, clip = scaled(x)
outputs, _ = tf.nn.dynamic_rnn(encoder, outputs, dtype=tf.float32)
outputs, _ = tf.nn.dynamic_rnn(decoder, outputs, dtype=tf.float32, scope="rnn_1")
loss = tf.reduce_mean(outputs**2)
loss += sum(tf.nn.l2_loss(v) for v in tf.trainable_variables() if "head" in v.name)  # left
loss += sum(tf.nn.l2_loss(v) for v in tf.trainable_variables() if "bias" in v.name)
train_op = tf.train.GradientDescentOptimizer(0.1).minimize(loss)
saver = tf.train.Saver()

with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    session.run(train_op, {x: np.ones((1, 3, 2))})
    saver.restore(session, saver.save(session, "saved/model"))
