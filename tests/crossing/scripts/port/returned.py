"""A graph that functions and a method return, with two towers that share a cell."""

import numpy as np
import tensorflow as tf


def create_placeholders(features):
    inputs = tf.placeholder(tf.float32, [None, 2, features])
    targets = tf.placeholder(tf.float32, [None, 1])
    return inputs, targets


def towers(inputs, size):
    def tower(steps):
        cells = [tf.nn.rnn_cell.GRUCell(size + extra) for extra in range(2)]
        return tf.nn.dynamic_rnn(tf.nn.rnn_cell.MultiRNNCell(cells), steps, dtype=tf.float32)[1][-1]

    first = tower(inputs)
    with tf.variable_scope(tf.get_variable_scope(), reuse=True):
        return first - tower(inputs[:, ::-1])


def build(features):
    inputs, targets = create_placeholders(features)
    prediction = tf.layers.dense(towers(inputs, 3), 1)
    loss = tf.reduce_mean((prediction - targets) ** 2)
    train_op = tf.train.AdamOptimizer(0.01).minimize(loss)
    return inputs, targets, prediction, train_op


class Baseline:
    def build(self):
        y = tf.placeholder(tf.float32, [None, 1])
        self.y = y
        self.mean = tf.Variable(0.0)
        return tf.reduce_mean((y - self.mean) ** 2)

    def fit(self, session, values):
        cost = self.build()
        cost += 0.1 * self.mean**2
        update = tf.train.GradientDescentOptimizer(0.1).minimize(cost)
        session.run(self.mean.initializer)
        print(session.run([update, cost], {self.y: values})[1])


def main():
    x, y, prediction, train_op = build(3)
    error = tf.reduce_max(tf.abs(prediction - y))
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        for _ in range(3):
            batch = np.random.rand(8, 2, 3)
            session.run(train_op, {x: batch, y: batch[:, 0, :1]})
        print(session.run(error, {x: batch, y: batch[:, 0, :1]}))
        Baseline().fit(session, batch[:, 0, :1])


main()
