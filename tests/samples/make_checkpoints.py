"""Writes the samples in `checkpoints/`. Run it on TensorFlow 1.15.

Each is saved after three Adam steps, and `losses.json` has the losses of the next three.
"""

import json
import os
from pathlib import Path

import numpy as np
import tensorflow as tf

import tfbridge

FOLDER = Path(__file__).with_name("checkpoints")
X = np.sin(np.arange(24, dtype="float32") ** 2).reshape(8, 3)
Y = np.cos(np.arange(8, dtype="float32")).reshape(8, 1)
RATE = 0.05


def network():
    """It has two kernels and several vectors of one shape, so that a wrong pairing shows."""
    layers = tf.keras.layers
    given = tf.keras.Input((3,))
    hidden = layers.BatchNormalization(momentum=0.9)(layers.Dense(3, activation="tanh")(given))
    return tf.keras.Model(given, layers.Dense(1)(layers.Dense(3, activation="tanh")(hidden)))


def around(train, save, evaluate):
    for _ in range(3):
        train()
    save()
    return {"evaluation": float(evaluate()), "training": [float(train()) for _ in range(3)]}


def with_tfbridge():
    loop = tfbridge.LoopSession(network(), "mse", "adam", learning_rate=RATE)
    return around(
        lambda: loop.train_step(X, Y),
        lambda: loop.save("format-1.ckpt"),
        lambda: loop.eval_step(X, Y),
    )


def with_keras():
    model = network()
    model.compile(tf.keras.optimizers.Adam(RATE), "mse")

    def save():
        model.save("model.h5")
        model.save_weights("weights.h5")
        tf.train.Checkpoint(net=model, optimizer=model.optimizer).write("objects")

    with tf.keras.backend.get_session().as_default():
        return around(lambda: model.train_on_batch(X, Y), save, lambda: model.test_on_batch(X, Y))


def placeholder_graph():
    v1 = tf.compat.v1
    training = v1.placeholder_with_default(True, ())
    hidden = v1.layers.dense(tf.constant(X), 3, tf.tanh)
    hidden = v1.layers.batch_normalization(hidden, momentum=0.9, training=training)
    loss = tf.reduce_mean((v1.layers.dense(v1.layers.dense(hidden, 3, tf.tanh), 1) - Y) ** 2)
    with tf.control_dependencies([loss, *v1.get_collection(v1.GraphKeys.UPDATE_OPS)]):
        optimizer = v1.train.AdamOptimizer(RATE, epsilon=1e-7)
        update = optimizer.minimize(loss, v1.train.get_or_create_global_step())
    return training, loss, update


def with_saver():
    training, loss, update = placeholder_graph()
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        return around(
            lambda: session.run([loss, update])[0],
            lambda: tf.train.Saver().save(session, "./saver", write_meta_graph=False),
            lambda: session.run(loss, {training: False}),
        )


if __name__ == "__main__":
    assert tf.__version__.startswith("1.15")
    os.chdir(FOLDER)
    losses = {}
    for name, make in [("own", with_tfbridge), ("keras", with_keras), ("saver", with_saver)]:
        with tf.Graph().as_default():
            tf.set_random_seed(1)
            losses[name] = make()
    Path("losses.json").write_text(json.dumps(losses, indent=1) + "\n")
