"""A placeholder classifier with BatchNorm, as written for 1.15."""

import numpy as np
import tensorflow as tf
from sklearn.datasets import load_digits

digits = load_digits()
images, labels = (digits.data / 16).astype("float32"), digits.target

x = tf.placeholder(tf.float32, (None, 64))
y = tf.placeholder(tf.int32, (None,))
hidden = tf.layers.dense(x, 12, use_bias=False)
hidden = tf.tanh(tf.layers.batch_normalization(hidden, training=True))
loss = tf.losses.sparse_softmax_cross_entropy(y, tf.layers.dense(hidden, 10))
with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
    train_op = tf.train.AdamOptimizer(0.01).minimize(loss)

with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    for _ in range(200):
        rows = np.random.choice(len(images), 32)
        session.run(train_op, {x: images[rows], y: labels[rows]})
