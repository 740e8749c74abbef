"""A placeholder graph on any version, with no session, no initializer and no growth."""

import tfbridge

tfbridge.quiet_logs()

import numpy as np
import tensorflow as tf
from sklearn.datasets import load_digits

digits = load_digits()
images = (digits.data / 16).astype("float32")
labels = np.eye(10, dtype="float32")[digits.target]

# In a graph of its own, 1.x code also builds on TF2, and eager execution can stay on.
v1, graph = tf.compat.v1, tf.Graph()
with graph.as_default():
    x = v1.placeholder(tf.float32, (None, 64))
    y = v1.placeholder(tf.float32, (None, 10))
    weights, bias = v1.Variable(tf.zeros((64, 10))), v1.Variable(tf.zeros(10))
    rate = v1.Variable(1.0, trainable=False)
    loss = v1.losses.softmax_cross_entropy(y, tf.matmul(x, weights) + bias)
    train_op = v1.train.GradientDescentOptimizer(rate).minimize(loss)

with tfbridge.LoopSession(graph=graph) as loop:
    for index, rows in enumerate(np.array_split(np.arange(len(images)), 20)):
        loop.assign(rate, 0.95**index)
        value, _ = loop.run([loss, train_op], {x: images[rows], y: labels[rows]})
        print(f"batch {index + 1}: loss {value:.4f}  ops {len(graph.get_operations())}")
