"""Each tox environment runs on what its name says, as told by TensorFlow and not by tfbridge."""

import os

import pytest
import tensorflow as tf
from packaging.specifiers import SpecifierSet


def claimed(what):
    variable = f"TFBRIDGE_CLAIM_{what}"
    if os.environ.get(variable):
        return os.environ[variable]
    if "TOX_ENV_NAME" in os.environ:
        pytest.fail(f"tox environment {os.environ['TOX_ENV_NAME']} must set {variable}")
    pytest.skip(f"outside tox, and {variable} is not set")


def keras_flavour():
    package = tf.keras.Model.__module__.split(".")[0]
    if package == "keras":
        import keras

        return "keras" + keras.__version__.split(".")[0]
    return {"tensorflow": "bundled", "tf_keras": "tf-keras"}[package]


def test_tensorflow_is_the_claimed_version():
    assert SpecifierSet(claimed("TENSORFLOW")).contains(tf.__version__, prereleases=True)


def test_keras_is_the_claimed_flavour():
    assert keras_flavour() == claimed("KERAS")


def test_eager_execution_is_as_claimed():
    assert ("on" if tf.executing_eagerly() else "off") == claimed("EAGER")
