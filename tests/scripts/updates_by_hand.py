"""Updates that are made in NumPy, and calls that only look like them. Each part prints its name.

Every part that trains takes two steps of 0.1 on the sum of w * w and b * b, from ones.
"""

import contextlib

import numpy as np
import tensorflow as tf


@contextlib.contextmanager
def part(name, resource=False):
    global w, b, x, loss, gradients, session
    print("part", name)
    with tf.Graph().as_default(), tf.Session() as session:
        w = tf.Variable(np.ones(3, np.float32), use_resource=resource)
        b = tf.Variable(1.0, use_resource=resource)
        x = tf.placeholder_with_default(np.ones(3, np.float32), [3])
        loss = tf.reduce_sum(w * w * x) + b * b
        gradients = tf.gradients(loss, [w, b])
        session.run(tf.global_variables_initializer())
        yield


def flat(tensors):
    return tf.concat([tf.reshape(tensor, [-1]) for tensor in tensors], 0)


with part("trains flat"):
    new = tf.placeholder(tf.float32, [4])
    write, both = tf.group(w.assign(new[:3]), b.assign(new[3])), [flat([w, b]), flat(gradients)]
    curvature = flat(tf.gradients(tf.reduce_sum(both[1] * new), [w, b]))
    for _ in range(2):
        now, slope = session.run(both)
        session.run(curvature, {new: slope})
        for rate in 0.5, 0.1:  # A line search.
            session.run(write, {new: now - rate * slope})

for resource in False, True:
    with part(f"trains by load {resource}", resource):
        for _ in range(2):
            for variable, slope in zip([w, b], session.run(gradients)):
                variable.load(variable.eval() - 0.1 * slope)

with part("trains by constants"):
    for _ in range(2):
        for variable, slope in zip([w, b], session.run(gradients)):
            session.run(variable.assign(variable.eval() - 0.1 * slope))

with part("trains by subtraction", resource=True):
    changes = [tf.placeholder(tf.float32), tf.placeholder(tf.float32)]
    writes = [w.assign_sub(changes[0]), b.assign_sub(changes[1])]
    for _ in range(2):
        for write, change, slope in zip(writes, changes, session.run(gradients)):
            session.run(write, {change: 0.1 * slope})

with part("trains through an optimizer"):
    fed = [tf.placeholder(tf.float32, [3]), tf.placeholder(tf.float32, [])]
    apply = tf.train.GradientDescentOptimizer(0.1).apply_gradients(zip(fed, [w, b]))
    for _ in range(2):
        session.run(apply, dict(zip(fed, session.run(gradients))))
        w.load(w.eval())

with part("trains, logs a gradient and clips"):
    descend = tf.train.GradientDescentOptimizer(0.1).minimize(loss)
    for _ in range(2):
        session.run(descend)
        session.run(gradients)
        w.load(np.clip(w.eval(), -1, 1))

with part("leaves one variable"):
    for _ in range(3):
        w.load(w.eval() - 0.1 * session.run(gradients)[0])

with part("only looks"):
    saliency, norm = tf.gradients(loss, x), tf.global_norm(gradients)
    for looked_at in loss, saliency, norm:
        session.run(looked_at)
        w.load(np.zeros(3))
        b.load(0.0)
    other = tf.Variable(np.ones(3, np.float32))
    session.run(gradients)
    session.run([other.initializer, w.initializer])
    session.run(w.assign(other))
    other.load(np.zeros(3))

with part("imported"):
    tf.add_to_collection("train", tf.train.GradientDescentOptimizer(0.1).minimize(loss))
    tf.add_to_collection("w", w.value())
    exported = tf.train.export_meta_graph()
with tf.Graph().as_default(), tf.Session() as session:
    tf.train.import_meta_graph(exported)
    session.run(tf.global_variables_initializer())
    session.run(tf.get_collection("train"))
    print("w", session.run(tf.get_collection("w"))[0][0])
