"""Writes `checkpoints/layers.h5` and `checkpoints/theano.*`. Run it on TensorFlow 1.15.

`theano.npz` has the weights that 1.15's `load_weights` gives for `theano.h5`.
"""

from pathlib import Path

import numpy as np
import tensorflow as tf

FOLDER = Path(__file__).with_name("checkpoints")
layers = tf.keras.layers


def keras_2_hard_sigmoid(x):
    return tf.clip_by_value(0.2 * x + 0.5, 0.0, 1.0)


def stack(gate="hard_sigmoid", padding="same", epsilon=1e-3, slope=0.3, inner="tanh", head=None):
    nested = tf.keras.Sequential([layers.Dense(5, activation=inner, name="inner")])
    parts = [
        layers.Conv1D(2, 3, padding=padding),
        layers.BatchNormalization(epsilon=epsilon),
        layers.LeakyReLU(slope),
        layers.MaxPooling1D(),
        layers.Bidirectional(layers.LSTM(3, recurrent_activation=gate, return_sequences=True)),
        layers.LayerNormalization(),
        layers.Flatten(),
        nested,
        *(head or [layers.Dense(4, activation="softmax")]),
    ]
    output = given = tf.keras.Input((4, 1))
    for part in parts:
        output = part(output)
    return tf.keras.Model(given, output)


def convolutions():
    kinds = [
        (layers.Conv1D(1, 2), (4, 2)),
        (layers.Conv2D(2, 2), (4, 4, 2)),
        (layers.Conv3D(3, 2), (4, 4, 4, 2)),
        (layers.Conv2DTranspose(4, 2), (4, 4, 2)),
        (layers.ConvLSTM2D(2, 2), (2, 4, 4, 2)),
        (layers.TimeDistributed(layers.Conv2D(5, 2)), (2, 4, 4, 2)),
        (layers.DepthwiseConv2D(3, depth_multiplier=3), (4, 4, 2)),
    ]
    inputs = [tf.keras.Input(shape) for _, shape in kinds]
    model = tf.keras.Model(inputs, [layer(x) for (layer, _), x in zip(kinds, inputs)])
    return model, [weight for layer, _ in kinds for weight in layer.weights]


if __name__ == "__main__":
    import h5py

    assert tf.__version__.startswith("1.15")
    stack().save(str(FOLDER / "layers.h5"))
    model, weights = convolutions()
    model.save_weights(str(FOLDER / "theano.h5"))
    with h5py.File(FOLDER / "theano.h5", "r+") as file:
        file.attrs["backend"] = np.bytes_(b"theano")
        file.attrs["keras_version"] = np.bytes_(b"2.2.4")
    model.load_weights(str(FOLDER / "theano.h5"))
    np.savez(FOLDER / "theano.npz", *tf.keras.backend.batch_get_value(weights))
