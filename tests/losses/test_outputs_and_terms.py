"""Each output meets its own labels and weights, and each term of the loss counts once."""

import numpy as np
import pytest
import tensorflow as tf

from tfbridge.errors import BatchError, ConfigurationError, TfBridgeError

from support import KERAS_3, column, layers, model_of, sgd, unit_layer, unit_model, weight_of

ZERO, ONE = column(0), column(1)


def two_outputs(*keys):
    """It gives x and 2x, in a list or under these keys."""
    given = tf.keras.Input((1,))
    outputs = [unit_layer(1.0)(given), unit_layer(2.0)(given)]
    return tf.keras.Model(given, dict(zip(keys, outputs)) or outputs)


@pytest.mark.parametrize("kind", [list, np.array])
def test_loss_weights_as_a_list_or_array_that_changes(make_loop, kind):
    factors = kind([1.0, 10.0])
    loop = make_loop(two_outputs(), "mse", loss_weights=factors)
    assert loop.eval_step(ONE, (ZERO, ZERO)).loss == 41
    factors[1] = 1.0
    assert loop.eval_step(ONE, (ZERO, ZERO)).loss == 5


def test_one_vector_is_not_a_loss_weight(make_loop):
    with pytest.raises(ConfigurationError, match="one number or variable for each output"):
        make_loop(two_outputs(), "mse", loss_weights=tf.constant([1.0, 10.0]))


def test_a_list_is_refused_for_a_dict_that_keras_would_sort(make_loop):
    model, labels = two_outputs("b", "a"), {"a": ZERO, "b": ZERO}
    loop = make_loop(model, "mse", metrics=["mae"], loss_weights={"a": 10, "b": 1})
    assert loop.eval_step(ONE, labels).loss == 41
    with pytest.raises(BatchError, match="order of y is unclear"):
        loop.eval_step(ONE, (ZERO, ZERO))
    with pytest.raises(ConfigurationError, match="order of loss_weights is unclear"):
        make_loop(model, "mse", loss_weights=[10, 1]).eval_step(ONE, labels)
    assert make_loop(two_outputs("a", "b"), "mse").eval_step(ONE, (ONE, column(2))).loss == 0

    inputs = {key: tf.keras.Input((1,), name=key) for key in "ba"}
    loop = make_loop(tf.keras.Model(inputs, layers.Subtract()(list(inputs.values()))))
    assert loop.predict({"b": column(5), "a": ONE}) == [[4]]
    with pytest.raises(BatchError, match="order of x is unclear"):
        loop.predict((column(5), ONE))


def test_a_half_precision_output_keeps_its_mask(make_loop):
    class Halved(layers.Layer):
        def call(self, x):
            return tf.cast(x, tf.float16)

    halved = Halved()
    halved.supports_masking = True
    model = model_of(layers.Masking(), unit_layer(), halved, shape=(2, 1))
    result = make_loop(model, "mse", metrics=["mae"]).eval_step([[[1.0], [0]]], [[[2.0], [9]]])
    assert dict(result) == {"loss": 1, "mae": 1}


def test_labels_do_not_broadcast_along_an_axis_that_has_varied(make_loop):
    model = model_of(unit_layer(), shape=(None, 1))
    loop = make_loop(model, "mse", sgd())
    for length in (2, 3):
        assert loop.train_step(np.ones((2, length, 1)), np.ones((2, length, 1))).loss == 0
    with pytest.raises(TfBridgeError, match="shape"):
        loop.train_step(np.ones((2, 4, 1)), np.zeros((2, 1, 1)))
    assert weight_of(model) == 1


def test_a_stateful_rnn_refuses_another_batch_size(make_loop):
    loop = make_loop(model_of(layers.SimpleRNN(1, stateful=True), shape=(1, 1), batch_size=2))
    with pytest.raises(BatchError, match="keeps a state for 2"):
        loop.predict(np.ones((1, 1, 1)))
    assert loop.predict(np.ones((2, 1, 1))).shape == (2, 1)


def test_text_is_not_a_sample_weight(make_loop):
    with pytest.raises(BatchError, match="sample_weight is text"):
        make_loop(unit_model(), "mse").eval_step(ONE, ONE, ["1"])


def test_a_layer_that_a_module_skips_adds_no_term(make_loop):
    class Skipping(tf.Module):
        def __init__(self):
            self.layer = unit_layer(activity_regularizer=tf.keras.regularizers.l2(1.0))

        def __call__(self, x, training):
            return self.layer(x) if training else x

    loop = make_loop(Skipping(), "mse", sgd(0))
    assert [call(ONE, ZERO).loss for call in (loop.train_step, loop.eval_step)] == [2, 1]


@pytest.mark.skipif(KERAS_3, reason="It has no learning phase")
def test_training_reaches_a_layer_that_asks_the_backend(make_loop):
    class Doubling(layers.Layer):
        def call(self, x):
            return tf.keras.backend.in_train_phase(2 * x, x)

    model = model_of(unit_layer(), Doubling())
    loop = make_loop(model, "mae", sgd(0))
    assert [call(ONE, ZERO).loss for call in (loop.train_step, loop.eval_step)] == [2, 1]

    @loop.step
    def both(step, x):
        return {"on": model(x, training=True), "off": model(x, training=False), "plain": model(x)}

    assert dict(both.train(ONE)) == {"on": [[2]], "off": [[1]], "plain": [[1]]}
