"""A text model with a penalty that is added up, results in a dict, and batches that are lists."""

import numpy as np
import tensorflow as tf
from tensorflow.contrib import learn

TEXTS = ["good film", "bad film", "very good", "very bad film"]
words = learn.preprocessing.VocabularyProcessor(3)
pairs = np.array(list(zip(words.fit_transform(TEXTS), np.eye(2)[[0, 1, 0, 1]])))


def encode():
    ids = tf.placeholder(tf.int32, [None, 3])
    table = tf.get_variable("table", [5, 4], initializer=tf.random_normal_initializer())
    hidden = tf.reduce_mean(tf.nn.embedding_lookup(table, ids), 1)
    first = hidden
    for _ in range(2):
        hidden = tf.nn.softplus(hidden)
    return {"ids": ids, "first": first, "last": hidden * 2}


def classify(features, labels):
    penalty, more = tf.constant(0.0), []
    weights = tf.get_variable("weights", [4, 2])
    bias = tf.get_variable("bias", [2], initializer=tf.constant_initializer(1))
    penalty += tf.nn.l2_loss(weights)
    more.append(tf.nn.l2_loss(bias))
    logits = tf.matmul(features, weights) + bias
    errors = tf.nn.softmax_cross_entropy_with_logits(labels=labels, logits=logits)
    return logits, tf.reduce_mean(errors) + penalty + tf.add_n(more)


def main(probes):
    encoder = encode()
    labels = tf.placeholder(tf.float32, [None, 2])
    features = encoder["first"] + encoder["last"]
    logits, loss = classify(features, labels)
    train_op = tf.train.GradientDescentOptimizer(0.1).minimize(loss)
    if probes:
        probe = np.random.randint(5, size=(2, 3))
        largest = tf.reduce_max(encoder["first"])
    copies = ["copies", tf.GraphKeys.GLOBAL_VARIABLES]
    copy = tf.get_variable("copy", [2], trainable=False, collections=copies)
    refresh = [tf.assign(each, logits[0]) for each in tf.get_collection("copies")]
    writer = tf.summary.FileWriter("logs")
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        for step in range(3):
            x, y = zip(*pairs)
            _, value = session.run([train_op, loss], {encoder["ids"]: x, labels: y})
            summary = tf.Summary(value=[tf.Summary.Value(tag="loss", simple_value=value)])
            writer.add_summary(summary, step)
        print(session.run(logits, {encoder["ids"]: x}))
        session.run(refresh, {encoder["ids"]: x})
        print(session.run(copy))
        if probes:
            print(session.run(largest, {encoder["ids"]: probe}))


main(True)
