"""A classic placeholder loop. On 1.15 its graph grows at every step; on TF2 it does not start."""

import numpy as np
import tensorflow as tf
from sklearn.datasets import load_digits

digits = load_digits()
images = (digits.data / 16).astype("float32")
labels = np.eye(10, dtype="float32")[digits.target]

x = tf.placeholder(tf.float32, (None, 64))
y = tf.placeholder(tf.float32, (None, 10))
weights, bias = tf.Variable(tf.zeros((64, 10))), tf.Variable(tf.zeros(10))
rate = tf.Variable(1.0, trainable=False)
loss = tf.losses.softmax_cross_entropy(y, tf.matmul(x, weights) + bias)
train_op = tf.train.GradientDescentOptimizer(rate).minimize(loss)

with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    for index, rows in enumerate(np.array_split(np.arange(len(images)), 20)):
        # This looks like an assignment, but it builds a new op and a new constant each time.
        session.run(tf.assign(rate, 0.95**index))
        value, _ = session.run([loss, train_op], {x: images[rows], y: labels[rows]})
        print(f"batch {index + 1}: loss {value:.4f}  ops {len(session.graph.get_operations())}")
