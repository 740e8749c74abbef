"""The models and batches that benchmarks/speed.py times. Each is the same on every version."""

from typing import Any, Callable, NamedTuple

import numpy as np
import tensorflow as tf

layers = tf.keras.layers


class Workload(NamedTuple):
    shape: tuple
    stack: Callable[[], Any]
    outputs: int
    sizes: tuple
    # The targets are made from the model's own predictions.
    predicts: bool = False
    # Whether rivals.py can write it with plain ops, which a graph needs under Keras 3.
    is_plain: bool = True

    def model(self):
        model = tf.keras.Sequential(
            [tf.keras.Input(self.shape), *self.stack(), layers.Dense(self.outputs)]
        )
        random = np.random.RandomState(0)
        model.set_weights([random.normal(0, 0.05, w.shape) for w in model.get_weights()])
        return model

    def batches(self, count):
        random = np.random.RandomState(1)
        return [
            (
                random.normal(size=(size, *self.shape)).astype("float32"),
                random.normal(size=(size, self.outputs)).astype("float32"),
            )
            for size in np.resize(self.sizes, count)
        ]


def dense(*widths):
    return lambda: [layers.Dense(width, "relu") for width in widths]


def convolutions():
    stack = [layers.Conv2D(8, 3, activation="relu"), layers.MaxPool2D()]
    return [*stack, layers.Conv2D(16, 3, activation="relu"), layers.Flatten()]


def lstm():
    return [layers.LSTM(32, recurrent_activation="sigmoid")]


class Encoder(layers.Layer):
    """One block of a Transformer, from layers that every Keras has."""

    def __init__(self, width=64, heads=4):
        super().__init__()
        self.width, self.heads = width, heads
        self.project, self.merge = layers.Dense(3 * width), layers.Dense(width)
        self.widen, self.narrow = layers.Dense(2 * width, "relu"), layers.Dense(width)
        self.first_norm, self.second_norm = (layers.LayerNormalization() for _ in range(2))

    def call(self, x):
        length, depth = int(x.shape[1]), self.width // self.heads
        heads = tf.reshape(self.project(self.first_norm(x)), (-1, length, 3, self.heads, depth))
        queries, keys, values = tf.unstack(tf.transpose(heads, (2, 0, 3, 1, 4)))
        attention = tf.nn.softmax(tf.matmul(queries, keys, transpose_b=True) / depth**0.5)
        mixed = tf.transpose(attention @ values, (0, 2, 1, 3))
        x += self.merge(tf.reshape(mixed, (-1, length, self.width)))
        return x + self.narrow(self.widen(self.second_norm(x)))


def transformer():
    return [layers.Dense(64), Encoder(), Encoder(), layers.GlobalAveragePooling1D()]


class Residual(layers.Layer):
    def __init__(self):
        super().__init__()
        self.dense = layers.Dense(16, "tanh")

    def call(self, x):
        return x + 0.1 * self.dense(x)


def residuals():
    return [Residual() for _ in range(199)]


WORKLOADS = {
    "small": Workload((3,), dense(10), 1, (16,)),
    "MLP": Workload((784,), dense(256, 256), 10, (128,)),
    "convolution": Workload((16, 16, 1), convolutions, 10, (32,)),
    "LSTM": Workload((20, 8), lstm, 1, (32,)),
    "Transformer": Workload((16, 8), transformer, 1, (16,), is_plain=False),
    "400-variables": Workload((16,), residuals, 1, (16,), is_plain=False),
    "predict-then-train": Workload((64,), dense(32), 10, tuple(range(40, 140, 7)), predicts=True),
}
