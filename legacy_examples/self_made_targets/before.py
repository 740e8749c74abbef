"""Predict, derive targets, train, on TF2. The hand-written step retraces for every batch size."""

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
optimizer = tf.keras.optimizers.Adam(0.01)
crossentropy = tf.keras.losses.CategoricalCrossentropy()
traces = []  # The Python in a tf.function runs only while it is traced, so this counts traces.


@tf.function
def predict(x):
    traces.append("predict")
    return model(x, training=False)


@tf.function
def train_step(x, y):
    traces.append("train_step")
    with tf.GradientTape() as tape:
        loss = crossentropy(y, model(x, training=True))
    gradients = tape.gradient(loss, model.trainable_variables)
    optimizer.apply_gradients(zip(gradients, model.trainable_variables))
    return loss


for number, rows in enumerate(batches, start=1):
    x = images[rows]
    y = 0.8 * labels[rows] + 0.2 * predict(x).numpy()  # The model has a say in its own targets.
    loss = train_step(x, y).numpy()
    print(f"batch {number}: size {len(x)}  loss {loss:.4f}  traces {len(traces)}")
