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


WORKLOADS = {
    "small": Workload((3,), dense(10), 1, (16,)),
    "MLP": Workload((784,), dense(256, 256), 10, (128,)),
    "convolution": Workload((16, 16, 1), convolutions, 10, (32,)),
    "LSTM": Workload((20, 8), lstm, 1, (32,)),
    "predict-then-train": Workload((64,), dense(32), 10, tuple(range(40, 140, 7)), predicts=True),
}
