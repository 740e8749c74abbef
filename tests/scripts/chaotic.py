"""A ReLU net whose training amplifies the last-digit change that the argument `nudged` makes."""

import sys

import numpy as np
import tensorflow as tf
from sklearn.datasets import load_digits

digits = load_digits()
images = (digits.data / 16).astype("float32") * np.float32(1 + 1e-7 * ("nudged" in sys.argv))

x = hidden = tf.placeholder(tf.float32, (None, 64))
y = tf.placeholder(tf.int32, (None,))
for _ in range(3):
    hidden = tf.nn.relu(tf.layers.batch_normalization(tf.layers.dense(hidden, 32), training=True))
loss = tf.losses.sparse_softmax_cross_entropy(y, tf.layers.dense(hidden, 10))
train_op = tf.train.AdamOptimizer(0.03).minimize(loss)

with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    for _ in range(200):
        rows = np.random.choice(len(images), 32)
        session.run(train_op, {x: images[rows], y: digits.target[rows]})
