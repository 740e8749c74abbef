"""What well-known Keras 2.2 repositories do. To record, put Keras 2.2.4 on PYTHONPATH."""

import base64
import json
import pickle
import sys

import h5py
import numpy as np
import pytest
from test_standalone_keras import RECORDING, X, Y, beyond_2_2, dense_model, fixed, imported

import tfbridge.v1 as tf
from tfbridge.errors import UnsupportedError

pytestmark = pytest.mark.keras


@pytest.fixture
def keras():
    package = imported("")
    if RECORDING:
        package.backend.set_session(None)  # It keeps one session for all graphs.
    return package


def test_helpers(keras, like_1_15):
    conv, generic = imported(".utils.conv_utils"), imported(".utils.generic_utils")
    for module in (".utils", ".utils.multi_gpu_utils", ".utils.training_utils"):
        assert callable(imported(module).multi_gpu_model)
    model = fixed(keras.Sequential([keras.layers.Conv1D(1, 3, input_shape=(4, 1))]))
    imported(".utils.layer_utils").convert_all_kernels_in_model(model)
    atrous = keras.layers.AtrousConvolution2D(1, 3, 3, atrous_rate=(2, 2))
    like_1_15(
        [
            [
                conv.deconv_length(5, 2, 3, pad, out)
                for pad in ("same", "valid")
                for out in (None, 1)
            ],
            conv.conv_output_length(9, 3, "valid", 2),
            generic.transpose_shape((1, 2, 3, 4), "channels_first", (1, 2)),
            [generic.to_list((1, 2)), generic.to_list((1, 2), True), generic.unpack_singleton([3])],
            imported(".engine.training_utils").make_batches(5, 2),
            imported(".constraints").maxnorm(3).max_value,
            keras.backend.eval(imported(".initializers").one()((2,))),
            keras.backend.normalize_data_format(None),
            model.get_weights(),
            atrous(keras.Input((9, 9, 1)))._keras_shape,
        ]
    )


def test_weights_of_some_layers_in_a_group(keras, tmp_path):
    saving = imported(".engine.saving")
    first, second, third = (dense_model(keras, scale=scale) for scale in (1, 2, 3))
    with h5py.File(tmp_path / "w.h5", "w") as file:
        saving.save_weights_to_hdf5_group(file, first.layers)
        saving.load_weights_from_hdf5_group(file, second.layers)
        saving.load_weights_from_hdf5_group_by_name(file, third.layers)  # Its name differs.
        np.testing.assert_allclose(third.get_weights()[0], 3 * first.get_weights()[0], 1e-6)
        expected = first.get_weights()[0]
        fixed(first, 0)
        saving.load_weights_from_hdf5_group_by_name(file, first.layers)
    for model in (first, second):
        np.testing.assert_array_equal(model.get_weights()[0], expected)


def test_old_orders_of_arguments_and_assigned_weights(keras, like_1_15):
    K, interfaces = keras.backend, imported(".legacy.interfaces")

    class Scale(imported(".engine.topology").Layer):
        def build(self, input_shape):
            self.factor = self.add_weight((3,), initializer="ones", name="factor")
            self.offset = self.add_weight((3,), "offset", initializer="ones")
            self.frozen = K.variable(2.0)
            self.trainable_weights = [self.offset, self.factor]
            self.non_trainable_weights = [self.frozen]

        def call(self, inputs):
            return inputs * self.factor * self.frozen + self.offset

    class Halving(keras.optimizers.Optimizer):
        @interfaces.legacy_get_updates_support
        def get_updates(self, loss, params):
            return [K.update(weight, weight / 2) for weight in params]

    model = keras.Sequential([Scale(input_shape=(3,))])
    weights, loss = model.trainable_weights, K.sum(model.output)
    for updates in (
        keras.optimizers.SGD(0.1).get_updates(weights, [], loss),
        keras.optimizers.Adam().get_updates(weights, {}, loss=loss),
        Halving().get_updates(weights, [], loss),
    ):
        K.function([model.input], [], updates=updates)([X])
    like_1_15(model.get_weights())


def test_losses_and_metrics_added_by_hand_over_two_compiles(keras, like_1_15):
    """As a detector does, with a layer for each of its losses."""
    layers, given = keras.layers, keras.Input((3,))
    anchors = layers.Lambda(lambda _: tf.Variable(np.ones(3, "float32")))(given)
    dense = layers.Dense(3)
    scores = dense(given)
    error = layers.Lambda(lambda pair: tf.reduce_mean((pair[0] - pair[1]) ** 2), name="error")
    model = keras.Model(given, [scores, error([scores, anchors])])
    fixed(dense)
    observed = []
    for _ in range(2):
        model._losses, model._per_input_losses = [], {}
        model.add_loss(tf.reduce_mean(error.output, keepdims=True) * 2)
        model.add_loss(tf.add_n([keras.regularizers.l2(0.1)(w) for w in model.trainable_weights]))
        model.compile(keras.optimizers.SGD(0.1), loss=[None, None])
        model.metrics_names.append("error")
        model.metrics_tensors.append(tf.reduce_mean(error.output, keepdims=True))
        batches = (([rows], []) for rows in [X[:3], X[3:]] * 2)
        history = model.fit_generator(batches, 2, epochs=2, workers=0, verbose=0).history
        observed += [history["error"], model.test_on_batch(X, []), model.metrics_names]
    like_1_15([observed, len(model.layers), model.uses_learning_phase])


def test_a_loss_that_is_a_scalar_output(keras, like_1_15):
    """As YOLO does, with a loop from the backend's own modules."""
    K = keras.backend

    def loss(pair):
        step = lambda n, total: (n + 1, total + K.sum(K.square(pair[0][n] - pair[1][n])))  # noqa: E731
        return K.control_flow_ops.while_loop(lambda n, _: n < 2, step, [0, 0.0])[1]

    body, truth = dense_model(keras), keras.Input((3,))
    output = keras.layers.Lambda(loss, output_shape=(1,), name="total")([body.output, truth])
    model = keras.Model([body.input, truth], output)
    model.compile(keras.optimizers.SGD(0.1), {"total": lambda _, value: value})
    dropped = keras.Model(truth, keras.layers.Dropout(0.5)(truth))
    losses = [model.train_on_batch([X, Y], np.zeros(4)) for _ in range(2)]
    like_1_15([losses, dropped.uses_learning_phase])


@beyond_2_2
def test_a_metric_that_cannot_be_reported(keras):
    model = dense_model(keras)
    model.compile("sgd", "mse")
    model.metrics_tensors += [model.output]
    with pytest.raises(UnsupportedError, match="one name for each"):
        model.train_on_batch(X, Y)
    model.metrics_names += ["scores"]
    with pytest.raises(UnsupportedError, match=r"'scores'.*K\.mean"):
        model.train_on_batch(X, Y)


@beyond_2_2
def test_towers_compute_what_the_model_does(keras):
    from tfbridge._v1.supplied.keras._towers import on_devices

    model = dense_model(keras)
    towers = on_devices(keras.models, model, ["/cpu:0"] * 3, "/cpu:0")
    assert towers.output_names == model.output_names
    np.testing.assert_allclose(towers.predict(X), model.predict(X), 1e-6)
    with pytest.raises(ValueError, match="gpus=99"):
        keras.utils.multi_gpu_model(model, 99)


@beyond_2_2
def test_a_lambda_of_another_python(keras):
    model = keras.Sequential([keras.layers.Lambda(lambda x: x + 1, input_shape=(3,), name="plus")])
    saved = model.to_json()
    np.testing.assert_allclose(keras.models.model_from_json(saved).predict(X), X + 1)
    # How `lambda x: x` starts in Python 3.7, and in 3.8.
    header = [1, 0, 1, 1, 67] if sys.version_info >= (3, 8) else [1, 0, 0, 1, 1, 67]
    foreign = b"\xe3" + np.array(header, "<i4").tobytes() + b"s\4\0\0\0|\0S\0"
    own = json.dumps(model.layers[0].get_config()["function"][0])
    assert own in saved
    with pytest.raises(UnsupportedError, match=r"'plus'.*load_weights"):
        keras.models.model_from_json(saved.replace(own, f'"{base64.b64encode(foreign).decode()}"'))


@beyond_2_2
def test_a_tokenizer_that_keras_2_2_pickled(keras):
    from tfbridge._run.aliases import restore_aliases
    from tfbridge._run.old_libraries import finder, offers

    fitted = imported(".preprocessing.text").Tokenizer()
    fitted.fit_on_texts(["red fox red"])
    state = {name: value for name, value in vars(fitted).items() if name != "analyzer"}
    # An instance of the class under its old name, and then its attributes.
    old = b"ckeras_preprocessing.text\nTokenizer\n)\x81" + pickle.dumps(state, 2)[2:-1] + b"b."
    restore_aliases()
    try:
        tokenizer = pickle.loads(old)
        assert type(tokenizer) is type(fitted)
        assert tokenizer.texts_to_sequences(["fox red"]) == [[2, 1]]
    finally:
        offers.OFFERS.undo()
        finder.FINDER.undo()
