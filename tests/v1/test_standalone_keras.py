"""1.x-era `import keras`. To record, put Keras 2.2.4 on PYTHONPATH: it is the reference here."""

import importlib
import os

import numpy as np
import pytest

from tfbridge._v1.overlay import module_at
from tfbridge.errors import ConfigurationError, UnsupportedArgumentError

pytestmark = pytest.mark.keras

X = np.sin(np.arange(12.0)).reshape(4, 3).astype("float32")
Y = np.eye(3, dtype="float32")[[0, 2, 1, 0]]
RECORDING = bool(os.environ.get("TFBRIDGE_RECORD"))
beyond_2_2 = pytest.mark.skipif(RECORDING, reason="Keras 2.2.4 does not have this")


def imported(name):
    if RECORDING:
        return importlib.import_module(f"keras{name}")
    return module_at(f"standalone_keras{name}")


@pytest.fixture
def keras():
    package = imported("")
    if RECORDING:
        assert package.__version__ == "2.2.4"
        package.backend.set_session(None)  # It keeps one session for all graphs.
    return package


def fixed(model, scale=1.0):
    shapes = [weight.shape for weight in model.get_weights()]
    model.set_weights([scale * np.cos(np.arange(np.prod(s)) + 1.0).reshape(s) for s in shapes])
    return model


def dense_model(keras, activation="softmax", scale=1.0):
    layer = keras.layers.Dense(3, activation=activation, input_dim=3)
    return fixed(keras.models.Sequential([layer]), scale)


def test_old_modules(keras):
    names = {
        ".backend": "image_dim_ordering set_image_dim_ordering tensorflow_backend get_session mean",
        ".backend.tensorflow_backend": "set_session",
        ".callbacks": "Callback EarlyStopping ModelCheckpoint TensorBoard ReduceLROnPlateau",
        ".datasets.mnist": "load_data",
        ".engine": "Layer InputSpec Model Input",
        ".engine.topology": "Layer get_source_inputs",
        ".engine.training": "Model",
        ".initializers": "RandomNormal glorot_uniform",
        ".layers": "Input Layer Lambda concatenate Deconvolution2D",
        ".layers.advanced_activations": "LeakyReLU PReLU",
        ".layers.convolutional": "Conv2D UpSampling2D MaxPooling2D",
        ".layers.core": "Dense Activation Dropout Flatten",
        ".layers.embeddings": "Embedding",
        ".layers.merge": "_Merge add Concatenate",
        ".layers.noise": "GaussianNoise",
        ".layers.normalization": "BatchNormalization",
        ".layers.pooling": "GlobalAveragePooling2D",
        ".layers.recurrent": "LSTM GRU",
        ".layers.wrappers": "TimeDistributed Bidirectional",
        ".objectives": "categorical_crossentropy mse",
        ".optimizers": "adam rmsprop SGD Optimizer",
        ".preprocessing.image": "ImageDataGenerator img_to_array",
        ".preprocessing.sequence": "pad_sequences",
        ".preprocessing.text": "Tokenizer",
        ".regularizers": "l2",
        ".utils": "np_utils to_categorical Sequence",
        ".utils.data_utils": "get_file",
        ".utils.generic_utils": "Progbar get_custom_objects",
        ".utils.np_utils": "to_categorical",
    }
    wanted = [(module, name) for module, listed in names.items() for name in listed.split()]
    assert [pair for pair in wanted if not hasattr(imported(pair[0]), pair[1])] == []
    assert keras.utils.np_utils.to_categorical([1], 2).tolist() == [[0, 1]]


def test_dim_ordering(keras):
    try:
        keras.backend.set_image_dim_ordering("th")
        assert keras.backend.image_data_format() == "channels_first"
        assert keras.backend.image_dim_ordering() == "th"
    finally:
        keras.backend.set_image_dim_ordering("tf")
    with pytest.raises(ValueError, match="dim_ordering"):
        keras.backend.set_image_dim_ordering("channels_last")


def test_optimizers(keras, like_1_15):
    optimizers, backend = keras.optimizers, keras.backend
    names = ["sgd", "rmsprop", "adagrad", "adadelta", "adam", "adamax", "nadam"]
    chosen = {name: optimizers.get(name) for name in names}
    chosen["positional"] = optimizers.SGD(0.1, 0.9, 0.5, True)
    chosen["clipped"] = optimizers.sgd(lr=1.0, clipnorm=0.5, clipvalue=0.3)
    weights = {name: [backend.variable(row) for row in X[:2]] for name in chosen}
    updates = [
        update
        for name, (a, b) in weights.items()
        for update in chosen[name].get_updates(loss=backend.sum(a * a - 3 * b * b), params=[a, b])
    ]
    observed = {name: backend.get_value(chosen[name].lr) for name in names}
    step = backend.function([], [], updates)
    step([])
    moved = {name: backend.batch_get_value(pair) - X[:2] for name, pair in weights.items()}
    # These read the step count, which Keras 2.2 may or may not have advanced by then.
    racing = {name: moved.pop(name) for name in ("positional", "adam", "adamax", "nadam")}
    if not RECORDING:
        np.testing.assert_allclose(np.abs(racing["adam"][0][1:]), 0.001, rtol=1e-3)
    like_1_15([observed, moved, chosen["positional"].get_config()], atol=3e-7)


@pytest.mark.parametrize("loss", ["cosine", "categorical_crossentropy", "binary_crossentropy"])
def test_names_in_compile(keras, like_1_15, loss):
    model = dense_model(keras, scale=30.0)
    model.compile("adadelta", loss, metrics=["accuracy", "cosine_proximity"])
    history = model.fit(X, Y, nb_epoch=3, shuffle=False, verbose=0).history
    like_1_15([history, model.predict_classes(X)])


def test_masks_and_zero_weights_are_left_out_of_the_mean(keras, like_1_15):
    model = fixed(keras.Sequential([keras.layers.Embedding(4, output_dim=2, mask_zero=True)]))
    model.compile("sgd", "mse")
    batch = np.array([[1, 2, 0], [3, 0, 0]]), np.ones((2, 3, 2))
    weights = np.array([2.0, 0.0])
    like_1_15([model.test_on_batch(*batch), model.test_on_batch(*batch, sample_weight=weights)])


def test_keras_1_arguments_and_layer_names(keras, like_1_15):
    layers = keras.layers
    images = layers.Input((4, 3, 1))
    net = layers.Convolution2D(2, 3, 2, border_mode="same", init="one", dim_ordering="tf")(images)
    net = layers.Flatten()(layers.MaxPooling2D(border_mode="same")(net))
    heads = [
        layers.Dense(output_dim=1, bias=False)(net),
        layers.Dense(2)(layers.Dropout(p=0.5)(net)),
    ]
    model = fixed(keras.Model(input=images, output=layers.concatenate(heads)))
    assert isinstance(model.get_layer("dense_1"), layers.Dense)
    assert type(model.get_layer("dense_2")) == layers.Dense  # noqa: E721
    names = sorted(layer.name for layer in model.layers)
    like_1_15([model.predict(X.reshape(1, 4, 3, 1)), names])


def test_numpy_seeds_weights_and_masks(keras, like_1_15):
    np.random.seed(1)
    layers = keras.layers
    tokens = layers.Input((2,))
    net = layers.SimpleRNN(2, unroll=True)(layers.Embedding(3, 2)(tokens))
    net = layers.Dense(4, kernel_initializer="he_normal")(net)
    model = keras.Model(tokens, layers.Dropout(0.5)(net, training=True))
    like_1_15([model.predict(np.array([[0, 1], [2, 1]])), model.get_weights(), np.random.rand()])


def test_subclasses(keras):
    class Doubled(keras.layers.Dense):
        def call(self, x):
            return 2 * super().call(x)

    model = keras.Sequential([Doubled(1, kernel_initializer="ones", input_shape=(3,))])
    assert isinstance(model.layers[0], keras.layers.Dense)
    np.testing.assert_allclose(model.predict(X)[:, 0], 2 * X.sum(1), atol=1e-6)


def test_a_saved_model_resumes(keras, like_1_15, tmp_path):
    model = dense_model(keras)
    model.compile("adadelta", "cosine_proximity")
    batches = ((X, Y) for _ in range(2))
    model.fit_generator(batches, samples_per_epoch=2, nb_epoch=1, verbose=0, workers=0)
    keras.backend.set_value(model.optimizer.lr, 5.0)
    model.save(str(tmp_path / "model.h5"))
    loaded = keras.models.load_model(str(tmp_path / "model.h5"))
    like_1_15([loaded.train_on_batch(X, Y) for _ in range(3)])


@beyond_2_2
def test_keras_2_3_spelling_and_refusals(keras):
    optimizer = keras.optimizers.Adam(learning_rate=0.25)
    assert keras.backend.get_value(optimizer.learning_rate) == 0.25
    with pytest.raises(ConfigurationError, match="output_dim"):
        keras.layers.Dense(units=1, output_dim=2)
    with pytest.raises(UnsupportedArgumentError, match="mode"):
        keras.layers.BatchNormalization(mode=2)
