"""Objects keep their arithmetic, and a known difference between versions gets one warning."""

import re
import warnings

import numpy as np
import pytest
import tensorflow as tf

import tfbridge
from tfbridge._adapters.differences import DIFFERENCES

from support import KERAS_3, TF1, close_to, column, layers, model_of, unit_model, warnings_seen

losses, optimizers = tf.keras.losses, tf.keras.optimizers


def embedding(**options):
    return model_of(layers.Embedding(3, 1, **options), dtype="int32")


def recurrent(**options):
    return model_of(layers.Reshape((1, 1)), layers.LSTM(1, **options))


def frozen_norm():
    return model_of(layers.BatchNormalization(trainable=False), layers.Dense(1))


def unfrozen_in_frozen():
    base = model_of(layers.Dense(1))
    base.trainable = False
    base.layers[-1].trainable = True
    return model_of(base, layers.Dense(1))


def older(name, **options):
    """The optimizer as it was before Keras 2.11, where that still exists."""
    family = optimizers if KERAS_3 else getattr(optimizers, "legacy", optimizers)
    return getattr(family, name)(**options)


def compiled_adagrad():
    model = unit_model()
    model.compile("adagrad", "mse")
    return model, None, None


# key: (whether it applies here, a function that gives a model, a loss and an optimizer)
CASES = {
    "cosine-sign": (True, lambda: (unit_model(), losses.CosineSimilarity(), "sgd")),
    "logits-twice": (
        True,
        lambda: (unit_model(activation="sigmoid"), losses.BinaryCrossentropy(True), "sgd"),
    ),
    "masked-loss": (True, lambda: (embedding(mask_zero=True), losses.MeanSquaredError(), "sgd")),
    "huber-sum": (True, lambda: (unit_model(), losses.Huber(reduction="sum"), "sgd")),
    "float64-loss": (
        KERAS_3,
        lambda: (
            model_of(layers.Dense(1, dtype="float64"), dtype="float64"),
            losses.MeanSquaredError(),
            "sgd",
        ),
    ),
    "rmsprop-epsilon": (True, lambda: (unit_model(), "mse", optimizers.RMSprop())),
    "nadam-schedule": (True, lambda: (unit_model(), "mse", older("Nadam"))),
    "adagrad-start": (TF1, compiled_adagrad),
    "optimizer-decay": (
        not KERAS_3,
        lambda: (unit_model(), "mse", optimizers.SGD() if KERAS_3 else older("SGD", decay=0.1)),
    ),
    "sparse-rows": (True, lambda: (embedding(), "mse", optimizers.SGD(momentum=0.9))),
    "sparse-repeats": (KERAS_3, lambda: (embedding(), "mse", optimizers.Adam())),
    "hard-sigmoid": (TF1, lambda: (recurrent(), "mse", "sgd")),
    "frozen-batchnorm": (True, lambda: (frozen_norm(), "mse", "sgd")),
    "frozen-parent": (True, lambda: (unfrozen_in_frozen(), "mse", "sgd")),
    "l1-l2-defaults": (
        KERAS_3,
        lambda: (unit_model(kernel_regularizer=tf.keras.regularizers.l1_l2()), "mse", "sgd"),
    ),
}


def keys_warned_of(loop):
    with warnings_seen() as seen:
        for _ in range(2):
            loop.train_step(column(1, 2), column(1, 1))
        loop.eval_step(column(1, 2), column(1, 1))
    return [re.match(r"\[(.*?)\]", message).group(1) for message in seen]


def test_every_row_that_warns_has_a_case():
    assert set(CASES) == {key for key, row in DIFFERENCES.items() if "Never:" not in row.warns}


@pytest.mark.parametrize("key", CASES)
def test_one_warning_where_it_applies(make_loop, key):
    applies, build = CASES[key]
    assert keys_warned_of(make_loop(*build())) == [key] * applies


def test_ordinary_models_and_the_remedies_are_quiet(make_loop):
    norm = model_of(
        layers.Dense(2, activation="relu"), layers.BatchNormalization(), layers.Dense(1)
    )
    for settings in (
        (norm, losses.MeanSquaredError(), optimizers.Adam()),
        (unit_model(), "cosine_similarity", "rmsprop"),
        (unit_model(), losses.Huber(), optimizers.RMSprop(momentum=0.5)),
        (recurrent(recurrent_activation="sigmoid"), "mse", optimizers.SGD(momentum=0.9)),
        (embedding(mask_zero=True), "mse", "nadam"),
    ):
        assert keys_warned_of(make_loop(*settings)) == []


def test_cosine_by_name_is_the_same_everywhere_and_keras_keeps_its_sign(make_loop):
    one = column(1)
    assert make_loop(unit_model(), "cosine_similarity").eval_step(one, one).loss == close_to(-1)
    own = make_loop().step(lambda step, x: tf.keras.losses.cosine_similarity(x, x))
    with pytest.warns(tfbridge.VersionDifferenceWarning, match="cosine") as caught:
        assert own.eval(one).loss == close_to(1 if TF1 else -1)
    assert [w.filename for w in caught if "cosine" in str(w.message)] == [__file__]


def test_a_warning_raised_as_an_error_stops_the_update(make_loop):
    model = recurrent(recurrent_activation="hard_sigmoid")
    loop, before = make_loop(model, "mse", "sgd"), model.get_weights()
    for _ in range(2):
        with pytest.raises(tfbridge.VersionDifferenceWarning, match="hard_sigmoid"):
            loop.train_step(column(1), column(1))
    np.testing.assert_equal(model.get_weights(), before)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"\[hard-sigmoid\]")
        assert loop.train_step(column(1), column(1)).step == 1
