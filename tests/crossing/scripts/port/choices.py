"""Runs whose updates Python chooses, after more steps than `port` runs. Each says `left`."""

import random
import types

import numpy as np
import tensorflow as tf

config = types.SimpleNamespace(scale=1.0)
shifts, matrix, limits = np.zeros(2, np.float32), [[1.0, 0.0], [0.0, 1.0]], {"top": 9.0}


def scaled(value, settings):
    value += shifts[0]  # left
    return value * settings.scale  # left


class Schedule:
    epoch = 0

    @property
    def weight(self):
        return 1.0 + self.epoch  # left

    def __call__(self, value):
        return value + self.epoch  # left


schedule = Schedule()
x = tf.placeholder(tf.float32, [None, 2])
turned = tf.matmul(x, matrix)  # left
clipped = tf.minimum(turned, limits["top"]) if limits else turned  # left
hidden = tf.layers.batch_normalization(clipped, training=True)
loss = schedule(scaled(tf.reduce_mean(hidden**2), config)) * schedule.weight
updates = tf.get_collection(tf.GraphKeys.UPDATE_OPS)
train_op = tf.train.GradientDescentOptimizer(0.1).minimize(loss)
slow_op = tf.train.GradientDescentOptimizer(0.01).minimize(loss)
count = tf.Variable(0, trainable=False)
advance = count.assign_add(1)
by_phase = [train_op, slow_op]
current = train_op

with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    for step in range(12):
        batch, is_early = np.random.rand(4, 2), step < 9
        always = [train_op, hidden, loss] if step % 2 else [train_op, hidden]
        session.run(always, {x: batch})
        if is_early:
            continue
        config.scale *= 2
        schedule.epoch += 1
        shifts[:] = step
        matrix[0][1] = limits["top"] = 0.5
        session.run([slow_op, updates], {x: batch})
        session.run(slow_op, {x: batch})  # left
        session.run(current, {x: batch})  # left
        current = slow_op
        session.run([loss] + [train_op] * is_early, {x: batch})  # left
        usual = [loss, train_op]
        if step > 10:
            usual = [loss]
        session.run(usual, {x: batch})  # left
        op = train_op if is_early else tf.no_op()
        session.run([op, loss], {x: batch})  # left
        fetches = [loss]
        if step > 10:
            fetches.append(advance)
        session.run(fetches, {x: batch})  # left
        session.run(by_phase[step % 2], {x: batch})  # left
        session.run(random.choice([train_op, slow_op]), {x: batch})  # left
        session.run(updates, {x: batch})  # left
        if step > 10:
            last = tf.identity(loss)
            print(session.run(loss, {x: batch}))
        else:
            last = tf.group(train_op)
        session.run(last, {x: batch})  # left
