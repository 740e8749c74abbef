"""Trains the model of another module, with flags, a schedule, clipping and checkpoints."""

import os

import numpy as np
import tensorflow as tf
from model import Classifier

tf.flags.DEFINE_integer("epochs", 3, "How many")
tf.flags.DEFINE_float("rate", 0.05, "The first rate")
FLAGS = tf.flags.FLAGS


def batches(random):
    for _ in range(10):
        tokens = random.randint(20, size=(16, random.randint(4, 7)))
        yield tokens, random.randint(1, 5, 16), tokens[:, 0] % 3


def main(_):
    random = np.random.RandomState(0)
    config = tf.ConfigProto(allow_soft_placement=True)
    with tf.Graph().as_default(), tf.Session(config=config) as sess:
        net = Classifier(20, 6, 3, decay=0.01)
        global_step = tf.Variable(0, name="global_step", trainable=False)
        rate = tf.train.exponential_decay(FLAGS.rate, global_step, 5, 0.5, staircase=True)
        optimizer = tf.train.MomentumOptimizer(rate, 0.9)
        pairs = optimizer.compute_gradients(net.loss)
        clipped = [(tf.clip_by_norm(g, 1.0), v) for g, v in pairs]
        with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
            train_op = optimizer.apply_gradients(clipped, global_step=global_step)
        saver = tf.train.Saver(max_to_keep=2)
        sess.run(tf.global_variables_initializer())
        latest = tf.train.latest_checkpoint("runs")
        if latest:
            saver.restore(sess, latest)

        def train_step(tokens, lengths, labels):
            feed = {
                net.tokens: tokens,
                net.lengths: lengths,
                net.labels: labels,
                net.keep_prob: 0.8,
                net.is_training: True,
            }
            _, step, loss = sess.run([train_op, global_step, net.loss], feed)
            print(f"step {step}: loss {loss:g}, rate {sess.run(rate):g}")

        for _ in range(FLAGS.epochs):
            for tokens, lengths, labels in batches(random):
                train_step(tokens, lengths, labels)
            print(
                net.accuracy.eval(
                    {
                        net.tokens: tokens,
                        net.lengths: lengths,
                        net.labels: labels,
                        net.is_training: False,
                    }
                )
            )
            print("saved", saver.save(sess, os.path.join("runs", "model"), global_step=global_step))
        print(net.predict(sess, tokens, lengths))


if __name__ == "__main__":
    tf.app.run()
