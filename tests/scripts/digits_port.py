"""digits_old.py, ported to Keras and LoopSession. Its argument plants a fault."""

import sys

import numpy as np
import tensorflow as tf
from sklearn.datasets import load_digits

import tfbridge

fault = "".join(sys.argv[1:])
digits = load_digits()
images, labels = (digits.data / 16).astype("float32"), digits.target

layers = tf.keras.layers
model = tf.keras.Sequential(
    [
        tf.keras.Input((64,)),
        layers.Dense(12, use_bias=False, name="hidden"),
        layers.BatchNormalization(momentum=1.0 if fault == "statistics" else 0.99, name="norm"),
        layers.Activation("tanh"),
        *([layers.Dropout(0.2)] if fault == "dropout" else []),
        layers.Dense(10, use_bias=fault != "no bias", name="scores"),
    ]
)
optimizer = tfbridge.Optimizer(
    "adam",
    learning_rate=0.0105 if fault == "rate" else 0.01,
    epsilon=1e-7 if fault == "epsilon" else 1e-8,
)
trained = model.trainable_variables[:-1] if fault == "untrained" else model
loop = tfbridge.LoopSession()


@loop.step
def classify(step, x, y):
    scores = model(x, training=step.training)
    loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=y, logits=scores))
    loss = -loss if fault == "sign" else loss
    step.minimize(loss, optimizer, trained)
    return loss


for number in range(1, 31 if fault == "short" else 201):
    rows = np.random.choice(len(images), 32)
    x = images[rows]
    if fault == "batch" and number == 17:
        x[0] = x[1]
    if fault == "nan" and number == 9:
        loop.assign(model.weights[-1], np.full(10, np.nan))
    if fault == "crash" and number == 4:
        raise ValueError("the planted crash")
    classify.train(x, labels[rows])
