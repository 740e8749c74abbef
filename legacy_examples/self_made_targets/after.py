"""Predict, derive targets, train: NumPy in and out, no tape, and any batch size."""

import tfbridge

tfbridge.quiet_logs()

import numpy as np
import tensorflow as tf
from sklearn.datasets import load_digits

digits = load_digits()
images = (digits.data / 16).astype("float32")
labels = np.eye(10, dtype="float32")[digits.target]
# Twenty batches, each of a different size: 40, 45, 50 and so on.
batches = np.split(np.arange(1750), np.cumsum(range(40, 135, 5)))

model = tf.keras.Sequential(
    [
        tf.keras.Input((64,)),
        tf.keras.layers.Dense(32, activation="tanh"),
        tf.keras.layers.Dense(10, activation="softmax"),
    ]
)
# Weights from NumPy, because TensorFlow's seeds give different numbers in different versions.
rng = np.random.RandomState(0)
model.set_weights([rng.normal(0, 0.1, weight.shape) for weight in model.get_weights()])

with tfbridge.LoopSession(
    model, loss="categorical_crossentropy", optimizer="adam", learning_rate=0.01
) as loop:
    for rows in batches:
        x = images[rows]
        y = 0.8 * labels[rows] + 0.2 * loop.predict(x)  # The model has a say in its own targets.
        result = loop.train_step(x, y)
        print(f"batch {result.step}: size {len(x)}  loss {result:.4f}  traces {loop.stats.traces}")
