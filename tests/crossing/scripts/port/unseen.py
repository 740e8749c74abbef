"""What a short run with the default flags does not show. Nothing here is drawn by TensorFlow."""

import argparse
import glob
import sys

import numpy as np
import tensorflow as tf

parser = argparse.ArgumentParser()
parser.add_argument("--bias", action="store_true")
args, unparsed = parser.parse_known_args()
args.temperature = 2.0
np.random.seed(7)
x = tf.placeholder(tf.float32, [None, 2])
scale = tf.placeholder_with_default(1.0, [])
is_training = tf.placeholder(tf.bool)


def combine(parts):
    return sum(parts) * scale


def linear(inputs, name):
    outputs = tf.matmul(inputs, tf.get_variable(name, initializer=np.eye(2, dtype="f")))
    if args.bias:
        outputs += tf.get_variable(f"{name}_bias", [2], initializer=tf.zeros_initializer())
    return outputs


def main(_):
    tf.set_random_seed(1)
    hidden = combine(linear(x, name) for name in "ab")
    hidden = tf.layers.batch_normalization(hidden, momentum=0.5, training=is_training)
    loss = tf.reduce_mean(tf.sin(hidden / args.temperature + 1))
    optimizer = tf.train.GradientDescentOptimizer(0.5)
    with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
        train_op = optimizer.apply_gradients(optimizer.compute_gradients(loss))
    latest, best = tf.train.Saver(max_to_keep=2), tf.train.Saver(max_to_keep=1)
    args.temperature = 100.0
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        best.save(session, "saved/best", 0)
        for step in range(4):
            batch = np.random.rand(4, 2)
            session.run(train_op, {x: batch, is_training: True})
            print(session.run(loss, {x: batch + 9, is_training: True}))
            print(session.run(loss, {x: batch, is_training: False}))
            latest.save(session, "saved/model", step)
    print(sorted({path.partition(".")[0] for path in glob.glob("saved/*-*")}))


tf.app.run(main, [sys.argv[0], *unparsed])
