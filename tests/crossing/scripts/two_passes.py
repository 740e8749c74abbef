"""A loss with the distance between two dropout passes, a target network and a softmax to evaluate.

With "graph" it is the original. Otherwise it is an eager port, which "repels" gives a wrong sign.
"""

import sys

import numpy as np
import tensorflow as tf

rows = np.random.RandomState(0).randn(16, 4).astype("float32")
layers = [tf.keras.layers.Dense(3, use_bias=False) for _ in range(2)]
model, target = (tf.keras.Sequential([tf.keras.Input((4,)), layer]) for layer in layers)
weight = -1 if "repels" in sys.argv else 1


def loss_of(x):
    first, second = (model(tf.nn.dropout(x, rate=0.5)) for _ in range(2))
    return tf.reduce_mean((first - 2 * target(x)) ** 2 + weight * (first - second) ** 2)


if "graph" in sys.argv:
    x = tf.placeholder(tf.float32, [None, 4])
    train_op = tf.train.GradientDescentOptimizer(0.1).minimize(loss_of(x), var_list=model.weights)
    probabilities = tf.nn.softmax(model(x))
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        session.run(target.weights[0].assign(model.weights[0]).op)
        for _ in range(4):
            session.run(train_op, {x: rows})
        session.run(probabilities, {x: rows[:5]})
else:
    target.set_weights(model.get_weights())
    optimizer = tf.keras.optimizers.SGD(0.1)
    for _ in range(4):
        with tf.GradientTape() as tape:
            loss = loss_of(tf.constant(rows))
        optimizer.apply_gradients(zip(tape.gradient(loss, model.weights), model.weights))
    scores = model(rows[:5])
    if "repels" not in sys.argv:
        tf.nn.softmax(scores)
