"""A classifier with dropout, Adam, clipping, weight decay and a rate that falls in stairs.

It trains for longer than it is recorded, so the stairs come after the recorded steps.
"""

import numpy as np
import tensorflow as tf
from samples import table
from variant import CASE

features, labels = table()


def layer(name, inputs, units):
    if CASE == "original_tensorflow_draws_weights":
        start = tf.random_normal([inputs, units], stddev=0.3)
    else:
        start = 0.3 * np.random.randn(inputs, units).astype("float32")
    with tf.name_scope(name):
        return tf.Variable(start, name="kernel"), tf.Variable(tf.fill([units], 0.1), name="bias")


def loss_of(hidden):
    return tf.losses.sparse_softmax_cross_entropy(y, tf.matmul(hidden, w2) + b2)


x = tf.placeholder(tf.float32, [None, 20], name="x")
y = tf.placeholder(tf.int32, [None], name="y")
keep_prob = tf.placeholder(tf.float32, [], name="keep_prob")
w1, b1 = layer("hidden", 20, 32)
w2, b2 = layer("logits", 32, 3)
hidden = tf.nn.relu(tf.matmul(x, w1) + b1)
loss = loss_of(tf.nn.dropout(hidden, keep_prob=keep_prob))
held_out = {x: features[448:], y: labels[448:]}
if CASE == "original_without_keep_prob":
    held_out_loss = loss_of(hidden)
else:
    held_out_loss = loss
    held_out[keep_prob] = 1.0

global_step = tf.train.get_or_create_global_step()
rate = tf.train.exponential_decay(0.01, global_step, 100, 0.5, staircase=True)
weights = tf.trainable_variables()
clipped, _ = tf.clip_by_global_norm(tf.gradients(loss, weights), 0.5)
update = tf.train.AdamOptimizer(rate).apply_gradients(zip(clipped, weights), global_step)
with tf.control_dependencies([update]):
    train_op = tf.group([kernel.assign(kernel * (1 - 1e-4)) for kernel in (w1, w2)])

with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    for number in range(1, 251):
        rows = np.random.choice(448, 16)
        feed = {x: features[rows], y: labels[rows], keep_prob: 0.75}
        print("loss", session.run([loss, train_op], feed)[0])
        if number % 5 == 0:
            print("held out", session.run(held_out_loss, held_out))
