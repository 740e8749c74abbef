"""One function to train and evaluate two chained models, on TF2. Evaluating changes a model."""

import numpy as np
import tensorflow as tf
from sklearn.datasets import load_digits

digits = load_digits()
images = (digits.data / 16).astype("float32")
labels = np.eye(10, dtype="float32")[digits.target]
rng = np.random.RandomState(0)
noisy = images + rng.normal(0, 0.2, images.shape).astype("float32")
training_batches, held_out = np.split(np.arange(1500), 20), np.arange(1500, len(images))

layers = tf.keras.layers
denoiser = tf.keras.Sequential(
    [tf.keras.Input((64,)), layers.BatchNormalization(momentum=0.8), layers.Dense(64)]
)
classifier = tf.keras.Sequential([tf.keras.Input((64,)), layers.Dense(10)])
# Weights from NumPy, because TensorFlow's seeds give different numbers in different versions.
for dense in (denoiser.layers[-1], classifier.layers[-1]):
    dense.set_weights([rng.normal(0, 0.05, weight.shape) for weight in dense.get_weights()])

mse = tf.keras.losses.MeanSquaredError()
crossentropy = tf.keras.losses.CategoricalCrossentropy(from_logits=True)
adam, sgd = tf.keras.optimizers.Adam(0.01), tf.keras.optimizers.SGD(1.0)


def chained(x, clean, y, update):
    # The flag guards only the updates. The tape and BatchNorm still behave as in training.
    with tf.GradientTape(persistent=True) as tape:
        denoised = denoiser(x, training=True)
        logits = classifier(tf.clip_by_value(denoised, 0.0, 1.0), training=True)
        denoising, classifying = mse(clean, denoised), crossentropy(y, logits)
    if update:
        for loss, optimizer, model in ((denoising, adam, denoiser), (classifying, sgd, classifier)):
            gradients = tape.gradient(loss, model.trainable_variables)
            optimizer.apply_gradients(zip(gradients, model.trainable_variables))
    return denoising.numpy(), classifying.numpy(), tape


for number, rows in enumerate(training_batches, start=1):
    denoising, classifying, _ = chained(noisy[rows], images[rows], labels[rows], update=True)
    print(f"batch {number}: denoising {denoising:.4f}  classifying {classifying:.4f}")

weights_before = denoiser.get_weights() + classifier.get_weights()
*losses, tape = chained(noisy[held_out], images[held_out], labels[held_out], update=False)
weights_after = denoiser.get_weights() + classifier.get_weights()
changed = sum(not np.array_equal(old, new) for old, new in zip(weights_before, weights_after))
print(f"held-out loss: {sum(losses):.4f}")
print(f"weights changed by evaluation: {changed}")
print(f"variables recorded during evaluation: {len(tape.watched_variables())}")
