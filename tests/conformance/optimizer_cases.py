"""Each named optimizer's variants, and the gradients that they are all given."""

import numpy as np
import tensorflow as tf

from .registry import random_for

STEPS = 8
KINDS = ("dense", "sparse")
# A column whose gradients are as small as epsilon shows where a rule puts it.
SCALES = np.float32([1, 1e-3, 1e-7])

_RATE = {"learning_rate": 0.05}
_MOMENTS = {**_RATE, "beta_1": 0.7, "beta_2": 0.8, "epsilon": 1e-3}
_FTRL = {"learning_rate": 0.5, "l1_regularization_strength": 0.5, "l2_regularization_strength": 0.2}
_DEFAULTS = ("SGD", "Adam", "RMSprop", "Adagrad", "Adadelta", "Adamax", "Nadam", "Ftrl")

RECORDED = {
    **{name.lower(): (name, {}) for name in _DEFAULTS},
    "sgd-momentum": ("SGD", {"momentum": 0.9}),
    "sgd-nesterov": ("SGD", {"momentum": 0.9, "nesterov": True}),
    "sgd-clipnorm": ("SGD", {"clipnorm": 2.0}),
    "sgd-clipvalue": ("SGD", {"clipvalue": 0.5}),
    "sgd-global-clipnorm": ("SGD", {"global_clipnorm": 2.0}),
    "adam-tuned": ("Adam", _MOMENTS),
    "adam-amsgrad": ("Adam", {**_MOMENTS, "amsgrad": True}),
    "adam-clipped": ("Adam", {"clipnorm": 2.0, "clipvalue": 0.5}),
    "rmsprop-centered": ("RMSprop", {"centered": True, "rho": 0.8, "epsilon": 1e-3}),
    "rmsprop-momentum": ("RMSprop", {"momentum": 0.8}),
    "rmsprop-centered-momentum": ("RMSprop", {"centered": True, "momentum": 0.8}),
    "adagrad-tuned": ("Adagrad", {**_RATE, "initial_accumulator_value": 0.0, "epsilon": 1e-3}),
    "adadelta-tuned": ("Adadelta", {"learning_rate": 1.0, "rho": 0.8, "epsilon": 1e-3}),
    "adamax-tuned": ("Adamax", _MOMENTS),
    "nadam-tuned": ("Nadam", {**_MOMENTS, "schedule_decay": 0.5}),
    "ftrl-regularized": ("Ftrl", _FTRL),
    "ftrl-shrinkage": ("Ftrl", {**_FTRL, "l2_shrinkage_regularization_strength": 0.3}),
    "ftrl-power": ("Ftrl", {"learning_rate_power": -0.3, "initial_accumulator_value": 0.5}),
}
# 1.15's Keras has none of these.
COMPUTED = {
    "momentum": ("Momentum", {}),
    "momentum-nesterov": ("Momentum", {**_RATE, "momentum": 0.5, "nesterov": True}),
    "rmsprop-v1": ("RMSprop_v1", {}),
    "rmsprop-v1-centered": ("RMSprop_v1", {"rho": 0.5, "epsilon": 1e-3, "centered": True}),
    "rmsprop-v1-momentum": ("RMSprop_v1", {"momentum": 0.8}),
    "adamw": ("AdamW", {}),
    "adamw-default-decay": ("AdamW", {"learning_rate": 0.2}),
    "adamw-amsgrad": ("AdamW", {**_MOMENTS, "amsgrad": True, "weight_decay": 0.5}),
    "lion": ("Lion", {}),
    "lion-tuned": ("Lion", {**_RATE, "beta_1": 0.5, "beta_2": 0.7}),
}


def start():
    """Five rows, near zero so that what is compared in the end is their movement."""
    return np.float32(1e-4 * SCALES * random_for("start").normal(size=(5, 3)))


def batches():
    """Rows, one repeated, and slopes: five for the dense variable, then one for each row."""
    random = random_for("batches")
    for step in range(STEPS):
        rows = random.randint(0, 5, 2 + step % 2).astype(np.int32)
        size = 2 if step < 3 else 0.5  # They shrink, or AMSGrad would be plain Adam.
        slopes = np.float32(size * SCALES * random.normal(0.5, 1, (6 + len(rows), 3)))
        yield np.append(rows, rows[0]), slopes


def placeholders():
    return tf.compat.v1.placeholder(tf.int32, [None]), tf.compat.v1.placeholder("float", [None, 3])


def make_variables():
    return [tf.compat.v1.Variable(start(), use_resource=True) for _ in KINDS]


def loss_of(variables, rows, slopes, gather=tf.gather):
    dense, sparse = variables
    return tf.reduce_sum(tf.concat([dense, gather(sparse, rows)], axis=0) * slopes)
