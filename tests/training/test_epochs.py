"""Epochs, the history, validation, class weights, and where each call takes up the data."""

import numpy as np
import pytest
import tensorflow as tf

from tfbridge.errors import BatchError, ConfigurationError

from support import (
    EAGER,
    TF1,
    close_to,
    column,
    layers,
    model_of,
    sgd,
    sgd_for_fit,
    unit_model,
    warnings_seen,
)

X = column(1, 2, 3, 4, 5)
Y = 0 * X


def looking(loop):
    return loop.step(lambda step, x: {"x": x, "sum": tf.reduce_sum(x)})


def seen_in(results):
    return [value for result in results for value in np.ravel(result["x"]).tolist()]


def test_the_history_has_sample_weighted_means_and_validation(make_loop):
    loop = make_loop(unit_model(), "mse", sgd(0), ["mae"])
    results = list(loop.train((X, Y), 2, batch_size=2, validation_data=(2 * X, Y)))
    results += loop.train((X, Y), batch_size=2, validation_data=(X, Y), validation_steps=1)
    assert [result.epoch for result in results] == [1] * 3 + [2] * 3 + [3] * 3
    whole = {"loss": 11, "mae": 3, "val_loss": 44, "val_mae": 6}
    last = {"epoch": 3, **whole, "val_loss": 2.5, "val_mae": 1.5}
    assert loop.history == [{"epoch": 1, **whole}, {"epoch": 2, **whole}, last]
    assert loop.train_step(X, Y).epoch is None


@pytest.mark.parametrize("options", [{}, {"steps_per_call": 2}])
@pytest.mark.parametrize("labels", ["ids", "one-hot"])
def test_the_history_equals_fits(make_loop, labels, options):
    x = np.random.RandomState(0).randn(12, 2).astype("float32")
    y = np.arange(12) % 3 if labels == "ids" else np.eye(3, dtype="float32")[np.arange(12) % 3]
    loss = ("sparse_" if labels == "ids" else "") + "categorical_crossentropy"
    settings = {"epochs": 2, "batch_size": 4, "shuffle": False, "validation_data": (x[:8], y[:8])}
    settings["class_weight"] = {0: 0.5, 1: 1.0, 2: 3.0}

    def compiled():
        model = model_of(layers.Dense(3, "softmax", kernel_initializer="ones"), shape=(2,))
        model.compile(sgd_for_fit(0.1), loss, metrics=["accuracy"])
        return model

    # 1.15 applies class_weight to the validation data too, when eager execution is on.
    keys = ["loss"] if TF1 and EAGER else ["loss", "val_loss"]
    expected = compiled().fit(x, y, verbose=0, **settings).history
    loop = make_loop(compiled())
    list(loop.train((x, y), **settings, **options))
    for key in keys:
        assert [entry[key] for entry in loop.history] == close_to(expected[key], rel=1e-4)


def test_class_weights_multiply_sample_weights_and_default_to_one(make_loop):
    loop = make_loop(unit_model(0.0), "mae", sgd(0))
    batch = column(1, 1), np.array([1.0, 2.0]), np.array([3.0, 1.0])
    (result,) = loop.train([batch], class_weight={1: 10})
    assert result.loss == (3 * 10 * 1 + 1 * 1 * 2) / 2
    with pytest.raises(BatchError, match="one-hot"):
        list(loop.train([(column(1), np.array([[3, 4]]))], class_weight={1: 10}))
    with pytest.raises(ConfigurationError, match="dict from class numbers"):
        loop.train([batch], class_weight=[1, 10])


SOURCES = {
    "arrays": lambda: {"batches": (np.arange(6),), "batch_size": 1},
    "list": lambda: {"batches": [np.array([n]) for n in range(6)]},
    "dataset": lambda: {"batches": tf.data.Dataset.range(6).batch(1)},
    "endless": lambda: {"batches": tf.data.Dataset.range(6).repeat().batch(1)},
    "function": lambda: {"batches": lambda: (np.array([n]) for n in range(6))},
    "generator": lambda: {"batches": (np.array([n % 6]) for n in range(100))},
}


@pytest.mark.parametrize("source", SOURCES)
def test_epochs_of_a_fixed_length_go_on_through_the_data(loop, source):
    look, data = looking(loop), SOURCES[source]()
    seen = seen_in(loop.train(**data, step=look, epochs=2, steps_per_epoch=4))
    seen += seen_in(loop.train(**data, step=look, steps_per_epoch=3))
    assert seen == [n % 6 for n in range(11)]
    assert [entry["sum"] for entry in loop.history] == [1.5, 2.5, 3]


@pytest.mark.parametrize("is_made_anew", [False, True])
@pytest.mark.parametrize("source", SOURCES)
def test_until_step_goes_on_where_it_stopped(loop, source, is_made_anew):
    look, data, seen = looking(loop), SOURCES[source](), []
    for stop in (2, 4, 9):
        data = SOURCES[source]() if is_made_anew else data
        seen += seen_in(loop.train(**data, step=look, until_step=stop))
    assert seen == [n % 6 for n in range(9)]
    is_endless = source in ("endless", "generator")
    assert loop.history == ([] if is_endless else [{"epoch": 1, "sum": 2.5}])


def test_other_data_starts_at_its_top(loop):
    look = looking(loop)
    list(loop.train((np.arange(6),), step=look, batch_size=1, until_step=2))
    assert seen_in(loop.train((np.arange(10, 16),), step=look, batch_size=1, until_step=3)) == [10]


def test_a_seeded_dataset_has_a_new_order_in_each_epoch(loop):
    look, data = looking(loop), tf.data.Dataset.range(20).shuffle(20, seed=1).batch(20)
    with warnings_seen() as seen:
        orders = [seen_in([result]) for result in loop.train(data, 2, step=look)]
        built = loop.stats
        orders += [seen_in(loop.train(data, step=look))]
    assert (list(map(sorted, orders)), loop.stats) == ([list(range(20))] * 3, built)
    if TF1 and EAGER:
        assert ["same order in every epoch" in message for message in seen] == [True]
    else:
        assert (len(set(map(tuple, orders))), seen) == (3, [])


def test_a_dataset_that_asks_for_one_order_keeps_it(loop):
    data = tf.data.Dataset.range(20).shuffle(20, 1, reshuffle_each_iteration=False).batch(20)
    first, second = (seen_in([result]) for result in loop.train(data, 2, step=looking(loop)))
    assert first == second


def test_endless_data_needs_a_number_of_steps(loop):
    look, data = looking(loop), tf.data.Dataset.range(6).repeat().batch(1)
    assert loop.evaluate(data, step=look, steps=3)["sum"] == 1
    for call, argument in (
        (lambda: loop.evaluate(data, step=look), "steps="),
        (lambda: loop.train([X], step=look, validation_data=data), "validation_steps="),
        (lambda: loop.train(data, step=look, validation_data=[X]), "steps_per_epoch="),
    ):
        with pytest.raises(ConfigurationError, match=argument):
            call()


def test_a_checkpoint_holds_the_history(make_loop, tmp_path):
    first, second = (make_loop(unit_model(), "mse", sgd(0)) for _ in range(2))
    list(first.train([(X, Y)], validation_data=[(X * np.inf, Y)]))
    first.save(tmp_path / "a")
    second.restore(tmp_path / "a")
    assert [result.epoch for result in second.train([(X, Y)])] == [2]
    assert second.history == [
        {"epoch": 1, "loss": 11, "val_loss": np.inf},
        {"epoch": 2, "loss": 11},
    ]
