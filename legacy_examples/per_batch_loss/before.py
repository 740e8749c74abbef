"""Printing each batch's loss on TensorFlow 1.15, the way it is often tried. It never trains."""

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
optimizer = tf.keras.optimizers.Adam(0.01)
batches = Digits()

for index in range(len(batches)):
    x, y = batches[index]
    with tf.GradientTape() as tape:
        loss = tf.keras.losses.cosine_similarity(y, model(tf.constant(x)))
    gradients = tape.gradient(loss, model.trainable_variables)
    # In graph mode this only adds an update to the graph. Nothing ever runs it.
    optimizer.apply_gradients(zip(gradients, model.trainable_variables))

    if index == 0:
        # The first attempt: `loss` is symbolic, so open a session to see its value.
        try:
            with tf.Session() as session:
                session.run(loss)
        except tf.errors.FailedPreconditionError as error:
            print(f"a fresh session: {type(error).__name__}")

    # The second attempt silences that error by drawing new random weights for every batch.
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        value = session.run(loss)
    ops = len(tf.get_default_graph().get_operations())
    print(f"batch {index + 1}: loss {value.mean():.4f}  ops {ops}")

# The loss has one entry for each example, so it does not format as a number.
try:
    print(f"{value:.4f}")
except TypeError as error:
    print(f"formatting the loss: {type(error).__name__}")

# On 1.15 a perfect prediction scores +1, so minimizing would move away from it. TF2 gives -1.
with tf.Session() as session:
    perfect = session.run(tf.keras.losses.cosine_similarity(y, y)).mean()
print(f"loss of a perfect prediction: {perfect:.1f}")
