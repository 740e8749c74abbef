"""Helpers that read global placeholders, make variables, and add to collections."""

import numpy as np
import tensorflow as tf

slim = tf.contrib.slim

random = np.random.RandomState(0)
images, labels = random.rand(64, 6, 6, 1).astype("float32"), random.randint(3, size=64)
xs = tf.placeholder(tf.float32, [None, 6, 6, 1])
ys = tf.placeholder(tf.int32, [None])
keep_prob = tf.placeholder(tf.float32)
lr = tf.placeholder(tf.float32, [])


def weight_variable(shape):
    initial = tf.truncated_normal(shape, stddev=0.1)
    return tf.Variable(initial)


def add_layer(inputs, out_size, name):
    with tf.name_scope(name):
        W = weight_variable([inputs.get_shape()[1].value, out_size])
        tf.summary.histogram("weights", W)
        tf.add_to_collection("losses", 0.01 * tf.nn.l2_loss(W))
        return tf.nn.dropout(tf.matmul(inputs, W), keep_prob)


def train(x):
    with slim.arg_scope(
        [slim.conv2d], weights_regularizer=slim.l2_regularizer(0.1), normalizer_fn=slim.batch_norm
    ):
        h = slim.conv2d(x, 4, [3, 3], scope="conv1")
        h = slim.max_pool2d(h, [2, 2])
    h = add_layer(slim.flatten(h), 5, "one")
    logits = add_layer(tf.tanh(h), 3, "two")
    print("logits", logits.get_shape())
    loss = tf.losses.sparse_softmax_cross_entropy(ys, logits)
    loss += tf.add_n(tf.get_collection("losses")) + tf.losses.get_regularization_loss()
    with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
        step = tf.train.AdagradOptimizer(lr).minimize(loss, tf.train.get_or_create_global_step())
    merged = tf.summary.merge_all()
    writer = tf.summary.FileWriter("logs")
    with tf.Session() as sess:
        tf.global_variables_initializer().run()
        for i in range(12):
            feed = {x: images, ys: labels, keep_prob: 0.9, lr: 0.1 / (1 + i)}
            if i % 4:
                step.run(feed)
            else:
                summary, _ = sess.run([merged, step], feed)
                writer.add_summary(summary, i)


train(xs)
