"""Functions that return placeholders, and a whole graph."""

import numpy as np
import tensorflow as tf


def create_placeholders(features):
    """The inputs."""
    X = tf.placeholder(tf.float32, [None, features])
    Y = tf.placeholder(tf.float32, [None, 1])
    return X, Y


def build(features, rate):
    inputs, targets = create_placeholders(features)
    weights = []
    for shape in ([features, 4], [4, 5]):
        weights.append(tf.Variable(tf.random_normal(shape)))
    hidden = tf.tanh(tf.matmul(tf.tanh(tf.matmul(inputs, weights[0])), weights[1]))
    prediction = tf.layers.dense(hidden, 1)
    loss = tf.reduce_mean((prediction - targets) ** 2)
    train_op = tf.train.AdamOptimizer(rate).minimize(loss)
    return inputs, targets, prediction, loss, train_op, weights


def main():
    x, y, prediction, loss, train_op, weights = build(3, 0.01)
    error = tf.reduce_max(tf.abs(prediction - y))
    saver = tf.train.Saver()
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        for _ in range(10):
            batch = np.random.rand(8, 3)
            print(sess.run([train_op, loss], {x: batch, y: batch[:, :1]})[1])
        saver.restore(sess, saver.save(sess, "model"))
        print(sess.run(error, {x: batch, y: batch[:, :1]}), sess.run(weights[0]))


main()
