"""Graphs whose loss is hard to report, and two faulty loops. Each part prints its name first."""

import numpy as np
import tensorflow as tf

sgd = tf.train.GradientDescentOptimizer

print("part two optimizers")
a, b = tf.Variable(1.0), tf.Variable(2.0)
d_loss, g_loss = a * a, b * b
d_train, g_train = sgd(0.1).minimize(d_loss), sgd(0.1).minimize(g_loss)
session = tf.Session()
session.run(tf.global_variables_initializer())
session.run(d_train)
session.run(g_train)
session.run([d_train, g_train])

print("part race")
# The gradient is all ones whatever w is, so nothing but tfbridge makes the update wait.
w = tf.Variable(np.zeros((100, 100), np.float32))
slow = tf.identity(tf.placeholder_with_default(np.eye(100, dtype=np.float32), None))
for _ in range(10):
    slow = tf.matmul(slow, slow)
total = tf.reduce_mean(w + 0 * slow[0, 0])
race = sgd(10000).minimize(total)
session.run(w.initializer)
for _ in range(50):
    session.run(race)

print("part unfed")
offset = tf.placeholder(tf.float32, ())
shifted = a * a + offset
needs_no_offset = sgd(0.0).minimize(shifted)
session.run(needs_no_offset)
session.run(needs_no_offset, {offset: 10})

print("part faults")
initializer = tf.global_variables_initializer()
for variable in [tf.Variable(0.0) for _ in range(12)]:
    session.run(variable.assign(1.0))
for _ in range(5):
    session.run(d_train)
    session.run(a + 1)  # grows
    session.run(initializer)  # resets
