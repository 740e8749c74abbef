"""A layer and an optimizer that are made in the `return` of the function that builds with them."""

import numpy as np
import tensorflow as tf


def build_model(units):
    x = tf.placeholder(tf.float32, [None, 2])
    return x, tf.layers.dense(x, units, kernel_initializer=tf.constant_initializer(0.3))


def build_training(guess, rate):
    loss = tf.reduce_mean(tf.square(guess - 1))
    return loss, tf.train.MomentumOptimizer(rate, 0.9).minimize(loss)


x, guess = build_model(1)
loss, train_op = build_training(guess, 0.1)
with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    for _ in range(12):
        print(session.run([loss, train_op], {x: np.linspace(-1, 1, 8).reshape(4, 2)})[0])
