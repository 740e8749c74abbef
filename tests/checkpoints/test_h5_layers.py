"""An `.h5` file of layers that computed something else gives the right weights, or a warning."""

import re

import numpy as np
import pytest
import tensorflow as tf
from samples.make_h5_layers import FOLDER, convolutions, keras_2_hard_sigmoid, stack

from tfbridge import LoopSession

from support import EAGER, KERAS_3, layers, mode_context, warnings_seen

pytest.importorskip("h5py")


@pytest.fixture(autouse=True)
def small_graph():
    with mode_context("function" if EAGER else "session"):
        yield


def warnings_for(model):
    with LoopSession(model) as loop, warnings_seen() as messages:
        loop.restore(FOLDER / "layers.h5")
    return messages


def test_a_model_that_computes_the_same_gets_no_warning():
    head = [layers.Dropout(0.5), layers.Dense(4), layers.Activation("softmax")]
    with tf.keras.utils.custom_object_scope({"keras_2_hard_sigmoid": keras_2_hard_sigmoid}):
        model = stack(keras_2_hard_sigmoid, head=head)
    assert warnings_for(model) == []


def test_hard_sigmoid_has_another_slope_in_keras_3():
    assert ["slope 0.2" in message for message in warnings_for(stack())] == [True] * KERAS_3


def test_each_changed_setting_is_named():
    (message,) = warnings_for(stack("sigmoid", "causal", 1e-5, 0.1, "relu", [layers.Dense(4)]))
    for expected in [
        "padding was 'same' and is 'causal'",
        "epsilon was 0.001 and is 1e-05",
        r"(alpha|negative_slope) was 0\.3",
        "recurrent_activation was hard_sigmoid with slope 0.2 and is sigmoid",
        "inner's activation was tanh and is relu",
        "activation was softmax and is linear",
    ]:
        assert re.search(expected, message)
    assert message.count(" was ") == 6


def test_theano_kernels_are_flipped_as_on_1_15():
    model, weights = convolutions()
    with LoopSession(model) as loop, warnings_seen() as messages:
        loop.restore(FOLDER / "theano.h5")
        restored = loop.run(weights)
    with np.load(FOLDER / "theano.npz") as expected:
        np.testing.assert_equal(restored, [expected[f"arr_{n}"] for n in range(len(weights))])
    (message,) = messages
    assert "and model/6/kernel were restored as they are stored" in message
