"""Settings that change in several ways, after more steps than `port` runs. The graph ignored it."""

import numpy as np
import tensorflow as tf

DATA = np.linspace(-1, 1, 8).reshape(4, 2)
FIXED = {"decay": 0.1}
boost, extra, report = 1.0, {"gain": 1.0}, {}


class Model:
    def __init__(self, settings):
        self.scale, self.target, self.rate, self.power = 1.0, 1.0, 0.1, 2
        self.build(settings)

    def build(self, settings):
        self.x = tf.placeholder(tf.float32, [None, 2])
        weights = tf.Variable([[0.1], [-0.2]])
        gap = tf.matmul(self.x, weights) + settings["shift"] - self.target * extra["gain"]
        self.loss = boost * self.scale * tf.reduce_mean(gap**self.power)
        self.loss += penalty(weights, FIXED)
        self.train_op = tf.train.GradientDescentOptimizer(self.rate).minimize(self.loss)

    def anneal(self):
        self.scale *= 0.5


def penalty(weights, settings):
    return settings["decay"] * tf.nn.l2_loss(weights)


def double():
    global boost
    boost *= 2.5


options = {"shift": 0.2}
model = Model(options)
with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    for step in range(12):
        print(*session.run([model.loss, model.train_op], {model.x: DATA})[:1])
        if step > 8:
            model.anneal()
            model.target += 1
            model.rate *= 3
            options["shift"] = step
            extra.update(gain=step)
            report["decay"] = step
            double()
            for name, value in [("power", 4)]:
                setattr(model, name, value)
