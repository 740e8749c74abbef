"""An LSTM over pretrained word vectors, with dropout inside dynamic_rnn, trained by Adagrad."""

import random

import numpy as np
import tensorflow as tf
from samples import VECTORS, sentences

words, labels = sentences()

x = tf.placeholder(tf.int32, [None, 6], name="x")
y = tf.placeholder(tf.int32, [None], name="y")
keep_prob = tf.placeholder_with_default(1.0, [], name="keep_prob")
embeddings = tf.get_variable("embedding/embeddings", [30, 10])
cell = tf.nn.rnn_cell.DropoutWrapper(tf.nn.rnn_cell.BasicLSTMCell(12), input_keep_prob=keep_prob)
_, state = tf.nn.dynamic_rnn(
    cell,
    tf.nn.embedding_lookup(embeddings, x),
    sequence_length=tf.reduce_sum(tf.sign(x), axis=1),
    dtype=tf.float32,
)
logits = tf.layers.dense(state.h, 2, name="head")
loss = tf.losses.sparse_softmax_cross_entropy(y, logits)
train_op = tf.train.AdagradOptimizer(0.5).minimize(loss)

with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    embeddings.load(np.loadtxt(str(VECTORS), "float32"), session)
    for number in range(1, 13):
        rows = random.sample(range(48), 8)
        feed = {x: words[rows], y: labels[rows], keep_prob: 0.8}
        print("loss", session.run([loss, train_op], feed)[0])
        if number % 6 == 0:
            print("logits", *session.run(logits, {x: words[48:]})[:2].ravel())
