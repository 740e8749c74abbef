"""contrib.metrics, whose functions mostly take the predictions before the labels."""

import importlib.util

import numpy as np
import pytest
from test_contrib_rnn import quick_session

import tfbridge.v1 as tf

HAS_SLIM = tf.__version__.startswith("1.") or importlib.util.find_spec("tf_slim")
COUNTS = "true_positives true_negatives false_positives false_negatives"
RATES = "precision recall false_positive_rate false_negative_rate"


def test_the_accuracy_of_one_batch():
    metrics, guesses, truth = tf.contrib.metrics, tf.constant([1, 2, 0]), tf.constant([1, 2, 2])
    with quick_session():
        assert metrics.accuracy(guesses, truth).eval() == pytest.approx(2 / 3)
        assert metrics.accuracy(guesses, truth, [1.0, 2.0, 5.0]).eval() == 3 / 8
        assert metrics.accuracy(guesses, truth, 2.0).eval() == pytest.approx(2 / 3)
        assert metrics.confusion_matrix(truth, guesses).eval()[2].tolist() == [1, 0, 1]
    with pytest.raises(ValueError, match="int64"):
        metrics.accuracy(tf.cast(guesses, tf.int64), truth)


def every_metric(scores):
    """The arguments of each streaming metric, by its name."""
    targets, classes = tf.constant([0.1, 0.9, 0.7, 0.2, 0.8, 0.6]), tf.constant([0, 2], tf.int64)
    truth, guesses, logits = targets > 0.5, scores > 0.5, tf.reshape(scores, [2, 3])
    top, weights = tf.nn.top_k(logits, 2).indices, tf.constant([1.0, 2.0, 1.0, 0.5, 1.0, 3.0])
    whole = tf.cast(truth, tf.int32), tf.cast(guesses, tf.int32)
    groups = {
        f"accuracy {COUNTS} {RATES}": (guesses, truth, weights),
        " ".join(f"{n}_at_thresholds" for n in f"{COUNTS} {RATES}".split()): (scores, truth, [0.4]),
        "auc": (scores, truth),
        "mean mean_tensor": (scores, weights),
        "mean_absolute_error mean_squared_error root_mean_squared_error": (scores, targets),
        "covariance pearson_correlation": (scores, targets, weights),
        "mean_relative_error": (scores, targets, weights),
        "mean_cosine_distance": (logits, logits[::-1], 1),
        "mean_iou": (*whole, 2),
        "percentage_less": (scores, 0.4),
        "concat": (scores,),
        "curve_points": (truth, scores, None, 4),
        "dynamic_auc": (whole[0], scores),
        "sensitivity_at_specificity specificity_at_sensitivity": (scores, truth, 0.5),
        "recall_at_k sparse_recall_at_k sparse_precision_at_k": (logits, classes, 2),
        "sparse_average_precision_at_k": (logits, classes, 2),
        "sparse_precision_at_top_k sparse_average_precision_at_top_k": (top, classes),
    }
    return {
        **{f"streaming_{name}": given for names, given in groups.items() for name in names.split()},
        "f1_score": (truth, scores),
        "count": (scores, weights),
        "cohen_kappa": (*whole, 2),
        "precision_at_recall": (truth, scores, 0.5),
        "recall_at_precision": (truth, scores, 0.7),
        "precision_recall_at_equal_thresholds": (truth, scores, None, 3),
        "sparse_recall_at_top_k": (classes, top),
        "auc_using_histogram": (truth, scores, [0.0, 1.0]),
        "auc_with_confidence_intervals": (whole[0], scores),
    }


@pytest.mark.skipif(not HAS_SLIM, reason="tf-slim is not installed; tfkeras runs this")
def test_every_streaming_metric_over_two_batches(like_1_15):
    metrics, scores = tf.contrib.metrics, tf.placeholder(tf.float32, [6])
    pairs = {name: getattr(metrics, name)(*given) for name, given in every_metric(scores).items()}
    values, updates = metrics.aggregate_metric_map(pairs)
    assert metrics.aggregate_metrics(pairs["count"]) == ([values["count"]], [updates["count"]])
    with quick_session() as session:
        session.run(tf.local_variables_initializer())
        for phase in (1, 2):
            session.run(updates, {scores: np.abs(np.sin(1.3 * np.arange(6) + phase))})
        like_1_15([[v.name for v in tf.local_variables()], session.run(values)])


@pytest.mark.skipif(bool(HAS_SLIM), reason="tf-slim is installed; latest runs this")
def test_without_tf_slim_the_error_gives_the_command():
    with pytest.raises((AttributeError, ImportError), match=r"pip install.*tf.slim"):
        tf.contrib.metrics.streaming_mean([1.0])
