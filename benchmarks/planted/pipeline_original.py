"""A regression on a shuffled, repeated Dataset, with a loss for each row and scalar state.

It learns the scale of its errors, averages their size, and counts the rows that it has seen.
"""

import tensorflow as tf
from samples import readings
from variant import CASE

rows = tf.data.Dataset.from_tensor_slices(readings()).map(lambda x, y: ((x - 5) / 3, y))
x, y = rows.shuffle(40).repeat().batch(8).make_one_shot_iterator().get_next()

hidden = tf.layers.dense(x, 16, tf.tanh, name="hidden")
errors = tf.layers.dense(hidden, 1, name="output")[:, 0] - y
log_scale = tf.Variable(0.5, name="log_scale")
mean_error = tf.Variable(1.0, trainable=False, name="mean_error")
rows_seen = tf.Variable(0, trainable=False, name="rows_seen")
losses = 0.5 * tf.square(errors * tf.exp(-log_scale)) + log_scale
loss = tf.reduce_sum(losses)

global_step = tf.train.get_or_create_global_step()
rate = tf.train.piecewise_constant(global_step, [6], [0.01, 0.002])
minimized = loss if CASE == "original_summed_loss" else losses
train_op = tf.group(
    tf.train.GradientDescentOptimizer(rate).minimize(minimized, global_step),
    mean_error.assign(0.9 * mean_error + 0.1 * tf.reduce_mean(tf.abs(errors))),
    rows_seen.assign_add(tf.shape(x)[0]),
)

with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    for _ in range(12):
        print("loss", session.run([loss, train_op])[0])
    print("state", *session.run([log_scale, mean_error, rows_seen]))
