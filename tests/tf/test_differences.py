"""Objects keep their arithmetic, and a known difference between versions gets one warning."""

import functools
import re
import warnings

import numpy as np
import pytest
import tensorflow as tf

import tfbridge
from tfbridge._tf.differences import DIFFERENCES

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
    return keys_in(seen)


def keys_in(messages):
    return [re.match(r"\[(.*?)\]", message).group(1) for message in messages]


def test_every_row_that_warns_has_a_case():
    # The rows on learning rates are tested with the optimizers, and with two devices.
    assert {*CASES, "callable-rate", "lr-argument"} == {
        key for key, row in DIFFERENCES.items() if "Never:" not in row.warns
    }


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


def compiled(model, optimizer, loss):
    model.compile(optimizer, loss)
    return model, None, None


def subclass_of(kind):
    return type("Own", (kind,), {})


def spellings_of(name, **options):
    """The ways to write a loss with one of Keras's functions."""
    imported = getattr(losses, name)
    return {
        "partial": functools.partial(imported, **options),
        "imported": lambda y, p: imported(y, p, **options),
        "looked up": lambda y, p: getattr(tf.keras.losses, name)(y, p, **options),
    }


def class_spellings_of(name, **options):
    kind = getattr(losses, name)
    return {
        "object": kind(**options),
        "subclass": subclass_of(kind)(**options),
        "made inside": lambda y, p: getattr(tf.keras.losses, name)(**options)(y, p),
    }


def sigmoid_model():
    return unit_model(activation="sigmoid")


def float64_model():
    return model_of(layers.Dense(1, dtype="float64"), dtype="float64")


COSINES = [
    name for name in ("cosine_similarity", "cosine_proximity", "cosine") if hasattr(losses, name)
]
# The keys that are expected, a function that gives the model, and the losses.
LOSS_SPELLINGS = {
    **{
        name: (
            ["cosine-sign"],
            unit_model,
            {"function": getattr(losses, name), **spellings_of(name)},
        )
        for name in COSINES
    },
    "CosineSimilarity": (["cosine-sign"], unit_model, class_spellings_of("CosineSimilarity")),
    "Huber": (["huber-sum"], unit_model, class_spellings_of("Huber", reduction="none")),
    "logits function": (
        ["logits-twice"],
        sigmoid_model,
        spellings_of("binary_crossentropy", from_logits=True),
    ),
    "logits class": (
        ["logits-twice"],
        sigmoid_model,
        class_spellings_of("BinaryCrossentropy", from_logits=True),
    ),
    "real logits": ([], unit_model, spellings_of("binary_crossentropy", from_logits=True)),
    "probabilities": ([], sigmoid_model, spellings_of("binary_crossentropy")),
    "mask": (
        ["masked-loss"],
        lambda: embedding(mask_zero=True),
        class_spellings_of("MeanSquaredError"),
    ),
    "float64": (["float64-loss"] * KERAS_3, float64_model, class_spellings_of("MeanSquaredError")),
}


def keys_of_one_step(loop):
    with warnings_seen() as seen:
        loop.train_step(column(1, 2), column(1, 1))
    return keys_in(seen)


@pytest.mark.parametrize("case", LOSS_SPELLINGS)
def test_a_loss_is_known_in_every_spelling(make_loop, case):
    keys, build, spellings = LOSS_SPELLINGS[case]
    found = {
        how: keys_of_one_step(make_loop(build(), loss, "sgd")) for how, loss in spellings.items()
    }
    assert found == dict.fromkeys(spellings, keys)


@pytest.mark.parametrize("name", ["categorical_crossentropy", "sparse_categorical_crossentropy"])
def test_softmax_given_as_logits_in_a_custom_step(make_loop, name):
    def step(step, x):
        y = x[:, 0] if "sparse" in name else x
        return getattr(losses, name)(y, tf.nn.softmax(x), from_logits=True)

    with warnings_seen() as seen:
        make_loop().step(step).eval(np.eye(2, dtype="float32"))
    assert keys_in(seen) == ["logits-twice"]


def test_what_only_shares_a_name_with_keras_is_quiet(make_loop):
    class Own:
        def cosine_similarity(self, y, p):
            return tf.keras.losses.mse(y, p)

    def hard_sigmoid(x):
        return x * 0.2

    model = unit_model(activation=hard_sigmoid)
    loop = make_loop(model, lambda y, p: Own().cosine_similarity(y, p), "sgd")
    assert keys_of_one_step(loop) == []


def scaled(optimizer):
    return optimizer if TF1 else tf.keras.mixed_precision.LossScaleOptimizer(optimizer)


def calling(function):
    return model_of(layers.Dense(1), layers.Lambda(function)), "mse", "sgd"


def activated(activation):
    return unit_model(activation=activation), "mse", "sgd"


# key: functions that give a model, a loss and an optimizer
OTHER_SPELLINGS = {
    "cosine-sign": [
        lambda: compiled(unit_model(), "sgd", losses.cosine_similarity),
        lambda: compiled(unit_model(), "sgd", losses.CosineSimilarity()),
    ],
    "huber-sum": [lambda: compiled(unit_model(), "sgd", losses.Huber(reduction="sum"))],
    "logits-twice": [lambda: compiled(sigmoid_model(), "sgd", losses.BinaryCrossentropy(True))],
    "rmsprop-epsilon": [
        lambda: compiled(unit_model(), "rmsprop", "mse"),
        lambda: (unit_model(), "mse", older("RMSprop")),
        lambda: (unit_model(), "mse", subclass_of(optimizers.RMSprop)()),
        lambda: (unit_model(), "mse", scaled(older("RMSprop"))),
    ],
    "nadam-schedule": [lambda: compiled(unit_model(), "nadam", "mse")],
    "optimizer-decay": [lambda: compiled(unit_model(), older("Adam", decay=0.1), "mse")]
    * (not KERAS_3),
    "adagrad-start": [lambda: (unit_model(), "mse", optimizers.get("Adagrad"))] * TF1,
    "sparse-rows": [
        lambda: compiled(embedding(), "adamax", "mse"),
        lambda: (embedding(), "mse", older("Adadelta")),
        lambda: (embedding(), "mse", older("RMSprop", momentum=0.5)),
    ],
    "sparse-repeats": [lambda: compiled(embedding(), "adagrad", "mse")] * KERAS_3,
    "hard-sigmoid": [
        lambda: activated("hard_sigmoid"),
        lambda: activated(tf.keras.activations.hard_sigmoid),
        lambda: activated(lambda x: tf.keras.activations.hard_sigmoid(x)),
        lambda: calling(tf.keras.activations.get("hard_sigmoid")),
        lambda: calling(lambda x: tf.keras.backend.hard_sigmoid(x)),
    ][: 4 if KERAS_3 else 5],  # What Keras 3 keeps in `backend` has 1.15's slope.
    "l1-l2-defaults": [
        lambda: (unit_model(activity_regularizer=tf.keras.regularizers.L1L2()), "mse", "sgd"),
        lambda: (unit_model(), lambda y, p: tf.keras.regularizers.l1_l2()(p) + p, "sgd"),
    ]
    * KERAS_3,
}


@pytest.mark.parametrize("key", [key for key, builds in OTHER_SPELLINGS.items() if builds])
def test_a_row_is_known_in_its_other_spellings(make_loop, mode, key):
    found = [keys_of_one_step(make_loop(*build())) for build in OTHER_SPELLINGS[key]]
    expected = [[key]] * len(found)
    if (mode, key) == ("eager", "l1-l2-defaults"):
        expected[1] = []  # One that is made inside the step runs no op there, and is not seen.
    assert found == expected


class Witness(layers.Layer):
    """Notes the `training` that the layers beside it are really given."""

    def call(self, x, training=None):
        Witness.saw = training
        return x


class Tuned(tf.keras.Model):
    def __init__(self, base, **how):
        super().__init__()
        self.base, self.head, self.how = base, layers.Dense(1), tuple(how.items())

    def call(self, x, training=None):
        return self.head(self.base(x, **{"training": training, **dict(self.how)}))


def functional(base, **how):
    return model_of(lambda x: base(x, **how), layers.Dense(1))


def sequential(base, **how):
    return tf.keras.Sequential([functional(base, **how), layers.Dense(1)])


@pytest.mark.parametrize("how", [{}, {"training": False}])
@pytest.mark.parametrize("around", [functional, sequential, Tuned])
def test_a_frozen_batchnorm_warns_only_if_it_runs_as_in_training(make_loop, around, how):
    base = model_of(layers.BatchNormalization(), Witness())
    base.trainable = False
    keys = keys_of_one_step(make_loop(around(base, **how), "mse", "sgd"))
    # Early releases of Keras 3 overrule a `training=False` that was fixed in a functional model.
    assert keys == ["frozen-batchnorm"] * bool(Witness.saw)
    assert bool(Witness.saw) == (not how) or (KERAS_3 and how and around is not Tuned)


@pytest.mark.parametrize("training", [False, True])
def test_a_frozen_batchnorm_in_a_custom_step(make_loop, training):
    norm, head = layers.BatchNormalization(trainable=False), layers.Dense(1)

    def update(step, x):
        step.minimize(head(norm(x, training=training)), "sgd", head)

    with warnings_seen() as seen:
        make_loop().step(update).train(column(1, 2))
    assert keys_in(seen) == ["frozen-batchnorm"] * training
