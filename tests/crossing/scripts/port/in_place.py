"""Arrays and lists that are changed in place, after more steps than `port` runs.

The graph had copies of them. Only the `py_func` sees a change.
"""

import json

import numpy as np
import tensorflow as tf
from shared_settings import Defaults, scales

data = np.linspace(-1, 1, 8).reshape(4, 2)
row_weights = np.array([[1.0], [2.0], [0.5], [1.0]], np.float32)
gains, mask = [1.0, 2.0], np.ones((2, 2), np.float32)
options = {"shift": np.full(1, 0.2, np.float32)}
biases = [np.zeros(1, np.float32), np.ones(1, np.float32)]
offset, live = np.full(1, 0.1, np.float32), np.ones(1, np.float32)


def moments(rows):
    return np.float32(rows.mean(0)) + 0.1, 1 + np.float32(rows.std(0))


class Pruner:
    def __init__(self, kept=None):
        self._kept = kept or [1.0, 1.0]

    @property
    def kept(self):
        return self._kept

    def on_step(self, step):
        self._kept[0] = 1 / step


def fade(array, step):
    array /= step


mean, spread = moments(data)
defaults, sizes, filled, by_name = Defaults(), [2], [], {}
pruner, faded = Pruner([1.0, 0.8]), np.ones(2, np.float32)
callbacks, hooks = [pruner], [fade]
config = json.loads('{"train": {"scale": 0.9, "history": []}}')
groups = json.loads('{"first": {"gains": [1.0, 0.7]}}')
tree = json.loads('{"a": {"b": {"c": {"d": {"e": {"f": {"g": {"gains": [0.6, 1.0]}}}}}}}}')
leaf = tree["a"]["b"]["c"]["d"]["e"]["f"]["g"]
filled.append(np.ones(2, np.float32))
by_name["input"] = np.ones(2, np.float32)
left, right = np.split(np.ones(4, np.float32), 2)


class Model:
    def __init__(self, target):
        self.target = np.asarray(target)
        self.x = tf.placeholder(tf.float32, [None, data.shape[1]])
        weights = tf.Variable([[0.1], [-0.2]])
        inputs = (self.x - mean) / spread * filled[0] * by_name["input"] * right + defaults.floor
        kept = pruner.kept
        inputs = inputs * kept * Defaults.powers * faded * config["train"]["scale"]
        inputs = inputs * groups["first"]["gains"] * leaf["gains"]
        guess = tf.matmul(inputs / sizes[0] * gains * mask[0], weights) + options["shift"]
        guess += total(weights, offset) + biases[1]
        self.loss = tf.reduce_mean(row_weights * scales.rows * (guess - self.target) ** 2)
        self.shown = tf.py_func(lambda loss: loss * live[0], [self.loss], tf.float32)
        self.train_op = tf.train.GradientDescentOptimizer(0.05).minimize(self.loss)


def total(weights, factors):
    return tf.reduce_sum(factors[0] * weights)


def halve(array):
    array *= 0.5


labels = np.arange(4, dtype=np.float32).reshape(4, 1)
model = Model(labels)
random = np.random.RandomState(0)
with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    for step in range(12):
        if step > 8:
            random.shuffle(data)
            row_weights *= 0.5
            gains.reverse()
            mask[0, 1] = step
            options["shift"] += 1
            np.add(offset, 1, out=offset)
            biases[1] *= 2
            halve(labels)
            for size, each in zip(sizes, filled):
                each[size - 1] = 0.5
            for _, each in by_name.items():
                each *= 0.7
            mean[0] = right[1] = Defaults.floor[0] = 0.3
            Defaults.advance()
            scales.tilt()
            for callback, hook in zip(callbacks, hooks):
                callback.on_step(step)
                hook(faded, step)
            config["train"]["history"].append(step)
            for group in groups.values():
                group["gains"][0] = 0.1
            node = tree["a"]
            node = node["b"]["c"]["d"]
            node = node["e"]["f"]["g"]
            node["gains"][1] = 0.2
            live.fill(step)
            print(session.run(model.shown, {model.x: data}))
        print(session.run([model.loss, model.train_op], {model.x: data})[0])
