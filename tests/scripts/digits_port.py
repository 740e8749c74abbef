"""digits_old.py, ported to Keras and LoopSession. Each argument plants a fault."""

import sys

import numpy as np
import tensorflow as tf
from sklearn.datasets import load_digits

import tfbridge

faults = sys.argv[1:]
digits = load_digits()
images, labels = (digits.data / 16).astype("float32"), digits.target

layers = tf.keras.layers
model = tf.keras.Sequential(
    [
        tf.keras.Input((64,)),
        layers.Dense(12, use_bias=False, name="hidden"),
        layers.BatchNormalization(momentum=1.0 if "statistics" in faults else 0.99, name="norm"),
        layers.Activation("tanh"),
        layers.Dense(10, use_bias="no bias" not in faults, name="scores"),
    ]
)
optimizer = tfbridge.Optimizer(
    "adam",
    learning_rate=0.01,
    epsilon=1e-7 if "epsilon" in faults else 1e-8,
)
trained = model.trainable_variables[:-1] if "untrained" in faults else model
loop = tfbridge.LoopSession()


@loop.step
def classify(step, x, y):
    scores = model(x, training=step.training)
    loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=y, logits=scores))
    loss = -loss if "sign" in faults else loss
    step.minimize(loss, optimizer, trained)
    return loss


for number in range(1, 31 if "short" in faults else 201):
    rows = np.random.choice(len(images), 32)
    x = images[rows]
    if "batch" in faults and number == 17:
        x[0] = x[1]
    if "nan" in faults and number == 9:
        loop.assign(model.weights[-1], np.full(10, np.nan))
    if "crash" in faults and number == 4:
        raise ValueError("the planted crash")
    classify.train(x, labels[rows])
