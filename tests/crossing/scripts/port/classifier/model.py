"""A text classifier, as a class."""

import tensorflow as tf


class Classifier:
    """Embeddings, a GRU and a dense layer."""

    def __init__(self, words, size, classes, decay=0.0):
        self.size = size
        # The inputs.
        self.tokens = tf.placeholder(tf.int32, [None, None], name="tokens")
        self.lengths = tf.placeholder(tf.int32, [None])
        self.labels = tf.placeholder(tf.int64, [None])
        self.keep_prob = tf.placeholder_with_default(1.0, ())
        self.is_training = tf.placeholder(tf.bool)
        self._build_model(words, classes)

        with tf.name_scope("loss"):
            losses = tf.nn.sparse_softmax_cross_entropy_with_logits(
                labels=self.labels, logits=self.scores
            )
            self.loss = tf.reduce_mean(losses) + decay * tf.nn.l2_loss(self.W)
        hits = tf.equal(self.predictions, self.labels)
        self.accuracy = tf.reduce_mean(tf.to_float(hits))

    def _build_model(self, words, classes):
        with tf.variable_scope("embedding"):
            table = tf.get_variable("table", [words, self.size])
            embedded = tf.nn.embedding_lookup(table, self.tokens)
        cell = tf.nn.rnn_cell.GRUCell(self.size)
        _, state = tf.nn.dynamic_rnn(cell, embedded, self.lengths, dtype=tf.float32)
        hidden = self._head(state)
        self.W = tf.Variable(tf.truncated_normal([8, classes], stddev=0.1), name="W")
        b = tf.Variable(tf.constant(0.1, shape=[classes]), name="b")
        self.scores = tf.nn.xw_plus_b(hidden, self.W, b)
        self.predictions = tf.argmax(self.scores, 1)

    def _head(self, features):
        hidden = tf.layers.dense(features, 8, tf.nn.relu, name="hidden")
        hidden = tf.layers.batch_normalization(hidden, training=self.is_training)
        return tf.nn.dropout(hidden, self.keep_prob)

    def predict(self, sess, tokens, lengths):
        return sess.run(
            self.predictions, {self.tokens: tokens, self.lengths: lengths, self.is_training: False}
        )
