"""A metric's total is its value over the whole set, however that is cut into batches."""

import copy

import numpy as np
import pytest
import tensorflow as tf

from support import (
    TF1,
    close_to,
    column,
    layers,
    model_of,
    sgd,
    unit_layer,
    unit_model,
    warnings_seen,
)

metrics = tf.keras.metrics
X = column(0.1, 0.2, 0.6, 0.3, 0.4, 0.9, 0.7)
Y = column(0, 0, 0, 0, 1, 1, 1)
W = np.array([1, 2, 3, 0, 0, 0, 9], np.float32)
ERRORS = abs(X - Y)[:, 0]


class WorstError(metrics.Metric):
    """Its state does not add up."""

    def __init__(self, name="worst", **options):
        super().__init__(name=name, **options)
        self.worst = self.add_weight(name="worst", shape=(), initializer="zeros")

    def update_state(self, y_true, y_pred, sample_weight=None):
        self.worst.assign(tf.maximum(self.worst, tf.reduce_max(tf.abs(y_true - y_pred))))

    def result(self):
        return self.worst


class F1(metrics.Metric):
    def __init__(self):
        super().__init__(name="f1")
        self.precision, self.recall = metrics.Precision(), metrics.Recall()

    def update_state(self, y_true, y_pred, sample_weight=None):
        self.precision.update_state(y_true, y_pred)
        self.recall.update_state(y_true, y_pred)

    def result(self):
        precision, recall = self.precision.result(), self.recall.result()
        return tf.math.divide_no_nan(2 * precision * recall, precision + recall)

    def reset_states(self):
        self.precision.reset_states()
        self.recall.reset_states()


def batches(*arrays, size=3):
    return [tuple(a[i : i + size] for a in arrays) for i in range(0, len(arrays[0]), size)]


def added(loop, results, data, state=None, step=None):
    totals = loop._runner(step, "evaluate").new_totals(False, state)
    for result, batch in zip(results, data):
        totals.add(result, len(batch[0]))
    return totals


def whole(loop, data, step=None):
    run = loop.eval_step if step is None else step.eval
    return added(loop, [run(*batch) for batch in data], data, step=step).values()


def test_each_kind_of_metric(make_loop):
    counts = metrics.TruePositives([0.35, 0.8], name="counts")
    given = ["auc", "precision", "true_positives", "rmse", "mae", counts, WorstError(), F1()]
    loop = make_loop(unit_model(), "mse", metrics=given, weighted_metrics=["mae", "rmse", "recall"])
    data = batches(X, Y, W)
    with warnings_seen() as messages:
        values = whole(loop, data)
    assert not messages
    assert values.pop("counts").tolist() == [3, 1]
    assert values == {
        "loss": close_to(np.mean(W * ERRORS**2)),
        "auc": close_to(11 / 12),  # One of the twelve pairs is in the wrong order.
        "precision": close_to(2 / 3),
        "true_positives": 2,
        "rmse": close_to(np.mean(ERRORS**2) ** 0.5),
        "mae": close_to(ERRORS.mean()),
        "worst": close_to(0.6),
        "f1": close_to(2 / 3),
        "weighted_mae": close_to(np.average(ERRORS, weights=W)),
        "weighted_rmse": close_to(np.average(ERRORS**2, weights=W) ** 0.5),
        "recall": close_to(1),
    }
    last = loop.eval_step(*data[-1])
    assert (last["true_positives"], last["worst"]) == (1, close_to(0.3))
    assert list(last) == [*list(values)[:6], "counts", *list(values)[6:]]
    stats = loop.stats
    whole(loop, data)
    assert loop.stats == stats


def test_sequences_count_by_their_unmasked_steps(make_loop):
    ones = tf.keras.initializers.Constant(1.0)
    for mask_zero, expected in [(True, 10 / 5), (False, 19 / 6)]:
        table = layers.Embedding(3, 1, embeddings_initializer=ones, mask_zero=mask_zero)
        loop = make_loop(model_of(table, shape=(None,), dtype="int32"), "mse", metrics=["mae"])
        short = np.array([[1, 0]]), np.array([[[7.0], [10.0]]])
        long = np.array([[1, 2, 1, 2]]), np.full((1, 4, 1), 2.0)
        assert whole(loop, [short, long])["mae"] == close_to(expected)


def test_outputs_that_share_a_metric_have_their_own_totals(make_loop):
    given = tf.keras.Input((1,))
    model = tf.keras.Model(given, [unit_layer(name="a")(given), unit_layer(0.5, name="b")(given)])
    loop = make_loop(model, "mse", metrics=[WorstError(), metrics.TruePositives(name="hits")])
    values = whole(loop, [(x, (y, y)) for x, y in batches(X, Y)])
    found = [values[key] for key in ("a_worst", "b_worst", "a_hits", "b_hits")]
    assert found == close_to([0.6, 0.8, 2, 0])


@pytest.mark.skipif(TF1 or tf.__version__.startswith("2.4."), reason="A result is one tensor there")
def test_a_dict_result(make_loop):
    class Sides(metrics.Mean):
        def update_state(self, y_true, y_pred, sample_weight=None):
            self.total.assign_add(tf.reduce_sum(y_true))
            self.count.assign_add(tf.reduce_sum(1 - y_true))

        def result(self):
            return {"yes": tf.identity(self.total), "no": tf.identity(self.count)}

    loop = make_loop(unit_model(), "mse", metrics=[Sides(name="sides")])
    assert whole(loop, batches(X, Y))["sides"] == {"yes": 3, "no": 4}


@pytest.mark.parametrize("options", [{"steps_per_call": 3}, {"accumulate": 2}])
def test_training_in_groups(make_loop, options):
    loop = make_loop(unit_model(), "mse", sgd(0.0), ["auc", WorstError()], weighted_metrics=["mae"])
    data = batches(X, Y, W, size=2)
    values = added(loop, list(loop.train(data, **options)), data).values()
    expected = [11 / 12, 0.6, np.average(ERRORS, weights=W)]
    assert [values["auc"], values["worst"], values["mae"]] == close_to(expected)


def test_a_skipped_batch_counts_nowhere(make_loop):
    own = [WorstError(), metrics.MeanAbsoluteError(name="mae")]
    loop = make_loop(unit_model(), "mse", sgd(0.0), own, nonfinite="skip")
    variables = [variable for metric in own for variable in metric.variables]
    data = [*batches(X, Y), (column(np.inf), column(1))]
    loop.train_step(*data[0])
    for variable in variables:
        loop.assign(variable, 5.0)
    with warnings_seen():
        values = added(loop, [loop.train_step(*batch) for batch in data], data).values()
    assert list(values.values()) == close_to([np.mean(ERRORS**2), 0.6, ERRORS.mean()])
    assert loop.run(variables) == [5, 5, 5]


def test_totals_go_on_in_a_loop_that_has_traced_nothing(make_loop):
    def new_loop():
        return make_loop(unit_model(), "mse", metrics=["auc", WorstError(), "rmse"])

    first, data = new_loop(), batches(X, Y)
    begun = added(first, [first.eval_step(*batch) for batch in data[:2]], data)
    state, second = copy.deepcopy(begun.state()), new_loop()
    assert added(second, [], [], state).values() == begun.values()
    values = added(second, [second.eval_step(*data[2])], data[2:], state).values()
    mse = np.mean(ERRORS**2)
    assert list(values.values()) == close_to([mse, 11 / 12, 0.6, mse**0.5])


def test_a_custom_step_that_returns_running_results(make_loop):
    loop, hits, worst, mean = make_loop(), metrics.TruePositives(), WorstError(), metrics.Mean()

    @loop.step
    def measure(step, x, y):
        hits.update_state(y, x)
        worst.update_state(y, x)
        return {"hits": hits.result(), "worst": worst.result(), "loss": mean(x)}

    measure.eval(column(1, 1), column(1, 0))
    with warnings_seen() as messages:
        values = whole(loop, batches(X, Y), measure)
    assert not messages
    assert values == {"hits": 2, "worst": close_to(0.6), "loss": close_to(X.mean())}
    assert measure.eval(column(0), column(0))["hits"] == 3  # Its own totals have kept running.


def test_a_value_computed_from_a_running_result_gets_a_warning(make_loop):
    loop, mean = make_loop(), metrics.Mean()
    measure = loop.step(lambda step, x: {"percent": 100 * mean(x), "loss": tf.reduce_mean(x)})
    with warnings_seen() as messages:
        whole(loop, batches(X), measure)
    assert len(messages) == 1
    assert "'percent'" in messages[0]
