"""One leg of a run that moves between versions: FOLDER FROM TO, with - for no file.

For each optimizer it trains ten steps, saves, and trains on. It prints all the losses.
"""

import json
import sys
from pathlib import Path

import numpy as np
import tensorflow as tf

import tfbridge

layers = tf.keras.layers
STEPS = 10


class Tower(tf.keras.Model):
    """A subclass around a functional model whose two branches have the same shapes."""

    def __init__(self):
        super().__init__()
        given = tf.keras.Input((4,))
        left = layers.Dense(4, use_bias=False)(given * 2.0)
        right = layers.Dense(4, activation="tanh")(given)
        merged = layers.Concatenate()([layers.BatchNormalization(momentum=0.8)(left), right])
        self.body = tf.keras.Model(given, merged)
        self.heads = [layers.Dense(4, activation="tanh"), layers.Dense(1)]

    def call(self, x, training=None):
        return self.heads[1](self.heads[0](self.body(x, training=training)))


def batch(number):
    x = np.random.RandomState(number).randn(16, 4).astype("float32")
    return x, np.sin(x[:, :1]) + x[:, 1:2] * x[:, 2:3]


def leg(folder, start, end):
    """The training and evaluation loss of each step, by optimizer."""
    curves = {}
    for name, optimizer in [("named", "adam"), ("keras", tf.keras.optimizers.Adam())]:
        with tfbridge.LoopSession(Tower(), "mse", optimizer) as loop:
            loop.predict(batch(0)[0])
            if start == "-":
                loop.learning_rate, done = 0.02, 0
            else:
                done = loop.restore(Path(folder, f"{name}-{start}")).steps
            curves[name] = []
            for number in range(done, done + 3 * STEPS):
                loss = loop.train_step(*batch(number)).loss
                curves[name].append([loss, loop.eval_step(*batch(99)).loss])
                if number + 1 == done + STEPS and end != "-":
                    loop.save(Path(folder, f"{name}-{end}"))
    return curves


if __name__ == "__main__":
    print(json.dumps(leg(*sys.argv[1:])))
