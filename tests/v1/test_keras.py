"""`tf.keras` gives 1.15's results wherever Keras 2 has drifted."""

import numpy as np
import pytest
import tensorflow

import tfbridge.v1 as tf
from tfbridge import LoopSession
from tfbridge.errors import UnsupportedArgumentError

pytestmark = pytest.mark.keras

X = np.sin(np.arange(12.0)).reshape(4, 3).astype("float32")
Y = np.eye(3, dtype="float32")[[0, 2, 1, 0]]
TOKENS = np.array([[1, 2, 0], [3, 0, 0]])


def fixed(model):
    """Give a model weights that depend on no random op."""
    shapes = [weight.shape for weight in model.get_weights()]
    model.set_weights([np.cos(np.arange(np.prod(s)) + 1.0).reshape(s) for s in shapes])
    return model


def dense_model(activation=None, scale=1.0):
    kernel = tf.constant_initializer(scale * np.cos(np.arange(9.0)))
    layer = tf.keras.layers.Dense(3, activation, kernel_initializer=kernel, input_shape=(3,))
    return tf.keras.Sequential([layer])


def evaluated(fetches, feed=None):
    return tf.keras.backend.get_session().run(fetches, feed)


def test_loss_functions_and_classes(like_1_15):
    losses, y, p = tf.keras.losses, tf.constant(Y), tf.constant(np.abs(X))
    names = ["cosine_proximity", "cosine_similarity", "huber_loss", "logcosh", "kld"]
    observed = {name: losses.get(name)(y, p) for name in names}
    observed["function"] = losses.cosine_similarity(y, p)
    for name in set(dir(losses)) - {"Loss", "Reduction"}:
        if name[0].isupper() and not name.isupper() and "Focal" not in name:
            labels = tf.argmax(y, 1) if name.startswith("Sparse") else y
            observed[name] = getattr(losses, name)(reduction="sum")(labels, p)
    observed["huber weights"] = losses.Huber(0.3)(y, p, sample_weight=np.abs(X))
    observed["broadcast"] = losses.MeanSquaredError()(p[:, 0], p[:, :1])
    observed["smoothing"] = [
        losses.CategoricalCrossentropy(label_smoothing=0.2)(y[None], p[None]),
        losses.BinaryCrossentropy(label_smoothing=0.2)(y, p),
    ]
    assert isinstance(losses.Huber(), losses.Loss)
    like_1_15(evaluated(observed))


def test_where_crossentropy_finds_logits(like_1_15):
    layers, losses, observed = tf.keras.layers, tf.keras.losses, {}
    heads = {
        "activation": layers.Activation("softmax"),
        "layer": layers.Softmax(),
        "op": tf.nn.softmax,
        "backend": tf.keras.backend.softmax,
        "sigmoid": layers.Activation("sigmoid"),
    }
    for rank, (x, y) in enumerate([(X, Y), (X[None], Y[None])], 2):
        for name, head in heads.items():
            logits = tf.constant(40 * x)
            values = [
                loss(from_logits=from_logits)(labels, head(logits))
                for from_logits in (False, True)
                for loss, labels in [
                    (losses.CategoricalCrossentropy, tf.constant(y)),
                    (losses.SparseCategoricalCrossentropy, tf.constant(y.argmax(-1))),
                    (losses.BinaryCrossentropy, tf.constant(y)),
                ]
            ]
            observed[f"{name} {rank}"] = [values, tf.norm(tf.gradients(values[0], logits)[0])]
    like_1_15(evaluated(observed), rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("loss", ["cosine_similarity", "huber_loss"])
def test_names_in_compile(like_1_15, loss):
    model = dense_model("softmax")
    model.compile(
        "adagrad",
        loss,
        ["acc", "mse", "kullback_leibler_divergence", "cosine_proximity", "logcosh"],
    )
    like_1_15([[model.train_on_batch(X, Y) for _ in range(2)], model.metrics_names])


def test_sparse_labels_pick_their_accuracy(like_1_15):
    model = dense_model("softmax")
    model.compile("sgd", tf.keras.losses.sparse_categorical_crossentropy, metrics=["accuracy"])
    history = model.fit(X, Y.argmax(1), epochs=2, shuffle=False, verbose=0).history
    like_1_15([history, model.predict_classes(X), model.predict_proba(X)])


def test_masks(like_1_15):
    model = fixed(tf.keras.Sequential([tf.keras.layers.Embedding(4, 2, mask_zero=True)]))
    target = np.ones((2, 3, 2), "float32")
    model.compile("sgd", "mse", ["mae"], sample_weight_mode="temporal")
    by_class = tf.keras.losses.MeanSquaredError()(target, model(tf.constant(TOKENS)))
    like_1_15(
        [
            evaluated(by_class),
            model.test_on_batch(TOKENS, target),
            model.test_on_batch(TOKENS, target, sample_weight=np.abs(X[:2])),
            model.test_on_batch(0 * TOKENS, target)[0],
        ]
    )


def test_optimizers(like_1_15):
    optimizers = tf.keras.optimizers
    chosen = {name: optimizers.get(name) for name in ("adagrad", "nadam", "adadelta", "adamax")}
    chosen.update(
        accumulator=optimizers.Adagrad(lr=0.001),
        adam=optimizers.Adam(lr=0.1, decay=0.5, epsilon=None),
        momentum=optimizers.SGD(0.1, momentum=0.9, nesterov=True),
        rmsprop=optimizers.RMSprop(epsilon=0.1),
        clipped=optimizers.SGD(1.0, clipnorm=0.5, clipvalue=0.3),
    )
    tables = {name: tf.Variable(X, use_resource=True) for name in chosen}
    rows = tf.placeholder(tf.int32, [None])
    updates = [
        optimizer.get_updates(tf.reduce_sum(tf.gather(tables[name], rows) ** 2), [tables[name]])
        for name, optimizer in chosen.items()
    ]
    assert all(isinstance(optimizer, optimizers.Optimizer) for optimizer in chosen.values())
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        for batch in ([0, 0, 1], [2], [0, 3]):
            session.run(updates, {rows: batch})
        like_1_15({name: session.run(table) - X for name, table in tables.items()}, atol=3e-7)


def test_only_computed_gradients_are_clipped(like_1_15):
    applied, minimized = (tf.Variable([3.0, 4.0], use_resource=True) for _ in range(2))
    optimizer = tf.keras.optimizers.SGD(1.0, clipnorm=1.0)
    updates = [
        optimizer.apply_gradients([(tf.constant([3.0, 4.0]), applied)]),
        optimizer.minimize(lambda: tf.reduce_sum(minimized**2), [minimized]),
    ]
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        session.run(updates)
        like_1_15([session.run([applied, minimized]), optimizer.get_config()["clipnorm"]])


def test_a_loop_session_clips_all_the_same():
    model = dense_model()
    with LoopSession(model, "mse", tf.keras.optimizers.SGD(1.0, clipvalue=0.01)) as loop:
        loop.train_step(X, Y + 5)
        np.testing.assert_allclose(loop.run(model.layers[0].bias), 0.01, rtol=1e-5)


def test_recurrent_defaults_and_variable_names(like_1_15):
    layers = tf.keras.layers
    inputs = tf.keras.Input((4, 3))
    recurrent = [
        layers.LSTM(2),
        layers.GRU(2),
        layers.Bidirectional(layers.SimpleRNN(1)),
        layers.RNN([layers.SimpleRNNCell(1), layers.GRUCell(1)]),
    ]
    model = fixed(tf.keras.Model(inputs, [layer(inputs) for layer in recurrent]))
    assert isinstance(recurrent[0], layers.RNN)
    like_1_15([model.predict(X[None]), [weight.name for weight in model.weights]])


def test_state_advances_only_with_its_updates(like_1_15):
    layer = tf.keras.layers.SimpleRNN(1, stateful=True, unroll=True, batch_input_shape=(1, 4, 3))
    model = fixed(tf.keras.Sequential([layer]))
    fetched = [evaluated(model.output, {model.input: X[None]}) for _ in range(2)]
    like_1_15([fetched, [model.predict(X[None]) for _ in range(2)]])


def test_batch_norm_and_activity_losses(like_1_15):
    frozen = tf.keras.layers.BatchNormalization(trainable=False)
    live = tf.keras.layers.BatchNormalization(momentum=0.5)
    active = tf.keras.layers.ActivityRegularization(l2=1.0)
    images = tf.constant(X.reshape(2, 2, 1, 3))
    outputs = [frozen(images, training=True), live(images, training=True)]
    active(active(images))
    observed = [evaluated(outputs), live.get_weights(), evaluated(active.losses)]
    evaluated(live.updates)
    like_1_15([observed, live.get_weights()])


def test_seeds(like_1_15):
    tf.set_random_seed(1)
    np.random.seed(2)
    layers, initializers, ones = tf.keras.layers, tf.keras.initializers, tf.ones((2, 4))
    names = ["glorot_uniform", "he_normal", "lecun_uniform", "RandomNormal", "Orthogonal"]
    observed = {name: getattr(initializers, name)(seed=3)((2, 2)) for name in names}
    dropout = layers.Dropout(0.5, seed=4)
    observed["dropout"] = [dropout(ones, training=True) for _ in range(2)]
    observed["noise"] = layers.GaussianNoise(1.0)(ones, training=True)
    observed["multiplied"] = layers.GaussianDropout(0.5)(ones, training=True)
    constants = {"kernel_initializer": "ones", "recurrent_initializer": "ones"}
    recurrent = layers.SimpleRNN(1, None, dropout=0.5, unroll=True, **constants)
    observed["recurrent"] = recurrent(tf.constant(X.reshape(2, 2, 3)), training=True)
    like_1_15(evaluated(observed))


@pytest.mark.parametrize("loss", ["cosine_proximity", "cosine_similarity", "Huber"])
def test_a_saved_model_resumes(like_1_15, tmp_path, loss):
    inputs = tf.keras.Input((3,))
    model = tf.keras.Model(inputs, dense_model()(inputs))
    loss = getattr(tf.keras.losses, loss)(reduction="sum") if loss[0].isupper() else loss
    model.compile(tf.keras.optimizers.Adam(0.1, clipnorm=0.2, clipvalue=0.1), loss)
    model.train_on_batch(X, Y)
    model.save(str(tmp_path / "model.h5"))
    loaded = tf.keras.models.load_model(str(tmp_path / "model.h5"))
    assert isinstance(loaded, tf.keras.Model)
    assert isinstance(loaded.optimizer, tf.keras.optimizers.Adam)
    like_1_15([type(loaded).__name__, [loaded.train_on_batch(X, Y) for _ in range(3)]])


def test_every_way_to_a_model_reads_names_alike(like_1_15):
    class Subclassed(tf.keras.Model):
        def __init__(self):
            super().__init__()
            self.inner = dense_model()

        def call(self, x):
            return self.inner(x)

    class Wired(tf.keras.Model):
        def __init__(self):
            inputs = tf.keras.Input((3,))
            super().__init__(inputs, dense_model()(inputs))

    models = [
        Wired(),
        Subclassed(),
        tf.keras.models.clone_model(dense_model()),
        tf.keras.models.model_from_json(dense_model().to_json()),
        tf.keras.Sequential.from_config(dense_model().get_config()),
    ]
    for model in models:
        assert isinstance(model, tf.keras.Model)
        model.compile("sgd", "cosine_similarity")
        model.test_on_batch(X, Y)
    like_1_15([fixed(model).test_on_batch(X, Y) for model in models])


def test_keras_uses_the_given_session():
    with tf.Session() as session:
        tf.keras.backend.set_session(session)
        model = dense_model()
        model.set_weights([np.eye(3), np.ones(3)])
        assert tf.keras.backend.get_session() is session
        np.testing.assert_allclose(session.run(model.output, {model.input: X}), X + 1)


@pytest.mark.overlay
def test_the_real_keras_is_unchanged():
    dense_model().compile("sgd", "cosine_similarity")
    real = tensorflow.keras if "keras.src" not in repr(tensorflow.keras.Model) else None
    real = real or pytest.importorskip(tf.keras.layers.Dense.__module__.partition(".")[0])
    model = real.Sequential([real.layers.Activation("linear", input_shape=(3,))])
    model.compile("sgd", "cosine_similarity")
    assert model.test_on_batch(X, X) == pytest.approx(-1)
    assert evaluated(real.losses.CosineSimilarity()(X, tf.constant(X))) == pytest.approx(-1)


@pytest.mark.overlay
def test_an_option_from_after_1_15_is_refused():
    if "axis" not in tf.keras.losses.CategoricalCrossentropy().get_config():
        pytest.skip("This Keras has no such option either")
    with pytest.raises(UnsupportedArgumentError, match="axis"):
        tf.keras.losses.CategoricalCrossentropy(axis=0)(Y, X)
