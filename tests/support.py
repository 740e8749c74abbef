"""What the tests share. It asks TensorFlow itself what is installed, not tfbridge."""

import contextlib
import subprocess
import sys
import warnings

import numpy as np
import pytest
import tensorflow as tf

import tfbridge

layers = tf.keras.layers

TF1 = tf.__version__.startswith("1.")
KERAS_3 = hasattr(tf.keras, "StatelessScope")
EAGER = tf.executing_eagerly()

ALL_MODES = ["session"] if not EAGER else ["function", "eager"] + ([] if TF1 else ["session"])
KERAS_MODES = [mode for mode in ALL_MODES if not (KERAS_3 and mode == "session")]

needs_graph_keras = pytest.mark.skipif(KERAS_3, reason="Keras 3 does not work in a graph")


@contextlib.contextmanager
def mode_context(mode):
    with tf.Graph().as_default() if mode == "session" else contextlib.nullcontext():
        yield


def unit_layer(weight=1.0, **options):
    initializer = tf.keras.initializers.Constant(weight)
    return layers.Dense(1, use_bias=False, kernel_initializer=initializer, **options)


def model_of(*stack, shape=(1,), **input_options):
    """A functional model of these layers in a row."""
    output = given = tf.keras.Input(shape, **input_options)
    for layer in stack:
        output = layer(output)
    return tf.keras.Model(given, output)


def unit_model(weight=1.0, **options):
    """y = weight * x."""
    return model_of(unit_layer(weight, **options))


def weight_of(layer):
    # With eager execution on, Keras looks for a session only inside a graph.
    graph = getattr(getattr(layer.weights[0], "initializer", None), "graph", None)
    with graph.as_default() if graph and EAGER else contextlib.nullcontext():
        return layer.get_weights()[0].item()


def column(*values):
    return np.array(values, np.float32).reshape(-1, 1)


def sgd(rate=0.1, **options):
    return tfbridge.Optimizer("sgd", learning_rate=rate, **options)


def sgd_for_fit(rate):
    """In a graph, the `fit` of Keras 2.11 to 2.15 and tf-keras takes only the legacy optimizers."""
    optimizers = tf.keras.optimizers
    return (optimizers if KERAS_3 else getattr(optimizers, "legacy", optimizers)).SGD(rate)


def close_to(expected, rel=1e-5, abs=1e-6):
    return pytest.approx(np.array(expected, float) if np.ndim(expected) else expected, rel, abs)


@contextlib.contextmanager
def warnings_seen():
    """The messages of tfbridge's warnings, filled in when the block ends."""
    messages = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield messages
    messages.extend(str(w.message) for w in caught if w.category.__module__.startswith("tfbridge"))


def run_python(*arguments, **options):
    options.setdefault("timeout", 600)  # Only against a hang.
    return subprocess.run(
        [sys.executable, *map(str, arguments)], capture_output=True, text=True, **options
    )
