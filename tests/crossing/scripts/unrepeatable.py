"""Its batches come from a queue that threads fill, and its rate races its step counter.

It saves a checkpoint in the folder that it is given, and resumes from one that is there.
"""

import os
import random
import sys

import numpy as np
import tensorflow as tf

# The threads may happen to fill the queue in the same order twice, and seeds are replayed.
# So each folder also starts at a row of its own.
first_row = len(os.path.basename(sys.argv[1]))
table = tf.constant(np.roll(np.random.RandomState(0).randn(200, 4), -first_row, 0), tf.float32)
(row,) = tf.train.slice_input_producer([table], shuffle=False)
batch = tf.train.shuffle_batch([row], 8, capacity=300, min_after_dequeue=100, num_threads=4)
target = tf.placeholder(tf.float32, [2])
weights = tf.Variable(tf.ones([4, 2]))
loss = tf.reduce_mean(tf.square(tf.nn.dropout(batch, rate=0.1) @ weights - target))
count = tf.train.get_or_create_global_step()
rate = 0.1 / (1 + tf.cast(count, tf.float32))
(gradient,) = tf.gradients(loss, [weights])
train_op = tf.group(weights.assign_sub(rate * gradient), count.assign(count + 1))

with tf.train.MonitoredTrainingSession(checkpoint_dir=sys.argv[1]) as session:
    for _ in range(6):
        session.run(train_op, {target: [random.random(), os.urandom(1)[0] / 255]})
