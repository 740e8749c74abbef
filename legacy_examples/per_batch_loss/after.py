"""Train a Keras model and print each batch's loss: the same numbers on TensorFlow 1.15 and 2."""

import tfbridge

tfbridge.quiet_logs()

import numpy as np
import tensorflow as tf
from sklearn.datasets import load_digits


class Digits(tf.keras.utils.Sequence):
    """Handwritten digits and their one-hot labels, 90 at a time; the last batch is short."""

    def __init__(self):
        super().__init__()
        digits = load_digits()
        self.images = (digits.data / 16).astype("float32")
        self.labels = np.eye(10, dtype="float32")[digits.target]

    def __len__(self):
        return 20

    def __getitem__(self, index):
        rows = slice(90 * index, 90 * (index + 1))
        return self.images[rows], self.labels[rows]


model = tf.keras.Sequential(
    [
        tf.keras.Input((64,)),
        tf.keras.layers.Dense(32, activation="tanh"),
        tf.keras.layers.Dense(10),
    ]
)
# Weights from NumPy, because TensorFlow's seeds give different numbers in different versions.
rng = np.random.RandomState(0)
model.set_weights([rng.normal(0, 0.1, weight.shape) for weight in model.get_weights()])
batches = Digits()

# Given by name, the loss means the same on every version: -1 is a perfect prediction.
with tfbridge.LoopSession(
    model, loss="cosine_similarity", optimizer="adam", learning_rate=0.01
) as loop:
    print(f"TensorFlow {tf.__version__}, {loop.mode} mode")
    for index in range(len(batches)):
        x, y = batches[index]
        result = loop.train_step(x, y)
        print(f"batch {result.step}: loss {result.loss:.4f}  ops {loop.stats.graph_ops}")

    guesses = loop.predict(batches.images).argmax(axis=1)
    print(f"accuracy on the training set: {np.mean(guesses == batches.labels.argmax(axis=1)):.2f}")
